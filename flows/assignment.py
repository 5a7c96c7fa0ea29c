"""The flow that places new objects with a stored version."""

from stratcore.flows.jobs import AssignJob, Outcome
from stratcore.flows.runs import flow_for, running
from stratcore.results.assignment import read_new
from stratcore.results.kind import kind_with_model
from stratcore.tasks import stages
from stratcore.tasks.validate import validate


@flow_for(AssignJob)
def assign(job: AssignJob) -> Outcome:
    model = job.stored_model()
    kind = kind_with_model(model)
    with running(job) as run:
        ingested = run.ingest(lambda job: read_new(job, model))
        if outcome := run.unchanged(ingested.facts):
            return outcome
        validate(lambda: dict.fromkeys(ingested.tables, kind.rules_for_new(ingested, model)), ingested, job, run.draft)
        placed = stages.assign(ingested, model)
        return run.publish(lambda: placed, ingested.facts)
