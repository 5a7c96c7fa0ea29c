"""Stored models, applied to new objects."""

from collections.abc import Iterator

import pandas as pd

from stratcore.compute import Ints
from stratcore.errors import InputError
from stratcore.store.versions import Version
from stratcore.strata.model import StrataModel
from stratcore.strata.objects import Objects, groups_of
from stratcore.strata.result import NO_GROUP, assign
from stratcore.tables.ingested import users_columns
from stratcore.trees.model import TreeModel


def grouped_rows(stored: pd.DataFrame) -> Iterator[tuple[str | None, Ints]]:
    """An ungrouped table is one group, called None."""
    return groups_of(stored.get("group", pd.Series(None, stored.index, "str")))


def strata_models(version: Version) -> dict[str | None, StrataModel]:
    stored, fitted = version.table("input"), {entry["group"]: entry["model"] for entry in version.model()}
    values = users_columns(stored, version.manifest["columns"]["criteria"])
    return {
        group: StrataModel.from_data(fitted[group], Objects.of(values.iloc[rows]).values)
        for group, rows in grouped_rows(stored)
        if group in fitted
    }


def place_objects(version: Version, stored: pd.DataFrame) -> pd.DataFrame:
    """Stratum, score and reason for each row of an ingested table."""
    models, parts = strata_models(version), []
    values = users_columns(stored, version.manifest["columns"]["criteria"]).set_axis(stored.index)
    for group, rows in grouped_rows(stored):
        if group in models:
            parts.append(assign(models[group], values.iloc[rows]))
        else:
            reason = NO_GROUP if group is None else "the stored version has no strata for its group"
            parts.append(pd.DataFrame({"reason": reason}, stored.index[rows]))
    return pd.concat(parts).reindex(stored.index, columns=["stratum", "score", "reason"]).astype({"stratum": "Int64"})


def tree_model(version: Version) -> TreeModel:
    return TreeModel.from_data(version.model())


def route_cases(version: Version, predictors: pd.DataFrame) -> pd.DataFrame:
    """Leaf, medoid and rule for each row of predictors."""
    nodes = version.table("nodes", ["leaf", "medoid", "rule"])
    return nodes.iloc[tree_model(version).route_frame(predictors)].set_axis(predictors.index)


def check_has_model(version: Version) -> None:
    if version.kind not in ("stratify", "tree"):
        raise InputError(
            f"{version.path} was made by {version.kind}, so it has no model. Name a stratification or a tree."
        )
