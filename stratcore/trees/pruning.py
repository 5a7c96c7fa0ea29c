"""Cost-complexity pruning, sized by cross-validation."""

import heapq
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError
from stratcore.trees.cases import Cases
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel
from stratcore.trees.options import TreeOptions
from stratcore.trees.space import regions

_SIZES_ALL_TRIED, _SIZE_STEP = 60, 1.05  # larger trees are tried in steps, which hardly differ in error
_REPEATS, _MOST_REPEATED = 5, 1_000  # with more cases, one draw of folds is steady enough
_SAME_PENALTY = 1e-9  # relative: splits that tie on paper collapse together
_FOLD_STREAM = 1 << 40  # keeps the folds' random numbers apart from those of any node's test


def collapse_penalties(model: TreeModel) -> Floats:
    """The cost per leaf at which each node stops being worth splitting; 0 for leaves."""
    penalties, gains, right = [0.0] * len(model.parent), model.gain.tolist(), model.right.tolist()
    # Below each node: groups of splits that collapse together, as (-gain per split, gain, splits).
    groups: dict[int, list[tuple[float, float, int]]] = {}
    inner = np.flatnonzero(~model.is_leaf).tolist()
    for node in reversed(inner):
        few, heap = sorted((groups.pop(node + 1, []), groups.pop(right[node], [])), key=len)
        for group in few:
            heapq.heappush(heap, group)
        gain, splits = gains[node], 1
        while heap and -heap[0][0] > gain / splits:
            _, more, more_splits = heapq.heappop(heap)
            gain, splits = gain + more, splits + more_splits
        penalties[node] = gain / splits
        heapq.heappush(heap, (-gain / splits, gain, splits))
        groups[node] = heap
    for node in inner[1:]:
        penalties[node] = min(penalties[node], penalties[model.parent[node]])
    return np.array(penalties)


def pruning_path(model: TreeModel, options: TreeOptions) -> pd.DataFrame:
    """The nested best subtrees: their leaves, error and a penalty in the middle of their range."""
    own = collapse_penalties(model)[~model.is_leaf]
    order = np.argsort(-own)
    falling, removed = np.append(own[order], 0), np.cumsum(model.gain[~model.is_leaf][order])
    splits = np.flatnonzero(falling[1:] < falling[:-1] * (1 - _SAME_PENALTY)) + 1
    path = pd.DataFrame({"leaves": np.append(0, splits) + 1})
    path["penalty"] = np.append(np.inf, np.sqrt(falling[splits - 1] * falling[splits]))
    path["error"] = 1 - np.append(0, removed[splits - 1] / model.sum_of_squares[0])
    steps = np.floor(np.log(path["leaves"]) / np.log(_SIZE_STEP))
    asked = path["leaves"] == path["leaves"][path["leaves"] <= options.leaves].max()
    return path[(path["leaves"] <= _SIZES_ALL_TRIED) | ~steps.duplicated(keep="last") | asked].reset_index(drop=True)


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


def held_out_errors(grower: Grower, test: np.ndarray, penalties: Floats) -> Floats:
    """The squared error of each case in `test` (columns) under each penalty (rows)."""
    model, leaf = grower.grow(~test)
    train, held = np.flatnonzero(~test), np.flatnonzero(test)
    reached = model.route(grower.design.values[:, held])
    along_path = grower.geometry.path_errors(train, leaf[train], held, reached, model)
    # A penalty is on the scale of the whole sample's sum of squares.
    own = collapse_penalties(model) * grower.geometry.weights.sum() / model.weight[0]
    errors, size = np.empty((len(penalties), len(held))), len(own) + 1
    for k, penalty in enumerate(penalties):
        split = np.flatnonzero(own > penalty * (1 + _SAME_PENALTY))
        splits_above = np.cumsum(np.bincount(split + 1, minlength=size) - np.bincount(model.end[split], minlength=size))
        errors[k] = along_path[np.arange(len(held)), splits_above[reached]]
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
