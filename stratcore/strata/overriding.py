"""Applies a committee's decisions to the strata that the rules gave."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.strata.criteria import Criteria
from stratcore.strata.naming import group_named, ids_named
from stratcore.tables.decisions import EXCLUDED, WITHDRAWN

APPLIED, NEEDLESS, LOST = "applied", "needless", "lost"
OVERRIDE_COLUMNS = ["object", "id", "label", "group", "stratum", "without", "reason", "status", "problem", "carried"]


@dataclass(frozen=True)
class Overridden:
    rows: pd.DataFrame
    """The `stratum` and `reason` of each row that a decision moved, under its position. Excluded, it has no stratum."""
    overrides: pd.DataFrame

    def among(self, positions: Ints) -> "Overridden":
        """For the table of only those rows."""
        rows = self.rows[self.rows.index.isin(positions)]
        return Overridden(rows.set_axis(positions.searchsorted(rows.index)), self.overrides)


def _resolved(decisions: pd.DataFrame, criteria: Criteria, objects: pd.DataFrame) -> pd.DataFrame:
    """With each one's `id`, if it names an object, and its group as this table has it."""
    typed = decisions["object"][~decisions["carried"]]
    ids = ids_named(typed, objects)
    for at in ids.index[ids.index.duplicated()][:1]:
        file, row, name = decisions.loc[at, ["file", "row", "object"]]
        raise InputError(f"{file}, row {row}: {name!r} names the objects {listed(ids[at])}. Write one of those IDs.")
    known = [name for name in criteria.by_group if name is not None]
    groups = {
        own: group_named(own, known, criteria.grouped_by_file) or own for own in decisions["group"].dropna().unique()
    }
    return decisions.assign(
        id=decisions["object"].where(decisions["carried"], ids.reindex(decisions.index)),
        group=decisions["group"].map(groups).astype("str"),
    )


def _in_force(decisions: pd.DataFrame) -> pd.DataFrame:
    """A new decision replaces an earlier one on the same object, in its group or in all."""
    new, old = decisions[~decisions["carried"]], decisions[decisions["carried"]]
    # An object that has gone can still be named by the ID under which it was decided.
    new = new.assign(id=new["id"].fillna(new["object"].where(new["object"].isin(old["id"]))))
    subject = new.assign(id=new["id"].fillna(new["object"]))[["id", "group"]]
    once = ~subject.assign(decision=new["decision"]).duplicated()
    for at in new.index[once][subject[once].duplicated()][:1]:
        file, row, name = new.loc[at, ["file", "row", "object"]]
        raise InputError(f"{file}, row {row}: an earlier row decides otherwise on {name!r}. Keep one.")
    new = new[once]
    replaced = old["id"].isin(new["id"][new["group"].isna()])
    replaced |= pd.concat([new, old])[["id", "group"]].duplicated()[old.index]
    return pd.concat([new[(new["decision"] != WITHDRAWN)], old[~replaced]], ignore_index=True)


def override(criteria: Criteria, strata: Floats, n_strata: int) -> Overridden:
    """`strata` has one for each row, or NaN. A decision for one group comes before one for all."""
    objects = criteria.described()
    decisions = _in_force(_resolved(criteria.standing.decisions, criteria, objects))
    decisions["stratum"] = decisions["decision"].mask(decisions["decision"] == EXCLUDED).astype(float)
    outdated = decisions["carried"] & decisions["stratum"].notna() & (decisions["n_strata"] != n_strata)
    if len(unfit := decisions["object"][outdated | (decisions["stratum"] > n_strata)]):
        raise InputError(
            f"overrides: those on {listed(unfit)} were made for another number of strata than {n_strata}. "
            f"Decide them anew in --overrides, or write {WITHDRAWN} there."
        )

    rows = objects.assign(without=strata, position=range(len(objects)), gone=~criteria.included)
    named = decisions.dropna(subset="id").reset_index(names="decision_number")
    named = named.merge(rows[["id", "group", "without", "position", "gone"]], on="id", suffixes=("", "_of_row"))
    in_group = named[named["group"].isna() | (named["group"] == named["group_of_row"])]
    reached = in_group[~in_group["gone"]]
    ruling = reached.sort_values("group", kind="stable").drop_duplicates("position")
    moving = ruling[ruling["stratum"].fillna(0) != ruling["without"].fillna(0)]

    def among(found: pd.DataFrame) -> np.ndarray:
        return decisions.index.isin(found["decision_number"])

    problems = {
        "no object has this ID, ISSN or title": ~among(named),
        "the object is not in this group": ~among(in_group),
        "the object is excluded": ~among(reached),
    }
    table = decisions.assign(
        label=decisions["id"].map(objects.drop_duplicates("id").set_index("id")["label"]),
        without=reached.groupby("decision_number")["without"].min(),
        status=np.select([among(moving), among(reached)], [APPLIED, NEEDLESS], LOST),
        problem=np.select(list(problems.values()), np.array(list(problems), object), None),  # type: ignore[call-overload]
    )
    return Overridden(moving.set_index("position")[["stratum", "reason"]], table[OVERRIDE_COLUMNS])
