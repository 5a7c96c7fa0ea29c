"""A forest's output tables."""

from stratcore.results.schemas import ID, REASON
from stratcore.results.tree.tables import HELD_OUT_DISTANCE, PREDICTOR
from stratcore.store.schema import FLAG, REAL, TEXT, WHOLE, Schema

_TREE, _NODE = ("tree", WHOLE, "Tree, counted from 1."), ("node", WHOLE, "Node of it, from 1 in depth-first order.")
SUMMARY = Schema(
    "forest",
    "One row.",
    ("cases", WHOLE, "Cases that it was grown on."),
    ("trees", WHOLE, "Its trees."),
    ("min_leaf", REAL, "The least size of a leaf, as given or chosen."),
    ("held_out_r2", REAL, "Out-of-bag R². Given coordinates, whole regions are out of the bag."),
    ("standard_error", REAL, "Of that R², over the cases, blocks or regions."),
    ("random_r2", REAL, "Given coordinates, the out-of-bag R² that ignores them."),
)
CASES = Schema(
    "forest_cases",
    "A row for each case of the response, then for each that only the predictors have.",
    ID,
    ("case", WHOLE, "Its number in `forest_leaves`. Null if it took no part."),
    HELD_OUT_DISTANCE,
    REASON,
)
IMPORTANCE = Schema(
    "permutation_importance",
    "A row for each predictor.",
    PREDICTOR,
    ("importance", REAL, "Mean rise of a tree's out-of-bag error when it is permuted, as a share of the total."),
    ("low", REAL, "Low end of its 95% interval, over the cases, blocks or regions; null with under 4."),
    ("high", REAL, "High end."),
)
TURNOVER = Schema(
    "turnover",
    "How the mean prediction changes along each of the 30 most important predictors.",
    PREDICTOR,
    ("value", REAL, "A value of it; a date is in days since 1970, and a grade is its position. Null for a category."),
    ("level", TEXT, "The category, grade or date."),
    ("turnover", REAL, "Dissimilarity passed since the least value; for a category, that to the categories' mean."),
)
NEAREST = Schema(
    "nearest",
    "For each case, the five training cases that weigh most in a forest's prediction of it, itself aside.",
    ID,
    ("rank", WHOLE, "1 weighs most."),
    ("neighbour", TEXT, "ID of the training case."),
    ("share", REAL, "Its share in the prediction."),
)
NODES = Schema(
    "forest_nodes",
    "A row for each node of each tree. A node's left child is the next one.",
    _TREE,
    _NODE,
    ("predictor", TEXT, "The predictor that splits it; null in a leaf."),
    ("threshold", REAL, "Values up to it go left."),
    ("sides", TEXT, "For categories, L or R for each, in their order in `model.json`."),
    ("others_go_left", FLAG, "Where a missing value or an unknown category goes."),
    ("right", WHOLE, "Its right child."),
    is_for_people=False,
)
LEAVES = Schema(
    "forest_leaves",
    "A row for each case in each leaf.",
    _TREE,
    _NODE,
    ("case", WHOLE, "The case, as numbered in `forest_cases`."),
    ("share", REAL, "Its share of the leaf's weight."),
    is_for_people=False,
)
TABLES = (SUMMARY, CASES, IMPORTANCE, TURNOVER, NEAREST, NODES, LEAVES)
