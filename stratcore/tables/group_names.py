"""The names of groups that files make, which carry a year and words that they all share."""

import os
import re
from collections.abc import Iterable

import pandas as pd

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
