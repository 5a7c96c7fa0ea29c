"""A stratification's output tables, and their rows."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.reports.blocks import titled
from stratcore.results.kind import Output
from stratcore.results.schemas import CRITERION, GROUP, ID, ISSN, LABEL, MISSING, REASON, STRATUM
from stratcore.results.strata.objects import OBJECTS, one_row_each
from stratcore.store.schema import FLAG, REAL, TEXT, WHOLE, Schema
from stratcore.store.versions import Version
from stratcore.strata import interpretation
from stratcore.strata.fitting import PROVEN_GAP, Fit
from stratcore.strata.layers import are_layered
from stratcore.strata.stages import ALL_EXCLUDED, Fitted

STRATA = Schema(
    "strata",
    "A row for each object of the input, in its order.",
    ID,
    ("stratum", WHOLE, "The final stratum; 1 is the best. Null if the object could not be placed."),
    ("score", REAL, "Aggregate of the normalized criteria; more is better."),
    ("rank", WHOLE, "Place by score within the group. Equal scores share the better place."),
    GROUP,
    LABEL,
    ("quartile", TEXT, "Official quartile, where the input has one."),
    ("probability", REAL, "`mixture`: probability of the object's stratum, before any override."),
    ("draw_share", REAL, "Share of bootstrap draws that put the object in that stratum."),
    REASON,
    ISSN,
    ("computed_stratum", WHOLE, "The stratum that its score falls in, before any margin or override."),
    ("decided_by", TEXT, "`margin` or `override`, if that set the final stratum; otherwise null."),
    ("override_reason", TEXT, "The committee's reason, where an override set it."),
    MISSING,
)
OVERRIDES = Schema(
    "overrides",
    "A row for each override in force: those of `--overrides`, then those carried from the previous version.",
    ("object", TEXT, "The ID, ISSN or title, as the decision has it."),
    ("id", TEXT, "The ID that it stands for. Null if it has never named an object."),
    LABEL,
    ("group", TEXT, "The group that it is limited to; null for all."),
    ("stratum", WHOLE, "The stratum decided. Null if the object is taken off the list, or the override has ended."),
    ("without", WHOLE, "The best stratum that the object would have there without it."),
    ("reason", TEXT, "The committee's reason."),
    ("status", TEXT, "`applied`; `needless`, where the rules give the same; `lost`; or `withdrawn`."),
    ("problem", TEXT, "Why it is lost."),
    ("carried", FLAG, "Whether it came from the previous version, and not from the file."),
)
PILLARS = Schema(
    "pillars",
    "With `--pillars`, a row for each scored object and pillar.",
    GROUP,
    ID,
    ("pillar", TEXT, "Its heading."),
    ("score", REAL, "Weighted mean of its normalized criteria. Null if the object has none of them."),
)
WEIGHTS = Schema(
    "weights",
    "A row for each criterion.",
    CRITERION,
    ("weight", REAL, "Weight of the normalized criterion. Null for `ramanathan`, `pareto` and `ng`."),
    GROUP,
    ("low", REAL, "2.5% point of the weight over bootstrap draws."),
    ("high", REAL, "97.5% point."),
    ("minimized", FLAG, "Whether less is better."),
    ("distance", REAL, "Kemeny-Snell distance to the strata of this criterion alone."),
    ("linstrat_weight", REAL, "Under `--method auto`, the weight that the slides' method would give."),
    ("pillar", TEXT, "With `--pillars`, its heading. A pillar's weight is the sum of its criteria's."),
)
FITS = Schema(
    "fits",
    "A row for each stratification: one, or one for each group.",
    GROUP,
    ("method", TEXT, "The method used. Under `--method auto`, the one that it chose."),
    ("strata", WHOLE, "Number of strata made."),
    ("objects", WHOLE, "Objects in the input."),
    ("placed", WHOLE, "Objects scored."),
    ("objective", REAL, "The criterion f: squared distances from scores to their stratum's centre."),
    ("lower_bound", REAL, "`linstrat`: no weights within the bounds give a smaller f."),
    ("gap", REAL, "1 - lower_bound / objective."),
    ("proven", FLAG, "Whether the gap is 1e-6 or less."),
    ("splits", WHOLE, "Branch-and-bound splits made."),
    ("coherence", REAL, "Mean Kemeny-Snell distance to the strata of each criterion alone."),
    ("draws", WHOLE, "Bootstrap draws that could be fitted."),
    REASON,
)
BOUNDARIES = Schema(
    "boundaries",
    "A row for each stratum, on the scale of the score.",
    GROUP,
    STRATUM,
    ("size", WHOLE, "Objects in it, after any margin and overrides."),
    ("centre", REAL, "Mean of the scores that fall in it."),
    ("lower_boundary", REAL, "Least score that enters it; null for the last."),
    ("upper_boundary", REAL, "Least score of the stratum above; null for the first."),
    ("computed_size", WHOLE, "Objects whose scores fall in it."),
    ("share", REAL, "Its share of the scored objects, or of `--share-of`, before any override."),
    ("margin", REAL, "How far past a boundary an object had to be, to leave its previous stratum."),
)
PROFILES = Schema(
    "profiles",
    "A row for each stratum and criterion, in the input's units.",
    GROUP,
    STRATUM,
    CRITERION,
    *(
        (name, REAL, f"The {name} over the complete objects whose scores fall in it.")
        for name in ("minimum", "median", "mean", "maximum")
    ),
    ("boundary", REAL, "Value of a typical object that lies just on the stratum's lower boundary."),
)
CONTRIBUTIONS = Schema(
    "contributions",
    "A row for each placed object and criterion.",
    GROUP,
    ID,
    CRITERION,
    ("value", REAL, "As in the input."),
    ("normalized", REAL, "After normalization."),
    ("contribution", REAL, "Weight times normalized value. An object's add up to its score."),
    ("to_rise", REAL, "Change in this value alone that lifts the object a stratum, the model held fixed."),
)
MEMBERSHIPS = Schema(
    "memberships",
    "A row for each placed object and stratum, with `mixture` or a bootstrap.",
    GROUP,
    ID,
    STRATUM,
    ("probability", REAL, "`mixture`: probability of this stratum."),
    ("draw_share", REAL, "Share of bootstrap draws that put the object here."),
)
EVIDENCE = Schema(
    "evidence",
    "With `--strata auto`, a row for each number of strata tried.",
    GROUP,
    ("n_strata", WHOLE, "Number of strata."),
    ("log_likelihood", REAL, "Of the mixture, with the score at unit variance."),
    ("bic", REAL, "Bayesian information criterion; the least is best."),
    ("separation", REAL, "Least gap between neighbouring centres, in standard deviations of a stratum."),
    ("chosen", FLAG, "Whether this number was used."),
)
SENSITIVITY = Schema(
    "sensitivity",
    "A row for each refit without one criterion, or under another normalization.",
    GROUP,
    ("change", TEXT, "`drop` or `normalize`."),
    ("what", TEXT, "The criterion dropped, or the normalization used."),
    ("moved", WHOLE, "Objects that change stratum."),
    ("distance", REAL, "Kemeny-Snell distance to the published strata."),
    ("reason", TEXT, "Why the refit could not run; otherwise null."),
)
LAYERS = Schema(
    "layers",
    "The test for layers in each group, under `--method auto` and the methods whose weights need layers.",
    GROUP,
    ("normalize", TEXT, "The scale that came closest to showing layers."),
    ("n_strata", WHOLE, "Number of layers sought."),
    ("tested", WHOLE, "Objects tested; 0 if there were too few."),
    ("log_ratio", REAL, "Log of their likelihood under layers over that under a continuum. log 3 is enough."),
    ("held_out", FLAG, "Whether they were held out. They are not if even the fitted objects fell short of log 3."),
    ("favoured", FLAG, "Whether held-out objects were likelier under layers at all."),
    ("layered", FLAG, "The verdict. Under `--method auto` it is one for all groups."),
    ("other_count", WHOLE, "Without `--by`, the number of layers that there are, if the number sought was not found."),
)
_GRADE = ("grade", WHOLE, "The known grade; 1 is the best.")
EXAMPLES = Schema(
    "examples",
    "With `--examples`, a row for each complete one, the most disputed of each group first.",
    GROUP,
    ID,
    _GRADE,
    ("stratum", WHOLE, "The stratum that its score falls in."),
    ("held_out_score", REAL, "Its score from a fit that did not see its grade. Null if that fit lacked a grade."),
    ("held_out_stratum", WHOLE, "Its stratum from that fit."),
    ("dispute", REAL, "How far that score lies outside its grade's stratum, in standard deviations of the scores."),
)
AGREEMENT = Schema(
    "agreement",
    "With `--examples`, 10-fold cross-validation of learned weights and of equal ones. Both learn their boundaries.",
    GROUP,
    ("weights", TEXT, "`learned` or `equal`."),
    ("examples", WHOLE, "Examples held out."),
    ("agreement", REAL, "Share of them that got their own grade."),
    ("concordance", REAL, "Share of pairs of different grades that were rightly ordered. For two grades, the AUC."),
)
CONFUSION = Schema(
    "confusion",
    "With `--examples`, a row for each grade and stratum.",
    GROUP,
    _GRADE,
    STRATUM,
    ("examples", WHOLE, "Examples of the grade that were put in the stratum while held out."),
)
TABLES: tuple[Schema, ...] = (
    STRATA,
    OBJECTS,
    WEIGHTS,
    FITS,
    BOUNDARIES,
    PROFILES,
    CONTRIBUTIONS,
    MEMBERSHIPS,
    EVIDENCE,
    SENSITIVITY,
)
TABLES += (LAYERS, EXAMPLES, AGREEMENT, CONFUSION, PILLARS, OVERRIDES)
_SHARES = ("probability", "draw_share")


def read_strata(version: Version) -> pd.DataFrame:
    """Before there were margins and overrides, every stratum was the computed one."""
    strata = STRATA.read(version)
    return strata.assign(
        computed_stratum=strata["computed_stratum"].fillna(strata["stratum"].where(strata["score"].notna()))
    )


def overrides_for_people(overrides: pd.DataFrame) -> pd.DataFrame:
    """Those that need a look come first."""
    rows = overrides.assign(
        id=overrides["id"].fillna(overrides["object"]),
        stratum=overrides["stratum"].astype("str").fillna("excluded").mask(overrides["status"] == "withdrawn"),
        status=overrides["status"] + (": " + overrides["problem"]).fillna(""),
    )
    columns = ("id", "ID"), ("label", "Title"), "group", "stratum", ("without", "Without it"), "reason", "status"
    return titled(rows.sort_values("status", ascending=False, kind="stable"), *columns, "carried")


def placements(fitted: Fitted) -> pd.DataFrame:
    def in_own_stratum(fit: Fit, name: str) -> Floats | float:
        shares = interpretation.memberships(fit).get(name)
        return np.nan if shares is None else shares[fit.steadied - 1, np.arange(len(fit.strata))]

    criteria, final, computed = fitted.criteria, fitted.final_strata(), fitted.spread(lambda fit: fit.strata)
    rows = criteria.described().assign(
        stratum=pd.array(final, "Int64"),
        score=fitted.spread(lambda fit: fit.scores),
        rank=pd.array(fitted.spread(lambda fit: pd.Series(fit.scores).rank(method="min", ascending=False)), "Int64"),
        probability=fitted.spread(lambda fit: in_own_stratum(fit, "probability")),
        draw_share=fitted.spread(lambda fit: in_own_stratum(fit, "draw_share")),
        reason=criteria.reasons(fitted.skipped).where(np.isnan(final)).array,
        computed_stratum=pd.array(computed, "Int64"),
        decided_by=pd.Series("margin", range(len(final)), "str").where(np.abs(final - computed) > 0),
        override_reason=fitted.overridden.rows["reason"] if fitted.overridden else None,
        missing=criteria.lacking(),
    )
    overridden = rows["override_reason"].notna()
    rows.loc[overridden, "decided_by"] = "override"
    rows.loc[overridden & np.isnan(final), "reason"] = "excluded by an override"
    return rows[STRATA.names]


def boundaries(fitted: Fitted) -> dict[str | None, pd.DataFrame]:
    final, rows = fitted.final_strata(), fitted.criteria.by_group
    return {group: interpretation.boundaries(fit, final[rows[group]]) for group, fit in fitted.fits.items()}


def _memberships(fit: Fit, ids: pd.Index) -> pd.DataFrame:
    found, count = interpretation.memberships(fit), fit.model.n_strata
    order = np.argsort(fit.positions) if found else np.empty(0, int)
    positions, strata = np.repeat(fit.positions[order], count), np.tile(np.arange(count) + 1, len(order))
    keys = {"id": ids.take(positions), "stratum": strata}
    # A mixture may have dropped a stratum.
    shares = {name: np.pad(part, ((0, count - len(part)), (0, 0)))[:, order].T.ravel() for name, part in found.items()}
    return pd.DataFrame(keys | dict.fromkeys(_SHARES, np.nan) | shares)


def _fit_rows(fitted: Fitted) -> Iterator[dict[str, object]]:
    for group, positions in fitted.criteria.by_group.items():
        row = dict.fromkeys(FITS.names) | {"group": group, "objects": len(positions)}
        if not (fit := fitted.fits.get(group)):
            yield row | {"placed": 0, "reason": fitted.skipped[group]}
            continue
        yield row | {
            "method": fit.model.method,
            "strata": len(fit.model.boundaries) + 1,
            "placed": len(fit.positions),
            "objective": fit.objective,
            "lower_bound": fit.lower_bound,
            "gap": fit.gap,
            "proven": None if fit.gap is None else fit.gap <= PROVEN_GAP,
            "splits": fit.model.splits,
            "coherence": fit.distances.mean(),
            "draws": len(fit.draws.weights) if fit.draws else 0,
        }


def weights(fit: Fit) -> pd.DataFrame:
    slides = np.nan if fit.slides_weights is None else fit.slides_weights
    return interpretation.weights(fit).assign(distance=fit.distances, linstrat_weight=slides)


def layers(fitted: Fitted) -> pd.DataFrame:
    found = {group: fit.layers for group, fit in fitted.fits.items() if fit.layers}
    chosen = fitted.options.method == "mixture"
    rows = [
        vars(own)
        | {
            "group": group,
            "favoured": own.favoured,
            "layered": chosen if fitted.asked.method == "auto" else are_layered([own]),
        }
        for group, own in found.items()
    ]
    return pd.DataFrame(rows, columns=LAYERS.names)


def notes(fitted: Fitted) -> list[tuple[str | None, str]]:
    found = [(group, note) for group, fit in fitted.fits.items() for note in interpretation.notes(fit, fitted.options)]
    if fitted.asked.strata == "auto" != fitted.options.strata:
        found.append((None, f"With no layers to count, --strata auto gives {fitted.options.strata}."))
    skipped = {group: why for group, why in fitted.skipped.items() if group is not None and why != ALL_EXCLUDED}
    return found + [(group, f"Not stratified: {why}") for group, why in skipped.items()]


def strata_output(fitted: Fitted) -> Output:
    """The stage that evaluates the fits. Large tables are made one group at a time, as they are written."""
    ids = fitted.criteria.rows.ids.to_flat_index().astype("str")

    def each(rows_of: Callable[[Fit], pd.DataFrame | None]) -> Iterator[pd.DataFrame]:
        return (rows.assign(group=group) for group, fit in fitted.fits.items() if (rows := rows_of(fit)) is not None)

    tables = {
        STRATA: (strata := placements(fitted)),
        OBJECTS: one_row_each(strata, fitted.options.overall)[OBJECTS.names],
        WEIGHTS: each(weights),
        FITS: pd.DataFrame(_fit_rows(fitted)),
        BOUNDARIES: [rows.assign(group=group) for group, rows in boundaries(fitted).items()],
        PROFILES: each(interpretation.profiles),
        CONTRIBUTIONS: each(lambda fit: interpretation.contributions(fit, ids)),
        MEMBERSHIPS: each(lambda fit: _memberships(fit, ids)),
        EVIDENCE: each(interpretation.evidence),
        SENSITIVITY: each(lambda fit: fit.refits),
        LAYERS: layers(fitted),
        EXAMPLES: each(lambda fit: interpretation.examples(fit, ids) if fit.held_out else None),
        AGREEMENT: each(interpretation.agreement),
        CONFUSION: each(interpretation.confusion),
        PILLARS: each(lambda fit: interpretation.pillar_scores(fit, ids)),
        OVERRIDES: fitted.overridden.overrides if fitted.overridden else [],
    }
    models = [{"group": group, "model": fit.model.to_data()} for group, fit in fitted.fits.items()]
    return Output("stratify", tables, notes(fitted), models)
