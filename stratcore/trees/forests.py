"""The stages of a forest: its trees, its out-of-bag error, and what it says of each predictor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stratcore.compute import TINY, Floats, Ints, MapWork, in_batches, in_threads, spans
from stratcore.errors import InputError
from stratcore.trees.cases import Cases
from stratcore.trees.forest_kernels import END, PREDICTOR, grow_one
from stratcore.trees.forest_model import ForestModel, ForestTree, as_mixes
from stratcore.trees.geometry import Mixes
from stratcore.trees.options import ForestOptions
from stratcore.trees.space import REGIONS, regions

CASES_AT_ONCE = 1_000
_CELLS_IN_A_BATCH = 7e8  # of a matrix: worth a trip to a cluster
_CELLS_PER_POINT = 3_000  # for a case's coordinates, in all a tree's depths
COMPARING_TREES = 100
_COMPARED_IN_A_MATRIX, _COMPARED_AS_POINTS = 3_000, 20_000  # cases, so that a tree's run is not mostly this forest
_GRID, _MOST_LEVELS, _AVERAGED, _MOST_FOLLOWED = 11, 30, 100, 30


@dataclass(repr=False)
class Planter:
    """Grows tree number k, the same wherever it runs."""

    cases: Cases
    options: ForestOptions
    units: Ints
    """What is resampled: each case's own number, its block or its region. -1 leaves a case out."""
    weighs_predictors: bool = False

    @cached_property
    def values(self) -> Floats:
        return np.ascontiguousarray(self.cases.design.values.T)

    @cached_property
    def _by_rank(self) -> Ints:
        return np.argsort(self.cases.design.columns.ranks, axis=1, kind="stable")

    def _grow(self, weights: Floats, seed: int) -> ForestTree:
        cases, design, columns = self.cases, self.cases.design, self.cases.design.columns
        members = np.flatnonzero(weights)
        by_rank = self._by_rank[weights[self._by_rank] > 0].reshape(-1, len(members))
        nodes, thresholds = np.zeros((2 * len(members), END + 1), np.int64), np.zeros(2 * len(members))
        sides = np.empty(len(members) * np.diff(columns.level_starts).max(initial=0), bool)
        tried = self.options.tried or max(2, round(len(design.predictors) / 3))
        count, sides_used = grow_one(
            getattr(cases.geometry, "points", None),
            getattr(cases.geometry, "readable", None),
            (cases.at, weights, design.values),
            members,
            by_rank,
            (columns.ranks, columns.levels, columns.level_starts, design.owners),
            (tried, self.options.max_depth, seed),
            (self.options.min_leaf * (1 - 1e-9), max(1e-13 * cases.total, TINY), cases.dimensions),
            (nodes, thresholds, sides),
        )
        starts = np.append(0, nodes[:count, END])
        leaf = np.repeat(np.arange(count), np.diff(starts))
        shares = weights[members] / np.bincount(leaf, weights[members])[leaf]
        parts = nodes[:count].copy(), thresholds[:count].copy(), sides[:sides_used].copy()
        return ForestTree(*parts, Mixes(starts, members, shares))

    def _rises(self, tree: ForestTree, held: Ints, random: np.random.Generator) -> tuple[Ints, Ints, Floats]:
        """How a held-out case's error rises when it gets another's value of a predictor, wherever it does change."""
        used = np.flatnonzero(np.bincount(tree.nodes[:, PREDICTOR] + 1)[1:])
        usual, donors = tree.reached(self.values, held), random.permutation(held)
        swapped = np.array([tree.reached(self.values, held, j, donors) for j in used.tolist()], np.int64)
        j, i = np.nonzero(swapped.reshape(len(used), len(held)) != usual)
        leaves = np.append(usual, swapped.ravel()[j * len(held) + i])
        errors = self.cases.geometry.from_mixes(np.append(held, held[i]), leaves, tree.leaves)
        return used[j], held[i], errors[len(held) :] - errors[i]

    def __call__(self, number: int) -> tuple[ForestTree, tuple[Ints, Ints, Floats] | None]:
        random, count = np.random.default_rng([self.options.seed, number]), self.units.max() + 1
        drawn = np.append(np.bincount(random.integers(count, size=count), minlength=count), 0)[self.units]
        tree = self._grow(self.cases.weights * drawn, int(random.integers(1, 2**31 - 1)))
        if not self.weighs_predictors:
            return tree, None
        held = np.flatnonzero(drawn == 0)
        return tree, self._rises(tree, held[np.argsort(self.cases.id_rank[held])], random)


@dataclass(frozen=True)
class Planted:
    model: ForestModel
    errors: Floats
    """Each case's squared distance to its prediction by the trees that did not see it; NaN if all did."""
    rises: Floats
    """For each predictor and case, the mean rise of those trees' errors when the predictor is permuted."""


def plant(planter: Planter, map_work: MapWork = map) -> tuple[ForestModel, Floats]:
    """The trees, and the sum of their rises."""
    cases, count = planter.cases, planter.options.trees
    n = int((planter.units >= 0).sum())
    share = (n**2 if cases.dissimilarity.needs_matrix else n * _CELLS_PER_POINT) / _CELLS_IN_A_BATCH
    trees, rises = [], np.zeros(cases.design.values.shape)
    cases.total, cases.dimensions, planter.values  # noqa: B018  (settled once, before the threads ask)
    for tree, own in in_batches(map_work, planter, list(range(count)), [share] * count, threaded=n > 200):
        trees.append(tree)
        if own:
            rises[own[0], own[1]] += own[2]
    return ForestModel(cases.design.predictors, trees, len(cases.ids)), rises


def _out_of_bag(planter: Planter, map_work: MapWork = map) -> Planted:
    cases, (model, rises) = planter.cases, plant(planter, map_work)
    unseen, asked = np.tile(planter.units >= 0, (len(model.trees), 1)), np.flatnonzero(planter.units >= 0)
    for tree, own in zip(model.trees, unseen, strict=True):
        own[tree.leaves.members] = False
    errors, counts = np.full(len(cases.ids), np.nan), unseen.sum(axis=0)

    def measure(part: slice) -> None:
        some = asked[part]
        mixes = model.mixes(planter.values[some], unseen[:, some]).sorted_indices()
        errors[some] = cases.geometry.from_mixes(some, np.arange(len(some)), as_mixes(mixes))

    in_threads(measure, spans(len(asked), min(CASES_AT_ONCE, max(100, len(asked) // 4))))
    return Planted(model, np.where(counts, errors, np.nan), rises / np.maximum(counts, 1))


def explained(cases: Cases, errors: Floats) -> float:
    """R², over the cases that have an error."""
    known = np.flatnonzero(~np.isnan(errors))
    total = cases.total if len(known) == len(errors) else cases.sum_of_squares(known)
    return float(1 - cases.weights[known] @ errors[known] / max(total, TINY))


def _units(cases: Cases, seed: int, in_space: bool) -> Ints:
    if cases.units.max() < 1:
        raise InputError("A forest needs two blocks or more. Name another block column, or none.")
    return regions(cases, REGIONS, np.random.default_rng(seed)) if in_space else cases.units


@dataclass(frozen=True)
class GrownForest:
    cases: Cases
    options: ForestOptions
    planted: Planted
    judged: Planted
    """The same, or given coordinates a forest that resampled regions."""
    units: Ints
    """What the forest that is `judged` resampled."""


def grow_forest(cases: Cases, options: ForestOptions, map_work: MapWork = map) -> GrownForest:
    """The stage that grows the trees, and tries each on the cases that it did not see."""
    cases.check_usable(cases.total)
    in_space = bool(cases.predictors.places)
    planter = Planter(cases, options, _units(cases, options.seed, in_space), weighs_predictors=True)
    judged = _out_of_bag(planter, map_work)
    planted = _out_of_bag(Planter(cases, options, cases.units), map_work) if in_space else judged
    return GrownForest(cases, options, planted, judged, planter.units)


def forest_beside_a_tree(cases: Cases, seed: int) -> tuple[float, int]:
    """A small forest's out-of-bag R², and the cases that it was grown on."""
    sample = cases.sample(_COMPARED_IN_A_MATRIX if cases.dissimilarity.needs_matrix else _COMPARED_AS_POINTS)
    units = np.full(len(cases.ids), -1)
    units[sample] = np.unique(_units(cases, seed, bool(cases.predictors.places))[sample], return_inverse=True)[1]
    options = ForestOptions(trees=COMPARING_TREES * (3 if len(sample) < 500 else 1), seed=seed)
    return explained(cases, _out_of_bag(Planter(cases, options, units)).errors), len(sample)


def forest_errors(cases: Cases, test: np.ndarray, seed: int) -> Floats:
    """Of the cases in one of a tree's folds, by a forest on the others."""
    units = np.full(len(test), -1)
    units[~test] = np.unique(cases.units[~test], return_inverse=True)[1]
    planter = Planter(cases, ForestOptions(trees=COMPARING_TREES, seed=seed), units)
    mixes = as_mixes(plant(planter)[0].mixes(planter.values[test]))
    return cases.geometry.from_mixes(np.flatnonzero(test), np.arange(test.sum()), mixes)


def importance(grown: GrownForest) -> pd.DataFrame:
    """Each predictor's rise in error as a share of the sum of squares, with a 95% interval over the resampled units."""
    from scipy.special import stdtrit

    cases, count = grown.cases, grown.units.max() + 1
    of_units = np.array([np.bincount(grown.units, own) for own in grown.judged.rises * cases.weights]) / cases.total
    rise, sizes = of_units.sum(axis=1), np.bincount(grown.units, cases.weights) / cases.weights.sum()
    deviation = np.sqrt(np.square(of_units - rise[:, None] * sizes).sum(axis=1) * count / (count - 1))
    margin = stdtrit(count - 1, 0.975) * deviation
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
