"""What the leaves of a tree are like, and what drives its splits."""

import numpy as np
import pandas as pd

from stratcore.compute import TINY, Floats, Ints
from stratcore.dissimilarities.matrix import Variables
from stratcore.trees.cases import Cases
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel
from stratcore.trees.vector_geometry import group_means, pooled_upwards

_ORDINATED_CASES = 1_000  # the cost grows with their cube, and more would not show in a plot
_DECOMPOSED_WHOLE = 1_000  # cases: past this, Lanczos' method repays its import
_SPLITS_DESCRIBED, _RUNNERS_UP = 200, 4  # more than anyone reads


def _node_means(x: np.ndarray, cases: Cases, model: TreeModel, leaf: Ints) -> Floats:
    """The mean of each column of the response in each node, skipping missing values."""

    def means(values: np.ndarray) -> Floats:
        points = np.ascontiguousarray(values, float)
        return pooled_upwards(*group_means(points, cases.at, cases.weights, leaf, len(model.parent)), model)[0]

    missing = np.isnan(x)
    if not missing.any():
        return means(x)
    known = means(~missing)
    return means(np.where(missing, 0, x)) / np.where(known > 0, known, np.nan)


def described(response: Variables) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Names, values and measured values. A sequence's variables are its times spent in each state."""
    if response.kind != "states":
        return response.names, response.values, response.measured
    spent = np.column_stack([(response.values == k).sum(axis=1) for k in range(len(response.states))]).astype(float)
    return list(response.states), spent, spent


def profiles(cases: Cases, model: TreeModel, leaf: Ints) -> pd.DataFrame:
    """Each leaf's mean of each variable, or its share in each state at each time."""
    response, parts = cases.dissimilarity.variables, []
    if response is None:
        return pd.DataFrame(columns=["leaf", "position", "variable", "state", "value", "known"])
    for k, state in enumerate(response.states or [None]):
        values = response.values if state is None else response.values == k
        means = _node_means(values, cases, model, leaf)[model.is_leaf]
        leaves, position = np.indices(means.shape).reshape(2, -1)
        variable = pd.Index(response.names)[position]
        keys = {"leaf": leaves + 1, "position": position, "variable": variable, "state": state}
        gaps = np.isnan(values)
        known = _node_means(~gaps, cases, model, leaf)[model.is_leaf].ravel() if gaps.any() else np.nan
        parts.append(pd.DataFrame(keys).assign(value=means.ravel(), known=known))
    return pd.concat(parts, ignore_index=True)


def _described_splits(model: TreeModel) -> Ints:
    inner = np.flatnonzero(~model.is_leaf)
    return np.sort(inner[np.argsort(-model.gain[inner], kind="stable")[:_SPLITS_DESCRIBED]])


def drivers(cases: Cases, model: TreeModel, leaf: Ints) -> pd.DataFrame:
    """Each variable's share of the squared difference between the two sides of each split."""
    if cases.dissimilarity.variables is None:
        return pd.DataFrame(columns=["node", "variable", "share", "left_mean", "right_mean"])
    names, values, measured = described(cases.dissimilarity.variables)
    nodes = _described_splits(model)
    means, seen = _node_means(values, cases, model, leaf), _node_means(measured, cases, model, leaf)
    gaps = np.nan_to_num(np.square(seen[nodes + 1] - seen[model.right[nodes]]))
    table = {
        "node": np.repeat(nodes + 1, len(names)),
        "variable": names * len(nodes),
        "share": (gaps / np.maximum(gaps.sum(axis=1, keepdims=True), TINY)).ravel(),
        "left_mean": means[nodes + 1].ravel(),
        "right_mean": means[model.right[nodes]].ravel(),
    }
    return pd.DataFrame(table).sort_values(["node", "share"], ascending=[True, False], ignore_index=True)


def runners_up(grower: Grower, model: TreeModel, leaf: Ints) -> pd.DataFrame:
    """The best split on each of the next best predictors, at each node."""
    rows = []
    for node in _described_splits(model):
        cases = np.flatnonzero((leaf >= node) & (leaf < model.end[node]))
        columns, tie = grower.design.columns.of(cases), grower.tie(model.sum_of_squares[node])
        found = grower.candidates(grower.geometry.sums(cases, columns), cases, columns, tie)
        for rank in range(1, _RUNNERS_UP + 2):
            if (best := grower.best(found, cases, model.sum_of_squares[node])) is None:
                break
            split = grower.rule(found, best, cases, columns)
            predictor = model.predictors[split.predictor]
            r2 = found.gains[best] / grower.total
            rows.append((node + 1, rank, predictor.name, split.in_words(predictor, True), r2))
            found.gains[grower.design.owners == split.predictor] = 0
    return pd.DataFrame(rows, columns=["node", "rank", "predictor", "condition", "r2"])


def indicators(cases: Cases, leaf_number: Ints) -> pd.DataFrame:
    """Dufrêne and Legendre's IndVal. It has no p, since the leaves were made from the same species."""
    response, count = cases.dissimilarity.variables, int(leaf_number.max())
    if response is None or response.kind != "abundances" or count < 2:
        return pd.DataFrame(columns=["variable", "leaf", "specificity", "fidelity", "indval"])
    x = response.values
    means, fidelity = (group_means(own, cases.at, cases.weights, leaf_number - 1, count)[0] for own in (x, np.sign(x)))
    specificity = means / np.maximum(means.sum(axis=0), TINY)
    best = np.round(specificity * fidelity, 12).argmax(axis=0), np.arange(x.shape[1])
    table = pd.DataFrame({"variable": response.names, "leaf": best[0] + 1, "specificity": specificity[best]})
    table = table.assign(fidelity=fidelity[best], indval=specificity[best] * fidelity[best])
    return table[table["indval"] > 0].sort_values(["leaf", "indval"], ascending=[True, False], ignore_index=True)


def _leading_eigenvectors(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """At least `count`, the greatest last."""
    if len(matrix) <= _DECOMPOSED_WHOLE or not matrix.any():
        return np.linalg.eigh(matrix)
    from scipy.sparse.linalg import eigsh

    return eigsh(matrix, count, which="LA", v0=np.random.default_rng(0).normal(size=len(matrix)))


def principal_coordinates(squared: Floats, weights: Floats, axes: int) -> tuple[Floats, Floats]:
    """Classical scaling: the leading real axes and the sum of squares along each."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    reach = squared @ shares
    products = (reach[:, None] + reach - squared - reach @ shares) / 2
    values, vectors = _leading_eigenvectors(roots[:, None] * products * roots, axes)
    values, vectors = np.maximum(values[::-1][:axes], 0), vectors[:, ::-1][:, :axes]
    vectors *= np.where((vectors**3).sum(axis=0) < 0, -1, 1)  # an axis has no sign of its own
    return vectors / roots[:, None] * np.sqrt(values), values


def ordination(cases: Cases) -> Floats:
    """Two principal coordinates of an even sample of the cases; NaN for the others."""
    sample, out = cases.sample(_ORDINATED_CASES), np.full((len(cases.ids), 2), np.nan)
    out[sample] = principal_coordinates(cases.geometry.squared_block(sample), cases.weights[sample], 2)[0]
    return out
