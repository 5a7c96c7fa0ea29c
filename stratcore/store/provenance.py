"""What a result was made from: its inputs, options and code."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from stratcore.addresses import is_address
from stratcore.source import code_checksum
from stratcore.store.names import MANIFEST
from stratcore.store.versions import Version, checksum
from stratcore.tables.sources import short_names

_COMPUTING = ("stratcore", "numpy", "numba", "scipy", "pandas", "pyarrow", "scikit-learn")


@cache
def package_versions() -> dict[str, str]:
    packages = {name: version(name) for name in (*_COMPUTING, "prefect", "great-expectations")}
    return {"python": platform.python_version(), **packages}


def as_an_input(version: Version, role: str) -> dict[str, Any]:
    name = f"{version.manifest['name']} {version.path.name}"
    return {"role": role, "file": name, "sha256": checksum(version.files, MANIFEST)}


def fingerprint(inputs: list[dict[str, Any]], options: dict[str, Any]) -> str:
    """Equal for two runs that must give the same tables. Folders count only where they name a pattern's groups."""
    names = short_names(list(dict.fromkeys(entry["file"] for entry in inputs)))
    read = [names, [entry | {"file": Path(entry["file"]).name} for entry in inputs]]
    made_from = [read, options, code_checksum(), [package_versions()[name] for name in _COMPUTING]]
    return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


def still_stands(version: Version, inputs: list[dict[str, Any]], options: dict[str, Any]) -> bool:
    """Whether a new run would only repeat it. After a rename, it would also mend the name or path that it records."""
    manifest = version.manifest
    if manifest["fingerprint"] != fingerprint(inputs, options) or manifest["name"] != version.path.parent.name:
        return False
    moved = {entry["file"] for entry in manifest["inputs"]} - {entry["file"] for entry in inputs}
    return all(is_address(file) or Path(file).exists() for file in moved) and not version.faults()
