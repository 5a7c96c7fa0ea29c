"""Reads a TOML file of jobs and their schedules."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator, model_validator

from stratcore.addresses import is_address
from stratcore.errors import InputError
from stratcore.flows.jobs import JOBS, Job, job_for
from stratcore.options import Options
from stratcore.store.storage import storage_at
from stratcore.tables.options import LOCATIONS


class Timing(Options):
    cron: str = ""
    interval: float = Field(0, ge=0, description="Seconds between runs.")
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        from prefect.client.schemas.schedules import CronSchedule

        try:
            return cron and CronSchedule(cron=cron).cron
        except ValueError:
            raise ValueError(f"{cron!r} is not a cron schedule. Write five fields, as in '0 6 * * 1'.") from None

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"{name!r} is not a time zone. Write one like 'Europe/Berlin'.") from None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.cron and self.interval:
            raise ValueError("give either cron or interval, not both.")
        return self


@dataclass(frozen=True)
class Entry:
    job: Job
    timing: dict[str, Any]
    """The keys of `Timing` that the file gives."""


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Paths are relative to the job file. A version may also be a name in the store."""
    if key in LOCATIONS and isinstance(value, list):
        return [_anchored(key, each, folder) for each in value]
    if key not in LOCATIONS or not isinstance(value, str) or not value or is_address(value):
        return value
    if (key, value) == ("matrix_ids", "predictors") or (key in ("model", "previous") and not (folder / value).exists()):
        return value
    return str(folder / Path(value).expanduser())


def _entry(given: dict[str, Any], defaults: dict[str, Any], folder: Path, with_timing: bool) -> Entry:
    if "name" not in given or not given["name"] or "flow" not in given:
        raise InputError(
            f"{'flow' if given.get('name') else 'name'}: every job needs a name, and a flow among {', '.join(JOBS)}."
        )
    values = {key: _anchored(key, value, folder) for key, value in ({"store": "store"} | defaults | given).items()}
    timing = {key: values.pop(key) for key in Timing.model_fields if key in values}
    if with_timing:
        Timing.checked(**timing)
    return Entry(job_for(str(values.pop("flow")), values), timing)


def read_job_file(path: Path, store: str = "", with_timing: bool = True) -> list[Entry]:
    """Every mistake is reported at once, by job and key. `store` overrides the file's."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from None
    jobs = document.pop("job", None)
    if not (isinstance(jobs, list) and jobs and all(isinstance(job, dict) for job in jobs)):
        raise InputError(f"{path} has no jobs. Start each one with a line [[job]].")
    strays = [key for key in document if key not in ("store", "timezone")]
    problems = [f"{path}: {key}: only store and timezone may stand above the jobs." for key in strays]
    defaults: dict[str, Any] = {key: document[key] for key in ("store", "timezone") if key in document}
    override = {"store": str(storage_at(store).path)} if store else {}
    entries: dict[str, Entry] = {}
    for number, given in enumerate(jobs, start=1):
        try:
            entry = _entry(given | override, defaults, path.absolute().parent, with_timing)
            if entries.setdefault(entry.job.name.casefold(), entry) is not entry:
                raise InputError("name: an earlier job has the same one.")
        except InputError as error:
            problems += [f"{path}, job {given.get('name', number)!r}: {line}" for line in str(error).splitlines()]
    if problems:
        raise InputError("\n".join(problems))
    return list(entries.values())
