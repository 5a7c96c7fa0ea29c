"""Every output table, declared once for the writer and for the data dictionary."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

TEXT, WHOLE, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
Column = tuple[str, pa.DataType, str]
VERSION: Column = ("version", WHOLE, "Number of the version that the row belongs to.")


@dataclass(frozen=True)
class Schema:
    name: str
    about: str
    columns: tuple[Column, ...]

    @property
    def arrow(self) -> pa.Schema:
        return pa.schema([(name, kind) for name, kind, _ in (VERSION, *self.columns)])

    def conform(self, frame: pd.DataFrame, version: int) -> pa.Table:
        """Declared columns that the frame lacks are null. Undeclared ones are a mistake."""
        if extra := set(frame.columns) - set(self.arrow.names):
            raise ValueError(f"{self.name} declares no columns {sorted(extra)}")
        arrays = [pa.repeat(version, len(frame))]
        for name, kind, _ in self.columns:
            given = name in frame and frame[name].notna().any()
            arrays.append(pa.array(frame[name], from_pandas=True).cast(kind) if given else pa.nulls(len(frame), kind))
        return pa.table(arrays, schema=self.arrow)


def _table(name: str, about: str, *columns: Column) -> Schema:
    return Schema(name, about, columns)


GROUP = ("group", TEXT, "Value of the `by` column; null without one.")
ID = ("id", TEXT, "The ID, as the input spells it.")
LABEL = ("label", TEXT, "Title or name, where the input has one beside the ID.")
STRATUM = ("stratum", WHOLE, "Stratum; 1 is the best.")
CRITERION = ("criterion", TEXT, "Name of the criterion.")
METHOD = ("method", TEXT, "Name of the method.")
LEAF = ("leaf", WHOLE, "Leaf, counted from 1.")
NODE = ("node", WHOLE, "Node, counted from 1 in depth-first order.")
PREDICTOR = ("predictor", TEXT, "Name of the predictor.")
VARIABLE = ("variable", TEXT, "Species, column or state of the response.")
REASON = ("reason", TEXT, "Why there is no result for this row; otherwise null.")

VALIDATION = _table(
    "validation",
    "A row for each expectation checked on the input.",
    ("table", TEXT, "The input table that was checked."),
    ("column", TEXT, "The column, if the check was of one."),
    ("check", TEXT, "What was expected, in words."),
    ("expectation", TEXT, "Name of the Great Expectations type."),
    ("success", FLAG, "Whether it held."),
    ("unexpected", WHOLE, "Rows that broke it."),
    ("message", TEXT, "The first fault, with its file, column, row and remedy."),
)
NOTES = _table(
    "notes", "What was left out or decided, and cautions about the result.", GROUP, ("note", TEXT, "The note.")
)
DRIFT = _table(
    "drift",
    "How far the version is from the one that was `latest` before it. Empty for a first version.",
    ("previous_version", WHOLE, "The version compared with."),
    ("drift", REAL, "Share of the objects of either version that moved, arrived or left."),
    ("moved", WHOLE, "Objects in another stratum, or outside the leaf that best matches their old one."),
    ("arrived", WHOLE, "Objects placed now and not before."),
    ("left", WHOLE, "Objects placed before and not now."),
    ("distance", REAL, "Strata: Kemeny-Snell distance on the objects of both, averaged over groups by size."),
    ("agreement", REAL, "Trees: adjusted Rand index of the leaves, on the cases of both."),
)

STRATA = _table(
    "strata",
    "A row for each object of the input, in its order.",
    ID,
    ("stratum", WHOLE, "Stratum; 1 is the best. Null if the object could not be placed."),
    ("score", REAL, "Aggregate of the normalized criteria; more is better."),
    ("rank", WHOLE, "Place by score within the group. Equal scores share the better place."),
    GROUP,
    LABEL,
    ("quartile", TEXT, "Official quartile, where the input has one."),
    ("probability", REAL, "`mixture`: probability of the object's stratum."),
    ("draw_share", REAL, "Share of bootstrap draws that put the object in its stratum."),
    REASON,
)
WEIGHTS = _table(
    "weights",
    "A row for each criterion.",
    CRITERION,
    ("weight", REAL, "Weight of the normalized criterion. Null for `ramanathan`, `pareto` and `ng`."),
    GROUP,
    ("low", REAL, "2.5% point of the weight over bootstrap draws."),
    ("high", REAL, "97.5% point."),
    ("minimized", FLAG, "Whether less is better."),
    ("distance", REAL, "Kemeny-Snell distance to the strata of this criterion alone."),
)
FITS = _table(
    "fits",
    "A row for each stratification: one, or one for each group.",
    GROUP,
    METHOD,
    ("strata", WHOLE, "Number of strata made."),
    ("objects", WHOLE, "Objects in the input."),
    ("placed", WHOLE, "Objects placed."),
    ("objective", REAL, "The criterion f: squared distances from scores to their stratum's centre."),
    ("lower_bound", REAL, "`linstrat`: no weights within the bounds give a smaller f."),
    ("gap", REAL, "1 - lower_bound / objective."),
    ("proven", FLAG, "Whether the gap is 1e-6 or less."),
    ("splits", WHOLE, "Branch-and-bound splits made."),
    ("coherence", REAL, "Mean Kemeny-Snell distance to the strata of each criterion alone."),
    ("draws", WHOLE, "Bootstrap draws that could be fitted."),
    REASON,
)
BOUNDARIES = _table(
    "boundaries",
    "A row for each stratum, on the scale of the score.",
    GROUP,
    STRATUM,
    ("size", WHOLE, "Objects in it."),
    ("centre", REAL, "Their mean score."),
    ("lower_boundary", REAL, "Least score that enters it; null for the last."),
    ("upper_boundary", REAL, "Least score of the stratum above; null for the first."),
)
PROFILES = _table(
    "profiles",
    "A row for each stratum and criterion, in the input's units.",
    GROUP,
    STRATUM,
    CRITERION,
    *((name, REAL, f"The {name} over the stratum's objects.") for name in ("minimum", "median", "mean", "maximum")),
    ("boundary", REAL, "Value of a typical object that lies just on the stratum's lower boundary."),
)
CONTRIBUTIONS = _table(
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
MEMBERSHIPS = _table(
    "memberships",
    "A row for each placed object and stratum, with `mixture` or a bootstrap.",
    GROUP,
    ID,
    STRATUM,
    ("probability", REAL, "`mixture`: probability of this stratum."),
    ("draw_share", REAL, "Share of bootstrap draws that put the object here."),
)
EVIDENCE = _table(
    "evidence",
    "With `--strata auto`, a row for each number of strata tried.",
    GROUP,
    ("n_strata", WHOLE, "Number of strata."),
    ("log_likelihood", REAL, "Of the mixture, with the score at unit variance."),
    ("bic", REAL, "Bayesian information criterion; the least is best."),
    ("separation", REAL, "Least gap between neighbouring centres, in standard deviations of a stratum."),
    ("chosen", FLAG, "Whether this number was used."),
)
SENSITIVITY = _table(
    "sensitivity",
    "A row for each refit without one criterion, or under another normalization.",
    GROUP,
    ("change", TEXT, "`drop` or `normalize`."),
    ("what", TEXT, "The criterion dropped, or the normalization used."),
    ("moved", WHOLE, "Objects that change stratum."),
    ("distance", REAL, "Kemeny-Snell distance to the published strata."),
)
CHANGES = _table(
    "changes",
    "A row for each object that moved, arrived or left since the version in `drift`.",
    GROUP,
    ID,
    LABEL,
    ("change", TEXT, "`rose`, `fell`, `arrived` or `left`."),
    ("previous_stratum", WHOLE, "Stratum before."),
    ("stratum", WHOLE, "Stratum now."),
    ("by_data", WHOLE, "Strata risen when the new values are placed by the previous model."),
    ("by_refit", WHOLE, "The rest of the move, due to the new scaling, weights and boundaries."),
    ("cause", TEXT, "`data`, `refit` or `both`. Null if the previous model cannot place the new values."),
)
WEIGHT_CHANGES = _table(
    "weight_changes",
    "A row for each criterion of either version.",
    GROUP,
    CRITERION,
    ("previous_weight", REAL, "Weight before."),
    ("weight", REAL, "Weight now."),
    ("shift", REAL, "Now less before."),
)

LEAVES = _table(
    "leaves",
    "A row for each case of the response, then for each that only the predictors have.",
    ID,
    ("leaf", WHOLE, "Leaf, counted from 1. Null if the case could not be placed."),
    ("medoid", TEXT, "ID of the case nearest the leaf's centre."),
    ("squared_distance", REAL, "To the leaf's centre. It can be negative if the measure is not Euclidean."),
    ("distance", REAL, "Its square root; 0 where it is negative."),
    ("axis_1", REAL, "First principal coordinate, for up to 1,000 cases."),
    ("axis_2", REAL, "Second principal coordinate."),
    REASON,
)
NODES = _table(
    "nodes",
    "A row for each node of the pruned tree.",
    NODE,
    ("parent", WHOLE, "Its parent; null for the root."),
    ("depth", WHOLE, "Splits above it."),
    ("leaf", WHOLE, "Its leaf number; null if it is split."),
    ("condition", TEXT, "What sends a case from the parent to it."),
    ("rule", TEXT, "All the conditions from the root."),
    ("size", WHOLE, "Cases in it."),
    ("weight", REAL, "Sum of their weights."),
    ("sum_of_squares", REAL, "Weight times impurity, halved."),
    ("spread", REAL, "Root mean squared distance to its centre."),
    ("medoid", TEXT, "For a leaf, the ID of the case nearest its centre."),
    ("predictor", TEXT, "The predictor that splits it."),
    ("threshold", REAL, "For a numeric predictor, the greatest value that goes left."),
    ("r2", REAL, "Share of the root's sum of squares that its split removes."),
    ("p", REAL, "Of the permutation test. In a leaf, an estimate made when significance was out of reach."),
)
CURVE = _table(
    "curve",
    "A row for each tree size on the pruning path. Errors are shares of the root's sum of squares.",
    ("leaves", WHOLE, "Number of leaves."),
    ("penalty", REAL, "A cost per leaf at which this size is best; infinite for the root."),
    ("error", REAL, "Resubstitution error: 1 - R²."),
    ("held_out_error", REAL, "Cross-validated error, averaged over the repeats."),
    ("standard_error", REAL, "Of the held-out error."),
    ("chosen", FLAG, "Whether this is the published tree."),
)
IMPORTANCE = _table(
    "importance", "A row for each predictor.", PREDICTOR, ("importance", REAL, "The part of R² that its splits bring.")
)
RUNNERS_UP = _table(
    "runners_up",
    "The five best predictors at each of the 200 strongest splits.",
    NODE,
    ("rank", WHOLE, "1 is the split that was made."),
    PREDICTOR,
    ("condition", TEXT, "What its best split would send left."),
    ("r2", REAL, "Share of the root's sum of squares that it would remove."),
)
LEAF_PROFILES = _table(
    "leaf_profiles",
    "Each leaf's mean response. Empty for a supplied matrix.",
    LEAF,
    ("position", WHOLE, "The variable's place in the response, from 0."),
    ("variable", TEXT, "Species, column or time."),
    ("state", TEXT, "For sequences, the state."),
    ("value", REAL, "Weighted mean, or for sequences the share of the leaf in the state."),
)
DRIVERS = _table(
    "drivers",
    "What differs between the two sides of each of the 200 strongest splits.",
    NODE,
    VARIABLE,
    ("share", REAL, "Of the squared difference of means, after the measure's transform."),
    ("left_mean", REAL, "Mean on the left in the input's units; for a state, time spent in it."),
    ("right_mean", REAL, "Mean on the right."),
)
INDICATORS = _table(
    "indicators",
    "For abundances, each species with the leaf that it indicates best.",
    VARIABLE,
    LEAF,
    ("specificity", REAL, "The leaf's mean abundance over the sum of all leaves' means."),
    ("fidelity", REAL, "Share of the leaf's cases that have the species."),
    ("indval", REAL, "Their product."),
    ("p", REAL, "Permutation p of the greatest IndVal."),
    ("adjusted_p", REAL, "Benjamini-Hochberg adjusted."),
)
PERMANOVA = _table(
    "permanova",
    "A row for each column named in `--permanova`.",
    ("grouping", TEXT, "The column."),
    ("groups", WHOLE, "Its number of groups."),
    ("pseudo_f", REAL, "Pseudo-F."),
    ("r2", REAL, "Share of the sum of squares between groups."),
    ("p", REAL, "Permutation p."),
    ("permutations", WHOLE, "Permutations made."),
)
LEAF_CHANGES = _table(
    "leaf_changes",
    "A row for each case that moved, arrived or left since the version in `drift`.",
    ID,
    ("change", TEXT, "`moved`, `arrived` or `left`."),
    ("previous_leaf", WHOLE, "Leaf before."),
    ("leaf", WHOLE, "Leaf now."),
    (
        "cause",
        TEXT,
        "`data` if the previous tree also moves the case, `refit` if not, `both` if it moves it elsewhere.",
    ),
)
RULE_CHANGES = _table(
    "rule_changes",
    "A row for each leaf rule of either version.",
    ("rule", TEXT, "The rule."),
    ("change", TEXT, "`kept`, `added` or `removed`."),
)

METHOD_FITS = _table(
    "methods",
    "A row for each method compared.",
    METHOD,
    ("sizes", TEXT, "Sizes of its strata, best first."),
    ("coherence", REAL, "Mean Kemeny-Snell distance to the strata of each criterion alone."),
    REASON,
)
METHOD_STRATA = _table(
    "method_strata",
    "A row for each method and object.",
    METHOD,
    ID,
    LABEL,
    STRATUM,
    ("score", REAL, "The method's score."),
)
COHERENCE = _table(
    "coherence",
    "A row for each method and criterion.",
    METHOD,
    CRITERION,
    ("weight", REAL, "The method's weight, if it has weights."),
    ("distance", REAL, "Kemeny-Snell distance to the strata of this criterion alone."),
)
METHOD_DISTANCES = _table(
    "method_distances",
    "A row for each two methods.",
    METHOD,
    ("other", TEXT, "The other method."),
    ("distance", REAL, "Kemeny-Snell distance between their strata."),
)
BASELINES = _table(
    "baselines",
    "The tree and the two-step methods, on the same folds. Only `compare` fills it.",
    METHOD,
    ("size", WHOLE, "Leaves, clusters or axes."),
    ("held_out_r2", REAL, "1 less the held-out error."),
    ("standard_error", REAL, "Of that error."),
    ("best", FLAG, "Whether this is the method's best size."),
)

_SETTING = (
    ("varied", TEXT, "The property that varies."),
    ("step", WHOLE, "Place of the level among that property's, from 0."),
    ("level", TEXT, "Its level."),
    METHOD,
)
DRAWS = _table(
    "draws",
    "A row for each setting, method and synthetic table.",
    *_SETTING,
    ("draw", WHOLE, "Number of the table, from 0."),
    ("accuracy", REAL, "Share of objects in their true stratum."),
)
ACCURACY = _table(
    "accuracy",
    "A row for each setting and method.",
    *_SETTING,
    ("accuracy", REAL, "Mean over the draws."),
    ("low", REAL, "Lower end of its 95% t interval."),
    ("high", REAL, "Upper end."),
    ("draws", WHOLE, "Number of draws."),
)
ASSIGNMENTS = _table(
    "assignments",
    "A row for each new object or case.",
    ID,
    GROUP,
    LABEL,
    STRATUM,
    ("score", REAL, "On the stored version's scale."),
    LEAF,
    ("medoid", TEXT, "ID of the leaf's medoid among the stored cases."),
    ("rule", TEXT, "The leaf's rule."),
    REASON,
)

BY_KIND = {
    "every flow": [VALIDATION, NOTES],
    "stratify": [
        STRATA,
        WEIGHTS,
        FITS,
        BOUNDARIES,
        PROFILES,
        CONTRIBUTIONS,
        MEMBERSHIPS,
        EVIDENCE,
        SENSITIVITY,
        DRIFT,
        CHANGES,
        WEIGHT_CHANGES,
    ],
    "tree": [
        LEAVES,
        NODES,
        CURVE,
        IMPORTANCE,
        RUNNERS_UP,
        LEAF_PROFILES,
        DRIVERS,
        INDICATORS,
        PERMANOVA,
        BASELINES,
        DRIFT,
        LEAF_CHANGES,
        RULE_CHANGES,
    ],
    "compare": [METHOD_FITS, METHOD_STRATA, COHERENCE, METHOD_DISTANCES],
    "experiment": [DRAWS, ACCURACY],
    "assign": [ASSIGNMENTS],
}
