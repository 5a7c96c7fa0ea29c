"""Numbers as people write them."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stratcore.compute import Floats
from stratcore.errors import CellError
from stratcore.frames import MISSING_CODES

MISSING = ["", "na", "n/a", "n.a.", "n.a", "#n/a", "nan", "null", "<na>", "-", "--", "–", "—", ".", "..", "...", "?"]
_MISSING_NUMBER = [*MISSING, "none", "nil", "n.d.", "nd", "unknown", *MISSING_CODES]
_IS_MISSING = frozenset(_MISSING_NUMBER)
_SPACE = "[ \u00a0\u202f\u2009'’]"
NUMBER_LIKE = re.compile(
    f"^[<≤]? ?[-+−]?[$€£]? ?(\\d|[.,]\\d)([\\d.,]|{_SPACE}\\d{{3}})*([eE][-+]?\\d+)? ?[%€]?$", re.ASCII
)


def _written_with(mark: str) -> str:
    """A whole cell that has this decimal mark, if any, and thousands in proper groups."""
    other = "," if mark == "." else "\\."
    whole = f"(\\d+|[1-9]\\d{{0,2}}({other}\\d{{3}})+|[1-9]\\d?({other}\\d\\d)+{other}\\d{{3}})"
    return f"^[-+]?({whole}(\\{mark}\\d*)?|\\{mark}\\d+)([eE][-+]?\\d+)?$"


def is_missing(cell: str) -> bool:
    return cell.lower() in _IS_MISSING


def mostly_numbers(cells: list[str]) -> bool:
    """One slip must not turn a column of numbers into text."""
    present = [cell for cell in cells if not is_missing(cell)]
    return bool(present) and 2 * sum(bool(NUMBER_LIKE.match(cell)) for cell in present) >= len(present)


def _bare(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells less their spaces, units and censoring signs, with null for missing ones."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(_MISSING_NUMBER)), None, cells)
    cells = pc.replace_substring(cells, "−", "-")
    cells = pc.replace_substring_regex(cells, f"^(?:[<≤] ?)?([-+]?)[$€£]? ?([\\d.,].*?){_SPACE}?[%€]?$", "\\1\\2")
    return pc.replace_substring_regex(cells, f"{_SPACE}(\\d\\d\\d)\\b", "\\1")


def _readable(bare: pa.ChunkedArray) -> dict[str, np.ndarray]:
    return {mark: pc.match_substring_regex(bare, _written_with(mark)).fill_null(True).to_numpy() for mark in ".,"}


def marks_shown(cells: list[str]) -> set[str]:
    """The decimal marks that some of these cells can only be read with."""
    readable = _readable(_bare(pa.chunked_array([pa.array(cells, pa.string())])))
    return {mark for mark, other in (".,", ",.") if (readable[mark] & ~readable[other]).any()}


@dataclass(frozen=True)
class Convention:
    """What is known about a file's decimal mark."""

    stated: str = ""
    elsewhere: str = ""
    """The mark that the file's other cells show."""
    point_is_decimal: bool = True
    """Whether 1.234 is a fraction when nothing says otherwise."""


def parse_numbers(cells: pa.ChunkedArray, convention: Convention) -> tuple[Floats, int]:
    """The numbers, NaN where missing, and how many were given as below a limit. Those count as half of it."""
    known = convention.stated or convention.elsewhere
    if known == "." or (not known and convention.point_is_decimal):
        try:
            return pc.cast(cells, pa.float64()).to_numpy(), 0
        except pa.ArrowInvalid:
            pass

    bare = _bare(cells)
    infinite = pc.match_substring_regex(bare, "^[-+]?inf(inity)?$", ignore_case=True).fill_null(False).to_numpy()
    readable = {mark: ok | infinite for mark, ok in _readable(bare).items()}
    if (bad := ~(readable["."] | readable[","])).any():
        raise CellError(bad, "is not a number. Write it like 1234.5, or leave the cell empty.")
    possible = [mark for mark in convention.stated or ".," if readable[mark].all()]
    if not possible:
        mark = convention.stated or max(readable, key=lambda mark: readable[mark].sum())
        raise CellError(~readable[mark], f"does not use the decimal mark {mark!r} as the others do. Use one mark.")
    mark = known if known in possible else possible[0]
    if len(possible) == 2 and not known:
        doubtful = pc.match_substring_regex(bare, "," if convention.point_is_decimal else "[.,]").fill_null(False)
        if pc.any(doubtful).as_py():
            choices = [(f"If the {name} is the decimal mark", {"decimal": name}) for name in ("point", "comma")]
            likeliest_first = choices if convention.point_is_decimal else choices[::-1]
            raise CellError(doubtful.to_numpy(), "could be thousands or a fraction.", *likeliest_first)
    plain = pc.replace_substring(pc.replace_substring(bare, "," if mark == "." else ".", ""), ",", ".")
    values = pc.cast(plain, pa.float64()).to_numpy()

    percent = pc.match_substring(cells, "%").fill_null(False).to_numpy()
    below = pc.match_substring_regex(cells, "[<≤] ?[-+\\d.,]").fill_null(False).to_numpy()
    if percent.any() and (fraction := ~percent & (values > 0) & (values < 1)).any():
        raise CellError(fraction, "stands among percentages, and could be a share or a percentage. Add its % sign.")
    if (odd := below & (values <= 0)).any():
        raise CellError(odd, "gives no usable value. Write a number, or leave the cell empty.")
    return np.where(below, values / 2, values), int(below.sum())
