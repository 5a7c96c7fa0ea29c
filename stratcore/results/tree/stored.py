"""A stored tree: its entry in the registry, its changes, and the placing of new cases."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stratcore.reports.blocks import Block, Search, Table, titled
from stratcore.results import new_cases
from stratcore.results.assignment import ASSIGNMENTS
from stratcore.results.changes import drift_row, first_that_holds, moves_and_causes
from stratcore.results.fitted import totals_doubt
from stratcore.results.ingested_cases import ingested_predictors
from stratcore.results.kind import KINDS, KindWithModel, Output, Tables
from stratcore.results.schemas import DRIFT
from stratcore.results.tree.report import tree_report
from stratcore.results.tree.sheets import tree_sheets
from stratcore.results.tree.tables import LEAF_CHANGES, LEAVES, RULE_CHANGES, TABLES
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import Version
from stratcore.tables.ingested import Ingested, stored_name
from stratcore.tables.options import NewSource
from stratcore.trees.model import TreeModel


def _used(model: TreeModel) -> dict[str, str]:
    """The predictors that the tree splits on, each with its kind."""
    return {model.predictors[j].name: model.predictors[j].kind for j in model.used}


def _read_new(source: NewSource, version: Version) -> Ingested:
    return new_cases.read(source, version, set(_used(TreeModel.from_data(version.model()))))


def _reached(frame: pd.DataFrame, version: Version) -> pd.DataFrame:
    model = TreeModel.from_data(version.model())
    return version.table("nodes", ["leaf", "medoid", "rule"]).iloc[model.route(model.encode(frame))]


def _place_new(ingested: Ingested, version: Version, alpha: float) -> Output:
    model, frame = TreeModel.from_data(version.model()), new_cases.predictors_in(ingested)
    cases, stored = LEAVES.read(version).dropna(subset="leaf"), ingested_predictors(read_inputs(version))
    training = new_cases.training_of(version, model.predictors, cases, ingested)
    weights = stored.roles["weights"][training.ids].to_numpy() if "weights" in stored.roles else np.ones(len(cases))
    expect = model.expectation(np.flatnonzero(model.is_leaf)[cases["leaf"].to_numpy(int) - 1], weights)
    output = new_cases.checked(ingested, training, expect, alpha)
    output.tables[ASSIGNMENTS] = new_cases.assignments(
        training, frame, **_reached(frame, version).reset_index(drop=True)
    )
    reached = set(output.tables[ASSIGNMENTS]["leaf"].unique())  # type: ignore[index]
    return replace(
        output, model={"rules": {leaf: rule for leaf, rule in enumerate(model.merged_rules, 1) if leaf in reached}}
    )


def _successors(common: pd.DataFrame) -> pd.Series:
    """The new leaf that carries on each old one, largest overlaps first."""
    successor: dict[int, int] = {}
    taken = set()
    for before, now in (
        common.groupby(["previous_leaf", "leaf"]).size().sort_values(ascending=False, kind="stable").index
    ):
        if before not in successor and now not in taken:
            successor[before] = now
            taken.add(now)
    return pd.Series(successor, dtype="Int64")


def _placed_as_before(old: Version, new: Version, ids: pd.Series) -> pd.Series:
    """The leaves that the old tree gives the new values, if they are the predictors that it knows."""
    ingested = read_inputs(new)
    kinds = ingested.tables["predictors"].dtypes
    for name, kind in _used(TreeModel.from_data(old.model())).items():
        needed = {"numeric": "f", "date": "M"}.get(kind)
        if stored_name(name) not in kinds or needed not in (None, kinds[stored_name(name)].kind):
            return pd.Series(pd.NA, ids.index, "Int64")
    frame = ingested.frame("predictors", list(_used(TreeModel.from_data(old.model()))))
    return ids.map(_reached(frame, old)["leaf"].set_axis(frame.index))


def _changes(old: Version, new: Version) -> Tables:
    from sklearn.metrics import adjusted_rand_score

    before, now = (version.table("leaves", ["id", "leaf"]).dropna() for version in (old, new))
    both = before.rename(columns={"leaf": "previous_leaf"}).merge(now, "outer", "id")
    common, was, is_now = both.dropna(), both["previous_leaf"], both["leaf"]
    successor = _successors(common)
    stayed = (was.map(successor) == is_now).fillna(False)
    both["change"] = first_that_holds({"arrived": was.isna(), "left": is_now.isna(), "moved": ~stayed})
    routed = _placed_as_before(old, new, both["id"]).where(both["change"] == "moved")
    causes = {"refit": routed == was, "data": routed.map(successor) == is_now, "both": routed.notna()}
    changes = both.assign(cause=first_that_holds(causes)).dropna(subset="change")
    agreement = adjusted_rand_score(common["previous_leaf"], common["leaf"]) if len(common) > 1 else np.nan

    old_rules, new_rules = (version.table("nodes").dropna(subset="leaf")["rule"] for version in (old, new))
    rules = pd.concat([new_rules, old_rules], ignore_index=True).drop_duplicates()
    states = {"added": ~rules.isin(old_rules), "removed": ~rules.isin(new_rules), "kept": rules.notna()}
    change = first_that_holds(states)
    return {
        DRIFT: drift_row(old, changes, len(both), distance=np.nan, agreement=agreement),
        LEAF_CHANGES: changes,
        RULE_CHANGES: pd.DataFrame({"rule": rules, "change": change}),
    }


def _movement(tables: Tables) -> list[Block]:
    indices = tables[DRIFT]["agreement"].dropna()
    agreement = [f"The leaves agree with an adjusted Rand index of {index:.3f}." for index in indices]
    rules = Table(titled(tables[RULE_CHANGES], "change", "rule"))
    moves = tables[LEAF_CHANGES].sort_values("change", key=lambda change: change != "moved", kind="stable")
    table = titled(moves, ("id", "Case"), "change", ("previous_leaf", "From"), ("leaf", "To"), "cause")
    cases = Search(table, most=20, stored_as="leaf_changes.parquet", filters=("Change", "Cause", "From", "To"))
    return [*moves_and_causes(tables[DRIFT], tables[LEAF_CHANGES]), *agreement, cases, rules]


KINDS.add(
    KindWithModel(
        "tree",
        TABLES,
        tree_report,
        (DRIFT, LEAF_CHANGES, RULE_CHANGES),
        _changes,
        _movement,
        _read_new,
        new_cases.rules,
        _place_new,
        totals_doubt,
        placements=(LEAVES, "leaf"),
        sheets=tree_sheets,
    )
)
