"""A comparison of methods as a result: what `compare_methods` returns, its tables and its report."""

from typing import Any

import numpy as np
import pandas as pd

from stratcore.errors import counted
from stratcore.reports.blocks import Picture, Report, Search, Section, Table, fixed, names_of, titled
from stratcore.results import differences
from stratcore.results.kind import KINDS, Kind, Output
from stratcore.results.result import Result
from stratcore.results.schemas import CRITERION, ID, LABEL, METHOD, REASON, STRATUM
from stratcore.results.strata.result import Stratification
from stratcore.store.schema import REAL, TEXT, Schema
from stratcore.store.versions import Version
from stratcore.strata.coherence import distance_between, distance_by_object, strata_by_criterion
from stratcore.strata.comparison import Compared

METHOD_FITS = Schema(
    "methods",
    "A row for each method compared.",
    METHOD,
    ("sizes", TEXT, "Sizes of its strata, best first."),
    ("coherence", REAL, "Mean Kemeny-Snell distance to the strata of each criterion alone."),
    REASON,
    ("gap_error", REAL, "Standard error of its coherence less the least one, paired by object."),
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
        strata = self.strata.dropna().to_numpy(np.int64).T  # in the input's order, since each fit has its own
        table = [[distance_between(one, other) for other in strata] for one in strata]
        return pd.DataFrame(table, list(self.fits), list(self.fits))

    def _gap_errors(self) -> pd.Series:
        """Coherence is a mean over pairs, so its error is twice that of a mean over the objects."""
        parts = {}
        for method, fitted in self._compared.by_method.items():
            fit = fitted.fits[None]
            alone = strata_by_criterion(fit.model.normalized(), fit.model.n_strata)
            parts[method] = sum(distance_by_object(fit.strata, own) for own in alone)[np.argsort(fit.positions)]  # type: ignore[index]
        table = pd.DataFrame(parts) / len(self._compared.criteria.names)
        return 2 * table.sub(table[min(self.fits, key=lambda name: self.fits[name].coherence)], axis=0).sem()

    def _summary(self) -> tuple[str, pd.DataFrame]:
        sizes = [", ".join(map(str, fit.boundaries["size"])) for fit in self.fits.values()]
        coherence = [fit.coherence for fit in self.fits.values()]
        table = pd.DataFrame({"sizes": sizes, "coherence": coherence}, list(self.fits))
        return f"Comparison of {counted(len(table), 'method')}", table

    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        return self._compared.options.in_effect(), {}

    def output(self) -> Output:
        objects, fits = self._compared.criteria.described()[["id", "label"]], self.fits.items()
        methods = pd.concat([self._summary()[1], pd.DataFrame({"reason": self.skipped})]).assign(
            gap_error=self._gap_errors()
        )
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


def _beside_the_first(placed: pd.DataFrame) -> tuple[pd.Series, str]:
    """The objects that each method places otherwise, and a sentence on them."""
    first, moved = placed.columns[0], placed.ne(placed.iloc[:, 0], axis=0).sum()
    words = moved.map(lambda count: f"{count:,} ({count / len(placed):.0%})")
    if not (others := moved.drop(first).sort_values(kind="stable")).any():
        return words, ""
    most, least = (others.index[others == count] for count in (others.max(), others.min()))
    said = f"The strata of {first} differ most from those of {differences.some_of(most)}, in {words[most[0]]}"
    if not others.min():
        return words, f"{said}, and not at all from those of {differences.some_of(least)}."
    return words, said + f", and least from {differences.some_of(least)}, in {words[least[0]]}" * (
        len(most) < len(others)
    ) + "."


def _on_coherence(gaps: pd.DataFrame, least: float) -> list[str]:
    if len(gaps) < 2 or gaps["low"].isna().all():  # format 1 has no errors
        return []
    tied = gaps.index[~gaps["is_clear"]]
    others = f", with {differences.some_of(tied[1:])} within noise of it" * (len(tied) > 1)
    return [
        f"The closest to the single criteria is {tied[0]}, at a distance of {least:.3f}{others}.",
        *differences.the_rest(gaps, ".3f"),
    ]


def _report(version: Version) -> Report:
    from stratcore.reports.strata_plots import disagreement_grid

    methods, placements = METHOD_FITS.read(version), version.table("method_strata")
    ran, skipped = methods[methods["reason"].isna()].set_index("method"), methods.dropna(subset="reason")
    order, by_method = list(ran.index), placements["stratum"].to_numpy(float).reshape(len(ran), -1)
    strata = pd.DataFrame(by_method.T, columns=order).astype("Int64")
    placed, names = strata.dropna().astype(int), names_of(placements.head(len(strata))).rename("Object")
    spans = (placed.max(axis=1) - placed.min(axis=1)).reindex(strata.index).astype("Int64").rename("Strata apart")
    gaps = differences.intervals(ran["coherence"] - ran["coherence"].min(), ran["gap_error"], len(placed) - 1)
    (moved, beside), coherent = _beside_the_first(placed), _on_coherence(gaps, ran["coherence"].min())
    agreed = f"{counted(len(order), 'method')} stratified {counted(len(placed), 'object')}"
    agreed += f", and all agree on {(spans == 0).sum():,} of them."
    context = (
        [*coherent[1:], "Coherence says how much a method follows the criteria, not that it is right."]
        if coherent
        else []
    )
    context += [f"{counted(len(strata) - len(placed), 'object')} could not be placed."] * (len(placed) < len(strata))

    def details() -> list[Section]:
        coherence = version.table("coherence").pivot(index="criterion", columns="method", values="distance")[order]
        caption = "Kemeny-Snell distance to the strata of the criterion alone."
        objects = pd.concat([names, spans, strata], axis=1).sort_values(spans.name, ascending=False, kind="stable")
        about = "Each object's stratum by each method, the most disputed first."
        return [
            ("Find an object", [Search(objects, about, stored_as="method_strata.parquet", filters=[str(spans.name)])]),
            ("Coherence with each criterion", [Table(coherence.apply(fixed).reset_index(names="Criterion"), caption)]),
        ]

    table = ran.assign(
        moved=moved, coherence=fixed(ran["coherence"]), gap=differences.as_text(gaps, ".3f")
    ).reset_index()
    columns = ("sizes", "Sizes, best first"), ("moved", f"Placed otherwise than by {order[0]}"), "coherence"
    shares = pd.DataFrame({name: placed.ne(placed[name], axis=0).mean() for name in order})
    return Report(
        "Comparison of methods",
        list(filter(None, [agreed, beside, *coherent[:1]])),
        [
            Table(
                titled(table, "method", *columns, ("gap", "Above the least, 95% interval")),
                "Coherence is a distance: less is closer.",
            )
        ],
        details,
        "Each method stratified the same table. Coherence is the mean Kemeny-Snell distance to the strata of each "
        "criterion alone. Its intervals treat the objects as a sample and the strata as given, are paired by object, "
        "and hold together (Bonferroni).",
        Picture(
            "disagreement",
            lambda: disagreement_grid(shares),
            "Percent of the objects that two methods place differently.",
        ),
        [f"{row.method} did not run: {row.reason}" for row in skipped.itertuples()],
        lambda: names.drop(placed.index).to_frame().assign(Reason="it lacks a criterion, or is excluded"),
        context=context,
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
