"""A stored tree's leaves as its reader asks about them: their rules, their members, and what marks them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.frames import side_by_side
from stratcore.reports.blocks import Block, Fold, Table, fixed, in_a_row, titled
from stratcore.results.tree import tables
from stratcore.store.versions import Version
from stratcore.trees.model import TreeModel

MOST_DESCRIBED = 200
_MOST_OPEN, _MOST_MEMBERS = 8, 40
_MARKS = 3  # of each kind, for a leaf
_LEAST_INDVAL = 0.25  # Dufrêne and Legendre's own
_TIED = 1e-9  # of a split's R²


def ties(runners_up: pd.DataFrame) -> pd.DataFrame:
    """The runners-up that explain just as much as the split that was made."""
    made = runners_up["r2"].where(runners_up["rank"] == 1).groupby(runners_up["node"]).transform("max")
    return runners_up[(runners_up["rank"] > 1) & ((runners_up["r2"] - made).abs() <= made * _TIED)]


@dataclass
class Leaves:
    version: Version
    nodes: pd.DataFrame
    cases: pd.DataFrame

    @cached_property
    def kind(self) -> str | None:
        """Of the response."""
        return self.version.model()["response"]

    @cached_property
    def quantity(self) -> str:
        return "steps" if self.kind == "states" else self.version.model().get("quantity") or "values"

    @cached_property
    def ties(self) -> pd.DataFrame:
        return ties(self.version.table("runners_up"))

    @cached_property
    def table(self) -> pd.DataFrame:
        """By leaf, with the `rule` merged."""
        rules = TreeModel.from_data(self.version.model()).merged_rules
        return self.nodes.dropna(subset="leaf").assign(rule=rules).set_index("leaf")

    @cached_property
    def described(self) -> pd.Index:
        return self.table["size"].nlargest(MOST_DESCRIBED).index.sort_values()

    def _means(self) -> pd.DataFrame:
        """Each variable's mean `here` and `elsewhere`. A sequence's variables are its times in each state."""
        means = tables.LEAF_PROFILES.read(self.version).dropna(subset="value")
        if self.kind == "states":
            means = (
                means.groupby(["leaf", "state"], sort=False)["value"]
                .sum()
                .rename_axis(["leaf", "variable"])
                .reset_index()
            )
        own = means["leaf"].map(self.table["weight"]).astype(float) * means.get(
            "known", pd.Series(1.0, means.index)
        ).fillna(1)
        totals = pd.DataFrame({"sum": own * means["value"], "weight": own}).groupby(means["variable"]).transform("sum")
        elsewhere = (totals["sum"] - own * means["value"]) / (totals["weight"] - own).where(lambda rest: rest > 0)
        means = means[["leaf", "variable"]].assign(
            here=means["value"], elsewhere=elsewhere.mask(elsewhere.abs() < 1e-12, 0)
        )
        return means[means["leaf"].isin(self.described)]

    @cached_property
    def marks(self) -> pd.DataFrame:
        """The variables that set each leaf apart most, then its best indicator species."""
        if self.kind in (None, "series") or len(self.table) < 2:
            return pd.DataFrame(columns=["leaf", "variable", "here", "elsewhere", "indval", "words"])
        means = self._means().merge(self.version.table("indicators", ["leaf", "variable", "indval"]), "left")
        gaps, words = means["here"] - means["elsewhere"], means["variable"]
        if self.kind == "abundances":  # so that one abundant species does not mark every leaf
            gaps = np.sqrt(means["here"].abs()) - np.sqrt(means["elsewhere"].abs())
        elif self.kind != "states":  # these have units of their own, so each counts by its part in the splits
            parts = self.version.table("drivers").groupby("variable")["share"].sum()
            words = np.where(gaps > 0, "high ", "low ") + words
            gaps = gaps.abs() / gaps.abs().groupby(means["variable"]).transform("max") * means["variable"].map(parts)
        means = means.assign(gap=gaps, words=words)
        apart = means[means["gap"] > 1e-9].sort_values("gap", ascending=False, kind="stable")
        indicating = means[means["indval"] >= _LEAST_INDVAL].sort_values("indval", ascending=False, kind="stable")
        marks = pd.concat([own.groupby("leaf").head(_MARKS) for own in (apart, indicating)])
        return marks.drop_duplicates(["leaf", "variable"]).sort_values("leaf", kind="stable")

    @cached_property
    def marked_by(self) -> pd.Series:
        first = self.marks.groupby("leaf").head(_MARKS)
        return side_by_side(first["words"].set_axis(first["leaf"]), ", ").reindex(self.table.index)

    def overview(self) -> Table:
        table = self.table.assign(marks=self.marked_by).reset_index()
        return Table(titled(table, "leaf", ("size", "Cases"), "rule", ("marks", "Marked by")))

    def _tied_on_the_way(self, node: int) -> list[str]:
        by_node, rivals, found = self.nodes.set_index("node"), self.ties.groupby("node")["condition"], []
        while pd.notna(node := by_node.at[node, "parent"]):
            if node in rivals.groups:
                made, others = by_node.at[node + 1, "condition"], " or ".join(rivals.get_group(node))
                found.append(f"The split at {made} would do as well with {others}.")
        return [" ".join(found[::-1])] * bool(found)

    def _what_marks(self, marks: pd.DataFrame) -> Table:
        what = {
            "abundances": "Taxon" if self.version.manifest["options"].get("rank") else "Species",
            "states": "State",
        }.get(self.kind or "", "Variable")
        marks = marks.assign(indval=fixed(marks["indval"], ".2f").replace("", None))
        return Table(titled(marks, ("variable", what), "here", "elsewhere", ("indval", "IndVal")))

    def folds(self) -> list[Block]:
        """One for each leaf."""
        members = (
            self.cases[self.cases["leaf"].isin(self.described)]
            .sort_values("distance", kind="stable")
            .groupby("leaf")["id"]
        )
        typical, found = tables.REPRESENTATIVES.read(self.version), list[Block]()
        typical["coverage"] = fixed(typical["coverage"], ".0%")
        for leaf, own in self.table.loc[self.described].iterrows():
            ids = [
                own["medoid"],
                *(name for name in members.get_group(leaf)[: _MOST_MEMBERS + 1] if name != own["medoid"]),
            ]
            named = in_a_row(ids[:_MOST_MEMBERS], own["size"] - _MOST_MEMBERS)
            blocks: list[Block] = [
                *(self._tied_on_the_way(own["node"]) if len(self.ties) else []),
                self._what_marks(self.marks[self.marks["leaf"] == leaf]),
                Table(
                    titled(
                        typical[typical["leaf"] == leaf], ("sequence", "Typical sequence"), ("id", "Case"), "coverage"
                    )
                ),
                f"Members, the most typical first: {named}.",
            ]
            title = f"Leaf {leaf}, {counted(own['size'], 'case')}: {own['rule']}"
            found.append(Fold(title, blocks, len(self.described) <= _MOST_OPEN))
        return [" ".join(self._how_to_read()), *found]

    def _how_to_read(self) -> list[str]:
        notes = {
            f"The tables give mean {self.quantity} in the leaf and in all the others.": len(self.marks) > 0,
            "IndVal is high for a species that is in most of the leaf's cases and in few others. It has no p, "
            "since the leaves were made from the same species.": self.marks["indval"].notna().any(),
            "A sequence has each spell's state and length, and covers the share of the leaf that is near it and near "
            "none before it.": self.kind == "states" and "representatives.parquet" in self.version.file_names,
            "Categories of the response are not shown, and may be what sets a leaf apart.": self.kind == "mixed",
            f"These are the {MOST_DESCRIBED} largest of {len(self.table):,} leaves.": len(self.table) > MOST_DESCRIBED,
            "Find a case lists all members.": self.table["size"].max() > _MOST_MEMBERS,
        }
        return [note for note, applies in notes.items() if applies]
