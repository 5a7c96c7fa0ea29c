"""How far new samples lie from what a model expects, beside how far its own cases lay when they were held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints, spans
from stratcore.dissimilarities.counts import Abundances
from stratcore.dissimilarities.matrix import Dissimilarity, Response
from stratcore.dissimilarities.preparing import prepared
from stratcore.dissimilarities.responses import measure, response_rules
from stratcore.errors import InputError, counted, listed
from stratcore.frames import as_text
from stratcore.rules import Rows, enforce, id_rules
from stratcore.tables.ids import match_ids
from stratcore.trees.geometry import Geometry, Mixes
from stratcore.trees.matrix_geometry import MatrixGeometry
from stratcore.trees.predictors import MISSING, Predictor
from stratcore.trees.surveys import COMPARED, among_first, differ, together
from stratcore.trees.vector_geometry import VectorGeometry

Expectation = Callable[[pd.DataFrame], tuple[Mixes, Ints]]
"""From new cases' predictors to mixes of the training cases, and each case's mix."""
_CASES_AT_ONCE = 5_000


@dataclass(frozen=True)
class Training:
    """What a model keeps of the cases that it was fitted to."""

    ids: pd.Index
    predictors: list[Predictor]
    frame: pd.DataFrame
    """Their predictors."""
    response: Response | None
    held_out: Floats
    """Their distances to their predictions when they were held out; NaN where that was not measured."""
    supplied: Callable[[], Dissimilarity] | None
    """Gets the matrix of a model that has no response."""


def novelties(training: Training, frame: pd.DataFrame) -> pd.DataFrame:
    """For each new case, the predictors that lie outside the training range, and the categories that were not seen."""
    found = {kind: pd.Series("", frame.index, "str") for kind in ("outside_range", "unseen")}
    frame, known = frame.rename(columns=str), training.frame.rename(columns=str)
    for predictor in (own for own in training.predictors if own.name in frame):
        seen, values = predictor.encode(known[predictor.name]), predictor.encode(column := frame[predictor.name])
        if predictor.levels:
            kind, words = "unseen", f"{predictor.name} = " + as_text(column).fillna(MISSING)
            is_new = ~np.isin(values, seen) & column.notna().to_numpy()
        else:
            kind, words = "outside_range", pd.Series(predictor.name, frame.index)
            is_new = (values < np.fmin.reduce(seen)) | (values > np.fmax.reduce(seen))
        if is_new.any():
            found[kind] = found[kind].mask(is_new, (found[kind] + "; " + words).str.removeprefix("; "))
    return pd.DataFrame(found).replace("", np.nan)


def _check_same_measure(training: Training, new: Dissimilarity, at: Ints) -> None:
    """`at` are the model's cases in the `new` matrix."""
    if training.response:
        expected, remedy = among_first(measure(training.response)), "Give the new response itself."
    elif training.supplied:
        rows = (own := training.supplied()).ids.astype("str").get_indexer(training.ids.astype("str")[:COMPARED])
        expected, remedy = own.values[np.ix_(rows, rows)], "Use the same measure and settings."
    else:
        return
    if differ(new.values[np.ix_(*[at[: len(expected)]] * 2)], expected):
        raise InputError(f"The distances among the model's own cases are not those that it was fitted to. {remedy}")


def _geometry(
    training: Training, new: Abundances | Dissimilarity, ids: pd.Index, notes: list[str]
) -> tuple[Geometry, Floats]:
    """Of the training cases, and then the new cases `ids`."""
    count = len(training.ids) + len(ids)
    if isinstance(new, Dissimilarity):
        at = new.ids.astype("str").get_indexer(wanted := training.ids.astype("str").append(ids))
        if (at < 0).any():
            raise InputError(
                f"The matrix lacks {listed(wanted[at < 0])}. It must hold the model's cases and the new ones."
            )
        _check_same_measure(training, new, at)
        return MatrixGeometry(new.values, at, np.ones(count)), np.full(len(ids), np.nan)
    assert training.response
    both, species = together(training.response, new.take(new.index.astype("str").get_indexer(ids)), notes)
    if both.coordinates is None:
        return MatrixGeometry(both.values, np.arange(count), np.ones(count)), species
    return VectorGeometry(both.coordinates, np.arange(count), np.ones(count)), species


def monitor(
    training: Training, expect: Expectation, frame: pd.DataFrame, new: Abundances | Dissimilarity, alpha: float
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each case of the predictors' `frame` that has a `new` response, and notes.

    p is conformal: the share of held-out distances, the case's own included, that are at least as great.
    """
    if not len(usual := np.sort(training.held_out[~np.isnan(training.held_out)])):
        raise InputError(
            "This version was stored without held-out distances. Run its job again, then use that version."
        )
    frame, notes = frame.set_axis(frame.index.astype("str")), list[str]()
    enforce(id_rules(Rows(frame.index)))
    if isinstance(new, Dissimilarity):
        if len(both := frame.index.intersection(training.ids.astype("str"))):
            raise InputError(
                f"{listed(both)} name the model's own cases. In a matrix, new cases need IDs of their own."
            )
        responded = new.ids[~new.ids.astype("str").isin(training.ids.astype("str"))]
    elif not (known := training.response):
        raise InputError("The model was fitted to a matrix, so give the new cases in one too, as --distances.")
    else:
        given = replace(known, frame=new, weights=None, left_out=None, notes=())
        enforce(response_rules(given, Rows(given.frame.index)))
        given = prepared(given)
        new, responded, notes = given.frame, given.frame.index, list(given.notes)
        frame = frame.drop(given.left_out.index.astype("str") if given.left_out is not None else [], errors="ignore")
    match = match_ids(responded.astype("str"), frame.index)
    frame, notes = frame.iloc[np.sort(match.rows[match.rows >= 0])], notes + match.notes
    geometry, species = _geometry(training, new, frame.index, notes)
    squared = np.empty(len(frame))
    for part in spans(len(frame), _CASES_AT_ONCE):
        mixes, which = expect(frame.iloc[part])
        squared[part] = geometry.from_mixes(len(training.ids) + np.arange(part.start, part.stop), which, mixes)
    distances = np.sqrt(squared.clip(0))
    nearer = np.searchsorted(usual, distances * (1 - 1e-9))
    p = (1 + len(usual) - nearer) / (1 + len(usual))
    if alpha * (1 + len(usual)) < 1:
        notes.append(f"No sample can be flagged at {alpha:g}: the model has only {counted(len(usual), 'case')}.")
    table = {"distance": distances, "percentile": 100 * nearer / len(usual), "p": p, "unusual": p <= alpha}
    return pd.DataFrame(table, frame.index).assign(new_species=pd.array(species, "Int64")), notes
