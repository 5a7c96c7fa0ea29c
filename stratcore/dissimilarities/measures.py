"""`dissimilarity`: a table of cases and a metric's name, to a labelled matrix."""

from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from stratcore.dissimilarities import communities, sequences, series, vectors
from stratcore.dissimilarities.gower import gower
from stratcore.dissimilarities.matrix import Dissimilarity, Response
from stratcore.errors import InputError, listed
from stratcore.frames import check_unique, numeric_matrix, refuse_cells
from stratcore.options import CommunityMetric, MeasureOptions, SequenceMetric

SEQUENCE_METRICS = get_args(SequenceMetric)


def needs_abundances(options: MeasureOptions) -> bool:
    return options.metric in get_args(CommunityMetric) or options.transform != "none"


def allows_missing(options: MeasureOptions) -> bool:
    return options.metric in (*SEQUENCE_METRICS, "gower", "dtw") and options.transform == "none"


def measure(frame: pd.DataFrame, options: MeasureOptions, costs: pd.DataFrame | None = None) -> Dissimilarity:
    """Check the table and say how to compute any part of the matrix."""
    check_unique(frame.index, "ID")
    if frame.empty:
        raise InputError("The response has no rows or no columns.")
    metric, result = options.metric, Dissimilarity(frame.index, options.metric)
    if costs is not None and metric != "om":
        raise InputError("Substitution costs apply only to the metric om.")
    if metric in SEQUENCE_METRICS:
        result.response = sequences.encode(frame, options)
        result.tiler = partial(sequences.sequence_measure, result.response, options, costs)
        if (blank := (result.response.values < 0).all(axis=1)).any():
            result.notes.append(f"The sequences {listed(frame.index[blank])} have no states at all.")
        return result
    if metric == "gower":
        result.tiler = partial(gower, frame)
        if not (numbers := frame.select_dtypes("number")).empty:
            result.response = Response("numbers", list(map(str, numbers.columns)), numeric_matrix(numbers))
        return result

    given = numeric_matrix(frame)
    if not allows_missing(options):
        refuse_cells(frame, np.isnan(given), "the value is missing. Fill it in; write 0 for an absent species.")
    if needs_abundances(options):
        refuse_cells(frame, given < 0, "an abundance cannot be negative. Correct it, or use euclidean.")
    x = communities.TRANSFORMS[options.transform](given)
    if metric == "aitchison":
        x = x + options.pseudocount
        refuse_cells(frame, x == 0, "aitchison takes logs, so zeros need a --pseudocount above 0.")

    if metric in communities.COORDINATES:
        x = communities.COORDINATES[metric](x)
        result.coordinates = x = x - x.mean(axis=0)
        result.tiler = partial(vectors.euclidean, x)
    elif metric in communities.BOUNDED:
        result.tiler = partial(communities.BOUNDED[metric], x)
        if metric in ("sorensen", "jaccard-binary"):
            x = (x > 0).astype(float)
    elif metric == "manhattan":
        result.tiler = partial(vectors.manhattan, x)
    elif metric == "dtw":
        result.tiler = partial(series.dynamic_time_warping, x, frame.index, options.window)
    else:
        result.tiler = partial(series.correlation_distance, x, frame.index)

    variables = list(map(str, frame.columns))
    if metric in ("dtw", "correlation"):
        result.response = Response("series", variables, given, x)
    else:
        result.response = Response("abundances" if given.min() >= 0 else "numbers", variables, given, x)
    if metric in get_args(CommunityMetric) and (empty := ~given.any(axis=1)).any():
        rule = "at 1 from every other sample" if metric in communities.BOUNDED else "at the origin"
        result.notes.append(
            f"Empty samples: {listed(frame.index[empty])}. Each is put {rule}, and at 0 from another empty one."
        )
    return result


def dissimilarity(
    frame: pd.DataFrame, metric: str = "braycurtis", *, costs: pd.DataFrame | None = None, **options: Any
) -> Dissimilarity:
    """Dissimilarities between the frame's rows. `options` are the fields of `MeasureOptions`.

    `costs` is a labelled square table of substitution costs for om.
    """
    result = measure(frame, MeasureOptions.checked(metric=metric, **options), costs)
    if result.coordinates is None:
        result.stored = result.values
    return result
