"""The columns and tables that several kinds of result share."""

from stratcore.store.schema import FLAG, REAL, TEXT, WHOLE, Schema

GROUP = ("group", TEXT, "Value of the `by` column; null without one.")
ID = ("id", TEXT, "The ID, as the input spells it.")
LABEL = ("label", TEXT, "Title or name, where the input has one beside the ID.")
ISSN = ("issn", TEXT, "Its ISSNs, as 1234-567X with commas between them, where the input has any.")
MISSING = ("missing", TEXT, "The criteria that it lacks; otherwise null.")
STRATUM = ("stratum", WHOLE, "Stratum; 1 is the best.")
CRITERION = ("criterion", TEXT, "Name of the criterion.")
METHOD = ("method", TEXT, "Name of the method.")
LEAF = ("leaf", WHOLE, "Leaf, counted from 1.")
REASON = ("reason", TEXT, "Why there is no result for this row; otherwise null.")

VALIDATION = Schema(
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
NOTES = Schema(
    "notes", "What was left out or decided, and cautions about the result.", GROUP, ("note", TEXT, "The note.")
)
DRIFT = Schema(
    "drift",
    "How far the version is from the one that was `latest` before it. Empty for a first version.",
    ("previous_version", WHOLE, "The version compared with."),
    ("drift", REAL, "Share of the objects of either version that moved, arrived or left."),
    (
        "moved",
        WHOLE,
        "Objects in another stratum in any group or on the list, or outside the leaf that best matches their old one.",
    ),
    ("arrived", WHOLE, "Objects placed now and nowhere before."),
    ("left", WHOLE, "Objects placed before and nowhere now."),
    ("distance", REAL, "Strata: Kemeny-Snell distance on the objects of both, averaged over groups by size."),
    ("agreement", REAL, "Trees: adjusted Rand index of the leaves, on the cases of both."),
)
