"""What a kind of result is, and the registry of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from stratcore.errors import InputError
from stratcore.registry import Registry
from stratcore.reports.blocks import Block, Report, Sheet
from stratcore.rules import Rule
from stratcore.store.schema import Schema
from stratcore.store.versions import Version
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import NewSource

Tables = dict[Schema, pd.DataFrame]


@dataclass(frozen=True)
class Output:
    """What a result puts into a version."""

    kind: str
    tables: dict[Schema, pd.DataFrame | Iterable[pd.DataFrame]]
    notes: list[tuple[str | None, str]] = field(default_factory=list)
    """Each with its group, if it has one."""
    model: Any = None


@dataclass(frozen=True)
class Kind:
    name: str
    tables: tuple[Schema, ...]
    report: Callable[[Version], Report]
    change_tables: tuple[Schema, ...]
    placements: tuple[Schema, str] | None = field(default=None, kw_only=True)
    """The table and column that place each object, where one version's objects should mostly be the last one's."""
    sheets: Callable[[Version, Tables], list[Sheet]] | None = field(default=None, kw_only=True)
    """A workbook's, given the tables of changes. Without this, it has the stored tables."""


@dataclass(frozen=True)
class KindWithModel(Kind):
    """Its versions can be compared with each other, and can place new objects."""

    changes: Callable[[Version, Version], Tables]
    movement: Callable[[Tables], list[Block]]
    """The changes in words."""
    read_new: Callable[[NewSource, Version], Ingested]
    rules_for_new: Callable[[Ingested, Version], dict[str, list[Rule]]]
    place_new: Callable[[Ingested, Version, float], Output]
    """The number is the level at which a new response is flagged."""
    doubt: Callable[[Version, Version], str] = lambda old, new: ""
    """Why the new version should be held for review, whatever its drift."""


KINDS: Registry[Kind] = Registry("kind of result", "stratcore.results")


def kind_with_model(version: Version) -> KindWithModel:
    if not isinstance(kind := KINDS[version.kind], KindWithModel):
        raise InputError(
            f"{version.path} was made by {kind.name}, so it has no model. Name strata, a tree or a forest."
        )
    return kind
