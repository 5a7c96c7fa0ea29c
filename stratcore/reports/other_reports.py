"""The reports on a comparison, an experiment and an assignment."""

import pandas as pd

from stratcore.errors import counted
from stratcore.reports import strata_plots
from stratcore.reports.blocks import Picture, Report, Search, Section, Table, fixed, names_of
from stratcore.store.versions import Version


def compare_report(version: Version) -> Report:
    methods = version.table("methods")
    ran, skipped = methods[methods["reason"].isna()], methods.dropna(subset="reason")
    order = list(ran["method"])
    distances = (
        version.table("method_distances").pivot(index="method", columns="other", values="distance").loc[order, order]
    )
    long = version.table("method_strata")
    strata = pd.DataFrame(long["stratum"].to_numpy(float).reshape(len(order), -1).T, columns=order).astype("Int64")
    placed, closest = strata.dropna(), ran.nsmallest(1, "coherence").iloc[0]

    names = names_of(long.head(len(strata))).rename("Object")

    def details() -> list[Section]:
        coherence = version.table("coherence").pivot(index="criterion", columns="method", values="distance")[order]
        listing = pd.concat([names, strata], axis=1)
        return [
            (
                "Coherence with each criterion",
                [
                    Table(
                        coherence.apply(fixed).reset_index(names="Criterion"),
                        "Kemeny-Snell distance to the strata of the criterion alone.",
                    )
                ],
            ),
            ("Find an object", [Search(listing, "method_strata.parquet")]),
        ]

    return Report(
        "Comparison of methods",
        [
            (
                f"{counted(len(order), 'method')} stratified {counted(len(placed), 'object')}, "
                f"and all agree on {(placed.max(axis=1) == placed.min(axis=1)).sum():,} of them."
            ),
            (
                f"{closest['method']} lies closest to the single criteria, "
                f"at a mean distance of {closest['coherence']:.3f}."
            ),
            *[f"{counted(len(strata) - len(placed), 'object')} could not be placed."] * (len(placed) < len(strata)),
        ],
        [
            Table(
                pd.DataFrame(
                    {"Method": ran["method"], "Sizes, best first": ran["sizes"], "Coherence": fixed(ran["coherence"])}
                ),
                "Coherence is a distance: less is closer.",
            )
        ],
        details,
        (
            "Each method stratified the same table. Two stratifications were compared by the Kemeny-Snell "
            "distance, which is 0 when they are equal."
        ),
        Picture(
            "distances",
            lambda: strata_plots.distance_grid(distances),
            "Kemeny-Snell distances between the methods' strata.",
        ),
        [f"{row.method} did not run: {row.reason}" for row in skipped.itertuples()],
        lambda: names.drop(placed.index).to_frame().assign(Reason="a criterion is missing"),
    )


def experiment_report(version: Version) -> Report:
    accuracy = version.table("accuracy")
    means = accuracy.groupby("method")["accuracy"].agg(["mean", "min"]).sort_values("mean", ascending=False)
    return Report(
        "Experiment",
        [
            (
                f"Over {len(accuracy.drop_duplicates(['varied', 'step']))} settings, "
                f"{means.index[0]} was the most accurate: it put {means['mean'].iloc[0]:.1%} of objects in "
                "their true stratum."
            )
        ],
        [
            Table(
                pd.DataFrame(
                    {
                        "Method": means.index,
                        "Mean accuracy": fixed(means["mean"]),
                        "In its worst setting": fixed(means["min"]),
                    }
                )
            )
        ],
        list,
        "Tables came from Orlov and Mirkin's generator, with 300 objects, 5 equally weighted criteria, equal strata "
        "at 0.3, 0.5 and 0.8, thickness 0.05 and spread 1, one property varying at a time. All methods saw the same "
        f"{version.manifest['options']['draws']} draws of each setting.",
        Picture("accuracy", lambda: strata_plots.accuracy_curves(accuracy), "Mean accuracy with its 95% interval."),
    )


def assign_report(version: Version) -> Report:
    rows = version.table("assignments")
    target, model = ("leaf" if rows["leaf"].notna().any() else "stratum", version.manifest["inputs"][-1]["file"])
    listing = pd.DataFrame(
        {"Object": names_of(rows)} | {name.capitalize(): rows[name] for name in ("group", target, "score", "rule")}
    )
    listing, unplaced = listing.dropna(axis=1, how="all"), rows.dropna(subset="reason")
    return Report(
        "Assignment",
        [f"{rows[target].notna().sum():,} of {counted(len(rows), 'object')} were placed with {model}."],
        [Table(listing, most=15)],
        lambda: [("Find an object", [Search(listing, "assignments.parquet")])],
        f"The model stored as {model} was applied as it is. Nothing was refitted.",
        excluded=lambda: pd.DataFrame({"Object": names_of(unplaced), "Reason": unplaced["reason"]}),
    )
