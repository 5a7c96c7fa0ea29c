"""Figures of a forest, and of new samples beside a model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stratcore.reports.figures import FAINT, Plot, axes, label, styled

MOST_PANELS, _ACROSS, _MOST_BARS, _MOST_TICKS = 6, 3, 10, 4


@styled
def turnover_panels(turnover: pd.DataFrame) -> Figure:
    """A panel for each of the first predictors, all on one scale."""
    names = list(turnover["predictor"].unique()[:MOST_PANELS])
    rows, across = -(-len(names) // _ACROSS), min(len(names), _ACROSS)
    figure = Plot((2.5 * across, 2.4 * rows), layout="constrained")
    panels = figure.subplots(rows, across, sharey=True, squeeze=False).ravel()
    for name, ax in zip(names, panels, strict=False):
        own = turnover[turnover["predictor"] == name]
        if own["value"].isna().all():
            own = own.nlargest(_MOST_BARS, "turnover")
            ax.bar(places := np.arange(len(own)), own["turnover"], 0.65, color="#56B4E9")
        else:
            ax.plot(places := own["value"].to_numpy(), own["turnover"], "o-", color="#0072B2", markersize=3)
            ax.xaxis.set_major_locator(MaxNLocator(4))
        if own["level"].notna().all():
            wanted = np.linspace(places[0], places[-1], _MOST_TICKS)  # dates are many, and unevenly spaced
            at = np.unique(np.searchsorted(places, wanted)) if len(own) > _MOST_BARS else slice(None)
            ax.set_xticks(
                places[at], [label(level, 12) for level in own["level"].iloc[at]], rotation=45, ha="right", fontsize=8
            )
        ax.set_title(label(name, 28), fontsize=9)
    for ax in panels[len(names) :]:
        ax.set_axis_off()
    panels[0].set_ylim(bottom=0)
    for ax in panels[::across]:
        ax.set_ylabel("Turnover")
    return figure


@styled
def percentiles(samples: pd.DataFrame) -> Figure:
    """Unchanged samples spread evenly over the percentiles."""
    figure, ax = axes(4.2, 2)
    parts = [samples["percentile"][samples["unusual"] == flagged] for flagged in (False, True)]
    ax.hist(
        parts,
        range(0, 101, 5),
        stacked=True,
        color=["#56B4E9", "#D55E00"],
        label=["Usual", "Unusual"],
        hatch=["", "////"],
    )
    ax.axhline(len(samples) / 20, color=FAINT, linestyle="--", linewidth=1, label="If nothing has changed")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Percentile among the model's held-out cases", ylabel="New samples")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, columnspacing=1)
    return figure
