"""Keeps constant, duplicated and graded criteria from making the fit trivial."""

from dataclasses import dataclass, replace

import numpy as np

from stratcore.compute import TINY, Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.problem import Problem
from stratcore.strata.scaling import is_constant
from stratcore.strata.weights import makeup

_ALWAYS_GRADES, _MOST_GRADES = 5, 10  # distinct values; between these, only where each has two objects on average
_ROUNDING = 1e-9  # of a column's range or of the weights' sum: text files hold no finer differences


@dataclass(frozen=True)
class Screening:
    """Maps the user's criteria to the distinct, varying ones that are fitted, and back."""

    fitted_as: Ints
    """Each criterion's row in the problem, or -1 for a constant one."""
    lower: Floats
    upper: Floats
    notes: list[str]
    pillars: Floats | None = None
    """Their makeup. All of the above is then about pillars, in place of criteria."""

    def _summed(self, per_row: Floats) -> Floats:
        varying = self.fitted_as >= 0
        return np.bincount(self.fitted_as[varying], per_row[varying]).astype(float)

    def merged(self, per_criterion: Floats) -> Floats:
        return self._summed(per_criterion if self.pillars is None else (self.pillars > 0) @ per_criterion)

    def problem(self, normalized: Floats, n_strata: int) -> Problem:
        """Centres `normalized` in place."""
        normalized = normalized if self.pillars is None else self.pillars @ normalized
        rows = [self.fitted_as.tolist().index(row) for row in range(self.fitted_as.max() + 1)]
        columns = normalized if len(rows) == len(normalized) else normalized[rows]
        columns -= columns.mean(axis=1, keepdims=True)
        return Problem(columns, self._summed(self.lower), np.minimum(self._summed(self.upper), 1), n_strata)

    def shared_out(self, weights: Floats) -> Floats:
        """Duplicates share their weight, within each one's bounds."""
        room, total_room = self.upper - self.lower, self._summed(self.upper - self.lower)
        used = (weights - self._summed(self.lower)) / np.maximum(total_room, TINY)
        shared = np.clip(self.lower + room * used[self.fitted_as], self.lower, self.upper)
        return shared if self.pillars is None else shared @ self.pillars


def count_grades(column: Floats, n_strata: int) -> int:
    """The number of grades of a criterion that has few, else 0."""
    most = max(_MOST_GRADES, n_strata)
    if len(np.unique(column[:: max(1, len(column) // 500)])) > most:  # a sample settles most columns
        return 0
    distinct = len(np.unique(column))
    few = distinct <= max(_ALWAYS_GRADES, n_strata) or (distinct <= most and 2 * distinct <= len(column))
    return distinct if few and distinct < len(column) else 0


def _same_but_for_a_shift(a: Floats, b: Floats, tolerance: float) -> bool:
    return all(np.ptp(a[::step] - b[::step]) <= tolerance for step in (max(1, len(a) // 16), 1))


def screen(normalized: Floats, criteria: list[str], options: StrataOptions, n_strata: int) -> Screening:
    """With an `n_strata` of 0, no weights are sought in the scores' own shape, so grades need no cap."""
    if options.pillars:
        parts = makeup(normalized, criteria, options)
        return replace(
            screen(parts @ normalized, list(options.pillars), options.using(pillars={}), n_strata), pillars=parts
        )
    fitted_as, notes = np.full(len(criteria), -1), []
    originals: list[int] = []
    for j, column in enumerate(normalized):
        low, high = column.min(), column.max()
        if is_constant(low, high):
            notes.append(f"{criteria[j]!r} is the same for every object, so it has no weight.")
            continue
        twins = (i for i in originals if _same_but_for_a_shift(column, normalized[i], _ROUNDING * (high - low)))
        if (twin := next(twins, None)) is None:
            fitted_as[j] = len(originals)
            originals.append(j)
        else:
            fitted_as[j] = fitted_as[twin]
            notes.append(f"{criteria[j]!r} duplicates {criteria[twin]!r}, so they share one weight.")

    if not originals:
        raise InputError("The objects differ only by rounding on every criterion. Use other criteria.")
    lower = np.array([options.min_weight.get(name, 0.0) for name in criteria])
    upper = np.ones(len(criteria))
    for row, j in enumerate(originals):
        grades = n_strata and count_grades(normalized[j], n_strata)
        if grades and len(originals) > 1 and criteria[j] not in options.max_weight:
            copies = fitted_as == row
            upper[copies] = np.maximum(lower[copies], 1 / len(originals) / copies.sum())
            notes.append(
                f"{criteria[j]!r} has only {grades} grades and would win for that alone, so its weight is "
                f"held to {upper[copies].sum():.3g} at most. --max-weight sets another limit."
            )
    upper[list(map(criteria.index, options.max_weight))] = list(options.max_weight.values())
    if (crossed := lower > upper).any():
        raise InputError(f"min_weight is above max_weight for {listed(np.array(criteria)[crossed])}.")
    lower[fitted_as < 0] = upper[fitted_as < 0] = 0
    if lower.sum() > 1 + _ROUNDING or upper.sum() < 1 - _ROUNDING:
        raise InputError(
            f"The weights must sum to 1, but their least values sum to {lower.sum():.3g} and their greatest "
            f"to {upper.sum():.3g}. Loosen --min-weight or --max-weight. {' '.join(notes)}"
        )
    return Screening(fitted_as, lower, upper, notes)


class Learning:
    """A screened problem, and the way back from its weights to the criteria's."""

    def __init__(self, normalized: Floats, criteria: list[str], options: StrataOptions, n_strata: int = 0) -> None:
        self.screening, self.criteria = screen(normalized, criteria, options, n_strata), criteria
        self.problem, self.notes = self.screening.problem(normalized, n_strata), self.screening.notes

    @classmethod
    def for_model(cls, model: StrataModel, options: StrataOptions) -> Learning:
        learning = cls(model.normalized(), model.criteria, options, model.n_strata)
        model.notes += learning.notes
        return learning

    def starts(self, near: StrataModel) -> Floats:
        merged = [self.screening.merged(np.array(weights)) for weights in [near.weights, *near.rivals]]
        return self.problem.feasible(np.array(merged))

    def finish(self, weights: Floats, may_tie: bool = False) -> Floats:
        shared = self.screening.shared_out(np.where(weights > 1e-14, weights, 0))  # less is the solver's rounding
        spread_if_unrelated = weights**2 @ np.diag(self.problem.scatter)
        if not may_tie and self.problem.total(weights[None])[0] <= _ROUNDING * spread_if_unrelated:
            raise InputError(
                f"The criteria {listed(np.array(self.criteria)[shared > _ROUNDING])} cancel each other: one "
                "weighting gives every object the same score. Drop or --minimize one of them, or add objects."
            )
        return shared
