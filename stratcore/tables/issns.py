"""ISSNs, however a provider or a spreadsheet has spelled them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stratcore.frames import side_by_side
from stratcore.tables.table import WIDE, Table

_DASH = "[- ‐-―−]{0,3}"
WHOLE_ISSN = rf"\d{{4}}{_DASH}\d{{3}}[\dXx]"


def issn_columns(table: Table) -> list[str]:
    return [name for name in table.names[:WIDE] if "issn" in table.keys[name]]


def _checks_out(issn: str) -> bool:
    return sum((8 - at) * "0123456789X".index(digit) for at, digit in enumerate(issn)) % 11 == 0


def issns_in(cells: pd.Series) -> pd.Series:
    """Each ISSN as 1234-567X, under its cell's label. One that has lost its leading zeros must pass its check digit."""
    text = pc.utf8_upper(pa.array(cells.to_numpy(object, na_value=""), pa.string()))
    for pattern, replacement in ((r"\.0\b|[A-WYZ_]", " "), (rf"\b(\d{{4}}){_DASH}(\d{{3}}[\dX])\b", r"\1\2")):
        text = pc.replace_substring_regex(text, pattern, replacement)
    words = pc.split_pattern_regex(text, "[^0-9X]+")
    found, labels = words.flatten(), cells.index[pc.list_parent_indices(words).to_numpy()]
    padded, sound = pc.utf8_lpad(found, 8, "0"), np.array(pc.match_substring_regex(found, r"^\d{3,7}[\dX]$"))
    short = sound & (np.array(pc.utf8_length(found)) < 8)
    sound[short] = list(map(_checks_out, padded.filter(short).to_pylist()))
    sound &= np.array(pc.not_equal(padded, "00000000"))
    return pd.Series(pd.array(pc.binary_replace_slice(padded.filter(sound), 4, 4, "-"), "str"), labels[sound])


def issns_of(table: Table, columns: list[str]) -> pd.Series:
    """Under the position of each row that has any."""
    found = pd.concat([issns_in(table.text(name)) for name in columns])
    repeated = pd.Index(found.index * len(found) + pd.factorize(found)[0]).duplicated()
    return found[~repeated].sort_index(kind="stable")


def listed_issns(table: Table) -> pd.Series | None:
    """Each row's, separated by commas."""
    if not (columns := issn_columns(table)):
        return None
    return side_by_side(issns_of(table, columns), ", ").reindex(range(len(table)))
