"""Lines up a stored version's groups with later ones, where files make the groups and carry the year in their names."""

import re
from collections.abc import Iterable

import pandas as pd

from stratcore.errors import name_key
from stratcore.store.versions import Version
from stratcore.tables.reading import SOURCE_COLUMN

_DATED = re.compile(r"(?<!\d)(19|20)\d\d(([-_.]?[01]\d)([-_.]?[0-3]\d)?)?(?!\d)")


def _by_undated_name(groups: Iterable[str | None]) -> dict[str, str]:
    """Those that are told apart without their dates."""
    names = pd.Series(list(groups), dtype="str").dropna().drop_duplicates()
    keys = names.map(lambda name: " ".join(_DATED.sub(" ", name).casefold().split()))
    return dict(zip(keys[alone := ~keys.duplicated(keep=False)], names[alone], strict=True))


def later_names(old: Version, groups: pd.Series) -> dict[str, str]:
    """From the old version's groups to those among `groups` that differ from them only by a date."""
    if list(map(name_key, old.manifest["columns"].get("by", []))) != [SOURCE_COLUMN]:
        return {}
    before, now = _by_undated_name(old.table("fits", ["group"])["group"]), _by_undated_name(groups.unique())
    return {before[key]: now[key] for key in before.keys() & now.keys()}


def lined_up(old: Version, new: Version, table: str, columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of both versions, with the groups named as in the new one."""
    before, now = (version.table(table, columns) for version in (old, new))
    if "group" in columns and (names := later_names(old, now["group"])):
        before["group"] = before["group"].replace(names)
    return before, now
