"""What every result of the library can do."""

import html
import tempfile
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from stratcore.options import Location
from stratcore.results.exporting import export
from stratcore.results.kind import Output
from stratcore.results.publishing import describe, write_output
from stratcore.results.reporting import page_of
from stratcore.store.drafts import drafting
from stratcore.store.inputs import write_inputs
from stratcore.store.versions import History, Version
from stratcore.tables.ingested import Facts, Ingested

_SUMMARY_ROWS = 30


class Result(ABC):
    @abstractmethod
    def output(self) -> Output:
        """The tables that a flow publishes."""

    @abstractmethod
    def _summary(self) -> tuple[str, pd.DataFrame]: ...

    @abstractmethod
    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """The options that took effect, and the columns in each role, as a manifest has them."""

    def __repr__(self) -> str:
        title, table = self._summary()
        return f"{textwrap.fill(title, 110)}\n{table.to_string(max_rows=_SUMMARY_ROWS)}"

    def _repr_html_(self) -> str:
        title, table = self._summary()
        return f"<p>{html.escape(title)}</p>{table.to_html(max_rows=_SUMMARY_ROWS)}"

    def _inputs(self) -> dict[str, pd.DataFrame]:
        return {}

    @contextmanager
    def _as_version(self) -> Iterator[Version]:
        """As a flow would store it, for what is made from a version."""
        output, (options, columns) = self.output(), self._settings()
        with tempfile.TemporaryDirectory(prefix="stratcore-") as store, drafting(History(store, "unnamed")) as draft:
            write_inputs(draft, Ingested(tables=self._inputs()))
            write_output(draft, output, [])
            yield draft.as_version(describe(output.kind, options, Facts(columns=columns)))

    def report(self, path: Location) -> Path:
        """Write the flows' report on this result to `path`, as one HTML file, and return the path."""
        with self._as_version() as version:
            Path(path).expanduser().write_text(page_of(version), "utf-8")
        return Path(path).expanduser()

    def export(self, to: Location, sheet: str = "") -> Path:
        """Write a workbook for people to an .xlsx file, or its main sheet or `sheet` to a .csv file."""
        with self._as_version() as version:
            return export(version, to, sheet=sheet)
