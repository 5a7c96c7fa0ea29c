"""Keeps constant, duplicated and graded criteria from making the fit trivial."""

from dataclasses import dataclass

import numpy as np

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.options import StrataOptions
from stratcore.strata.problem import Problem
from stratcore.strata.scaling import named_criteria


@dataclass(frozen=True)
class Screening:
    """Maps the user's criteria to the distinct, varying ones that are fitted, and back."""

    fitted_as: Ints
    """Each criterion's row in the problem, or -1 for a constant one."""
    lower: Floats
    upper: Floats
    notes: list[str]

    def merged(self, per_criterion: Floats) -> Floats:
        varying = self.fitted_as >= 0
        return np.bincount(self.fitted_as[varying], per_criterion[varying]).astype(float)

    def problem(self, normalized: Floats, n_strata: int) -> Problem:
        """Centres `normalized` in place."""
        rows = [self.fitted_as.tolist().index(row) for row in range(self.fitted_as.max() + 1)]
        columns = normalized if len(rows) == len(normalized) else normalized[rows]
        columns -= columns.mean(axis=1, keepdims=True)
        return Problem(columns, self.merged(self.lower), np.minimum(self.merged(self.upper), 1), n_strata)

    def shared_out(self, weights: Floats) -> Floats:
        """Duplicates share their weight, within each one's bounds."""
        room, total_room = self.upper - self.lower, self.merged(self.upper - self.lower)
        used = (weights - self.merged(self.lower)) / np.maximum(total_room, 1e-300)
        return np.clip(self.lower + room * used[self.fitted_as], self.lower, self.upper)


def _grades(column: Floats, n_strata: int) -> int:
    """The number of grades of a criterion that has few, else 0."""
    most = max(10, n_strata)
    if len(np.unique(column[:: max(1, len(column) // 500)])) > most:
        return 0
    distinct = len(np.unique(column))
    few = distinct <= max(5, n_strata) or (distinct <= most and 2 * distinct <= len(column))
    return distinct if few and distinct < len(column) else 0


def _same_but_for_a_shift(a: Floats, b: Floats, tolerance: float) -> bool:
    return all(np.ptp(a[::step] - b[::step]) <= tolerance for step in (max(1, len(a) // 16), 1))


def screen(normalized: Floats, criteria: list[str], options: StrataOptions, n_strata: int) -> Screening:
    fitted_as, notes = np.full(len(criteria), -1), []
    originals: list[int] = []
    for j, column in enumerate(normalized):
        low, high = column.min(), column.max()
        if high - low <= 1e-13 * max(abs(low), abs(high)):
            notes.append(f"{criteria[j]!r} is the same for every object, so it has no weight.")
            continue
        twins = (i for i in originals if _same_but_for_a_shift(column, normalized[i], 1e-9 * (high - low)))
        if (twin := next(twins, None)) is None:
            fitted_as[j] = len(originals)
            originals.append(j)
        else:
            fitted_as[j] = fitted_as[twin]
            notes.append(f"{criteria[j]!r} duplicates {criteria[twin]!r}, so they share one weight.")

    if not originals:
        raise InputError("The objects differ only by rounding on every criterion. Use other criteria.")
    lower, upper = np.zeros(len(criteria)), np.ones(len(criteria))
    lower[named_criteria("min_weight", list(options.min_weight), criteria)] = list(options.min_weight.values())
    for row, j in enumerate(originals):
        grades = _grades(normalized[j], n_strata)
        if grades and len(originals) > 1 and criteria[j] not in options.max_weight:
            copies = fitted_as == row
            upper[copies] = np.maximum(lower[copies], 1 / len(originals) / copies.sum())
            notes.append(
                f"{criteria[j]!r} has only {grades} grades and would win for that alone, so its weight is "
                f"held to {upper[copies].sum():.3g} at most. --max-weight sets another limit."
            )
    upper[named_criteria("max_weight", list(options.max_weight), criteria)] = list(options.max_weight.values())
    if (crossed := lower > upper).any():
        raise InputError(f"min_weight is above max_weight for {listed(np.array(criteria)[crossed])}.")
    lower[fitted_as < 0] = upper[fitted_as < 0] = 0
    if lower.sum() > 1 + 1e-9 or upper.sum() < 1 - 1e-9:
        raise InputError(
            f"The weights must sum to 1, but their least values sum to {lower.sum():.3g} and their greatest "
            f"to {upper.sum():.3g}. Loosen --min-weight or --max-weight. {' '.join(notes)}"
        )
    return Screening(fitted_as, lower, upper, notes)
