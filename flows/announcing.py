"""Tells Prefect how a run ended: by a name, a state, an artifact and an event."""

import hashlib
import re
from typing import Any

from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State

from stratcore.errors import InputError
from stratcore.flows.jobs import Outcome
from stratcore.flows.serving.events import emit
from stratcore.flows.serving.links import page_of
from stratcore.reports.blocks import Report
from stratcore.reports.text import as_markdown, blocks_as_markdown, escape_markdown
from stratcore.results.reporting import what_changed
from stratcore.store.versions import Version


def _artifact(name: str, text: str, description: str) -> None:
    """Under a key, Prefect shows a job's artifacts as its history. A key has only a-z, 0-9 and -."""
    key = "-".join(re.findall("[a-z0-9]+", name.lower()))
    if key != name:
        key = f"{key}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")
    create_markdown_artifact(text, key=key, description=description)


def rename_run(title: str) -> None:
    get_client(sync_client=True).update_flow_run(flow_run.id, name=title)


def _link(version: Version, words: str) -> str:
    page = page_of(version.path)
    where = f"Stored in {escape_markdown(str(version.path))}"
    return f"**[{words}]({page})**\n\n{where}" if page else where


def stored(version: Version, report: Report, drift: float | None, reason: str) -> State[Outcome]:
    """`reason` says why it is held, if it is."""
    name, title = version.path.parent.name, f"{version.path.parent.name} {version.path.name}"
    emit("held" if reason else "published", version, flow_run.id, drift=drift)
    rename_run(title)
    moves = blocks_as_markdown(what_changed(version))
    moves = moves and f"## What changed\n\n{moves}"
    if not reason:
        parts = [_link(version, "Open the report and the tables"), as_markdown(report), moves]
        _artifact(name, "\n\n".join(parts), version.path.name)
        return Completed(message=f"Published {title}.", data=Outcome(version.path, "published"))
    opening = ["# Held for review", escape_markdown(reason), _link(version, "Review it, and promote it if it is right")]
    _artifact(name, "\n\n".join([*opening, moves, as_markdown(report)]), f"{version.path.name}, held")
    return Completed(name="Held", message=reason, data=Outcome(version.path, "held"))


def unchanged(version: Version, latest: int | None) -> State[Outcome]:
    message = f"Input, options and code are unchanged since {version.path.name}, so no new version was published."
    message += "" if version.number == latest else " That version is not the current one: it was held or rolled back."
    get_run_logger().info(message)
    rename_run(f"{version.path.parent.name} {version.path.name} unchanged")
    _artifact(version.path.parent.name, f"{message}\n\n{_link(version, 'Open that version')}", "Unchanged")
    return Completed(message=message, data=Outcome(version.path, "unchanged"))


def refused(name: str, message: str) -> State[Any]:
    get_run_logger().error(message)
    rename_run(f"{name} refused")
    _artifact(name, "\n\n".join(["# Refused", *map(escape_markdown, message.splitlines())]), "Refused")
    return Failed(message=message, data=InputError(message))
