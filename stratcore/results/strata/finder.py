"""The report's list of every object, each of which opens to its explanation."""

import numpy as np
import pandas as pd

from stratcore.reports.blocks import Field, Grid, Line, Listed, Neighbours, Search, names_of, titled
from stratcore.reports.searchable import rows_on_a_page
from stratcore.results.changes import causes_in_words
from stratcore.results.groups import renamed
from stratcore.results.schemas import DRIFT
from stratcore.results.strata.findings import remarks
from stratcore.results.strata.inputs import ingested_criteria, stored_models
from stratcore.results.strata.movement import CHANGES
from stratcore.results.strata.objects import in_each_group, one_row_each
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import Version
from stratcore.strata.criteria import Criteria
from stratcore.strata.interpretation import better_side, edge_values, normalized_and_weights
from stratcore.strata.model import StrataModel
from stratcore.strata.options import StrataOptions

_MOST_VALUES = 400_000  # objects times criteria, so that every object has room before every criterion has
_FEWEST_CRITERIA, _MOST_CRITERIA = 3, 40
_PARTS = "median", "weight", "adds", "more", "less", "keeps"
_GOAL = "above", "bar", "boundary"


def _decimals(rows: pd.DataFrame) -> int:
    """Enough for scores of any size."""
    return int(np.clip(3 - np.floor(np.log10(rows["score"].abs().median() or 1)), 4, 20))


def _anatomy(
    model: StrataModel, values: np.ndarray, scores: np.ndarray, previous: np.ndarray, decimals: int
) -> dict[str, np.ndarray]:
    """The `_PARTS`, with a row for each criterion, and the `_GOAL`: the stratum above and the score that it takes."""
    strata, none = model.strata(scores, previous), np.full((1, len(scores)), np.nan)
    bars = np.vstack([none, model.boundaries[:, None] + model.handicaps(previous), none])
    upper, lower = (bars[at, np.arange(len(scores))] for at in (strata - 1, strata))
    boundary = np.append(np.nan, model.boundaries)[strata - 1]
    normalized, weights = normalized_and_weights(model, values)
    (lifts, beyond), side = edge_values(model, normalized, weights, upper - scores), better_side(model, weights)
    return {
        "median": np.median(model.scaling.reference, axis=1, keepdims=True),
        "weight": (100 * weights).round(1),
        "adds": (weights * normalized).round(decimals - 1) + 0.0,
        "more": np.where(~beyond & (side > 0), lifts, np.nan),
        "less": np.where(~beyond & (side < 0), lifts, np.nan),
        "keeps": edge_values(model, normalized, weights, lower - scores)[0],
        "above": np.where(strata > 1, strata - 1, np.nan),
        "bar": np.ceil(upper * 10.0**decimals - 1e-6) / 10.0**decimals,
        "boundary": np.where(boundary != upper, boundary, np.nan).round(decimals),
    }


def _numbers(version: Version, criteria: Criteria, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """For the `rows`, under their positions in the input. Also returns the criteria that there is room for."""
    models, before = stored_models(version, criteria), criteria.standing.previous_strata
    previous = np.zeros(len(criteria), int) if before is None else before["stratum"].to_numpy(int, na_value=0)
    weights = [np.abs(model.weights) for model in models.values() if model.weights is not None]
    room = np.clip(_MOST_VALUES // len(rows), _FEWEST_CRITERIA, _MOST_CRITERIA)
    shown = np.sort(np.argsort(-sum(weights, np.zeros(len(criteria.names))), kind="stable")[:room]).tolist()
    found: dict[str, np.ndarray] = {part: np.full((len(shown), len(rows)), np.nan) for part in _PARTS}
    found |= {part: np.full(len(rows), np.nan) for part in _GOAL}
    scores, places = rows["score"].to_numpy(), np.full(len(criteria), -1)
    places[rows.index] = np.where(np.isnan(scores), -1, np.arange(len(rows)))
    for group, model in models.items():
        own = (everyone := criteria.by_group[group])[places[everyone] >= 0]
        for part, values in _anatomy(
            model, criteria.values[:, own], scores[places[own]], previous[own], _decimals(rows)
        ).items():
            found[part][..., places[own]] = values[shown] if part in _PARTS else values
    columns = {f"{part} {j}": found[part][at] for part in _PARTS for at, j in enumerate(shown)}
    return pd.DataFrame(columns | {part: found[part] for part in _GOAL}, rows.index), shown


def _moves(version: Version, rows: pd.DataFrame, short: dict[str, str]) -> pd.Series:
    moves = renamed(CHANGES.read(version), short).query("change != 'left'")
    words = "it " + moves["change"] + (" from stratum " + moves["previous_stratum"].astype("str")).fillna("")
    words += (". The cause: " + causes_in_words(moves).where(moves["change"] != "arrived")).fillna("")
    return rows[["group", "id"]].merge(moves[["group", "id"]].assign(move=words), "left")["move"].set_axis(rows.index)


def _opens(
    names: list[str], shown: list[int], overall: str, is_grouped: bool
) -> list[Line | Listed | Grid | Neighbours]:
    def field(part: str, j: int | None = None) -> Field:
        return Field(part if j is None else f"{part} {j}")

    lifts: list[Line] = [
        [f"{names[j]} of ", field(side, j), f" or {side} (now ", field(now, j), ")"]
        for j in shown
        for side in ("more", "less")
        for now in ("value", "gap")
    ]
    values: list[list[Line]] = [
        [
            [names[j]],
            *([field(part, j), *["%"] * (part == "weight")] for part in ("value", "median", "weight", "adds", "keeps")),
        ]
        for j in shown
    ]
    within = [" in ", field("group")] * is_grouped
    standing = ["Its score of ", field("score"), " ranks ", field("rank"), " of ", field("among"), *within, "."]
    return [
        standing,
        [field("remark")],
        ["On the list it has stratum ", field("overall"), f", the {overall} of: ", field("everywhere"), "."],
        ["Since the last version ", field("move"), "."],
        Listed(
            ["Stratum ", field("above"), " takes a score of ", field("bar"), ". Any one of these would lift it there:"],
            lifts,
        ),
        ["The boundary itself is at ", field("boundary"), ". The margin favours the stratum that it had last time."],
        ["No one value that any object has would lift it to stratum ", field("out of reach"), "."],
        Grid(["Criterion", "Value", "Median", "Weight", "Adds", "Stays until"], values),
        [
            "It keeps stratum ",
            field("at risk"),
            " until one value passes the last column. Where that is blank, no value of that criterion would move it.",
        ],
        ["It got this stratum in ", field("draws"), "% of the bootstrap draws."],
        Neighbours(
            "rank", "group", {"name": "It and its neighbours", "rank": "Rank", "stratum": "Stratum", "score": "Score"}
        ),
        ["Its ID is ", field("id"), ", and its ISSN ", field("issn"), "."],
        ["Its ID is ", field("bare id"), "."],
    ]


def finder(version: Version, strata: pd.DataFrame, short: dict[str, str], options: StrataOptions) -> Search:
    """`strata` has the groups' `short` names."""
    order = strata[["stratum", "rank"]].fillna(len(strata)).to_numpy(int) @ [len(strata) + 1, 1]
    rows = strata.iloc[np.argsort(order, kind="stable")[: rows_on_a_page(len(strata))]]
    ingested, rows = read_inputs(version), rows.assign(name=names_of(rows))
    criteria = ingested_criteria(ingested)
    more, shown = _numbers(version, criteria, rows)
    values = ingested.frame("input", [criteria.names[j] for j in shown]).iloc[rows.index]
    # No value outweighs an override.
    more.loc[rows["decided_by"] == "override", more.filter(regex="^(more|less|keeps|above|boundary)").columns] = np.nan
    more[[f"value {j}" for j in shown]] = values.to_numpy(float)
    for j in shown:  # a gap must not hide the line on what would fill it
        gaps = more[f"value {j}"].isna() & more[[f"more {j}", f"less {j}"]].notna().any(axis=1)
        more[f"gap {j}"] = pd.Series("missing", more.index, "str").where(gaps)
    lifting = more.filter(regex="^(more|less) ").notna().any(axis=1) | more.filter(like="weight").isna().all(axis=1)
    listed = (one_row_each(strata, options.overall).query("groups > 1") if short else strata.head(0)).set_index("id")
    more = more.assign(
        **rows[["name", "id", "stratum", "rank", "group", "issn"]],
        score=rows["score"].round(_decimals(rows)),
        among=rows["group"].fillna("").map(strata["group"][strata["rank"].notna()].fillna("").value_counts()),
        remark=remarks(rows, options.missing),
        overall=rows["id"].map(listed["stratum"]),
        everywhere=rows["id"].map(in_each_group(strata)) if len(listed) else None,
        move=_moves(version, rows, short),
        draws=(100 * rows["draw_share"]).round().where(rows["decided_by"] != "override"),
    )
    more["out of reach"] = more["above"].where(~lifting & (len(shown) == len(criteria.names)))
    more["at risk"] = rows["stratum"].where(more.filter(like="keeps").notna().any(axis=1))
    more["bare id"] = rows["id"].where(rows["issn"].isna() & rows["label"].notna())
    rows = rows.assign(id=rows["id"].where(rows["label"].notna()), score=more["score"])
    columns = "name", "stratum", "group", "rank", "score", "quartile", "probability", ("id", "ID")
    caption = "Search by title, ID or ISSN, and open a name to see why it stands there."
    caption += " One that is no longer in the input is under What moved." * bool(DRIFT.read(version)["left"].any())
    if len(shown) < len(criteria.names):
        caption += (
            f" Only the {len(shown)} weightiest criteria are shown; stratcore explain has all {len(criteria.names)}."
        )
    return Search(
        titled(rows, *columns),
        caption,
        stored_as="strata.parquet",
        filters=("Stratum", "Group", "Quartile"),
        minor=("Score", "Quartile", "Probability", "ID"),
        unlisted=more,
        also_found_by=["issn"],
        opens=_opens(criteria.names, shown, options.overall, bool(short)),
        exact=["Score"],
        total=len(strata),
    )
