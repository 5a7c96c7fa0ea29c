"""Lines up a stored version's groups with later ones, where files make the groups and carry the year in their names."""

import pandas as pd

from stratcore.errors import name_key
from stratcore.store.schema import Schema
from stratcore.store.versions import Version
from stratcore.tables.group_names import by_undated_name
from stratcore.tables.reading import SOURCE_COLUMN


def is_grouped_by_file(version: Version) -> bool:
    return list(map(name_key, version.manifest["columns"].get("by", []))) == [SOURCE_COLUMN]


def later_names(old: Version, groups: pd.Series) -> dict[str, str]:
    """From the old version's groups to those among `groups` that differ from them only by a date."""
    if not is_grouped_by_file(old):
        return {}
    before, now = by_undated_name(old.table("fits", ["group"])["group"]), by_undated_name(groups.unique())
    return {before[key]: now[key] for key in before.keys() & now.keys()}


def renamed(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return rows.assign(group=rows["group"].map(names).astype("str").fillna(rows["group"])) if names else rows


def lined_up(old: Version, new: Version, table: Schema, columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of both versions, with the groups named as in the new one."""
    before, now = (table.read(version, columns) for version in (old, new))
    return renamed(before, later_names(old, now["group"]) if "group" in columns else {}), now
