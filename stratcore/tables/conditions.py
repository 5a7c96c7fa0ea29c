"""Conditions on a table's rows, such as `Type = journal and SJR > 0`. They are parsed, and never run as code."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Bools
from stratcore.errors import InputError
from stratcore.tables.issns import WHOLE_ISSN, issns_in, issns_of
from stratcore.tables.table import Table

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_LETTERS = 20_000
_MISSPELLED = 0.85  # likeness to a value that the column has
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_FORMS = (
    "Write it like Type = journal, SJR >= 0.5, Country in (Chile, Peru), Title contains review or SJR is missing, "
    "joined by and, or and not. Quote a value that holds one of those words, a comma or a bracket."
)


def _plain(cells: pd.Series) -> pd.Series:
    return cells.str.lower().str.replace("&amp;", "&").str.replace(r"\s+", " ", regex=True).str.strip()


class Quoted(str):
    """Text, even if it looks like a number."""


@dataclass(frozen=True)
class Comparison:
    column: str
    relation: str
    """One of `_ORDERS`, or in, contains or missing."""
    values: tuple[str, ...] = ()

    def comparisons(self) -> Iterator[Comparison]:
        yield self

    def _numbers(self) -> list[float] | None:
        """None where the values are codes: quoted, or too long for a float to tell apart."""
        if not all(re.fullmatch(_NUMBER, own) for own in self.values):
            return None
        are_codes = any(isinstance(own, Quoted) or re.fullmatch(r"\d{16,}", own) for own in self.values)
        return None if are_codes and self.relation == "in" else list(map(float, self.values))

    def _is_by_issn(self) -> bool:
        return (
            self.relation == "in"
            and "issn" in self.column.lower()
            and all(re.fullmatch(WHOLE_ISSN, own) for own in self.values)
        )

    def holds(self, table: Table) -> Bools:
        """An empty cell equals nothing, and is neither less nor more."""
        name, numbers = table.find(self.column), self._numbers()
        if self.relation in _ORDERS:
            if not numbers:
                raise InputError(f"where: {self.relation} needs a number such as 1234.5, not {self.values[0]!r}.")
            return _ORDERS[self.relation](table.numbers(name), numbers[0])
        if self._is_by_issn():
            issns = issns_of(table, [name])
            return np.isin(np.arange(len(table)), issns.index[issns.isin(issns_in(pd.Series(self.values)))])
        measured = table.numbers_if_any(name) if table.is_numeric(name) else None
        if self.relation == "missing":
            return table.categories(name, None).isna().to_numpy() if measured is None else np.isnan(measured)
        if self.relation == "in" and numbers and measured is not None:
            return np.isin(measured, numbers)
        cells, wanted = _plain(table.text(name)), _plain(pd.Series(self.values, dtype="str"))
        found = cells.isin(wanted) if self.relation == "in" else cells.str.contains(wanted[0], regex=False)
        return found.to_numpy(bool, na_value=False)

    def unseen(self, tables: list[Table]) -> Iterator[str]:
        """A note on each word that no row has. One that is nearly there is taken for a slip."""
        if self.relation != "in" or self._numbers() or self._is_by_issn():
            return
        cells = pd.concat([table.text(table.find(self.column)) for table in tables]).dropna().drop_duplicates()
        known = dict(zip(_plain(cells), cells, strict=True))
        for value, key in zip(self.values, _plain(pd.Series(self.values, dtype="str")), strict=True):
            if key in known:
                continue
            absent = f"no row has {value!r} for {self.column!r}"
            if not re.fullmatch(_NUMBER, value) and (near := get_close_matches(key, known, 1, _MISSPELLED)):
                raise InputError(f"where: {absent}. Did you mean {known[near[0]]!r}? If not, remove it.")
            if tables[0].is_numeric(tables[0].find(self.column)) and not re.fullmatch(_NUMBER, value):
                raise InputError(f"where: {absent}, which holds numbers. Give a number, or write is missing.")
            yield f"In --where, {absent}."


@dataclass(frozen=True)
class Compound:
    word: str
    """and, or, or not."""
    parts: tuple[Condition, ...]

    def comparisons(self) -> Iterator[Comparison]:
        return (each for part in self.parts for each in part.comparisons())

    def holds(self, table: Table) -> Bools:
        parts = np.array([part.holds(table) for part in self.parts])
        held = np.asarray(parts.all(axis=0) if self.word == "and" else parts.any(axis=0))
        return ~held if self.word == "not" else held


Condition = Comparison | Compound


def _comparison(tokens: Any) -> Condition:
    column, written, *values = tokens
    words = written.lower().split()
    relation = {"=": "in", "==": "in", "!=": "in", "<>": "in"}.get(written, words[-1])
    found = Comparison(column, "missing" if words[0] == "is" else relation, tuple(values))
    return Compound("not", (found,)) if "not" in words or written in ("!=", "<>") else found


@cache
def _grammar() -> Any:
    import pyparsing as pp

    def pattern(text: str) -> Any:
        return pp.Regex(text, re.IGNORECASE)

    def joined(word: str, part: Any) -> Any:
        whole = part + pp.ZeroOrMore(pp.CaselessKeyword(word).suppress() - part)
        return whole.set_parse_action(lambda parts: Compound(word, tuple(parts)) if len(parts) > 1 else parts[0])

    quotes = [*zip("\"'`“‘", "\"'`”’", strict=True)]
    quoted = pp.MatchFirst(
        pp.QuotedString(start, end_quote_char=end, esc_quote=2 * end, convert_whitespace_escapes=False)
        for start, end in quotes
    ).set_parse_action(lambda own: [Quoted(own[0])])
    listing, empty = r"(not\s+)?in(?=\s*[(\[])", r"is\s+(not\s+)?(missing|empty|blank|null)\b"
    column = quoted | pattern(rf"[^\s(=<>!][^=<>!]*?(?=\s*(=|!=|<|>)|\s+({listing}|{empty}|contains\s))")
    value = quoted | pattern(r"""[^\s()\[\]=<>,"'`][^()\[\]=<>,]*?(?=\s+(and|or)\b|\s*([)\],]|$))""")
    values = pattern(r"[(\[]").suppress() - pp.DelimitedList(value) - pattern(r"[)\]]").suppress()
    relation = pattern(r"==?|!=|<>|<=?|>=?|contains\b") - value | pattern(listing) - values | pattern(empty)
    whole, term = pp.Forward(), pp.Forward()
    negated = (pp.CaselessKeyword("not").suppress() - term).set_parse_action(lambda own: Compound("not", (own[0],)))
    term <<= negated | pp.Suppress("(") - whole - pp.Suppress(")") | (column - relation).set_parse_action(_comparison)
    whole <<= joined("or", joined("and", term))
    return whole


def parse_condition(text: str) -> Condition:
    from pyparsing import ParseBaseException

    try:
        if len(text) > _MOST_LETTERS:
            raise RecursionError
        condition: Condition = _grammar().parse_string(" ".join(text.split()), parse_all=True)[0]
    except ParseBaseException as error:
        rest = error.pstr[error.loc :][:30]
        raise InputError(
            f"where: {text!r} cannot be read {f'from {rest!r} on' if rest else 'to its end'}. {_FORMS}"
        ) from None
    except RecursionError:
        raise InputError("where: the condition is too long or too deep. Put it into a column, or use --join.") from None
    return condition


def columns_in(conditions: list[str]) -> list[str]:
    return list(dict.fromkeys(each.column for text in conditions for each in parse_condition(text).comparisons()))


def checkable(conditions: list[str], table: Table) -> list[str]:
    """New objects are held to a model's conditions, as far as their table can tell."""
    return [text for text in conditions if all(map(table.can_find, columns_in([text])))]


def unmet(conditions: list[str], tables: list[Table], are_new: bool = False) -> tuple[list[pd.Series], list[str]]:
    """For each table, why each row is left out, if it is; and notes. Objects that `are_new` may all fail."""
    reasons, notes = [pd.Series(None, range(len(table)), "str") for table in tables], []
    for text in reversed(conditions):  # so that the first one that fails is the reason
        condition = parse_condition(text)
        notes += [] if are_new else [note for each in condition.comparisons() for note in each.unseen(tables)]
        reason = f"excluded: it does not meet {' '.join(text.split())}"
        reasons = [own.where(condition.holds(table), reason) for own, table in zip(reasons, tables, strict=True)]
    if conditions and not are_new and all(own.notna().all() for own in reasons):
        raise InputError(" ".join([f"where: no row meets {' and '.join(conditions)}. Loosen it.", *notes]))
    return reasons, notes
