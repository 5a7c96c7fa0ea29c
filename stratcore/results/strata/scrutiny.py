"""The sections of a stratification's report that test it: on examples, by resampling, and beside other choices."""

from dataclasses import dataclass
from functools import partial

import pandas as pd

from stratcore.reports import strata_plots
from stratcore.reports.blocks import Block, Picture, Search, Section, Table, fixed, in_a_row, names_of, titled
from stratcore.results.groups import renamed
from stratcore.results.strata import tables
from stratcore.results.strata.findings import weights_in_words
from stratcore.store.versions import Version
from stratcore.strata.options import StrataOptions

_MOST_DISPUTED, _MOST_BORDERLINE = 15, 15
_SURE = 0.8  # of the bootstrap draws: an object that keeps its stratum in fewer is borderline


@dataclass
class Stored:
    version: Version
    short: dict[str, str]
    """Each group's name in these tables."""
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


def _examples(stored: Stored) -> list[Block]:
    examples = renamed(tables.EXAMPLES.read(stored.version), stored.short)
    # A grade may be a number, and its best the highest.
    grades = {k: f"{grade} (stratum {k})" for k, grade in enumerate(stored.options.grades, start=1)}
    if examples.empty:
        return []
    counts = tables.CONFUSION.read(stored.version).pivot_table("examples", "grade", "stratum", aggfunc="sum")
    counts = counts.rename(index=grades, columns=lambda stratum: f"Placed as {grades[stratum]}")
    agreement = renamed(tables.AGREEMENT.read(stored.version), stored.short).query("examples > 0")
    agreement = agreement.assign(
        agreement=fixed(agreement["agreement"], ".1%"), concordance=fixed(agreement["concordance"])
    )
    disputed = examples[(examples["held_out_stratum"] != examples["grade"]).fillna(False)].nlargest(
        _MOST_DISPUTED, "dispute"
    )
    disputed = disputed.assign(grade=disputed["grade"].map(grades), placed=disputed["held_out_stratum"].map(grades))
    objects = stored.strata.drop_duplicates("id")
    disputed["name"] = disputed["id"].map(names_of(objects).set_axis(objects["id"]))
    pairs = "Concordance is the share of pairs of different grades that were rightly ordered."
    far = "The examples most disputed while held out, with their distance from their grade in standard deviations."
    return [
        Table(
            counts.reset_index(names="Known grade"), "Each example was placed by a fit that did not see its grade.", 50
        ),
        Table(titled(agreement, "group", "weights", "examples", "agreement", "concordance"), pairs),
        Table(titled(disputed, "name", "group", ("grade", "Known grade"), ("placed", "Held out as"), "dispute"), far),
    ]


def rival_weights(stored: Stored) -> list[str]:
    """What --method linstrat would give, and what it has proven."""
    weights = stored.weights.dropna(subset="linstrat_weight")
    spans = [
        f"{name} {own.min():.0%} to {own.max():.0%}"
        for name, own in weights.groupby("criterion", sort=False)["linstrat_weight"]
    ]
    rival = (
        in_a_row(spans[:6], len(spans) - 6)
        if stored.short or not spans
        else weights_in_words(weights, "linstrat_weight")
    )
    return [f"For comparison, --method linstrat would give {rival}."] * bool(spans) + _proof(stored.fits)


def _borderline(stored: Stored) -> list[Block]:
    strata = stored.strata[stored.strata["decided_by"] != "override"].reset_index(drop=True)
    if strata["draw_share"].notna().any():
        doubtful, count = strata[strata["draw_share"] < _SURE], strata["id"][strata["score"].notna()].nunique()
        kept = f"kept their stratum in fewer than {_SURE:.0%} of the bootstrap draws"
        text = f"{doubtful['id'].nunique():,} of {count:,} objects {kept}{', in some group' * bool(stored.short)}."
        shown = doubtful.sort_values("draw_share", kind="stable")
    else:
        edges = strata[["group", "stratum"]].merge(stored.boundaries, "left")[["lower_boundary", "upper_boundary"]]
        gaps = edges.sub(strata["score"], axis=0).abs().min(axis=1)
        text, shown = "The objects nearest a boundary.", strata.loc[gaps.dropna().nsmallest(_MOST_BORDERLINE).index]
    shown = shown.assign(name=names_of(shown), draws=(100 * shown["draw_share"]).round())
    return [
        text,
        Table(titled(shown, "name", "group", "stratum", "rank", ("draws", "% of draws")), most=_MOST_BORDERLINE),
    ]


def _sensitivity(stored: Stored) -> list[Block]:
    refits = renamed(tables.SENSITIVITY.read(stored.version), stored.short)
    changes = refits["change"].map({"drop": "Without ", "normalize": "Normalized by "}).astype("str") + refits["what"]
    refits = refits.assign(refit=changes, distance=fixed(refits["distance"]))
    columns = ("moved", "Objects that move"), ("distance", "Kemeny-Snell distance"), ("reason", "Why it did not run")
    table = titled(refits, "refit", "group", *columns)
    return [Search(table, filters=("Refit", "Group")) if stored.short else Table(table)]


def _unjoined(version: Version) -> list[Block]:
    if "unjoined.parquet" not in version.file_names:
        return []
    rows = version.table("unjoined")
    rows = rows.assign(name=names_of(rows).fillna("a row of the joined file"))
    table = titled(rows, "name", "problem", "key", ("joined_file", "File"), ("joined_rows", "Its rows"))
    return [Search(table, stored_as="unjoined.parquet", filters=("Problem", "File"), minor=("File", "Its rows"))]


def _quartiles(stored: Stored) -> list[Block]:
    rated = stored.strata.dropna(subset=["stratum", "quartile"])
    crossed = rated.groupby(["stratum", "quartile"]).size().unstack(fill_value=0).iloc[:, :12]
    caption = "Objects in each stratum and quartile" + ", each once for every group that it is in" * bool(stored.short)
    return [Table(crossed.reset_index(names="Stratum"), f"{caption}.")]


def _fit(stored: Stored) -> Section:
    fits = stored.fits.dropna(subset="objective")
    forms = {"objective": ".7g", "lower_bound": ".7g", "gap": ".1e", "coherence": ".3f"}
    shown = fits.assign(**{name: fixed(fits[name], form) for name, form in forms.items()}).replace("", None)
    bounds = ("objective", "Criterion f"), ("lower_bound", "Lower bound")
    about = (
        "f is the sum of squared distances from scores to their stratum's centre. "
        "Coherence is the mean Kemeny-Snell distance to the strata of each criterion alone; less is closer."
    )
    table = Table(titled(shown, "group", *bounds, "gap", "splits", "coherence"), about, 10)
    return "Certificate" if fits["gap"].notna().any() else "Fit", [table]


def sections(stored: Stored) -> list[Section]:
    evidence = stored.version.table("evidence")
    caption = "Evidence for each number of strata. Lower is better; the chosen one has the large dot."
    chosen = Picture("evidence", partial(strata_plots.strata_evidence, evidence), caption)
    return [
        ("Overrides", [Table(tables.overrides_for_people(stored.overrides))]),
        ("Borderline objects", _borderline(stored)),
        ("Number of strata", [chosen] * bool(len(evidence) and not stored.short)),
        ("Sensitivity", _sensitivity(stored)),
        ("Against the examples", _examples(stored)),
        ("Against the official quartiles", _quartiles(stored)),
        _fit(stored),
        ("Rows that did not join", _unjoined(stored.version)),
    ]
