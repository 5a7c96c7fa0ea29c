"""Turns a row for each spell into a row for each sequence."""

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.dates import mostly_dates
from stratcore.errors import AmbiguousError, InputError, counted
from stratcore.tables.limits import MOST_CELLS
from stratcore.tables.long_tables import STATE, Spread, complete, named, spread
from stratcore.tables.options import TreeSource
from stratcore.tables.roles import SENTINELS, dates_in
from stratcore.tables.signs import look_like_dates
from stratcore.tables.table import Table

_MOST_STEPS = 100_000  # more means that the times are seconds, not steps
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_LENGTH = "duration|length"
_ONGOING = "a spell with no end was taken to go on to the last time in the file."
_DAY = pd.Timedelta(days=1)


def _holds_times(table: Table, name: str) -> bool:
    return table.is_numeric(name) or mostly_dates(table.text(name))


def _as_days(table: Table, name: str, options: TreeSource, is_end: bool) -> pd.Series:
    """A month starts on its first day and ends on its last."""
    cells = table.text(name) if is_end else complete(table, name, table.text(name))
    if table.is_numeric(name):
        firsts = cells.str.pad(8, "right", "0").str.replace("00$", "01", regex=True)
        days = pd.to_datetime(firsts, format="%Y%m%d", errors="coerce")
        if (bad := np.flatnonzero(days.isna() & ~np.isnan(table.numbers(name)))).size:
            raise table.error(name, bad, "is no month or date. Write it like 202403, or leave an open end empty.")
    else:
        days = dates_in(table, name, options).dt.normalize()
    days = days if is_end else complete(table, name, days)
    is_month = cells.str.fullmatch(r"\d{4}-?\d\d|[A-Za-z]+[- ]\d{4}")
    return days.mask(is_month & is_end, days + pd.offsets.MonthEnd(0))


def _in_steps(table: Table, key: str, start: str, end: str, options: TreeSource) -> tuple[Floats, Floats, str]:
    """A step takes the state that is held on its first day. Returns each spell's first and last, and their kind."""
    first, last = _as_days(table, start, options, False), _as_days(table, end, options, True)
    if last.isna().any():
        table.notes.append(f"{table.source}: {_ONGOING}")
        last = last.fillna(pd.concat([last, first + pd.offsets.MonthEnd(0)]).max())
    if (bad := np.flatnonzero(last < first)).size:
        raise table.error(end, bad, "is before the start. Correct it.")
    ids = table.text(key)
    next_starts_then = pd.MultiIndex.from_arrays([ids, last]).isin(pd.MultiIndex.from_arrays([ids, first]))
    last = last.mask(next_starts_then & (last > first), last - _DAY)
    step = options.step
    if step == "auto" and not (first.dt.is_month_start & last.dt.is_month_end).all():
        choices = ((f"For steps of a {own}", {"step": own}) for own in ("month", "week", "year"))
        raise AmbiguousError(f"{table.source} gives spells in dates, and a sequence needs steps.", *choices)
    step = "month" if step == "auto" else step
    numbers = [days.dt.to_period(_PERIODS[step]).array.asi8 for days in (first - _DAY, last)]
    table.reading["step"] = step
    table.notes.append(f"Each step is a {step}, with the state held on its first day. --step sets another length.")
    if short := int((numbers[0] == numbers[1]).sum()):
        table.notes.append(f"{table.source}: {counted(short, 'spell')} held no {step}'s first day, and left no step.")
    return numbers[0] + 1.0, numbers[1] + 0.0, _PERIODS[step]


def _in_numbers(table: Table, key: str, start: str, end: str) -> tuple[Floats, Floats]:
    first, last = complete(table, start, pd.Series(table.numbers(start))).to_numpy(), table.numbers(end)
    if named([end], _LENGTH):
        return first, first + last - 1
    if (ongoing := np.isnan(last) | (np.isin(last, SENTINELS) & (np.abs(last) > 2 * np.abs(first).max()))).any():
        table.notes.append(f"{table.source}: {_ONGOING}")
        last = np.where(ongoing, np.append(last[~ongoing], first).max(), last)
    spells = pd.DataFrame({"id": table.text(key), "first": first, "last": last}).sort_values(["first", "last"])
    following = spells.groupby("id")["first"].shift(-1).dropna()
    if len(following) and (following == spells["last"][following.index]).all() and (last > first).all():
        table.notes.append(f"{table.source}: each spell ends where the next starts, so its end was not counted in.")
        return first, last - 1
    return first, last


def from_spells(table: Table, key: str, names: list[str], options: TreeSource) -> Spread:
    """A spell holds its state from its start to its end, both included."""
    times = [name for name in names if _holds_times(table, name)]
    starts = named(names, "start|begin|from|first") or times[:1]
    ends = (
        named([name for name in times if name not in starts], "end|stop|^to$|last|until|duration|length") or times[1:2]
    )
    others = [name for name in names if name not in starts[:1] + ends[:1]]
    state = others if len(others) == 1 else named(others, STATE)
    if not (starts and ends and len(state) == 1):
        raise InputError(
            f"{table.source}: spells need a start, an end and a state. Name them, in that order, with --columns."
        )
    start, end, period = starts[0], ends[0], ""
    for role, name in (("start", start), ("end", end), ("state", state[0])):
        table.assign([name], role, "a spell's")
    if all(table.is_numeric(name) and not look_like_dates(table.numbers(start)) for name in (start, end)):
        first, last = _in_numbers(table, key, start, end)
        whole = np.isfinite(first + last) & (first % 1 == 0) & (last % 1 == 0)
        if (bad := np.flatnonzero(~whole | (last < first))).size:
            raise table.error(end, bad, "must be a whole number, as must the start, and not before the start.")
        if options.step != "auto":
            raise InputError("step: the spells are not in dates, so it would have no effect. Remove it.")
    elif named([end], _LENGTH):
        raise InputError(f"{table.source}: spells that start on a date need an end, not {end!r}. Add one.")
    else:
        first, last, period = _in_steps(table, key, start, end, options)
    if last.max() - first.min() > _MOST_STEPS or (last - first + 1).sum() > MOST_CELLS:
        raise InputError(f"{table.source}: the spells span {last.max() - first.min():,.0f} steps. Use a coarser unit.")
    lengths = (last - first + 1).astype(np.int64)
    origin = np.repeat(np.arange(len(table)), lengths)
    position = np.arange(len(origin)) - (np.cumsum(lengths) - lengths - (first - first.min()).astype(np.int64))[origin]
    steps = np.arange(int(first.min()), int(last.max()) + 1)
    labels = list((pd.PeriodIndex.from_ordinals(steps, freq=period) if period else steps).astype(str).tolist())
    clash = "has spells that overlap. A spell includes its end, so start the next one a step later."
    return spread(table, key, origin, position, labels, table.categories(state[0]).to_numpy(object), np.nan, clash)
