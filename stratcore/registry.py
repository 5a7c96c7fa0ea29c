"""Named entries that the files of one folder add, so that a new entry needs one new file and no other edit."""

import pkgutil
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from typing import Any

from stratcore.errors import InputError, suggestion


class Registry[Entry]:
    """In `Annotated[str, registry]`, it also makes its names the choices of an option."""

    def __init__(self, what: str, package: str) -> None:
        self.what, self.package = what, package
        self._added: dict[str, Entry] = {}

    def add(self, entry: Any) -> None:
        if self._added.setdefault(entry.name, entry) is not entry:
            raise ValueError(f"Two files add the {self.what} {entry.name!r}.")

    @cached_property
    def by_name(self) -> dict[str, Entry]:
        for module in pkgutil.walk_packages(import_module(self.package).__path__, f"{self.package}."):
            import_module(module.name)
        return dict(sorted(self._added.items()))

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.by_name.values())

    def __getitem__(self, name: str) -> Entry:
        if name not in self.by_name:
            raise InputError(f"there is no {self.what} {name!r}. {suggestion(name, self.by_name)}")
        return self.by_name[name]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(lambda name: self[name] and name, handler(source))

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.by_name)}
