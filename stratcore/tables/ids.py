"""Joins the response and the predictors by ID, and explains IDs that nearly match."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Ints
from stratcore.errors import InputError, counted, listed

_COMPARED_IDS = 100_000  # enough to tell which column holds the IDs


def loosely(ids: pd.Index) -> pd.Index:
    """IDs less everything that R or a spreadsheet may have changed."""
    return ids.str.lower().str.replace(r"^x?0*(\d)", r"\1", regex=True).str.replace(r"[-_ .,/:]", "", regex=True)


_SLIPS: dict[str, Callable[[pd.Index], pd.Index]] = {
    "letter case": lambda ids: ids.str.lower(),
    "leading zeros, which spreadsheets drop": lambda ids: ids.str.lstrip("0"),
    "trailing zeros after the point": lambda ids: ids.str.replace(r"\.0*$|(\.\d*[1-9])0+$", r"\1", regex=True),
    "the X that R puts before names that start with a digit": lambda ids: ids.str.replace(r"^X(\d)", r"\1", regex=True),
    "punctuation or spaces, which R turns into dots": lambda ids: ids.str.replace(r"[-_ .,/:]", "", regex=True),
    "several of R's X prefix, letter case, zeros and punctuation": loosely,
}


@dataclass(frozen=True)
class Match:
    rows: Ints
    """For each response ID, its row in the predictors, or -1."""
    notes: list[str]


def overlap(labels: pd.Index, known: pd.Index) -> float:
    """From 0 to 1: how far `labels` are the IDs `known`, which have been through `loosely`."""
    ours = loosely(labels.dropna().unique()[:_COMPARED_IDS])
    shared = ours.isin(known).sum()
    return shared / max(len(ours) + min(len(known), _COMPARED_IDS) - shared, 1)


def near_miss(ours: pd.Index, theirs: pd.Index) -> tuple[str, str, str] | None:
    """Two IDs that differ by a known slip, and its name."""
    for slip, undo in _SLIPS.items():
        a, b = undo(ours), undo(theirs)
        if (found := a.isin(b)).any():
            return ours[found][0], theirs[b == a[found][0]][0], slip
    return None


def match_ids(response: pd.Index, predictors: pd.Index) -> Match:
    """Unmatched IDs are noted. They are refused where they look like a slip, or are most of the response."""
    if response.equals(predictors):
        return Match(np.arange(len(response)), [])
    response, predictors = response.astype("str"), predictors.astype("str")
    rows = predictors.get_indexer(response)
    lacking, spare = response[rows < 0], predictors[~predictors.isin(response)]
    if near := near_miss(lacking, spare):
        raise InputError(
            f"The response has the ID {near[0]!r} and the predictors have {near[1]!r}. They differ by {near[2]}. "
            "Write the IDs the same way in both."
        )
    if 2 * (rows >= 0).sum() < min(len(response), len(predictors)) or not (rows >= 0).any():
        raise InputError(
            f"Only {(rows >= 0).sum():,} of the response's {len(response):,} IDs are among the predictors'. The "
            f"response has {listed(lacking, 3)}; the predictors have {listed(spare, 3)}. Name the ID column with --id."
        )
    notes = []
    if len(lacking):
        notes.append(f"Left out for having no predictors, {counted(len(lacking), 'case')}: {listed(lacking)}.")
    if len(spare):
        notes.append(f"Left out for having no response, {counted(len(spare), 'case')}: {listed(spare)}.")
    return Match(rows, notes)
