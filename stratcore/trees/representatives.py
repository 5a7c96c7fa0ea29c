"""A few sequences that stand for each leaf (Gabadinho and Ritschard 2013), and its time in each state."""

from itertools import groupby

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.trees.cases import Cases
from stratcore.trees.describing import described
from stratcore.trees.vector_geometry import group_means

_RADIUS, _COVERAGE = 0.1, 0.25  # of the greatest dissimilarity; of a leaf
_SAMPLED, _MOST = 1_000, 10


def _chosen(distances: Floats, weights: Floats, radius: float) -> list[tuple[int, float]]:
    """The densest sequences that are not each other's neighbours, each with the share that it newly covers."""
    near = (distances < radius) | (distances == 0)
    chosen: list[tuple[int, float]] = []
    covered, shares = np.zeros(len(weights), bool), weights / weights.sum()
    for case in np.argsort(-(near @ shares).round(12), kind="stable").tolist():
        if all(distances[case, other] > radius for other, _ in chosen):
            chosen.append((case, float(shares[near[case] & ~covered].sum())))
            covered |= near[case]
            if shares[covered].sum() >= _COVERAGE or len(chosen) == _MOST:
                break
    return chosen


def representatives(cases: Cases, leaf_number: Ints) -> pd.DataFrame:
    response, rows = cases.dissimilarity.variables, []
    if response and response.kind == "states":
        radius = _RADIUS * np.sqrt(cases.geometry.squared_block(cases.sample(_SAMPLED)).max())
        by_id = np.argsort(cases.id_rank)
        for leaf, own in pd.Series(by_id).groupby(leaf_number[by_id]):
            members = own.to_numpy()[:: -(-len(own) // _SAMPLED)]
            distances = np.sqrt(cases.geometry.squared_block(members))
            for rank, (case, share) in enumerate(_chosen(distances, cases.weights[members], radius), start=1):
                codes = response.values[cases.at[members[case]]]
                spells = [f"({response.states[code]},{len(list(run))})" for code, run in groupby(codes[codes >= 0])]
                rows.append((leaf, rank, cases.ids[members[case]], "-".join(spells), share))
    return pd.DataFrame(rows, columns=["leaf", "rank", "id", "sequence", "coverage"])


def state_times(cases: Cases, leaf_number: Ints) -> pd.DataFrame:
    """A row for each leaf, and a column for each state."""
    response = cases.dissimilarity.variables
    if not response or response.kind != "states":
        return pd.DataFrame()
    states, spent, _ = described(response)
    means = group_means(spent, cases.at, cases.weights, leaf_number - 1, int(leaf_number.max()))[0]
    return pd.DataFrame(means, pd.RangeIndex(1, len(means) + 1, name="leaf"), pd.Index(states, name="state"))
