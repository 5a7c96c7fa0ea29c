"""The report on a stratification."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports import blocks, strata_plots
from stratcore.reports.blocks import Block, Picture, Report, Search, Section, Table, fixed, in_a_row, number, titled
from stratcore.reports.figures import bars
from stratcore.results.changes import movement_section
from stratcore.results.groups import renamed
from stratcore.results.strata import tables
from stratcore.results.strata.findings import pillars_in_words, rules_in_words, verdict, weights_in_words
from stratcore.results.strata.method import method_in_words
from stratcore.results.strata.objects import one_row_each
from stratcore.store.versions import Version
from stratcore.strata.method import METHODS
from stratcore.strata.options import StrataOptions
from stratcore.tables.group_names import shortened

_GROUPS_DRAWN = 60
_MOST_DISPUTED, _MOST_OVERRIDES = 15, 200
_SURE = 0.8  # of the bootstrap draws: an object that keeps its stratum in fewer is borderline


@dataclass
class _Stored:
    version: Version
    strata: pd.DataFrame
    fits: pd.DataFrame
    weights: pd.DataFrame
    boundaries: pd.DataFrame
    overrides: pd.DataFrame

    @property
    def options(self) -> StrataOptions:
        return StrataOptions.among(self.version.manifest["options"])

    @property
    def method(self) -> str:
        return str(self.fits["method"].dropna().iloc[0])


def _leaders(strata: pd.DataFrame, count: int) -> list[str]:
    return list(strata.nlargest(count, "score")["name"])


def _first_few(names: list[str]) -> str:
    """As many as fit on a line, and at least one."""
    return "; ".join(names) if len(names) < 2 or sum(map(len, names)) <= 70 else _first_few(names[:-1])


def _proof(fits: pd.DataFrame) -> list[str]:
    fits = fits.dropna(subset="gap")
    if fits.empty:
        return []
    unproven = fits[~fits["proven"].astype(bool)]
    where = f" in {len(unproven)} of {len(fits)} groups" * (len(fits) > 1)
    if len(unproven):
        return [
            f"The weights are the best found, but not proven so{where}: other weights might make the strata up to "
            f"{unproven['gap'].max():.2%} thinner. --proof-effort buys more work on the proof."
        ]
    where = " in every group" if len(fits) > 1 else ""
    return [
        f"It is proven{where} that no allowed weights make the strata thinner by even one part in a million. "
        "That is a fact about the arithmetic, not about which criteria matter."
    ]


def _single_finding(stored: _Stored) -> list[str]:
    strata, sizes, weights = stored.strata, stored.boundaries["size"], stored.weights.dropna(subset="weight")
    leaders = _leaders(strata[strata["stratum"] == 1], 5 if sizes.iloc[0] <= 5 else 3)
    strata_sizes = f"{counted(len(sizes), 'stratum', 'strata')} of {in_a_row([f'{size:,}' for size in sizes])}"
    finding = [f"{counted(sizes.sum(), 'object')} fall into {strata_sizes}, best first."]
    finding.append(f"Stratum 1 holds {in_a_row(leaders, sizes.iloc[0] - len(leaders))}.")
    if len(weights):
        finding.append(f"The weights are {weights_in_words(weights)}.")
    if weights["linstrat_weight"].notna().any():
        finding.append(f"The slides' method, linstrat, would give {weights_in_words(weights, 'linstrat_weight')}.")
    return finding


def _slides_in_groups(weights: pd.DataFrame) -> list[str]:
    shares = weights.dropna(subset="linstrat_weight").groupby("criterion", sort=False)["linstrat_weight"]
    spans = [f"{name} {own.min():.0%} to {own.max():.0%}" for name, own in shares]
    return [f"The slides' method, linstrat, would give {in_a_row(spans[:6], len(spans) - 6)}."] if spans else []


def _single_overview(stored: _Stored) -> list[Block]:
    strata, boundaries = stored.strata, stored.boundaries
    leaders = [_first_few(_leaders(strata[strata["stratum"] == k], 3)) for k in boundaries["stratum"]]
    columns = "stratum", ("size", "Objects"), ("lower_boundary", "Least score"), "leaders"
    return [Table(titled(boundaries.assign(leaders=leaders), *columns), most=50)]


def _grouped_overview(stored: _Stored) -> list[Block]:
    sizes = stored.boundaries.groupby("group")["size"].agg(lambda sizes: " / ".join(f"{size:,}" for size in sizes))
    best = stored.strata[stored.strata["rank"] == 1].drop_duplicates("group").set_index("group")["name"]
    table = pd.DataFrame({"Strata, best first": sizes, "Leader": best}).reindex(stored.fits["group"].dropna())
    table = table.fillna({"Strata, best first": "not stratified"})
    return [Table(table.reset_index(names="Group"), most=_GROUPS_DRAWN)]


def _group_picture(stored: _Stored) -> Picture:
    sizes = stored.boundaries.pivot(index="group", columns="stratum", values="size").astype(float).head(_GROUPS_DRAWN)
    weights = stored.weights.pivot(index="group", columns="criterion", values="weight")
    weights = weights.loc[sizes.index, stored.weights["criterion"].unique()]
    which = "each group" if len(stored.fits) <= _GROUPS_DRAWN else f"the first {_GROUPS_DRAWN} groups"
    return Picture("groups", lambda: strata_plots.group_overview(sizes, weights), f"The strata and weights of {which}.")


def _scatter(stored: _Stored) -> list[Block]:
    weights = stored.weights.set_index("criterion")["weight"].dropna()
    if len(weights) != 2 or METHODS[stored.method].score:
        return []
    x, y = stored.version.table("contributions", ["normalized"])["normalized"].to_numpy().reshape(2, -1)
    points = stored.strata.dropna(subset="score").assign(x=x, y=y).dropna(subset=["stratum", "x", "y"])
    caption = "The objects on the two criteria, as normalized. The weights set the slope of the parallel boundaries."
    return [Picture("scatter", lambda: strata_plots.two_criteria(points, weights, stored.boundaries), caption)]


def _single_details(stored: _Stored) -> list[Section]:
    version, weights = stored.version, stored.weights.dropna(subset="weight").nlargest(30, "weight")
    drawn: list[Block] = _scatter(stored)
    if len(weights):
        ends, draws = weights[["low", "high"]].to_numpy().T, stored.fits["draws"].iloc[0]
        caption = "Weight of each criterion." + f" Lines cover 95% of {draws} bootstrap draws." * bool(draws)
        draw = partial(bars, list(weights["criterion"]), weights["weight"].to_numpy(), "Weight", ends)
        drawn.append(Picture("weights", draw, caption))

    profiles, evidence = version.table("profiles"), version.table("evidence")
    cells = [f"{number(row.median)} ({number(row.minimum)} to {number(row.maximum)})" for row in profiles.itertuples()]

    def by_stratum(values: object, title: str) -> pd.DataFrame:
        table = profiles.assign(cell=values).pivot(index="criterion", columns="stratum", values="cell")
        table = table.loc[stored.weights["criterion"]]
        return table.dropna(axis=1, how="all").add_prefix(title).reset_index(names="Criterion")

    described: list[Block] = [Table(by_stratum(cells, "Stratum "), "Median and range, in the input's units.", 50)]
    if profiles["boundary"].notna().any():
        caption = "A typical object that only just reaches each stratum. Other mixes of values reach it too."
        described.append(Table(by_stratum(profiles["boundary"], "Edge of stratum "), caption, 50))
    caption = "Evidence for each number of strata. Lower is better; the chosen one is marked."
    chosen: list[Block] = [Picture("evidence", lambda: strata_plots.strata_evidence(evidence), caption)]
    refits = tables.SENSITIVITY.read(version)
    changes = refits["change"].map({"drop": "Without ", "normalize": "Normalized by "}).astype("str") + refits["what"]
    refits = refits.assign(refit=changes, distance=fixed(refits["distance"]))
    refitted = titled(
        refits,
        "refit",
        ("moved", "Objects that move"),
        ("distance", "Kemeny-Snell distance"),
        ("reason", "Why it did not run"),
    )
    return [
        ("Weights", drawn),
        ("Stratum profiles", described),
        ("Number of strata", chosen if len(evidence) else []),
        ("Sensitivity", [Table(refitted)]),
    ]


def _borderline(stored: _Stored) -> list[Block]:
    strata = stored.strata.dropna(subset=["stratum", "score"])
    if strata["draw_share"].notna().any():
        doubtful = strata[strata["draw_share"] < _SURE]
        kept = f"kept their stratum in fewer than {_SURE:.0%} of the bootstrap draws"
        text = f"{doubtful['id'].nunique():,} of {strata['id'].nunique():,} objects {kept}."
        shown = doubtful.nsmallest(15, "draw_share")
    else:
        edges = strata.merge(stored.boundaries, "left", ["group", "stratum"])[["lower_boundary", "upper_boundary"]]
        gaps = edges.sub(strata["score"].to_numpy(), axis=0).abs().min(axis=1).set_axis(strata.index)
        text, shown = "The objects nearest a boundary.", strata.loc[gaps.dropna().nsmallest(15).index]
    return [text, Table(_listing(shown))]


def _examples(stored: _Stored) -> list[Block]:
    examples, grades = tables.EXAMPLES.read(stored.version), dict(enumerate(stored.options.grades, start=1))
    if examples.empty:
        return []
    counts = tables.CONFUSION.read(stored.version).pivot_table("examples", "grade", "stratum", aggfunc="sum")
    counts = counts.rename(index=grades, columns=lambda stratum: f"Placed as {grades[stratum]}")
    agreement = tables.AGREEMENT.read(stored.version).query("examples > 0")
    agreement = agreement.assign(
        agreement=fixed(agreement["agreement"], ".1%"), concordance=fixed(agreement["concordance"])
    )
    disputed = examples[(examples["held_out_stratum"] != examples["grade"]).fillna(False)].nlargest(
        _MOST_DISPUTED, "dispute"
    )
    disputed = disputed.assign(grade=disputed["grade"].map(grades), placed=disputed["held_out_stratum"].map(grades))
    disputed["name"] = disputed["id"].map(stored.strata.drop_duplicates("id").set_index("id")["name"])
    pairs = "Concordance is the share of pairs of different grades that were rightly ordered."
    far = "The examples most disputed while held out, with their distance from their grade in standard deviations."
    return [
        Table(
            counts.reset_index(names="Known grade"), "Each example was placed by a fit that did not see its grade.", 50
        ),
        Table(titled(agreement, "group", "weights", "examples", "agreement", "concordance"), pairs, 2 * _GROUPS_DRAWN),
        Table(titled(disputed, "name", "group", ("grade", "Known grade"), ("placed", "Held out as"), "dispute"), far),
    ]


def _unjoined(version: Version) -> list[Block]:
    if "unjoined.parquet" not in version.file_names:
        return []
    columns = "problem", ("id", "ID"), ("label", "Title"), "key", ("joined_file", "File"), ("joined_rows", "Its rows")
    rows = version.table("unjoined").groupby("problem", sort=False).head(10)
    return [Table(titled(rows, *columns), "Up to ten of each kind. All are in unjoined.parquet and the workbook.", 40)]


def _listing(strata: pd.DataFrame) -> pd.DataFrame:
    strata = strata.assign(id=strata["id"].where(strata["label"].notna())).round({"probability": 2, "draw_share": 2})
    columns = "group", "stratum", "score", "quartile", "probability", ("draw_share", "Share of draws")
    return titled(strata, "rank", "name", ("id", "ID"), *columns)


def _shared_details(stored: _Stored) -> list[Section]:
    strata, fits = stored.strata, stored.fits.dropna(subset="objective")
    rated = strata.dropna(subset=["stratum", "quartile"])
    crossed = rated.groupby(["stratum", "quartile"]).size().unstack(fill_value=0)
    crossed = crossed.iloc[:, :12].reset_index(names="Stratum")
    forms = {"objective": ".7g", "lower_bound": ".7g", "gap": ".1e", "coherence": ".3f"}
    shown = fits.assign(**{name: fixed(fits[name], form) for name, form in forms.items()}).replace("", None)
    bounds = ("objective", "Criterion f"), ("lower_bound", "Lower bound")
    certificate = titled(shown, "group", *bounds, "gap", "splits", "coherence")
    proof = "Certificate" if fits["gap"].notna().any() else "Fit"
    about = (
        "f is the sum of squared distances from scores to their stratum's centre. "
        "Coherence is the mean Kemeny-Snell distance to the strata of each criterion alone; less is closer."
    )
    return [
        ("Overrides", [Table(tables.overrides_for_people(stored.overrides), most=_MOST_OVERRIDES)]),
        ("Rows that did not join", _unjoined(stored.version)),
        ("Against the examples", _examples(stored)),
        ("Borderline objects", _borderline(stored)),
        ("Against the official quartiles", [Table(crossed, "Objects in each stratum and quartile.")]),
        (proof, [*_proof(fits), Table(certificate, about, _GROUPS_DRAWN)]),
        movement_section(stored.version),
        ("Find an object", [Search(_listing(strata.sort_values(["rank", "group"], kind="stable")), "strata.parquet")]),
    ]


def strata_report(version: Version) -> Report:
    others = tables.FITS, tables.WEIGHTS, tables.BOUNDARIES, tables.OVERRIDES
    read = [tables.read_strata(version), *(schema.read(version) for schema in others)]
    short = shortened(read[1]["group"])
    stored, grouped = _Stored(version, *(renamed(table, short) for table in read)), bool(short)
    stored.strata["name"] = blocks.names_of(stored.strata)

    fitted = stored.fits.dropna(subset="objective")
    if grouped:
        listed = one_row_each(stored.strata, stored.options.overall).dropna(subset="stratum")
        placed, groups = counted(len(listed), "object"), counted(len(fitted), "group")
        is_set = stored.method in ("equal", "fixed") or stored.options.shared_weights or stored.options.pillar_weights
        own = "boundaries" if is_set else "weights and boundaries"
        finding = [f"{placed} were stratified within {groups}, each with its own {own}."]
        if (listed["groups"] > 1).any():
            sizes = in_a_row([f"{size:,}" for size in np.bincount(listed["stratum"].to_numpy(int))[1:]])
            finding[0] += (
                f" Each counted once, at its {stored.options.overall} stratum, they number {sizes}, best first."
            )
        if stored.options.shared_weights:
            finding.append(f"The weights are {weights_in_words(stored.weights.drop_duplicates('criterion'))}.")
        finding += _slides_in_groups(stored.weights)
        picture = _group_picture(stored)
    else:
        finding = _single_finding(stored)
        scored = stored.strata.assign(stratum=stored.strata["computed_stratum"])
        caption = "Each band is a stratum and each dot an object, up to 1,500 of them."
        picture = Picture("strata", lambda: strata_plots.score_bands(scored, stored.boundaries), caption)
    chosen, layers = stored.options.method == "auto", tables.LAYERS.read(version)
    at = 1 if chosen or layers["layered"].all() else 0  # a warning comes before the answer
    finding[at:at] = verdict(stored.method, stored.options, layers, tables.AGREEMENT.read(version))
    unplaced = stored.strata.dropna(subset="reason")
    finding += pillars_in_words(stored.weights) + _proof(fitted) + rules_in_words(stored.strata, stored.overrides)
    return Report(
        "Stratification",
        finding,
        _grouped_overview(stored) if grouped else _single_overview(stored),
        lambda: ([] if grouped else _single_details(stored)) + _shared_details(stored),
        method_in_words(version),
        picture,
        excluded=lambda: titled(unplaced, ("name", "Object"), "group", "reason"),
    )
