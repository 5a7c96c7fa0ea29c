"""Finds the columns that are the steps of sequences or series, and takes apart sequences written as one string."""

import re
from itertools import groupby

import numpy as np
import pandas as pd

from stratcore.dates import mostly_dates
from stratcore.errors import InputError, asking, listed
from stratcore.tables.cover import is_coded
from stratcore.tables.limits import MOST_CELLS, MOST_COLUMNS
from stratcore.tables.numbers import MISSING
from stratcore.tables.table import Table

_MONTH = re.compile(
    "(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?)(?![a-z])"
)
_FEWEST_STEPS, _OFTEN = 4, 10
_SPELL = re.compile(r"\((.+),\s*(\d+)\)|(.+)/(\d+)")


def as_range(table: Table, names: list[str]) -> list[str]:
    """As --columns takes them, with FIRST:LAST for neighbours."""
    wanted = set(names)
    runs = [list(run) for inside, run in groupby(table.names, wanted.__contains__) if inside]
    return [item for run in runs for item in ([f"{run[0]}:{run[-1]}"] if len(run) > 2 else run)]


def _pattern(name: str) -> str:
    return re.sub(r"[-+]?\d+([.,]\d+)?", "#", _MONTH.sub("@", name.casefold()))


def numbered_runs(names: list[str]) -> list[list[str]]:
    """Neighbours whose names differ only by a number or a month, longest first."""
    runs = [list(run) for pattern, run in groupby(names, _pattern) if "#" in pattern or "@" in pattern]
    return sorted((run for run in runs if len(run) > 1), key=len, reverse=True)


def _state_run(table: Table, names: list[str]) -> list[str]:
    """The longest run of neighbouring columns that draw on one set of states."""
    runs: list[list[str]] = []
    states: set[str] = set()
    for name in names:
        own = set(table.categories(name, None).dropna().unique()) - {"%", "*"}
        if not runs or (own and 2 * len(own & states) < min(len(own), len(states))):
            runs.append([])
            states = set()
        runs[-1].append(name)
        states |= own
    return max(runs, key=len)


def holds_strings(table: Table, name: str) -> bool:
    first = table.text(name).dropna().head(200)
    parts = first.str.split("-").explode()
    written_out = len(parts) >= 2 * len(first) or first.str.fullmatch(_SPELL.pattern).all()
    return len(first) > 0 and written_out and 2 * parts.nunique() <= len(parts) and not mostly_dates(first)


def look_like_states(table: Table, names: list[str]) -> bool:
    """A run of numbered columns of text, or one column of strings such as A-A-B."""
    if (runs := numbered_runs(names)) and len(runs[0]) >= _FEWEST_STEPS:
        first = runs[0][:_FEWEST_STEPS]
        return not any(
            table.is_numeric(name) or is_coded(table, name) or table.text(name).isna().all() for name in first
        )
    return len(names) == 1 and holds_strings(table, names[0])


def _in_time(table: Table, names: list[str]) -> list[str]:
    """A pivot leaves t10 before t2."""
    numbers = [re.findall(r"\d+", name) for name in names]
    if names != sorted(names) or any(len(own) != 1 for own in numbers) or "@" in _pattern(names[0]):
        return names
    if (ordered := [name for _, name in sorted(zip((int(own[0]) for own in numbers), names, strict=True))]) != names:
        table.notes.append(
            f"{table.source}: the steps stood in the order of the alphabet, and were put in that of time."
        )
    return ordered


def _steps_in(table: Table, name: str) -> pd.Series:
    """Each step of each string, under its row's number."""
    cells = table.text(name)
    if cells.isna().all():
        raise InputError(f"{table.source}, column {name!r} is empty. Name the sequences' columns with --columns.")
    if cells.dropna().str.fullmatch(r"[A-Z\d*%]+|[a-z*%]+").all() and cells.nunique() > len(cells) / 2:
        table.notes.append(f"{table.source}, column {name!r}: each letter was read as a step.")
        return cells.map(list, na_action="ignore").explode().astype("str")
    parts = cells.str.split("-").explode().str.strip()
    after = parts.groupby(level=0).shift(-1).fillna("")
    following, lasting = after.groupby(parts.to_numpy()).agg(["nunique", "first", "size"]), parts[parts == after]
    joined = following[(following["nunique"] == 1) & (following["size"] >= _OFTEN) & (following["first"] != "")]
    joined = joined[~joined["first"].isin(lasting) & joined["first"].str.fullmatch("[A-Za-z]{3,}")]
    if len(joined):
        state = f"{joined.index[0]}-{joined['first'].iloc[0]}"
        raise InputError(f"{table.source}, column {name!r}: {state!r} looks like one state. Write it with no hyphen.")
    return parts


def choose_steps(table: Table, names: list[str], shared: bool, are_states: bool) -> list[str]:
    """The names and the values must both show which columns are steps. If `shared`, the others are predictors."""
    runs = numbered_runs(names)
    if len(names) < 2 or runs == [names]:
        return _in_time(table, names)
    strings = [name for name in names if are_states and not runs and holds_strings(table, name)]
    if len(strings) == 1 and shared:
        return strings
    alike = _state_run(table, names) if are_states else [name for name in names if table.is_numeric(name)]
    if not (shared or runs or strings) and (alike == names or not are_states):
        return alike
    if runs and (len(runs) == 1 or len(runs[0]) > len(runs[1])) and set(alike) <= set(runs[0]):
        return _in_time(table, runs[0])
    readings = [*runs[:2], *([name] for name in strings[:2]), alike, *[names] * (not shared)]
    choices = {tuple(as_range(table, own)): own for own in readings if own}
    channels = [f"{run[0]}:{run[-1]}" for run in runs if are_states and len(run) == len(runs[0])]
    raise asking(
        f"{table.source}: it is unclear which of {listed(names, 8)} are the steps.",
        *[("If they are several channels", {"channels": channels})] * (len(channels) > 1),
        *((f"If they are {listed(shown)}", {"columns": list(shown)}) for shown in choices),
    )


def from_strings(table: Table, name: str) -> pd.DataFrame:
    """A-A-B, or with each spell's length, as (A,2)-(B,1) or A/2-B/1."""
    parts = _steps_in(table, name)
    spells = parts.str.extract(f"^(?:{_SPELL.pattern})$")
    lengths = pd.to_numeric(spells[1].fillna(spells[3]))
    if lengths.notna().equals(parts.notna()):
        parts, lengths = spells[0].fillna(spells[2]), lengths.fillna(1)
    else:
        lengths = pd.Series(1, parts.index)
    if (longest := lengths.groupby(level=0).sum().max()) > MOST_COLUMNS or longest * len(table) > MOST_CELLS:
        raise InputError(f"{table.source}, column {name!r}: a sequence has {longest:,.0f} steps. Use a coarser unit.")
    parts = parts.repeat(lengths.astype(int))
    step = parts.groupby(level=0).cumcount().to_numpy()
    wide = np.full((len(table), step.max() + 1), None)
    wide[parts.index, step] = parts.mask(parts.str.lower().isin(MISSING))
    return pd.DataFrame(wide, columns=[str(k + 1) for k in range(wide.shape[1])], dtype="str")
