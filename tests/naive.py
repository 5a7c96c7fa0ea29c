"""Slow twins that state each definition directly. They share no code with stratcore."""

from itertools import combinations, product

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import cdist
from scipy.stats import kurtosis, logistic, skew


def within(scores, labels):
    return sum(np.square(scores[labels == k] - scores[labels == k].mean()).sum() for k in set(labels))


def best_cut(scores, k):
    """The least within sum of squares on a line, by the textbook quadratic programme."""
    x, n = np.sort(scores), len(scores)
    sums, squares = np.append(0, np.cumsum(x - x.mean())), np.append(0, np.cumsum((x - x.mean()) ** 2))
    best = np.append(0, np.full(n, np.inf))
    for _ in range(k):
        ends = [
            (best[:j] + squares[j] - squares[:j] - (sums[j] - sums[:j]) ** 2 / (j - np.arange(j))).min()
            for j in range(1, n + 1)
        ]
        best = np.append(0, ends)
    return best[n]


def simplex_minimum(h, lower=None, upper=None):
    """Try every way for weights to sit on their bounds."""
    m = len(h)
    lower, upper = np.zeros(m) if lower is None else lower, np.ones(m) if upper is None else upper
    best = np.inf
    for state in map(np.array, product(*[(0, 1, 2) if top < 1 else (0, 1) for top in upper])):
        w, free = np.where(state == 1, lower, np.where(state == 2, upper, 0.0)), state == 0
        if free.any():
            system = np.block([[h[np.ix_(free, free)], np.ones((free.sum(), 1))], [np.ones(free.sum()), 0]])
            w[free] = np.linalg.lstsq(system, np.append(-h[free] @ w, 1 - w.sum()), rcond=None)[0][:-1]
        if abs(w.sum() - 1) < 1e-9 and (w >= lower - 1e-12).all() and (w <= upper + 1e-12).all():
            best = min(best, w @ h @ w)
    return best


def best_over_partitions(x, k, lower=None, upper=None):
    best = np.inf
    for labels in map(np.array, product(range(k), repeat=len(x))):
        if list(dict.fromkeys(labels)) == list(range(k)):
            residuals = x - np.array([x[labels == s].mean(axis=0) for s in range(k)])[labels]
            best = min(best, simplex_minimum(residuals.T @ residuals, lower, upper))
    return best


def kemeny_snell(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return np.abs(np.sign(a[:, None] - a) - np.sign(b[:, None] - b)).sum() / (2 * len(a) * (len(a) - 1))


def borda(x):
    return (x[:, None, :] >= x[None, :, :]).sum(axis=(1, 2))


def ramanathan(x):
    return np.array([-linprog(-row, A_ub=x, b_ub=np.ones(len(x))).fun for row in x])


def authority(x):
    x = x[x.sum(axis=1) > 0]
    walk = (x / x.sum(axis=0)).T @ (x / x.sum(axis=1, keepdims=True))
    return np.linalg.matrix_power(walk, 4096).mean(axis=0)


def ng(x):
    return np.array([max(row[: j + 1].mean() for j in range(len(row))) for row in x])


def pareto_layers(x):
    dominates = (x[:, None] >= x).all(axis=2) & (x[:, None] > x).any(axis=2)
    layer, above = np.zeros(len(x), int), dominates.sum(axis=0)
    while not layer.all():
        layer[front := (above == 0) & (layer == 0)] = layer.max() + 1
        above -= dominates[front].sum(axis=0)
    return layer


def pareto(x, k):
    layer = pareto_layers(x)
    groups = [np.flatnonzero(layer == number) for number in np.unique(layer)]

    def gap(j):
        return cdist(x[groups[j]], x[groups[j + 1]]).mean()

    gaps = list(map(gap, range(len(groups) - 1)))
    while len(groups) > k:
        at = np.argmin(gaps)
        groups[at : at + 2], gaps[at : at + 1] = [np.append(*groups[at : at + 2])], []
        for j in {at - 1, at} & set(range(len(gaps))):
            gaps[j] = gap(j)
    for stratum, group in enumerate(groups, start=1):
        layer[group] = stratum
    return layer


def first_component(x):
    axis = np.linalg.svd((x - x.mean(axis=0)) / x.std(axis=0))[2][0]
    return axis * np.sign(axis.sum()) / np.abs(axis).sum()


def topsis(x, weights):
    v = weights * x / np.sqrt(np.square(x).sum(axis=0))
    to_ideal, to_worst = cdist(v, [v.max(axis=0), v.min(axis=0)]).T
    return to_worst / (to_worst + to_ideal)


def promethee(x, weights):
    preference = np.clip((x[:, None] - x[None]) / x.std(axis=0), 0, 1) @ weights
    return (preference.sum(axis=1) - preference.sum(axis=0)) / (len(x) - 1)


def deskew(x):
    def excess(values):
        return max(abs(skew(values)), kurtosis(values) / 6)

    best, gaps = x, np.abs(x - np.median(x))
    from_zero = [np.arcsinh(x / np.median(np.abs(x[x != 0])))] if x.min() * x.max() >= 0 else []
    for treated in [*from_zero, np.arcsinh((x - np.median(x)) / np.median(gaps[gaps > 0]))]:
        if excess(best) > 1 and excess(treated) < 0.99 * excess(best):
            best = treated
    return (best - best.mean()) / best.std()


def ordinal_logit(x, grades, upper):
    """The most probable weights, sought over weights, steepness and thresholds with numerical gradients, and shrunk."""

    def likelihood(parameters):
        weights, steepness, first, gap = parameters[:-3], *parameters[-3:]
        edges, scores = np.array([np.inf, first, first - gap, -np.inf]), steepness * x @ weights
        chances = logistic.cdf(scores - edges[grades]) - logistic.cdf(scores - edges[grades - 1])
        return np.log(chances + 1e-300).sum()

    def cost(parameters):
        weights, steepness = parameters[:-3], parameters[-3]
        prior = np.square(steepness * (weights - 1 / len(weights))).sum() + (steepness / 30) ** 2
        return prior / 2 - likelihood(parameters)

    bounds = [*((0, top) for top in upper), (1e-3, 100), (None, None), (1e-3, None)]
    whole = {"type": "eq", "fun": lambda parameters: parameters[:-3].sum() - 1}
    start = [*np.full(len(upper), 1 / len(upper)), 2, 1, 1]
    best = minimize(cost, start, method="SLSQP", bounds=bounds, constraints=whole, tol=1e-12).x
    gain = likelihood(best) - sum(np.log(np.mean(grades == grade)) for grade in grades)
    return (gain**2 * best[:-3] + len(upper)) / (gain**2 + len(upper) ** 2)


def edit_distance(a, b, indel, cost):
    table = indel * np.add.outer(np.arange(len(a) + 1.0), np.arange(len(b) + 1.0))
    for i, j in product(range(len(a)), range(len(b))):
        table[i + 1, j + 1] = min(table[i, j] + cost(a[i], b[j]), table[i, j + 1] + indel, table[i + 1, j] + indel)
    return table[-1, -1]


def dtw(a, b, window):
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, j in product(range(len(a)), range(len(b))):
        if not window or abs(i - j) <= window:
            table[i + 1, j + 1] = (a[i] - b[j]) ** 2 + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return np.sqrt(table[-1, -1])


def sum_of_squares(d, w, inside):
    return w[inside] @ np.square(d[np.ix_(inside, inside)]) @ w[inside] / (2 * w[inside].sum())


def best_gain(d, w, column, least):
    """Over every threshold with missing values on either side, or every subset of categories."""
    if column.dtype == float:
        x = column.to_numpy()
        sides = [(x <= t) | (np.isnan(x) & missing) for t in x[~np.isnan(x)] for missing in (False, True)]
    else:
        x = column.fillna("none").to_numpy()
        sides = [np.isin(x, subset) for size in range(1, len(set(x))) for subset in combinations(set(x), size)]
    whole = sum_of_squares(d, w, np.ones(len(w), bool))
    allowed = [side for side in sides if min(w[side].sum(), w[~side].sum()) >= least]
    return max([0, *(whole - sum_of_squares(d, w, side) - sum_of_squares(d, w, ~side) for side in allowed)])
