"""The flows. Each orders its tasks between one ingest and one publish."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import Flow, flow, get_run_logger

from stratcore.dissimilarities.matrix import MOST_IN_MEMORY
from stratcore.dissimilarities.measures import SEQUENCE_METRICS
from stratcore.errors import InputError
from stratcore.flows.jobs import (
    AssignJob,
    CompareJob,
    CompareTreeJob,
    ExperimentJob,
    Job,
    Outcome,
    StratifyJob,
    TreeJob,
)
from stratcore.flows.ownership import claim_current_run
from stratcore.reports.text import escape_markdown
from stratcore.store.drafts import Draft, drafting
from stratcore.store.models import check_has_model
from stratcore.store.provenance import fingerprint
from stratcore.store.versions import History, open_version
from stratcore.strata.experiment import cells
from stratcore.strata.result import least_strata
from stratcore.tables.ingested import Facts
from stratcore.tasks import assign as assigning
from stratcore.tasks import experiment as experimenting
from stratcore.tasks import ingest, strata, trees, validate
from stratcore.tasks.publish import publish, show_in_ui
from stratcore.tasks.steps import batched, finished, run_batches


def _versioned(job: Job, read: Callable[[Draft], None], work: Callable[[Draft], None]) -> Outcome:
    """Read the input into a draft and, unless nothing has changed, do the work and publish it."""
    claim_current_run()
    finished.set([])
    try:
        history = History(job.store, job.published_as)
        with drafting(history) as draft:
            newest = history.newest()
            if newest and newest.kind != job.kind:
                raise InputError(
                    f"{history.name!r} holds results of {newest.kind}. Give this {job.flow} another --name."
                )
            if stored := getattr(job, "rerun", ""):
                ingest.ingest_stored(stored, draft)
            else:
                read(draft)
            made_from = fingerprint(ingest.load_facts(draft).inputs, job.deciding())
            if newest and newest.manifest["fingerprint"] == made_from:
                message = (
                    f"Input, options and code are unchanged since {newest.path.name}, so no new version was published."
                )
                get_run_logger().info(message)
                show_in_ui(f"{message}\n\n{escape_markdown(str(newest.path))}", "Unchanged")
                return Outcome(newest.path, "unchanged")
            work(draft)
            path = Path(publish(draft, job.kind, job.recorded(), made_from, getattr(job, "max_drift", 1.0)))
        return Outcome(path, "held" if open_version(path).manifest["held"] else "published")
    except InputError as error:
        show_in_ui("\n\n".join(["# Refused", *map(escape_markdown, str(error).splitlines())]), "Refused")
        raise
    finally:
        for cached in (strata.load_groups, trees.load_cases, trees.load_tree):
            cached.cache_clear()


def _flow_for(job: type[Job]) -> Callable[[Callable[..., Outcome]], Flow[..., Outcome]]:
    return flow(name=job.flow, description=job.__doc__, persist_result=False)


@_flow_for(StratifyJob)
def stratify(job: StratifyJob) -> Outcome:
    def work(draft: Draft) -> None:
        validate.validate_criteria(job, draft, least_strata(job), job.normalize == "log")
        sizes = strata.normalize_criteria(job, draft)
        shared: dict[str, Any] = {"cluster": job.dask, "options": job, "draft": draft}
        seconds = sum(0.03 + size * 5e-6 for size in sizes.values())
        fitted = run_batches(
            strata.stratify_groups,
            batched(list(sizes), seconds * (10 if job.strata == "auto" else 1), job.dask),
            **shared,
        )
        sizes = {index: sizes[index] for batch in fitted for index in batch}
        draws = strata.planned_draws(sizes, job.method, job)
        run_batches(
            strata.bootstrap_groups,
            batched(draws, sum(0.01 + sizes[k] * 2e-6 for k, _, _ in draws), job.dask),
            **shared,
        )
        if job.sensitivity:
            run_batches(strata.refit_groups, batched(list(sizes), 3 * seconds, job.dask), **shared)
        strata.evaluate_strata(job, draft)

    return _versioned(job, lambda draft: ingest.ingest_criteria(job, draft), work)


def _tree(job: TreeJob, baselines: bool) -> Outcome:
    def work(draft: Draft) -> None:
        validate.validate_tree_inputs(job, draft)
        if rows := trees.prepare_response(job, draft):
            # In one piece, a matrix that fits in memory computes each pair once and each distinct sequence once.
            whole = rows <= MOST_IN_MEMORY and (not job.dask or job.metric in SEQUENCE_METRICS)
            blocks = [range(rows)] if whole else batched(range(rows), rows**2 * 1e-8, job.dask)
            run_batches(trees.fill_matrix, [(block[0], block[-1] + 1) for block in blocks], job.dask, draft=draft)
        folds, seconds = trees.grow(job, draft)
        run_batches(trees.validate_folds, batched(folds, seconds, job.dask), job.dask, draft=draft)
        trees.evaluate_tree(draft, baselines)

    return _versioned(job, lambda draft: ingest.ingest_tree_inputs(job, draft), work)


@_flow_for(TreeJob)
def tree(job: TreeJob) -> Outcome:
    return _tree(job, baselines=False)


@_flow_for(CompareTreeJob)
def compare_tree(job: CompareTreeJob) -> Outcome:
    return _tree(job, baselines=True)


@_flow_for(CompareJob)
def compare(job: CompareJob) -> Outcome:
    def work(draft: Draft) -> None:
        validate.validate_criteria(job, draft, least_strata(job), job.normalize == "log")
        strata.compare_on_table(job, job.methods, draft)

    return _versioned(job, lambda draft: ingest.ingest_criteria(job, draft, may_group=False), work)


@_flow_for(ExperimentJob)
def experiment(job: ExperimentJob) -> Outcome:
    def work(draft: Draft) -> None:
        batches = batched(cells(job), len(cells(job)) * job.draws * 0.3, job.dask)
        run_batches(experimenting.run_cells, batches, job.dask, options=job, draft=draft)
        experimenting.evaluate_experiment(job, draft)

    return _versioned(job, lambda draft: ingest.save_facts(draft, Facts()), work)


@_flow_for(AssignJob)
def assign(job: AssignJob) -> Outcome:
    if not job.model:
        raise InputError("model: name the stored version to use, as in --model NAME or --model NAME/v0002.")
    in_store = Path(job.store).expanduser() / job.model
    version = open_version(in_store if in_store.exists() else job.model)
    check_has_model(version)

    def work(draft: Draft) -> None:
        if version.kind == "tree":
            validate.validate_predictors(job, draft)
        else:
            validate.validate_criteria(job, draft, 0, version.manifest["options"]["normalize"] == "log")
        assigning.assign_objects(version.path, draft)

    return _versioned(job, lambda draft: assigning.ingest_new_objects(job, version.path, draft), work)


FLOWS: dict[str, Flow[..., Any]] = {
    each.name: each for each in (stratify, tree, compare, compare_tree, experiment, assign)
}
