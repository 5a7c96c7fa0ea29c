"""What a forest says of each predictor: how much it relies on it, and how the prediction changes along it."""

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints, in_threads, spans, thread_count
from stratcore.trees.cases import Cases
from stratcore.trees.forest_model import ForestTree
from stratcore.trees.forests import GrownForest
from stratcore.trees.routes import PREDICTOR

_GRID, _MOST_LEVELS, _AVERAGED, _MOST_FOLLOWED = 11, 30, 100, 30
_PERMUTING_STREAM = 1
_FEWEST_UNITS = 4  # for an interval


def _rises(
    cases: Cases, values: Floats, tree: ForestTree, held: Ints, random: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """How a held-out case's error rises when it gets another's value of a predictor, wherever its leaf changes."""
    used = np.flatnonzero(np.bincount(tree.nodes[:, PREDICTOR] + 1)[1:])
    usual, donors = tree.reached(values, held), random.permutation(held)
    swapped = np.array([tree.reached(values, held, j, donors) for j in used.tolist()], np.int64)
    j, i = np.nonzero(swapped.reshape(len(used), len(held)) != usual)
    leaves = np.append(usual, swapped.ravel()[j * len(held) + i])
    errors = cases.geometry.from_mixes(np.append(held, held[i]), leaves, tree.leaves)
    return used[j], held[i], errors[len(held) :] - errors[i]


def _mean_rises(grown: GrownForest) -> Floats:
    """For each predictor and case, over the trees that did not see the case."""
    cases, trees, unseen = grown.cases, grown.judged.model.trees, grown.judged.unseen
    values, by_id, rises = cases.design.values.T.copy(), np.argsort(cases.id_rank), np.zeros(cases.design.values.shape)

    def of_tree(k: int) -> tuple[Ints, Ints, Floats]:
        random = np.random.default_rng([grown.options.seed, k, _PERMUTING_STREAM])
        return _rises(cases, values, trees[k], by_id[unseen[k, by_id]], random)

    for part in spans(len(trees), 8 * thread_count()):
        for predictor, case, rise in in_threads(of_tree, range(part.start, part.stop), len(values) > 500):
            rises[predictor, case] += rise
    return rises / np.maximum(unseen.sum(axis=0), 1)


def importance(grown: GrownForest) -> pd.DataFrame:
    """Each predictor's rise in error as a share of the sum of squares, with a 95% interval over the resampled units."""
    from scipy.special import stdtrit

    cases, count = grown.cases, grown.units.max() + 1
    of_units = np.array([np.bincount(grown.units, own) for own in _mean_rises(grown) * cases.weights]) / cases.total
    rise, sizes = of_units.sum(axis=1), np.bincount(grown.units, cases.weights) / cases.weights.sum()
    deviation = np.sqrt(np.square(of_units - rise[:, None] * sizes).sum(axis=1) * count / (count - 1))
    margin = stdtrit(count - 1, 0.975) * deviation if count >= _FEWEST_UNITS else np.nan
    names = pd.Index([predictor.name for predictor in cases.design.predictors], name="predictor")
    table = pd.DataFrame({"importance": rise, "low": rise - margin, "high": rise + margin}, names)
    return table.sort_values("importance", ascending=False, kind="stable")


def turnover(grown: GrownForest, names: pd.Index) -> pd.DataFrame:
    """How far the mean prediction moves along each of the first predictors, the others staying as observed."""
    cases, design = grown.cases, grown.cases.design
    others, parts, contrasts = design.values[:, cases.sample(_AVERAGED)].T, [], []
    for j in pd.Index([predictor.name for predictor in design.predictors]).get_indexer(names[:_MOST_FOLLOWED]):
        predictor, known = design.predictors[j], design.values[j][~np.isnan(design.values[j])]
        grid = np.unique(known)[:_MOST_LEVELS] if predictor.kind == "unordered" else np.unique(known)
        if predictor.kind != "unordered" and len(grid) > _GRID:
            grid = np.unique(np.quantile(known, np.linspace(0, 1, _GRID), method="nearest"))
        if not len(grid):
            continue
        asked = np.tile(others, (len(grid), 1))
        asked[:, j] = np.repeat(grid, len(others))
        mixes = grown.planted.model.mixes(asked, pooled=len(others)).toarray()
        unordered = predictor.kind == "unordered"
        contrasts.append(mixes - mixes.mean(axis=0) if unordered else np.diff(mixes, axis=0, prepend=mixes[:1]))
        table = {"predictor": predictor.name, "value": np.nan if unordered else grid, "level": predictor.labels(grid)}
        parts.append(pd.DataFrame(table, range(len(grid))))
    found = pd.concat(parts, ignore_index=True)
    steps = np.sqrt(cases.geometry.squared_norms(np.arange(len(cases.ids)), np.vstack(contrasts)).clip(0))
    along = pd.Series(steps).groupby(found["predictor"]).cumsum()
    return found.assign(turnover=along.where(found["value"].notna(), steps))
