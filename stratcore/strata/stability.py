"""How much the strata depend on the sample, on each criterion and on the normalization."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints, in_threads
from stratcore.errors import InputError
from stratcore.options import BY_CRITERION, StrataOptions
from stratcore.strata.coherence import distance_between
from stratcore.strata.fitting import fit_model
from stratcore.strata.model import StrataModel


@dataclass(frozen=True)
class Bootstrap:
    weights: Floats
    """A row for each draw that could be fitted."""
    counts: np.ndarray
    """For each stratum, the draws that put each object in it."""

    def __add__(self, other: "Bootstrap") -> "Bootstrap":
        return Bootstrap(np.vstack([self.weights, other.weights]), self.counts + other.counts)


def usual_draws(method: str, n_objects: int) -> int:
    """200, falling to 20 on large tables. Methods that refit slowly get none past 2,000 objects."""
    if method in ("pareto", "ramanathan") and n_objects > 2_000:
        return 0
    return int(np.clip(10_000_000 // max(n_objects, 1), 20, 200))


def resample(model: StrataModel, options: StrataOptions, draws: range) -> Bootstrap:
    """Refit on each draw of objects, then place the original ones. A draw depends on its number alone."""
    values = model.scaling.reference
    m, n = values.shape

    def run(numbers: range) -> Bootstrap:
        weights, counts = [], np.zeros((model.n_strata, n), np.int32)
        for number in numbers:
            repeats = np.bincount(np.random.default_rng([options.seed, number]).integers(n, size=n), minlength=n)
            drawn = np.repeat(values, repeats, axis=1)
            if (drawn.min(axis=1) == drawn.max(axis=1)).all():
                continue
            try:
                refit, _ = fit_model(drawn, model.criteria, options, near=model)
            except InputError:
                continue  # in a tiny table, the few objects drawn can cancel out
            strata = refit.strata(refit.scores(values))
            counts += strata == np.arange(1, model.n_strata + 1)[:, None]
            weights.append(np.full(m, np.nan) if refit.weights is None else refit.weights)
        return Bootstrap(np.reshape(weights, (-1, m)), counts)

    size = max(1, min(10, 2_000_000 // n))
    parts = in_threads(run, [draws[start : start + size] for start in range(0, len(draws), size)], n > 5_000)
    return sum(parts, run(range(0)))


def sensitivity(model: StrataModel, options: StrataOptions, strata: Ints) -> pd.DataFrame:
    """Refit without each criterion, and under each other normalization."""
    values, criteria = model.scaling.reference, model.criteria
    base = options.model_copy(update={"strata": model.n_strata, "proof_effort": options.proof_effort / 50})
    if base.method == "linstrat-evolution":
        base = base.model_copy(update={"method": "linstrat"})

    def attempt(change: tuple[str, str]) -> dict[str, Any] | None:
        kind, name = change
        kept = [j for j, criterion in enumerate(criteria) if kind == "normalize" or criterion != name]
        update: dict[str, Any] = {"normalize": name}
        if kind == "drop":
            update = {key: {c: w for c, w in getattr(base, key).items() if c != name} for key in BY_CRITERION}
            update["minimize"] = [c for c in base.minimize if c != name]
        if not np.ptp(values, axis=1)[kept].any():
            return None
        try:
            refit, scores = fit_model(values[kept], [criteria[j] for j in kept], base.model_copy(update=update))
        except InputError:
            return None  # this change does not apply, as the log of negative values does not
        other = refit.strata(scores)
        return {
            "change": kind,
            "what": name,
            "moved": int((other != strata).sum()),
            "distance": distance_between(strata, other),
        }

    current = options.usual_scaling if options.normalize == "auto" else options.normalize
    scales = [] if options.method == "borda" else [n for n in ("zscore", "range", "log", "rank") if n != current]
    changes = [("drop", name) for name in criteria if len(criteria) > 1] + [("normalize", n) for n in scales]
    rows = [row for row in in_threads(attempt, changes, values.shape[1] > 5_000) if row]
    return pd.DataFrame(rows, columns=["change", "what", "moved", "distance"])
