"""One object's case, for an appeal: its values, its distance from each boundary, its neighbours and its history."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from stratcore.errors import InputError, listed, suggestion
from stratcore.frames import folded
from stratcore.results.groups import is_grouped_by_file, later_names, renamed
from stratcore.results.strata import tables
from stratcore.results.strata.inputs import ingested_criteria, stored_models
from stratcore.results.strata.movement import CHANGES
from stratcore.store.inputs import read_inputs
from stratcore.store.names import version_name
from stratcore.store.versions import Version, open_version
from stratcore.strata.interpretation import better_side, edge_values, normalized_and_weights
from stratcore.strata.model import StrataModel
from stratcore.strata.naming import ids_named
from stratcore.tables.group_names import group_named, shortened

_NEIGHBOURS = 3  # on each side
_MOST_VERSIONS = 12


@dataclass(frozen=True)
class Case:
    """Every table has the group, and the object's rows alone."""

    places: pd.DataFrame
    """As in the table strata, with `among`, the number of objects that have a rank."""
    values: pd.DataFrame
    """Each criterion's `value`, `median` in the group, `weight` and `contribution`."""
    edges: pd.DataFrame
    """For each stratum but the last: the `score` that it takes, and the value of each criterion that alone gives it.

    `beyond_all` marks a value that is better than any object's."""
    neighbours: pd.DataFrame
    history: pd.DataFrame
    """Oldest first: the `stratum`, `score`, `rank` and any `change` and `cause` in each version, then the values."""
    overrides: pd.DataFrame


def last_with(version: Version, wanted: str) -> Version:
    """The editor of a journal that has been dropped is the likeliest to ask."""
    if version.kind != "stratify":
        raise InputError(f"{version.path} was made by {version.kind}, and only strata are explained. Try export.")
    for each in islice(_lineage(version), _MOST_VERSIONS):
        if len(ids_named(pd.Series([wanted.strip()], dtype="str"), tables.STRATA.read(each, ["id", "label", "issn"]))):
            return each
    return version


def find_object(strata: pd.DataFrame, wanted: str) -> str:
    """By its ID, an ISSN or its title."""
    ids = ids_named(pd.Series([wanted.strip()], dtype="str"), strata)
    if len(ids) == 1:
        return str(ids.iloc[0])
    objects = strata.drop_duplicates("id").set_index("id")
    names = objects["label"].fillna(objects.index.to_series())
    if len(ids):
        raise InputError(f"{wanted!r} names several objects. Give one of the IDs {listed(ids, 10)}.")
    near = names[folded(names).str.contains(folded(pd.Series([wanted]))[0], regex=False)]
    near = near.sort_values(key=lambda own: own.str.len(), kind="stable")
    hint = f"These hold those words: {listed(near, 8)}." if len(near) else suggestion(wanted, names)
    raise InputError(f"No object has the ID, ISSN or title {wanted!r}. {hint}")


def _anatomy(model: StrataModel, values: np.ndarray, score: float, previous: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    bars = model.boundaries + model.handicaps(np.array([previous]))[:, 0]
    normalized, weights = normalized_and_weights(model, values[:, None])
    needed, beyond = edge_values(model, normalized.repeat(len(bars), axis=1), weights, bars - score)
    parts = {"criterion": model.criteria, "value": values, "median": np.median(model.scaling.reference, axis=1)}
    parts |= {"weight": weights[:, 0], "contribution": (weights * normalized)[:, 0]}
    edges = {
        "stratum": np.tile(np.arange(len(bars)) + 1, len(values)),
        "score": np.tile(bars, len(values)),
        "criterion": np.repeat(model.criteria, len(bars)),
        "value": needed.ravel(),
        "beyond_all": beyond.ravel(),
        "has_margin": bool(model.margin),
    }
    return pd.DataFrame(parts).assign(less_is_better=better_side(model, weights)[:, 0] < 0), pd.DataFrame(edges)


def _lineage(version: Version) -> Iterator[Version]:
    """This version, the one that was latest before it, and so on, until one has been pruned."""
    with suppress(InputError):
        while True:
            yield version
            if (drift := version.table("drift")).empty:
                return
            version = open_version(version.path.parent / version_name(int(drift["previous_version"].iloc[0])))


def _in_version(version: Version, key: str, groups: pd.Series) -> pd.DataFrame:
    strata, ingested = tables.read_strata(version), read_inputs(version)
    own = strata[(strata["id"] == key)].sort_values("stratum").drop_duplicates("group")
    moves = CHANGES.read(version)[["group", "id", "change", "previous_stratum", "cause"]]
    rows = own[["group", "id", "stratum", "score", "rank", "decided_by"]].merge(moves, "left").drop(columns="id")
    values = ingested.frame("input", ingested.facts.columns["criteria"]).iloc[own.index].reset_index(drop=True)
    rows = rows.assign(version=version.manifest.get("version", 0), created=version.manifest["created"][:10])
    return renamed(rows.join(values.add_prefix("value: ")), later_names(version, groups))


def _around(rows: pd.DataFrame, position: int) -> pd.DataFrame:
    ranked = rows.dropna(subset="rank").sort_values(["rank", "id"])
    at = ranked.index.get_loc(position)
    return ranked.iloc[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]


def case_of(version: Version, wanted: str, group: str = "") -> tuple[Case, pd.DataFrame]:
    """Also returns all of the object's rows, whatever the `group`."""
    strata = tables.read_strata(version)
    key, short = find_object(strata, wanted), shortened(strata["group"])
    everywhere = strata[strata["id"] == key].sort_values(["stratum", "score"], ascending=[True, False])
    places = everywhere = everywhere.drop_duplicates("group")
    if group:
        named = group_named(group, places["group"].dropna(), is_grouped_by_file(version))
        if (places := places[places["group"] == named]).empty:
            own = listed(renamed(everywhere, short)["group"].dropna(), 10) or "none"
            raise InputError(f"group: that object is not in {group!r}. Its groups are: {own}.")

    criteria = ingested_criteria(read_inputs(version))
    models, before = stored_models(version, criteria), criteria.standing.previous_strata
    values, edges, neighbours = [pd.DataFrame(columns=["group"])], [pd.DataFrame(columns=["group"])], [strata.head(0)]
    for position, place in places.dropna(subset="score").iterrows():
        name = None if pd.isna(place["group"]) else place["group"]
        previous = 0 if before is None else int(before["stratum"].fillna(0).iloc[position])
        anatomy = _anatomy(models[name], criteria.values[:, position], place["score"], previous)
        for parts, part in zip((values, edges), anatomy, strict=True):
            parts.append(part.assign(group=name))
        neighbours.append(_around(strata.iloc[criteria.by_group[name]], position))
    among = strata.groupby(strata["group"].fillna(""))["rank"].transform("count")
    history = [_in_version(each, key, strata["group"]) for each in islice(_lineage(version), _MOST_VERSIONS)]
    history = [own[own["group"].isin(places["group"])] if group else own for own in history]
    overrides = tables.OVERRIDES.read(version)
    found = [
        [places.assign(among=among)],
        values[1:] or values,
        edges[1:] or edges,
        neighbours,
        history[::-1],
        [overrides[overrides["id"] == key]],
    ]
    frames = (renamed(pd.concat(parts, ignore_index=True).astype({"group": "str"}), short) for parts in found)
    return Case(*frames), renamed(everywhere, short)
