"""The stage that runs several methods on one table."""

from dataclasses import dataclass

from stratcore.errors import InputError
from stratcore.strata.criteria import Criteria
from stratcore.strata.method import METHODS
from stratcore.strata.options import CompareOptions, StrataOptions
from stratcore.strata.stages import Fitted, choose_method, fit_groups, normalize


@dataclass(frozen=True)
class Compared:
    criteria: Criteria
    options: CompareOptions
    by_method: dict[str, Fitted]
    skipped: dict[str, str]
    """Why each other method could not run."""


def compare(criteria: Criteria, options: CompareOptions) -> Compared:
    """Each method gets the options that it takes, and the number of strata that the first one chose."""
    compared, shared = Compared(criteria, options, {}, {}), dict(options.naming(criteria.names))
    if "examples" in options.methods and not options.examples:
        raise InputError("methods: examples needs known grades. Name them, as in --examples tier=A,B,C.")
    if options.examples:
        shared["strata"] = len(options.grades)
    for method in options.method_names():
        own = {"method": method}
        if METHODS[method].scaling == "range" and options.normalize == "zscore":
            own["normalize"] = "range"
        try:
            normalized = normalize(criteria, StrataOptions.among(shared | own))
            fitted = compared.by_method[method] = fit_groups(choose_method(normalized))
            shared["strata"] = fitted.fits[None].model.n_strata
        except InputError as error:
            compared.skipped[method] = str(error)
    if not compared.by_method:
        raise InputError(next(iter(compared.skipped.values())))
    return compared
