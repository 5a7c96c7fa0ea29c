"""The names of groups that files make, which carry a year and words that they all share."""

import os
import re
from collections.abc import Iterable

import pandas as pd

from stratcore.frames import folded

_DATED = re.compile(r"(?<!\d)(19|20)\d\d(([-_.]?[01]\d)([-_.]?[0-3]\d)?)?(?!\d)")


def undated(name: str) -> str:
    return " ".join(_DATED.sub(" ", name).casefold().split())


def by_undated_name(groups: Iterable[str | None]) -> dict[str, str]:
    """Those that are told apart without their dates."""
    names = pd.Series(list(groups), dtype="str").dropna().drop_duplicates()
    keys = names.map(undated)
    return dict(zip(keys[alone := ~keys.duplicated(keep=False)], names[alone], strict=True))


def shortened(groups: pd.Series) -> dict[str, str]:
    """Each name less the words that they all start with."""
    names = list(groups.dropna().unique())
    start, dash, _ = os.path.commonprefix(names).rpartition(" - ") if len(names) > 1 else ("", "", "")  # noqa: RUF071
    return {name: name.removeprefix(start + dash) for name in names}


def group_named(typed: str, groups: Iterable[str], are_files: bool) -> str | None:
    """Where groups `are_files`, the year and the words before the area may be left out."""
    names = pd.Series(list(groups), dtype="str")
    if (names == typed).any():
        return typed
    both = pd.concat([pd.Series([typed], dtype="str"), names], ignore_index=True)
    spellings = [both]
    if are_files:
        spellings += [both.map(undated), both.map(lambda name: undated(name.rpartition(" - ")[2]))]
    for keys in map(folded, spellings):
        if keys[0] and (same := (keys[1:] == keys[0]).to_numpy()).sum() == 1:
            return str(names[same].iloc[0])
    return None
