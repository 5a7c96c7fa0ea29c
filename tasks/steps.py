"""How a stage becomes a Prefect task, and how its batches show their progress."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from prefect import get_run_logger, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run

from stratcore.cluster import on_dask
from stratcore.compute import FEWEST_BATCHES, MapWork
from stratcore.errors import FIXABLE, TransientError

_PROGRESS_STEPS = 20  # each is a request to the server


@dataclass
class Watcher:
    """Hears of a flow's progress in the process that runs it."""

    show: Callable[[str], None] = lambda _: None
    check: Callable[[], None] = lambda: None
    """Called between batches. It raises if the run must end."""
    tell: Callable[[str], None] = lambda _: None
    """Gets the line that says how the input was read."""
    task_runs: set[Any] = field(default_factory=set)


watcher: ContextVar[Watcher] = ContextVar("watcher")
finished: ContextVar[list[Any]] = ContextVar("finished")
"""Holds the state of the current flow run's last step."""

# The flow states a refusal once. Prefect would log it for the task too, with a traceback.
_refusing: deque[str] = deque(maxlen=100)
logging.getLogger("prefect.task_runs").addFilter(lambda record: getattr(record, "task_run_id", "") not in _refusing)


def step[**Parameters, Result](
    name: str, stage: Callable[Parameters, Result], log: Callable[[Result], str], **settings: Any
) -> Callable[Parameters, Result]:
    """A task that follows the one called before it, so that the UI draws the flow as a chain."""

    @task(
        name=name,
        task_run_name=name,
        description=stage.__doc__,
        cache_policy=NO_CACHE,
        persist_result=False,
        **settings,
    )
    def run(call: Callable[[], Result]) -> Result:
        listener = watcher.get(Watcher())
        listener.task_runs.add(task_run.id)
        listener.show(name)
        if task_run.id in _refusing:  # this is another attempt
            _refusing.remove(task_run.id)
        try:
            result = call()
        except FIXABLE as error:
            if isinstance(error, TransientError):
                get_run_logger().warning(f"Attempt {task_run.run_count} failed: {error}")
            _refusing.append(task_run.id)
            raise
        get_run_logger().info(log(result))
        return result

    def follow(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        earlier = finished.get([])
        # Prefect does not look into a partial, so it neither walks nor copies large values.
        earlier[:] = [run(partial(stage, *args, **kwargs), wait_for=earlier, return_state=True)]
        return cast(Result, earlier[0].result())

    return follow


def _with_progress(map_work: MapWork, work: Callable[[Any], Any], batches: Sequence[Any]) -> Iterator[Any]:
    count = len(batches)
    bar = cast(Any, create_progress_artifact(0, description=task_run.name)) if count > FEWEST_BATCHES else None
    for done, result in enumerate(map_work(work, batches), start=1):
        watcher.get(Watcher()).check()
        if bar and done * _PROGRESS_STEPS // count > (done - 1) * _PROGRESS_STEPS // count:
            update_progress_artifact(bar, 100 * done / count)
            watcher.get(Watcher()).show(f"{task_run.name}: {done} of {count} batches")
        yield result


@contextmanager
def workers(dask_address: str) -> Iterator[MapWork]:
    """The way that a run maps its work: on a Dask cluster, or here."""
    with on_dask(dask_address) if dask_address else nullcontext(map) as map_work:
        yield partial(_with_progress, map_work)
