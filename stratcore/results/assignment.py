"""New objects placed by a stored version, as a result: its stages, its table and its report."""

from stratcore.errors import counted
from stratcore.reports.blocks import Report, Search, Table, names_of, titled
from stratcore.results.kind import KINDS, Kind, Output, kind_with_model
from stratcore.results.schemas import GROUP, ID, LABEL, LEAF, REASON, STRATUM
from stratcore.store.names import MANIFEST
from stratcore.store.schema import REAL, TEXT, Schema
from stratcore.store.versions import Version, checksum
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import TableSource

ASSIGNMENTS = Schema(
    "assignments",
    "A row for each new object or case.",
    ID,
    GROUP,
    LABEL,
    STRATUM,
    ("score", REAL, "On the stored version's scale."),
    LEAF,
    ("medoid", TEXT, "ID of the leaf's medoid among the stored cases."),
    ("rule", TEXT, "The leaf's rule."),
    REASON,
)


def read_new(source: TableSource, model: Version) -> Ingested:
    """Read the columns that the stored model needs. The model is an input too."""
    ingested, name = kind_with_model(model).read_new(source, model), f"{model.manifest['name']} {model.path.name}"
    ingested.facts.inputs.append({"role": "model", "file": name, "sha256": checksum(model.files, MANIFEST)})
    return ingested


def place_new(ingested: Ingested, model: Version) -> Output:
    return Output("assign", {ASSIGNMENTS: kind_with_model(model).place_new(ingested, model)})


def _report(version: Version) -> Report:
    rows, model = version.table("assignments"), version.manifest["inputs"][-1]["file"]
    rows["object"] = names_of(rows)
    listing = titled(rows, "object", "group", "stratum", "leaf", "score", "rule")
    return Report(
        "Assignment",
        [f"{rows['reason'].isna().sum():,} of {counted(len(rows), 'object')} were placed with {model}."],
        [Table(listing, most=15)],
        lambda: [("Find an object", [Search(listing, "assignments.parquet")])],
        f"The model stored as {model} was applied as it is. Nothing was refitted.",
        excluded=lambda: titled(rows.dropna(subset="reason"), "object", "reason"),
    )


KINDS.add(Kind("assign", (ASSIGNMENTS,), _report, change_tables=()))
