"""Finds an overall score that stands beside its own parts."""

import re

import numpy as np

from stratcore.compute import TINY, Floats
from stratcore.errors import name_key
from stratcore.tables.signs import Sign, decimals, words_of

_SCORE = "(score|index|points|value|result)?"
_OVERALL = re.compile(f"(grand|row)?(totals?|sums?|summe|gesamt|final|aggregate|combined|weighted){_SCORE}")
_MAYBE_OVERALL = re.compile(f"(mean|average|avg|global)?{_SCORE}")
_SAMPLED = 500
_MOST_TRIED = 12  # columns, the widest first, since each costs a regression
_SPARE_ROWS = 4  # with fewer rows than this beyond the columns, a close fit may be chance


def _named_overall(name: str) -> bool:
    return bool(words_of(name) & {"overall", "composite"} or _OVERALL.fullmatch(name_key(name)))


def _fit(table: Floats, j: int, units: Floats) -> tuple[float, bool]:
    """R² of column j on the others, and whether it is their weighted sum to within rounding. Columns are centred."""
    whole, parts, others = table[:, j], np.delete(table, j, axis=1), np.delete(units, j)
    spread = np.maximum(parts.std(axis=0), TINY)
    shares = np.linalg.lstsq(parts / spread, whole, rcond=1e-10)[0]
    rest = whole - parts / spread @ shares
    noise = 3 * rest.std() + 1e-9 * whole.std()
    alone = whole.std() * np.sqrt(np.maximum(0, 1 - np.square((parts / spread).T @ whole / len(whole) / whole.std())))
    adds_up = (shares > noise).sum() > 1 and shares.min() > -noise and alone.min() > noise + 1e-7 * whole.std()
    rounding = units[j] + np.abs(shares / spread) @ others / 2
    r2 = 1 - rest.var() / whole.var()
    return r2, bool(adds_up and r2 > 0.999 and np.abs(rest).max() <= rounding)


def overall_scores(columns: dict[str, Floats]) -> dict[str, Sign]:
    """The sign is sure where the name and the numbers agree."""
    names = list(columns)
    signs = {name: Sign("total", "is named like an overall score") for name in names if _named_overall(name)}
    if len(names) < 3 or len(signs) == len(names):
        return signs if len(signs) < len(names) else {}
    table = np.column_stack([values[: 10 * _SAMPLED] for values in columns.values()])
    table = table[np.isfinite(table).all(axis=1)][:_SAMPLED]
    if len(table) < len(names) + 1 or np.abs(table).max() > 1e100:
        return signs
    units = 10.0 ** -np.array([decimals(column) for column in table.T])
    table = table - table.mean(axis=0)
    spread = table.std(axis=0)
    varied = np.flatnonzero(spread > 0)
    if len(varied) < 3:
        return signs
    correlations = np.corrcoef(table[:, varied].T) + 1e-9 * np.eye(len(varied))
    explained = varied[np.diagonal(np.linalg.inv(correlations)) > 10]  # R² above 0.9
    for j in sorted(explained, key=lambda j: (names[j] not in signs, -spread[j]))[:_MOST_TRIED]:
        (r2, exact), name = _fit(table, j, units), names[j]
        hinted = bool(_MAYBE_OVERALL.fullmatch(name_key(name)))
        if (name in signs and (exact or "overall" in words_of(name))) or (exact and hinted):
            signs[name] = Sign("total", "an overall score, made from the other columns", sure=True)
        elif name not in signs and len(table) >= len(names) + _SPARE_ROWS and (exact or (hinted and r2 > 0.98)):
            signs[name] = Sign("total", "is a weighted sum of other columns")
    return signs
