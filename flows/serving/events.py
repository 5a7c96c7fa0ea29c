"""The events by which Prefect's automations hear of versions."""

from contextlib import ExitStack
from typing import Any

from stratcore.flows.serving import embedded
from stratcore.store.versions import Version


def emit(what: str, version: Version, run: str | None = None, **payload: Any) -> None:
    """Sent at once, and not by Prefect's background worker, for which a command would have to wait."""
    from prefect import get_client
    from prefect.events import Event

    name = version.path.parent.name
    related = [{"prefect.resource.id": f"prefect.flow-run.{run}", "prefect.resource.role": "flow-run"}] if run else []
    event = Event.model_validate(
        {
            "event": f"stratcore.version.{what}",
            "resource": {"prefect.resource.id": f"stratcore.job.{name}", "prefect.resource.name": name},
            "related": related,
            "payload": {"name": name, "version": version.number, "path": str(version.path), **payload},
        }
    )
    get_client(sync_client=True).request("POST", "/events", json=[event.model_dump(mode="json")])


def tell_any_server(what: str, version: Version) -> str:
    """The configured one, or that of a running `serve`. With neither, no automation can be listening.

    Returns what went wrong, which must not undo or hide the change.
    """
    import httpx
    from prefect import settings

    embedded.make_proxies_harmless()
    with ExitStack() as stack:
        if not settings.get_current_settings().api.url:
            if not (server := embedded.serving()):
                return ""
            stack.enter_context(server.as_prefects())
        stack.enter_context(settings.temporary_settings({settings.PREFECT_CLIENT_MAX_RETRIES: 1}))
        try:
            emit(what, version)
        except httpx.HTTPError as error:
            return f"Prefect could not be told ({type(error).__name__}), so no automation will hear of this."
    return ""
