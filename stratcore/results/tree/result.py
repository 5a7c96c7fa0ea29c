"""What `grow_tree` returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.results.kind import Output
from stratcore.results.result import Result
from stratcore.results.tree import tables
from stratcore.rules import Cells, Rows, enforce
from stratcore.trees import describing, pruning
from stratcore.trees.permanova import Permanova
from stratcore.trees.stages import Grown, cross_validate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tree(Result):
    """A tree and the cases it was grown on. Series are indexed by ID; leaves count from 1, left to right."""

    def __init__(
        self,
        grown: Grown,
        curve: pd.DataFrame | None,
        tests: Sequence[Permanova] = (),
        baselines: pd.DataFrame | None = None,
    ) -> None:
        self.grown, self._curve, self._tests, self.baselines = grown, curve, tests, baselines
        self.grower, self.cases, self.notes = grown.grower, grown.grower.cases, grown.notes
        self._chosen = pruning.chosen_row(grown.path if curve is None else curve, self.grower.options)
        kept = pruning.collapse_penalties(grown.unpruned) > grown.path["penalty"][self._chosen]
        self.model = grown.unpruned.keeping(kept)
        self.leaf_nodes = self.model.route(self.grower.design.values)

    @property
    def curve(self) -> pd.DataFrame:
        """Resubstitution and held-out error of each size, as shares of the total sum of squares."""
        if self._curve is None:
            self._curve = cross_validate(self.grown)
        return self._curve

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
        return describing.indicators(self.cases, self.leaves.to_numpy(), self.grower.options)

    def assign(self, predictors: pd.DataFrame) -> pd.Series:
        """The leaf of each new case."""
        values, used = self.model.encode(predictors), self.model.used
        enforce([Cells(Rows(predictors.index), [self.model.predictors[j].name for j in used], values[used].T).finite()])
        return pd.Series(self.model.leaf_number[self.model.route(values)], predictors.index, name="leaf")

    @property
    def _response_kind(self) -> str | None:
        return variables.kind if (variables := self.cases.dissimilarity.variables) else None

    def plot(self) -> "Figure":
        """The tree, with each leaf's profile."""
        from stratcore.reports.tree_plots import tree_drawing

        return tree_drawing(self.nodes, self.profiles, self._response_kind)

    def _every_case(self) -> pd.DataFrame:
        """Those of the response, then those that only the predictors have."""
        axes, squared = describing.ordination(self.cases), self.squared_distances
        table = pd.concat([self.leaves, self.leaves.map(self.medoids.astype("str")).rename("medoid"), squared], axis=1)
        table = table.assign(distance=np.sqrt(squared.clip(0)), axis_1=axes[:, 0], axis_2=axes[:, 1], reason=None)
        table.index, responded = table.index.astype("str"), self.cases.responded.astype("str")
        described = self.cases.predictors.rows.ids.astype("str")
        if not (len(table) == len(responded) == len(described)):
            ids = responded.append(described.difference(responded, sort=False))
            absent = [~ids.isin(responded), ~ids.isin(described)]
            reasons = np.select(absent, ["no response", "no predictors"], "its weight is 0")
            table = table.reindex(ids).assign(reason=pd.Series(reasons, ids).mask(ids.isin(table.index)))
        return table.reset_index(names="id")

    def output(self) -> Output:
        rows = {
            tables.LEAVES: self._every_case(),
            tables.NODES: self.nodes,
            tables.CURVE: self.curve,
            tables.IMPORTANCE: self.importance.reset_index(),
            tables.RUNNERS_UP: self.runners_up,
            tables.LEAF_PROFILES: self.profiles,
            tables.DRIVERS: self.drivers,
            tables.INDICATORS: self.indicators,
            tables.PERMANOVA: [pd.DataFrame([test]) for test in self._tests],
            tables.BASELINES: [] if self.baselines is None else self.baselines,
        }
        model = self.model.to_data() | {"response": self._response_kind}
        return Output("tree", rows, [(None, note) for note in self.notes], model)

    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        response, roles = self.cases.dissimilarity.response, self.cases.predictors.roles
        columns = {role: [str(roles[f"{role}s"].name)] if f"{role}s" in roles else [] for role in ("weight", "block")}
        options = self.grower.options.in_effect()
        return (response.options.in_effect() | options, columns | {"response": []}) if response else (options, columns)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        held_out = "" if self._curve is None else f", and {self.held_out_r2:.3f} held out"
        table = pd.DataFrame({"cases": self.leaves.value_counts().sort_index(), "rule": self.rules})
        return f"Tree with R² {self.r2:.3f}{held_out}", table
