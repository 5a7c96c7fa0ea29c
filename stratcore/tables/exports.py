"""Bibliometric exports that are known by their headers, whatever the year."""

import re
from dataclasses import dataclass

from stratcore.errors import name_key
from stratcore.tables.table import WIDE, Table


@dataclass(frozen=True)
class Export:
    name: str
    ids: tuple[str, ...]
    """An object's ID is the first of these columns that it has."""
    label: str
    criteria: dict[str, str]
    """A name that stays the same from year to year, and the pattern of its header's key."""
    optional: tuple[str, ...] = ()
    no_merit: tuple[str, ...] = ()
    """Indicators that are criteria only if the user names them."""


_CITES = "(cites|citations)"
EXPORTS = [
    Export(
        "SCImago journals",
        ("Sourceid", "Title"),
        "Title",
        {"SJR": "sjr", "H index": "hindex", "Cites / Doc. (2years)": f"{_CITES}(per)?doc(ument)?2years"},
    ),
    Export(
        "SCImago countries",
        ("Country",),
        "Country",
        {
            "Documents": "documents",
            "Citable documents": "citabledocuments",
            "Citations": _CITES,
            "Self-citations": f"self{_CITES}",
            "Citations per document": f"{_CITES}perdoc(ument)?",
            "H index": "hindex",
        },
        no_merit=("Self-citations",),
    ),
    *(
        Export(
            "Journal Citation Reports",
            ("ISSN", "eISSN", title),
            title,
            {
                "JIF": r"(\d{4})?(jif|journalimpactfactor|impactfactor)(\d{4})?",
                "JCI": r"(\d{4})?(jci|journalcitationindicator)(\d{4})?",
                "Total Citations": rf"(\d{{4}})?total{_CITES}",
            },
            optional=("JCI",),
        )
        for title in ("Journal name", "Full Journal Title")
    ),
]


def _columns_of(export: Export, table: Table) -> dict[str, str] | None:
    """The export's indicators among the table's columns, if it is that export."""
    if len(table.cells) > WIDE or not table.has(export.label):
        return None
    found = {}
    for criterion, pattern in export.criteria.items():
        names = [name for name in table.names if re.fullmatch(pattern, name_key(name))]
        if len(names) == 1:
            found[criterion] = names[0]
        elif criterion not in export.optional:
            return None
    return found


def export_of(table: Table) -> Export | None:
    return next((export for export in EXPORTS if _columns_of(export, table)), None)


def recognize(table: Table) -> None:
    """Let the lasting names of an export's indicators find this year's columns."""
    if export := export_of(table):
        table.reading["export"] = export.name
        table.aliases = {name_key(lasting): name for lasting, name in (_columns_of(export, table) or {}).items()}
