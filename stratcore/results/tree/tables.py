"""A tree's output tables."""

from stratcore.results.permanova import AXES, DISPERSION, PERMANOVA
from stratcore.results.schemas import ID, LEAF, METHOD, REASON
from stratcore.store.schema import FLAG, REAL, TEXT, WHOLE, Schema

NODE = ("node", WHOLE, "Node, counted from 1 in depth-first order.")
PREDICTOR = ("predictor", TEXT, "Name of the predictor.")
VARIABLE = ("variable", TEXT, "Species, column or state of the response.")
HELD_OUT_DISTANCE = (
    "held_out_distance",
    REAL,
    "To its prediction when it was held out; in a tree, for up to 5,000 cases.",
)
LEAVES = Schema(
    "leaves",
    "A row for each case of the response, then for each that only the predictors have.",
    ID,
    ("leaf", WHOLE, "Leaf, counted from 1. Null if the case could not be placed."),
    ("medoid", TEXT, "ID of the case nearest the leaf's centre."),
    ("squared_distance", REAL, "To the leaf's centre. It can be negative if the measure is not Euclidean."),
    ("distance", REAL, "Its square root; 0 where it is negative."),
    HELD_OUT_DISTANCE,
    *AXES,
    REASON,
)
NODES = Schema(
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
    ("threshold", REAL, "For a number, the greatest value that goes left; for a date, in days since 1970."),
    ("r2", REAL, "Share of the root's sum of squares that its split removes."),
    ("p", REAL, "Of the permutation test. In a leaf, an estimate made when significance was out of reach."),
)
CURVE = Schema(
    "curve",
    "A row for each tree size on the pruning path. Errors are shares of the root's sum of squares.",
    ("leaves", WHOLE, "Number of leaves."),
    ("penalty", REAL, "A cost per leaf at which this size is best; infinite for the root."),
    ("error", REAL, "Resubstitution error: 1 - R²."),
    ("held_out_error", REAL, "Cross-validated error, averaged over the repeats."),
    ("standard_error", REAL, "Of the held-out error."),
    ("random_error", REAL, "Given coordinates, the folds are regions, and this is the error on random folds."),
    ("chosen", FLAG, "Whether this is the published tree."),
)
FOREST_BESIDE = Schema(
    "forest_beside",
    "One row, on a small forest of the same predictors.",
    ("cases", WHOLE, "Cases that it was grown on: up to 3,000, or 20,000 if no matrix is needed."),
    ("held_out_r2", REAL, "Its out-of-bag R²."),
)
IMPORTANCE = Schema(
    "importance", "A row for each predictor.", PREDICTOR, ("importance", REAL, "The part of R² that its splits bring.")
)
RUNNERS_UP = Schema(
    "runners_up",
    "The five best predictors at each of the 200 strongest splits.",
    NODE,
    ("rank", WHOLE, "1 is the split that was made."),
    PREDICTOR,
    ("condition", TEXT, "What its best split would send left."),
    ("r2", REAL, "Share of the root's sum of squares that it would remove."),
)
LEAF_PROFILES = Schema(
    "leaf_profiles",
    "Each leaf's mean response. Empty for a supplied matrix.",
    LEAF,
    ("position", WHOLE, "The variable's place in the response, from 0."),
    ("variable", TEXT, "Species, column or time."),
    ("state", TEXT, "For sequences, the state."),
    (
        "value",
        REAL,
        "Weighted mean of what the measure compares; for sequences, the share of the leaf in the state.",
    ),
    ("known", REAL, "Share of the leaf that has a value, where some case lacks one."),
)
DRIVERS = Schema(
    "drivers",
    "What differs between the two sides of each of the 200 strongest splits.",
    NODE,
    VARIABLE,
    ("share", REAL, "Of the squared difference of means, after the measure's transform."),
    ("left_mean", REAL, "Mean on the left of what the measure compares; for a state, time spent in it."),
    ("right_mean", REAL, "Mean on the right."),
)
INDICATORS = Schema(
    "indicators",
    "For abundances, each species with the leaf that it indicates best.",
    VARIABLE,
    LEAF,
    ("specificity", REAL, "The leaf's mean, of what the measure compares, over the sum of all leaves' means."),
    ("fidelity", REAL, "Share of the leaf's cases that have the species."),
    ("indval", REAL, "Their product."),
)
REPRESENTATIVES = Schema(
    "representatives",
    "For sequences, the few that together are near a quarter of each leaf.",
    LEAF,
    ("rank", WHOLE, "1 has the most neighbours."),
    ID,
    ("sequence", TEXT, "Each spell's state and length."),
    ("coverage", REAL, "Share of the leaf that is near it, and near none before it."),
)
STATE_TIMES = Schema(
    "state_times",
    "For sequences, a row for each leaf and state.",
    LEAF,
    ("state", TEXT, "The state."),
    ("mean_time", REAL, "Weighted mean of the steps spent in it."),
)
BASELINES = Schema(
    "baselines",
    "The tree, the two-step methods and a forest, on the same folds. Only `compare` fills it.",
    METHOD,
    ("size", WHOLE, "Leaves, clusters, axes or trees."),
    ("held_out_r2", REAL, "1 less the held-out error."),
    ("standard_error", REAL, "Of that error."),
    ("best", FLAG, "Whether this is the method's best size."),
    ("gain_error", REAL, "Standard error of its difference from the tree, paired by case or block."),
    ("units", WHOLE, "Those cases or blocks."),
)
TABLES = (
    LEAVES,
    NODES,
    CURVE,
    IMPORTANCE,
    RUNNERS_UP,
    LEAF_PROFILES,
    DRIVERS,
    INDICATORS,
    REPRESENTATIVES,
    STATE_TIMES,
    PERMANOVA,
    DISPERSION,
    FOREST_BESIDE,
    BASELINES,
)
LEAF_CHANGES = Schema(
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
RULE_CHANGES = Schema(
    "rule_changes",
    "A row for each leaf rule of either version.",
    ("rule", TEXT, "The rule."),
    ("change", TEXT, "`kept`, `added` or `removed`."),
)
