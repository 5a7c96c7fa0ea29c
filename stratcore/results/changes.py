"""What the changes between two versions have in common, whatever their kind."""

import numpy as np
import pandas as pd

from stratcore.errors import InputError, listed
from stratcore.reports.blocks import Block, Section, in_a_row
from stratcore.results.groups import lined_up
from stratcore.results.kind import KINDS, Tables, kind_with_model
from stratcore.results.schemas import DRIFT
from stratcore.store.names import version_name
from stratcore.store.versions import Version, as_frame

CAUSES = {
    "data": "the object's own data",
    "refit": "refitting the model",
    "both": "its data and the refit together",
    "override": "an override or its end",
    "margin": "passing the margin",
    "groups": "joining or leaving a group",
}


def changes_between(old: Version, new: Version) -> Tables:
    if old.kind != new.kind:
        raise InputError(f"One version was made by {old.kind} and the other by {new.kind}, so they cannot be compared.")
    return kind_with_model(old).changes(old, new)


def _placed(old: Version, new: Version) -> list[pd.DataFrame]:
    """The ID, and any group, of each version's placed objects."""
    if not (placements := KINDS[new.kind].placements):
        return []
    schema, place = placements
    keys = [key for key in ("group", "id") if key in schema.arrow.names]
    return [own.dropna(subset=place)[keys].drop_duplicates() for own in lined_up(old, new, schema, [*keys, place])]


def share_that_left(old: Version, new: Version) -> float:
    return 1 - len(both[0].merge(both[1])) / len(both[0]) if (both := _placed(old, new)) else 0.0


def nothing_in_common(old: Version, new: Version) -> str:
    """The cause, for versions that share no object."""
    before, now = _placed(old, new)
    key, what = ("group", "groups") if "group" in now and before["id"].isin(now["id"]).any() else ("id", "IDs")
    was, is_now = (listed(own[key].dropna().unique(), 3) or "none" for own in (before, now))
    where = " within a group" * (key == "group")
    return f"The two versions share no object{where}, since their {what} differ: {was} before, and {is_now} now."


def checked_changes(old: Version, new: Version) -> Tables:
    """For two versions that a user has named."""
    changes = changes_between(old, new)
    if share_that_left(old, new) == 1:
        raise InputError(nothing_in_common(old, new))
    return {schema: as_frame(schema.conform(rows, new.number)) for schema, rows in changes.items()}


def stored_changes(version: Version) -> Tables:
    return {schema: schema.read(version) for schema in KINDS[version.kind].change_tables}


def differing_tables(old: Version, new: Version) -> list[str]:
    """The result tables that differ by more than their version, and than another processor's rounding."""

    def differs(name: str) -> bool:
        before, now = (version.table(name).drop(columns="version") for version in (old, new))
        if "reason" in now and "reason" not in before:  # format 1 left out the refits that could not run
            now = now[now["reason"].isna()].reset_index(drop=True)
        before = before[before.columns.intersection(now.columns)]
        now = now[before.columns]
        reals = before.select_dtypes("float").columns
        same_words = before.drop(columns=reals).equals(now.drop(columns=reals))
        return not (same_words and np.allclose(before[reals], now[reals], rtol=1e-9, atol=1e-12, equal_nan=True))

    names = [schema.name for schema in KINDS[old.kind].tables if f"{schema.name}.parquet" in old.manifest["files"]]
    return list(filter(differs, names))


def drift_row(old: Version, changes: pd.DataFrame, objects: int, **measures: float) -> pd.DataFrame:
    arrived, left = (int((changes["change"] == change).sum()) for change in ("arrived", "left"))
    counts = {"moved": len(changes) - arrived - left, "arrived": arrived, "left": left}
    return pd.DataFrame([{"previous_version": old.number, "drift": len(changes) / objects, **counts, **measures}])


def first_that_holds(conditions: dict[str, pd.Series]) -> np.ndarray:
    """The name of the first condition that holds in each row, or None."""
    holds = [condition.fillna(False).to_numpy(bool) for condition in conditions.values()]
    return np.array([*conditions, None], object)[np.select(holds, range(len(holds)), len(holds))]


def movement_sentence(drift: pd.DataFrame) -> str:
    row = drift.iloc[0]
    counts = f"{int(row['moved']):,} moved, {int(row['arrived']):,} arrived and {int(row['left']):,} left"
    return (
        f"Since {version_name(int(row['previous_version']))}, {counts}: a drift of {row['drift']:.1%} of all objects."
    )


def causes_in_words(moves: pd.DataFrame) -> pd.Series:
    """Of an arrival or a departure, the reason that the object had or has no place."""
    causes = moves["cause"].map(CAUSES).astype("str")
    if "reason" not in moves:
        return causes
    return causes.fillna(
        moves["change"].map({"arrived": "before: ", "left": "now: "}).astype("str") + moves["reason"].astype("str")
    )


def moves_and_causes(drift: pd.DataFrame, changes: pd.DataFrame) -> list[Block]:
    counts = changes["cause"][~changes["change"].isin(["arrived", "left"])].value_counts()
    parts = [f"{counts[cause]:,} from {words}" for cause, words in CAUSES.items() if cause in counts]
    return [
        movement_sentence(drift),
        *[f"Of the moves, {in_a_row(parts).replace(' from', ' came from', 1)}."] * bool(parts),
    ]


def movement_section(version: Version) -> Section:
    tables = stored_changes(version)
    return "What moved", kind_with_model(version).movement(tables) if len(tables[DRIFT]) else []
