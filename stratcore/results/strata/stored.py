"""A stored stratification: its entry in the registry, its changes, and the placing of new objects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stratcore.errors import InputError, counted, listed, name_key
from stratcore.frames import as_numbers
from stratcore.reports.blocks import Block, Table, fixed, names_of, titled
from stratcore.results.assignment import ASSIGNMENTS
from stratcore.results.changes import drift_row, first_that_holds, moves_and_causes
from stratcore.results.groups import later_names, lined_up
from stratcore.results.kind import KINDS, KindWithModel, Output, Tables
from stratcore.results.schemas import CRITERION, DRIFT, GROUP, ID, LABEL
from stratcore.results.strata.report import strata_report
from stratcore.results.strata.tables import STRATA, TABLES, described
from stratcore.rules import Rule
from stratcore.store.inputs import read_inputs
from stratcore.store.schema import REAL, TEXT, WHOLE, Schema
from stratcore.store.versions import Version
from stratcore.strata.coherence import kemeny_snell
from stratcore.strata.criteria import Criteria, criteria_rules
from stratcore.strata.model import StrataModel
from stratcore.strata.stages import place
from stratcore.tables.criteria import read_criteria
from stratcore.tables.ingested import EXCLUDED, Ingested, stored_name
from stratcore.tables.options import CriteriaSource, NewSource

CHANGES = Schema(
    "changes",
    "A row for each object that moved, arrived or left since the version in `drift`.",
    GROUP,
    ID,
    LABEL,
    ("change", TEXT, "`rose`, `fell`, `arrived` or `left`."),
    ("previous_stratum", WHOLE, "Stratum before."),
    ("stratum", WHOLE, "Stratum now."),
    ("by_data", WHOLE, "Strata risen when the new values are placed by the previous model."),
    ("by_refit", WHOLE, "The rest of the move, due to the new scaling, weights and boundaries."),
    ("cause", TEXT, "`data`, `refit` or `both`. Null if the previous model cannot place the new values."),
)
WEIGHT_CHANGES = Schema(
    "weight_changes",
    "A row for each criterion of either version.",
    GROUP,
    CRITERION,
    ("previous_weight", REAL, "Weight before."),
    ("weight", REAL, "Weight now."),
    ("shift", REAL, "Now less before."),
)


def ingested_criteria(ingested: Ingested, names: list[str] | None = None) -> Criteria:
    stored, columns = ingested.tables["input"], ingested.facts.columns
    names, groups = names or columns["criteria"], stored["group"].rename(*columns["by"]) if columns["by"] else None
    examples = next((stored[stored_name(name)].rename(name) for name in columns.get("examples", [])), None)
    values = as_numbers(ingested.frame("input", names)).T
    if (excluded := stored.get(EXCLUDED)) is not None:
        values = np.where(excluded.isna(), values, np.nan)
    descriptions = stored.filter(["label", "quartile"])
    return Criteria(ingested.rows("input"), names, values, groups, descriptions, examples, excluded)


def _models(version: Version, new: Ingested) -> dict[str | None, StrataModel]:
    """By the names that their groups have in the `new` input."""
    names = later_names(version, new.tables["input"]["group"]) if "group" in new.tables["input"] else {}
    criteria = ingested_criteria(read_inputs(version))
    fitted = {entry["group"]: entry["model"] for entry in version.model()}
    values = {group: criteria.values[:, criteria.placeable(group)] for group in fitted}
    return {names.get(group, group): StrataModel.from_data(data, values[group]) for group, data in fitted.items()}


def _transform(version: Version) -> str:
    return str(version.model()[0]["model"]["scaling"]["transform"])


def _read_new(source: NewSource, version: Version) -> Ingested:
    if source.response or source.distances:
        raise InputError("response: a stratification has none to monitor, so it would have no effect. Remove it.")
    columns = version.manifest["columns"]
    known = {"id": source.id or version.manifest["options"]["id"], "criteria": columns["criteria"]}
    known["na"] = source.na or version.manifest["options"].get("na", [])
    return read_criteria(CriteriaSource.among(dict(source) | known), "".join(columns["by"]) or None, for_a_model=True)


def _rules_for_new(ingested: Ingested, version: Version) -> dict[str, list[Rule]]:
    return {"input": criteria_rules(ingested_criteria(ingested), _transform(version))}


def _place_new(ingested: Ingested, version: Version, _: float) -> Output:
    criteria = ingested_criteria(ingested)
    if not (models := _models(version, ingested)).keys() & criteria.by_group.keys():
        raise InputError(
            f"No object can be placed: the model's groups are {listed(models, 3)}, and the file's are "
            f"{listed(criteria.by_group, 3)}. Name them alike, or choose another --model."
        )
    placed = described(criteria).drop(columns="quartile").join(place(models, criteria).reset_index(drop=True))
    tables: dict[Any, Any] = {schema: [] for schema in KINDS["assign"].tables}
    return Output("assign", tables | {ASSIGNMENTS: placed.reindex(columns=ASSIGNMENTS.arrow.names[1:])})


def _placed_as_before(old: Version, new: Version, positions: pd.Series) -> pd.Series:
    """The strata that the old model gives the new values at `positions`, where it can."""
    ingested, names = read_inputs(new), old.manifest["columns"]["criteria"]
    if positions.empty or not set(map(stored_name, names)) <= set(ingested.tables["input"]):
        return pd.Series(pd.NA, positions.index, "Int64")
    criteria = ingested_criteria(ingested, names).take(positions.to_numpy(int))
    if _transform(old) == "log":
        criteria = replace(criteria, values=np.where(criteria.values < 0, np.nan, criteria.values))
    return place(_models(old, ingested), criteria)["stratum"].set_axis(positions.index)


def _changes(old: Version, new: Version) -> Tables:
    before, now = lined_up(old, new, "strata", ["group", "id", "label", "stratum"])
    before = before.rename(columns={"stratum": "previous_stratum", "label": "previous_label"})
    both = before.merge(now.reset_index(names="position"), "outer", ["group", "id"])
    both = both.dropna(subset=["previous_stratum", "stratum"], how="all").reset_index(drop=True)
    both["label"] = both["label"].fillna(both.pop("previous_label"))
    was, is_now, position = both["previous_stratum"], both["stratum"], both.pop("position")
    directions = {"arrived": was.isna(), "left": is_now.isna(), "rose": is_now < was, "fell": is_now > was}
    both["change"] = first_that_holds(directions)

    unrefitted = _placed_as_before(old, new, position[both["change"].isin(["rose", "fell"])]).reindex(both.index)
    by_data, by_refit = was - unrefitted, unrefitted - is_now
    cause = first_that_holds({"data": by_refit == 0, "refit": by_data == 0, "both": by_data.notna()})
    changes = both.assign(by_data=by_data, by_refit=by_refit, cause=cause).dropna(subset="change")

    common = both.dropna(subset=["previous_stratum", "stratum"])
    parts = [part for _, part in common.groupby("group", dropna=False)]
    distance = sum(len(part) * kemeny_snell(part["previous_stratum"], part["stratum"]) for part in parts)
    before, now = lined_up(old, new, "weights", ["group", "criterion", "weight"])
    weights = before.rename(columns={"weight": "previous_weight"}).merge(now, "outer", ["group", "criterion"])
    return {
        DRIFT: drift_row(old, changes, len(both), distance=distance / (len(common) or np.nan), agreement=np.nan),
        CHANGES: changes,
        WEIGHT_CHANGES: weights.assign(shift=weights["weight"] - weights["previous_weight"]),
    }


def _movement(tables: Tables) -> list[Block]:
    drift, changes, weights = tables[DRIFT], tables[CHANGES], tables[WEIGHT_CHANGES]
    rose, fell = ((changes["change"] == change).sum() for change in ("rose", "fell"))
    distance = "".join(f" The Kemeny-Snell distance is {value:.4f}." for value in drift["distance"].dropna())
    best = changes[["previous_stratum", "stratum"]].min(axis=1)
    steps = (changes["stratum"] - changes["previous_stratum"]).abs()  # none for those that arrived or left
    moves = changes.assign(object=names_of(changes), steps=steps, best=best)
    moves = moves.sort_values(["steps", "best"], ascending=[False, True], kind="stable")
    shifts = weights.sort_values("shift", key=abs, ascending=False, kind="stable")
    shifts = shifts.assign(before=fixed(shifts["previous_weight"]), now=fixed(shifts["weight"]))
    return [
        *moves_and_causes(drift, changes),
        f"{counted(rose, 'object')} rose and {fell:,} fell.{distance}",
        Table(
            titled(moves, "object", "change", ("previous_stratum", "From"), ("stratum", "To"), "cause", "group"),
            most=20,
        ),
        Table(titled(shifts, "criterion", "before", "now", "group"), "Weights.", 12),
    ]


def _doubt(old: Version, new: Version) -> str:
    """What the job left to a default must not change a published list unseen."""
    options = new.manifest["options"]
    before, now = (version.table("fits", ["method"])["method"].dropna().iloc[0] for version in (old, new))
    if options["method"] == "auto" and before != now:
        return f"The method is left to auto, which chose {now} where latest has {before}; --method keeps one."
    before, now = ({name_key(name): name for name in each.manifest["columns"]["criteria"]} for each in (old, new))
    if not options["criteria"] and "export" in new.manifest["inputs"][0] and before.keys() != now.keys():
        changed = listed(name for key, name in (before | now).items() if key not in before.keys() & now.keys())
        return f"The job names no criteria, and the export's differ from latest's in {changed}; --criteria keeps them."
    return ""


KINDS.add(
    KindWithModel(
        "stratify",
        TABLES,
        strata_report,
        (DRIFT, CHANGES, WEIGHT_CHANGES),
        _changes,
        _movement,
        _read_new,
        _rules_for_new,
        _place_new,
        _doubt,
        placements=(STRATA, "stratum"),
    )
)
