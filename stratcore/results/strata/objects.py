"""The list: one row for each object, however many groups it is in."""

import numpy as np
import pandas as pd

from stratcore.frames import side_by_side
from stratcore.results.schemas import ID, ISSN, LABEL, REASON
from stratcore.store.schema import TEXT, WHOLE, Schema

OBJECTS = Schema(
    "objects",
    "A row for each ID, with one stratum by the rule `--overall`.",
    ID,
    LABEL,
    ISSN,
    ("stratum", WHOLE, "Its best stratum over its groups; or the worst, or the median, which leans to the better."),
    ("group", TEXT, "The group that gives it that stratum."),
    ("groups", WHOLE, "Groups in which it has a stratum."),
    REASON,
)


def deciding_rows(strata: pd.DataFrame, overall: str) -> tuple[np.ndarray, np.ndarray]:
    """For each ID in its first order, the position of the row that speaks for it, and its number of placed rows."""
    objects, placed = pd.factorize(strata["id"])[0], strata["stratum"].notna().to_numpy()
    sizes = np.bincount(objects)
    if len(sizes) == len(strata):
        return np.arange(len(strata)), placed.astype(int)
    counts, groups = np.bincount(objects, placed).astype(int), pd.factorize(strata["group"], sort=True)[0]
    stratum, score = (strata[key].to_numpy(float, na_value=np.nan) for key in ("stratum", "score"))
    order = np.lexsort([groups, -score, stratum, objects])
    last = np.maximum(counts - 1, 0)
    return order[np.cumsum(sizes) - sizes + {"best": 0, "median": last // 2, "worst": last}[overall]], counts


def in_each_group(strata: pd.DataFrame) -> pd.Series:
    """By ID, its strata in words."""
    placed = strata.dropna(subset="stratum").sort_values(["stratum", "group"])
    return side_by_side((placed["stratum"].astype("str") + " in " + placed["group"]).set_axis(placed["id"]), "; ")


def one_row_each(strata: pd.DataFrame, overall: str) -> pd.DataFrame:
    """With all the columns of the row that speaks for the object, and `groups`."""
    positions, counts = deciding_rows(strata, overall)
    return strata.iloc[positions].assign(groups=counts).reset_index(drop=True)
