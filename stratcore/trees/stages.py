"""The stages that follow `select_cases`, in their order."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from stratcore.compute import Floats, Ints, MapWork, in_batches
from stratcore.errors import InputError
from stratcore.trees import pruning
from stratcore.trees.cases import Cases
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel
from stratcore.trees.options import TreeOptions

# The work of a fold, counted in cells of a matrix that could be read meanwhile.
_CELLS_IN_A_BATCH = 7e8  # worth a trip to a cluster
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

    @cached_property
    def assignment(self) -> Ints:
        return pruning.draw_folds(self.grower.cases, self.grower.options)

    def validate_fold(self, fold: pruning.Fold) -> Floats:
        penalties, options = self.path["penalty"].to_numpy(copy=True), self.grower.options
        if not pruning.needs_validation(options) and not options.leaves:
            penalties[-1] = 0  # the rule keeps every split, also in a fold that finds one where this tree has none
        test = self.assignment[fold.repeat] == fold.number
        return pruning.error_moments(self.grower.cases, test, pruning.held_out_errors(self.grower, test, penalties))


def compute_matrix(cases: Cases, map_work: MapWork = map, folder: Path | None = None) -> Cases:
    """Where the tree needs one. A matrix past memory goes into `folder`."""
    if cases.dissimilarity.needs_matrix:
        cases.dissimilarity.fill(map_work, folder)
    return cases


def grow(cases: Cases, options: TreeOptions) -> Grown:
    if not cases.design.predictors:
        raise InputError(" ".join(["There is no predictor to split on. Give at least one.", *cases.notes]))
    grower, notes = Grower(cases, options), list(cases.notes)
    if not grower.total > 0:
        raise InputError("All the dissimilarities are 0, so there is nothing to explain.")
    if cases.weights.sum() < 2 * grower.least:
        size = f"the cases count for only {cases.weights.sum():g} in all"
        notes.append(f"No split is possible: a leaf needs {options.min_leaf:g}, and {size}. Lower --min-leaf.")
    return Grown(grower, grower.grow()[0], notes)


def cross_validate(grown: Grown, map_work: MapWork = map) -> pd.DataFrame:
    """The pruning path with each size's held-out error, and the size that the options choose."""
    grower, model, folds = grown.grower, grown.unpruned, pruning.folds_in(grown.assignment)
    count = len(grower.cases.ids)
    cells: float = count**2 if grower.cases.dissimilarity.needs_matrix else _CELLS_PER_POINT * count * model.depth.max()
    if grower.options.prune == "permutation":
        cells *= _SEARCHES_PER_PERMUTATION * grower.options.permutations
    share = (cells + _CELLS_PER_NODE * len(model.parent)) / _CELLS_IN_A_BATCH
    moments = list(in_batches(map_work, grown.validate_fold, folds, [share] * len(folds)))
    error, deviation = pruning.relative_errors(folds, moments, model.weight[0], grower.total)
    curve = grown.path.assign(held_out_error=error, standard_error=deviation)
    return curve.assign(chosen=curve.index == pruning.chosen_row(curve, grower.options))
