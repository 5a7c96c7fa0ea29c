"""Tasks that measure dissimilarities, and grow, cross-validate and evaluate a tree."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from stratcore.dissimilarities.matrix import Dissimilarity, reserve_matrix
from stratcore.dissimilarities.measures import measure
from stratcore.options import MeasureOptions, TreeOptions
from stratcore.store import schemas
from stratcore.store.drafts import Draft
from stratcore.store.tree_tables import tree_tables
from stratcore.tables.ids import match_ids
from stratcore.tables.ingested import users_columns
from stratcore.tasks.ingest import load_facts
from stratcore.tasks.steps import step
from stratcore.trees.baselines import compare_tree
from stratcore.trees.cases import Cases, join
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel
from stratcore.trees.permanova import analyse_grouping
from stratcore.trees.pruning import Fold
from stratcore.trees.result import Tree, grow_on

_MATRIX = "matrix.npy"


@dataclass(frozen=True)
class Joined:
    cases: Cases
    responded: pd.Index
    groupings: pd.DataFrame
    """The columns to test, for every ID of the predictors."""


@lru_cache(maxsize=1)
def load_cases(draft: Draft) -> Joined:
    """Cached, since several tasks in one process need them."""
    columns, stored = load_facts(draft).columns, draft.read("predictors")
    if "response" in columns:
        response = users_columns(draft.read("response"), columns["response"])
        responded, match = response.index, match_ids(response.index, pd.Index(stored["id"]))
        costs = None
        if (draft.path / "costs.parquet").exists():
            states, values = draft.read_matrix("costs")
            costs = pd.DataFrame(values, states, states)
        # Cases that are left out must not shape a measure that looks at whole columns.
        measured = measure(response[match.rows >= 0], MeasureOptions(**draft.load("measure")), costs)
        measured.notes += [note for note in match.notes if "no predictors" in note]
    else:
        responded, values = draft.read_matrix("distances")
        measured = Dissimilarity.from_matrix(values, responded)
    weights, blocks = (
        users_columns(stored, names).iloc[:, 0] if names else None for names in (columns["weight"], columns["block"])
    )
    cases = join(measured, users_columns(stored, columns["predictors"]), weights, blocks)
    return Joined(cases, responded, users_columns(stored, columns["permanova"]))


def _ready_cases(draft: Draft) -> Cases:
    cases = load_cases(draft).cases
    if draft.scratch(_MATRIX).exists():
        cases.dissimilarity.stored = np.load(draft.scratch(_MATRIX), mmap_mode="r")
    return cases


@lru_cache(maxsize=1)
def load_tree(draft: Draft) -> Tree:
    grower = Grower(_ready_cases(draft), TreeOptions(**draft.load("growth")))
    return Tree(grower, TreeModel.from_data(draft.load("unpruned")))


@step("normalize")
def prepare_response(options: MeasureOptions, draft: Draft) -> int:
    """Join the tables and transform the response. Returns the rows of the matrix that must be computed."""
    draft.save("measure", MeasureOptions.part_of(options).model_dump())
    dissimilarity = load_cases(draft).cases.dissimilarity
    if dissimilarity.stored is not None or not dissimilarity.needs_matrix:
        return 0
    reserve_matrix(draft.scratch(_MATRIX), len(dissimilarity))
    return len(dissimilarity)


@step("dissimilarities")
def fill_matrix(batch: Sequence[int], draft: Draft) -> None:
    """`batch` is the first row and the end."""
    load_cases(draft).cases.dissimilarity.write_rows(draft.scratch(_MATRIX), slice(*batch))


@step("grow")
def grow(options: TreeOptions, draft: Draft) -> tuple[list[Fold], float]:
    """Returns the folds to validate on, and about how many seconds they will take."""
    options = TreeOptions.part_of(options)
    tree = grow_on(_ready_cases(draft), options)
    draft.save("growth", options.model_dump())
    draft.save("unpruned", tree.unpruned.to_data())
    draft.save("notes", [(None, note) for note in tree.notes])
    n, model = len(tree.cases.ids), tree.unpruned
    reading = n * n * 3e-9 if tree.cases.dissimilarity.needs_matrix else n * model.depth.max() * 1e-6
    searches = options.permutations / 4 if options.prune == "permutation" else 1
    return tree.folds, len(tree.folds) * (reading * searches + len(model.parent) * 1e-4)


@step("cross-validate")
def validate_folds(batch: Sequence[Fold], draft: Draft) -> None:
    for fold in batch:
        np.save(draft.scratch(f"fold-{fold.repeat}-{fold.number}.npy"), load_tree(draft).validate_fold(fold))


@step("evaluate")
def evaluate_tree(draft: Draft, baselines: bool) -> None:
    tree, joined = load_tree(draft), load_cases(draft)
    tree.fold_moments = [np.load(draft.scratch(f"fold-{fold.repeat}-{fold.number}.npy")) for fold in tree.folds]
    for schema, frame in tree_tables(tree, joined.responded, joined.groupings.index).items():
        draft.write(schema, frame)
    tests = [
        {"grouping": name, **asdict(analyse_grouping(tree.cases, column.loc[tree.cases.ids], tree.grower.options))}
        for name, column in joined.groupings.items()
    ]
    draft.write(schemas.PERMANOVA, pd.DataFrame(tests))
    draft.write(schemas.BASELINES, compare_tree(tree) if baselines else pd.DataFrame())
    response = tree.cases.dissimilarity.response
    draft.write_model(tree.model.to_data() | {"response": response and response.kind})
