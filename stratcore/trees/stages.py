"""The stages that follow `select_cases`, in their order."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats, Ints, MapWork, in_batches
from stratcore.trees import pruning
from stratcore.trees.cases import Cases
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel
from stratcore.trees.options import TreeOptions
from stratcore.trees.totals import with_fair_totals

_CALIBRATING_CASES = 5_000  # give a percentile to within one
# The work of a fold, counted in cells of a matrix that could be read meanwhile.
_CELLS_IN_A_BATCH = 7e8  # worth a trip to a cluster
_THREADED_CASES = 200, 20_000
_CELLS_PER_NODE = 30_000
_CELLS_PER_POINT = 300  # for a case's coordinates, at each depth
_SEARCHES_PER_PERMUTATION = 0.25  # most tests stop early


@dataclass(frozen=True)
class Grown:
    grower: Grower
    unpruned: TreeModel
    notes: list[str]

    @cached_property
    def path(self) -> pd.DataFrame:
        return pruning.pruning_path(self.unpruned, self.grower.options)

    def folds(self, in_space: bool = True) -> Ints:
        cases = self.grower.cases
        return pruning.draw_folds(cases, self.grower.options, in_space and bool(cases.predictors.places))

    def held_out_errors(self, test: Bools) -> Floats:
        """Of the cases `test`, with a row for each size."""
        penalties, options = self.path["penalty"].to_numpy(copy=True), self.grower.options
        if not options.is_cross_validated and not options.leaves:
            penalties[-1] = 0  # the rule keeps every split, also in a fold that finds one where this tree has none
        return pruning.held_out_errors(self.grower, test, penalties)

    def validate_fold(self, assignment: Ints, kept: Bools, fold: pruning.Fold) -> tuple[Floats, Floats]:
        """The moments of the errors, and in the first repeat the errors themselves, of the cases `kept`."""
        errors = self.held_out_errors(test := assignment[fold.repeat] == fold.number)
        return pruning.error_moments(self.grower.cases, test, errors), errors[:, kept[test] & (fold.repeat == 0)]


@dataclass(frozen=True)
class Validation:
    curve: pd.DataFrame
    """The pruning path with each size's held-out error, and the size that the options choose."""
    errors: Floats
    """Each case's squared distance to its leaf when it was held out at random; NaN past a sample of the cases."""


def compute_matrix(cases: Cases, map_work: MapWork = map, folder: Path | None = None, as_given: bool = False) -> Cases:
    """Where the analysis needs one. A matrix past memory goes into `folder`. Unless `as_given`, totals are checked."""
    cases = cases if as_given else with_fair_totals(cases)
    if cases.dissimilarity.needs_matrix:
        cases.dissimilarity.fill(map_work, folder)
    return cases


def grow(cases: Cases, options: TreeOptions) -> Grown:
    grower, notes = Grower(cases, options), list(cases.notes)
    cases.check_usable(grower.total)
    if cases.weights.sum() < 2 * grower.least:
        size = f"the cases count for only {cases.weights.sum():g} in all"
        notes.append(f"No split is possible: a leaf needs {options.min_leaf:g}, and {size}. Lower --min-leaf.")
    return Grown(grower, grower.grow()[0], notes)


def _held_out(grown: Grown, assignment: Ints, map_work: MapWork) -> tuple[Floats, Floats, Floats]:
    """Each size's error and its standard error, and its error on each case of a sample."""
    grower, model, folds = grown.grower, grown.unpruned, pruning.folds_in(assignment)
    count = len(grower.cases.ids)
    depth = int(model.depth.max())
    cells: float = count**2 if grower.cases.dissimilarity.needs_matrix else _CELLS_PER_POINT * count * depth
    if grower.options.prune == "permutation":
        cells *= _SEARCHES_PER_PERMUTATION * grower.options.permutations
    share = (cells + _CELLS_PER_NODE * len(model.parent)) / _CELLS_IN_A_BATCH
    kept = np.isin(grower.everyone, grower.cases.sample(_CALIBRATING_CASES))
    errors = np.empty((len(grown.path), kept.sum()))
    grower.prepare()
    # A large matrix's own reading is threaded, and two folds at once would hold twice the pages.
    shares, threaded = [share] * len(folds), _THREADED_CASES[0] <= count <= _THREADED_CASES[1]
    done = list(in_batches(map_work, partial(grown.validate_fold, assignment, kept), folds, shares, threaded))
    errors[:, np.argsort(assignment[0, kept], kind="stable")] = np.hstack([own for _, own in done])
    return *pruning.relative_errors(folds, [moments for moments, _ in done], model.weight[0], grower.total), errors


def cross_validate(grown: Grown, map_work: MapWork = map) -> Validation:
    """Given coordinates, the size is chosen on spatial folds, and random ones are run beside them."""
    cases = grown.grower.cases
    error, deviation, sampled = _held_out(grown, grown.folds(), map_work)
    curve = grown.path.assign(held_out_error=error, standard_error=deviation, random_error=np.nan)
    if cases.predictors.places:
        curve["random_error"], _, sampled = _held_out(grown, grown.folds(in_space=False), map_work)
    errors, chosen = np.full(len(cases.ids), np.nan), pruning.chosen_row(curve, grown.grower.options)
    errors[np.sort(cases.sample(_CALIBRATING_CASES))] = sampled[chosen]
    return Validation(curve.assign(chosen=curve.index == chosen), errors)
