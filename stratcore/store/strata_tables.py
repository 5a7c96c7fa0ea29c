"""A stratification as the rows of its output tables."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from stratcore.store import schemas
from stratcore.store.schemas import Schema
from stratcore.strata.comparison import Comparison
from stratcore.strata.result import PROVEN_GAP, Stratification


def placements(fit: Stratification) -> pd.DataFrame:
    """The results for each object, in the order of its rows."""
    strata, placed = fit.strata.reset_index(drop=True), fit.objects.rows
    table = pd.DataFrame({"stratum": strata, "score": fit.scores.to_numpy(), "reason": fit.objects.reasons})
    table["rank"] = table["score"].rank(method="min", ascending=False).astype("Int64")
    for name, by_stratum in _shares(fit).items():
        table[name] = fit.objects.spread(by_stratum[placed, fit.placed_strata - 1])
    return table


def _shares(fit: Stratification) -> dict[str, np.ndarray]:
    frames = {"probability": fit.probabilities, "draw_share": fit.draw_shares}
    return {name: frame.to_numpy() for name, frame in frames.items() if frame is not None and not frame.empty}


def _memberships(fit: Stratification) -> pd.DataFrame:
    if not (shares := _shares(fit)):
        return pd.DataFrame()
    rows, count = np.sort(fit.objects.rows), fit.model.n_strata
    keys = {"id": fit.objects.ids.take(np.repeat(rows, count)), "stratum": np.tile(np.arange(1, count + 1), len(rows))}
    return pd.DataFrame(
        keys | {name: np.pad(part[rows], ((0, 0), (0, count - part.shape[1]))).ravel() for name, part in shares.items()}
    )


def _weights(fit: Stratification) -> pd.DataFrame:
    table = pd.concat([fit.weights, fit.intervals, fit.criterion_distances], axis=1)
    return table.assign(minimized=fit.model.scaling.sign < 0).reset_index()


def fit_row(fit: Stratification) -> dict[str, object]:
    return {
        "method": fit.model.method,
        "strata": len(fit.model.boundaries) + 1,
        "objects": len(fit.objects.ids),
        "placed": len(fit.objects.rows),
        "objective": fit.objective,
        "lower_bound": fit.lower_bound,
        "gap": fit.gap,
        "proven": None if fit.gap is None else fit.gap <= PROVEN_GAP,
        "splits": fit.model.splits,
        "coherence": fit.coherence,
        "draws": len(fit.resampled.weights) if fit.resampled else 0,
    }


OF_EACH_FIT: dict[Schema, Callable[[Stratification], pd.DataFrame]] = {
    schemas.WEIGHTS: _weights,
    schemas.BOUNDARIES: lambda fit: fit.boundaries,
    schemas.PROFILES: lambda fit: fit.profiles,
    schemas.CONTRIBUTIONS: lambda fit: fit.contributions,
    schemas.MEMBERSHIPS: _memberships,
    schemas.EVIDENCE: lambda fit: fit.evidence,
}


def comparison_tables(comparison: Comparison, described: pd.DataFrame) -> dict[Schema, list[pd.DataFrame]]:
    """`described` holds each object's id and label."""
    fits = comparison.fits.items()
    rows = [
        {"method": method, "sizes": ", ".join(map(str, fit.boundaries["size"])), "coherence": fit.coherence}
        for method, fit in fits
    ]
    rows += [{"method": method, "reason": reason} for method, reason in comparison.skipped.items()]
    return {
        schemas.METHOD_FITS: [pd.DataFrame(rows)],
        schemas.METHOD_STRATA: [
            described.assign(method=m, stratum=fit.strata.array, score=fit.scores.array) for m, fit in fits
        ],
        schemas.COHERENCE: [_weights(fit)[["criterion", "weight", "distance"]].assign(method=m) for m, fit in fits],
        schemas.METHOD_DISTANCES: [
            comparison.distances.reset_index(names="method").melt("method", var_name="other", value_name="distance")
        ],
    }
