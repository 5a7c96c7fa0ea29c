"""Applies a committee's decisions to the strata that the rules gave."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.errors import InputError, listed
from stratcore.strata.criteria import Criteria
from stratcore.strata.naming import ids_named
from stratcore.tables.decisions import EXCLUDED, NAMES, WITHDRAWN
from stratcore.tables.group_names import group_named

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


def _refuse(rows: pd.DataFrame, problem: str) -> None:
    for own in rows.head(1).itertuples():
        raise InputError(f"{own.file}, row {own.row:.0f}: {own.object!r} {problem}")


def _ids(new: pd.DataFrame, known: pd.DataFrame) -> pd.Series:
    """The one object that all of a row's names fit. A name that fits none, such as an old title, is passed over."""
    fits = [ids_named(new[column].dropna(), known).reset_index(name="id").assign(name=column) for column in NAMES]
    found = pd.concat(fits).rename(columns={"index": "at"})
    by_all = found.groupby(["at", "id"])["name"].transform("nunique") == found.groupby("at")["name"].transform(
        "nunique"
    )
    ids = found[by_all.to_numpy()].drop_duplicates(["at", "id"]).set_index("at")["id"]
    for at in [*ids.index[ids.index.duplicated()], *np.setdiff1d(found["at"], ids.index)][:1]:
        candidates = listed(found["id"][found["at"] == at].unique())
        _refuse(
            new.loc[[at]], f"and the rest of its row name the objects {candidates}. Write one ID, and its own title."
        )
    return ids.reindex(new.index).astype("str")


def _in_force(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """A new decision replaces an earlier one on the same object, in its group or in all.

    A withdrawal stays for the record, if it ends one.
    """
    new = new.assign(subject=new["id"].fillna(new["object"]), ends=new["decision"] == WITHDRAWN)
    _refuse(new[new["ends"] & new["id"].isna()], "names no object, so nothing is withdrawn. Correct or delete the row.")
    # Rows are added to the file as a committee decides, so a withdrawal ends those above it.
    subjects = [new["subject"], new["group"].fillna("")]
    new = new[new.index >= new.index.to_series().where(new["ends"], -1).groupby(subjects).transform("max")]
    new = new[~(new["ends"] & new.duplicated(["subject", "group"], keep="last"))]
    new = new.drop_duplicates(["subject", "group", "decision"])
    _refuse(new[new.duplicated(["subject", "group"])], "is decided otherwise in an earlier row. Keep one.")

    everywhere = new["group"].isna()
    same = pd.concat([new, old])[["id", "group"]].duplicated(keep=False)
    replaced = old["id"].isin(new["id"][everywhere]) | same[old.index]
    standing = pd.concat([new[~new["ends"]], old[~replaced]])
    in_part = new["ends"] & ~everywhere & ~same[new.index] & new["id"].isin(standing["id"][standing["group"].isna()])
    _refuse(new[in_part], "has an override for all groups. Withdraw it with no group, and decide anew on the others.")
    ended = new[new["ends"] & new["id"].isin(old["id"][replaced])]
    return pd.concat([standing, ended], ignore_index=True)


def _decisions(criteria: Criteria, objects: pd.DataFrame, n_strata: int) -> pd.DataFrame:
    """Those in force, each with its `id`, if it names an object, its `stratum`, and its group as this table has it."""
    decisions, groups = criteria.standing.decisions, [name for name in criteria.by_group if name is not None]
    assert decisions is not None
    typed = decisions["group"].dropna().unique()
    named = decisions["group"].map({own: group_named(own, groups, criteria.grouped_by_file) or own for own in typed})
    decisions = decisions.assign(group=named.astype("str"))
    new, old = decisions[~decisions["carried"]], decisions[decisions["carried"]].assign(id=lambda own: own["object"])
    # An object that has gone is still known by what it was called when it was decided.
    known = pd.concat([objects, old.rename(columns={"title": "label"})], ignore_index=True)[["id", "label", "issn"]]
    decisions = _in_force(new.assign(id=_ids(new, known)), old)
    decisions["stratum"] = decisions["decision"].mask(decisions["decision"].isin([EXCLUDED, WITHDRAWN])).astype(float)
    decisions["label"] = decisions["id"].map(known.drop_duplicates("id").set_index("id")["label"])
    outdated = decisions["carried"] & decisions["stratum"].notna() & (decisions["n_strata"] != n_strata)
    if len(unfit := decisions["object"][outdated | (decisions["stratum"] > n_strata)]):
        raise InputError(
            f"overrides: those on {listed(unfit)} were made for another number of strata than {n_strata}. "
            f"Decide them anew in --overrides, or write {WITHDRAWN} there."
        )
    return decisions


def override(criteria: Criteria, strata: Floats, n_strata: int) -> Overridden:
    """`strata` has one for each row, or NaN. A decision for one group comes before one for all."""
    objects = criteria.described()
    decisions = _decisions(criteria, objects, n_strata)
    rows = objects.assign(without=strata, position=range(len(objects)), gone=~criteria.included)
    ended = decisions["decision"] == WITHDRAWN
    named = decisions[~ended].dropna(subset="id").reset_index(names="decision_number")
    named = named.merge(rows[["id", "group", "without", "position", "gone"]], on="id", suffixes=("", "_of_row"))
    in_group = named[named["group"].isna() | (named["group"] == named["group_of_row"])]
    reached = in_group[~in_group["gone"]]
    ruling = reached.sort_values("group", kind="stable").drop_duplicates("position")
    moving = ruling[ruling["stratum"].fillna(0) != ruling["without"].fillna(0)]

    def among(found: pd.DataFrame) -> np.ndarray:
        return decisions.index.isin(found["decision_number"])

    problems = {
        "no object has this ID, ISSN or title": decisions["id"].isna(),
        "the object is no longer in the input": ~among(named),
        "the object is not in this group": ~among(in_group),
        "the object is excluded": ~among(reached),
    }
    table = decisions.assign(
        without=reached.groupby("decision_number")["without"].min(),
        status=np.select([ended, among(moving), among(reached)], [WITHDRAWN, APPLIED, NEEDLESS], LOST),
        problem=pd.Series(np.select(list(problems.values()), list(problems), ""), dtype="str"),
    )
    table["problem"] = table["problem"].where(table["status"] == LOST)
    return Overridden(moving.set_index("position")[["stratum", "reason"]], table[OVERRIDE_COLUMNS])
