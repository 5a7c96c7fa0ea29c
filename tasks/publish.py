"""The task that finishes a draft: changes, report, manifest and the rename that publishes it."""

from datetime import UTC, datetime
from typing import Any

import pandas as pd
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.runtime import flow_run

from stratcore.reports.page import write_report
from stratcore.reports.text import as_markdown
from stratcore.store import schemas
from stratcore.store.changes import changes_between
from stratcore.store.drafts import Draft
from stratcore.store.provenance import code_checksum, package_versions
from stratcore.store.versions import Version
from stratcore.tasks.ingest import load_facts
from stratcore.tasks.steps import step


def show_in_ui(markdown: str, description: str) -> None:
    """A run's one artifact."""
    create_markdown_artifact(markdown, description=description)


@step("publish")
def publish(draft: Draft, kind: str, options: dict[str, Any], fingerprint: str, max_drift: float) -> str:
    """Returns the version's path."""
    facts, history = load_facts(draft), draft.history
    manifest = {
        "name": history.name,
        "version": draft.version,
        "kind": kind,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "held": False,
        "fingerprint": fingerprint,
        **vars(facts),
        "options": options,
        "seed": options.get("seed"),
        "packages": package_versions(),
        "code": code_checksum(),
        "prefect": {"flow_run_id": flow_run.id, "flow_run_name": flow_run.name, "flow": flow_run.flow_name},
    }
    drafted = Version(draft.path, manifest)
    found = draft.load("notes") if draft.scratch("notes.json").exists() else []
    draft.write(
        schemas.NOTES, pd.DataFrame([*((None, note) for note in facts.notes), *found], columns=["group", "note"])
    )

    drift = None
    if schemas.DRIFT in schemas.BY_KIND[kind] and (previous := history.latest()):
        changes = changes_between(previous, drafted)
        for schema, frame in changes.items():
            draft.write(schema, frame)
        drift = float(changes[schemas.DRIFT]["drift"].iloc[0])
        manifest["held"] = drift > max_drift
    for schema in [schemas.VALIDATION, *schemas.BY_KIND[kind]]:
        if not (draft.path / f"{schema.name}.parquet").exists():
            draft.write(schema, [])

    report = write_report(drafted)
    version = draft.publish(manifest)
    emit_event(
        f"stratcore.version.{'held' if manifest['held'] else 'published'}",
        {"prefect.resource.id": f"stratcore.job.{history.name}", "prefect.resource.name": history.name},
        payload={"name": history.name, "version": version.number, "path": str(version.path), "drift": drift},
    )
    show_in_ui(as_markdown(report, version.path), "Result")
    return str(version.path)
