"""What a method of stratification is, and the registry of those in `methods/`."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, Literal

from stratcore.registry import Registry

if TYPE_CHECKING:
    from stratcore.compute import Floats
    from stratcore.strata.model import Sample, StrataModel
    from stratcore.strata.options import StrataOptions

BOUNDED = ("normalize", "min_weight", "max_weight", "pillars")
"""The options of a method that learns weights."""
WEIGHTED = ("normalize", "weights", "pillars", "pillar_weights")
"""Those of one that is given them."""


@dataclass(frozen=True)
class Method:
    name: str
    about: str
    """Completes "Each object was scored by ...", in the report, the help and the form."""
    weigh: Callable[[StrataModel, StrataOptions, Sample], Floats] | None = None
    """The weights for a model that has its scaling."""
    score: Callable[[Floats, Floats, Any], Floats] | None = None
    """In place of a weighted sum: the scores of normalized objects, given those of the fit, and any weights."""
    cut: Callable[[StrataModel, Floats], Floats] | None = None
    """Falling boundaries for the fit's scores, where exact k-means does not make them."""
    fit_jointly: Callable[[list[Sample], list[str], StrataOptions], list[StrataModel]] | None = None
    """In place of those three: every group's weights and boundaries at once."""
    options: tuple[str, ...] = ("normalize",)
    """Those that it takes, of the options that not every method does."""
    scaling: Literal["zscore", "deskew", "range", "length", "count"] = "zscore"
    """What `auto` means. A method that says range is defined for non-negative criteria only."""
    needs_layers: bool = False
    """Whether its weights mean something only if the objects lie in layers."""
    most_objects: float = inf
    most_bootstrapped: float = inf
    """Past this many objects, refits are too slow for a bootstrap that nobody asked for."""
    refit_by: str = ""
    """A quicker method with the same aim, for the sensitivity table."""
    why_fewer_strata: str = "the scores take no more distinct values"

    def __post_init__(self) -> None:
        if not (self.weigh or self.score or self.fit_jointly):
            raise TypeError(f"The method {self.name!r} needs either `weigh`, `score` or `fit_jointly`.")


METHODS: Registry[Method] = Registry("method", "stratcore.strata.methods")
