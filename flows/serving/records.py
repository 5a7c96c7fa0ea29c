"""What the job file said when a deployment was last registered. It is kept on the server, in a variable."""

from typing import Any, cast
from uuid import UUID

from prefect.variables import Variable


def registered(deployment: UUID) -> dict[str, Any]:
    """Empty for one that was made in the UI."""
    return cast(dict[str, Any], Variable.get(f"stratcore-{deployment}", default={}))


def remember(deployment: UUID, record: dict[str, Any]) -> None:
    Variable.set(f"stratcore-{deployment}", record, tags=["stratcore"], overwrite=True)
