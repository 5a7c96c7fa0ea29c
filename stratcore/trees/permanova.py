"""Permutational analysis of variance (McArdle and Anderson 2001), by Freedman and Lane's permutation of residuals."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.errors import InputError, counted, listed, matching
from stratcore.formulas import Term, parse_terms
from stratcore.frames import as_text
from stratcore.trees.cases import Cases
from stratcore.trees.dispersion import dispersion_of
from stratcore.trees.linear_models import Model
from stratcore.trees.options import PermanovaOptions, Permuting
from stratcore.trees.terms import is_grouping

_MOST_PAIRED = 20  # groups, which make 190 pairs
_FEW_VALUES = 6  # a number with no more may be the codes of groups


@dataclass(frozen=True)
class Tests:
    terms: pd.DataFrame
    pairs: pd.DataFrame
    dispersion: pd.DataFrame
    notes: list[str]


def _holm(p: Floats) -> Floats:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p)))), 1)
    return adjusted


def _pairs(model: Model, term: Term) -> pd.DataFrame:
    """Each two groups by themselves, in the same model."""
    groups = as_text(model.frame[term[0]])
    if groups.nunique() > _MOST_PAIRED:
        raise InputError(f"pairwise: {term[0]!r} has {groups.nunique():,} groups, and the limit is {_MOST_PAIRED}.")
    found = []
    for first, second in combinations(sorted(groups.unique()), 2):
        inside = groups.isin([first, second]).to_numpy()
        part = Model(model.cases, model.rows[inside], model.frame[inside], model.terms, model.options)
        found.append({"grouping": term[0], "first": first, "second": second, **part.test(term)})
    table = pd.DataFrame(found).drop(columns=["df", "sum_of_squares"])
    return table.assign(adjusted_p=_holm(table["p"].to_numpy()))


def _notes(blank: pd.Index, model: Model, table: pd.DataFrame, pairs: pd.DataFrame) -> list[str]:
    notes, names = [], " + ".join(table["grouping"])
    if len(blank):
        notes.append(f"The test of {names} leaves out {counted(len(blank), 'case')} with a blank: {listed(blank, 20)}.")
    if idle := list(table["grouping"][table["df"] == 0]):
        notes.append(f"{listed(idle)} cannot be tested: the other terms already determine it, or it never varies.")
    for name, column in model.frame.items():
        if column.dtype.kind in "iuf" and 2 < column.nunique() <= _FEW_VALUES:
            notes.append(f"{name!r} was tested as a number. If its values name groups, add --categorical {name}.")
    if len(pairs) and (untested := pairs["p"].isna().sum()):
        notes.append(f"No p for {counted(untested, 'pair')}: among their cases, the other terms leave nothing to test.")
    return notes + model.notes


def _terms(frame: pd.DataFrame, options: PermanovaOptions) -> list[Term]:
    names = list(map(str, frame))
    terms = parse_terms(options.terms or names, names.__contains__)
    return [tuple(matching(name, names, "terms: the table of predictors") for name in term) for term in terms]


def columns_in(frame: pd.DataFrame, options: PermanovaOptions) -> list[str]:
    return list(dict.fromkeys(name for term in _terms(frame, options) for name in term))


def analyse(cases: Cases, frame: pd.DataFrame, options: PermanovaOptions) -> Tests:
    """`frame` has a row for each case. Degrees of freedom count cases, whatever their weights."""
    frame = frame.rename(columns=str)
    terms, frame = _terms(frame, options), frame[columns_in(frame, options)]
    rows = np.flatnonzero(frame.notna().all(axis=1))
    if not terms or len(rows) < 3:
        raise InputError(f"PERMANOVA needs a term, and three cases or more that have all of {listed(frame)}.")
    if len(blank := cases.ids.delete(rows)) and cases.dissimilarity.response:
        cases, frame, rows = cases.among(rows), frame.iloc[rows], np.arange(len(rows))
    model = Model(cases, rows, frame.iloc[rows], terms, options)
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
    paired = [_pairs(model, term) for term in groupings if options.pairwise and counts[term] > 1]
    pairs = pd.concat(paired or [pd.DataFrame()], ignore_index=True)
    spreads = [dispersion_of(cases, frame[term[0]], options, rows) for term in groupings if counts[term] > 1]
    return Tests(
        table.assign(residual_sum_of_squares=model.residual, total_sum_of_squares=model.total),
        pairs,
        pd.concat(spreads or [pd.DataFrame()], ignore_index=True),
        _notes(blank, model, table, pairs),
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
