"""Figures of stratifications, comparisons and experiments."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from stratcore.reports import figures
from stratcore.reports.figures import FAINT, INK, Plot, axes, distinct_colours, label, ordered_colours, styled

_DOTS = 1_500  # more only make the file large
_SCATTER_SIZE = (4.8, 4.2)


def _evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))] if len(values) else values


@styled
def score_bands(placed: pd.DataFrame, boundaries: pd.DataFrame) -> Figure:
    """`placed` has stratum, score and name."""
    count, cuts = len(boundaries), boundaries["lower_boundary"].dropna().to_numpy()
    figure, ax = axes(5.2, 0.68 * count)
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
        leaders = "\n".join(label(name, 44) for name in own.nlargest(3, "score")["name"])
        ax.text(1.02, k, leaders, transform=ax.get_yaxis_transform(), va="center", fontsize=8.5)
    ax.vlines(cuts, -0.5, count - 0.5, color=FAINT, linewidth=0.8)
    ax.text(1.02, 1.02, "Leaders", transform=ax.transAxes, fontweight="bold")
    ax.set_yticks(range(count), [f"Stratum {k + 1}\nn = {size:,}" for k, size in enumerate(boundaries["size"])])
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


@styled
def two_criteria(points: pd.DataFrame, weights: pd.Series, boundaries: pd.DataFrame) -> Figure:
    """`points` has x, y, stratum and name, normalized so that the boundaries are straight."""
    figure, ax = axes(*_SCATTER_SIZE)
    colours, shown = ordered_colours(len(boundaries)), points.iloc[_evenly(np.arange(len(points)), _DOTS)]
    dots, size = [], 5 if len(points) < 300 else 2
    for stratum, colour in enumerate(colours, start=1):
        own = shown[shown["stratum"] == stratum]
        dots += ax.plot(own["x"], own["y"], "o", color=colour, markersize=size)
    ax.margins(0.14)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    a, b = weights
    for cut in boundaries["lower_boundary"].dropna():
        foot = np.array([a, b]) * cut / (a * a + b * b)
        ax.axline(tuple(foot), tuple(foot + np.array([-b, a]) * (right - left)), color=FAINT, linewidth=1)
    if len(points) <= 20:
        inches = (points[["x", "y"]].to_numpy() - (left, bottom)) / (right - left, top - bottom) * _SCATTER_SIZE
        _name_points(ax, inches, [label(name, 16) for name in points["name"]])
    ax.set(xlim=(left, right), xlabel=label(weights.index[0], 60))
    ax.set(ylim=(bottom, top), ylabel=label(weights.index[1], 50))
    figures.side_legend(ax, dots, [f"Stratum {k + 1}" for k in range(len(colours))])
    return figure


@styled
def strata_evidence(evidence: pd.DataFrame) -> Figure:
    figure, ax = axes(4.6, 2)
    excess, counts = (evidence["bic"] - evidence["bic"].min()).to_numpy(), evidence["n_strata"].to_numpy(int)
    chosen = evidence["chosen"].to_numpy(bool)
    ax.plot(counts, excess, "o-", color=FAINT)
    ax.plot(counts[chosen], excess[chosen], "o", color="#D55E00", markersize=10)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Number of strata", ylabel="BIC above the best")
    return figure


@styled
def group_overview(sizes: pd.DataFrame, weights: pd.DataFrame) -> Figure:
    """Both have a row for each group: a column for each stratum, and one for each criterion."""
    height = 0.22 * len(sizes) + 0.1
    figure = Plot((5.6, height))
    panels = [(sizes.div(sizes.sum(axis=1), axis=0), ordered_colours, "Share of objects")]
    panels += [(weights, distinct_colours, "Weight")] * bool(weights.notna().any(axis=None))
    for place, (shares, palette, axis) in enumerate(panels):
        ax, colours = figure.add_axes((0.53 * place, 0, 0.47, 1)), palette(shares.shape[1])
        ends = shares.fillna(0).abs().cumsum(axis=1)
        for column, colour in reversed(list(zip(shares, colours, strict=True))):
            ax.hlines(range(len(shares)), 0, ends[column], color=colour, linewidth=12)
        ax.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel=axis)
        ax.set_yticks(*(([], []) if place else (range(len(shares)), [label(name, 46) for name in shares.index])))
        names = [label(name, 34) if place else f"Stratum {name}" for name in shares][:20]
        patches = [Patch(color=colour) for colour in colours[: len(names)]]
        ax.legend(patches, names, loc="lower left", bbox_to_anchor=(0, 1), fontsize=8)
    return figure


@styled
def distance_grid(distances: pd.DataFrame) -> Figure:
    figure, ax = axes(0.52 * len(distances), 0.42 * len(distances))
    values = distances.to_numpy(float)
    ax.pcolormesh(values, cmap="Blues", vmin=0, vmax=max(values.max(), 1e-9) * 1.6)
    for (i, j), value in np.ndenumerate(values):
        ax.text(j + 0.5, i + 0.5, f"{value:.3f}", ha="center", va="center", color=INK, fontsize=8)
    ticks = np.arange(len(values)) + 0.5
    ax.set_xticks(ticks, distances.columns, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(ticks, distances.index)
    ax.invert_yaxis()
    return figure


@styled
def accuracy_curves(accuracy: pd.DataFrame) -> Figure:
    """A panel for each property that was varied."""
    methods, varied = list(accuracy["method"].unique()), list(accuracy["varied"].unique())
    marks = zip(distinct_colours(len(methods)), cycle("osD^vP*Xh"))
    looks = [{"color": colour, "marker": marker, "markersize": 4} for colour, marker in marks]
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
