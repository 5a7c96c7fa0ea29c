"""Trees, forests and PERMANOVA beside TraMineR, vegan, scikit-bio and scikit-learn."""

import numpy as np
import pandas as pd
from harness import community, mvad, peer, row, timed
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import stratcore


def tree_thousand():
    species, x = community(1_000)
    d = stratcore.dissimilarity(species)
    ours, tree = timed(lambda: stratcore.grow_tree(d, x, max_depth=4, prune="none"), 15)
    theirs, r2 = peer("r", "tree", table=species, predictors=x)
    row("Tree, 1,000 cases, depth 4", ours, "TraMineR disstree", theirs, "5,000", np.isclose(tree.r2, r2))


def tree_ten_thousand():
    species, x = community(10_000)
    d = stratcore.dissimilarity(species)
    fit, _ = timed(lambda: stratcore.grow_tree(d, x, max_depth=4, prune="none"))
    row("Tree, 10,000 cases, depth 4", fit, "10 D.sum()", 10 * timed(d.values.sum)[0], "1")
    trees = [stratcore.grow_tree(d, x, max_depth=4, prune="none", repeats=1) for _ in range(3)]
    row("Its 10-fold cross-validation", timed(lambda: trees.pop().curve, 3, warm=False)[0], "6 fits", 6 * fit, "1")


def tree_permutations():
    states, x = mvad()
    d, options = stratcore.dissimilarity(states, "om"), {"min_leaf": 30, "max_depth": 3, "permutations": 1000}
    ours, tree = timed(lambda: stratcore.grow_tree(d, x, prune="permutation", **options))
    theirs, r2 = peer("r", "permutation-tree", table=states, predictors=x)
    # TraMineR's test passes splits that ours does not, so the trees nest but need not be equal.
    row("mvad tree, 1,000 permutations", ours, "TraMineR disstree", theirs, "4", tree.r2 <= r2 + 1e-9)


def permanova():
    species, _ = community(3_000)
    d, groups = (
        stratcore.dissimilarity(species, totals="meaningful"),
        pd.Series(np.random.default_rng(0).integers(3, size=3_000)),
    )
    ours, result = timed(lambda: stratcore.permanova(d, groups), 3)
    theirs, f = peer("python", "permanova", table=species.assign(group=groups))
    row("PERMANOVA, 3,000 cases, 999 permutations", ours, "scikit-bio", theirs, "5", np.isclose(result.pseudo_f, f))


def permanova_terms():
    species, x = community(1_000)
    x = x.iloc[:, :3].assign(
        x1=pd.cut(x["x1"], 4, labels=list("abcd")).astype(str), x2=np.where(x["x2"] > 0.5, "p", "q")
    )
    d = stratcore.dissimilarity(species, totals="meaningful")
    ours, result = timed(lambda: stratcore.permanova(d, x), 3)
    theirs, f = peer("r", "adonis2", table=species, predictors=x)
    agree = np.isclose(result.table["pseudo_f"].sum(), f, rtol=1e-10)
    row("PERMANOVA, three marginal terms, 1,000 cases", ours, "vegan adonis2", theirs, "20", agree)


def forests():
    for n in (300, 20_000):
        species, x = community(n)
        d = stratcore.dissimilarity(species, "hellinger")
        ours, r2 = timed(lambda d=d, x=x: stratcore.grow_forest(d, x, 200, min_leaf=2).held_out_r2, 3)
        rival = RandomForestRegressor(200, min_samples_leaf=2, max_features=3, oob_score=True, n_jobs=-1)
        theirs, _ = timed(lambda rival=rival, d=d, x=x: rival.fit(x, d.coordinates), 3)
        their_r2 = 1 - np.square(rival.oob_prediction_ - d.coordinates).sum() / np.square(d.coordinates).sum()
        row(f"Hellinger forest of 200 trees, {n:,} cases", ours, "scikit-learn", theirs, "2", abs(r2 - their_r2) < 0.02)


def tree_million():
    species, x = community(1_000_000, 50)
    x = x.astype(np.float32).astype(float)  # as scikit-learn sees them
    stratcore.grow_tree(stratcore.dissimilarity(species.head(1_000), "hellinger"), x.head(1_000), prune="none")
    d = stratcore.dissimilarity(species, "hellinger")
    for depth, name in ((8, "depth 8"), (None, "to leaves of 5")):
        ours, tree = timed(
            lambda depth=depth: stratcore.grow_tree(d, x, max_depth=depth or 100, prune="none"), 1, False
        )
        rival = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=5)
        theirs, _ = timed(lambda rival=rival: rival.fit(x, d.coordinates), 1, warm=False)
        r2 = 1 - np.square(rival.predict(x) - d.coordinates).sum() / np.square(d.coordinates).sum()
        row(f"Hellinger tree, a million by 50, {name}", ours, "scikit-learn", theirs, "1", abs(tree.r2 - r2) < 1e-4)
