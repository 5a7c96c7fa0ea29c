"""Prefect flows. Each function here takes a job's options, runs its flow and returns the `Outcome`.

They use the Prefect server that is configured, or else an embedded one.
"""

from typing import TYPE_CHECKING, Any

import stratcore.tasks  # noqa: F401  (turns telemetry off before Prefect loads)

if TYPE_CHECKING:
    from stratcore.flows.jobs import Outcome


def run(flow: str, **options: Any) -> "Outcome":
    """Run the flow of this name."""
    from stratcore.flows.jobs import job_for
    from stratcore.flows.running import run_jobs

    (outcome,) = run_jobs([job_for(flow, options)])
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def stratify(file: object, **options: Any) -> "Outcome":
    return run("stratify", file=file, **options)


def tree(**options: Any) -> "Outcome":
    return run("tree", **options)
