"""A stored forest: its entry in the registry, its changes, and its predictions for new cases."""

import numpy as np
import pandas as pd

from stratcore.dissimilarities.responses import measure
from stratcore.reports.blocks import Block, Table, fixed, titled
from stratcore.results import new_cases
from stratcore.results.assignment import ASSIGNMENTS, EXPECTED
from stratcore.results.changes import drift_row, first_that_holds, movement_sentence
from stratcore.results.fitted import totals_doubt
from stratcore.results.forest.report import forest_report
from stratcore.results.forest.tables import CASES, NEAREST, TABLES
from stratcore.results.kind import KINDS, KindWithModel, Output, Tables
from stratcore.results.schemas import DRIFT, ID
from stratcore.results.tree.tables import PREDICTOR
from stratcore.store.schema import REAL, TEXT, Schema
from stratcore.store.versions import Version
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import NewSource
from stratcore.trees import predicting
from stratcore.trees.forest_model import ForestModel
from stratcore.trees.monitoring import Training
from stratcore.trees.predictors import Predictor

CASE_CHANGES = Schema(
    "case_changes",
    "A row for each case that moved, arrived or left since the version in `drift`.",
    ID,
    ("change", TEXT, "`arrived`, `left`, or `moved` if none of its five nearest cases is one of those before."),
)
IMPORTANCE_CHANGES = Schema(
    "importance_changes",
    "A row for each predictor of either version.",
    PREDICTOR,
    ("previous_importance", REAL, "Its importance before."),
    ("importance", REAL, "Now."),
    ("previous_r2", REAL, "The whole forest's held-out R² before."),
    ("r2", REAL, "Now."),
)


def _training(version: Version, new: Ingested) -> Training:
    cases = version.table("forest_cases").dropna(subset="case").sort_values("case")
    return new_cases.training_of(version, [Predictor(**own) for own in version.model()["predictors"]], cases, new)


def _read_new(source: NewSource, version: Version) -> Ingested:
    return new_cases.read(source, version, set(version.table("forest_nodes", ["predictor"])["predictor"].dropna()))


def _place_new(ingested: Ingested, version: Version, alpha: float) -> Output:
    model = ForestModel.from_frames(version.model(), version.table("forest_nodes"), version.table("forest_leaves"))
    training, frame = _training(version, ingested), new_cases.predictors_in(ingested)
    output, values = new_cases.checked(ingested, training, model.expect, alpha), model.encode(frame)
    output.tables[NEAREST] = nearest = predicting.nearest(model, values, frame.index, training.ids)
    first = nearest.query("rank == 1")["neighbour"].to_numpy()
    output.tables[ASSIGNMENTS] = new_cases.assignments(training, frame, medoid=first)
    if training.response and (variables := measure(training.response).variables):
        expected = predicting.profiles(model, values, variables, np.arange(len(training.ids))).set_axis(frame.index)
        output.tables[EXPECTED] = expected.stack().rename_axis(["id", "variable"]).reset_index(name="value")
    return output


def _changes(old: Version, new: Version) -> Tables:
    before, now = (each.table("forest_cases").dropna(subset="case")["id"] for each in (old, new))
    ids = pd.concat([now, before], ignore_index=True).drop_duplicates()
    steady = pd.merge(*(each.table("nearest", ["id", "neighbour"]) for each in (old, new)))["id"]
    change = first_that_holds({"arrived": ~ids.isin(before), "left": ~ids.isin(now), "moved": ~ids.isin(steady)})
    changes = pd.DataFrame({"id": ids, "change": change}).dropna()
    was, is_now = (each.table("permutation_importance", ["predictor", "importance"]) for each in (old, new))
    both = is_now.merge(was.rename(columns={"importance": "previous_importance"}), "outer", "predictor")
    r2 = {key: each.table("forest")["held_out_r2"][0] for key, each in (("previous_r2", old), ("r2", new))}
    return {
        DRIFT: drift_row(old, changes, len(ids), distance=np.nan, agreement=np.nan),
        CASE_CHANGES: changes,
        IMPORTANCE_CHANGES: both.assign(**r2).sort_values("importance", ascending=False),
    }


def _movement(tables: Tables) -> list[Block]:
    shifts = tables[IMPORTANCE_CHANGES]
    r2 = f"Held-out R² went from {shifts['previous_r2'].iloc[0]:.3f} to {shifts['r2'].iloc[0]:.3f}."
    shifts = shifts.assign(before=fixed(shifts["previous_importance"]), now=fixed(shifts["importance"]))
    return [
        movement_sentence(tables[DRIFT]),
        f"A case has moved if its five nearest cases have all changed. {r2}",
        Table(titled(shifts, "predictor", "before", "now"), "Importance.", 12),
        Table(titled(tables[CASE_CHANGES], ("id", "Case"), "change"), most=20),
    ]


KINDS.add(
    KindWithModel(
        "forest",
        TABLES,
        forest_report,
        (DRIFT, CASE_CHANGES, IMPORTANCE_CHANGES),
        _changes,
        _movement,
        _read_new,
        new_cases.rules,
        _place_new,
        totals_doubt,
        placements=(CASES, "case"),
    )
)
