"""What `grow_tree` returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.results.fitted import Predicting
from stratcore.results.kind import Output
from stratcore.results.permanova import DISPERSION, PERMANOVA, Permdisp, tables_of_tests
from stratcore.results.tree import tables
from stratcore.results.tree.leaves import ties
from stratcore.trees import describing, pruning
from stratcore.trees.dispersion import dispersion_of
from stratcore.trees.forests import forest_beside_a_tree
from stratcore.trees.geometry import Mixes
from stratcore.trees.permanova import Tests
from stratcore.trees.representatives import representatives, state_times
from stratcore.trees.stages import Grown, Validation, cross_validate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tree(Predicting):
    """A tree and the cases it was grown on. Series are indexed by ID; leaves count from 1, left to right."""

    def __init__(
        self,
        grown: Grown,
        validation: Validation | None,
        tests: Sequence[Tests] = (),
        baselines: pd.DataFrame | None = None,
    ) -> None:
        self.grown, self._validation, self._tests, self.baselines = grown, validation, list(tests), baselines
        self.grower, self.cases, self.options = grown.grower, grown.grower.cases, grown.grower.options
        self.notes = grown.notes + [note for test in tests for note in test.notes]
        self.model = grown.unpruned
        if self.options.prune != "none" or self.options.leaves:
            self.model = self.model.keeping(
                pruning.collapse_penalties(self.model) > grown.path["penalty"][self._chosen]
            )
        self.leaf_nodes = self.model.route(self.grower.design.values)

    @cached_property
    def _chosen(self) -> int:
        return pruning.chosen_row(self._validation.curve if self._validation else self.grown.path, self.grower.options)

    @property
    def validation(self) -> Validation:
        self._validation = self._validation or cross_validate(self.grown)
        return self._validation

    @property
    def curve(self) -> pd.DataFrame:
        """Resubstitution and held-out error of each size, as shares of the total sum of squares."""
        return self.validation.curve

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
    def _forest(self) -> tuple[float, int]:
        return forest_beside_a_tree(self.cases, self.grower.options.seed)[1:]

    @property
    def forest_r2(self) -> float:
        """What a small forest of the same predictors explains, out of bag."""
        return self._forest[0]

    @cached_property
    def _centres(self) -> tuple[Floats, Ints]:
        """Each case's squared distance to its leaf's centre, and each leaf's nearest case."""
        leaf = self.model.leaf_number[self.leaf_nodes] - 1
        squared = self.grower.geometry.from_group_centres(leaf)
        least, farthest = np.full(leaf.max() + 1, np.inf), np.zeros(leaf.max() + 1)
        np.minimum.at(least, leaf, squared)
        np.maximum.at(farthest, leaf, np.abs(squared))
        nearest = np.flatnonzero(squared <= (least + 1e-10 * farthest)[leaf])  # ties on paper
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
        """The ID of the case nearest each leaf's centre."""
        return self._by_leaf(self.cases.ids[self._centres[1]], "medoid")

    @property
    def rules(self) -> pd.Series:
        return self._by_leaf([self.model.rules[node] for node in np.flatnonzero(self.model.is_leaf)], "rule")

    @property
    def nodes(self) -> pd.DataFrame:
        model = self.model
        leaf = pd.Series(model.leaf_number).where(model.is_leaf).astype("Int64")
        counts = np.append(0, np.cumsum(np.bincount(self.leaf_nodes, minlength=len(leaf))))
        used = [model.predictors[split.predictor] if split else None for split in model.splits]
        numeric = [bool(predictor and predictor.kind in ("numeric", "date")) for predictor in used]
        columns = {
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
            "predictor": [predictor and predictor.name for predictor in used],
            "threshold": pd.Series([split and split.threshold for split in model.splits], dtype=float).where(numeric),
            "r2": np.where(model.is_leaf, np.nan, model.gain / self.grower.total),
            "p": model.p,
        }
        return pd.DataFrame(columns)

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
        """Each leaf's mean of each variable, or its share in each state at each time."""
        return describing.profiles(self.cases, self.model, self.leaf_nodes)

    @property
    def drivers(self) -> pd.DataFrame:
        """The species or states that differ most between the two sides of each split."""
        return describing.drivers(self.cases, self.model, self.leaf_nodes)

    @cached_property
    def indicators(self) -> pd.DataFrame:
        return describing.indicators(self.cases, self.leaves.to_numpy())

    @property
    def representatives(self) -> pd.DataFrame:
        """A few sequences for each leaf, each with the share of the leaf that is near it."""
        return representatives(self.cases, self.leaves.to_numpy())

    @property
    def state_times(self) -> pd.DataFrame:
        """Each leaf's mean time in each state."""
        return state_times(self.cases, self.leaves.to_numpy())

    @cached_property
    def _spreads(self) -> pd.DataFrame:
        return dispersion_of(self.cases, self.leaves, self.grower.options)

    @property
    def dispersion(self) -> Permdisp:
        """Whether the leaves differ in spread."""
        return Permdisp(self._spreads)

    def assign(self, predictors: pd.DataFrame) -> pd.Series:
        """The leaf of each new case."""
        leaves = self.model.leaf_number[self.model.route(self.model.encode(predictors))]
        return pd.Series(leaves, predictors.index, name="leaf")

    def _expect(self, predictors: pd.DataFrame) -> tuple[Mixes, Ints]:
        return self.model.expectation(self.leaf_nodes, self.cases.weights)(predictors)

    def _held_out_distances(self) -> Floats:
        return np.sqrt(self.validation.errors.clip(0))

    def plot(self) -> "Figure":
        """The tree, with each leaf's profile."""
        from stratcore.reports.tree_drawing import tree_drawing

        measured = self._measured()
        return tree_drawing(
            self.nodes, ties(self.runners_up), self.profiles, measured["response"], measured["quantity"]
        )

    def _every_case(self) -> pd.DataFrame:
        axes, squared = describing.ordination(self.cases), self.squared_distances
        table = pd.concat([self.leaves, self.leaves.map(self.medoids.astype("str")).rename("medoid"), squared], axis=1)
        table = table.assign(distance=np.sqrt(squared.clip(0)), held_out_distance=self._held_out_distances())
        return self._with_those_left_out(table.assign(axis_1=axes[:, 0], axis_2=axes[:, 1]))

    def output(self) -> Output:
        tests = tables_of_tests(self._tests)
        rows = {
            tables.LEAVES: self._every_case(),
            tables.NODES: self.nodes,
            tables.CURVE: self.curve,
            tables.IMPORTANCE: self.importance.reset_index(),
            tables.RUNNERS_UP: self.runners_up,
            tables.LEAF_PROFILES: self.profiles,
            tables.DRIVERS: self.drivers,
            tables.INDICATORS: self.indicators,
            tables.REPRESENTATIVES: self.representatives,
            tables.STATE_TIMES: times.stack().reset_index(name="mean_time") if len(times := self.state_times) else [],
            PERMANOVA: tests[PERMANOVA],
            DISPERSION: tests[DISPERSION] + ([self._spreads] if self.model.used else []),
            tables.FOREST_BESIDE: pd.DataFrame([self._forest], columns=["held_out_r2", "cases"]),
            tables.BASELINES: [] if self.baselines is None else self.baselines,
        }
        model = self.model.to_data() | self._measured()
        return Output("tree", rows, [(None, note) for note in self.notes], model)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        held_out = "" if self._validation is None else f", and {self.held_out_r2:.3f} held out"
        table = pd.DataFrame({"cases": self.leaves.value_counts().sort_index(), "rule": self.model.merged_rules})
        return f"Tree with R² {self.r2:.3f}{held_out}", table
