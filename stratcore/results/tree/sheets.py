"""A stored tree as the sheets of a workbook for people."""

import pandas as pd

from stratcore.reports.blocks import Sheet, titled
from stratcore.results.kind import Tables
from stratcore.results.tree import tables
from stratcore.results.tree.leaves import Leaves
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import Version


def tree_sheets(version: Version, changes: Tables) -> list[Sheet]:
    nodes, cases = tables.NODES.read(version), tables.LEAVES.read(version)
    described = Leaves(version, nodes, cases)
    leaves, splits = (
        described.table.assign(marks=described.marked_by).reset_index(),
        nodes.assign(left=nodes["condition"].shift(-1)).dropna(subset="predictor"),
    )
    cases = cases.assign(rule=cases["leaf"].map(leaves.set_index("leaf")["rule"])).sort_values(["leaf", "distance"])
    listed = titled(
        cases, ("id", "ID"), "leaf", "rule", ("distance", "Distance to the leaf's centre"), ("reason", "Note")
    )
    if version.manifest["inputs"]:
        ingested = read_inputs(version)
        predictors = ingested.frame("predictors", ingested.facts.columns["predictors"])
        listed = pd.concat([listed, predictors.reindex(cases["id"]).set_axis(cases.index)], axis=1)
    typical = tables.INDICATORS.read(version).sort_values(["leaf", "indval"], ascending=[True, False])
    moves = changes[tables.LEAF_CHANGES]
    return [
        Sheet("Cases", listed),
        Sheet(
            "Leaves",
            titled(
                leaves,
                "leaf",
                "rule",
                ("size", "Cases"),
                ("marks", "Marked by"),
                ("medoid", "Most typical case"),
                "spread",
            ),
        ),
        Sheet("Changes", titled(moves, ("id", "ID"), "change", ("previous_leaf", "From"), ("leaf", "To"), "cause")),
        Sheet(
            "Splits", titled(splits, ("rule", "Among"), ("left", "Split"), ("size", "Cases"), ("r2", "R²"), ("p", "p"))
        ),
        Sheet("Predictors", titled(tables.IMPORTANCE.read(version), "predictor", ("importance", "Part of R²"))),
        Sheet(
            "Indicators",
            titled(typical, "leaf", ("variable", "Species"), ("indval", "IndVal"), "specificity", "fidelity"),
        ),
        Sheet("Sequences", titled(tables.REPRESENTATIVES.read(version), "leaf", ("id", "ID"), "sequence", "coverage")),
    ]
