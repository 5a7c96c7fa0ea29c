"""The tasks that write a result into the draft, and publish it with its event and its artifact."""

from collections.abc import Callable
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from stratcore.reports.text import as_markdown
from stratcore.results import publishing
from stratcore.results.kind import Output
from stratcore.store.drafts import Draft
from stratcore.store.versions import Version
from stratcore.tasks.steps import step


def _evaluate(output: Callable[[], Output], reading_notes: list[str], draft: Draft) -> None:
    """Make the result's tables."""
    publishing.write_output(draft, output(), reading_notes)


def _publish(draft: Draft, manifest: dict[str, Any]) -> Version:
    """Compare the draft with latest, write its report, and make it a version."""
    version, report, drift = publishing.publish(draft, manifest)
    name = draft.history.name
    emit_event(
        f"stratcore.version.{'held' if version.manifest['held'] else 'published'}",
        {"prefect.resource.id": f"stratcore.job.{name}", "prefect.resource.name": name},
        payload={"name": name, "version": version.number, "path": str(version.path), "drift": drift},
    )
    create_markdown_artifact(as_markdown(report, version.path), description="Result")
    return version


evaluate = step("evaluate", _evaluate, lambda _: "Wrote the tables")
publish = step("publish", _publish, lambda version: f"Stored {version.path}")
