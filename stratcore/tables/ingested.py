"""What ingesting gives: typed tables that remember where each row came from."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from stratcore.dissimilarities.counts import Counts
from stratcore.errors import InputError, counted
from stratcore.rules import Rows
from stratcore.tables.options import OwnRules, ReadOptions
from stratcore.tables.roles import typed_column
from stratcore.tables.table import UNUSED, Table

EXCLUDED = "_excluded"
"""Holds the reason why a row takes no part."""
ISSNS = "_issn"
OWN_COLUMNS = ("version", "id", "group", "label", "quartile", "file", "row", EXCLUDED, ISSNS)
OPEN_END = "open_end"
"""Marks an input that may have been cut off on its way."""
_FORMATS = {
    "sheet": {"workbook"},
    "predictors_sheet": {"workbook"},
    "separator": {"text"},
    "encoding": {"text", "JSON Lines", "JSON", "PHYLIP", "npy"},
    "matrix_ids": {"npy"},
    "header_row": {"text", "workbook"},
}


def stored_name(name: str) -> str:
    """A user's column, renamed if it would collide with one of ours."""
    return f"input_{name}" if name.casefold().removeprefix("input_") in OWN_COLUMNS else name


@dataclass
class Facts:
    """How the input was read. A version's manifest keeps them."""

    inputs: list[dict[str, Any]] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The user's column names in each role."""
    ruled: dict[str, list[str]] = field(default_factory=dict)
    """For each name in the user's rules, its stored table and column."""
    notes: list[str] = field(default_factory=list)
    reading: str = ""
    """All this in one line."""

    def record(self, tables: list[Table], role: str) -> None:
        self.inputs += [{"role": role, **table.reading} for table in tables]
        # Notes go into reports, which get passed around, so they name files but not their folders.
        notes = [note.replace(table.source, PurePath(table.source).name) for table in tables for note in table.notes]
        self.notes = list(dict.fromkeys(self.notes + notes))

    def check_options_applied(self, options: ReadOptions) -> None:
        formats = {entry.get("format") for entry in self.inputs}
        for key, applies_to in _FORMATS.items():
            if getattr(options, key, None) and not formats & applies_to:
                raise InputError(f"{key}: no input is of a format that has one, so it would have no effect. Remove it.")


@dataclass
class Ingested:
    """Each table starts with id, file and row."""

    facts: Facts = field(default_factory=Facts)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    matrices: dict[str, tuple[pd.Index, np.ndarray]] = field(default_factory=dict)
    counts: Counts | None = None
    """A large, sparse response. The table `response` then has only its cases."""
    opened: list[Table] = field(default_factory=list)
    """The first file of each input, with its columns' roles."""

    def rows(self, table: str) -> Rows:
        stored = self.tables[table]
        return Rows(pd.Index(stored["id"], name=self.facts.columns["id"][0]), stored[["file", "row"]])

    def frame(self, table: str, names: list[str]) -> pd.DataFrame:
        """Stored columns as the library takes them: indexed by ID, under the user's own names."""
        stored = self.tables[table]
        return stored[list(map(stored_name, names))].set_axis(names, axis=1).set_axis(pd.Index(stored["id"]))


def sampled(names: list[str]) -> str:
    """(a, b, c, …)."""
    return f"({', '.join(names[:3])}{', …' * (len(names) > 3)})" if names else ""


def unused_in(tables: list[Table]) -> str:
    """The end of the line that states a reading."""
    count = sum(role == UNUSED for table in tables for role, _ in table.roles.values())
    return f", {counted(count, 'column')} unused" * bool(count)


def origins(table: Table, ids: pd.Series) -> dict[str, Any]:
    file = pd.Categorical.from_codes(np.zeros(len(table), np.int8), [table.source])
    return {"id": ids, "file": file, "row": table.rows}


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True).astype({"file": "category"})


def add_ruled_columns(
    columns: dict[str, Any], table: Table, rules: OwnRules, names: list[str], into: str, facts: Facts
) -> None:
    """Store the columns that the user's rules name, so that the rules can be checked on the Parquet."""
    for wanted in names:
        name = table.find(wanted)
        as_text = wanted in rules.allowed and not rules.ruled_columns[wanted]
        stored = facts.ruled.setdefault(wanted, [into, stored_name(name)])[1]
        if stored not in columns and rules.ruled_columns[wanted]:
            columns[stored] = table.numbers(name)
        elif stored not in columns:
            columns[stored] = table.categories(name, None) if as_text else typed_column(table, name, lenient=True)
