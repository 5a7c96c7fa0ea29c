"""Cost-complexity pruning, sized by cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.kernels import kernel
from stratcore.trees.cases import Cases
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel
from stratcore.trees.options import TreeOptions
from stratcore.trees.space import regions

_SIZES_ALL_TRIED, _SIZE_STEP = 60, 1.05  # larger trees are tried in steps, which hardly differ in error
_REPEATS, _MOST_REPEATED = 5, 1_000  # with more cases, one draw of folds is steady enough
_SAME_PENALTY = 1e-9  # relative: splits that tie on paper collapse together
_FOLD_STREAM = 1 << 40  # keeps the folds' random numbers apart from those of any node's test


@kernel
def _merged(a: int, b: int, keys: Floats, lefts: Ints, rights: Ints) -> int:
    """Two skew heaps as one, the greatest key on top. -1 is an empty one."""
    top = last = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and keys[b] > keys[a]):
            a, b = b, a
        if last < 0:
            top = a
        else:
            lefts[last] = a
        if b < 0:
            break
        last, a = a, rights[a]
        rights[last] = lefts[last]
    return top


@kernel
def _collapse(parent: Ints, gains: Floats, penalties: Floats) -> None:
    """Below each node lies a heap of groups of splits that collapse together, by their gain per split."""
    count = len(parent)
    sums, splits = np.empty(count), np.empty(count)
    heaps, lefts, rights = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    for node in range(count):
        heaps[node] = rights[node] = -1
    for node in range(count - 1, -1, -1):
        if gains[node] > 0:
            heap, sums[node], splits[node] = heaps[node], gains[node], 1
            while heap >= 0 and penalties[heap] > sums[node] / splits[node]:
                sums[node], splits[node] = sums[node] + sums[heap], splits[node] + splits[heap]
                heap = _merged(lefts[heap], rights[heap], penalties, lefts, rights)
            penalties[node], lefts[node] = sums[node] / splits[node], heap
            if node:
                heaps[parent[node]] = _merged(heaps[parent[node]], node, penalties, lefts, rights)
    for node in range(1, count):
        penalties[node] = min(penalties[node], penalties[parent[node]])


def collapse_penalties(model: TreeModel) -> Floats:
    """The cost per leaf at which each node stops being worth splitting; 0 for leaves."""
    _collapse(model.parent, model.gain, penalties := np.zeros(len(model.parent)))
    return penalties


def pruning_path(model: TreeModel, options: TreeOptions) -> pd.DataFrame:
    """The nested best subtrees: their leaves, error and a penalty in the middle of their range."""
    own = collapse_penalties(model)[~model.is_leaf]
    order = np.argsort(-own)
    falling, removed = np.append(own[order], 0), np.cumsum(model.gain[~model.is_leaf][order])
    splits = np.flatnonzero(falling[1:] < falling[:-1] * (1 - _SAME_PENALTY)) + 1
    leaves = np.append(0, splits) + 1
    steps = np.floor(np.log(leaves) / np.log(_SIZE_STEP))
    asked = leaves == leaves[leaves <= options.leaves].max(initial=0)
    kept = (leaves <= _SIZES_ALL_TRIED) | (np.diff(steps, append=np.inf) > 0) | asked
    penalty = np.append(np.inf, np.sqrt(falling[splits - 1] * falling[splits]))
    error = 1 - np.append(0, removed[splits - 1] / model.sum_of_squares[0])
    return pd.DataFrame({"leaves": leaves[kept], "penalty": penalty[kept], "error": error[kept]}, copy=False)


def draw_folds(cases: Cases, options: TreeOptions, in_space: bool) -> Ints:
    """A row of fold numbers for each repeat. A block's cases stay together."""
    if (given := cases.numbered("folds")) is not None:
        return given[None]
    count = cases.units.max() + 1
    if count < 2:
        raise InputError("Cross-validation needs two blocks or more. Name another block column, or none.")
    repeats = options.repeats
    if repeats == "auto":
        repeats = _REPEATS if len(cases.ids) <= _MOST_REPEATED and options.prune != "permutation" else 1
    random = np.random.default_rng([options.seed, _FOLD_STREAM])
    if in_space:
        return np.array([regions(cases, options.folds, random) for _ in range(repeats)])
    return np.array([(random.permutation(count) % options.folds)[cases.units] for _ in range(repeats)])


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int


def folds_in(assignment: Ints) -> list[Fold]:
    return [Fold(repeat, int(number)) for repeat, row in enumerate(assignment) for number in np.unique(row)]


@kernel
def _under_each_penalty(
    reached: Ints, parent: Ints, depth: Ints, own: Floats, penalties: Floats, along_path: Floats, out: Floats
) -> None:
    """As the penalty grows, a case's leaf gives way to its parent."""
    for i in range(len(reached)):
        node = reached[i]
        for k in range(len(penalties) - 1, -1, -1):
            while node and own[parent[node]] <= penalties[k] * (1 + _SAME_PENALTY):
                node = parent[node]
            out[k, i] = along_path[i, depth[node]]


def held_out_errors(grower: Grower, test: np.ndarray, penalties: Floats) -> Floats:
    """The squared error of each case in `test` (columns) under each penalty (rows)."""
    model, leaf = grower.grow(~test)
    train, held = np.flatnonzero(~test), np.flatnonzero(test)
    reached = model.route(grower.design.values[:, held])
    along_path = grower.geometry.path_errors(train, leaf[train], held, reached, model)
    # A penalty is on the scale of the whole sample's sum of squares.
    own = collapse_penalties(model) * grower.geometry.weights.sum() / model.weight[0]
    errors = np.empty((len(penalties), len(held)))
    _under_each_penalty(reached, model.parent, model.depth, own, penalties, np.ascontiguousarray(along_path), errors)
    return errors


def error_moments(cases: Cases, test: np.ndarray, errors: Floats) -> Floats:
    """Sums over the fold's independent units, cases or blocks, of E, E^2, E*W and W^2 (error and weight)."""
    weights = cases.weights[test]
    errors = errors * weights
    if cases.blocks is not None:
        unit = np.unique(cases.blocks[test], return_inverse=True)[1]
        errors, weights = np.array([np.bincount(unit, row) for row in errors]), np.bincount(unit, weights)
    squares = np.full(len(errors), np.square(weights).sum())
    return np.array([errors.sum(axis=1), np.square(errors).sum(axis=1), (errors * weights).sum(axis=1), squares])


def relative_errors(folds: list[Fold], moments: list[Floats], weight: float, total: float) -> tuple[Floats, Floats]:
    """Held-out error and its standard error as shares of `total`, each averaged over the repeats."""
    by_repeat = np.zeros((folds[-1].repeat + 1, *moments[0].shape))
    np.add.at(by_repeat, [fold.repeat for fold in folds], moments)
    error, squares, cross, weights = by_repeat.transpose(1, 0, 2)
    mean = error / weight
    deviation = np.sqrt(np.maximum(squares - 2 * mean * cross + mean**2 * weights, 0))
    return error.mean(axis=0) / total, deviation.mean(axis=0) / total


def chosen_row(path: pd.DataFrame, options: TreeOptions) -> int:
    """`path` has held-out errors where the rule needs them."""
    if options.leaves:
        return int(np.flatnonzero(path["leaves"] <= options.leaves)[-1])
    if not options.is_cross_validated:
        return len(path) - 1
    errors = path["held_out_error"].to_numpy()
    allowance = path["standard_error"].to_numpy()[errors.argmin()] if options.prune == "1se" else 0
    return int(np.flatnonzero(errors <= errors.min() + allowance + 1e-12)[0])
