"""`grow_tree` and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.matrix import Dissimilarity
from stratcore.errors import InputError
from stratcore.options import TreeOptions
from stratcore.trees import describing, pruning
from stratcore.trees.cases import Cases, PerCase, join, per_case
from stratcore.trees.growing import Grower
from stratcore.trees.model import TreeModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Tree:
    """A tree and the cases it was grown on. Series are indexed by ID; leaves count from 1, left to right."""

    grower: Grower
    unpruned: TreeModel
    given_folds: Ints | None = None
    fold_moments: list[Floats] | None = None
    """The result of `validate_fold` for each of `folds`, where it was computed elsewhere."""

    def __repr__(self) -> str:
        return "\n".join(
            [f"<Tree, R² {self.r2:.3f}>", *(f"{leaf}: {rule}" for leaf, rule in self.rules.head(30).items())]
        )

    @property
    def cases(self) -> Cases:
        return self.grower.cases

    @property
    def notes(self) -> list[str]:
        return self.cases.notes

    @cached_property
    def path(self) -> pd.DataFrame:
        return pruning.pruning_path(self.unpruned, self.grower.options)

    @cached_property
    def assignment(self) -> Ints:
        return pruning.draw_folds(self.cases, self.grower.options) if self.given_folds is None else self.given_folds

    @property
    def folds(self) -> list[pruning.Fold]:
        return pruning.folds_in(self.assignment)

    def validate_fold(self, fold: pruning.Fold) -> Floats:
        penalties = self.path["penalty"].to_numpy(copy=True)
        if not pruning.needs_validation(self.grower.options) and not self.grower.options.leaves:
            penalties[-1] = 0  # the rule keeps every split, also in a fold that finds one where this tree has none
        return pruning.validate_fold(self.grower, self.assignment, fold, penalties)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Resubstitution and held-out error of each size, as shares of the total sum of squares."""
        moments = self.fold_moments or [self.validate_fold(fold) for fold in self.folds]
        errors = pruning.relative_errors(self.folds, moments, self.unpruned.weight[0], self.grower.total)
        curve = self.path.assign(held_out_error=errors[0], standard_error=errors[1])
        return curve.assign(chosen=curve.index == pruning.chosen_row(curve, self.grower.options))

    @cached_property
    def _chosen(self) -> int:
        options = self.grower.options
        return pruning.chosen_row(self.curve if pruning.needs_validation(options) else self.path, options)

    @cached_property
    def model(self) -> TreeModel:
        return self.unpruned.keeping(pruning.collapse_penalties(self.unpruned) > self.path["penalty"][self._chosen])[0]

    @cached_property
    def leaf_nodes(self) -> Ints:
        return self.model.route(self.grower.design.values)

    @cached_property
    def leaves(self) -> pd.Series:
        return pd.Series(self.model.leaf_number[self.leaf_nodes], self.cases.ids, name="leaf")

    @property
    def r2(self) -> float:
        """On the cases that the tree was grown on."""
        return float(self.model.gain.sum() / self.grower.total)

    @property
    def held_out_r2(self) -> float:
        """On cases left out of the fit, by cross-validation."""
        return float(1 - self.curve["held_out_error"][self._chosen])

    @cached_property
    def _centres(self) -> tuple[Floats, Ints]:
        """Each case's squared distance to its leaf's centre, and each leaf's nearest case."""
        leaf = self.model.leaf_number[self.leaf_nodes] - 1
        squared = self.grower.geometry.from_group_centres(leaf)
        least, farthest = np.full(leaf.max() + 1, np.inf), np.zeros(leaf.max() + 1)
        np.minimum.at(least, leaf, squared)
        np.maximum.at(farthest, leaf, np.abs(squared))
        nearest = np.flatnonzero(squared <= (least + 1e-10 * farthest)[leaf])
        if len(nearest) > len(least):
            nearest = nearest[np.argsort(self.cases.id_rank[nearest])]
        return squared, nearest[np.unique(leaf[nearest], return_index=True)[1]]

    @property
    def squared_distances(self) -> pd.Series:
        """To the centre of each case's leaf. Where the measure is not Euclidean, one can be negative."""
        return pd.Series(self._centres[0], self.cases.ids, name="squared_distance")

    def _by_leaf(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, pd.RangeIndex(1, len(values) + 1, name="leaf"), name=name)

    @property
    def medoids(self) -> pd.Series:
        return self._by_leaf(self.cases.ids[self._centres[1]], "medoid")

    @property
    def rules(self) -> pd.Series:
        return self._by_leaf([self.model.rules[node] for node in np.flatnonzero(self.model.is_leaf)], "rule")

    @property
    def nodes(self) -> pd.DataFrame:
        model = self.model
        leaf = pd.Series(model.leaf_number).where(model.is_leaf).astype("Int64")
        counts = np.append(0, np.cumsum(np.bincount(self.leaf_nodes, minlength=len(leaf))))
        return pd.DataFrame(
            {
                "node": np.arange(1, len(leaf) + 1),
                "parent": pd.Series(model.parent + 1).where(model.parent >= 0).astype("Int64"),
                "depth": model.depth,
                "leaf": leaf,
                "condition": model.conditions,
                "rule": model.rules,
                "size": counts[model.end] - counts[:-1],
                "weight": model.weight,
                "sum_of_squares": model.sum_of_squares,
                "spread": np.sqrt(np.maximum(model.sum_of_squares, 0) / model.weight),
                "medoid": leaf.map(self.medoids.astype("str")),
                "predictor": [split and model.predictors[split.predictor].name for split in model.splits],
                "threshold": [
                    s.threshold if s and model.predictors[s.predictor].kind == "numeric" else None for s in model.splits
                ],
                "r2": np.where(model.is_leaf, np.nan, model.gain / self.grower.total),
                "p": model.p,
            }
        )

    @property
    def importance(self) -> pd.Series:
        """The part of R² that each predictor's splits bring."""
        names = [predictor.name for predictor in self.model.predictors]
        shares = self.nodes.groupby("predictor")["r2"].sum().reindex(names, fill_value=0.0)
        return shares.sort_values(ascending=False, kind="stable").rename("importance").rename_axis("predictor")

    @property
    def runners_up(self) -> pd.DataFrame:
        return describing.runners_up(self.grower, self.model, self.leaf_nodes)

    @property
    def profiles(self) -> pd.DataFrame:
        return describing.profiles(self.cases, self.model, self.leaf_nodes)

    @property
    def drivers(self) -> pd.DataFrame:
        return describing.drivers(self.cases, self.model, self.leaf_nodes)

    @cached_property
    def indicators(self) -> pd.DataFrame:
        return describing.indicators(self.cases, self.leaves.to_numpy(), self.grower.options)

    def assign(self, predictors: pd.DataFrame) -> pd.Series:
        """The leaf of each new case."""
        return pd.Series(self.model.leaf_number[self.model.route_frame(predictors)], predictors.index, name="leaf")

    def plot(self) -> "Figure":
        from stratcore.reports.tree_plots import tree_drawing

        response = self.cases.dissimilarity.response
        return tree_drawing(self.nodes, self.profiles, response.kind if response else None)


def grow_on(cases: Cases, options: TreeOptions, folds: Ints | None = None) -> Tree:
    if not len(cases.frame.columns):
        raise InputError(" ".join(["There is no predictor to split on. Give at least one.", *cases.notes]))
    grower = Grower(cases, options)
    if not grower.total > 0:
        raise InputError("All the dissimilarities are 0, so there is nothing to explain.")
    if cases.weights.sum() < 2 * grower.least:
        size = f"the cases count for only {cases.weights.sum():g} in all"
        cases.notes.append(f"No split is possible: a leaf needs {options.min_leaf:g}, and {size}. Lower --min-leaf.")
    return Tree(grower, grower.grow()[0], folds)


def grow_tree(
    dissimilarity: Dissimilarity | pd.DataFrame,
    predictors: pd.DataFrame,
    *,
    weights: PerCase = None,
    blocks: PerCase = None,
    folds: int | pd.Series = 10,
    **options: Any,
) -> Tree:
    """Explain dissimilarities by predictors, matched by ID. `options` are the fields of `TreeOptions`.

    `weights` and `blocks` are Series or names of columns. `folds` is a count, or each case's fold.
    """
    cases, assignment = join(dissimilarity, predictors, weights, blocks), None
    if isinstance(folds, pd.Series):
        assignment = pd.factorize(per_case(folds, "folds", cases.frame), sort=True)[0][None]
        folds = int(assignment.max()) + 1
    tree = grow_on(cases, TreeOptions.checked(folds=folds, **options), assignment)
    tree.medoids  # noqa: B018  (prunes and finishes the fit now, so that any error is raised here)
    return tree
