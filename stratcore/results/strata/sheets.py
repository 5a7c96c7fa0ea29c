"""A stored stratification as the sheets of a workbook for people."""

import pandas as pd

from stratcore.reports.blocks import Sheet, titled
from stratcore.results.changes import causes_in_words
from stratcore.results.groups import renamed
from stratcore.results.kind import Tables
from stratcore.results.schemas import DRIFT
from stratcore.results.strata import tables
from stratcore.results.strata.findings import remarks
from stratcore.results.strata.movement import CHANGES, OBJECT_CHANGES, largest_first
from stratcore.results.strata.objects import deciding_rows, in_each_group, one_row_each
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import Version
from stratcore.tables.group_names import shortened

_MOST_GROUP_SHEETS = 100  # more groups share one
_NAMED = ("id", "ID"), ("label", "Title")


def _with_previous(rows: pd.DataFrame, moves: pd.DataFrame, keys: list[str], changes: Tables) -> pd.DataFrame:
    if changes[DRIFT].empty:
        return rows.assign(previous=None)
    found = rows[keys].merge(moves.astype(dict.fromkeys(keys, "str")), "left", keys).set_axis(rows.index)
    return rows.assign(previous=found["previous_stratum"].where(found["change"].notna(), rows["stratum"]))


def _values(version: Version, strata: pd.DataFrame) -> pd.DataFrame:
    """Each row's criteria and size as they were read, and then its pillars' scores."""
    ingested, pillars = read_inputs(version), tables.PILLARS.read(version)
    columns = ingested.facts.columns
    values = ingested.frame("input", list(dict.fromkeys(columns["criteria"] + columns.get("size", []))))
    scored = strata[["group", "id"]].where(strata["score"].notna())
    scores = {name: scored.merge(own, "left")["score"] for name, own in pillars.groupby("pillar", sort=False)}
    return pd.concat([values.reset_index(drop=True), pd.DataFrame(scores).add_suffix(" score")], axis=1)


def _ranked(rows: pd.DataFrame, values: pd.DataFrame, *more: str | tuple[str, str]) -> pd.DataFrame:
    rows = rows.sort_values(["stratum", "rank", "id"])
    placing = "stratum", ("previous", "Previous stratum"), ("computed", "Computed stratum"), "rank", "score"
    return pd.concat([titled(rows, *_NAMED, *more, *placing), values.loc[rows.index], titled(rows, "note")], axis=1)


def _list(strata: pd.DataFrame, overall: str, changes: Tables) -> pd.DataFrame:
    rows = _with_previous(one_row_each(strata, overall), changes[OBJECT_CHANGES], ["id"], changes)
    rows = rows.assign(all=rows["id"].map(in_each_group(strata)), name=rows["label"].fillna(rows["id"]).str.lower())
    columns = ("issn", "ISSN"), "stratum", ("previous", "Previous stratum"), ("all", "Stratum in each group"), "note"
    return titled(rows.sort_values(["stratum", "name", "id"]), *_NAMED, *columns)


def _moves(moves: pd.DataFrame, *more: str) -> pd.DataFrame:
    moves = largest_first(moves).assign(cause=causes_in_words(moves))
    return titled(moves, *_NAMED, *more, "change", ("previous_stratum", "From"), ("stratum", "To"), "cause")


def _model_sheets(version: Version, short: dict[str, str]) -> list[Sheet]:
    weights, edges, profiles, overrides = (
        renamed(each.read(version), short)
        for each in (tables.WEIGHTS, tables.BOUNDARIES, tables.PROFILES, tables.OVERRIDES)
    )
    weights["better"] = weights["minimized"].map({True: "less", False: "more"})
    spans = ("low", "Bootstrap 2.5%"), ("high", "Bootstrap 97.5%")
    sizes = ("size", "Objects"), ("computed_size", "Objects by score"), ("share", "Share before overrides")
    typical = profiles.pivot(index=["group", "stratum"], columns="criterion", values="boundary")
    typical = (
        typical[profiles["criterion"].unique()]
        .dropna(axis=1, how="all")
        .add_prefix("Typical ")
        .add_suffix(" at the boundary")
    )
    typical = edges[["group", "stratum"]].merge(typical.reset_index(), "left").iloc[:, 2:]
    boundaries = titled(edges, "group", "stratum", *sizes, ("lower_boundary", "Boundary score"), "margin")
    return [
        Sheet("Weights", titled(weights, "group", "pillar", "criterion", "weight", *spans, "better")),
        Sheet("Boundaries", pd.concat([boundaries, typical], axis=1)),
        Sheet("Overrides", tables.overrides_for_people(overrides)),
    ]


def strata_sheets(version: Version, changes: Tables) -> list[Sheet]:
    strata = tables.read_strata(version)
    values, short = _values(version, strata), shortened(strata["group"])
    strata = _with_previous(strata, changes[CHANGES], ["group", "id"], changes)
    overruled = strata["decided_by"].notna().any()
    strata = renamed(strata, short).assign(
        note=remarks(strata, version.manifest["options"].get("missing", "unplaced")),
        computed=strata["computed_stratum"] if overruled else None,
    )
    if not short:
        listed = Sheet("List", _ranked(strata.iloc[deciding_rows(strata, "best")[0]], values, ("issn", "ISSN")))
        return [listed, Sheet("Changes", _moves(changes[CHANGES])), *_model_sheets(version, short)]
    if len(short) > _MOST_GROUP_SHEETS:
        groups = [
            Sheet("Groups", _ranked(strata, values, "group").sort_values("Group", kind="stable"), is_appendix=True)
        ]
    else:
        parts = strata.groupby(strata["group"].fillna("No group"))
        groups = [Sheet(name, _ranked(rows, values), is_appendix=True) for name, rows in parts]
    return [
        Sheet("List", _list(strata, version.manifest["options"].get("overall", "best"), changes)),
        Sheet("Changes", _moves(changes[OBJECT_CHANGES])),
        Sheet("Changes by group", _moves(renamed(changes[CHANGES], short), "group")),
        *_model_sheets(version, short),
        *groups,
    ]
