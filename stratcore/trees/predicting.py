"""What a forest says of cases: the response that it expects, and the training cases that it draws on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from stratcore.compute import Floats, Ints, spans
from stratcore.dissimilarities.matrix import Variables
from stratcore.errors import InputError
from stratcore.trees.describing import described
from stratcore.trees.forest_model import ForestModel
from stratcore.trees.forests import CASES_AT_ONCE

NEAREST = 5


def _in_parts(model: ForestModel, values: Floats) -> Iterator[tuple[slice, sparse.csr_array]]:
    if not len(values):
        raise InputError("The table of new cases has no rows. Give at least one.")
    return ((part, model.mixes(values[part])) for part in spans(len(values), CASES_AT_ONCE))


def profiles(model: ForestModel, values: Floats, response: Variables | None, at: Ints) -> pd.DataFrame:
    """The weighted mean of each variable, or the time in each state. `at` are the training cases' rows."""
    if response is None:
        raise InputError("A forest of a supplied matrix knows no response to predict. It gives the nearest cases.")
    names, known = described(response)[0], described(response)[1][at]
    filled, present = np.nan_to_num(known), 1.0 * ~np.isnan(known)
    with np.errstate(invalid="ignore"):
        means = [(mixes @ filled) / (mixes @ present) for _, mixes in _in_parts(model, values)]
    return pd.DataFrame(np.vstack(means), columns=names)


def nearest(
    model: ForestModel, values: Floats, ids: pd.Index, known: pd.Index, are_known: bool = False
) -> pd.DataFrame:
    """Up to five rows for each case. If the cases `are_known`, they are the training cases, and none counts itself."""
    parts, by_id = [], known.astype("str").argsort().argsort()
    for part, mixes in _in_parts(model, values):
        asked, members, shares = (pairs := mixes.tocoo()).row + part.start, pairs.col, pairs.data
        order = np.lexsort((by_id[members], -shares.round(12), asked))
        order = order[asked[order] != members[order]] if are_known else order
        rank = np.arange(len(order)) - np.searchsorted(asked[order], asked[order]) + 1
        kept = order[rank <= NEAREST]
        table = {"id": ids[asked[kept]], "rank": rank[rank <= NEAREST], "neighbour": known[members[kept]]}
        parts.append(pd.DataFrame(table).assign(share=shares[kept]))
    return pd.concat(parts, ignore_index=True)
