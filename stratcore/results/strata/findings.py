"""What a stratification's weights are worth, in sentences made from its tables."""

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import fixed, in_a_row
from stratcore.strata.layers import FEWEST_OBJECTS, NEEDED_RATIO
from stratcore.strata.method import METHODS

_VISIBLE_WEIGHT = 0.0005  # less rounds to 0.0%
_MOST_NAMED = 6  # criteria in one sentence


def weights_in_words(weights: pd.DataFrame, column: str = "weight") -> str:
    """Largest first."""
    used = weights[weights[column].abs() >= _VISIBLE_WEIGHT].sort_values(column, ascending=False, kind="stable")
    direction = used["minimized"].map({True: " (less is better)", False: ""})
    shares = list(used["criterion"] + " " + fixed(used[column], ".1%") + direction)[:_MOST_NAMED]
    return in_a_row(shares, len(used) - _MOST_NAMED) + ("; the others have none" if len(used) < len(weights) else "")


def _times(log_ratio: float) -> str:
    return "over a million" if log_ratio > np.log(1e6) else f"{np.exp(log_ratio):,.{0 if log_ratio > 3 else 1}f}"


def _evidence(layers: pd.DataFrame) -> str:
    tested = layers[layers["tested"] > 0]
    if tested.empty:
        return f"a test needs {FEWEST_OBJECTS} objects that differ by more than grades and heaps of equal values"
    if len(tested) > 1 and not tested["favoured"].all():
        return f"the test favours layers in {tested['favoured'].sum()} of the {len(tested)} groups tested"
    objects = counted(int(tested["tested"].sum()), "object")
    if len(tested) < len(layers):
        objects += f" (in the {len(tested)} of {len(layers)} groups that allow a test)"
    if not tested["held_out"].all():
        return f"even the best-fitting layers leave no clear gap among the {objects} tested"
    ratio = _times(tested["log_ratio"].sum())
    compared = f"{ratio} times as likely under layers as under a continuum"
    return f"{objects}, each held out in turn, are {compared}, where {NEEDED_RATIO:g} is enough"


def verdict(method: str, chosen: bool, layers: pd.DataFrame, agreement: pd.DataFrame) -> list[str]:
    """`chosen` says that auto chose the method."""
    if len(agreement):
        return [_on_examples(agreement)]
    if layers.empty:
        return []
    found, evidence = layers["layered"], _evidence(layers)
    lack = "The data show no layers" if layers["tested"].any() else "The data cannot show layers"
    if other := layers["other_count"].dropna().astype(int).tolist():
        lack = f"The objects lie in {other[0]} layers, not {layers['n_strata'].iloc[0]}"
        evidence = f"--strata {other[0]} or --strata auto looks for them"
    if METHODS[method].needs_layers and not chosen and not found.all():
        where = f" in {(~found).sum()} of {len(found)} groups" if found.any() else ""
        return [f"These weights are not evidence of importance{where}.", f"{lack}{' there' * bool(where)}: {evidence}."]
    if found.all():
        return [f"The objects lie in layers: {evidence}.", f"The weights were fitted to them by {method}."]
    if layers["favoured"].sum() and len(layers) > 1:
        lack = "The groups do not all show layers"
    cuts = "cuts in a continuum" if layers["tested"].any() and not other else "cuts in a score"
    advice = ["To learn which criteria matter, give known grades with --examples."]
    if len(layers) > 1 and layers["tested"].any():
        advice.append("Each group was tested for one number of layers: that of --strata, or with auto its likeliest.")
    return [
        f"{lack}: {evidence}.",
        f"So these strata are {cuts}, with equal weights, within any bounds that you set.",
        *advice,
    ]


def _on_examples(agreement: pd.DataFrame) -> str:
    def mean(weights: str, column: str) -> float:
        own = agreement[agreement["weights"] == weights].dropna(subset=column)
        return float(np.average(own[column], weights=own["examples"])) if len(own) else np.nan

    count = int(agreement["examples"][agreement["weights"] == "learned"].sum())
    if not count:
        return "The strata follow the examples, which are too few here to check them on."

    def compared(column: str) -> str:
        return f"{mean('learned', column):.1%}, against {mean('equal', column):.1%} with equal weights"

    sentences = ["The weights and boundaries were learned from examples."]
    sentences.append(f"Of {count:,} held out in turn, the share that got their own grade is {compared('agreement')}.")
    if not np.isnan(ordered := mean("learned", "concordance")):
        sentences.append(f"The share of pairs of different grades in the right order is {compared('concordance')}.")
    if ordered <= 0.5:
        sentences.append("That is no better than chance: check the order of the grades.")
    return " ".join(sentences)
