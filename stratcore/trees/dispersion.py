"""The test of whether groups differ in spread (Anderson 2006), on distances to their centroids."""

from functools import partial

import numpy as np
import pandas as pd

from stratcore.compute import TINY, Floats, Ints, in_threads, spans
from stratcore.frames import as_text
from stratcore.kernels import vector_kernel
from stratcore.trees.cases import Cases
from stratcore.trees.options import Permuting
from stratcore.trees.permutations import mostly_between

_CELLS_AT_ONCE = 500_000
_PERMUTED_CASES = 20_000  # past this, p comes from a sample
_LARGE_GROUP = 50  # cases, whose centroid is as good as known
_TINY_GROUP = 5  # fewer cases leave residuals unlike the others', so the cases themselves are permuted too
_MOST_RECENTRED, _MOST_PAIRS = 2_000, 1_000_000  # cases, and pairs within groups


def _f(values: Floats, groups: Ints, weights: Floats, count: int) -> Floats:
    """One-way analysis of variance, for each row of `groups`. `values` may have as many rows."""
    cells = (groups + count * np.arange(len(groups))[:, None]).ravel()
    centred = np.broadcast_to(values - (values @ weights / weights.sum())[..., None], groups.shape)
    parts = np.broadcast_to(weights, groups.shape), weights * centred
    sizes, sums = (np.bincount(cells, own.ravel(), count * len(groups)) for own in parts)
    between = (sums**2 / np.maximum(sizes, TINY)).reshape(-1, count).sum(axis=1)
    return between / (count - 1) / np.maximum(np.square(centred) @ weights - between, TINY) * (len(weights) - count)


@vector_kernel
def _from_own_centres(products: Floats, weights: Floats, groups: Ints, by_group: Ints, out: Floats) -> None:
    """For each row of `groups`, from the cases' inner products. `by_group` sorts that row."""
    for k in range(len(groups)):
        first = 0
        for last in range(1, len(weights) + 1):
            if last == len(weights) or groups[k, by_group[k, last]] != groups[k, by_group[k, first]]:
                members, first, whole, centre = by_group[k, first:last], last, 0.0, 0.0
                for i in members:
                    row, towards = products[i], 0.0
                    for h in members:
                        towards += weights[h] * row[np.uint64(h)]
                    out[k, i], whole, centre = towards, whole + weights[i], centre + weights[i] * towards
                for i in members:
                    out[k, i] = np.sqrt(max(products[i, i] - 2 * out[k, i] / whole + centre / whole**2, 0.0))


def _residual_products(cases: Cases, rows: Ints, groups: Ints) -> Floats:
    """Inner products of the cases' offsets from their centroids, stretched by what each centroid took from them."""
    weights, sizes = cases.weights[rows], np.bincount(groups)
    means = (groups == np.arange(len(sizes))[:, None]) * weights / np.bincount(groups, weights).clip(TINY)[:, None]
    products = -cases.geometry.squared_block(rows) / 2
    stretch = np.sqrt(sizes / np.maximum(sizes - 1, 1))[groups, None]
    for _ in range(2):
        products = (stretch * (products - (means @ products)[groups])).T.copy()
    return products


def _p(cases: Cases, rows: Ints, distances: Floats, groups: Ints, options: Permuting) -> float:
    """Distances to a small group's own centroid depend on each other, so there the centroids are found again."""
    has_spread = np.bincount(groups)[groups] > 1
    rows, distances, groups = rows[has_spread], distances[has_spread], pd.factorize(groups[has_spread], sort=True)[0]
    weights, sizes = cases.weights[rows], np.bincount(groups)
    if (sizes > 2).sum() < 2 or np.ptp(distances) <= 1e-9 * distances.max():
        return np.nan
    permuter, count = cases.permuter(rows), len(sizes)
    between = mostly_between(pd.Series(groups), None if cases.blocks is None else cases.blocks[rows])
    if between and count >= len(permuter.sizes):
        return np.nan
    is_rough = sizes.min() < _LARGE_GROUP or cases.blocks is not None
    recentred = is_rough and len(rows) <= _MOST_RECENTRED and sizes @ sizes <= _MOST_PAIRS
    permuted: list[Floats | None] = [_residual_products(cases, rows, groups) if recentred else None]
    if recentred and sizes.min() < _TINY_GROUP:
        permuted.append(-cases.geometry.squared_block(rows) / 2)
    distances = distances if recentred else distances * np.sqrt(sizes / np.maximum(sizes - 1, 1))[groups]
    residuals = distances - (np.bincount(groups, weights * distances) / np.bincount(groups, weights).clip(TINY))[groups]
    observed = _f(distances, groups[None], weights, count)[0]

    def reaching(products: Floats | None, batch: slice) -> int:
        sources = permuter.sources(np.random.default_rng([options.seed, batch.start]), batch.stop - batch.start)
        shuffled, values = groups[sources[between]], residuals
        if products is not None:
            _from_own_centres(products, weights, shuffled, np.argsort(shuffled), values := np.empty(shuffled.shape))
        return int((_f(values, shuffled, weights, count) >= observed * (1 - 1e-9)).sum())

    batches = spans(options.permutations, _CELLS_AT_ONCE // len(rows))
    return (1 + max(sum(in_threads(partial(reaching, own), batches)) for own in permuted)) / (1 + options.permutations)


def dispersion_of(cases: Cases, labels: pd.Series, options: Permuting, rows: Ints | None = None) -> pd.DataFrame:
    """A row for each group of the cases `rows`, with its mean distance to its centroid, and the test of them all."""
    rows = np.arange(len(labels)) if rows is None else rows
    codes, names = pd.factorize(
        labels.iloc[rows] if labels.dtype.kind == "i" else as_text(labels.iloc[rows]), sort=True
    )
    distances = np.sqrt(cases.from_own_centres(rows, codes).clip(0))
    weights, sample = cases.weights[rows], np.isin(rows, cases.sample(_PERMUTED_CASES))
    table = {"grouping": str(labels.name), "group": names.astype("str"), "cases": np.bincount(codes)}
    return pd.DataFrame(table).assign(
        distance=np.bincount(codes, weights * distances) / np.bincount(codes, weights),
        f=_f(distances, codes[None], weights, len(names))[0] if len(names) > 1 else np.nan,
        p=_p(cases, rows[sample], distances[sample], codes[sample], options),
    )
