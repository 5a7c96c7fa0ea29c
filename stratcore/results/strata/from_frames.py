"""The library's frames as the table to stratify, under the same rules as a flow's files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from stratcore.errors import InputError, listed, matching
from stratcore.frames import as_text, check_unique
from stratcore.results.strata.precedent import standing_on
from stratcore.store.versions import Version
from stratcore.strata.criteria import Criteria
from stratcore.strata.options import MOST_STRATA, StrataOptions
from stratcore.tables.conditions import columns_in, unmet
from stratcore.tables.criteria import descriptions, join_onto
from stratcore.tables.decisions import read_decisions
from stratcore.tables.in_memory import table_of
from stratcore.tables.ingested import ISSNS
from stratcore.tables.issns import issn_columns
from stratcore.tables.options import Selecting


@dataclass
class Selection:
    criteria: Criteria
    notes: list[str] = field(default_factory=list)
    unjoined: pd.DataFrame | None = None
    where: list[str] = field(default_factory=list)


def grades_in_order(frame: pd.DataFrame, examples: pd.Series) -> pd.Series:
    """As text, a row for each of the frame's."""
    known = examples.dropna()
    whole = pd.api.types.is_numeric_dtype(known) and not pd.api.types.is_bool_dtype(known)
    if not (whole and len(known) and known.isin(range(1, MOST_STRATA + 1)).all()):
        raise InputError(
            'examples: give whole numbers with 1 the best, or a column and its grades, as {"tier": ["A", "B"]}.'
        )
    if examples.index.equals(frame.index):
        return as_text(examples)
    ids = frame.index.astype("str")
    check_unique(known.index, "ID of the examples")
    if len(strays := known.index[~known.index.astype("str").isin(ids)]):
        raise InputError(f"examples: the table has no {listed(strays)}. Correct those IDs, or drop them.")
    return as_text(known.set_axis(known.index.astype("str")).reindex(ids))


def select(
    frame: pd.DataFrame,
    named: list[str],
    by: str | None,
    examples: str | pd.Series | None,
    size: str,
    selecting: Selecting,
    joined: Sequence[pd.DataFrame],
) -> Selection:
    """Unless some are `named`, the criteria are all columns but those with a role, and text that a rule reads."""
    if not (named or size or selecting.where or joined):
        return Selection(Criteria.of(frame, by, examples))
    table, own = table_of(frame, "The frame"), frame.rename(columns=str)
    key, asked = table.names[0] if len(table.names) > len(own.columns) else "", columns_in(selecting.where)
    roles = [name for name in (by, examples) if isinstance(name, str)]
    ids, unjoined, notes = pd.Series(frame.index.to_flat_index().astype("str")), None, list[str]()
    if joined:
        others = [[table_of(each, f"Joined frame {k + 1}")] for k, each in enumerate(joined)]
        wanted = [*named, *asked, *roles, *filter(None, [size])]
        unjoined, notes = join_onto([table], [ids], key, others, wanted, selecting.join_on)
    (gone,), more = unmet(selecting.where, [table])

    if not named:
        read = [*map(table.find, asked), *issn_columns(table), *(pair.partition("=")[0] for pair in selecting.join_on)]
        aside = {*map(table.find, filter(None, [*roles, size])), *(name for name in read if not table.is_numeric(name))}
        named = [name for name in own if name not in aside]
    names = [
        table.find(name) if table.has(name) else matching(name, table.names, "criteria: the frame") for name in named
    ]
    columns = {name: own[name].array if name in own else table.numbers(name) for name in names}
    if both := set(map(table.find, roles)) & set(names):
        raise InputError(f"criteria: {listed(both)} already has a role. Drop one.")
    columns |= {name: table.text(table.find(name)).array for name in roles}
    criteria = Criteria.of(pd.DataFrame(columns, frame.index), by, examples)
    criteria = replace(
        criteria.excluding(gone),
        descriptions=pd.DataFrame(descriptions(table, key)).rename(columns={ISSNS: "issn"}),
        sizes=pd.Series(table.numbers(table.find(size)), name=size) if size else None,
    )
    return Selection(criteria, notes + more, unjoined, selecting.where)


def settle_standing(
    selection: Selection, options: StrataOptions, overrides: pd.DataFrame | None, previous: Version | None
) -> None:
    criteria, decisions = selection.criteria, None
    if overrides is not None:
        ids, table = criteria.rows.ids, table_of(overrides, "The frame of overrides")
        decisions = read_decisions(table, str(ids.name or "id"), criteria.groups, options.most_strata)
    if decisions is not None or previous or options.margin:
        if previous and isinstance(criteria.rows.ids, pd.RangeIndex) and not criteria.rows.ids.name:
            raise InputError("previous: the frame's index only counts its rows. Make lasting IDs the index.")
        keys = criteria.described()[["id", "group"]]
        standing, notes = standing_on(previous, keys, criteria.names, options, decisions)
        selection.criteria, selection.notes = replace(criteria, standing=standing), selection.notes + notes
