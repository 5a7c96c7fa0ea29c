"""Array types, the threads that run kernels, and the batches in which long work is mapped."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

MapWork = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in `map`, which runs batches in turn, each on all threads. An executor's or a cluster's also fits."""

TINY = 1e-300
"""Stands in for a divisor of 0 whose dividend is 0 too."""

FEWEST_BATCHES = 8  # so that even short work is spread over a small cluster

_thread = threading.local()


@cache
def _cores() -> int:
    import numba

    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def thread_count() -> int:
    return 1 if getattr(_thread, "alone", False) else _cores()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), "stratcore", initializer=setattr, initargs=(_thread, "alone", True))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep to the calling thread, where a cluster already runs one task a core."""
    before = getattr(_thread, "alone", False)
    _thread.alone = True
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _thread.alone = before


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], worth_it: bool = True
) -> list[Result]:
    """Map in order. The caller only waits, so it can be interrupted between items."""
    items = list(items)
    if not worth_it or len(items) < 2 or thread_count() == 1:
        return [work(item) for item in items]
    with _blas().limit(limits=1):
        return list(_pool().map(work, items))


def spans(count: int, size: int) -> list[slice]:
    """Cover range(count) with slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_batches[Item, Result](
    map_work: MapWork, work: Callable[[Item], Result], items: list[Item], shares: list[float], threaded: bool = False
) -> Iterator[Result]:
    """Map in order. `shares` say how much of a batch each item fills, by its size, so batches are alike anywhere."""
    count = max(FEWEST_BATCHES, sum(shares))
    numbers = ((np.cumsum(shares) - np.divide(shares, 2)) * count / (sum(shares) or 1)).astype(int)
    batches = [[item for _, item in batch] for _, batch in groupby(zip(numbers, items, strict=True), itemgetter(0))]
    for results in map_work(partial(in_threads, work, worth_it=threaded), batches):
        yield from results
