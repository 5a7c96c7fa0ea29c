"""linstrat beside Appendix 1 of the slides in plain NumPy."""

import numpy as np
from harness import beside, here
from inputs import COUNTRIES, INDICATORS, areas

import stratcore


def simplex_minimum(h):
    """Solve on all criteria, dropping the most negative weight until none is left."""
    kept = list(range(len(h)))
    while True:
        w = np.linalg.solve(h[np.ix_(kept, kept)] + 1e-12 * np.eye(len(kept)), np.ones(len(kept)))
        w /= w.sum()
        if w.min() >= 0:
            full = np.zeros(len(h))
            full[kept] = w
            return full
        del kept[w.argmin()]


def appendix_one(frame, restarts=100, steps=30, k=3):
    """Each restart ends when the partition repeats, or after T = 30 steps."""
    x = frame.to_numpy()
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    random, best = np.random.default_rng(0), np.inf
    for _ in range(restarts):
        w = random.dirichlet(np.ones(x.shape[1]))
        centres, previous = random.choice(x @ w, k, replace=False), None
        for _ in range(steps):
            strata = np.abs((x @ w)[:, None] - centres).argmin(axis=1)
            if np.array_equal(strata, previous) or not np.bincount(strata, minlength=k).all():
                break
            means = np.array([x[strata == s].mean(axis=0) for s in range(k)])
            residuals = x - means[strata]
            h = residuals.T @ residuals
            w, previous = simplex_minimum(h), strata
            centres, best = means @ w, min(best, w @ h @ w)
    return best


def _beside_appendix(name, frame, repeats):
    beside(
        f"`linstrat` with its proof, {name}",
        here(lambda: stratcore.stratify(frame, method="linstrat")),
        {"Appendix 1": here(lambda: appendix_one(frame), repeats, warm=False)},
        lambda fit, reached: fit.objective <= reached * (1 + 1e-9) and fit.gap <= 1e-6,
    )


def linstrat():
    journals = areas()[INDICATORS].dropna()
    _beside_appendix("102 countries", stratcore.read_table(COUNTRIES).loc[:, "Documents":"H index"], 5)
    _beside_appendix("26,893 journals", journals[~journals.index.duplicated()], 1)
