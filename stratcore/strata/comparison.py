"""Every method on one table."""

from dataclasses import dataclass
from typing import Any, get_args

import pandas as pd

from stratcore.errors import InputError
from stratcore.options import Method, StrataOptions
from stratcore.strata.coherence import distance_between
from stratcore.strata.objects import Objects
from stratcore.strata.result import Stratification, fit_objects

METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(repr=False)
class Comparison:
    fits: dict[str, Stratification]
    skipped: dict[str, str]
    """Why each other method could not run."""

    @property
    def strata(self) -> pd.DataFrame:
        """A column for each method."""
        return pd.DataFrame({method: fit.strata for method, fit in self.fits.items()})

    @property
    def coherence(self) -> pd.DataFrame:
        """The distance from each method (rows) to each criterion alone (columns)."""
        return pd.DataFrame({method: fit.criterion_distances for method, fit in self.fits.items()}).T

    @property
    def distances(self) -> pd.DataFrame:
        strata = [fit.placed_strata for fit in self.fits.values()]
        table = [[distance_between(a, b) for b in strata] for a in strata]
        return pd.DataFrame(table, list(self.fits), list(self.fits))


def options_for(method: Method, options: StrataOptions) -> StrataOptions:
    """Shared options, less those that this method does not take."""
    own = options.model_copy(update={"method": method})
    update: dict[str, Any] = {} if method == "fixed" else {"weights": {}}
    if not own.learns_weights:
        update |= {"min_weight": {}, "max_weight": {}}
    if own.needs_non_negative and own.normalize == "zscore":
        update["normalize"] = "range"
    return own.model_copy(update=update)


def compare_objects(objects: Objects, options: StrataOptions, methods: list[Method]) -> Comparison:
    comparison = Comparison({}, {})
    for method in methods or METHODS:
        try:
            fit = comparison.fits[method] = fit_objects(objects, options_for(method, options))
        except InputError as error:
            comparison.skipped[method] = str(error)
        else:
            options = options.model_copy(update={"strata": fit.model.n_strata})
    if not comparison.fits:
        raise InputError(next(iter(comparison.skipped.values())))
    return comparison


def compare_methods(
    frame: pd.DataFrame, n_strata: int | str = 3, *, methods: list[Method] | None = None, **options: Any
) -> Comparison:
    """Stratify the frame by each of `methods`, or by all. `options` are those of `stratify`."""
    if unknown := set(methods or []) - set(METHODS):
        raise InputError(f"methods: {sorted(unknown)} are not among {list(METHODS)}.")
    weights = StrataOptions.checked(method="fixed", weights=options.pop("weights", {})).weights
    shared = StrataOptions.checked(**{"strata": n_strata, **options}).model_copy(update={"weights": weights})
    return compare_objects(Objects.of(frame), shared, methods or [])
