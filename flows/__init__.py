"""Prefect flows, a file for each. The functions here run one with a job's options, and return its `Outcome`.

They use the Prefect server that is configured, or else an embedded one.
"""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, Protocol, cast

import stratcore.tasks  # noqa: F401  (turns telemetry off before Prefect loads)
from stratcore.flows.jobs import ForestJob, Job, Outcome, StratifyJob, TreeJob, job_for
from stratcore.options import Location


def run(flow: str, **options: object) -> Outcome:
    """Run the flow of this name, with the options that a job file would give it."""
    from stratcore.flows.serving.connection import run_jobs

    job = job_for(flow, options)
    (outcome,) = run_jobs([job], meanwhile=job.prefect_flow)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class _Call[**Fields](Protocol):
    def __call__(self, first: Location = "", /, *args: Fields.args, **options: Fields.kwargs) -> Outcome: ...


def _function_for[**Fields](job: Callable[Fields, Job]) -> _Call[Fields]:
    """A function whose keywords are the job's fields, for editors as for `help`. The first may go unnamed."""
    model: Any = job
    first, *others = model.in_form_order()

    def call(given: Location = "", /, **options: Any) -> Outcome:
        return run(model.flow, **({first: given} if given else {}), **options)

    kinds = {first: Parameter.POSITIONAL_OR_KEYWORD} | dict.fromkeys(others, Parameter.KEYWORD_ONLY)
    fields = model.model_fields
    parameters = [Parameter(key, kind, default=fields[key].default) for key, kind in kinds.items()]
    parameters = [each.replace(annotation=fields[each.name].annotation) for each in parameters]
    call.__name__, vars(call)["__signature__"] = model.flow, Signature(parameters, return_annotation=Outcome)
    call.__doc__ = "\n".join([job.__doc__ or "", "", *(f"{key}: {fields[key].description}" for key in kinds)])
    return cast(_Call[Fields], call)


stratify = _function_for(StratifyJob)
tree = _function_for(TreeJob)
forest = _function_for(ForestJob)
