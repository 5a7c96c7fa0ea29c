"""Tables that list taxa at several levels, or several taxa under one name."""

import re

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats
from stratcore.errors import listed
from stratcore.tables.exports import matched
from stratcore.tables.signs import Sign
from stratcore.tables.table import Table

_LEVELS = "dkpcofgst"  # domain, kingdom, phylum, class, order, family, genus, species, strain
_ROUNDING = 1e-3  # of the largest value
_MOSTLY = 0.9


def _by_lineage(names: list[str], values: Floats) -> Bools:
    """A name that begins another's lineage, and holds at least what those below it hold."""
    place, coarse = {name: j for j, name in enumerate(names)}, np.zeros(len(names), bool)
    below: dict[int, Floats] = {}
    for j, name in enumerate(names):
        ancestors = (name[: cut.start()] for cut in reversed(list(re.finditer(r"\s*[|;]", name))))
        if (parent := next((place[each] for each in ancestors if each in place), None)) is not None:
            below[parent] = below.get(parent, 0) + values[:, j]
    slack = _ROUNDING * np.abs(values).max() if below else 0
    holds = [(values[:, parent] >= total - slack).all() for parent, total in below.items()]
    coarse[list(below)] = bool(holds) and np.mean(holds) >= _MOSTLY
    return coarse


def _by_level(levels: pd.Series, values: Floats) -> tuple[Bools, bool]:
    """Each level counts the same reads again, less those that it cannot name. It is sure if those are few."""
    present = [level for level in _LEVELS if (levels == level).any()]
    totals = np.array([values[:, (levels == level).to_numpy()].sum(axis=1) for level in present])
    if len(present) < 2 or not (totals[1:] <= totals[:-1] * (1 + _ROUNDING)).all():
        return np.zeros(len(levels), bool), True
    finest = max(present[::-1], key=lambda level: (levels == level).sum())
    sure = finest == present[-1] and (totals[-1] >= _MOSTLY * totals[0]).all()
    return (levels.notna() & (levels != finest)).to_numpy(), bool(sure)


def counted_again(names: list[str], values: Floats, table: Table | None = None) -> dict[str, Sign]:
    """The taxa that hold finer ones of the same table. `table` has a row for each taxon, and may state its level."""
    values, labels = np.nan_to_num(values), pd.Series(names, dtype="str")
    levels = labels.str.extract(f"^([{_LEVELS}])__")[0]
    if table and (stated := matched(table, "(tax(on|onomy|onomic)?)?(rank|level|lvl)(code)?")):
        levels = table.text(stated[0]).str.lower().str.replace("strain", "t").str.replace("super", "").str[0]
    coarse, sure = (
        (_by_lineage(names, values), True) if labels.str.contains("[|;]").any() else _by_level(levels, values)
    )
    return dict.fromkeys(
        labels[coarse], Sign("total", "holds finer taxa" if sure else "may count other taxa again", sure)
    )


def told_apart(table: Table, label: str, values: Floats, others: list[str]) -> list[str]:
    """Rows that share a name stay apart, by another of their columns or else by their row."""
    names = table.text(label)
    if (blank := np.flatnonzero(names.isna())).size:
        raise table.error(label, blank, "should hold a name. Give each row its own.")
    if not (repeated := names.duplicated(keep=False)).any():
        return list(names)
    marks = (name + " " + table.text(name).fillna("") for name in others)
    mark = next((own for own in marks if not pd.concat([names, own], axis=1).duplicated().any()), None)
    if mark is None:
        mark, at = "row " + pd.Series(table.rows).astype("str"), np.flatnonzero(repeated)
        rows = pd.DataFrame(values[:, at].T).assign(name=names[repeated].to_numpy())
        if (copies := at[rows.duplicated() & (np.count_nonzero(values[:, at], axis=0) > 1)]).size:
            raise table.error(label, copies, "repeats an earlier row, values and all. Delete it, or rename it.")
    table.notes.append(f"{table.source}: rows that share a name were kept apart: {listed(names[repeated].unique())}.")
    return list(names.mask(repeated, names + " (" + mark + ")"))
