"""A version as a workbook for people, as one of its sheets in CSV, or as its report."""

from pathlib import Path, PurePath
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from stratcore.errors import InputError, name_key, suggestion
from stratcore.options import Location
from stratcore.reports.blocks import Sheet
from stratcore.reports.spreadsheets import as_csv, write_workbook
from stratcore.results.changes import checked_changes, stored_changes
from stratcore.results.files import writing
from stratcore.results.kind import KINDS, Tables
from stratcore.results.reporting import page_of, report_on
from stratcore.store.schema import Schema
from stratcore.store.versions import Version
from stratcore.tables.options import EXPORT_ENDINGS, input_locations


def _plain_sheets(version: Version, changes: Tables) -> list[Sheet]:
    """The stored tables as they are, for a kind that has no sheets of its own."""

    def sheet(schema: Schema, rows: pd.DataFrame) -> Sheet:
        rows = rows[schema.names].dropna(axis=1, how="all")
        titles = {name: "ID" if name == "id" else name.replace("_", " ").capitalize() for name in rows}
        return Sheet(schema.name.replace("_", " ").capitalize(), rows.rename(columns=titles))

    kind = KINDS[version.kind]
    schemas = sorted((each for each in kind.tables if each.is_for_people), key=lambda each: "id" not in each.names)
    return [sheet(schema, schema.read(version)) for schema in schemas] + [sheet(*item) for item in changes.items()]


def _about(version: Version, changes: Tables) -> Sheet:
    report, manifest = report_on(version, changes), version.manifest
    finding = [sentence for sentence in report.sentences if " --" not in sentence]  # advice for whoever ran it
    files = dict.fromkeys(
        f"{PurePath(each['file']).name} (SHA-256 {each['sha256'][:16]})" for each in manifest["inputs"]
    )
    rows = [
        ("What", report.title),
        ("Made", f"{manifest['created'][:10]}, with stratcore {manifest['packages']['stratcore']}"),
        ("Result", " ".join(finding)),
        ("Method", report.method),
        *[("Input", report.reading)] * bool(report.reading),
        *(("File", name) for name in files),
        *(("Note", note) for note in report.cautions),
    ]
    return Sheet("Method", pd.DataFrame(rows, columns=["Subject", "Text"], dtype="str"), is_prose=True)


def sheets_of(version: Version, since: Version | None = None) -> list[Sheet]:
    """The main one comes first. Changes are from `since`, or else as the version stored them."""
    kind = KINDS[version.kind]
    changes = checked_changes(since, version) if since else stored_changes(version)
    sheets = (kind.sheets or _plain_sheets)(version, changes)
    sheets.append(_about(version, changes))
    if "unjoined.parquet" in version.file_names and len(unjoined := version.table("unjoined")):
        titles = ["Problem", "ID", "Title", "Key", "Joined file", "Its rows"]
        sheets.append(Sheet("Unjoined", unjoined.drop(columns="version").set_axis(titles, axis=1)))
    return sorted(sheets, key=lambda sheet: sheet.is_appendix)


def write_export(
    version: Version, file: BinaryIO, as_workbook: bool, since: Version | None = None, sheet: str = ""
) -> None:
    sheets = sheets_of(version, since)
    chosen = [each for each in sheets if name_key(each.name) == name_key(sheet)][:1]
    chosen = chosen if sheet else [each for each in sheets if len(each.frame)]
    if not chosen:
        raise InputError(f"sheet: there is no sheet {sheet!r}. {suggestion(sheet, [each.name for each in sheets])}")
    if as_workbook:
        write_workbook(chosen, file)
    else:
        frame = chosen[0].frame
        columns = [pa.array(cells, from_pandas=True) for _, cells in frame.items()]
        file.writelines(as_csv(list(map(str, frame.columns)), [columns]))


def export(version: Version, to: Location, since: Version | None = None, sheet: str = "") -> Path:
    inputs = [*input_locations(version.manifest["options"]), *(entry["file"] for entry in version.manifest["inputs"])]
    with writing(to, EXPORT_ENDINGS, inputs) as file:
        if (ending := Path(to).suffix.lower()) != ".html":
            write_export(version, file, ending == ".xlsx", since, sheet)
        elif sheet or since:
            raise InputError(
                f"{'sheet' if sheet else 'since'}: it applies to no report, so it would have no effect. Remove it."
            )
        else:
            file.write(page_of(version).encode())
    return Path(to).expanduser()
