"""Array types, kernel compilation, and the threads that run kernels."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

_thread = threading.local()


_COMPILED: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile on first use. Kernels release the GIL, so plain threads run them side by side."""
    return cast(Function, numba.njit(**_COMPILED)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel that may reorder sums to use SIMD. It must never see NaN."""
    return cast(Function, numba.njit(**_COMPILED, fastmath={"reassoc", "contract", "nnan", "nsz"})(function))


def thread_count() -> int:
    return 1 if getattr(_thread, "alone", False) else _THREADS


def _work_alone() -> None:
    _thread.alone = True


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "stratcore", initializer=_work_alone)


@cache
def _blas() -> ThreadpoolController:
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


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], worth_it: bool = True) -> list[Result]:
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
