"""The flows that stratify a table: by one method, or by several to compare."""

from collections.abc import Callable
from typing import Any

from prefect.states import State

from stratcore.errors import name_key
from stratcore.flows.jobs import CompareJob, Outcome, StratifyJob
from stratcore.flows.reading import read_input
from stratcore.flows.runs import Run, flow_for
from stratcore.results.comparison import Comparison
from stratcore.results.strata.inputs import add_standing, ingested_criteria
from stratcore.results.strata.precedent import is_built_on, latest_strata
from stratcore.results.strata.tables import strata_output
from stratcore.store.provenance import as_an_input
from stratcore.strata.criteria import Criteria, criteria_rules
from stratcore.strata.options import CompareOptions, StrataOptions
from stratcore.tables.ingested import Ingested
from stratcore.tasks import stages
from stratcore.tasks.steps import workers
from stratcore.tasks.validate import validate


def _ingest(run: Run, read: Callable[[Any], Ingested] = read_input) -> tuple[Any, Ingested]:
    """The job gains the directions of a recognised export."""
    ingested, given = run.ingest(read), set(map(name_key, run.job.minimize))
    more = [name for name in ingested.facts.columns.get("minimize", []) if name_key(name) not in given]
    run.job = run.job.using(minimize=[*run.job.minimize, *more])
    return run.job, ingested


def _validated(run: Run, ingested: Ingested) -> Criteria:
    job, criteria = run.job, ingested_criteria(ingested)
    validate(
        lambda: {"input": criteria_rules(criteria, job.normalize, job.least_strata, job.grades)},
        ingested,
        job,
        run.draft,
    )
    return criteria


@flow_for(StratifyJob)
def stratify(run: Run) -> State[Outcome]:
    def read(job: StratifyJob) -> Ingested:
        """Unless it is named, the previous version is no part of the fingerprint, or no run would ever be unchanged."""
        ingested, run.previous = read_input(job), (named := job.stored_previous())
        ingested.facts.inputs += [as_an_input(named, "previous")] if named else []
        latest = None if named else latest_strata(run.draft.history)
        run.built_on = latest.number if latest and is_built_on(latest, job) else None
        return add_standing(ingested, job, named or latest)

    job, ingested = _ingest(run, read)
    if ended := run.unchanged(ingested.facts):
        return ended
    normalized = stages.normalize(_validated(run, ingested), StrataOptions.among(dict(job)))
    with workers(job.dask) as map_work:
        fitted = stages.stratify(stages.choose_method(normalized, map_work), map_work)
        fitted = stages.weigh_evidence(stages.decide(fitted), map_work)
        if job.bootstrap:
            fitted = stages.bootstrap(fitted, job.bootstrap, map_work)
        if job.sensitivity:
            fitted = stages.sensitivity(fitted, map_work)
    return run.publish(lambda: strata_output(fitted), ingested.facts)


@flow_for(CompareJob)
def compare(run: Run) -> State[Outcome]:
    job, ingested = _ingest(run)
    if ended := run.unchanged(ingested.facts):
        return ended
    compared = stages.compare(_validated(run, ingested), CompareOptions.among(dict(job)))
    return run.publish(Comparison(compared).output, ingested.facts)
