"""Figures of a tree."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from stratcore.reports.blocks import number
from stratcore.reports.figures import FAINT, INK, axes, breadth, distinct_colours, label, side_legend, styled

MOST_LEAVES_DRAWN = 30
_BAND, _PANEL_WIDTH, _PANEL_HEIGHT, _LETTER = 0.92, 2.5, 0.46, 0.068  # inches


def _drawn_nodes(nodes: pd.DataFrame) -> pd.DataFrame:
    """The whole tree, or its strongest splits. `tip` marks where the drawing ends."""
    nodes = nodes.set_index("node")
    children = nodes.groupby("parent").groups
    tips, opened = {1}, set()
    while len(tips) < MOST_LEAVES_DRAWN and (splittable := sorted(tips & children.keys())):
        node = max(splittable, key=lambda node: nodes.at[node, "r2"])
        opened.add(node)
        tips = tips - {node} | set(children[node])
    return nodes.assign(tip=nodes.index.isin(tips)).loc[sorted(tips | opened)]


def _draw_profiles(
    ax: Axes, profiles: pd.DataFrame, kind: str, left: float, floors: dict[int, float], quantity: str
) -> tuple[list[Any], list[str], str]:
    """Draw each leaf's panel. Returns the legend's colours and names, and a line on the panels' scale."""
    profiles, shapes = profiles[profiles["leaf"].isin(floors)], []
    variables = profiles.drop_duplicates("position").sort_values("position")["variable"]
    span = f"{label(variables.iloc[0], 14)} to {label(variables.iloc[-1], 14)}"
    if kind == "states":
        names = list(profiles["state"].unique())
        x = left + _PANEL_WIDTH * np.repeat(np.linspace(0, 1, len(variables) + 1), 2)[1:-1]
        for leaf, own in profiles.groupby("leaf"):
            shares = own["value"].to_numpy().reshape(len(names), -1)
            stacked = np.vstack([0 * shares[0], shares]).cumsum(axis=0)
            tops = floors[leaf] + _PANEL_HEIGHT * np.repeat(stacked, 2, axis=1)
            for lower, upper in pairwise(tops):
                shapes.append(np.column_stack([np.append(x, x[::-1]), np.append(lower, upper[::-1])]))
        scale = f"Share in each state, {span}"
    else:
        means = profiles.pivot(index="leaf", columns="position", values="value")
        if kind != "series":
            means = means[(means.max() - means.min() + 1e-6 * means.abs().max()).nlargest(8).index]
        low, high = min(0, means.min(axis=None)), max(0, means.max(axis=None))
        # One abundant species would flatten all the others.
        heights = _PANEL_HEIGHT * ((means - low) / (high - low or 1)) ** (0.5 if kind == "abundances" else 1)
        if kind == "series":
            for leaf, row in heights.iterrows():
                ax.plot(left + np.linspace(0, _PANEL_WIDTH, len(row)), floors[leaf] + row.to_numpy(), color="#0072B2")
            return [], [], f"Mean from {span}, on a scale of {low:.3g} to {high:.3g}"
        names, zero = list(variables.iloc[means.columns]), -_PANEL_HEIGHT * low / (high - low or 1)
        for leaf, row in heights.fillna(zero).iterrows():
            for k, height in enumerate(row):
                a, b = left + _PANEL_WIDTH * (k + np.array([0.1, 0.9])) / len(row)
                shapes.append(np.array([(a, zero), (b, zero), (b, height), (a, height)]) + np.array([0, floors[leaf]]))
        scale = (
            f"Mean {quantity}, on a {'square-root ' * (kind == 'abundances')}scale of {number(low)} to {number(high)}"
        )
    colours = distinct_colours(len(names))
    ax.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0))
    return colours, names, scale


@styled
def tree_drawing(nodes: pd.DataFrame, profiles: pd.DataFrame, kind: str | None, quantity: str | None = None) -> Figure:
    """The root is on the left, and each leaf has a band of its own, so nothing can overlap. Units are inches."""
    drawn = _drawn_nodes(nodes)
    wrap = 26 if drawn["depth"].max() <= 3 else 18 if drawn["depth"].max() <= 6 else 13
    widths = (drawn["condition"].str.len() // 4 + 8).clip(wrap, 48)  # letters, so that four lines hold it
    texts = {node: label(text or "all cases", widths[node], 4) for node, text in drawn["condition"].items()}
    tips = drawn.index[drawn["tip"]]
    y = dict(zip(tips, -_BAND * np.arange(len(tips)), strict=True))
    children = drawn.groupby("parent").groups
    for node in drawn.index[~drawn["tip"]][::-1]:
        y[node] = np.mean([y[child] for child in children[node]])
    x = {1: 0.75}
    for node in drawn.index[1:]:
        x[node] = x[drawn.at[node, "parent"]] + _LETTER * breadth(texts[node]) + 0.22
    left = max(x.values()) + 0.1

    top, bottom = 0.62, y[tips[-1]] - 0.45
    figure, ax = axes(left + _PANEL_WIDTH + 0.1, top - bottom)
    ax.set(xlim=(0, left + _PANEL_WIDTH + 0.1), ylim=(bottom, top))
    ax.set_axis_off()
    lines = []
    floors: dict[int, float] = {}
    for node, row in drawn.iterrows():
        start = (0, y[1]) if node == 1 else (x[row["parent"]], y[row["parent"]])
        lines.append([start, (start[0], y[node]), (left - 0.08 if row["tip"] else x[node], y[node])])
        ax.text(start[0] + 0.07, y[node] + 0.04, texts[node], va="bottom", fontsize=8, color=INK)
        if row["tip"]:
            title = "More leaves" if pd.isna(row["leaf"]) else f"Leaf {row['leaf']}: medoid {label(row['medoid'], 14)}"
            height = y[node] + (0.2 if kind else -0.04)
            ax.text(left, height, f"{title}, n = {row['size']:,}", fontsize=8, fontweight="bold")
            floors |= {} if pd.isna(row["leaf"]) else {row["leaf"]: y[node] - 0.32}
    ax.add_collection(LineCollection(lines, colors=FAINT, linewidths=1.1))
    if kind and floors:
        ax.hlines(list(floors.values()), left, left + _PANEL_WIDTH, color=FAINT, linewidth=0.5)
        colours, names, scale = _draw_profiles(ax, profiles, kind, left, floors, quantity or "values")
        handles = [Patch(color=colour) for colour in colours[:24]]
        corner: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "alignment": "right"}
        ax.legend(handles, [label(name, 20) for name in names[:24]], title=scale, ncols=4, fontsize=8, **corner)
    return figure


@styled
def error_curve(curve: pd.DataFrame) -> Figure:
    figure, ax = axes(5, 2.5)
    leaves, chosen = curve["leaves"].to_numpy(float), curve["chosen"].to_numpy(bool)
    held, margin = curve["held_out_error"].to_numpy(), curve["standard_error"].to_numpy()
    ax.vlines(leaves, held - margin, held + margin, color="#0072B2", linewidth=0.8)
    lines = [
        *ax.plot(leaves, held, "o-", color="#0072B2", markersize=3.5),
        *ax.plot(leaves, curve["error"], "s--", color=FAINT, markersize=3),
        *ax.plot(
            leaves[chosen], held[chosen], "o", color="#D55E00", markersize=11, fillstyle="none", markeredgewidth=2
        ),
    ]
    names = ["Held out, ± 1 SE", "Resubstitution", "Chosen size"]
    if curve["random_error"].notna().any():
        lines += ax.plot(leaves, curve["random_error"], "^-", color="#009E73", markersize=3.5)
        names = ["Regions held out, ± 1 SE", *names[1:], "Held out at random"]
    if leaves.max() > 40:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Leaves", ylabel="Share left unexplained")
    side_legend(ax, lines, names)
    return figure


@styled
def ordination(leaves: pd.DataFrame, prefix: str = "Leaf ") -> Figure:
    figure, ax = axes(4.6, 3.8)
    leaves = leaves.dropna(subset="axis_1")
    numbers = sorted(leaves["leaf"].value_counts().index[:MOST_LEAVES_DRAWN])
    colours, size, dots = distinct_colours(7), 5 if len(leaves) < 300 else 3, []
    rest = leaves[~leaves["leaf"].isin(numbers)]
    ax.plot(rest["axis_1"], rest["axis_2"], ".", color="#cccccc" if numbers else "#0072B2")
    for k, leaf in enumerate(numbers):
        own = leaves[leaves["leaf"] == leaf]
        look = {"color": colours[k % 7], "markersize": size, "markeredgecolor": INK, "markeredgewidth": 0.2}
        dots += ax.plot(own["axis_1"], own["axis_2"], "os^Dv"[k % 5], **look)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="Principal coordinate 1", ylabel="Principal coordinate 2")
    if numbers:
        side_legend(ax, dots, [f"{prefix}{leaf}" for leaf in numbers])
    return figure
