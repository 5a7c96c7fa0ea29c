"""Trees, forests and PERMANOVA beside scikit-learn, TraMineR, scikit-bio and vegan."""

from dataclasses import replace

import numpy as np
import pandas as pd
from harness import beside, here, outside
from inputs import community, mvad
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import RepeatedKFold
from sklearn.tree import DecisionTreeRegressor

import stratcore


def _hellinger(n, species, is_sparse=False):
    counts, x = community(n, species, is_sparse=is_sparse)
    return stratcore.dissimilarity(counts, "hellinger"), x.astype(np.float32).astype(float)  # as scikit-learn sees them


def _r2(predicted, d):
    return 1 - np.square(predicted - d.coordinates).sum() / np.square(d.coordinates).sum()


def _full_tree(n, is_sparse):
    (d, x), runs = _hellinger(n, 100, is_sparse), (max(1, min(25, 300_000 // n)), n < 1_000_000)
    beside(
        f"Full Hellinger tree, {n:,} cases, {'sparse' if is_sparse else 'dense'}",
        here(lambda: stratcore.grow_tree(replace(d, stored=None), x, max_depth=100, prune="none"), *runs),
        {
            "scikit-learn": here(
                lambda: DecisionTreeRegressor(min_samples_leaf=5).fit(x.to_numpy(), d.coordinates), *runs
            )
        },
        lambda tree, rival: abs(tree.r2 - _r2(rival.predict(x.to_numpy()), d)) < 1e-4,
        target=1 if n == 100 else 2,
    )


def trees():
    for n in (100, 1_000, 10_000, 100_000, 1_000_000):
        for is_sparse in (False, True):
            _full_tree(n, is_sparse)


def default_tree():
    d, x = _hellinger(1_000, 100)
    parts = [slice(None), *(train for train, _ in RepeatedKFold(n_splits=10, n_repeats=5).split(x))]

    def fits():
        each = (
            delayed(DecisionTreeRegressor(min_samples_leaf=5).fit)(x.values[own], d.coordinates[own]) for own in parts
        )
        return Parallel(-1, prefer="threads")(each)

    work = "The default tree with its 5 × 10 folds, 1,000 cases"
    beside(work, here(lambda: stratcore.grow_tree(d, x)), {"51 scikit-learn fits": here(fits)}, None)


def _forest(n):
    d, x = _hellinger(n, 30)
    rival = RandomForestRegressor(200, min_samples_leaf=2, max_features=3, oob_score=True, n_jobs=-1)
    runs = (5, True) if n < 10_000 else (1, False)
    beside(
        f"Forest of 200 trees with its out-of-bag R², {n:,} cases",
        here(lambda: stratcore.grow_forest(d, x, 200, min_leaf=2).held_out_r2, *runs),
        {"scikit-learn": here(lambda: rival.fit(x, d.coordinates), *runs)},
        lambda r2, fitted: abs(r2 - _r2(fitted.oob_prediction_, d)) < 0.02,
    )


def forests():
    _forest(1_000)
    _forest(20_000)


def matrix_trees():
    (species, x), (states, covariates) = community(1_000), mvad()
    d, on_states = stratcore.dissimilarity(species), stratcore.dissimilarity(states, "om")
    beside(
        "Bray-Curtis tree, 1,000 cases, depth 4",
        here(lambda: stratcore.grow_tree(d, x, max_depth=4, prune="none").r2),
        {"TraMineR": outside("r", "tree", table=species, predictors=x)},
        np.isclose,
    )
    for name, function, options, agree in [
        ("untested", "sequence-tree", {"prune": "none"}, np.isclose),
        ("1,000 permutations", "permutation-tree", {"prune": "permutation", "permutations": 1000}, None),
    ]:
        beside(
            f"mvad tree, depth 3, {name}",
            here(lambda own=options: stratcore.grow_tree(on_states, covariates, min_leaf=30, max_depth=3, **own).r2),
            {"TraMineR": outside("r", function, table=states, predictors=covariates)},
            agree,
        )


def permanova():
    species, groups = community(3_000)[0], pd.Series(np.random.default_rng(0).integers(3, size=3_000))
    d = stratcore.dissimilarity(species, totals="meaningful")
    beside(
        "PERMANOVA, 3,000 cases",
        here(lambda: stratcore.permanova(d, groups).pseudo_f, 3),
        {"scikit-bio": outside("python", "permanova", table=species.assign(group=groups))},
        np.isclose,
    )
    species, x = community(1_000)
    x = x[["x0"]].assign(x1=pd.cut(x["x1"], 4, labels=list("abcd")).astype(str), x2=np.where(x["x2"] > 0.5, "p", "q"))
    d = stratcore.dissimilarity(species, totals="meaningful")
    beside(
        "PERMANOVA, three marginal terms, 1,000 cases",
        here(lambda: stratcore.permanova(d, x).table["pseudo_f"].sum(), 3),
        {"vegan": outside("r", "adonis2", table=species, predictors=x)},
        lambda ours, theirs: np.isclose(ours, theirs, rtol=1e-10),
    )
