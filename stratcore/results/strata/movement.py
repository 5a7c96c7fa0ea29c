"""What moved between two stratifications, and why."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import Block, Search, Table, fixed, names_of, titled
from stratcore.results.changes import causes_in_words, drift_row, first_that_holds, moves_and_causes
from stratcore.results.groups import later_names, lined_up, renamed
from stratcore.results.kind import Tables
from stratcore.results.schemas import CRITERION, DRIFT, GROUP, ID, ISSN, LABEL
from stratcore.results.strata.inputs import ingested_criteria, stored_models
from stratcore.results.strata.objects import one_row_each
from stratcore.results.strata.tables import STRATA, WEIGHTS
from stratcore.store.inputs import read_inputs
from stratcore.store.schema import REAL, TEXT, WHOLE, Schema
from stratcore.store.versions import Version
from stratcore.strata.coherence import kemeny_snell
from stratcore.strata.model import StrataModel
from stratcore.strata.stages import place
from stratcore.tables.group_names import shortened
from stratcore.tables.ingested import Ingested, stored_name

_VISIBLE_SHIFT = 0.0005
_ABSENT = "not in the input"
_MOVE = (
    ID,
    LABEL,
    ("change", TEXT, "`rose`, `fell`, `arrived` or `left`."),
    ("previous_stratum", WHOLE, "Stratum before."),
    ("stratum", WHOLE, "Stratum now."),
)
_WHY_NOT = ("reason", TEXT, "If it left, why it has no stratum now; if it arrived, why it had none.")
_CAUSES = "`data`, `refit` or `both`; `override`; or `margin`, where only its hold has ended."
CHANGES = Schema(
    "changes",
    "A row for each object and group in which it moved, arrived or left since the version in `drift`.",
    GROUP,
    *_MOVE,
    ("by_data", WHOLE, "Strata risen by score, when the new values are placed by the previous model."),
    ("by_refit", WHOLE, "The rest of the move by score, due to the new scaling, weights and boundaries."),
    ("cause", TEXT, f"{_CAUSES} Null if the previous model cannot place the new values."),
    _WHY_NOT,
    ISSN,
)
OBJECT_CHANGES = Schema(
    "object_changes",
    "A row for each ID whose stratum in `objects` has changed.",
    *_MOVE,
    ("cause", TEXT, "As in `changes`, for the group that decided; or `groups`, if it joined or left that one."),
    _WHY_NOT,
    ISSN,
)
WEIGHT_CHANGES = Schema(
    "weight_changes",
    "A row for each criterion of either version.",
    GROUP,
    CRITERION,
    ("previous_weight", REAL, "Weight before."),
    ("weight", REAL, "Weight now."),
    ("shift", REAL, "Now less before."),
)


def models_for(version: Version, new: Ingested) -> dict[str | None, StrataModel]:
    """By the names that their groups have in the `new` input."""
    names = later_names(version, new.tables["input"]["group"]) if "group" in new.tables["input"] else {}
    return {names.get(group or "", group): model for group, model in stored_models(version).items()}


def transform_of(version: Version) -> str:
    return str(version.model()[0]["model"]["scaling"]["transform"])


def _placed_as_before(old: Version, new: Version, positions: pd.Series) -> pd.Series:
    """The strata that the old model gives the new values at `positions`, where it can."""
    ingested, names = read_inputs(new), old.manifest["columns"]["criteria"]
    if positions.empty or not set(map(stored_name, names)) <= set(ingested.tables["input"]):
        return pd.Series(pd.NA, positions.index, "Int64")
    criteria = ingested_criteria(ingested, names).take(positions.to_numpy(int))
    if transform_of(old) == "log":
        criteria = replace(criteria, values=np.where(criteria.values < 0, np.nan, criteria.values))
    return place(models_for(old, ingested), criteria)["stratum"].set_axis(positions.index)


def _paired(before: pd.DataFrame, now: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The rows that either version placed, with each one's `change`. Only rows with no place can repeat a key."""
    before, now = (own.sort_values("stratum", kind="stable").drop_duplicates(keys) for own in (before, now))
    both = before.rename(columns=lambda name: name if name in keys else f"previous_{name}").merge(now, "outer", keys)
    both = both.dropna(subset=["previous_stratum", "stratum"], how="all")
    was, is_now = both["previous_stratum"], both["stratum"]
    directions = {"arrived": was.isna(), "left": is_now.isna(), "rose": is_now < was, "fell": is_now > was}
    reason = both["reason"].fillna(both["previous_reason"]).fillna(_ABSENT).where(was.isna() | is_now.isna())
    names = {key: both[key].fillna(both[f"previous_{key}"]) for key in ("label", "issn")}
    return both.assign(**names, change=first_that_holds(directions), reason=reason)


def _with_causes(both: pd.DataFrame, old: Version, new: Version) -> pd.DataFrame:
    changes = both.dropna(subset="change")
    was, is_now = (changes[f"{when}computed_stratum"].fillna(changes[f"{when}stratum"]) for when in ("previous_", ""))
    moved = changes["change"].isin(["rose", "fell"])
    unrefitted = _placed_as_before(old, new, changes["position"][moved]).reindex(changes.index)
    by_data, by_refit = was - unrefitted, unrefitted - is_now
    in_both = changes["reason"] != _ABSENT
    causes = {
        "override": (changes[["decided_by", "previous_decided_by"]] == "override").any(axis=1) & in_both,
        "margin": moved & (was == is_now),
        "data": by_refit == 0,
        "refit": by_data == 0,
        "both": by_data.notna(),
    }
    return changes.assign(by_data=by_data, by_refit=by_refit, cause=first_that_holds(causes))


def _on_the_list(before: pd.DataFrame, now: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """An object that rose did so in the group that speaks for it now, and one that fell in the one that did."""
    both = _paired(before, now, ["id"]).dropna(subset="change")
    groups = [both["group"], both["previous_group"]]
    first, second = (
        own.where(both["change"].isin(["rose", "arrived"]), other) for own, other in (groups, groups[::-1])
    )
    causes = changes["cause"].mask(changes["cause"].isna() & changes["change"].isin(["arrived", "left"]), "groups")
    known = changes[["id", "group"]].assign(cause=causes)
    found = [
        both[["id"]].assign(group=own).merge(known, "left")["cause"].set_axis(both.index) for own in (first, second)
    ]
    cause = found[0].fillna(found[1])
    return both.assign(cause=cause.mask((cause == "groups") & both["change"].isin(["arrived", "left"])))


def changes(old: Version, new: Version) -> Tables:
    columns = ["group", "id", "label", "issn", "stratum", "score", "computed_stratum", "decided_by", "reason"]
    before, now = lined_up(old, new, STRATA, columns)
    both = _paired(before, now.reset_index(names="position"), ["group", "id"])
    moves = _with_causes(both, old, new)
    lists = [
        one_row_each(rows, own.manifest["options"].get("overall", "best")) for rows, own in ((before, old), (now, new))
    ]
    on_the_list = _on_the_list(lists[0], lists[1], moves)

    common = both.dropna(subset=["previous_stratum", "stratum"])
    parts = [part for _, part in common.groupby("group", dropna=False)]
    distance = sum(len(part) * kemeny_snell(part["previous_stratum"], part["stratum"]) for part in parts)
    anywhere = pd.concat([on_the_list, moves[moves["change"].isin(["rose", "fell"])]]).drop_duplicates("id")
    before, now = lined_up(old, new, WEIGHTS, ["group", "criterion", "weight"])
    weights = before.rename(columns={"weight": "previous_weight"}).merge(now, "outer", ["group", "criterion"])
    return {
        DRIFT: drift_row(
            old, anywhere, both["id"].nunique(), distance=distance / (len(common) or np.nan), agreement=np.nan
        ),
        CHANGES: moves[CHANGES.names],
        OBJECT_CHANGES: on_the_list[OBJECT_CHANGES.names],
        WEIGHT_CHANGES: weights.assign(shift=weights["weight"] - weights["previous_weight"]),
    }


def largest_first(moves: pd.DataFrame) -> pd.DataFrame:
    steps = (moves["stratum"] - moves["previous_stratum"]).abs()  # none for those that arrived or left
    moves = moves.assign(steps=steps, best=moves[["previous_stratum", "stratum"]].min(axis=1))
    return moves.sort_values(["steps", "best", "change"], ascending=[False, True, False], kind="stable")


def in_words(tables: Tables) -> list[Block]:
    drift, short = tables[DRIFT], shortened(tables[WEIGHT_CHANGES]["group"])
    moves, weights = renamed(tables[CHANGES], short), renamed(tables[WEIGHT_CHANGES], short)
    listed = tables[OBJECT_CHANGES] if len(tables[OBJECT_CHANGES]) else moves  # format 1 has no such table
    rose, fell = (listed["id"][listed["change"] == change].nunique() for change in ("rose", "fell"))
    distance = "".join(f" The Kemeny-Snell distance is {value:.4f}." for value in drift["distance"].dropna())
    where = " on the list, which has each object once" * (bool(short) and listed is not moves)
    anywhere = " That counts a move in any of an object's groups." * bool(where)
    shifts = weights.sort_values("shift", key=abs, ascending=False, kind="stable")
    shifts = shifts.assign(before=fixed(shifts["previous_weight"]), now=fixed(shifts["weight"]))
    moves = largest_first(moves.assign(object=names_of(moves), cause=causes_in_words(moves)))
    table = titled(moves, "object", "change", ("previous_stratum", "From"), ("stratum", "To"), "cause", "group")
    caption = "Each move within a group, the largest first." if short else "The largest moves come first."
    filters, keys = ("Change", "Cause", "Group", "From", "To"), ["id", "issn"]
    since, *causes = moves_and_causes(drift, listed)
    return [
        f"{since}{anywhere}",
        f"{counted(rose, 'object')} rose and {fell:,} fell{where}.{distance}",
        *causes,
        Search(table, caption, 20, "changes.parquet", filters, ("Change",), moves[keys], keys),
        Table(
            titled(shifts[~(shifts["shift"].abs() < _VISIBLE_SHIFT)], "criterion", "before", "now", "group"),
            "Weights that changed.",
            12,
        ),
    ]
