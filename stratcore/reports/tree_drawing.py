"""A tree with a panel for each leaf. The root is on the left and each leaf has a band, so nothing can overlap.

All units are inches.
"""

from dataclasses import dataclass, field
from itertools import cycle, pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from stratcore.reports.blocks import in_a_row, number, number_among
from stratcore.reports.figures import FAINT, HATCHES, INK, axes, breadth, distinct_colours, label, styled

MOST_LEAVES_DRAWN = 120
_BAND, _BARE_BAND, _WIDTH, _HEIGHT, _LETTER = 1.02, 0.62, 2.5, 0.48, 0.068
_MOST_BARS, _MOST_STATES = 8, 24
_STUB = 0.1  # of the height, so that the least mean is not taken for a missing one


@dataclass
class _Panels:
    """What all the leaves' panels share. Ticks are at shares of their width and height."""

    scale: str
    across: dict[float, str]
    up: dict[float, str]
    handles: list[Any] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


def _drawn_nodes(nodes: pd.DataFrame) -> pd.DataFrame:
    """The whole tree, or its strongest splits. `tip` marks where the drawing ends."""
    nodes = nodes.set_index("node")
    children, gains = nodes.groupby("parent").groups, nodes["r2"].to_dict()
    tips, opened = {1}, set()
    while len(tips) < MOST_LEAVES_DRAWN and (splittable := sorted(tip for tip in tips if tip in children)):
        opened.add(node := max(splittable, key=gains.__getitem__))
        tips = tips - {node} | set(children[node])
    return nodes.assign(tip=nodes.index.isin(tips)).loc[sorted(tips | opened)]


def _times(variables: pd.Series) -> dict[float, str]:
    places = np.unique(np.linspace(0, len(variables) - 1, 3).round().astype(int))
    return {(place + 0.5) / len(variables): label(variables.iloc[place], 11) for place in places}


def _states(ax: Axes, profiles: pd.DataFrame, steps: pd.Series, left: float, floors: dict[int, float]) -> _Panels:
    names = list(profiles["state"].unique())
    x = left + _WIDTH * np.repeat(np.linspace(0, 1, len(steps) + 1), 2)[1:-1]
    shapes: list[list[np.ndarray]] = [[] for _ in names]
    for leaf, own in profiles.groupby("leaf"):
        shares = own["value"].to_numpy().reshape(len(names), -1)
        tops = floors[leaf] + _HEIGHT * np.repeat(np.vstack([0 * shares[0], shares]).cumsum(axis=0), 2, axis=1)
        for layer, (lower, upper) in zip(shapes, pairwise(tops), strict=True):
            layer.append(np.column_stack([np.append(x, x[::-1]), np.append(lower, upper[::-1])]))
    looks: list[Any] = [
        {"facecolor": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
        for colour, hatch in zip(distinct_colours(len(names)), cycle(HATCHES))
    ]
    for layer, look in zip(shapes, looks, strict=True):
        ax.add_collection(PolyCollection(layer, **look))
    handles = [Patch(**look) for look in looks[:_MOST_STATES]]
    return _Panels("Share in each state, over time", _times(steps), {0: "0", 1: "100%"}, handles, names[:_MOST_STATES])


def _series(ax: Axes, means: pd.DataFrame, steps: pd.Series, left: float, floors: dict[int, float]) -> _Panels:
    low, high = means.min(axis=None), means.max(axis=None)
    for leaf, row in (_HEIGHT * (means - low) / (high - low or 1)).iterrows():
        ax.plot(left + _WIDTH * (np.arange(len(row)) + 0.5) / len(row), floors[leaf] + row.to_numpy(), color="#0072B2")
    return _Panels("Mean over time", _times(steps), {0: number(low), 1: number(high)})


def _bars(
    ax: Axes, means: pd.DataFrame, variables: pd.Series, left: float, floors: dict[int, float], is_amount: bool
) -> _Panels:
    """Each bar has its number, so that the colours are only a help."""
    means = means[(means.max() - means.min() + 1e-6 * means.abs().max()).nlargest(_MOST_BARS).index]
    names = [f"{k + 1} {name}" for k, name in enumerate(variables.iloc[means.columns])]
    if is_amount:  # one abundant species would flatten all the others
        high = float(means.max(axis=None))
        scale, up = ", on a square-root scale", {0: "0", 0.5: number(high / 4), 1: number(high)}
        heights = (means.clip(0) / (high or 1)) ** 0.5
    else:  # each has units of its own
        lows, spreads = means.min(), means.max() - means.min()
        scale, up = ", each on its own scale", {_STUB: "least", 1: "most"}
        heights = _STUB + (1 - _STUB) * (means - lows) / spreads.replace(0, 1)
        ends = [
            [number_among(low + part, spread) for part in (0, spread)]
            for low, spread in zip(lows, spreads, strict=True)
        ]
        names = [f"{label(name, 24)}: {' to '.join(dict.fromkeys(own))}" for name, own in zip(names, ends, strict=True)]
    count, shapes = means.shape[1], []
    for leaf, row in (_HEIGHT * heights.fillna(0)).iterrows():
        for k, height in enumerate(row):
            a, b = left + _WIDTH * (k + np.array([0.1, 0.9])) / count
            shapes.append(np.array([(a, 0), (b, 0), (b, height), (a, height)]) + np.array([0, floors[leaf]]))
    ax.add_collection(PolyCollection(shapes, facecolors=(colours := distinct_colours(count)), linewidths=0))
    across = {(k + 0.5) / count: str(k + 1) for k in range(count)}
    return _Panels(scale, across, up, [Patch(color=colour) for colour in colours], names)


def _draw_panels(
    ax: Axes, profiles: pd.DataFrame, kind: str, left: float, floors: dict[int, float], quantity: str
) -> None:
    profiles = profiles[profiles["leaf"].isin(floors)]
    variables = profiles.drop_duplicates("position").sort_values("position")["variable"]
    if kind == "states":
        panels = _states(ax, profiles, variables, left, floors)
    elif kind == "series":
        panels = _series(ax, profiles.pivot(index="leaf", columns="position", values="value"), variables, left, floors)
    else:
        means = profiles.pivot(index="leaf", columns="position", values="value")
        are_measurements = quantity == "values" and (means > 0).all(axis=None)  # species are absent somewhere
        panels = _bars(ax, means, variables, left, floors, kind == "abundances" and not are_measurements)
        panels.scale = f"Mean {quantity}{panels.scale}"
    small: dict[str, Any] = {"fontsize": 7, "color": INK, "in_layout": False}
    lines, right = [], left + _WIDTH
    for floor in floors.values():
        lines.append([(left, floor), (right, floor), (right, floor + _HEIGHT)])
        for share, text in panels.across.items():
            lines.append([(x := left + share * _WIDTH, floor), (x, floor - 0.03)])
            ax.text(
                x,
                floor - 0.05,
                text,
                ha="left" if share < 0.03 else "right" if share > 0.97 else "center",
                va="top",
                **small,
            )
        for share, text in panels.up.items():
            lines.append([(right, y := floor + share * _HEIGHT), (right + 0.03, y)])
            ax.text(right + 0.05, y, text, va="center", **small)
    ax.add_collection(LineCollection(lines, colors=FAINT, linewidths=0.6))
    names = [label(name, 52) for name in panels.names]
    across = int(np.clip(ax.get_xlim()[1] / (0.6 + _LETTER * max(map(len, names), default=0)), 1, 4))
    corner: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "alignment": "right"}
    ax.legend(panels.handles, names, title=panels.scale, ncols=across, fontsize=8, handleheight=1.2, **corner)


@styled
def tree_drawing(
    nodes: pd.DataFrame, ties: pd.DataFrame, profiles: pd.DataFrame, kind: str | None, quantity: str | None = None
) -> Figure:
    """`ties` has each `node`'s other predictors that do as well."""
    drawn = _drawn_nodes(nodes)
    wrap = 26 if drawn["depth"].max() <= 3 else 18 if drawn["depth"].max() <= 6 else 13
    widths = (drawn["condition"].str.len() // 3 + 8).clip(wrap, 48)  # letters, so that three lines hold it
    texts = {node: label(text or "all cases", widths[node], 3) for node, text in drawn["condition"].items()}
    rivals = {node: label(f"ties: {in_a_row(list(own))}", 26, 2) for node, own in ties.groupby("node")["predictor"]}
    tips, children = drawn.index[drawn["tip"]], drawn.groupby("parent").groups
    y = dict(zip(tips, -(_BAND if kind else _BARE_BAND) * np.arange(len(tips)), strict=True))
    for node in drawn.index[~drawn["tip"]][::-1]:
        y[node] = np.mean([y[child] for child in children[node]])
    x: dict[int, float] = {}
    for node, parent in drawn["parent"].items():
        x[node] = x.get(parent, 0) + _LETTER * max(breadth(texts[node]), breadth(rivals.get(node, ""))) + 0.22
    left = max(x.values()) + 0.1

    top, bottom, width = 0.5, y[tips[-1]] - 0.55, left + _WIDTH + 0.6
    figure, ax = axes(width, top - bottom)
    ax.set(xlim=(0, width), ylim=(bottom, top))
    ax.set_axis_off()
    lines = []
    floors: dict[int, float] = {}
    for node, row in drawn.iterrows():
        start = (0, y[1]) if node == 1 else (x[row["parent"]], y[row["parent"]])
        lines.append([start, (start[0], y[node]), (left - 0.08 if row["tip"] else x[node], y[node])])
        ax.text(start[0] + 0.07, y[node] + 0.04, texts[node], va="bottom", fontsize=8, color=INK, in_layout=False)
        if node in rivals and not row["tip"]:  # beside the fork that they could make too
            ax.text(x[node] - 0.05, y[node] - 0.05, rivals[node], ha="right", va="top", fontsize=7.5, style="italic")
        if row["tip"]:
            title = "More leaves" if pd.isna(row["leaf"]) else f"Leaf {row['leaf']}"
            ax.text(
                left,
                y[node] + (0.23 if kind else -0.04),
                f"{title}, n = {row['size']:,}",
                fontsize=8,
                fontweight="bold",
                in_layout=False,
            )
            floors |= {} if pd.isna(row["leaf"]) else {row["leaf"]: y[node] - 0.31}
    ax.add_collection(LineCollection(lines, colors=FAINT, linewidths=1.1))
    if kind and floors:
        _draw_panels(ax, profiles, kind, left, floors, quantity or "values")
    return figure
