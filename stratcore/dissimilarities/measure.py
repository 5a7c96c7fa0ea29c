"""What a measure of dissimilarity is, and the registry of those in `measures/`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from stratcore.registry import Registry

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from stratcore.compute import Floats
    from stratcore.dissimilarities.options import MeasureOptions

Tile = Callable[[slice, slice], "Floats"]
"""Computes the dissimilarities from some cases (rows) to others (columns)."""


@dataclass(frozen=True)
class Checked:
    """A response as a measure gets it."""

    ids: pd.Index
    values: Any
    """A row for each case: numbers; positions in `states`, with -1 for none; or mixed columns on a unit scale."""
    options: MeasureOptions
    states: Sequence[str] = ()
    costs: Floats | None = None
    """The user's costs of substitution among the states."""
    case_weights: Floats | None = None
    tree: tuple[np.ndarray, np.ndarray, Floats] | None = None
    """Of a phylogeny: each column's node, and each node's parent and length. A parent comes before its children."""

    @property
    def weights(self) -> Floats:
        """How much each case counts, where the measure is estimated from all of them."""
        import numpy as np

        return np.ones(len(self.ids)) if self.case_weights is None else self.case_weights


@dataclass(frozen=True)
class Measure:
    name: str
    about: str
    """Completes "A tree was grown on ...", in the report, the help and the form."""
    reads: Literal["abundances", "numbers", "series", "states", "mixed"]
    tiler: Callable[[Checked], Tile] | None = None
    """Without one, the measure is Euclidean on its `points`, and a tree needs no matrix."""
    points: Callable[[Floats, MeasureOptions], Floats] | None = None
    """The numbers as the measure sees them."""
    options: tuple[str, ...] = ("transform",)
    allows_missing: bool = False
    by_columns: bool = False
    """Whether two cases' dissimilarity depends on the other cases, as through a column's total or range."""
    compares: Literal["amounts", "shares", "presence"] = "amounts"
    """What of abundances it responds to. Leaves and splits are described by the same."""
    takes_sparse: bool = False
    """Whether its numbers may come as a sparse array."""
    norms: tuple[str, ...] = ()
    """The values of `norm` that it takes, its usual one first."""

    def __post_init__(self) -> None:
        if not (self.tiler or self.points):
            raise TypeError(f"The measure {self.name!r} needs a `tiler` or `points`.")


MEASURES: Registry[Measure] = Registry("measure", "stratcore.dissimilarities.measures")
