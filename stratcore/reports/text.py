"""A report's opening as plain text and as Markdown."""

import base64
import operator
import re
import textwrap

from stratcore.reports.blocks import Block, Report, Table

_WIDTH = 110
_MOST_CAUTIONS = 12


def _cautions(report: Report) -> list[str]:
    more = len(report.cautions) - _MOST_CAUTIONS
    return report.cautions[:_MOST_CAUTIONS] + [f"{more:,} more notes are in notes.parquet."] * (more > 0)


def _wrapped(text: str, bullet: str = "") -> str:
    indents = bullet, " " * len(bullet)
    return textwrap.TextWrapper(_WIDTH, *indents, break_on_hyphens=False, break_long_words=False).fill(text)


def _plain_table(table: Table) -> str:
    rows = [list(map(str, table.frame.columns)), *([" ".join(cell.split()) for cell in row] for row in table.rows)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    pads = [str.rjust if right else str.ljust for right in table.numeric]
    lines = ["  ".join(map(operator.call, pads, row, widths, strict=True)).rstrip() for row in rows]
    return "\n".join([*lines, *filter(None, [table.omitted])])


def blocks_as_plain_text(blocks: list[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, str):
            parts.append(_wrapped(block))
        elif isinstance(block, list) and block:
            parts.append("\n".join(_wrapped(item, "- ") for item in block))
        elif isinstance(block, Table) and block.rows:
            parts.append(_plain_table(block))
    return "\n\n".join(parts)


def as_plain_text(report: Report) -> str:
    finding = "\n".join(map(_wrapped, report.sentences))
    return f"{report.title}\n{finding}\n\n{blocks_as_plain_text([*report.overview, _cautions(report)])}"


def escape_markdown(text: str) -> str:
    """Character references, so that no text can become a link, an image, a tag or a table cell."""
    # Addresses are linked even so, unless an invisible joiner interrupts them.
    text = re.sub(r"(?i)(?=://|@|(?<=www)\.)", "\u2060", " ".join(text.split()))
    return re.sub(r"[!-/:-@\[-`{-~]", lambda found: f"&#{ord(found[0])};", text)


def blocks_as_markdown(blocks: list[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, str):
            parts.append(escape_markdown(block))
        elif isinstance(block, list):
            parts.append("\n".join(f"- {escape_markdown(item)}" for item in block))
        elif isinstance(block, Table) and block.rows:
            cells = [map(str, block.frame.columns), *block.rows]
            header, *rows = (f"| {' | '.join(map(escape_markdown, row))} |" for row in cells)
            parts += ["\n".join([header, "|" + "---|" * len(block.frame.columns), *rows]), block.omitted]
    return "\n\n".join(filter(None, parts))


def as_markdown(report: Report) -> str:
    from stratcore.reports.figures import export

    parts = [f"# {escape_markdown(report.title)}", *filter(None, [escape_markdown(report.reading)])]
    parts += filter(None, [blocks_as_markdown([" ".join(report.warnings), " ".join(report.finding), report.context])])
    if report.picture:
        image = base64.b64encode(export(report.picture.figure, "png", dpi=90)).decode()
        parts.append(f"![{report.picture.name}](data:image/png;base64,{image})")
    return "\n\n".join([*parts, blocks_as_markdown([*report.overview, _cautions(report)])])
