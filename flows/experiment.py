"""The flow that measures methods on synthetic tables."""

from prefect.states import State

from stratcore.flows.jobs import ExperimentJob, Outcome
from stratcore.flows.runs import Run, flow_for
from stratcore.results.experiment import Experiment
from stratcore.strata.options import ExperimentOptions
from stratcore.tables.ingested import Facts
from stratcore.tasks import stages
from stratcore.tasks.steps import workers


@flow_for(ExperimentJob)
def experiment(run: Run) -> State[Outcome]:
    job = run.job
    if ended := run.unchanged(Facts()):
        return ended
    options = ExperimentOptions.among(dict(job))
    with workers(job.dask) as map_work:
        draws = stages.run_settings(options, map_work)
    return run.publish(Experiment(draws, options).output, Facts())
