"""Reads a job's input. A command reads local files before Prefect loads, so that it can refuse them at once."""

from contextlib import suppress
from contextvars import ContextVar

from stratcore.addresses import is_address
from stratcore.errors import TransientError
from stratcore.flows.jobs import AssignJob, CompareJob, Job, StratifyJob, TreeJob
from stratcore.results.assignment import read_new
from stratcore.tables.criteria import read_criteria
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import INPUTS
from stratcore.tables.sources import locate, stamp
from stratcore.tables.tree_inputs import read_tree_inputs

Stamps = dict[str, tuple[int, ...]]
_ahead: ContextVar[list[tuple[Job, Stamps, Ingested]]] = ContextVar("ahead")


def _locations(job: Job) -> list[str]:
    given = {key: getattr(job, key, "") for key in INPUTS}
    return [value for key, value in given.items() if value and (key, value) != ("matrix_ids", "predictors")]


def _stamps(job: Job) -> Stamps:
    return {path: stamp(path) for location in _locations(job) for path in locate(location)}


def _from_files(job: Job) -> Ingested:
    if isinstance(job, TreeJob):
        return read_tree_inputs(job)
    assert isinstance(job, StratifyJob | CompareJob)
    return read_criteria(job, getattr(job, "by", ""), job.examples)


def read_ahead(job: Job) -> None:
    """What may pass is left to the flow, which tries again."""
    is_local = _locations(job) and not any(map(is_address, _locations(job)))
    if is_local and all((stamps := _stamps(job)).values()):  # a pipe has no stamp, and can be read only once
        with suppress(TransientError):
            if isinstance(job, AssignJob):  # only checked, since `latest` may move before the flow starts
                read_new(job, job.stored_model())
            else:
                _ahead.set([(job, stamps, _from_files(job))])


def read_input(job: Job) -> Ingested:
    """What was read ahead, unless a file has changed while the run waited for its turn."""
    if waiting := _ahead.get([]):
        earlier, stamps, ingested = waiting.pop()
        if earlier == job and stamps == _stamps(job):
            return ingested
    return _from_files(job)
