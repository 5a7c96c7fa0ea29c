"""What changed between two versions, and why."""

import numpy as np
import pandas as pd

from stratcore.errors import InputError
from stratcore.store import schemas
from stratcore.store.models import check_has_model, grouped_rows, place_objects, route_cases, tree_model
from stratcore.store.schemas import Schema
from stratcore.store.versions import Version
from stratcore.strata.coherence import kemeny_snell
from stratcore.tables.ingested import stored_name, users_columns


def _drift(old: Version, changes: pd.DataFrame, objects: int, **measures: float) -> pd.DataFrame:
    arrived, left = (int((changes["change"] == change).sum()) for change in ("arrived", "left"))
    counts = {"moved": len(changes) - arrived - left, "arrived": arrived, "left": left}
    return pd.DataFrame([{"previous_version": old.number, "drift": len(changes) / objects, **counts, **measures}])


def _label(conditions: dict[str, pd.Series]) -> np.ndarray:
    """The name of the first condition that holds in each row, or None."""
    holds = [condition.fillna(False).to_numpy(bool) for condition in conditions.values()]
    return np.array([*conditions, None], object)[np.select(holds, range(len(holds)), len(holds))]


def _strata_changes(old: Version, new: Version) -> dict[Schema, pd.DataFrame]:
    keys, columns = ["group", "id"], ["group", "id", "label", "stratum"]
    before, now = old.table("strata", columns), new.table("strata", columns)
    now["position"] = now.index
    both = before.merge(now, "outer", keys, suffixes=("_before", "")).rename(
        columns={"stratum_before": "previous_stratum"}
    )
    both = both.dropna(subset=["previous_stratum", "stratum"], how="all").reset_index(drop=True)
    both["label"] = both["label"].fillna(both.pop("label_before"))
    was, is_now = both["previous_stratum"], both["stratum"]
    both["change"] = _label({"arrived": was.isna(), "left": is_now.isna(), "rose": is_now < was, "fell": is_now > was})
    changes = both.dropna(subset="change").copy()

    moved, stored = changes[changes["change"].isin(["rose", "fell"])], new.table("input")
    placed_as_before = pd.Series(pd.NA, changes.index, "Int64")
    criteria = list(map(stored_name, old.manifest["columns"]["criteria"]))
    if len(moved) and set(criteria) <= set(stored.columns):
        values = stored.iloc[moved["position"].astype(int)].set_axis(moved.index)
        if old.manifest["options"]["normalize"] == "log":
            values = values[(values[criteria] >= 0).all(axis=1)]
        if len(values):
            placed_as_before.update(place_objects(old, values)["stratum"])
    by_data, by_refit = changes["previous_stratum"] - placed_as_before, placed_as_before - changes["stratum"]
    cause = _label({"data": by_refit == 0, "refit": by_data == 0, "both": by_data.notna()})
    changes = changes.drop(columns="position").assign(by_data=by_data, by_refit=by_refit, cause=cause)

    common = both.dropna(subset=["previous_stratum", "stratum"])
    parts = [common.iloc[rows] for _, rows in grouped_rows(common)]
    distance = sum(len(part) * kemeny_snell(part["previous_stratum"], part["stratum"]) for part in parts)
    keys = ["group", "criterion"]
    weights = old.table("weights", [*keys, "weight"]).rename(columns={"weight": "previous_weight"})
    weights = weights.merge(new.table("weights", [*keys, "weight"]), "outer", keys)
    return {
        schemas.DRIFT: _drift(old, changes, len(both), distance=distance / len(common) if len(common) else np.nan),
        schemas.CHANGES: changes,
        schemas.WEIGHT_CHANGES: weights.assign(shift=weights["weight"] - weights["previous_weight"]),
    }


def _successors(common: pd.DataFrame) -> tuple[pd.Series, float]:
    """The new leaf that carries on each old one, largest overlaps first, and the adjusted Rand index."""
    overlaps = common.groupby(["previous_leaf", "leaf"]).size().sort_values(ascending=False, kind="stable")
    successor: dict[int, int] = {}
    taken = set()
    for before, now in overlaps.index:
        if before not in successor and now not in taken:
            successor[before] = now
            taken.add(now)
    sizes = (overlaps, overlaps.groupby(level=0).sum(), overlaps.groupby(level=1).sum(), pd.Series([len(common)]))
    together, in_old, in_new, pairs = (float((size * (size - 1.0)).sum()) for size in sizes)
    expected = in_old * in_new / max(pairs, 1)
    room = (in_old + in_new) / 2 - expected
    return pd.Series(successor, dtype="Int64"), (together - expected) / room if room else 1.0 if pairs else np.nan


def _tree_changes(old: Version, new: Version) -> dict[Schema, pd.DataFrame]:
    before, now = (version.table("leaves", ["id", "leaf"]).dropna() for version in (old, new))
    both = before.rename(columns={"leaf": "previous_leaf"}).merge(now, "outer", "id")
    successor, agreement = _successors(both.dropna())
    was, is_now = both["previous_leaf"], both["leaf"]
    stayed = (was.map(successor) == is_now).fillna(False)
    both["change"] = _label({"arrived": was.isna(), "left": is_now.isna(), "moved": ~stayed})
    changes = both.dropna(subset="change").copy()

    model, stored = tree_model(old), new.table("predictors")
    used = {model.predictors[j].name: model.predictors[j].kind == "numeric" for j in model.used}
    if all(
        stored_name(name) in stored and (not numeric or stored[stored_name(name)].dtype == float)
        for name, numeric in used.items()
    ):
        moved = changes[changes["change"] == "moved"]
        routed = route_cases(old, users_columns(stored, list(used)).loc[moved["id"]])["leaf"].set_axis(moved.index)
        causes = {
            "refit": routed == moved["previous_leaf"],
            "data": routed.map(successor) == moved["leaf"],
            "both": routed.notna(),
        }
        changes["cause"] = pd.Series(_label(causes), moved.index)

    old_rules, new_rules = (version.table("nodes").dropna(subset="leaf")["rule"] for version in (old, new))
    rules = pd.concat([new_rules, old_rules], ignore_index=True).drop_duplicates()
    change = _label({"added": ~rules.isin(old_rules), "removed": ~rules.isin(new_rules), "kept": rules.notna()})
    return {
        schemas.DRIFT: _drift(old, changes, len(both), agreement=agreement),
        schemas.LEAF_CHANGES: changes,
        schemas.RULE_CHANGES: pd.DataFrame({"rule": rules, "change": change}),
    }


def changes_between(old: Version, new: Version) -> dict[Schema, pd.DataFrame]:
    check_has_model(old)
    if old.kind != new.kind:
        raise InputError(f"One version was made by {old.kind} and the other by {new.kind}, so they cannot be compared.")
    return _strata_changes(old, new) if old.kind == "stratify" else _tree_changes(old, new)


def differing_tables(old: Version, new: Version) -> list[str]:
    """The result tables that are not the same in both, their version and history aside."""
    history = (schemas.DRIFT, schemas.CHANGES, schemas.WEIGHT_CHANGES, schemas.LEAF_CHANGES, schemas.RULE_CHANGES)
    names = [schema.name for schema in schemas.BY_KIND[old.kind] if schema not in history]
    return [name for name in names if not old.table(name).iloc[:, 1:].equals(new.table(name).iloc[:, 1:])]
