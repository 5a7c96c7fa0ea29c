"""The report on a tree."""

from functools import partial

import pandas as pd

from stratcore.errors import counted
from stratcore.reports import tree_plots
from stratcore.reports.blocks import Block, Picture, Report, Search, Section, Table, fixed, in_a_row, number, titled
from stratcore.reports.figures import bars
from stratcore.results.changes import movement_section
from stratcore.results.fitted import design_in_words, measure_in_words
from stratcore.results.permanova import dispersion_table, tests_table
from stratcore.results.tree.tables import CURVE, FOREST_BESIDE, REPRESENTATIVES, STATE_TIMES
from stratcore.store.versions import Version
from stratcore.trees.options import TreeOptions

_EXPLAINING = ("There are only", "Samples' totals", "No split")  # the notes that say why there is no split
_MOST_STATES = 12
_LEAST_INDVAL = 0.25  # Dufrêne and Legendre's own


def _splits(version: Version, nodes: pd.DataFrame) -> pd.DataFrame:
    splits = nodes.dropna(subset="predictor").nlargest(30, "r2").sort_values("node").set_index("node")
    others = version.table("runners_up").query("rank in (2, 3)")
    with_r2 = others["condition"] + " (" + fixed(others["r2"]).astype("str") + ")"
    others = with_r2.groupby(others["node"]).agg("; ".join)
    drivers = version.table("drivers").groupby("node").head(3)
    means = drivers[["variable", "left_mean", "right_mean"]].to_numpy()
    texts = [f"{name} ({number(left)} against {number(right)})" for name, left, right in means]
    table = {
        "Split": nodes.set_index("node")["condition"].shift(-1),
        "Cases": splits["size"],
        "R²": fixed(splits["r2"]),
        "p": splits["p"],
        "Driven by": pd.Series(texts, drivers["node"], "str").groupby(level=0).agg("; ".join),
        "Runners-up": others,
    }
    return pd.DataFrame(table, splits.index).dropna(axis=1, how="all")


def _indicators(version: Version) -> list[Block]:
    found = version.table("indicators")
    clear = found[found["indval"] >= _LEAST_INDVAL].groupby("leaf").head(5)
    clear = clear.assign(**{key: fixed(clear[key], ".2f") for key in ("indval", "specificity", "fidelity")})
    table = titled(clear, "leaf", ("variable", "Species"), ("indval", "IndVal"), "specificity", "fidelity")
    caption = (
        f"Up to five for each leaf, by their {_quantity(version)}. They describe the leaves, and have no p, since the "
        "leaves were made from the same species."
    )
    shown: Block = Table(table, caption, 60) if len(clear) else f"No species reaches an IndVal of {_LEAST_INDVAL}."
    return [shown] if len(found) else []


def _typical(version: Version) -> list[Block]:
    found, times = REPRESENTATIVES.read(version), STATE_TIMES.read(version)
    if found.empty:
        return []
    found = found.assign(coverage=fixed(found["coverage"], ".0%"))
    near = "Each spell's state and length. Coverage is the share of the leaf that is near it, and near none before it."
    means = times.pivot(index="leaf", columns="state", values="mean_time")[times["state"].unique()]
    which = "each state" if means.shape[1] <= _MOST_STATES else f"the {_MOST_STATES} commonest states"
    means = means.loc[:, means.sum().rank(ascending=False, method="first") <= _MOST_STATES]
    return [
        Table(titled(found, "leaf", ("id", "Case"), "coverage", "sequence"), near, 60),
        Table(means.rename_axis("Leaf").reset_index(allow_duplicates=True), f"Mean steps in {which}."),
    ]


def _quantity(version: Version) -> str:
    return version.model().get("quantity") or "values"


def _tests(version: Version) -> list[Block]:
    baselines = version.table("baselines")
    best = baselines[baselines["best"].astype(bool)]
    best = best.assign(r2=fixed(best["held_out_r2"]), error=fixed(best["standard_error"]))
    caption = "On the same folds. Clusters and MDS are shown at their best size, which favours them."
    return [
        tests_table(version),
        Table(titled(best, "method", "size", ("r2", "Held-out R²"), ("error", "Standard error")), caption),
    ]


def _beside_others(version: Version, chosen: pd.Series, cases: int) -> list[str]:
    """The held-out R² beside that of random folds, and that of a forest."""
    sentences, held_out = [], 1 - chosen["held_out_error"]
    if pd.notna(chosen["random_error"]):
        sentences.append(f"That is for whole regions held out. On random folds it is {1 - chosen['random_error']:.3f}.")
    for forest in FOREST_BESIDE.read(version).itertuples():
        whose = "A forest" + f" of {forest.cases:,} of the cases" * bool(forest.cases < cases)
        more = f"{forest.held_out_r2 - held_out:.3f} more" if forest.held_out_r2 > max(held_out, 0) else "no more"
        sentences.append(f"{whose} explains {more} of what is held out: {forest.held_out_r2:.3f}.")
    return sentences


def _details(version: Version, nodes: pd.DataFrame, leaves: pd.DataFrame, curve: pd.DataFrame) -> list[Section]:
    importance = version.table("importance").head(20)
    draw_parts = partial(bars, list(importance["predictor"]), importance["importance"].to_numpy(), "R² added")
    parts = Picture("importance", draw_parts, "The part of R² that each predictor's splits bring.")
    errors = "Error on the cases that the tree was grown on, and on cases held out."
    scaling = "Classical scaling of up to 1,000 cases, marked by leaf."
    means = f"Means of {_quantity(version)} are for cases that meet the condition, then the rest. Runners-up have R²."
    cases = titled(leaves, ("id", "Case"), "leaf", ("distance", "Distance to the leaf's centre"))
    return [
        ("Size of the tree", [Picture("curve", partial(tree_plots.error_curve, curve), errors)]),
        ("The cases", [Picture("ordination", partial(tree_plots.ordination, leaves), scaling)]),
        ("Splits", [parts, Table(_splits(version, nodes), means)] if len(nodes) > 1 else []),
        ("Indicator species", _indicators(version)),
        ("Typical sequences", _typical(version)),
        ("Spread", [dispersion_table(version)]),
        movement_section(version),
        ("Find a case", [Search(cases, "leaves.parquet")]),
    ]


def _method(version: Version) -> str:
    recorded, columns = version.manifest["options"], version.manifest["columns"]
    options = TreeOptions.among(recorded)
    pruned = "It was pruned by cost-complexity to"
    sizing = {
        "1se": f"{pruned} the smallest size within one standard error of the least cross-validated error.",
        "min": f"{pruned} the size with the least cross-validated error.",
        "permutation": f"A node was split only if {options.permutations:,} permutations of the whole search gave "
        f"p ≤ {options.alpha:g}.",
        "none": "It was not pruned.",
    }[options.prune]
    if options.leaves:
        sizing = f"{pruned} at most {options.leaves} leaves."
    fairly = " Each predictor's gain was taken less that of noise with as many splits." * options.is_cross_validated
    axes = columns.get("coordinates", [])
    spatial = f", whose folds were regions by k-means on {in_a_row(axes)}" * bool(axes)
    return (
        f"A binary tree was grown on {measure_in_words(version)}, with the mean squared dissimilarity as impurity "
        f"(Piccarreta 2010) and CART's search, at least {options.min_leaf:g} cases a leaf and at most "
        f"{options.max_depth} splits deep.{fairly}{design_in_words(version)} {sizing} Held-out R² is from "
        f"{options.folds}-fold cross-validation{spatial}."
    )


def tree_report(version: Version) -> Report:
    nodes, leaves, curve = version.table("nodes"), version.table("leaves"), CURVE.read(version)
    tips, chosen = nodes.dropna(subset="leaf"), curve[curve["chosen"]].iloc[0]
    cases, r2, held_out = (counted(nodes["size"].iloc[0], "case"), 1 - chosen["error"], 1 - chosen["held_out_error"])
    if len(tips) == 1:
        why = "no split clearly predicts held-out cases better than none"
        why = "no split was possible or significant" if len(curve) == 1 else why
        finding = [f"The tree of {cases} has no split: {why}."]
        finding += [note for note in version.table("notes")["note"] if note.startswith(_EXPLAINING)]
    else:
        used = list(nodes.groupby("predictor")["r2"].sum().sort_values(ascending=False).index)
        finding = [
            f"{cases} fall into {len(tips):,} leaves by {in_a_row(used[:5], len(used) - 5)}.",
            f"The first split is on {nodes['predictor'].iloc[0]}.",
        ]
    shares = f"{r2:.3f} on the cases it was grown on and {held_out:.3f} on cases held out"
    finding.append(f"R², the share of variation explained, is {shares}.")
    finding += ["Below 0 means no better than the overall mean."] * bool(held_out < 0)
    finding += _beside_others(version, chosen, nodes["size"].iloc[0])
    unplaced = leaves.dropna(subset="reason")
    finding += [f"{counted(len(unplaced), 'case')} took no part, for the reasons below."] * bool(len(unplaced))
    caption = "Follow the conditions from the left."
    if len(tips) > tree_plots.MOST_LEAVES_DRAWN:
        caption += f" The {tree_plots.MOST_LEAVES_DRAWN} main branches are drawn."
    draw = partial(
        tree_plots.tree_drawing, nodes, version.table("leaf_profiles"), version.model()["response"], _quantity(version)
    )
    return Report(
        "Tree",
        finding,
        [Table(titled(tips, "leaf", ("size", "Cases"), "medoid", "spread", "rule")), *_tests(version)],
        lambda: _details(version, nodes, leaves, curve),
        _method(version),
        Picture("tree", draw, caption),
        excluded=lambda: titled(unplaced, ("id", "Case"), "reason"),
    )
