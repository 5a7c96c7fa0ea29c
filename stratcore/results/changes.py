"""What the changes between two versions have in common, whatever their kind."""

import numpy as np
import pandas as pd

from stratcore.errors import InputError, listed
from stratcore.reports.blocks import Block, Section
from stratcore.results.groups import lined_up
from stratcore.results.kind import KINDS, Tables, kind_with_model
from stratcore.store.names import version_name
from stratcore.store.versions import Version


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
    return [own.dropna(subset=place)[keys].drop_duplicates() for own in lined_up(old, new, schema.name, [*keys, place])]


def share_that_left(old: Version, new: Version) -> float:
    return 1 - len(both[0].merge(both[1])) / len(both[0]) if (both := _placed(old, new)) else 0.0


def nothing_in_common(old: Version, new: Version) -> str:
    """The cause, for versions that share no object."""
    before, now = _placed(old, new)
    key, what = ("group", "groups") if "group" in now and before["id"].isin(now["id"]).any() else ("id", "IDs")
    was, is_now = (listed(own[key].dropna().unique(), 3) or "none" for own in (before, now))
    return f"The two versions share no object, since their {what} differ: {was} before, and {is_now} now."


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
    return f"Since {version_name(int(row['previous_version']))}, {counts}: a drift of {row['drift']:.1%}."


def moves_and_causes(drift: pd.DataFrame, changes: pd.DataFrame) -> list[Block]:
    data, refit, both = ((changes["cause"] == cause).sum() for cause in ("data", "refit", "both"))
    own = f"Of the moves, {data:,} came from the object's own data"
    causes = f"{own}, {refit:,} from refitting the model, and {both:,} from both."
    return [movement_sentence(drift), causes] if data + refit + both else [movement_sentence(drift)]


def movement_section(version: Version) -> Section:
    kind = kind_with_model(version)
    tables = {schema: version.table(schema.name) for schema in kind.change_tables}
    return "Movement since the last version", kind.movement(tables) if len(version.table("drift")) else []
