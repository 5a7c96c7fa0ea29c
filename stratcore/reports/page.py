"""A version's report, built from its stored tables alone, and its self-contained page."""

import json
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from stratcore.reports.blocks import Block, Picture, Report, Search, Section, Table
from stratcore.reports.figures import as_svg
from stratcore.reports.movement import movement_sentence
from stratcore.reports.other_reports import assign_report, compare_report, experiment_report
from stratcore.reports.strata_report import strata_report
from stratcore.reports.tree_report import tree_report
from stratcore.store.versions import Version, version_name
from stratcore.tables.options import LOCATIONS

_BUILDERS = {
    "stratify": strata_report,
    "tree": tree_report,
    "compare": compare_report,
    "experiment": experiment_report,
    "assign": assign_report,
}
_SEARCH_BYTES = 4_000_000
_SEARCH_ROWS = 50_000


def report_on(version: Version) -> Report:
    report, manifest = _BUILDERS[version.kind](version), version.manifest
    report.title = f"{report.title}: {manifest['name']}, {version_name(version.number)}"
    if version.kind in ("stratify", "tree") and len(drift := version.table("drift")):
        report.finding.append(movement_sentence(drift))
    if manifest["held"]:
        report.finding.append(
            f"That is past the limit of {manifest['options']['max_drift']:.1%}, so this version was held for review. "
            f"To make it latest, run: stratcore versions '{manifest['name']}' --promote {version_name(version.number)}"
        )
    notes = version.table("notes")
    report.cautions += [
        note if pd.isna(group) else f"{group}: {note}"
        for group, note in zip(notes["group"], notes["note"], strict=True)
    ]
    return report


def _searchable(search: Search) -> dict[str, Any]:
    """As many rows as fit the page's budget. Text that repeats is stored once."""
    frame = search.frame.head(_SEARCH_ROWS)
    while True:
        columns = []
        for _, cells in frame.items():
            numeric = pd.api.types.is_numeric_dtype(cells)
            codes, found = pd.factorize(cells.round(4) if numeric else cells.str.slice(0, 200), use_na_sentinel=False)
            texts = ["" if pd.isna(value) else value for value in found.tolist()]
            repeats = 2 * len(texts) < len(codes)
            columns.append(
                {
                    "numeric": numeric,
                    "values": texts if repeats else [texts[code] for code in codes],
                    "codes": codes.tolist() if repeats else None,
                }
            )
        data = json.dumps(columns, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")
        if (size := len(data.encode())) <= _SEARCH_BYTES:
            return {"data": data, "count": len(frame)}
        frame = frame.head(int(0.95 * len(frame) * _SEARCH_BYTES / size))


def _record(version: Version, report: Report) -> list[Section]:
    """What was left out, what was checked, and how the result was made."""
    manifest, checks, excluded = version.manifest, version.table("validation"), report.excluded()
    left_out: list[Block] = [
        Table(excluded, most=25) if len(excluded) else "No object was left out.",
        report.cautions[:60],
    ]
    checked = pd.DataFrame(
        {"Table": checks["table"], "Column": checks["column"], "Expectation": checks["check"], "Met": checks["success"]}
    )
    # A report gets passed around, so it names files but not their folders.
    options = {key: Path(value).name if key in LOCATIONS else value for key, value in manifest["options"].items()}
    settings = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in options.items()
        if value not in ("", [], {})
    ]
    files = [f"{Path(entry['file']).name}, SHA-256 {entry['sha256'][:16]}" for entry in manifest["inputs"]]
    software = (
        f" The analysis used stratcore {manifest['packages']['stratcore']} with seed {manifest['seed']}."
        if manifest["seed"] is not None
        else ""
    )
    return [
        ("What was excluded, and notes", left_out if manifest["inputs"] else []),
        ("Validation", [Table(checked, most=60)]),
        ("Methods", [report.method + software, f"Settings: {'; '.join(settings)}.", list(dict.fromkeys(files))[:30]]),
    ]


def _has_content(block: Block) -> bool:
    return len(block.frame) > 0 if isinstance(block, Table | Search) else bool(block)


def write_report(version: Version) -> Report:
    """Write report.html, and each figure as SVG."""
    report = report_on(version)
    opening: list[Block] = [*filter(None, [report.picture]), *report.overview]
    sections = [
        (title, list(filter(_has_content, blocks)))
        for title, blocks in [("", opening), *report.details(), *_record(version, report)]
    ]
    drawings = {
        block.name: as_svg(block.figure) for _, blocks in sections for block in blocks if isinstance(block, Picture)
    }
    for name, svg in drawings.items():
        (version.path / "figures").mkdir(exist_ok=True)
        (version.path / "figures" / f"{name}.svg").write_text(svg, "utf-8")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stratcore.reports", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("page.html").render(
        report=report,
        sections=sections,
        drawings=drawings,
        created=version.manifest["created"][:10],
        searchable=_searchable,
        kind=lambda block: type(block).__name__,
    )
    (version.path / "report.html").write_text(page, "utf-8")
    return report
