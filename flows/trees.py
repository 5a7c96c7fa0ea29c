"""The flows that explain dissimilarities: by a tree, alone or beside baselines, a forest, or a linear model."""

from collections.abc import Callable

from prefect.states import State

from stratcore.compute import MapWork
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.flows.jobs import CompareTreeJob, ForestJob, Outcome, PermanovaJob, TreeJob
from stratcore.flows.runs import Run, flow_for
from stratcore.results.forest.result import Forest
from stratcore.results.ingested_cases import ingested_predictors, ingested_rules
from stratcore.results.permanova import Permanova
from stratcore.results.result import Result
from stratcore.results.tree.result import Tree
from stratcore.tasks import stages
from stratcore.tasks.steps import workers
from stratcore.tasks.validate import validate
from stratcore.trees.cases import Cases
from stratcore.trees.options import ForestOptions, PermanovaOptions, TreeOptions


def _on_cases(run: Run, analyse: Callable[[Cases, MapWork], Result], as_given: bool = False) -> State[Outcome]:
    job = run.job
    ingested = run.ingest()
    if ended := run.unchanged(ingested.facts):
        return ended
    measure = MeasureOptions.among(dict(job))
    validate(lambda: ingested_rules(ingested, measure), ingested, job, run.draft)
    cases = stages.select_cases(stages.measure(ingested, measure), ingested_predictors(ingested))
    with workers(job.dask) as map_work:
        result = analyse(stages.compute_matrix(cases, map_work, run.draft.path, as_given), map_work)
    return run.publish(result.output, ingested.facts)


def _grow(run: Run, with_baselines: bool) -> State[Outcome]:
    options = TreeOptions.among(dict(run.job))

    def analyse(cases: Cases, map_work: MapWork) -> Tree:
        validation = stages.cross_validate(grown := stages.grow(cases, options), map_work)
        tests = stages.analyse_groupings(cases, options) if cases.predictors.groupings else []
        baselines = stages.score_baselines(grown, validation.curve) if with_baselines else None
        return Tree(grown, validation, tests, baselines)

    return _on_cases(run, analyse, as_given=options.prune == "none")


@flow_for(TreeJob)
def tree(run: Run) -> State[Outcome]:
    return _grow(run, with_baselines=False)


@flow_for(CompareTreeJob)
def compare_tree(run: Run) -> State[Outcome]:
    return _grow(run, with_baselines=True)


@flow_for(ForestJob)
def forest(run: Run) -> State[Outcome]:
    options = ForestOptions.among(dict(run.job))
    return _on_cases(run, lambda cases, map_work: Forest(stages.grow_forest(cases, options, map_work)))


@flow_for(PermanovaJob)
def permanova(run: Run) -> State[Outcome]:
    options = PermanovaOptions.among(dict(run.job))
    return _on_cases(run, lambda cases, _: Permanova(cases, options, stages.analyse_terms(cases, options)))
