"""Loads the flows quickly, in a process that runs nothing else. A user's own program imports them in the usual way."""

import gc
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from stratcore.flows.jobs import Job
from stratcore.kernels import start_compiler

# A third of Great Expectations' import goes to what no check of a DataFrame's values needs.
_PUT_OFF = "altair", "scipy.stats"
_OPTIONAL = "sqlalchemy"


class _PutOff(ModuleType):
    """Stands in for a module until something in it is used. importlib's LazyLoader loads at any `import`."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def _without_unused_libraries() -> Iterator[None]:
    stand_ins: dict[str, Any] = {name: _PutOff(name) for name in _PUT_OFF} | {_OPTIONAL: None}
    for name, stand_in in stand_ins.items():
        sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        for name, stand_in in stand_ins.items():
            if name in sys.modules and sys.modules[name] is stand_in:
                del sys.modules[name]


def _load_what_waits_for_its_first_use() -> None:
    """Now, since Prefect's server is still starting."""
    from stratcore.reports.page import page_template
    from stratcore.results.kind import KINDS

    page_template()
    list(KINDS)
    start_compiler()


def load_flows(jobs: Iterable[Job | type[Job]]) -> None:
    """The imports make a million lasting objects, which no collection need ever look through."""
    if "great_expectations" in sys.modules:
        return
    from tqdm import tqdm

    # Great Expectations uses tqdm, whose own lock is a semaphore that a killed run would leave behind.
    tqdm.set_lock(threading.RLock())
    gc.collect()
    gc.disable()
    with _without_unused_libraries():
        import_module("great_expectations")
    for job in jobs:
        job.prefect_flow().serialize_parameters({"name": ""})  # which imports FastAPI
    _load_what_waits_for_its_first_use()
    gc.freeze()
    gc.enable()
