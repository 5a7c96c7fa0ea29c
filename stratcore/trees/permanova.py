"""Permutational analysis of variance (McArdle and Anderson 2001), by Freedman and Lane's permutation of residuals."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints, in_threads, spans
from stratcore.errors import InputError, counted, listed, matching
from stratcore.formulas import Term, parse_terms
from stratcore.frames import as_text
from stratcore.trees.cases import Cases
from stratcore.trees.dispersion import dispersion_of
from stratcore.trees.level_products import MOST_LEVELS_MULTIPLIED
from stratcore.trees.options import PermanovaOptions, Permuting
from stratcore.trees.permutations import mostly_between, p_value
from stratcore.trees.predictors import Columns, Design
from stratcore.trees.search import level_weights
from stratcore.trees.terms import beyond, is_grouping, term_columns

_CELLS_AT_ONCE, _MOST_AT_ONCE = 2_000_000, 250  # of permuted columns; permutations
_MOST_PAIRED = 20  # groups, which make 190 pairs
_FEW_VALUES = 6  # a number with no more may be the codes of groups
_TIE = 1e-9  # relative: an F that equals the observed one on paper reaches it


@dataclass(frozen=True)
class Tests:
    terms: pd.DataFrame
    pairs: pd.DataFrame
    dispersion: pd.DataFrame
    notes: list[str]


class _Model:
    """Terms on some of the cases. Bases are orthonormal once each case is scaled by the root of its weight."""

    def __init__(self, cases: Cases, rows: Ints, frame: pd.DataFrame, terms: list[Term], options: PermanovaOptions):
        self.cases, self.rows, self.frame, self.terms, self.options = cases, rows, frame, terms, options
        self.roots = np.sqrt(cases.weights[rows] / cases.weights[rows].mean())[:, None]
        self.columns = {term: self.roots * term_columns(term, frame) for term in terms}
        self.whole = self._basis(terms)
        self.residual_df = len(rows) - self.whole.shape[1]
        self.total = cases.sum_of_squares(rows)
        self.residual = max(self.total - self._sums_of_squares(self.whole[:, 1:].T).sum(), 0)

    def _basis(self, terms: list[Term]) -> Floats:
        basis = self.roots / np.linalg.norm(self.roots)
        for term in terms:
            basis = np.hstack([basis, beyond(basis, self.columns[term])])
        return basis

    def _sums_of_squares(self, directions: Floats) -> Floats:
        return self.cases.geometry.squared_norms(self.rows, directions * np.sqrt(self.cases.weights[self.rows]))

    def _before(self, term: Term) -> list[Term]:
        if self.options.sums == "sequential":
            return self.terms[: self.terms.index(term)]
        return [other for other in self.terms if not set(term) <= set(other)]

    def _is_between(self, term: Term) -> bool:
        blocks = None if self.cases.blocks is None else self.cases.blocks[self.rows]
        columns = (self.frame[name] for name in term)
        return all(mostly_between(own if is_grouping(own) else own.rank(), blocks) for own in columns)

    def _p_of_many_groups(self, term: Term, explained: float) -> float:
        """Adding up each group's rows is then quicker than multiplying by a column for each."""
        geometry, rows, weights = self.cases.geometry, self.rows, self.cases.weights[self.rows]
        columns = Design([as_text(self.frame[term[0]])], len(rows)).columns
        sums, groups = geometry.sums(rows, Columns.none(len(rows))), int(columns.level_starts[-1])

        def between(shuffled: Columns) -> Floats:
            squared_sums = np.diagonal(geometry.shuffled_products(sums, rows, shuffled)[1], axis1=1, axis2=2)
            return np.nansum(squared_sums / level_weights(shuffled.levels, weights, groups), axis=1)

        shuffler = self.cases.shuffler(rows, columns, np.array([self._is_between(term)]))
        with np.errstate(invalid="ignore"):
            return p_value(between, explained * (1 - _TIE), shuffler, self.options.permutations, [self.options.seed])

    def _p(self, term: Term, own: Floats, others: Floats, explained: float) -> float:
        """The model's columns are permuted against the response, less what the `others` explain of it."""
        permuter, between, df = self.cases.permuter(self.rows), self._is_between(term), own.shape[1]
        model = np.hstack([others, own]).T / self.roots.T
        stays_orthonormal = np.ptp(self.roots) == 0 and not (between and np.ptp(permuter.sizes))
        model, both = model[1:] if stays_orthonormal else model, explained + self.residual

        def reaching(batch: slice) -> int:
            random = np.random.default_rng([self.options.seed, batch.start])
            moved = model.take(permuter.sources(random, batch.stop - batch.start)[between], axis=1)
            if not stays_orthonormal:
                moved = np.linalg.qr((moved * self.roots.T).transpose(1, 2, 0))[0].transpose(2, 0, 1)[1:]
            flat = moved.reshape(-1, len(self.rows))
            if others.shape[1] > 1:
                flat = flat - flat @ others @ others.T
            parts = self._sums_of_squares(flat).reshape(moved.shape[:2])
            return int(
                (
                    parts[-df:].sum(axis=0) * self.residual >= explained * (both - parts.sum(axis=0)) - _TIE * both**2
                ).sum()
            )

        batches = spans(self.options.permutations, min(_MOST_AT_ONCE, _CELLS_AT_ONCE // model.size))
        return (1 + sum(in_threads(reaching, batches, model.size > 500))) / (1 + self.options.permutations)

    def test(self, term: Term) -> dict[str, Any]:
        """A term that adds nothing to those before it has no F."""
        before = self._basis(self._before(term))
        own = beyond(before, self.columns[term])
        explained, df = float(self._sums_of_squares(own.T).sum()), own.shape[1]
        found = {
            "df": df,
            "sum_of_squares": explained,
            "r2": explained / (self.total or np.nan),
            "cases": len(self.rows),
        }
        if not (df and self.residual_df and self.total):
            return found | {"pseudo_f": np.nan, "p": np.nan}
        if len(self.terms) == len(term) == 1 and df >= MOST_LEVELS_MULTIPLIED:
            p = self._p_of_many_groups(term, explained)
        else:
            p = self._p(term, own, np.hstack([before, beyond(np.hstack([before, own]), self.whole[:, 1:])]), explained)
        within = self.residual / self.residual_df
        return found | {"pseudo_f": explained / df / within if within > 1e-14 * self.total else np.inf, "p": p}


def _holm(p: Floats) -> Floats:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p)))), 1)
    return adjusted


def _pairs(model: _Model, term: Term) -> pd.DataFrame:
    """Each two groups by themselves, in the same model."""
    groups = as_text(model.frame[term[0]])
    if groups.nunique() > _MOST_PAIRED:
        raise InputError(f"pairwise: {term[0]!r} has {groups.nunique():,} groups, and the limit is {_MOST_PAIRED}.")
    found = []
    for first, second in combinations(sorted(groups.unique()), 2):
        inside = groups.isin([first, second]).to_numpy()
        part = _Model(model.cases, model.rows[inside], model.frame[inside], model.terms, model.options)
        found.append({"grouping": term[0], "first": first, "second": second, **part.test(term)})
    table = pd.DataFrame(found).drop(columns=["df", "sum_of_squares"])
    return table.assign(adjusted_p=_holm(table["p"].to_numpy()))


def _notes(cases: Cases, model: _Model, table: pd.DataFrame) -> list[str]:
    notes, names = [], " + ".join(table["grouping"])
    if len(blank := np.delete(cases.ids, model.rows)):
        notes.append(f"The test of {names} leaves out {counted(len(blank), 'case')} with a blank: {listed(blank, 20)}.")
    if idle := list(table["grouping"][table["df"] == 0]):
        notes.append(f"{listed(idle)} cannot be tested: the other terms already determine it, or it never varies.")
    for name, column in model.frame.items():
        if column.dtype.kind in "iuf" and 2 < column.nunique() <= _FEW_VALUES:
            notes.append(f"{name!r} was tested as a number. If its values name groups, add --categorical {name}.")
    return notes


def analyse(cases: Cases, frame: pd.DataFrame, options: PermanovaOptions) -> Tests:
    """`frame` has a row for each case. Degrees of freedom count cases, whatever their weights."""
    frame = frame.rename(columns=str)
    terms = parse_terms(options.terms or list(frame), frame.columns.__contains__)
    terms = [tuple(matching(name, frame, "terms: the table of predictors") for name in term) for term in terms]
    frame = frame[list(dict.fromkeys(name for term in terms for name in term))]
    rows = np.flatnonzero(frame.notna().all(axis=1))
    if not terms or len(rows) < 3:
        raise InputError(f"PERMANOVA needs a term, and three cases or more that have all of {listed(frame)}.")
    model = _Model(cases, rows, frame.iloc[rows], terms, options)
    if not model.total > 0:
        raise InputError("All the dissimilarities are 0, so there is nothing to explain.")
    if model.whole.shape[1] == 1 or model.residual_df < 1:
        raise InputError(
            f"PERMANOVA needs two groups or values, and more cases than groups. {listed(frame)} would take "
            f"{model.whole.shape[1] - 1:,} of the {len(rows) - 1:,} degrees of freedom."
        )
    groupings: list[Term] = [term for term in terms if len(term) == 1 and is_grouping(frame[term[0]])]
    counts = {term: model.frame[term[0]].nunique() for term in groupings}
    table = pd.DataFrame([{"grouping": ":".join(t), "groups": counts.get(t), **model.test(t)} for t in terms])
    table = table.astype({"groups": "Int64"}).assign(permutations=options.permutations, residual_df=model.residual_df)
    pairs = [_pairs(model, term) for term in groupings if options.pairwise and counts[term] > 1]
    spreads = [dispersion_of(cases, frame[term[0]], options, rows) for term in groupings if counts[term] > 1]
    return Tests(
        table.assign(residual_sum_of_squares=model.residual, total_sum_of_squares=model.total),
        pd.concat(pairs or [pd.DataFrame()], ignore_index=True),
        pd.concat(spreads or [pd.DataFrame()], ignore_index=True),
        _notes(cases, model, table),
    )


def analyse_terms(cases: Cases, options: PermanovaOptions) -> Tests:
    """The stage that tests a model of the predictors."""
    usable = [predictor.name for predictor in cases.design.predictors]
    frame = cases.predictors.frame.iloc[cases.chosen]
    return analyse(cases, frame if options.terms else frame.loc[:, frame.columns.astype(str).isin(usable)], options)


def analyse_groupings(cases: Cases, options: Permuting) -> list[Tests]:
    """The stage that tests each of the predictors' groupings by itself."""
    alone = PermanovaOptions.among(dict(options))
    return [analyse(cases, column.iloc[cases.chosen].to_frame(), alone) for column in cases.predictors.groupings]
