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

    def among(self, positions: Ints) -> Overridden:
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


def _in_force(decisions: pd.DataFrame) -> pd.DataFrame:
    """The carried ones, and then the file's rows in their order. One with no group stands for all of its object's.

    A withdrawal stays on record for as long as the file has it.
    """
    standing: dict[str, dict[str, int]] = {}
    ended, ended_before = dict[tuple[str, str], int](), set()
    keys = zip(decisions["id"].fillna(decisions["object"]), decisions["group"].fillna(""), strict=True)
    for row, (subject, group) in zip(decisions.itertuples(), keys, strict=True):
        own = standing.setdefault(subject, {})
        covered = [name for name in own if group in ("", name)]
        if row.decision != WITHDRAWN:
            earlier = decisions.loc[own[group]] if group in own else None
            if earlier is not None and not earlier["carried"] and earlier["decision"] != row.decision:
                _refuse(decisions.loc[[row.Index]], "is decided otherwise in an earlier row. Keep one.")
            for name in [name for name in covered if decisions["carried"][own[name]] and not row.carried]:
                del own[name]
            own[group] = row.Index
            ended.pop((subject, group), None)
        elif row.carried:
            ended_before.add((subject, group))
        elif covered or (subject, group) in ended.keys() | ended_before:
            standing[subject] = {name: at for name, at in own.items() if name not in covered}
            ended[subject, group] = row.Index
        else:
            hint = f"Its overrides are for {listed(name or 'all groups' for name in own)}. " * bool(own)
            _refuse(
                decisions.loc[[row.Index]], f"has no such override to withdraw. {hint}Correct the row, or delete it."
            )
    kept = [*(at for own in standing.values() for at in own.values()), *ended.values()]
    return decisions.loc[sorted(kept)].reset_index(drop=True)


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
    decisions = _in_force(pd.concat([old, new.assign(id=_ids(new, known))]))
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
