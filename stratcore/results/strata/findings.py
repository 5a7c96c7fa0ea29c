"""What a stratification's weights are worth, in sentences made from its tables."""

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import fixed, in_a_row
from stratcore.strata.layers import FEWEST_OBJECTS, NEEDED_RATIO
from stratcore.strata.method import METHODS
from stratcore.strata.options import StrataOptions

_VISIBLE_WEIGHT = 0.0005  # less rounds to 0.0%
_MOST_NAMED = 6  # criteria in one sentence


def weights_in_words(weights: pd.DataFrame, column: str = "weight") -> str:
    """Largest first."""
    used = weights[weights[column].abs() >= _VISIBLE_WEIGHT].sort_values(column, ascending=False, kind="stable")
    direction = used["minimized"].map({True: " (less is better)", False: ""})
    shares = list(used["criterion"] + " " + fixed(used[column], ".1%") + direction)[:_MOST_NAMED]
    return in_a_row(shares, len(used) - _MOST_NAMED) + ("; the others have none" if len(used) < len(weights) else "")


def pillars_in_words(weights: pd.DataFrame) -> list[str]:
    """Where the groups differ, from the least to the greatest."""
    sums = (
        weights.groupby(["pillar", weights["group"].fillna("")], sort=False)["weight"]
        .sum()
        .groupby("pillar", sort=False)
    )
    spans = [f"{name} {' to '.join(dict.fromkeys([f'{own.min():.1%}', f'{own.max():.1%}']))}" for name, own in sums]
    return [f"The pillars weigh {in_a_row(spans)}."] if spans else []


def remarks(strata: pd.DataFrame, missing: str) -> pd.Series:
    """For each row, what its stratum does not tell: why it has none, what it lacks, and what set it."""
    by_score = (" Its score alone gives stratum " + strata["computed_stratum"].astype("str") + ".").fillna("")
    reasons = strata["reason"].where(strata["decided_by"].isna()).str.removesuffix(".")
    lacking = "Given the worst value for its missing " if missing == "worst" else "Placed without "
    override = strata["stratum"].isna().map({True: "Excluded by an override: ", False: "Override: "}).astype("str")
    parts = [
        ("Not placed: " + reasons + ". ").str.replace("^Not placed: excluded", "Excluded", regex=True),
        lacking + strata["missing"].where(strata["stratum"].notna()) + ". ",
        ("The margin puts it here." + by_score).where(strata["decided_by"] == "margin"),
        override + strata["override_reason"].str.removesuffix(".") + "." + by_score,
    ]
    first, *others = (part.astype("str").fillna("") for part in parts)
    return first.str.cat(others).str.strip().replace("", np.nan)


def rules_in_words(strata: pd.DataFrame, overrides: pd.DataFrame) -> list[str]:
    """What the committee's rules did, counted in objects."""

    def objects(rows: pd.Series | np.ndarray) -> int:
        return len(np.unique(ids[rows]))

    ids, gone = pd.factorize(strata["id"])[0], strata["reason"].str.match("excluded|a group of the other")
    placed, excluded = np.bincount(ids, strata["stratum"].notna())[ids] > 0, np.bincount(ids, ~gone)[ids] == 0
    counts = {
        "The margin changes the stratum of {}.": objects(strata["decided_by"] == "margin"),
        "{} got a stratum despite a missing value.": objects(strata["missing"].notna() & strata["stratum"].notna()),
        "The job leaves out {}.": objects(excluded),
        "{} could not be placed.": objects(~placed & ~excluded),
    }
    found = [words.format(counted(count, "object")) for words, count in counts.items() if count]
    if len(overrides):
        states = {
            "applied": "changed a stratum",
            "needless": "became needless",
            "lost": "found no object",
            "withdrawn": "ended",
        }
        each = [
            f"{count:,} {states[state]}" for state, count in overrides["status"].value_counts().sort_index().items()
        ]
        carried = f" ({overrides['carried'].sum():,} carried over)" * bool(overrides["carried"].any())
        found.insert(0, f"Of {counted(len(overrides), 'override')}{carried}, {in_a_row(each)}.")
    return found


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
    if (log_ratio := tested["log_ratio"].sum()) < 0:
        return f"{objects}, each held out in turn, are likelier under a continuum than under layers"
    compared = f"{_times(log_ratio)} times as likely under layers as under a continuum"
    return f"{objects}, each held out in turn, are {compared}, where {NEEDED_RATIO:g} is enough"


def verdict(method: str, asked: StrataOptions, layers: pd.DataFrame, agreement: pd.DataFrame) -> list[str]:
    chosen = asked.method == "auto"
    if len(agreement):
        return [_on_examples(agreement, asked)]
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
        f"So these strata are {cuts}, with equal {'pillar ' * bool(asked.pillars)}weights, "
        "within any bounds that you set.",
        *advice,
    ]


def _on_examples(agreement: pd.DataFrame, asked: StrataOptions) -> str:
    def mean(weights: str, column: str) -> float:
        own = agreement[agreement["weights"] == weights].dropna(subset=column)
        return float(np.average(own[column], weights=own["examples"])) if len(own) else np.nan

    count = int(agreement["examples"][agreement["weights"] == "learned"].sum())
    if not count:
        return "The strata follow the examples, which are too few here to check them on."

    def compared(column: str) -> str:
        return f"{mean('learned', column):.1%}, against {mean('equal', column):.1%} with equal weights"

    is_grouped = len(agreement) > 2  # then an object may be an example several times
    held_out = f"{'those' if is_grouped else format(count, ',')} held out"
    learned = ["weights"] * (not asked.pillar_weights) + ["boundaries"] * (not (asked.shares or asked.boundaries))
    sentences = [
        f"The {in_a_row(learned)} were learned from examples." if learned else "The examples serve only as a check."
    ]
    sentences.append(f"Of {held_out} in turn, the share that got their own grade is {compared('agreement')}.")
    if not np.isnan(ordered := mean("learned", "concordance")):
        sentences.append(f"The share of pairs of different grades in the right order is {compared('concordance')}.")
    if ordered <= 0.5:
        sentences.append("That is no better than chance: check the order of the grades.")
    return " ".join(sentences)
