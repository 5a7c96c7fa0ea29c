"""What a new version takes over from the previous one: strata for the margin, boundaries, and overrides."""

from contextlib import suppress

import pandas as pd

from stratcore.errors import InputError, listed, name_key
from stratcore.results.groups import later_names, renamed
from stratcore.results.strata.tables import OVERRIDES, STRATA
from stratcore.store.names import version_name
from stratcore.store.versions import DamagedError, History, Version
from stratcore.strata.options import LAST, StrataOptions
from stratcore.strata.standing import Standing
from stratcore.tables.decisions import EXCLUDED, WITHDRAWN
from stratcore.tables.issns import WHOLE_ISSN


def latest_strata(history: History) -> Version | None:
    """None if its manifest is damaged. The new version is then held, and its reviewer told."""
    with suppress(DamagedError):
        return latest if (latest := history.latest()) and latest.kind == "stratify" else None
    return None


def is_built_on(previous: Version, options: StrataOptions) -> bool:
    return bool(options.margin or options.boundaries == LAST or len(OVERRIDES.read(previous, ["id"])))


def _strata(previous: Version, keys: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """Overrides are taken out, or the margin would prolong one that has ended."""
    before = renamed(STRATA.read(previous, ["id", "group", "stratum", "computed_stratum", "decided_by"]), names)
    before["stratum"] = before["stratum"].mask(before["decided_by"] == "override", before["computed_stratum"])
    return keys.merge(before[["id", "group", "stratum"]].dropna(subset="stratum"), "left", ["id", "group"])


def _boundaries(previous: Version, criteria: list[str], options: StrataOptions, names: dict[str, str]) -> pd.DataFrame:
    models, then = previous.model(), StrataOptions.among(previous.manifest["options"])
    same = {
        "criteria": set(map(name_key, models[0]["model"]["criteria"])) == set(map(name_key, criteria)),
        "directions": set(map(name_key, then.minimize)) == set(map(name_key, options.minimize)),
        "method": then.method == options.method,
        "normalization": then.normalize == options.normalize,
        "number of strata": {entry["model"]["n_strata"] for entry in models} == {options.least_strata},
    }
    for what in (what for what, holds in same.items() if not holds):
        raise InputError(
            f"boundaries: the previous version differs in its {what}, so its boundaries mean nothing here. Set them "
            "anew for this run, or restore that option."
        )
    rows = [(entry["group"], boundary) for entry in models for boundary in entry["model"]["boundaries"]]
    return renamed(pd.DataFrame(rows, columns=["group", "boundary"]).astype({"group": "str"}), names)


def _carried(previous: Version, names: dict[str, str], n_strata: int) -> pd.DataFrame:
    """One that never found its object is not carried, so that a slip ends when it is mended."""
    rows = renamed(OVERRIDES.read(previous).dropna(subset="id"), names)
    decisions = (
        rows["stratum"].astype("Int64").astype("str").fillna(EXCLUDED).mask(rows["status"] == WITHDRAWN, WITHDRAWN)
    )
    issns = rows["object"].where(rows["object"].str.fullmatch(WHOLE_ISSN) & (rows["object"] != rows["id"]))
    known_as = {"object": rows["id"], "issn": issns, "title": rows["label"]}
    return rows[["group", "reason"]].assign(**known_as, decision=decisions, carried=True, n_strata=n_strata)


def _on_the_margin(strata: pd.DataFrame, title: str) -> list[str]:
    known = strata["stratum"].notna().groupby(strata["group"].fillna("")).any()
    if not known.any():
        raise InputError(
            f"margin: no object has the same ID and group as in {title}, so none could keep its place. "
            "Name them alike, or run once with no margin."
        )
    new = [f"It keeps no object in {listed(known.index[~known])}, which that version lacks."] * (not known.all())
    return [" ".join([f"The margin refers to {title}.", *new])]


def standing_on(
    previous: Version | None,
    keys: pd.DataFrame,
    criteria: list[str],
    options: StrataOptions,
    decisions: pd.DataFrame | None,
) -> tuple[Standing, list[str]]:
    """`keys` are the id and the group of each row, and `decisions` those of a file. Returns notes too."""
    decided = [] if decisions is None else [decisions.assign(carried=False, n_strata=0)]
    strata, boundaries, notes = None, None, []
    if previous is None:
        notes += ["There is no previous version, so the margin keeps nothing in place."] * bool(options.margin)
    elif previous.kind != "stratify":
        raise InputError(f"previous: {previous.path} holds a result of {previous.kind}, which has no strata.")
    elif is_built_on(previous, options):
        keys, count = keys.astype("str"), max(entry["model"]["n_strata"] for entry in previous.model())
        names, stored = later_names(previous, keys["group"]), previous.manifest
        title = f"{stored['name']}/{version_name(previous.number)}" if "name" in stored else "the previous result"
        if options.boundaries == LAST:
            boundaries = _boundaries(previous, criteria, options, names)
            notes.append(f"The boundaries are those of {title}.")
        if options.margin and count != options.least_strata:
            notes.append(f"The margin keeps nothing in place, since {title} has {count} strata.")
        elif options.margin:
            strata = _strata(previous, keys, names)
            notes += _on_the_margin(strata, title)
        if len(carried := _carried(previous, names, count)):
            decided.append(carried)
    return Standing(strata, boundaries, pd.concat(decided, ignore_index=True) if decided else None), notes
