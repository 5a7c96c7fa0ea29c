"""New objects placed by a stored version, as a result: its stages, its tables and its report."""

from functools import partial

import pandas as pd

from stratcore.errors import counted, listed
from stratcore.reports.blocks import Picture, Report, Search, Table, fixed, in_a_row, names_of, titled
from stratcore.reports.forest_plots import percentiles
from stratcore.results.forest.tables import NEAREST
from stratcore.results.groups import renamed
from stratcore.results.kind import KINDS, Kind, Output, kind_with_model
from stratcore.results.schemas import GROUP, ID, ISSN, LABEL, LEAF, MISSING, REASON, STRATUM
from stratcore.results.strata.objects import one_row_each
from stratcore.store.provenance import as_an_input
from stratcore.store.schema import FLAG, REAL, TEXT, WHOLE, Schema
from stratcore.store.versions import Version
from stratcore.tables.group_names import shortened
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import NewSource

_MOST_NAMED, _MOST_PLACES = 3, 6
ASSIGNMENTS = Schema(
    "assignments",
    "A row for each new object or case.",
    ID,
    GROUP,
    LABEL,
    STRATUM,
    ("score", REAL, "On the stored version's scale."),
    LEAF,
    ("medoid", TEXT, "ID of the leaf's medoid among the stored cases, or for a forest of the nearest one."),
    ("rule", TEXT, "The leaf's rule."),
    ("outside_range", TEXT, "The predictors on which it lies outside the range of the stored cases."),
    ("unseen", TEXT, "Its categories that no stored case had."),
    REASON,
    MISSING,
    ISSN,
)
MONITORING = Schema(
    "monitoring",
    "With a response, a row for each new sample.",
    ID,
    ("distance", REAL, "To the centre of the stored cases that the model predicts it by."),
    ("percentile", REAL, "Share of the stored cases, from 0 to 100, that lay nearer when they were held out."),
    ("p", REAL, "Chance that an unchanged sample lies at least as far."),
    ("alpha", REAL, "The level at which samples are flagged."),
    ("unusual", FLAG, "Whether p is at most that."),
    ("new_species", WHOLE, "Its species that no stored case had."),
)
EXPECTED = Schema(
    "expected",
    "A forest's prediction of each variable for each new case.",
    ID,
    ("variable", TEXT, "Species, column or state of the response."),
    ("value", REAL, "In the quantity that the measure compares; for a state, the time spent in it."),
)


def read_new(source: NewSource, model: Version) -> Ingested:
    """Read the columns that the stored model needs. The model is an input too."""
    ingested = kind_with_model(model).read_new(source, model)
    ingested.facts.inputs.append(as_an_input(model, "model"))
    return ingested


def place_new(ingested: Ingested, model: Version, alpha: float) -> Output:
    return kind_with_model(model).place_new(ingested, model, alpha)


def _novelties(rows: pd.DataFrame) -> list[str]:
    outside, unseen = rows["outside_range"].dropna(), rows["unseen"].dropna()
    names = [listed(column.str.split("; ").explode().unique()) for column in (outside, unseen)]
    return [
        *[f"For {counted(len(outside), 'case')}, {names[0]} is outside the model's range."] * bool(len(outside)),
        *[f"The model never saw {names[1]}, as in {counted(len(unseen), 'case')}, which go with the larger side."]
        * bool(len(unseen)),
    ]


def _monitored(report: Report, samples: pd.DataFrame) -> None:
    """The unusual samples come first."""
    unusual, alpha = samples[samples["unusual"]].sort_values("distance", ascending=False), samples["alpha"].iloc[0]
    share = f"{len(unusual):,} of {counted(len(samples), 'sample')} lay unusually far from what the model expects"
    report.context[:0] = report.finding
    report.finding = [f"{share}.", f"If nothing had changed, about {alpha * len(samples):,.1f} would."]
    if len(unusual):
        report.finding.append(f"The farthest: {in_a_row(list(unusual['id'][:5]))}.")
    unusual = unusual.assign(
        percentile=fixed(unusual["percentile"], ".1f"), new=unusual["new_species"].replace(0, None)
    )
    columns = (
        "distance",
        "percentile",
        ("p", "p"),
        ("new", "New species"),
        ("outside_range", "Outside the range"),
        "unseen",
    )
    report.overview.insert(0, Table(titled(unusual, ("id", "Unusual sample"), *columns), most=100))
    report.picture = Picture(
        "percentiles", partial(percentiles, samples), "Samples at the right are far from expected."
    )
    report.method += (
        " Each sample's distance to its prediction was ranked among those of the model's own cases when they were "
        f"held out, and flagged at a conformal p of {alpha:g} or less."
    )


def _landed(version: Version, placed: pd.DataFrame) -> tuple[list[str], Table]:
    """Where they went, in words and as a table. A forest has no groups to go to."""
    key = "stratum" if placed["stratum"].notna().any() else "leaf"
    known = version.model() if "model.json" in version.file_names else {}
    overall = known.get("overall", "best")
    rows = one_row_each(placed, overall).dropna(subset=key).sort_values([key, "score"], ascending=[True, False])
    if rows.empty:
        return [], Table(rows)
    groups = rows.groupby(key)
    table = pd.DataFrame({"count": groups.size(), "rule": groups["rule"].first()})
    table["share"] = fixed(table["count"] / len(rows), ".0%")
    table["among"] = groups["object"].agg(lambda own: in_a_row(list(own[:_MOST_NAMED]), len(own) - _MOST_NAMED))
    if "rules" in known:
        table["rule"] = table.index.astype("str").map(known["rules"])
    fullest = table["count"].nlargest(_MOST_PLACES + (len(table) == _MOST_PLACES + 1)).sort_index()
    each = [f"{count:,} in {key} {place}" for place, count in fullest.items()]
    each += [f"{rest:,} in the {len(table) - len(fullest):,} others" for rest in [len(rows) - fullest.sum()] if rest]
    once = f", each at its {overall} over its groups" * (len(rows) < len(placed))
    shown = titled(table.reset_index(), key, ("count", "Placed"), "share", "rule", ("among", "Who"))
    return [f"{in_a_row(each).replace(' in ', ' landed in ', 1)}{once}."], Table(shown)


def _report(version: Version) -> Report:
    rows, model = ASSIGNMENTS.read(version), version.manifest["inputs"][-1]["file"]
    samples = MONITORING.read(version).drop(columns="version")
    rows = renamed(rows, shortened(rows["group"])).assign(object=names_of(rows))
    rows = rows.merge(samples, "left", "id") if len(samples) else rows
    placed, monitored = rows[rows["reason"].isna()], ["distance", "percentile"] * bool(len(samples))
    ordered = rows.sort_values(["stratum", "leaf", "score"], ascending=[True, True, False], kind="stable")
    nearest = "medoid", "Nearest case" if rows["leaf"].isna().all() else "The leaf's most typical case"
    listing = titled(ordered, "object", "stratum", "leaf", "group", "score", *monitored, nearest, "missing", "reason")
    keys = ["id", "issn"]
    found = Search(listing, "", 15, "assignments.parquet", ("Stratum", "Leaf", "Group"), (), ordered[keys], keys)
    landed, table = _landed(version, placed)
    report = Report(
        "Monitoring" if len(samples) else "Assignment",
        [
            f"{placed['id'].nunique():,} of {counted(rows['id'].nunique(), 'object')} could be placed with {model}.",
            *landed,
        ],
        [table if landed else found],
        lambda: [("Find an object", [found] * bool(landed))],
        f"The model stored as {model} was applied as it is. Nothing was refitted.",
        excluded=lambda: titled(rows.dropna(subset="reason"), "object", "reason"),
    )
    novelties = _novelties(rows.astype({"outside_range": "str", "unseen": "str"}))
    report.finding, report.context = report.finding + novelties[:1], novelties[1:]
    if len(samples):
        _monitored(report, rows.dropna(subset="p").astype({"unusual": bool}))
    return report


KINDS.add(Kind("assign", (ASSIGNMENTS, MONITORING, NEAREST, EXPECTED), _report, change_tables=()))
