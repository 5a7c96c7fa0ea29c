"""The rules on a matrix that the user supplies."""

from dataclasses import replace

import numpy as np

from stratcore.compute import Floats, in_threads, spans
from stratcore.dissimilarities.tiles import SIDE, release_pages
from stratcore.kernels import kernel
from stratcore.rules import LARGEST_NUMBER, Cells, Rows, Rule, id_rules

# What each row's worst value is checked for, and the share of the largest entry that is put down to rounding.
_FAULTS = [
    ("values are finite", 0.0, "the dissimilarity is missing or infinite. Give every pair a finite value."),
    ("no value is negative", 1e-6, "the dissimilarity is negative. Give values of 0 or more."),
    ("the diagonal is 0", 1e-6, "the diagonal is not 0. If these are similarities, convert them first."),
    ("the matrix is symmetric", 1e-3, "the value differs from its mirror image. Make the matrix symmetric."),
]
_STRIP = 64  # columns at a time, so that their mirror rows stay in the processor's cache


@kernel
def _survey_rows(values: Floats, first: int, worst: Floats, at: np.ndarray) -> None:
    """The worst of each of `_FAULTS` in each row, then its largest entry, and the columns that they are at."""
    for left in range(0, len(values), _STRIP):
        for row in range(len(worst)):
            i = first + row
            for j in range(left, min(left + _STRIP, len(values))):
                value = np.float64(values[i, j])
                unusable = 0.0 if abs(value) <= LARGEST_NUMBER else 1.0
                faults = (unusable, -value, abs(value) if i == j else 0.0, abs(value - values[j, i]), value)
                for k in range(5):
                    if faults[k] > worst[row, k]:
                        worst[row, k], at[row, k] = faults[k], j


def matrix_rules(rows: Rows, values: np.ndarray) -> tuple[list[Rule], bool]:
    """The rules, and whether the matrix meets them with no allowance for rounding."""
    worst, at = np.zeros((len(values), 5)), np.zeros((len(values), 5), np.int64)

    def survey(part: slice) -> None:
        _survey_rows(values, part.start, worst[part], at[part])
        release_pages(values)

    in_threads(survey, spans(len(values), SIDE))
    largest = worst[worst[:, 0] == 0, -1].max(initial=0)

    def rule(k: int, about: str, allowance: float, problem: str) -> Rule:
        cells = Cells(rows, [f"{rows.ids[0]}:{rows.ids[-1]}"], worst[:, [k]])
        bounded = cells.within(about, problem, high=allowance * largest)
        return replace(bounded, explain=lambda row, _: f"{rows.cell(row, rows.ids[at[row, k]])}: {problem}")

    return [*id_rules(rows), *(rule(k, *fault) for k, fault in enumerate(_FAULTS))], not worst[:, :-1].any()
