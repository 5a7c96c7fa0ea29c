"""A job as Prefect's parameters, and as its form.

They are flat, because Prefect merges a schedule's or a run's parameters into a deployment's at the top level only.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from stratcore.errors import as_line
from stratcore.flows.jobs import Job

SCHEMA_TITLE = "stratcore"
"""Marks our deployments, and the copies that the UI makes of them."""
_NAME = "Name to publish under. Empty: the deployment's, or for a new run the input file's."

source_jobs: ContextVar[list[Job]] = ContextVar("source_jobs")
"""The jobs that the next run's parameters may have been made from. They have each secret, and each value exactly."""


def as_parameters(options: Mapping[str, Any]) -> dict[str, Any]:
    """The form can edit a mapping only as JSON, so each becomes a list of rows."""

    def rows(mapping: dict[str, Any]) -> list[dict[str, Any]]:
        return [{"column": key, "value": as_line(v) if isinstance(v, list) else v} for key, v in mapping.items()]

    return {key: rows(value) if isinstance(value, dict) else value for key, value in options.items()}


def parameters_of(job: Job) -> dict[str, Any]:
    """With no secret in them."""
    return as_parameters(job.model_dump(mode="json"))


def digest(value: object) -> str:
    """Short, since Prefect limits the variable in which a job's are kept."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def as_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Less what the form sends for an empty row. A parameter made from a source job gets its exact value."""
    options = {key: value for key, value in parameters.items() if value is not None}
    sources = [(parameters_of(job), dict(job)) for job in source_jobs.get([])]
    for key, value in options.items():
        fitting = [exact[key] for given, exact in sources if key in given and given[key] == value]
        if fitting and all(each == fitting[0] for each in fitting):
            options[key] = fitting[0]
        elif isinstance(value, list):
            options[key] = [item for item in value if item not in (None, "", {})]
    return options


def form_schema(job: type[Job]) -> dict[str, Any]:
    """The job's fields in the order that people need them, under the names that job files and messages use."""
    declared, fields = job.model_json_schema()["properties"], {}
    for position, key in enumerate(job.in_form_order()):
        about = _NAME if key == "name" else job.help_for(key)
        fields[key] = field = declared[key] | {"title": key, "position": position, "description": about}
        for choice in field.get("anyOf", []):
            choice["title"] = choice.get("const", "a number")
        if value := field.pop("additionalProperties", None):
            value = {"type": "string", "title": "values"} if value["type"] == "array" else {"title": "value"} | value
            row = {"column": {"type": "string", "title": "column", "position": 0}, "value": value | {"position": 1}}
            field |= {"type": "array", "default": [], "items": {"type": "object", "properties": row}}
    return {"title": SCHEMA_TITLE, "type": "object", "properties": fields, "additionalProperties": False}


def in_the_forms_words(text: str, job: type[Job]) -> str:
    """Messages name the command's flags."""

    def field(flag: re.Match[str]) -> str:
        return f"the field {key}" if (key := flag[1].replace("-", "_")) in job.model_fields else flag[0]

    return re.sub(r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)", field, text)
