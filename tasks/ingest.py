"""Tasks that turn users' files into the draft's input tables."""

from dataclasses import asdict
from typing import Any

from prefect.states import State

from stratcore.errors import InputError
from stratcore.store.drafts import Draft
from stratcore.store.versions import open_version
from stratcore.tables.criteria import read_criteria
from stratcore.tables.ingested import Facts
from stratcore.tables.options import CriteriaSource, TreeSource
from stratcore.tables.sources import TransientError
from stratcore.tables.tree_inputs import read_tree_inputs
from stratcore.tasks.steps import step

INPUT_TABLES = ("input", "response", "predictors", "distances", "costs")


def _may_pass(task: Any, run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


reading_step = step("ingest", retries=3, retry_delay_seconds=[1, 4, 15], retry_condition_fn=_may_pass)


def save_facts(draft: Draft, facts: Facts) -> None:
    draft.save("facts", asdict(facts))


def load_facts(draft: Draft) -> Facts:
    return Facts(**draft.load("facts"))


@reading_step
def ingest_criteria(source: CriteriaSource, draft: Draft, may_group: bool = True) -> None:
    frame, facts = read_criteria(source, may_group)
    draft.write_input("input", frame)
    save_facts(draft, facts)


@reading_step
def ingest_tree_inputs(source: TreeSource, draft: Draft) -> None:
    inputs = read_tree_inputs(source)
    for name, frame in inputs.tables.items():
        draft.write_input(name, frame)
    for name, matrix in (("distances", inputs.matrix), ("costs", inputs.costs)):
        if matrix:
            draft.write_matrix(name, matrix.ids, matrix.values)
    save_facts(draft, inputs.facts)


@reading_step
def ingest_stored(path: str, draft: Draft) -> None:
    """Take the input tables of a stored version, in place of the files."""
    version = open_version(path)
    if faults := version.faults():
        raise InputError(f"{faults[0]}, so this version cannot be rerun. Restore it from a backup.")
    for name in INPUT_TABLES:
        if f"{name}.parquet" in version.manifest["files"]:
            draft.copy_input(name, version)
    manifest = version.manifest
    save_facts(draft, Facts(manifest["inputs"], manifest["columns"], manifest["ruled"], manifest["notes"]))
