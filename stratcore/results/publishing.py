"""The stages that write a result into a draft, compare it with `latest`, and publish it."""

import json
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from stratcore.reports.blocks import Report
from stratcore.results.changes import changes_between, nothing_in_common, share_that_left
from stratcore.results.kind import KINDS, Output, kind_with_model
from stratcore.results.reporting import write_report
from stratcore.results.schemas import DRIFT, NOTES, VALIDATION
from stratcore.source import code_checksum
from stratcore.store.drafts import Draft
from stratcore.store.names import UPLOADS
from stratcore.store.provenance import package_versions
from stratcore.store.versions import Version
from stratcore.tables.ingested import OPEN_END, Facts

_MOST_LEFT = 1 / 3  # of latest's objects: a new year loses far fewer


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


def _has_open_end(version: Version) -> bool:
    return any(OPEN_END in entry for entry in version.manifest["inputs"])


def _is_from_an_upload(version: Version) -> bool:
    return any(f"/{UPLOADS}/" in entry["file"] for entry in version.manifest["inputs"])


def _reason_to_hold(old: Version, new: Version, drift: float | None) -> str:
    if old.kind != new.kind:
        return f"latest is a result of {old.kind}, and this is one of {new.kind}; --name gives it a name of its own."
    if (left := share_that_left(old, new)) == 1:
        return nothing_in_common(old, new)
    if left > _MOST_LEFT:
        return f"{left:.0%} of latest's objects have left, so the input may be cut off or another table."
    if _has_open_end(new) and not _has_open_end(old):  # else that is only how its server ends a file
        return "An input came with no length and ends within a line, unlike latest's, so it may be cut off."
    if _is_from_an_upload(old) and not _is_from_an_upload(new):  # or a schedule would undo the upload
        return "latest was made from an uploaded file, and this run read the job's own, which may be older."
    if drift is not None and drift > (limit := new.manifest["options"]["max_drift"]):
        return f"Its drift from latest, {drift:.1%}, is past the limit of {limit:.1%}."
    return "" if drift is None else kind_with_model(new).doubt(old, new)


def _compare(draft: Draft, drafted: Version, old: Version, since: Version | None) -> float | None:
    """Write the changes, from `since` if it is of this name. Returns the drift from `old`, which readers have now."""
    if old.kind != drafted.kind or not KINDS[old.kind].change_tables:
        return None
    stored = changes = changes_between(old, drafted)
    if since and since.path.parent == old.path.parent and since.number != old.number:
        stored = changes_between(since, drafted)
    for schema, frame in stored.items():
        draft.write(schema, frame)
    return float(changes[DRIFT]["drift"].iloc[0])


def publish(
    draft: Draft, manifest: dict[str, Any], since: Version | None = None
) -> tuple[Version, Report, float | None]:
    """Compare the draft with latest, write its report, and make it a version. Returns it, that report and its drift.

    If `since` is an earlier version of the same name, the changes are from that one.
    """
    drafted, drift = draft.as_version({"name": draft.history.name, "version": draft.number, **manifest}), None
    if latest := draft.history.latest_number():
        if faults := draft.history.faults(latest):
            reason = f"{faults[0].removeprefix(f'{draft.history.path}/')}, so this could not be compared with latest."
            reason += " Check that it has all of latest's overrides." * (drafted.kind == "stratify")
        else:
            drift = _compare(draft, drafted, old := draft.history.open(latest), since)
            reason = _reason_to_hold(old, drafted, drift)
        drafted.manifest.update(held=bool(reason), held_because=reason)
    report = write_report(drafted)
    return draft.publish(drafted.manifest), report, drift
