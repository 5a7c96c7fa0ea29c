"""The flows that grow a tree: alone, or beside its baselines."""

from prefect.states import State

from stratcore.dissimilarities.options import MeasureOptions
from stratcore.flows.jobs import CompareTreeJob, Outcome, TreeJob
from stratcore.flows.runs import Run, flow_for
from stratcore.results.tree.result import Tree
from stratcore.results.tree.stored import ingested_predictors, ingested_rules
from stratcore.tasks import stages
from stratcore.tasks.steps import workers
from stratcore.tasks.validate import validate
from stratcore.trees.options import TreeOptions


def _grow(run: Run, with_baselines: bool) -> State[Outcome]:
    job = run.job
    ingested = run.ingest()
    if ended := run.unchanged(ingested.facts):
        return ended
    measure, options = MeasureOptions.among(dict(job)), TreeOptions.among(dict(job))
    validate(lambda: ingested_rules(ingested, measure), ingested, job, run.draft)
    cases = stages.select_cases(stages.measure(ingested, measure), ingested_predictors(ingested))
    with workers(job.dask) as map_work:
        grown = stages.grow(stages.compute_matrix(cases, map_work, run.draft.path), options)
        curve = stages.cross_validate(grown, map_work)
    tests = stages.analyse_groupings(cases, options) if cases.predictors.groupings else []
    baselines = stages.score_baselines(grown, curve) if with_baselines else None
    return run.publish(Tree(grown, curve, tests, baselines).output, ingested.facts)


@flow_for(TreeJob)
def tree(run: Run) -> State[Outcome]:
    return _grow(run, with_baselines=False)


@flow_for(CompareTreeJob)
def compare_tree(run: Run) -> State[Outcome]:
    return _grow(run, with_baselines=True)
