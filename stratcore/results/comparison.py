"""A comparison of methods as a result: what `compare_methods` returns, its tables and its report."""

from typing import Any

import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import Picture, Report, Search, Section, Table, fixed, names_of, titled
from stratcore.results.kind import KINDS, Kind, Output
from stratcore.results.result import Result
from stratcore.results.schemas import CRITERION, ID, LABEL, METHOD, REASON, STRATUM
from stratcore.results.strata.result import Stratification
from stratcore.store.schema import REAL, TEXT, Schema
from stratcore.store.versions import Version
from stratcore.strata.coherence import distance_between
from stratcore.strata.comparison import Compared

METHOD_FITS = Schema(
    "methods",
    "A row for each method compared.",
    METHOD,
    ("sizes", TEXT, "Sizes of its strata, best first."),
    ("coherence", REAL, "Mean Kemeny-Snell distance to the strata of each criterion alone."),
    REASON,
)
METHOD_STRATA = Schema(
    "method_strata",
    "A row for each method and object.",
    METHOD,
    ID,
    LABEL,
    STRATUM,
    ("score", REAL, "The method's score."),
)
COHERENCE = Schema(
    "coherence",
    "A row for each method and criterion.",
    METHOD,
    CRITERION,
    ("weight", REAL, "The method's weight, if it has weights."),
    ("distance", REAL, "Kemeny-Snell distance to the strata of this criterion alone."),
)
METHOD_DISTANCES = Schema(
    "method_distances",
    "A row for each two methods.",
    METHOD,
    ("other", TEXT, "The other method."),
    ("distance", REAL, "Kemeny-Snell distance between their strata."),
)


class Comparison(Result):
    """One table by several methods. `fits` has each one's result, and `skipped` why each other could not run."""

    def __init__(self, compared: Compared) -> None:
        self._compared, self.skipped = compared, compared.skipped
        self.fits = {method: Stratification(fitted) for method, fitted in compared.by_method.items()}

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
        """The Kemeny-Snell distance between each two methods."""
        strata = [fitted.fits[None].strata for fitted in self._compared.by_method.values()]
        table = [[distance_between(one, other) for other in strata] for one in strata]
        return pd.DataFrame(table, list(self.fits), list(self.fits))

    def _summary(self) -> tuple[str, pd.DataFrame]:
        sizes = [", ".join(map(str, fit.boundaries["size"])) for fit in self.fits.values()]
        coherence = [fit.coherence for fit in self.fits.values()]
        table = pd.DataFrame({"sizes": sizes, "coherence": coherence}, list(self.fits))
        return f"Comparison of {counted(len(table), 'method')}", table

    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        return self._compared.options.in_effect(), {}

    def output(self) -> Output:
        objects, fits = self._compared.criteria.described()[["id", "label"]], self.fits.items()
        methods = pd.concat([self._summary()[1], pd.DataFrame({"reason": self.skipped})])
        weights = {name: pd.concat([fit.weights, fit.criterion_distances], axis=1) for name, fit in fits}
        tables = {
            METHOD_FITS: methods.reset_index(names="method"),
            METHOD_STRATA: (
                objects.assign(method=m, stratum=fit.strata.array, score=fit.scores.array) for m, fit in fits
            ),
            COHERENCE: pd.concat(weights, names=["method"]).reset_index(),
            METHOD_DISTANCES: self.distances.reset_index(names="method").melt("method", None, "other", "distance"),
        }
        return Output("compare", tables, [(None, f"{name}: {note}") for name, fit in fits for note in fit.notes])


def _report(version: Version) -> Report:
    from stratcore.reports.strata_plots import distance_grid

    methods, placements = version.table("methods"), version.table("method_strata")
    ran, skipped = methods[methods["reason"].isna()], methods.dropna(subset="reason")
    order, closest = list(ran["method"]), ran.nsmallest(1, "coherence").iloc[0]
    distances = version.table("method_distances").pivot(index="method", columns="other", values="distance")
    by_method = placements["stratum"].to_numpy(float).reshape(len(order), -1)
    strata = pd.DataFrame(by_method.T, columns=order).astype("Int64")
    placed, names = strata.dropna(), names_of(placements.head(len(strata))).rename("Object")
    agreed = (placed.max(axis=1) == placed.min(axis=1)).sum()
    finding = [
        f"{counted(len(order), 'method')} stratified {counted(len(placed), 'object')}, "
        f"and all agree on {agreed:,} of them.",
        f"{closest['method']} lies closest to the single criteria, at a mean distance of {closest['coherence']:.3f}.",
    ]
    if len(placed) < len(strata):
        finding.append(f"{counted(len(strata) - len(placed), 'object')} could not be placed.")

    def details() -> list[Section]:
        coherence = version.table("coherence").pivot(index="criterion", columns="method", values="distance")[order]
        caption = "Kemeny-Snell distance to the strata of the criterion alone."
        return [
            ("Coherence with each criterion", [Table(coherence.apply(fixed).reset_index(names="Criterion"), caption)]),
            ("Find an object", [Search(pd.concat([names, strata], axis=1), "method_strata.parquet")]),
        ]

    sizes = titled(ran.assign(coherence=fixed(ran["coherence"])), "method", ("sizes", "Sizes, best first"), "coherence")
    caption = "Kemeny-Snell distances between the methods' strata."
    return Report(
        "Comparison of methods",
        finding,
        [Table(sizes, "Coherence is a distance: less is closer.")],
        details,
        "Each method stratified the same table. Two stratifications were compared by the Kemeny-Snell "
        "distance, which is 0 when they are equal.",
        Picture("distances", lambda: distance_grid(distances.loc[order, order]), caption),
        [f"{row.method} did not run: {row.reason}" for row in skipped.itertuples()],
        lambda: names.drop(placed.index).to_frame().assign(Reason="a criterion is missing"),
    )


KINDS.add(
    Kind(
        "compare",
        (METHOD_FITS, METHOD_STRATA, COHERENCE, METHOD_DISTANCES),
        _report,
        change_tables=(),
        placements=(METHOD_STRATA, "stratum"),
    )
)
