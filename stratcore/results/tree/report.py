"""The report on a tree."""

from functools import partial

import pandas as pd

from stratcore.dissimilarities.options import MeasureOptions
from stratcore.errors import counted
from stratcore.reports import tree_plots
from stratcore.reports.blocks import Block, Picture, Report, Search, Section, Table, fixed, in_a_row, number, titled
from stratcore.reports.figures import bars
from stratcore.results.changes import movement_section
from stratcore.store.versions import Version
from stratcore.trees.options import TreeOptions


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
    clear = found[found["adjusted_p"] <= 0.05].groupby("leaf").head(5)
    clear = clear.assign(indval=fixed(clear["indval"], ".2f"), adjusted_p=fixed(clear["adjusted_p"]))
    table = titled(clear, "leaf", ("variable", "Species"), ("indval", "IndVal"), ("adjusted_p", "Adjusted p"))
    caption = (
        "Up to five for each leaf, with adjusted p of 0.05 or less. The leaves were made from the same species, "
        "so these p describe and do not test."
    )
    shown: Block = Table(table, caption, 60) if len(clear) else "No species reaches an adjusted p of 0.05."
    return [shown] if len(found) else []


def _tests(version: Version) -> list[Block]:
    tests, baselines = version.table("permanova"), version.table("baselines")
    best = baselines[baselines["best"].astype(bool)]
    tests = tests.assign(r2=fixed(tests["r2"]))
    best = best.assign(r2=fixed(best["held_out_r2"]), error=fixed(best["standard_error"]))
    caption = "On the same folds. Each baseline is shown at its best number of clusters or axes, which favours it."
    return [
        Table(
            titled(tests, ("grouping", "PERMANOVA of"), "groups", ("pseudo_f", "Pseudo-F"), ("r2", "R²"), ("p", "p"))
        ),
        Table(titled(best, "method", "size", ("r2", "Held-out R²"), ("error", "Standard error")), caption),
    ]


def _details(version: Version, nodes: pd.DataFrame, leaves: pd.DataFrame, curve: pd.DataFrame) -> list[Section]:
    importance = version.table("importance").head(20)
    draw_parts = partial(bars, list(importance["predictor"]), importance["importance"].to_numpy(), "R² added")
    parts = Picture("importance", draw_parts, "The part of R² that each predictor's splits bring.")
    errors = "Error on the cases that the tree was grown on, and on cases held out."
    scaling = "Classical scaling of up to 1,000 cases, marked by leaf."
    means = "Means are for the cases that meet the condition against the rest. Runners-up have their R²."
    cases = titled(leaves, ("id", "Case"), "leaf", ("distance", "Distance to the leaf's centre"))
    return [
        ("Size of the tree", [Picture("curve", partial(tree_plots.error_curve, curve), errors)]),
        ("The cases", [Picture("ordination", partial(tree_plots.ordination, leaves), scaling)]),
        ("Splits", [parts, Table(_splits(version, nodes), means)] if len(nodes) > 1 else []),
        ("Indicator species", _indicators(version)),
        movement_section(version),
        ("Find a case", [Search(cases, "leaves.parquet")]),
    ]


def _measure(options: MeasureOptions) -> str:
    settings = options.in_effect() | {"costs": options.costs and "as supplied"}
    taken = [key for key in options.measure.options if settings.get(key) not in (None, "", "none")]
    changed = [f"{key} {settings[key]}" for key in taken]
    return options.measure.about + (f" ({', '.join(changed).replace('_', ' ')})" if changed else "")


def _method(version: Version) -> str:
    recorded, columns = version.manifest["options"], version.manifest["columns"]
    options = TreeOptions.among(recorded)
    measure = _measure(MeasureOptions.among(recorded)) if "response" in columns else "the supplied dissimilarities"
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
    weighted = "".join(f" Cases were weighted by {name}." for name in columns["weight"])
    blocked = "".join(f", keeping each {name} together" for name in columns["block"])
    return (
        f"A binary tree was grown on {measure}, with the mean squared dissimilarity as impurity (Piccarreta 2010) and "
        f"CART's search, at least {options.min_leaf:g} cases a leaf and at most {options.max_depth} splits "
        f"deep.{weighted} {sizing} Held-out R² is from {options.folds}-fold cross-validation{blocked}."
    )


def tree_report(version: Version) -> Report:
    nodes, leaves, curve = (version.table(name) for name in ("nodes", "leaves", "curve"))
    tips, chosen = nodes.dropna(subset="leaf"), curve[curve["chosen"]].iloc[0]
    cases, r2, held_out = (counted(nodes["size"].iloc[0], "case"), 1 - chosen["error"], 1 - chosen["held_out_error"])
    if len(tips) == 1:
        why = "no split clearly predicts held-out cases better than none"
        why = "no split was possible or significant" if len(curve) == 1 else why
        finding = [f"The tree of {cases} has no split: {why}."]
    else:
        used = list(nodes.groupby("predictor")["r2"].sum().sort_values(ascending=False).index)
        finding = [
            f"{cases} fall into {len(tips):,} leaves by {in_a_row(used[:5], len(used) - 5)}.",
            f"The first split is on {nodes['predictor'].iloc[0]}.",
        ]
    shares = f"{r2:.3f} on the cases it was grown on and {held_out:.3f} on cases held out"
    finding.append(f"R², the share of variation explained, is {shares}.")
    finding += ["Below 0 means no better than the overall mean."] * bool(held_out < 0)
    unplaced = leaves.dropna(subset="reason")
    finding += [f"{counted(len(unplaced), 'case')} could not be placed."] * bool(len(unplaced))
    caption = "Follow the conditions from the left."
    if len(tips) > tree_plots.MOST_LEAVES_DRAWN:
        caption += f" The {tree_plots.MOST_LEAVES_DRAWN} main branches are drawn."
    draw = partial(tree_plots.tree_drawing, nodes, version.table("leaf_profiles"), version.model()["response"])
    return Report(
        "Tree",
        finding,
        [Table(titled(tips, "leaf", ("size", "Cases"), "medoid", "spread", "rule")), *_tests(version)],
        lambda: _details(version, nodes, leaves, curve),
        _method(version),
        Picture("tree", draw, caption),
        excluded=lambda: titled(unplaced, ("id", "Case"), "reason"),
    )
