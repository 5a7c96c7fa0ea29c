"""A report as one self-contained page."""

import re
from functools import cache
from pathlib import Path

import jinja2

from stratcore.frames import PLAIN_LETTERS
from stratcore.reports.blocks import Block, Picture, Report, Search, Section, Table, every_block
from stratcore.reports.figures import as_svg
from stratcore.reports.searchable import Packed, packed

_TABLES_BYTES = 9_000_000  # a page past 10 MB is too large to mail
_FIRST_SHARE = 0.8  # of what is left of that, for each table in turn


def _has_content(block: Block) -> bool:
    return len(block.frame) > 0 if isinstance(block, Table) else bool(block)


def _is_wordy(table: Table) -> bool:
    """Such a table is better read on a phone as a list."""
    return table.frame.shape[1] > 2 and any(len(cell) > 45 for row in table.rows for cell in row)


@cache
def page_template() -> jinja2.Template:
    loader = jinja2.PackageLoader("stratcore.reports", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests.update(filled=_has_content, wordy=_is_wordy)
    environment.globals.update(kind=lambda block: type(block).__name__, letters=PLAIN_LETTERS, identity=id)
    environment.filters["points"] = lambda svg: float(re.findall(r'width="([\d.]+)', svg[:300])[0])
    return environment.get_template("page.html")


def as_page(report: Report, details: list[Section], created: str) -> tuple[str, dict[str, str]]:
    """The page, and its figures as SVG by name."""
    glance: list[Block] = [report.context, *filter(None, [report.picture]), *report.overview]
    sections = [*report.first(), ("At a glance", glance), *details]
    sections = [(title, kept) for title, blocks in sections if (kept := list(filter(_has_content, blocks)))]
    blocks = [block for _, own in sections for block in every_block(own)]
    drawings = {block.name: as_svg(block.figure) for block in blocks if isinstance(block, Picture)}
    searches: dict[int, Packed] = {}
    room = _TABLES_BYTES - min(sum(map(len, drawings.values())), _TABLES_BYTES // 2)
    for block in blocks:
        if isinstance(block, Table) and (isinstance(block, Search) or block.omitted):
            searches[id(block)] = packed(block, int(_FIRST_SHARE * room))
            room -= len(searches[id(block)].data)
    values = {"sections": sections, "drawings": drawings, "searches": searches}
    return page_template().render(values, report=report, created=created), drawings


def write_page(folder: Path, report: Report, details: list[Section], created: str) -> None:
    """Write report.html, and each figure as SVG."""
    page, drawings = as_page(report, details, created)
    for name, svg in drawings.items():
        (folder / "figures").mkdir(exist_ok=True)
        (folder / "figures" / f"{name}.svg").write_text(svg, "utf-8")
    (folder / "report.html").write_text(page, "utf-8")
