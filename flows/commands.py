"""A job as the command that runs it, and an ambiguity as the commands or fields that settle it."""

import json
import shlex
from typing import Any

from stratcore.addresses import masked
from stratcore.errors import AmbiguousError, as_flags
from stratcore.flows.jobs import Job
from stratcore.tables.options import changed_locations


def command_for(job: Job, changes: dict[str, Any]) -> str:
    fields = type(job).model_fields
    changes = changed_locations(masked, changes)
    options = job.model_dump(mode="json") | changes
    given = {key: options[key] for key in job.in_form_order() if options[key] != fields[key].default}
    file = [shlex.quote(given.pop("file"))] if "file" in given else []
    return " ".join(["stratcore", job.flow.partition("-")[0], *file, as_flags(given)]).strip()


def with_commands(error: AmbiguousError, job: Job) -> str:
    """Only the choices that this kind of job can make."""
    possible = (choice for choice in error.choices if choice[1].keys() <= type(job).model_fields.keys())
    return AmbiguousError(error.question, *possible).offering(lambda changes: command_for(job, changes))


def with_fields(error: AmbiguousError) -> str:
    """For a run that was started from a form or a schedule."""
    return error.offering(
        lambda changes: "; ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in changes.items())
    )
