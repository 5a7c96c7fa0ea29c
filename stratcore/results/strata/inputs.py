"""A stratification's stored input as the table to stratify, and back."""

from dataclasses import fields

import numpy as np
import pandas as pd

from stratcore.frames import as_numbers
from stratcore.results.strata.precedent import standing_on
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import Version
from stratcore.strata.criteria import Criteria
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions
from stratcore.strata.standing import Standing
from stratcore.tables.ingested import EXCLUDED, ISSNS, Ingested, stored_name


def ingested_criteria(ingested: Ingested, names: list[str] | None = None) -> Criteria:
    stored, columns = ingested.tables["input"], ingested.facts.columns
    names, groups = names or columns["criteria"], stored["group"].rename(*columns["by"]) if columns["by"] else None
    examples, sizes = (
        next((stored[stored_name(name)].rename(name) for name in columns.get(role, [])), None)
        for role in ("examples", "size")
    )
    values = as_numbers(ingested.frame("input", names)).T
    descriptions = stored.filter(["label", "quartile", ISSNS]).rename(columns={ISSNS: "issn"})
    standing = Standing(**{each.name: ingested.tables.get(each.name) for each in fields(Standing)})
    criteria = Criteria(ingested.rows("input"), names, values, groups, descriptions, examples, None, sizes, standing)
    return criteria.excluding(stored.get(EXCLUDED))


def _tables_of(standing: Standing) -> dict[str, pd.DataFrame]:
    return {name: table for name, table in vars(standing).items() if table is not None}


def input_tables(criteria: Criteria) -> dict[str, pd.DataFrame]:
    """Enough of what a flow stores to explain and to export a result of the library."""
    rows = criteria.described().rename(columns={"issn": ISSNS}).assign(file="", row=np.arange(len(criteria)) + 1)
    rows = rows.assign(**dict(zip(map(stored_name, criteria.names), criteria.values, strict=True)))
    if criteria.excluded is not None:
        rows[EXCLUDED] = criteria.excluded
    return {"input": rows} | _tables_of(criteria.standing)


def add_standing(ingested: Ingested, options: StrataOptions, previous: Version | None) -> Ingested:
    """What the run takes from the previous version becomes part of its input, so that a rerun has it too."""
    keys, decisions = ingested.tables["input"].reindex(columns=["id", "group"]), ingested.tables.get("decisions")
    standing, notes = standing_on(previous, keys, ingested.facts.columns["criteria"], options, decisions)
    ingested.tables |= _tables_of(standing)
    ingested.facts.notes += notes
    return ingested


def stored_models(version: Version, criteria: Criteria | None = None) -> dict[str | None, StrataModel]:
    """`criteria` are the version's own, where they have been read already."""
    criteria = criteria or ingested_criteria(read_inputs(version))
    return {
        entry["group"]: StrataModel.from_data(entry["model"], criteria.values[:, criteria.placeable(entry["group"])])
        for entry in version.model()
    }
