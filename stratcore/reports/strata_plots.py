"""Figures of stratifications, comparisons and experiments."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stratcore.reports import figures
from stratcore.reports.blocks import names_of
from stratcore.reports.figures import FAINT, HATCHES, INK, Plot, axes, distinct_colours, label, ordered_colours, styled

_DOTS = 1_500  # more only make the file large
_SCATTER_SIZE = (4.2, 3.8)
_MARKERS = "osD^vP*Xh"


def _evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))] if len(values) else values


@styled
def score_bands(placed: pd.DataFrame, boundaries: pd.DataFrame) -> Figure:
    """`placed` has stratum, score, id and any label. Only one that `stays` in that stratum can lead it."""
    count = len(cuts := boundaries["lower_boundary"].dropna().to_numpy()) + 1
    figure, ax = axes(4.2, 0.68 * count)
    low, high = placed["score"].min(), placed["score"].max()
    core = max(np.abs(cuts).max(initial=0), abs(low), 1e-300)
    if stretched := high > 5 * core:
        ax.set_xscale("asinh", linear_width=core / 2)
        powers = range(int(np.log10(core)) - 1, int(np.log10(high)) + 1)
        steps = [10.0**power * digit for power in powers for digit in (1, 3)]
        ax.set_xticks([0, *(step for step in steps if core / 4 <= step <= high)])
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.minorticks_off()
    edges, random = [high, *cuts, low], np.random.default_rng(0)
    for k, colour in enumerate(ordered_colours(count)):
        own = placed[placed["stratum"] == k + 1]
        scores = _evenly(np.sort(own["score"].to_numpy()), _DOTS // count)
        ax.axvspan(edges[k + 1], edges[k], color=colour, alpha=0.13, linewidth=0)
        heights, size = k + random.uniform(-0.3, 0.3, len(scores)), 4 if len(placed) < 300 else 2
        ax.plot(scores, heights, "o", color=colour, markersize=size, markeredgewidth=0)
        leaders = "\n".join(
            label(name, 44) for name in names_of(own[own.get("stays", own["score"].notna())].nlargest(3, "score"))
        )
        ax.text(1.02, k, leaders, transform=ax.get_yaxis_transform(), va="center", fontsize=8.5)
    ax.vlines(cuts, -0.5, count - 0.5, color=FAINT, linewidth=0.8)
    ax.text(1.02, 1.02, "Leaders", transform=ax.transAxes, fontweight="bold")
    ax.set_yticks(range(count), [f"Stratum {k + 1}\nn = {(placed['stratum'] == k + 1).sum():,}" for k in range(count)])
    ax.set(ylim=(count - 0.5, -0.5), xlabel="Score (the high end is compressed)" if stretched else "Score")
    return figure


def _name_points(ax: Axes, inches: np.ndarray, names: list[str]) -> None:
    """Put each name on the first side of its point where it touches nothing, or else leave it out."""
    taken = [(x, y, 0.04) for x, y in inches]
    for (x, y), name in zip(inches, names, strict=True):
        half = 0.033 * figures.breadth(name)
        for u, v in ((x - half - 0.06, y), (x + half + 0.06, y), (x, y - 0.13), (x, y + 0.13)):
            clear = all(abs(u - a) > half + room or abs(v - b) > 0.12 for a, b, room in taken)
            if clear and half < u < _SCATTER_SIZE[0] - half:
                taken.append((u, v, half))
                u, v = u / _SCATTER_SIZE[0], v / _SCATTER_SIZE[1]
                ax.text(u, v, name, transform=ax.transAxes, ha="center", va="center", fontsize=7.5)
                break


def _ticks_in_own_units(normalized: pd.Series, values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Round values of the criterion, about evenly spaced on its normalized scale."""
    order = np.argsort(normalized.to_numpy())
    places, values = normalized.to_numpy()[order], values.to_numpy()[order]
    marks = np.interp(np.linspace(places[0], places[-1], 6), places, values)
    steps = 10 ** np.floor(np.log10(np.maximum(np.abs(np.gradient(marks)), 1e-300) / 2))
    marks = np.clip(np.round(marks / steps), np.ceil(values.min() / steps), np.floor(values.max() / steps)) * steps
    rising = np.argsort(values)
    marks = np.unique(marks[(values.min() <= marks) & (marks <= values.max())])
    return np.interp(marks, values[rising], places[rising]), [f"{mark + 0.0:,.10g}" for mark in marks]


@styled
def two_criteria(points: pd.DataFrame, weights: pd.DataFrame, boundaries: pd.DataFrame) -> Figure:
    """`points` has x and y, normalized so that the boundaries are straight, and value_x and value_y as given."""
    figure, ax = axes(*_SCATTER_SIZE)
    colours, shown = ordered_colours(len(boundaries)), points.iloc[_evenly(np.arange(len(points)), _DOTS)]
    dots, size = [], 5 if len(points) < 300 else 2
    for stratum, (colour, marker) in enumerate(zip(colours, cycle(_MARKERS)), start=1):
        own = shown[shown["stratum"] == stratum]
        dots += ax.plot(own["x"], own["y"], marker, color=colour, markersize=size)
    ax.margins(0.14)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    a, b = weights["weight"]
    for cut in boundaries["lower_boundary"].dropna():
        foot = np.array([a, b]) * cut / (a * a + b * b)
        ax.axline(tuple(foot), tuple(foot + np.array([-b, a]) * (right - left)), color=FAINT, linewidth=1)
    if len(points) <= 20:
        inches = (points[["x", "y"]].to_numpy() - (left, bottom)) / (right - left, top - bottom) * _SCATTER_SIZE
        _name_points(ax, inches, [label(name, 16) for name in names_of(points)])
    for axis, name, own in zip((ax.xaxis, ax.yaxis), "xy", weights.itertuples(), strict=True):
        axis.set_ticks(*_ticks_in_own_units(points[name], points[f"value_{name}"]))
        axis.set_label_text(label(own.criterion, 36) + " (less is better)" * own.minimized)
    ax.set(xlim=(left, right), ylim=(bottom, top))
    names = [f"Stratum {k + 1}" for k in range(len(colours))]
    ax.legend(dots, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, columnspacing=0.8, handletextpad=0)
    return figure


@styled
def strata_evidence(evidence: pd.DataFrame) -> Figure:
    figure, ax = axes(4.2, 2)
    excess, counts = (evidence["bic"] - evidence["bic"].min()).to_numpy(), evidence["n_strata"].to_numpy(int)
    chosen = evidence["chosen"].to_numpy(bool)
    ax.plot(counts, excess, "o-", color=FAINT)
    ax.plot(counts[chosen], excess[chosen], "o", color="#D55E00", markersize=10)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Number of strata", ylabel="BIC above the best")
    return figure


@styled
def group_overview(sizes: pd.DataFrame, weights: pd.DataFrame | None) -> Figure:
    """Both have a row for each group: a column for each stratum, and one for each criterion."""
    panels = [(sizes.div(sizes.sum(axis=1), axis=0), ordered_colours, "Share of objects")]
    panels += [] if weights is None else [(weights, distinct_colours, "Weight")]
    figure, rows = Plot((2.4 * len(panels), 0.2 * len(sizes) + 0.1)), np.arange(len(sizes))[:, None]
    for place, (shares, palette, axis) in enumerate(panels):
        ax = figure.add_axes((place / len(panels), 0, 0.82 / len(panels), 1))
        ends, patches = np.pad(shares.fillna(0).abs().cumsum(axis=1).to_numpy(), ((0, 0), (1, 0))), []
        for k, (colour, hatch) in enumerate(zip(palette(shares.shape[1]), cycle(HATCHES if place else [""]))):
            look: Any = {"facecolor": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0.8}
            corners = np.dstack([ends[:, [k, k + 1, k + 1, k]], rows + np.array([-0.4, -0.4, 0.4, 0.4])])
            ax.add_collection(PolyCollection(list(corners), **look))
            patches.append(Patch(**look))
        ax.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel=axis)
        ax.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
        ax.set_yticks(*(([], []) if place else (range(len(shares)), [label(name, 34) for name in shares.index])))
        names = [label(name, 30) if place else f"Stratum {name}" for name in shares][:20]
        ax.legend(patches[:20], names, loc="lower left", bbox_to_anchor=(0, 1), fontsize=8, handleheight=1.2)
    return figure


@styled
def disagreement_grid(shares: pd.DataFrame) -> Figure:
    """Of the objects that each two methods place differently."""
    figure, ax = axes(0.34 * len(shares), 0.3 * len(shares))
    values = shares.to_numpy(float)
    ax.pcolormesh(values, cmap="Blues", vmin=0, vmax=max(values.max(), 1e-9) * 1.6)
    for (i, j), value in np.ndenumerate(values):
        ax.text(
            j + 0.5, i + 0.5, f"{100 * value:.0f}", ha="center", va="center", color=INK, fontsize=8, in_layout=False
        )
    ticks = np.arange(len(values)) + 0.5
    ax.set_xticks(ticks, shares.columns, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(ticks, shares.index)
    ax.invert_yaxis()
    return figure


@styled
def accuracy_curves(accuracy: pd.DataFrame) -> Figure:
    """A panel for each property that was varied."""
    methods, varied = list(accuracy["method"].unique()), list(accuracy["varied"].unique())
    marks = zip(distinct_colours(len(methods)), cycle(_MARKERS), cycle(["-", "--"]))
    looks = [{"color": colour, "marker": marker, "linestyle": line, "markersize": 4} for colour, marker, line in marks]
    rows = -(-len(varied) // 2)
    figure = Plot((7.4, 2.7 * rows))
    for k, name in enumerate(varied):
        ax = figure.add_axes((0.54 * (k % 2), 1 - (k // 2 + 0.78) / rows, 0.45, 0.78 / rows))
        own = accuracy[accuracy["varied"] == name]
        for shift, method, look in zip(np.linspace(-0.12, 0.12, len(methods)), methods, looks, strict=True):
            curve = own[own["method"] == method]
            places = curve["step"].to_numpy(float) + shift
            ax.plot(places, curve["accuracy"], linewidth=1.2, **look)
            ax.vlines(places, curve["low"], curve["high"], color=look["color"], linewidth=0.8)
        levels = own.drop_duplicates("step")
        ax.set_xticks(levels["step"].to_numpy(float), levels["level"])
        ax.set(ylim=(0, 1.03), xlabel=name.capitalize(), ylabel="" if k % 2 else "Accuracy")
    figure.legend([Line2D([], [], **look) for look in looks], methods, loc="lower left", bbox_to_anchor=(0, 1), ncols=5)
    return figure
