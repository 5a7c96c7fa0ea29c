"""A report as one self-contained page."""

import json
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from stratcore.reports.blocks import Block, Picture, Report, Search, Section, Table
from stratcore.reports.figures import as_svg

_SEARCH_BYTES, _SEARCH_ROWS = 4_000_000, 50_000  # a page past these is slow to open and too large to mail
_SEARCH_LETTERS = 200  # of a cell


def _searchable(search: Search) -> dict[str, Any]:
    """As many rows as fit the page's budget. Text that repeats is stored once."""
    frame = search.frame.head(_SEARCH_ROWS)
    while True:
        columns = []
        for _, cells in frame.items():
            numeric = pd.api.types.is_numeric_dtype(cells)
            shortened = cells.round(4) if numeric else cells.str.slice(0, _SEARCH_LETTERS)
            codes, found = pd.factorize(shortened, use_na_sentinel=False)
            texts = ["" if pd.isna(value) else value for value in found.tolist()]
            repeats = 2 * len(texts) < len(codes)
            values = texts if repeats else [texts[code] for code in codes]
            columns.append({"numeric": numeric, "values": values, "codes": codes.tolist() if repeats else None})
        data = json.dumps(columns, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")
        if (size := len(data.encode())) <= _SEARCH_BYTES:
            return {"data": data, "count": len(frame)}
        frame = frame.head(int(0.95 * len(frame) * _SEARCH_BYTES / size))


def _has_content(block: Block) -> bool:
    return len(block.frame) > 0 if isinstance(block, Table | Search) else bool(block)


def as_page(report: Report, details: list[Section], created: str) -> tuple[str, dict[str, str]]:
    """The page, and its figures as SVG by name."""
    opening: list[Block] = [*filter(None, [report.picture]), *report.overview]
    sections = [(title, list(filter(_has_content, blocks))) for title, blocks in [("", opening), *details]]
    pictures = [block for _, blocks in sections for block in blocks if isinstance(block, Picture)]
    drawings = {picture.name: as_svg(picture.figure) for picture in pictures}
    loader = jinja2.PackageLoader("stratcore.reports", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(searchable=_searchable, kind=lambda block: type(block).__name__)
    template = environment.get_template("page.html")
    return template.render(report=report, sections=sections, drawings=drawings, created=created), drawings


def write_page(folder: Path, report: Report, details: list[Section], created: str) -> None:
    """Write report.html, and each figure as SVG."""
    page, drawings = as_page(report, details, created)
    for name, svg in drawings.items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{name}.svg").write_text(svg, "utf-8")
    (folder / "report.html").write_text(page, "utf-8")
