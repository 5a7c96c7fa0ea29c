"""The addresses of the results pages."""

import hashlib
import os
from urllib.parse import quote

from stratcore.addresses import Place
from stratcore.flows.serving import embedded

SETTING = "STRATCORE_RESULTS_URL"
OWN_PATH = "/results"


def front_page() -> str:
    """Empty if there are none. Beside the embedded UI it has no host, so that it also works through a tunnel."""
    from prefect.settings import get_current_settings

    given = get_current_settings().api.auth_string
    return (
        OWN_PATH
        if given and embedded.is_password(given.get_secret_value())
        else os.environ.get(SETTING, "").rstrip("/")
    )


def store_key(store: Place) -> str:
    """Stands for a store in an address, so that no address holds a path."""
    return hashlib.sha256(os.fsencode(store)).hexdigest()[:8]


def page_of(version: Place) -> str:
    front = front_page()
    return front and f"{front}/{store_key(version.parent.parent)}/{quote(version.parent.name)}/{version.name}"
