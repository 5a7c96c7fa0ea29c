"""Filters, rarefies and adds up a table of counts before it is measured, in that order."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from stratcore.dissimilarities.counts import Counts, as_counts, tidy
from stratcore.dissimilarities.matrix import Response
from stratcore.dissimilarities.taxonomy import named
from stratcore.errors import InputError, counted, listed

_MOST_READS = 10**9  # numpy draws from no more


def _rarefied(counts: Counts, depth: int, seed: int) -> Counts:
    """Without replacement. A sample's draw depends on its ID, and not on the other samples or on any order."""
    matrix, by_name = counts.matrix.copy(), counts.columns.astype("str").argsort().argsort()
    if (matrix.data % 1).any() or matrix.sum(axis=1).max() >= _MOST_READS:
        raise InputError("rarefy: it takes whole counts of under a billion a sample. Give the counts, or remove it.")
    for name, start, stop in zip(counts.index, matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        random = np.random.default_rng([seed, *hashlib.sha256(str(name).encode()).digest()[:8]])
        cells = start + np.argsort(by_name[matrix.indices[start:stop]])
        matrix.data[cells] = random.multivariate_hypergeometric(matrix.data[cells].astype(np.int64), depth)
    return replace(counts, matrix=tidy(matrix))


def prepared(response: Response) -> Response:
    """The samples that are deep enough, rarefied. Each is treated by itself, and once."""
    options = response.options
    if response.left_out is not None:
        return response
    left_out, notes = pd.Series(dtype="str"), []
    if not (options.min_depth or options.rarefy):
        return replace(response, left_out=left_out)
    counts = as_counts(response.frame)
    totals, least = counts.matrix.sum(axis=1), max(options.min_depth, options.rarefy)
    if (shallow := totals < least).all():
        raise InputError(f"No sample has a total of {least:,}: the greatest is {totals.max():,.0f}. Ask for less.")
    if shallow.any():
        reasons = [f"its total of {total:,.0f} is under {least:,}" for total in totals[shallow]]
        left_out, counts = pd.Series(reasons, counts.index[shallow], "str"), counts.take(np.flatnonzero(~shallow))
        notes.append(
            f"Left out for a total under {least:,}, {counted(len(reasons), 'sample')}: {listed(left_out.index)}."
        )
    if options.rarefy:
        counts = _rarefied(counts, options.rarefy, options.seed)
    return replace(response, frame=counts.simplest(), left_out=left_out, notes=tuple(notes))


def added_up(response: Response, notes: list[str]) -> Counts:
    counts, options = as_counts(response.frame), response.options
    return named(counts, response.taxonomy, options.rank, notes) if options.adds_up else counts


def pooled(response: Response, notes: list[str]) -> Response:
    """The taxa or features that are common enough, among the samples whose weight is not 0."""
    if not ((options := response.options).adds_up or options.min_prevalence):
        return response
    counts = added_up(response, notes)
    if least := options.min_prevalence:
        judges = counts if response.weights is None else counts.take(np.flatnonzero(response.weights))
        kept = np.bincount(judges.matrix.indices, minlength=len(counts.columns)) / len(judges) >= least * (1 - 1e-9)
        if not kept.any():
            raise InputError(f"min_prevalence: no feature is in {least:.0%} of the samples. Ask for less.")
        among = counted(len(kept), "taxon", "taxa") if options.adds_up else counted(len(kept), "feature")
        notes.append(f"{kept.sum():,} of {among} passed the filter on prevalence.")
        counts = counts.keeping(kept)
    return replace(response, frame=counts.simplest())
