"""The two-step methods that a tree replaces, and a forest, scored on the tree's folds by the tree's error.

Each predicts a held-out case as a mix of the training cases, with shares that sum to 1. Its error is
the squared distance to that mix, which for a leaf's equal shares is the tree's held-out error.
"""

import warnings

import numpy as np
import pandas as pd

from stratcore.compute import Floats, single_threaded
from stratcore.errors import InputError
from stratcore.trees import pruning
from stratcore.trees.describing import principal_coordinates
from stratcore.trees.forests import COMPARING_TREES, forest_beside_a_tree, forest_errors
from stratcore.trees.predictors import Design
from stratcore.trees.stages import Grown

MOST_CASES = 5_000  # each fold clusters and scales its whole matrix
SIZES = (2, 3, 4, 5, 6, 8, 10)
Factors = tuple[Floats, Floats]
"""Their product has a row of shares for each held-out case."""


def _regressors(design: Design, train: np.ndarray) -> Floats:
    """Dummies for categories, and numbers scaled on the training cases, with their mean for missing."""
    parts = []
    for predictor, values in zip(design.predictors, design.values, strict=True):
        if predictor.kind == "unordered":
            parts += [1.0 * (values == level) for level in range(1, len(predictor.levels))]
        elif len(known := values[train & ~np.isnan(values)]):
            parts += [np.nan_to_num((values - known.mean()) / (known.std() or 1)), 1.0 * np.isnan(values)]
    return np.column_stack([np.zeros(len(train)), *parts])


def _cluster_mixes(squared: Floats, weights: Floats, known: Floats, asked: Floats) -> list[Factors]:
    """Ward's clusters, then a multinomial model of the cluster."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    merges, mixes = linkage(np.sqrt(squared[np.triu_indices(len(squared), 1)]), "ward"), []
    for size in SIZES:
        cluster = np.unique(fcluster(merges, size, "maxclust"), return_inverse=True)[1]
        members = (cluster == np.arange(cluster.max() + 1)[:, None]) * weights
        chances = np.ones((len(asked), 1))
        if cluster.any():
            with warnings.catch_warnings(), single_threaded():  # threads slow such small products down
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                chances = LogisticRegression(max_iter=200).fit(known, cluster, weights).predict_proba(asked)
        mixes.append((chances, members / members.sum(axis=1, keepdims=True)))
    return mixes


def _scaling_mixes(squared: Floats, weights: Floats, known: Floats, asked: Floats) -> list[Factors]:
    """Classical scaling, then least squares for each axis."""
    axes, spreads = principal_coordinates(squared, weights, max(SIZES))
    real = spreads > 1e-10 * spreads[0]
    axes, spreads, shares = axes[:, real], spreads[real], weights / weights.sum()
    centre, roots = shares @ known, np.sqrt(weights)[:, None]
    predicted = (asked - centre) @ np.linalg.lstsq(roots * (known - centre), roots * axes, rcond=1e-10)[0]
    along, parts = np.column_stack([np.ones(len(asked)), predicted / spreads]), np.vstack([shares, axes.T * weights])
    return [(along[:, : 1 + size], parts[: 1 + size]) for size in SIZES]


def score_baselines(grown: Grown, curve: pd.DataFrame) -> pd.DataFrame:
    """The stage that sets the tree's held-out R² beside each baseline's, at each size."""
    cases, folds = grown.grower.cases, pruning.folds_in(assignment := grown.folds())
    if len(cases.ids) > MOST_CASES:
        raise InputError(f"The baselines take at most {MOST_CASES:,} cases, and there are {len(cases.ids):,}.")
    # In the order of the IDs, since ties in the clustering follow the order of the cases.
    order, moments = np.argsort(cases.id_rank), []
    squared, weights = cases.geometry.squared_block(order), cases.weights[order]
    forest = forest_beside_a_tree(cases, grown.grower.options.seed)[0]
    for fold in folds:
        test = assignment[fold.repeat] == fold.number
        held = test[order]
        regressors = _regressors(cases.design, ~test)[order]
        among, across = squared[np.ix_(~held, ~held)], squared[np.ix_(held, ~held)]
        if len(among) < 2:
            raise InputError("A fold leaves fewer than two cases to fit the baselines on. Use more folds.")
        problem = among, weights[~held], regressors[~held], regressors[held]
        mixes = _cluster_mixes(*problem) + _scaling_mixes(*problem)
        errors = np.array([(a * (across @ b.T - a @ (b @ among @ b.T) / 2)).sum(axis=1) for a, b in mixes])
        errors = np.vstack([errors[:, np.argsort(order[held])], forest_errors(cases, test, forest)])
        # All methods find the same cases hard, so a difference is far surer than either side of it.
        gains = grown.held_out_errors(test)[curve["chosen"].argmax()] - errors
        moments.append(pruning.error_moments(cases, test, np.vstack([errors, gains])))
    both = pruning.relative_errors(folds, moments, weights.sum(), grown.grower.total)
    (error, _), (deviation, gain_error) = (own.reshape(2, -1) for own in both)
    chosen = curve[curve["chosen"]].iloc[0]
    table = pd.DataFrame(
        {
            "method": ["tree"] + ["clusters + multinomial"] * len(SIZES) + ["MDS + linear"] * len(SIZES) + ["forest"],
            "size": [chosen["leaves"], *SIZES, *SIZES, COMPARING_TREES],
            "held_out_r2": 1 - np.append(chosen["held_out_error"], error),
            "standard_error": np.append(chosen["standard_error"], deviation),
        }
    )
    units, best = cases.units.max() + 1, table.index.isin(table.groupby("method")["held_out_r2"].idxmax())
    return table.assign(best=best, gain_error=np.append(0, gain_error) * np.sqrt(units / (units - 1)), units=units)
