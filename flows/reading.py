"""Reads a job's input. A command reads local files before Prefect loads, so that it can refuse them at once."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from stratcore.addresses import is_address
from stratcore.errors import AmbiguousError, InputError, TransientError
from stratcore.flows.jobs import AssignJob, CompareJob, Job, StratifyJob
from stratcore.tables.criteria import read_criteria
from stratcore.tables.decisions import add_decisions
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import TreeSource, input_locations
from stratcore.tables.sources import locate, stamp
from stratcore.tables.tree_inputs import read_tree_inputs

_MOST_QUESTIONS = 5
Stamps = dict[str, tuple[int, ...]]
_ahead: ContextVar[list[tuple[Job, Stamps, Ingested]]] = ContextVar("ahead")


def _locations(job: Job) -> list[str]:
    return input_locations(dict(job))


def _stamps(job: Job) -> Stamps:
    return {path: stamp(path) for location in _locations(job) for path in locate(location)}


def _is_local(job: Job) -> bool:
    """A pipe has no stamp, and can be read only once."""
    return bool(_locations(job)) and not any(map(is_address, _locations(job))) and all(_stamps(job).values())


def from_files(job: Job) -> Ingested:
    if isinstance(job, TreeSource):
        return read_tree_inputs(job)
    assert isinstance(job, StratifyJob | CompareJob)
    ingested = read_criteria(job, getattr(job, "by", ""), job.examples)
    if isinstance(job, StratifyJob) and job.overrides:
        add_decisions(ingested, job.overrides, job.most_strata)
    return ingested


def settled(job: Job, read: Callable[[Any], Ingested]) -> tuple[Ingested, dict[str, Any], AmbiguousError | None]:
    """Answer each question that reading raises by its likeliest choice.

    Returns what is then read, the options that it took, and one error that asks all those questions.
    """
    asked: list[AmbiguousError] = []
    changes: dict[str, Any] = {}
    while True:
        try:
            ingested = read(job.checked(**dict(job) | changes))
            break
        except AmbiguousError as error:
            unusable = error.choices[0][1].keys() - type(job).model_fields.keys()
            if len(asked) == _MOST_QUESTIONS or unusable or changes | error.choices[0][1] == changes:
                raise asked[0] if asked else error from None
            asked.append(error)
            changes |= error.choices[0][1]
    if not asked:
        return ingested, {}, None
    first, *later = asked
    words = " ".join(
        [first.choices[0][0], *(f"({e.question} This takes the answer: {e.choices[0][0]})" for e in later)]
    )
    return ingested, changes, AmbiguousError(first.question, (words, changes), *first.choices[1:])


def _read_or_ask(job: Job, read: Callable[[Any], Ingested]) -> Ingested:
    """A local file is read again, so that the first command that is offered settles everything."""
    try:
        ingested = read(job)
    except AmbiguousError as error:
        with suppress(InputError):
            error = (settled(job, read)[2] if _is_local(job) else None) or error
        raise error from None
    ingested.opened.clear()
    return ingested


def read_ahead(job: Job) -> str:
    """Returns the reading in one line, if there is one yet. What may pass is left to the flow, which tries again."""
    if _is_local(job):
        stamps = _stamps(job)
        with suppress(TransientError):
            if isinstance(job, AssignJob):  # only checked, since `latest` may move before the flow starts
                from stratcore.results.assignment import read_new  # slow to load, for a refusal

                return _read_or_ask(job, lambda own: read_new(own, own.stored_model())).facts.reading
            _ahead.set([(job, stamps, ingested := _read_or_ask(job, from_files))])
            return ingested.facts.reading
    return ""


def read_input(job: Job) -> Ingested:
    """What was read ahead, unless a file has changed while the run waited for its turn."""
    if waiting := _ahead.get([]):
        earlier, stamps, ingested = waiting.pop()
        if earlier == job and stamps == _stamps(job):
            return ingested
    return _read_or_ask(job, from_files)
