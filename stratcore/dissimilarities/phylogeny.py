"""Places a response's features on the tips of a phylogeny."""

from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import TINY, Ints
from stratcore.errors import InputError, counted, listed

_MOST_LOST = 0.05  # of a sample


def tips_of(features: pd.Index, counts: Any, phylogeny: pd.DataFrame, notes: list[str]) -> Ints:
    """Each feature's node, or -1. Newick writes a space as _."""
    names, wanted = phylogeny["name"].dropna(), features.astype("str")
    nodes = dict(zip(names.tolist(), names.index.tolist(), strict=True))
    spelled = {name.replace(" ", "_"): node for name, node in reversed(nodes.items())}
    tips = np.array([nodes.get(name, spelled.get(name.replace(" ", "_"), -1)) for name in wanted.tolist()], np.int64)
    if (lacking := (tips < 0) & (counts.sum(axis=0) > 0)).any():
        lost = (counts @ lacking.astype(float) / np.maximum(counts.sum(axis=1), TINY)).max()
        found = f"The phylogeny lacks {counted(lacking.sum(), 'feature')}, which make up to {lost:.1%} of a sample"
        if lost > _MOST_LOST:
            raise InputError(
                f"{found}: {listed(wanted[lacking])}. Its tips are {listed(names, 3)}. Give their own tree."
            )
        notes.append(f"{found}. They were left out: {listed(wanted[lacking], 20)}.")
    if (children := (phylogeny["parent"].to_numpy() == 0).sum()) > 2:
        notes.append(
            f"The phylogeny has {children} branches at its root, as an unrooted one does. UniFrac depends on the root."
        )
    return tips
