"""The report on a stratification: where each object stands, why, and what would lift it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports import strata_plots
from stratcore.reports.blocks import (
    Block,
    Fold,
    Picture,
    Report,
    Section,
    Table,
    in_a_row,
    names_of,
    number,
    number_among,
    precise,
    titled,
)
from stratcore.reports.figures import bars
from stratcore.results.changes import movement_section
from stratcore.results.groups import renamed
from stratcore.results.strata import scrutiny, tables
from stratcore.results.strata.finder import finder
from stratcore.results.strata.findings import pillars_in_words, rules_in_words, verdict, weights_in_words
from stratcore.results.strata.method import method_in_words
from stratcore.results.strata.objects import one_row_each
from stratcore.results.strata.scrutiny import Stored
from stratcore.store.versions import Version
from stratcore.strata.method import METHODS
from stratcore.tables.group_names import shortened

_GROUPS_DRAWN, _GROUPS_DESCRIBED = 60, 200
_PROFILE = (
    "In the input's units, the median and range of the objects whose scores fall in each stratum. Under a boundary "
    "stands a typical object that only just reaches the better stratum; other mixes of values reach it too."
)


def _leaders(strata: pd.DataFrame, count: int) -> list[str]:
    return list(names_of(strata.nlargest(count, "score")))


def _first_few(names: list[str]) -> str:
    """As many as fit on a line, and at least one."""
    return "; ".join(names) if len(names) < 2 or sum(map(len, names)) <= 70 else _first_few(names[:-1])


def _sizes(sizes: list[int]) -> str:
    return f"{counted(len(sizes), 'stratum', 'strata')} of {in_a_row([f'{size:,}' for size in sizes])}"


def _who_is_where(stored: Stored) -> list[str]:
    if not stored.short:
        sizes, best = stored.boundaries["size"], stored.strata[stored.strata["stratum"] == 1]
        leaders = _leaders(best, 5 if len(best) <= 5 else 3)
        return [
            f"{counted(sizes.sum(), 'object')} fall into {_sizes(list(sizes))}, best first.",
            f"Stratum 1 holds {in_a_row(leaders, len(best) - len(leaders)) or 'none'}.",
        ]
    listed = one_row_each(stored.strata, stored.options.overall).dropna(subset="stratum")
    groups = counted(stored.strata["group"][stored.strata["stratum"].notna()].nunique(), "group")
    sizes = np.bincount(listed["stratum"].to_numpy(int), minlength=stored.boundaries["stratum"].max() + 1)
    own = "" if stored.options.fixed_boundaries else ", each with its own boundaries"
    once = f"Each counted once, at its {stored.options.overall} stratum," if (listed["groups"] > 1).any() else "In all"
    return [
        f"{counted(len(listed), 'object')} were stratified within {groups}{own}.",
        f"{once} they fall into {_sizes(sizes[1:].tolist())}, best first.",
    ]


def _on_what(stored: Stored) -> str:
    weights, options = stored.weights.dropna(subset="weight"), stored.options
    names = list(stored.weights["criterion"].unique())
    if weights.empty or METHODS[stored.method].scaling == "count":
        return f"They were scored on {in_a_row(names[:6], len(names) - 6)} by the method {stored.method}."
    origins = {"examples": "learned from examples", "mixture": "fitted to layers", "fixed": "as set"}
    origin = "as set" if options.pillar_weights else origins.get(stored.method, f"by the method {stored.method}")
    spans = weights.groupby("criterion", sort=False)["weight"].agg(["min", "max"])
    if np.ptp(spans.to_numpy()) < 1e-9 and len(names) > 1 and stored.method in ("equal", "fixed"):
        less = set(weights["criterion"][weights["minimized"]])
        named = [name + " (less is better)" * (name in less) for name in names]
        return f"The score weighs {in_a_row(named[:6], len(names) - 6)} equally."
    if (spans["max"] - spans["min"]).max() < 1e-9:
        own = "" if stored.method == "equal" else f", {origin},"
        return f"The weights{own} are {weights_in_words(weights.drop_duplicates('criterion'))}."
    each = [f"{name} {low:.0%} to {high:.0%}" for name, low, high in spans.itertuples()]
    return f"Each group has its own weights, {origin}: {in_a_row(each[:6], len(each) - 6)}."


def _overview(stored: Stored) -> list[Block]:
    strata, boundaries = stored.strata, stored.boundaries
    if not stored.short:
        leaders = [_first_few(_leaders(strata[strata["stratum"] == k], 3)) for k in boundaries["stratum"]]
        columns = "stratum", ("size", "Objects"), ("lower_boundary", "Boundary score"), "leaders"
        return [
            Table(
                titled(
                    boundaries.assign(leaders=leaders, lower_boundary=boundaries["lower_boundary"].map(precise)),
                    *columns,
                ),
                most=50,
            )
        ]
    sizes = boundaries.groupby("group")["size"].agg(lambda sizes: " / ".join(f"{size:,}" for size in sizes))
    best = names_of(
        strata.dropna(subset="stratum").sort_values(["stratum", "rank"]).drop_duplicates("group").set_index("group")
    )
    table = pd.DataFrame({"Strata, best first": sizes, "Leader": best}).reindex(stored.fits["group"].dropna())
    return [
        Table(table.fillna({"Strata, best first": "not stratified"}).reset_index(names="Group"), most=_GROUPS_DRAWN)
    ]


def _picture(stored: Stored) -> Picture:
    if not stored.short:
        scored = stored.strata[["id", "label", "score"]].assign(stratum=stored.strata["computed_stratum"])
        scored["stays"] = stored.strata["decided_by"].isna()
        caption = "Each band is a stratum and each dot an object's score, up to 1,500 of them."
        caption += " They stand as they would with no margin or override." * (not scored["stays"].all())
        return Picture("strata", partial(strata_plots.score_bands, scored, stored.boundaries), caption)
    sizes = stored.boundaries.pivot(index="group", columns="stratum", values="size").astype(float).head(_GROUPS_DRAWN)
    weights = stored.weights.pivot(index="group", columns="criterion", values="weight")
    weights = weights.loc[sizes.index, stored.weights["criterion"].unique()]
    differ = bool(np.nan_to_num(weights.max() - weights.min()).max() > 1e-9)
    which = "each group" if len(stored.fits) <= _GROUPS_DRAWN else f"the first {_GROUPS_DRAWN} groups"
    caption = f"The strata{' and weights' * differ} of {which}. A bar's parts stand in the legend's order."
    return Picture("groups", partial(strata_plots.group_overview, sizes, weights if differ else None), caption)


def _profile(weights: pd.DataFrame, boundaries: pd.DataFrame, profiles: pd.DataFrame) -> Table:
    """Of one group: a row for each criterion, and columns for the strata with the boundaries between them."""
    cells = {(row.stratum, row.criterion): row for row in profiles.itertuples()}
    criteria, columns = list(weights.itertuples()), dict[str, list[str]]()
    columns["Criterion"] = [own.criterion + " (less is better)" * own.minimized for own in criteria] + [
        "Score",
        "Objects, by score" if (boundaries["computed_size"] != boundaries["size"]).any() else "Objects",
    ]
    if weights["weight"].notna().any():
        columns["Weight"] = [f"{own.weight:.1%}" for own in criteria] + ["", ""]
    by_criterion = profiles.groupby("criterion")
    spreads = by_criterion["maximum"].max() - by_criterion["minimum"].min()

    def shown(own: Any, *parts: str) -> list[str]:
        return [number_among(getattr(own, part), spreads[own.criterion]) for part in parts]

    for edge in boundaries.itertuples():
        rows = [cells.get((edge.stratum, own.criterion)) for own in criteria]
        spans = ["{} ({} to {})".format(*shown(own, "median", "minimum", "maximum")) if own else "" for own in rows]
        columns[f"Stratum {edge.stratum}"] = [
            *spans,
            "",
            number(edge.size if pd.isna(edge.computed_size) else int(edge.computed_size)),
        ]
        if pd.notna(edge.lower_boundary):
            typical = [shown(own, "boundary")[0] if own else "" for own in rows]
            columns[f"Boundary {edge.stratum} to {edge.stratum + 1}"] = [*typical, precise(edge.lower_boundary), ""]
    return Table(pd.DataFrame(columns, dtype=object), most=len(criteria) + 2)


def _each_group(stored: Stored) -> Iterator[Block]:
    profiles = renamed(stored.version.table("profiles"), stored.short)
    parts = [table.groupby("group", sort=False) for table in (stored.weights, stored.boundaries, profiles)]
    names = stored.weights["group"].unique()
    yield f"Open a group for its weights and boundaries. {_PROFILE}"
    yield from (Fold(name, [_profile(*(own.get_group(name) for own in parts))]) for name in names[:_GROUPS_DESCRIBED])
    if len(names) > _GROUPS_DESCRIBED:
        yield f"These are the first {_GROUPS_DESCRIBED} of {len(names):,} groups. The workbook has them all."


def _scatter(stored: Stored) -> list[Block]:
    weights = stored.weights.dropna(subset="weight")
    if len(weights) != 2 or METHODS[stored.method].score:
        return []
    parts = stored.version.table("contributions", ["value", "normalized"])
    (x, y), (value_x, value_y) = (parts[name].to_numpy().reshape(2, -1) for name in ("normalized", "value"))
    points = stored.strata.dropna(subset="score").assign(x=x, y=y, value_x=value_x, value_y=value_y)
    draw = partial(
        strata_plots.two_criteria, points.dropna(subset=["stratum", "value_x", "value_y"]), weights, stored.boundaries
    )
    caption = (
        "Up and to the right is better. The axes are spaced as the score counts them, so the boundaries are straight."
    )
    return [Picture("scatter", draw, caption)]


def _why(stored: Stored) -> list[Section]:
    if stored.short:
        return [("Each group's weights and boundaries", list(_each_group(stored)))]
    drawn, weights = _scatter(stored), stored.weights.dropna(subset="weight").nlargest(30, "weight")
    if weights["weight"].nunique() > 1:
        ends, draws = weights[["low", "high"]].to_numpy().T, stored.fits["draws"].iloc[0]
        caption = "Weight of each criterion." + f" Lines cover 95% of {draws} bootstrap draws." * bool(draws)
        draw = partial(bars, list(weights["criterion"]), weights["weight"].to_numpy(), "Weight", ends)
        drawn.append(Picture("weights", draw, caption))
    table = _profile(stored.weights, stored.boundaries, stored.version.table("profiles"))
    table.caption = _PROFILE
    return [("Weights and boundaries", [table, *drawn])]


def strata_report(version: Version) -> Report:
    others = tables.FITS, tables.WEIGHTS, tables.BOUNDARIES, tables.OVERRIDES
    read = [tables.read_strata(version), *(schema.read(version) for schema in others)]
    short = shortened(read[1]["group"])
    stored, layers = Stored(version, short, *(renamed(table, short) for table in read)), tables.LAYERS.read(version)
    worth = verdict(stored.method, stored.options, layers, tables.AGREEMENT.read(version))
    is_warning = stored.options.method != "auto" and not layers["layered"].all()
    context = [" ".join(worth)] * bool(worth and not is_warning) + pillars_in_words(stored.weights)

    def left_out() -> pd.DataFrame:
        unplaced = stored.strata.dropna(subset="reason")
        return titled(unplaced.assign(object=names_of(unplaced)), "object", "group", "reason")

    return Report(
        "Stratification",
        [*_who_is_where(stored), _on_what(stored)],
        _overview(stored),
        lambda: [movement_section(version), *_why(stored), *scrutiny.sections(stored)],
        method_in_words(version),
        _picture(stored),
        excluded=left_out,
        context=rules_in_words(stored.strata, stored.overrides) + context + scrutiny.rival_weights(stored),
        warnings=worth * is_warning,
        first=lambda: [("Find an object", [finder(version, stored.strata, short, stored.options)])],
    )
