"""The report on a tree: what its groups are, who is in them, and what marks them."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from stratcore.errors import counted
from stratcore.reports import tree_plots
from stratcore.reports.blocks import (
    Block,
    Field,
    Picture,
    Report,
    Search,
    Section,
    Table,
    fixed,
    in_a_row,
    number,
    titled,
)
from stratcore.reports.figures import bars
from stratcore.reports.tree_drawing import MOST_LEAVES_DRAWN, tree_drawing
from stratcore.results import differences
from stratcore.results.changes import movement_section
from stratcore.results.fitted import design_in_words, measure_in_words
from stratcore.results.permanova import dispersion_table, tests_table
from stratcore.results.tree.leaves import Leaves
from stratcore.results.tree.tables import BASELINES, CURVE, FOREST_BESIDE
from stratcore.store.versions import Version
from stratcore.trees.options import TreeOptions

_EXPLAINING = ("There are only", "Samples' totals", "No split")  # the notes that say why there is no split
_RIVALS = {
    "clusters + multinomial": "clusters with a multinomial model",
    "MDS + linear": "MDS with a linear model",
    "forest": "a forest",
}


def _splits(leaves: Leaves) -> pd.DataFrame:
    version, nodes = leaves.version, leaves.nodes
    splits = nodes.dropna(subset="predictor").nlargest(200, "r2").sort_values("node").set_index("node")
    others = version.table("runners_up").drop(leaves.ties.index).query("rank > 1").groupby("node").head(2)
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
        "As good": leaves.ties.groupby("node")["condition"].agg("; ".join),
        "Runners-up": others,
    }
    return pd.DataFrame(table, splits.index).dropna(axis=1, how="all")


def _against_baselines(version: Version) -> tuple[list[str], Table]:
    best = BASELINES.read(version).query("best == True").set_index("method")
    if best.empty:
        return [], Table(best)
    gaps, degrees = best["held_out_r2"] - best["held_out_r2"]["tree"], best["units"].fillna(2).iloc[0] - 1
    gains = differences.intervals(gaps, best["gain_error"], degrees, is_picked=False)
    each = differences.as_text(gains, "+.3f").drop("tree")
    table = best.assign(r2=fixed(best["held_out_r2"]), error=fixed(best["standard_error"]), gain=each).reset_index()
    columns = ("r2", "Held-out R²"), ("error", "Standard error"), ("gain", "Beside the tree, 95% interval")
    caption = "On the same folds. Clusters and MDS are shown at their best size, which favours them."
    shown, rivals = Table(titled(table, "method", "size", *columns), caption), gains.drop("tree")[::-1]
    if best["gain_error"].isna().all():
        return ["This version stores no uncertainty for its differences from other methods."], shown

    def named(chosen: pd.Series) -> str:
        return in_a_row([f"{_RIVALS[name]} at {each[name]}" for name in rivals.index[chosen]])

    outcomes = {
        "On held-out R², with 95% intervals, the tree is clearly beaten by {}.": rivals["is_clear"]
        & (rivals["gap"] > 0),
        "Clearly behind the tree: {}.": rivals["is_clear"] & (rivals["gap"] < 0),
        "Within noise of the tree: {}.": ~rivals["is_clear"],
    }
    return [words.format(named(chosen)) for words, chosen in outcomes.items() if chosen.any()], shown


def _beside_a_forest(version: Version, chosen: pd.Series, cases: int) -> list[str]:
    sentences = []
    for forest in FOREST_BESIDE.read(version).itertuples():
        whose = "A forest" + f" of {forest.cases:,} of the cases" * bool(forest.cases < cases)
        error = f"The tree's has a standard error of {chosen['standard_error']:.3f}"
        sentences.append(
            f"{whose} has a held-out R² of {forest.held_out_r2:.3f}. {error}; stratcore compare tests the difference."
        )
    return sentences


def _finder(leaves: Leaves) -> Search:
    cases = leaves.cases.sort_values(["leaf", "distance"], kind="stable")
    more = {"rule": cases["leaf"].map(leaves.table["rule"]), "marks": cases["leaf"].map(leaves.marked_by)}
    return Search(
        titled(cases, ("id", "Case"), "leaf", ("distance", "Distance to the leaf's centre")),
        "Open a case for its leaf's rule.",
        stored_as="leaves.parquet",
        filters=["Leaf"],
        unlisted=pd.DataFrame(more | {"reason": cases["reason"]}),
        opens=[
            ["It is in leaf ", Field("Leaf"), ": ", Field("rule"), "."],
            ["That leaf is marked by ", Field("marks"), "."],
            ["It took no part: ", Field("reason"), "."],
        ],
    )


def _details(leaves: Leaves, curve: pd.DataFrame) -> list[Section]:
    version = leaves.version
    importance = version.table("importance").head(20)
    draw_parts = partial(bars, list(importance["predictor"]), importance["importance"].to_numpy(), "R² added")
    tied = list(leaves.ties["predictor"].unique())
    credit = f" Where they tied with the chosen one, {in_a_row(tied[:8], len(tied) - 8)} got no credit." * bool(tied)
    parts = Picture("importance", draw_parts, f"The part of R² that each predictor's splits bring.{credit}")
    errors = "Error on the cases that the tree was grown on, and on cases held out."
    scaling = "Classical scaling of up to 1,000 cases, marked by leaf."
    means = f"Mean {leaves.quantity} are for cases that meet the condition, then the rest. Runners-up have R²."
    return [
        ("The leaves", leaves.folds()),
        ("Find a case", [_finder(leaves)]),
        movement_section(version),
        ("Splits", [parts, Table(_splits(leaves), means)] if len(leaves.nodes) > 1 else []),
        ("Size of the tree", [Picture("curve", partial(tree_plots.error_curve, curve), errors)]),
        ("The cases", [Picture("ordination", partial(tree_plots.ordination, leaves.cases), scaling)]),
        ("Spread", [dispersion_table(version)]),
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


def _first_split(leaves: Leaves) -> str:
    tied = list(leaves.ties["predictor"][leaves.ties["node"] == 1])
    split = f"The first split sets apart the {leaves.nodes['size'].iloc[1]:,} where {leaves.nodes['condition'].iloc[1]}"
    split += f" ({' or '.join(tied)} would do as well)" * bool(tied)
    drivers = leaves.version.table("drivers").query("node == 1").head(4) if leaves.kind != "series" else None
    if drivers is None or drivers.empty:
        return f"{split}."
    more, is_left = "more time in" if leaves.kind == "states" else "more", drivers["left_mean"] > drivers["right_mean"]
    sides = {"they have": drivers["variable"][is_left], "the others have": drivers["variable"][~is_left]}
    return f"{split}: {', and '.join(f'{who} {more} {in_a_row(list(own))}' for who, own in sides.items() if len(own))}."


def tree_report(version: Version) -> Report:
    nodes, curve = version.table("nodes"), CURVE.read(version)
    leaves, chosen = Leaves(version, nodes, version.table("leaves")), curve[curve["chosen"]].iloc[0]
    count, r2, held_out = nodes["size"].iloc[0], 1 - chosen["error"], 1 - chosen["held_out_error"]
    shares = f"{r2:.3f} on the cases it was grown on and {held_out:.3f} on cases held out"
    explained, context = f"R², the share of variation explained, is {shares}.", []
    if len(nodes) == 1:
        why = "no split clearly predicts held-out cases better than none"
        why = "no split was possible or significant" if len(curve) == 1 else why
        options = TreeOptions.among(version.manifest["options"])
        why = "its options allow none" if options.leaves == 1 or not options.max_depth else why
        finding = [f"The tree of {counted(count, 'case')} has no split: {why}."]
        finding += [note for note in version.table("notes")["note"] if note.startswith(_EXPLAINING)]
        context.append(explained)
    else:
        used = list(nodes.groupby("predictor")["r2"].sum().sort_values(ascending=False).index)
        groups = f"{len(leaves.table):,} groups, the tree's leaves, by {in_a_row(used[:5], len(used) - 5)}"
        finding = [f"{counted(count, 'case')} fall into {groups}.", _first_split(leaves), explained]
    context += ["An R² below 0 means no better than the overall mean."] * bool(held_out < 0)
    if pd.notna(chosen["random_error"]):
        context.append(f"Whole regions were held out. On random folds, R² is {1 - chosen['random_error']:.3f}.")
    compared, baselines = _against_baselines(version)
    if compared:  # then that was the question
        finding, context = compared, finding + context
    else:
        context += _beside_a_forest(version, chosen, count)
    unplaced = leaves.cases.dropna(subset="reason")
    context += [f"{counted(len(unplaced), 'case')} took no part, for the reasons below."] * bool(len(unplaced))
    caption = "Follow the conditions from the left." if len(nodes) > 1 else "All the cases, as one leaf."
    caption += " Predictors in italics would make the next fork as well." * bool(len(leaves.ties))
    if len(leaves.table) > MOST_LEAVES_DRAWN:
        caption += f" The {MOST_LEAVES_DRAWN} main branches are drawn, and the table has every leaf."

    def draw() -> Figure:
        return tree_drawing(nodes, leaves.ties, version.table("leaf_profiles"), leaves.kind, leaves.quantity)

    overview: list[Block] = [baselines, leaves.overview(), tests_table(version)]
    return Report(
        "Tree",
        finding,
        overview,
        lambda: _details(leaves, curve),
        _method(version),
        Picture("tree", draw, caption),
        excluded=lambda: titled(unplaced, ("id", "Case"), "reason"),
        context=context,
    )
