"""The columns of users' data frames as numbers or as text."""

import string

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stratcore.compute import Floats
from stratcore.errors import InputError, listed

_INSDC_REASONS = [
    "control sample", "sample group", "synthetic construct", "lab stock", "third party data", "endangered species",
    "data agreement established pre-2023", "human-identifiable", "not applicable", "not collected", "not provided",
    "restricted access",
]  # fmt: skip
MISSING_CODES = [
    *("missing", *_INSDC_REASONS[-4:], *(f"missing: {reason}" for reason in _INSDC_REASONS)),
    *(f".{letter}" for letter in string.ascii_lowercase),
    "#null!",
]
"""As sequence archives, Stata and SPSS write them, in lower case."""


PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "ß": "ss", "æ": "ae", "œ": "oe"}
"""Those that are no letter with an accent to Unicode, as people type them without."""


def check_unique(names: pd.Index, what: str) -> None:
    if not names.is_unique:
        raise InputError(f"Each {what} must appear once, but these repeat: {listed(names[names.duplicated()])}.")


def as_numbers(table: pd.DataFrame | pd.Series) -> Floats:
    """Missing cells are NaN."""
    if isinstance(table, pd.Series) and table.dtype == np.float64:
        return table.to_numpy()
    kinds = [table.dtype] if isinstance(table, pd.Series) else list(table.dtypes)
    for kind in (distinct := dict.fromkeys(kinds)):
        if not pd.api.types.is_numeric_dtype(kind):
            name = table.name if isinstance(table, pd.Series) else list(table.columns)[kinds.index(kind)]
            raise InputError(f"Column {name!r} is not numeric. Convert it to numbers, or leave it out.")
    if all(isinstance(kind, np.dtype) for kind in distinct):
        return table.to_numpy(float)  # with no na_value, floats need no copy
    return table.to_numpy(float, na_value=np.nan)


def category_name(value: object) -> str:
    """A gap turns a column's whole numbers into floats, and 1.0 is still the category 1."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def as_text(column: pd.Series) -> pd.Series:
    """Each cell's `category_name`, or missing."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    codes, values = pd.factorize(column)
    names = pd.array([category_name(value) for value in values], "str")
    return pd.Series(names.take(codes, allow_fill=True), column.index, name=column.name)


def side_by_side(texts: pd.Series, separator: str) -> pd.Series:
    """The texts of each label, joined in their order."""
    codes, labels = pd.factorize(texts.index)
    ends, order = np.append(0, np.cumsum(np.bincount(codes))), np.argsort(codes, kind="stable")
    lists = pa.LargeListArray.from_arrays(ends, pa.array(texts.to_numpy(object)[order], pa.string()))
    return pd.Series(pd.array(pc.binary_join(lists, separator), "str"), labels)


def folded(texts: pd.Series) -> pd.Series:
    """Equal for names that differ only in case, accents, spacing or the kind of punctuation."""
    cells = pc.utf8_lower(pc.utf8_normalize(pa.array(texts.astype("str")), "NFKD"))
    for pattern, replacement in (
        *PLAIN_LETTERS.items(),
        ("[\u0300-\u036f]", ""),
        ("&(amp;)?", " and "),
        (r"[^\pL\pM\pN+#]+", " "),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    keys = pd.Series(pd.array(pc.utf8_trim_whitespace(cells), "str"), texts.index)
    return keys.where(keys.str.contains(r"[^\d ]"), texts)  # in a number, a sign or a point matters
