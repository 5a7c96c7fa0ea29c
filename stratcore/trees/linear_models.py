"""A linear model of dissimilarities, and the test of one term by permuting or flipping residuals."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats, Ints, in_threads, spans
from stratcore.formulas import Term
from stratcore.frames import as_text
from stratcore.trees.cases import FEW_BLOCKS, Cases
from stratcore.trees.level_products import MOST_LEVELS_MULTIPLIED
from stratcore.trees.options import PermanovaOptions
from stratcore.trees.permutations import Permuter, mostly_between, p_value
from stratcore.trees.predictors import Columns, Design
from stratcore.trees.search import level_weights
from stratcore.trees.terms import beyond, cells_of, is_grouping, term_columns

_CELLS_AT_ONCE, _MOST_AT_ONCE = 2_000_000, 250  # of permuted columns; permutations
_TIE = 1e-9  # relative: an F that equals the observed one on paper reaches it


def _less(basis: Floats, rows: Floats) -> Floats:
    return rows - rows @ basis @ basis.T


class Model:
    """Terms on some of the cases. Bases are orthonormal once each case is scaled by the root of its weight."""

    def __init__(self, cases: Cases, rows: Ints, frame: pd.DataFrame, terms: list[Term], options: PermanovaOptions):
        self.cases, self.rows, self.frame, self.terms, self.options = cases, rows, frame, terms, options
        self.roots = np.sqrt(cases.weights[rows] / cases.weights[rows].mean())[:, None]
        self.blocks = None if cases.blocks is None else np.unique(cases.blocks[rows], return_inverse=True)[1]
        self.columns = {term: self.roots * term_columns(term, frame) for term in terms}
        self.whole = self._basis([self.columns[term] for term in terms])
        self.residual_df = len(rows) - self.whole.shape[1]
        self.total = cases.sum_of_squares(rows)
        self.residual = max(self.total - self._explained(self.whole[:, 1:]), 0)
        self.notes: list[str] = []

    def _basis(self, parts: list[Floats]) -> Floats:
        basis = self.roots / np.linalg.norm(self.roots)
        for columns in parts:
            basis = np.hstack([basis, beyond(basis, columns)])
        return basis

    def _sums_of_squares(self, directions: Floats) -> Floats:
        return self.cases.geometry.squared_norms(self.rows, directions * np.sqrt(self.cases.weights[self.rows]))

    def _explained(self, basis: Floats) -> float:
        return float(self._sums_of_squares(basis.T).sum())

    def _before(self, term: Term) -> list[Term]:
        if self.options.sums == "sequential":
            return self.terms[: self.terms.index(term)]
        return [other for other in self.terms if not set(term) <= set(other)]

    def _describes(self, term: Term, units: Ints | None) -> bool:
        columns = (self.frame[name] for name in term)
        return all(mostly_between(own if is_grouping(own) else own.rank(), units) for own in columns)

    def _nested_in(self, term: Term) -> Term | None:
        """A later term whose groups are replicates of this one's, as plots are of a treatment."""
        named = {frozenset(own) for own in self.terms}
        for other in self.terms[self.terms.index(term) + 1 :]:
            is_crossed = len(other) > 1 and not (set(term) < set(other) and set(other) - set(term) not in named)
            if not is_crossed and all(is_grouping(self.frame[name]) for name in other):
                cells = cells_of(other, self.frame)
                if cells_of(term, self.frame).max() < cells.max() == cells_of(term + other, self.frame).max():
                    return other
        return None

    def _means(self, columns: Floats, units: Ints) -> Floats:
        sums = pd.DataFrame(np.hstack([self.roots, columns]) * self.roots).groupby(units).transform("sum").to_numpy()
        return self.roots * sums[:, 1:] / sums[:, :1]

    def _p_of_many_groups(self, term: Term, explained: float, between: bool) -> float:
        """Adding up each group's rows is then quicker than multiplying by a column for each."""
        geometry, rows, weights = self.cases.geometry, self.rows, self.cases.weights[self.rows]
        columns = Design([as_text(self.frame[term[0]])], len(rows)).columns
        sums = geometry.sums(rows, Columns.none(len(rows)))

        def among_groups(shuffled: Columns) -> Floats:
            squared_sums = np.diagonal(geometry.shuffled_products(sums, rows, shuffled)[1], axis1=1, axis2=2)
            level_weights(shuffled.levels, weights, sizes := np.zeros(squared_sums.shape))
            return np.nansum(squared_sums / sizes, axis=1)

        shuffler, options = self.cases.shuffler(rows, columns, np.array([between])), self.options
        with np.errstate(invalid="ignore"):
            return p_value(among_groups, explained * (1 - _TIE), shuffler, options.permutations, [options.seed])

    def _p(self, reaching: Callable[[np.random.Generator, int], Bools], cells: int) -> float:
        """`reaching` makes so many draws, of as many `cells` each, and says which reach the observed statistic."""

        def count(batch: slice) -> int:
            random = np.random.default_rng([self.options.seed, batch.start])
            return int(reaching(random, batch.stop - batch.start).sum())

        batches = spans(self.options.permutations, min(_MOST_AT_ONCE, _CELLS_AT_ONCE // cells))
        return (1 + sum(in_threads(count, batches, cells > 500))) / (1 + self.options.permutations)

    def _p_by_permuting(
        self, fixed: Floats, moving: Floats, df: int, residual: float, units: Ints | None, between: bool
    ) -> float:
        """The `moving` columns, the term's `df` last, move against what the others leave of the response."""
        permuter, model = Permuter(self.cases.id_rank[self.rows], units), (moving / self.roots).T
        basis = np.hstack([fixed, np.linalg.qr(_less(fixed, moving.T).T)[0]])
        explained, others = self._explained(basis[:, -df:]), basis[:, :-df]
        stays_orthonormal, both = not (np.ptp(self.roots) or between), explained + residual

        def reaching(random: np.random.Generator, count: int) -> Bools:
            moved = model.take(permuter.sources(random, count)[between], axis=1)
            if not stays_orthonormal:
                moved = np.linalg.qr(_less(fixed, moved * self.roots.T).transpose(1, 2, 0))[0].transpose(2, 0, 1)
            flat = moved.reshape(-1, len(self.rows))
            parts = self._sums_of_squares(_less(others, flat) if len(model) > df else flat).reshape(moved.shape[:2])
            return parts[-df:].sum(axis=0) * residual >= explained * (both - parts.sum(axis=0)) - _TIE * both**2

        return self._p(reaching, model.size)

    def _p_by_flipping(self, own: Floats, others: Floats, units: Ints) -> float:
        """Each unit's residuals get a random sign. A sum of squares is set against what plain noise would give it."""
        observed = self._explained(own) / np.square(own * self.roots).sum() * (1 - _TIE)

        def reaching(random: np.random.Generator, count: int) -> Bools:
            signs = random.choice([-1.0, 1.0], (count, 1, units.max() + 1)).take(units, axis=2)
            flat = _less(others, (signs * own.T).reshape(-1, len(units)))
            beyond_noise = self._sums_of_squares(flat) - observed * np.square(flat * self.roots.T).sum(axis=1)
            return beyond_noise.reshape(count, -1).sum(axis=1) >= 0

        return self._p(reaching, own.size)

    def _p_between(self, term: Term, units: Ints) -> float:
        """Against what the model leaves of the variation between the units. Later terms are part of that."""
        describes = {own: self._describes(own, units) for own in self._before(term)}
        of_units = [self._means(self.columns[own], units) for own, does in describes.items() if does]
        within = [self.columns[own] for own, does in describes.items() if not does]
        tested, fixed = self._means(self.columns[term], units), self._basis(within)
        moving, others = self._basis(of_units), self._basis(within + of_units)
        own, added = beyond(moving, tested), beyond(others, tested)
        if moving.shape[1] + own.shape[1] > units.max() or added.shape[1] < max(own.shape[1], 1):
            self.notes.append(f"{':'.join(term)!r} has no p: it leaves no blocks that are replicates of each other.")
            return np.nan
        if len(self.terms) == len(term) == 1 and own.shape[1] >= MOST_LEVELS_MULTIPLIED:
            return self._p_of_many_groups(term, self._explained(self.whole[:, 1:]), True)
        inside = self.cases.weights[self.rows] @ self.cases.from_own_centres(self.rows, units)
        vectors, lengths, _ = np.linalg.svd(others - self._means(others, units), full_matrices=False)
        inside -= self._explained(vectors[:, lengths > 1e-7])
        residual = float(self.total - self._explained(np.hstack([others[:, 1:], added])) - inside)
        return self._p_by_permuting(fixed, np.hstack([moving[:, 1:], own]), own.shape[1], max(residual, 0), units, True)

    def _independent(self, term: Term) -> Ints | None:
        """The units whose residuals are flipped, where cases may not be exchangeable and there are enough units."""
        if self.blocks is None:
            is_weighted = np.ptp(self.roots) > 0 and len(self.rows) >= FEW_BLOCKS
            return self.cases.id_rank[self.rows].argsort().argsort() if is_weighted else None
        if (pd.Series(cells_of(term, self.frame)).groupby(self.blocks).nunique() > 1).sum() >= FEW_BLOCKS:
            return self.blocks
        if not all(is_grouping(self.frame[name]) for name in term):
            self.notes.append(
                f"With under {FEW_BLOCKS} blocks, the p of {':'.join(term)!r} assumes that no block drifts on its own."
            )
        return None

    def _p_of(self, term: Term, before: Floats, own: Floats) -> float:
        if nested := self._nested_in(term):
            self.notes.append(
                f"{':'.join(term)!r} was tested between the groups of {':'.join(nested)!r}, which are nested in it."
            )
            return self._p_between(term, cells_of(nested, self.frame))
        if self.blocks is not None and self._describes(term, self.blocks):
            return self._p_between(term, self.blocks)
        units = self._independent(term)
        if units is None and len(self.terms) == len(term) == 1 and own.shape[1] >= MOST_LEVELS_MULTIPLIED:
            return self._p_of_many_groups(term, self._explained(own), False)
        others = np.hstack([before, beyond(np.hstack([before, own]), self.whole[:, 1:])])
        if units is not None:
            return self._p_by_flipping(own, others, units)
        moving = np.hstack([others[:, 1:], own])
        return self._p_by_permuting(others[:, :1], moving, own.shape[1], self.residual, self.blocks, False)

    def test(self, term: Term) -> dict[str, Any]:
        """A term that adds nothing to those before it has no F."""
        before = self._basis([self.columns[other] for other in self._before(term)])
        own = beyond(before, self.columns[term])
        explained, df = self._explained(own), own.shape[1]
        found = {
            "df": df,
            "sum_of_squares": explained,
            "r2": explained / (self.total or np.nan),
            "cases": len(self.rows),
        }
        if not (df and self.residual_df and self.total):
            return found | {"pseudo_f": np.nan, "p": np.nan}
        within = self.residual / self.residual_df
        f = explained / df / within if within > 1e-14 * self.total else np.inf
        return found | {"pseudo_f": f, "p": self._p_of(term, before, own)}
