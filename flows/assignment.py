"""The flow that places new objects with a stored version."""

from prefect.states import State

from stratcore.flows.jobs import AssignJob, Outcome
from stratcore.flows.runs import Run, flow_for
from stratcore.results.assignment import read_new
from stratcore.results.kind import kind_with_model
from stratcore.tasks import stages
from stratcore.tasks.validate import validate


@flow_for(AssignJob)
def assign(run: Run) -> State[Outcome]:
    model = run.job.stored_model()
    kind, ingested = kind_with_model(model), run.ingest(lambda job: read_new(job, model))
    if ended := run.unchanged(ingested.facts):
        return ended
    validate(lambda: kind.rules_for_new(ingested, model), ingested, run.job, run.draft)
    placed = stages.assign(ingested, model, run.job.alpha)
    return run.publish(lambda: placed, ingested.facts)
