"""Figures of a tree's error, and of its cases."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stratcore.reports.figures import FAINT, INK, axes, distinct_colours, side_legend, styled

_MOST_MARKED = 30


@styled
def error_curve(curve: pd.DataFrame) -> Figure:
    figure, ax = axes(4.4, 2.5)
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
    ax.legend(lines, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure


@styled
def ordination(leaves: pd.DataFrame, prefix: str = "Leaf ") -> Figure:
    figure, ax = axes(4, 3.6)
    leaves = leaves.dropna(subset="axis_1")
    numbers = sorted(leaves["leaf"].value_counts().index[:_MOST_MARKED])
    colours, size, dots = distinct_colours(7), 6 if len(leaves) < 300 else 3.5, []
    rest = leaves[~leaves["leaf"].isin(numbers)]
    ax.plot(rest["axis_1"], rest["axis_2"], ".", color="#cccccc" if numbers else "#0072B2")
    for k, leaf in enumerate(numbers):
        own = leaves[leaves["leaf"] == leaf]
        look = {"color": colours[k % 7], "markersize": size, "markeredgecolor": INK, "markeredgewidth": 0.2}
        dots += ax.plot(own["axis_1"], own["axis_2"], "os^DvPX<>*"[k % 10], **look)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="Principal coordinate 1", ylabel="Principal coordinate 2")
    if numbers:
        side_legend(ax, dots, [f"{prefix}{leaf}" for leaf in numbers])
    return figure
