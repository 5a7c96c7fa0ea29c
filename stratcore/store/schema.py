"""An output table, declared once for the writer and for the data dictionary."""

import pandas as pd
import pyarrow as pa

from stratcore.store.versions import Version, as_frame

TEXT, WHOLE, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
Column = tuple[str, pa.DataType, str]
VERSION: Column = ("version", WHOLE, "Number of the version that the row belongs to.")


class Schema:
    def __init__(self, name: str, about: str, *columns: Column, is_for_people: bool = True) -> None:
        self.name, self.about, self.columns, self.is_for_people = name, about, columns, is_for_people
        self.names = [column for column, _, _ in columns]
        self.arrow = pa.schema([(column, kind) for column, kind, _ in (VERSION, *columns)])

    def read(self, version: Version, columns: list[str] | None = None) -> pd.DataFrame:
        """The table as it is declared now, or some of its columns. What an older format lacks is empty."""
        names = columns or self.arrow.names
        stored = version.table(self.name, columns) if f"{self.name}.parquet" in version.file_names else None
        if stored is not None and list(stored) == names:
            return stored
        empty = as_frame(self.arrow.empty_table().select(names))
        if stored is None:
            return empty
        return stored.join(empty.drop(columns=stored.columns, errors="ignore").reindex(stored.index))[names]

    def conform(self, frame: pd.DataFrame, version: int) -> pa.Table:
        if odd := set(frame.columns) ^ set(self.names):
            raise ValueError(f"The rows for {self.name} and its declaration differ in the columns {sorted(odd)}.")
        arrays = [pa.repeat(version, len(frame))]
        for name, kind, _ in self.columns:
            filled = frame[name].notna().any()
            arrays.append(pa.array(frame[name], from_pandas=True).cast(kind) if filled else pa.nulls(len(frame), kind))
        return pa.table(arrays, schema=self.arrow)
