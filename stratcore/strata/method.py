"""What a method of stratification is, and the registry of those in `methods/`."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Literal

from stratcore.registry import Registry

if TYPE_CHECKING:
    from stratcore.compute import Floats
    from stratcore.strata.model import StrataModel
    from stratcore.strata.options import StrataOptions

BOUNDED = ("normalize", "min_weight", "max_weight")
"""The options of a method that learns weights."""


@dataclass(frozen=True)
class Method:
    name: str
    about: str
    """Completes "Each object was scored by ...", in the report, the help and the form."""
    weigh: "Callable[[StrataModel, StrataOptions, StrataModel | None], Floats] | None" = None
    """The weights for a model that has its scaling. The last argument is a fit to start from, in a bootstrap."""
    score: "Callable[[Floats, Floats], Floats] | None" = None
    """In place of weights: the scores of normalized objects, given the normalized objects of the fit."""
    cut: "Callable[[StrataModel, Floats], Floats] | None" = None
    """Falling boundaries for the fit's scores, where exact k-means does not make them."""
    options: tuple[str, ...] = ("normalize",)
    """Those that it takes, of the options that not every method does."""
    scaling: Literal["zscore", "range", "count"] = "zscore"
    """What `auto` means. A method that says range is defined for non-negative criteria only."""
    most_objects: float = inf
    most_bootstrapped: float = inf
    """Past this many objects, refits are too slow for a bootstrap that nobody asked for."""
    refit_by: str = ""
    """A quicker method with the same aim, for the sensitivity table."""
    why_fewer_strata: str = "the scores take no more distinct values"

    def __post_init__(self) -> None:
        if (self.weigh is None) == (self.score is None):
            raise TypeError(f"The method {self.name!r} needs either `weigh` or `score`.")


METHODS: Registry[Method] = Registry("method", "stratcore.strata.methods")
