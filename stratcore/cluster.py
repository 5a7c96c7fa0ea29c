"""A `MapWork` that runs batches on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stratcore.compute import MapWork, single_threaded
from stratcore.errors import InputError, NotHereError


def _run(work: Callable[[Any], Any], batch: bytes) -> Any:
    with single_threaded():
        return work(pickle.loads(batch))


@contextmanager
def on_dask(address: str) -> Iterator[MapWork]:
    try:
        from distributed import Client

        client = Client(address, set_as_default=False)
    except ImportError:
        raise InputError('dask: Dask is not installed. Run: pip install ".[dask]" in the checkout.') from None
    except (OSError, ValueError) as error:
        raise InputError(f"dask: no scheduler answers at {address} ({error}). Check the address.") from None

    def map_work(work: Callable[[Any], Any], batches: Sequence[Any]) -> Iterator[Any]:
        # As bytes, which Dask does not search for tasks. What batches share goes to each worker once.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a matrix is large
            shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
            waiting = [client.submit(_run, shared, pickle.dumps(batch), pure=False) for batch in batches]
        for batch in batches:
            try:
                yield waiting.pop(0).result()
            except NotHereError:  # a supplied matrix past memory: sending it would take longer than the work
                yield work(batch)

    with client:
        yield map_work
