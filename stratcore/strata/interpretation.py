"""A stratification explained in the user's own units."""

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import counted
from stratcore.strata.model import StrataModel


def stratum_summary(model: StrataModel, scores: Floats, strata: Ints) -> pd.DataFrame:
    sizes = np.bincount(strata, minlength=len(model.boundaries) + 2)[1:]
    return pd.DataFrame(
        {
            "stratum": np.arange(1, len(sizes) + 1),
            "size": sizes,
            "centre": np.bincount(strata, scores, len(sizes) + 1)[1:] / np.where(sizes, sizes, np.nan),
            "lower_boundary": np.append(model.boundaries, np.nan),
            "upper_boundary": np.append(np.nan, model.boundaries),
        }
    )


def profiles(model: StrataModel, strata: Ints) -> pd.DataFrame:
    """Each criterion in each stratum, with a point on the stratum's lower boundary.

    That point lies between the mean normalized values of the stratum and of the one below.
    """
    values, present = model.scaling.reference, np.unique(strata)
    normalized = model.scaling.apply(values)
    means = {k: normalized[:, strata == k].mean(axis=1) for k in present}
    parts = []
    for k in present:
        own, entry = values[:, strata == k], np.full(len(values), np.nan)
        if model.weights is not None and k + 1 in means:
            step = means[k] - means[k + 1]
            along = (model.boundaries[k - 1] - model.weights @ means[k + 1]) / (model.weights @ step)
            point = means[k + 1] + along * step
            entry = np.array([model.scaling.value_reaching(j, point[[j]])[0] for j in range(len(values))])
        low, median, high = np.quantile(own, [0, 0.5, 1], axis=1)
        columns = {"minimum": low, "median": median, "mean": own.mean(axis=1), "maximum": high, "boundary": entry}
        parts.append(pd.DataFrame({"stratum": k, "criterion": model.criteria, **columns}))
    return pd.concat(parts, ignore_index=True)


def contributions(model: StrataModel, values: Floats, scores: Floats) -> dict[str, Floats]:
    """Each criterion's part of each score, and the change in it alone that would lift the object a stratum."""
    normalized = model.scaling.apply(values)
    parts, lift = np.full(values.shape, np.nan), np.full(values.shape, np.nan)
    if model.weights is not None:
        parts = model.weights[:, None] * normalized
        shortfall = np.append(np.nan, model.boundaries)[model.strata(scores) - 1] - scores
        for j in np.flatnonzero(model.weights).tolist():
            lift[j] = model.scaling.value_reaching(j, normalized[j] + shortfall / model.weights[j]) - values[j]
    return {"value": values, "normalized": normalized, "contribution": parts, "to_rise": lift}


def warnings_about(model: StrataModel, scores: Floats, strata: Ints) -> list[str]:
    """What makes a result less than it seems, and what to try."""
    notes, sizes = [], np.bincount(strata)[1:]
    transformed = model.scaling.transform != "none"
    advice = "Try --normalize rank" if transformed else "Try --normalize log or rank"
    if len(sizes) < model.n_strata:
        cause = {"pareto": "there are no more non-dominated layers", "mixture": "no object belongs to the others"}
        why = cause.get(model.method, "the scores take no more distinct values")
        notes.append(f"There are {counted(len(sizes), 'stratum', 'strata')}, not {model.n_strata}: {why}.")
    if model.weights is not None and len(model.criteria) > 1 and model.method != "fixed":
        # Influence, not weight: without normalization a small weight can decide everything.
        influence = model.weights * model.scaling.apply(model.scaling.reference).std(axis=1)
        if influence.max() >= 0.95 * influence.sum() > 0:
            notes.append(
                f"{model.criteria[influence.argmax()]!r} decides the strata almost alone. "
                f"{advice}, or limit it with --max-weight."
            )
    low, high = np.quantile(scores, [0.25, 0.75])
    outlier = (scores > high + 3 * (high - low)) | (scores < low - 3 * (high - low))
    for k, size in enumerate(sizes, start=1):
        if 0 < size <= max(1, 0.02 * len(scores)) and outlier[strata == k].all():
            notes.append(f"Stratum {k} holds nothing but outliers ({size:,}). For fuller strata: {advice.lower()}.")
    return notes
