"""The stages that write a result into a draft, compare it with `latest`, and publish it."""

import json
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from stratcore.reports.blocks import Report
from stratcore.results.changes import changes_between
from stratcore.results.kind import KINDS, Output, kind_with_model
from stratcore.results.reporting import write_report
from stratcore.results.schemas import DRIFT, NOTES, VALIDATION
from stratcore.store.drafts import Draft
from stratcore.store.provenance import code_checksum, package_versions
from stratcore.store.versions import Version
from stratcore.tables.ingested import Facts


def write_output(draft: Draft, output: Output, reading_notes: list[str]) -> None:
    """The tables of changes stay empty until the draft is compared with another version."""
    kind = KINDS[output.kind]
    for schema in kind.tables:
        draft.write(schema, output.tables[schema])
    for schema in kind.change_tables:
        draft.write(schema, [])
    if not (draft.path / f"{VALIDATION.name}.parquet").exists():  # no file was read
        draft.write(VALIDATION, [])
    notes = [(None, note) for note in reading_notes] + output.notes
    draft.write(NOTES, pd.DataFrame(notes, columns=["group", "note"]))
    if output.model is not None:
        (draft.path / "model.json").write_text(json.dumps(output.model, allow_nan=False), "utf-8")


def describe(kind: str, options: dict[str, Any], facts: Facts) -> dict[str, Any]:
    """A manifest, less what only a published version has."""
    made = {"kind": kind, "created": datetime.now(UTC).isoformat(timespec="seconds"), "held": False}
    software = {"seed": options.get("seed"), "packages": package_versions(), "code": code_checksum()}
    return made | vars(facts) | {"options": options} | software


def publish(draft: Draft, manifest: dict[str, Any]) -> tuple[Version, Report, float | None]:
    """Returns the version, its report, and its drift where there was one to compare it with."""
    drafted, drift = draft.as_version({"name": draft.history.name, "version": draft.number, **manifest}), None
    if KINDS[drafted.kind].change_tables and (previous := draft.history.latest()):
        changes = changes_between(previous, drafted)
        for schema, frame in changes.items():
            draft.write(schema, frame)
        drift = float(changes[DRIFT]["drift"].iloc[0])
        limit = manifest["options"]["max_drift"]
        reason = (
            f"That is past the limit of {limit:.1%}."
            if drift > limit
            else kind_with_model(drafted).doubt(previous, drafted)
        )
        drafted.manifest.update(held=bool(reason), held_because=reason)
    report = write_report(drafted)
    return draft.publish(drafted.manifest), report, drift
