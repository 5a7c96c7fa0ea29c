"""How a step becomes a Prefect task, and how its batches run here or on a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar, cast

from prefect import task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext

from stratcore.compute import single_threaded
from stratcore.errors import InputError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Item = TypeVar("Item")


@dataclass
class Watcher:
    """Hears of a flow's progress in the process that runs it."""

    show: Callable[[str], None] = lambda _: None
    task_runs: set[Any] = field(default_factory=set)


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
finished: ContextVar[list[Any]] = ContextVar("finished")
"""The states of the current flow run's steps."""


class Step(Generic[Parameters, Result]):
    """A Prefect task that follows the one called before it, so that the UI draws the flow as a chain."""

    def __init__(self, function: Callable[Parameters, Result], name: str, **settings: Any) -> None:
        def as_task(threads: Callable[[], AbstractContextManager[None]]) -> Any:
            @wraps(function)
            def run(*args: Any, **kwargs: Any) -> Result:
                _announce(name)
                with threads():
                    return function(*args, **kwargs)

            # Never cached, since the same path may hold new bytes.
            return task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, **settings)(run)

        self.task = as_task(nullcontext)
        self.cluster_task = as_task(single_threaded)  # a Dask worker already runs a task on each core

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        earlier = finished.get([])
        earlier.append(self.task(*args, **kwargs, wait_for=earlier[-1:], return_state=True))
        return cast(Result, earlier[-1].result())


def step(name: str, **settings: Any) -> Callable[[Callable[Parameters, Result]], Step[Parameters, Result]]:
    return lambda function: Step(function, name, **settings)


def _announce(name: str) -> None:
    if (listener := watcher.get()) and (context := TaskRunContext.get()):
        listener.task_runs.add(context.task_run.id)
        listener.show(name)


def batched(items: Sequence[Item], seconds: float, cluster: str) -> list[Sequence[Item]]:
    """Batches worth a task each, for work that takes about this long on one machine."""
    count = min(len(items), max(min(round(seconds / 3), 64), 8 if cluster else 1))
    return [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]


def run_batches(work: Step[..., Result], batches: Sequence[Any], cluster: str, **shared: Any) -> list[Result]:
    """Call `work` with each batch. The results do not depend on where that happens."""
    with ExitStack() as stack:
        if cluster and batches:
            runner = stack.enter_context(_dask_runner(cluster))
            futures = [runner.submit(work.cluster_task, {"batch": batch, **shared}) for batch in batches]
            pending = (future.result() for future in futures)
        else:
            pending = (work(batch=batch, **shared) for batch in batches)
        if len(batches) < 2:
            return list(pending)
        bar, results = cast(Any, create_progress_artifact(0, description=work.task.name)), []
        for result in pending:
            results.append(result)
            update_progress_artifact(bar, 100 * len(results) / len(batches))
            if listener := watcher.get():
                listener.show(f"{work.task.name}: {len(results)} of {len(batches)} batches")
        return results


def _dask_runner(address: str) -> Any:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError('dask: prefect-dask is not installed. Run: pip install ".[dask]" in the checkout.') from None
    return DaskTaskRunner(address=address)
