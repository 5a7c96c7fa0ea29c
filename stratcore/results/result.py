"""What every result of the library can do."""

import html
import tempfile
import textwrap
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import pandas as pd

from stratcore.options import Location
from stratcore.results.kind import Output
from stratcore.results.publishing import describe, write_output
from stratcore.results.reporting import write_report
from stratcore.store.drafts import drafting
from stratcore.store.versions import History
from stratcore.tables.ingested import Facts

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

    def report(self, path: Location) -> Path:
        """Write the flows' report on this result to `path`, as one HTML file, and return the path."""
        output, (options, columns) = self.output(), self._settings()
        with tempfile.TemporaryDirectory(prefix="stratcore-") as store, drafting(History(store, "unnamed")) as draft:
            write_output(draft, output, [])
            write_report(draft.as_version(describe(output.kind, options, Facts(columns=columns))))
            Path(path).expanduser().write_bytes((draft.path / "report.html").read_bytes())
        return Path(path).expanduser()
