"""The stages of a forest: its trees, and their out-of-bag error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stratcore.compute import TINY, Bools, Floats, Ints, MapWork, in_batches, in_threads, spans
from stratcore.errors import InputError
from stratcore.trees.cases import Cases
from stratcore.trees.forest_model import ForestModel, ForestTree, as_mixes
from stratcore.trees.geometry import Mixes
from stratcore.trees.options import ForestOptions
from stratcore.trees.routes import END
from stratcore.trees.space import REGIONS, regions
from stratcore.trees.subtrees import grown

CASES_AT_ONCE = 5_000  # a tree then stays in the processor's cache for many cases
_CELLS_IN_A_BATCH = 7e8  # of a matrix: worth a trip to a cluster
_CELLS_PER_POINT = 3_000  # for a case's coordinates, in all a tree's depths
COMPARING_TREES = 100
_COMPARED_IN_A_MATRIX, _COMPARED_AS_POINTS = 3_000, 20_000  # cases, so that a tree's run is not mostly this forest
_SCORED_IN_A_MATRIX = 1_000  # cases, each of which costs the square of the cases that it draws on
_LEAF_SIZES, _FEWEST_LEAVES = (2, 5, 12, 30), 12  # with fewer leaves, a choice among sizes would flatter noise


@dataclass(repr=False)
class Planter:
    """Grows tree number k, the same wherever it runs."""

    cases: Cases
    options: ForestOptions
    units: Ints
    """What is resampled: each case's own number, its block or its region. -1 leaves a case out."""

    @cached_property
    def values(self) -> Floats:
        return np.ascontiguousarray(self.cases.design.values.T)

    @cached_property
    def _by_rank(self) -> Ints:
        return np.argsort(self.cases.design.columns.ranks, axis=1, kind="stable")

    def _grow(self, weights: Floats, seed: int) -> ForestTree:
        cases, design, columns = self.cases, self.cases.design, self.cases.design.columns
        members = np.flatnonzero(weights)
        by_rank = self._by_rank.compress((weights > 0).take(self._by_rank).ravel()).reshape(-1, len(members))
        tried = self.options.tried or max(2, round(len(design.predictors) / 3))
        routes, _ = grown(
            cases.geometry,
            (cases.at, weights, design.values, design.widths),
            members,
            by_rank,
            columns,
            design.owners,
            (tried, self.options.max_depth, seed),
            (float(self.options.min_leaf) * (1 - 1e-9), max(1e-13 * cases.total, TINY), cases.dimensions),
        )
        starts = np.append(0, routes[0][:, END])
        leaf = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        return ForestTree(*routes, Mixes(starts, members, weights[members] / np.bincount(leaf, weights[members])[leaf]))

    def __call__(self, number: int) -> ForestTree:
        random, count = np.random.default_rng([self.options.seed, number]), self.units.max() + 1
        drawn = np.append(np.bincount(random.integers(count, size=count), minlength=count), 0)[self.units]
        return self._grow(self.cases.weights * drawn, int(random.integers(1, 2**31 - 1)))


@dataclass(frozen=True)
class Planted:
    model: ForestModel
    errors: Floats
    """Each case's squared distance to its prediction by the trees that did not see it; NaN if all did."""
    unseen: Bools
    """For each tree, the cases that it did not see."""


def plant(planter: Planter, map_work: MapWork = map) -> ForestModel:
    cases, count = planter.cases, planter.options.trees
    n = int((planter.units >= 0).sum())
    share = (n**2 if cases.dissimilarity.needs_matrix else n * _CELLS_PER_POINT) / _CELLS_IN_A_BATCH
    cases.total, cases.dimensions, planter.values  # noqa: B018  (settled once, before the threads ask)
    trees = in_batches(map_work, planter, list(range(count)), [share] * count, threaded=n > 100)
    return ForestModel(cases.design.predictors, list(trees), len(cases.ids))


def _out_of_bag(planter: Planter, map_work: MapWork = map, most_scored: int = 0) -> Planted:
    cases, model = planter.cases, plant(planter, map_work)
    unseen, asked = np.tile(planter.units >= 0, (len(model.trees), 1)), np.flatnonzero(planter.units >= 0)
    for tree, own in zip(model.trees, unseen, strict=True):
        own[tree.leaves.members] = False
    if 0 < most_scored < len(asked):
        asked = np.sort(asked[np.argsort(cases.id_rank[asked])][:: -(-len(asked) // most_scored)])
    errors, counts = np.full(len(cases.ids), np.nan), unseen.sum(axis=0)

    def measure(part: slice) -> None:
        some = asked[part]
        mixes = model.mixes(planter.values[some], unseen[:, some])
        mixes = mixes.sorted_indices() if cases.dissimilarity.needs_matrix else mixes  # to read it in order
        errors[some] = cases.geometry.from_mixes(some, np.arange(len(some)), as_mixes(mixes))

    in_threads(measure, spans(len(asked), min(CASES_AT_ONCE, max(100, len(asked) // 4))))
    return Planted(model, np.where(counts, errors, np.nan), unseen)


def explained(cases: Cases, errors: Floats) -> float:
    """R², over the cases that have an error."""
    known = np.flatnonzero(~np.isnan(errors))
    total = cases.total if len(known) == len(errors) else cases.sum_of_squares(known)
    return float(1 - cases.weights[known] @ errors[known] / max(total, TINY))


def standard_error(cases: Cases, errors: Floats, units: Ints) -> float:
    """Of that R², over the independent units."""
    weights = np.where(np.isnan(errors), 0, cases.weights)
    of_units, sizes = np.bincount(units, weights * np.nan_to_num(errors)), np.bincount(units, weights)
    return float(np.linalg.norm(of_units - sizes * of_units.sum() / sizes.sum()) / cases.total)


def _units(cases: Cases, seed: int, in_space: bool) -> Ints:
    if cases.units.max() < 1:
        raise InputError("A forest needs two blocks or more. Name another block column, or none.")
    return regions(cases, REGIONS, np.random.default_rng(seed)) if in_space else cases.units


def _sampled(cases: Cases, units: Ints) -> Ints:
    """The units of as many cases as a small forest takes, and -1 for the others."""
    sample = cases.sample(_COMPARED_IN_A_MATRIX if cases.dissimilarity.needs_matrix else _COMPARED_AS_POINTS)
    kept = np.full(len(units), -1)
    kept[sample] = np.unique(units[sample], return_inverse=True)[1]
    return kept


def with_leaf_size(cases: Cases, options: ForestOptions, units: Ints) -> tuple[ForestOptions, float]:
    """Larger leaves are tried for as long as a small forest predicts better. Returns its R² too."""
    best, units = (options, -np.inf), _sampled(cases, units)
    scored = _SCORED_IN_A_MATRIX * cases.dissimilarity.needs_matrix
    for size in (own for own in _LEAF_SIZES if own == _LEAF_SIZES[0] or own * _FEWEST_LEAVES <= (units >= 0).sum()):
        sized = options.model_copy(update={"min_leaf": size * cases.weights.mean()})
        small = Planter(cases, sized.model_copy(update={"trees": COMPARING_TREES}), units)
        if (r2 := explained(cases, _out_of_bag(small, map, scored).errors)) <= best[1]:
            break
        best = sized, r2
    return best


@dataclass(frozen=True)
class GrownForest:
    cases: Cases
    options: ForestOptions
    planted: Planted
    judged: Planted
    """The same, or given coordinates a forest that resampled regions."""
    units: Ints
    """What the forest that is `judged` resampled."""
    min_leaf: float


def grow_forest(cases: Cases, options: ForestOptions, map_work: MapWork = map) -> GrownForest:
    """The stage that grows the trees, and tries each on the cases that it did not see."""
    cases.check_usable(cases.total)
    if np.isnan(cases.design.values).all():
        raise InputError("Every predictor is blank in every case. Give one that has values.")
    in_space = bool(cases.predictors.places)
    units = _units(cases, options.seed, in_space)
    sized = with_leaf_size(cases, options, units)[0] if options.min_leaf == "auto" else options
    judged = _out_of_bag(Planter(cases, sized, units), map_work)
    planted = _out_of_bag(Planter(cases, sized, cases.units), map_work) if in_space else judged
    return GrownForest(cases, options, planted, judged, units, float(sized.min_leaf))


def forest_beside_a_tree(cases: Cases, seed: int) -> tuple[ForestOptions, float, int]:
    """A small forest's options, its out-of-bag R², and the cases that it was grown on."""
    units = _units(cases, seed, bool(cases.predictors.places))
    options, r2 = with_leaf_size(cases, ForestOptions(trees=COMPARING_TREES, seed=seed), units)
    return options, r2, int((_sampled(cases, units) >= 0).sum())


def forest_errors(cases: Cases, test: np.ndarray, options: ForestOptions) -> Floats:
    """Of the cases in one of a tree's folds, by a forest on the others."""
    units = np.full(len(test), -1)
    units[~test] = np.unique(cases.units[~test], return_inverse=True)[1]
    planter = Planter(cases, options, units)
    mixes = as_mixes(plant(planter).mixes(planter.values[test]))
    return cases.geometry.from_mixes(np.flatnonzero(test), np.arange(test.sum()), mixes)
