"""Kernels: functions that numba compiles at their first call, and caches on disk."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, cast


class _Kernel:
    """Importing one costs nothing, so `--help` can read the registries that hold kernels."""

    def __init__(self, function: Any, *liberties: str) -> None:
        self.function, self.liberties = function, liberties

    def __call__(self, *args: Any) -> Any:
        return self.compiled(*args)

    def _borrowed(self) -> list[object]:
        """The kernels and constants that are compiled into this one, from whichever file."""
        parts: list[object] = []
        for value in map(self.function.__globals__.get, self.function.__code__.co_names):
            if isinstance(value, _Kernel):
                parts += [Path(value.function.__code__.co_filename).read_bytes(), value._borrowed()]
            elif isinstance(value, int | float | tuple):
                parts.append(value)
        return parts

    @cached_property
    def compiled(self) -> Any:
        import numba
        from numba.extending import typeof_impl

        typeof_impl.register(_Kernel, lambda callee, _: numba.typeof(callee.compiled))
        # numba watches only the kernel's own file, but it names the cache after the function.
        digest = hashlib.sha256(repr([self._borrowed(), self.liberties, Path(__file__).read_bytes()]).encode())
        self.function.__qualname__ = f"{self.function.__name__}_{digest.hexdigest()[:12]}"
        flags: Any = dict(nogil=True, error_model="numpy", no_cfunc_wrapper=True, fastmath=set(self.liberties))
        try:
            return numba.njit(cache=True, **flags)(self.function)
        except RuntimeError:  # no cache folder can be written, so each process compiles
            return numba.njit(**flags)(self.function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Kernels release the GIL, so plain threads run them side by side."""
    return cast(Function, _Kernel(function))


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that may reorder sums to use SIMD. It must never see NaN."""
    return cast(Function, _Kernel(function, "reassoc", "contract", "nnan", "nsz"))


@kernel
def start_compiler() -> None:
    """The first call of any kernel loads numba, which takes half a second."""
