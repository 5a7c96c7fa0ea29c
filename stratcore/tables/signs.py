"""Signs that a column of numbers measures nothing: that it numbers, ranks, dates, locates or sums up its rows.

A sure sign is evidence enough to leave the column unused. Any other makes its role a question for the user.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import listed, name_key
from stratcore.tables.table import Table

Kind = Literal["id", "rank", "time", "place", "total", "other"]
_ID = re.compile(r"(source|sample|site|plot|case|object|feature|otu|row|record|taxon)?(id|identifier)|samplename")
_COUNTER = re.compile(r"x\d?|v1|1|unnamed0|index|idx|row|row(names?|no|num|number|id)|no?|nr|num|number|#|obs")
_ID_WORDS = {"id", "ids", "identifier", "code", "issn", "eissn", "isbn", "doi", "pmid", "zip", "postcode", "unnamed"}
RANK_WORDS = {"rank", "ranking", "ranks", "rk", "rnk", "position", "place", "rang", "platz", "posición", "puesto"}
GRADE_WORDS = {"strata", "stratum", "quartile", "tier", "decile"}
_MERITS_CALLED_RANK = {"scimago", "page", "eigen"}
YEAR_WORDS = {"year", "yr", "jahr", "année", "annee", "año", "ano", "anno"}
_TIME = re.compile(r"date|month|day|week|doy|timestamp")
_PLACE_WORDS = {"latitude", "longitude", "latitud", "longitud", "easting", "northing", "utm"}
_PLACE = re.compile(
    r"(lat|long?|lng)(dd|deg|wgs84)?|(utm|gps|point|pos)[xyen]|[xy](utm|pos)|[xy]?[ck]oord(s|inat(es?|en))?[xy]?"
)
_REFERENCE = re.compile(r"vol(ume)?|issue|page|(start|first|begin(ning)?|end(ing)?|last)page|page(start|end)|artno")
_ABOUT_ANOTHER = {"lb", "ub", "ci", "stderr", "lower", "upper", "previous", "prev", "last"}
_ORIGINS = {"date", "founded", "established", "gründungsjahr"}
_CLASS_WORDS = {"band", "class", "category", "group", "type", "cluster", "region", "wave", "round", "edition", "level"}
_FEWEST = 5  # values: a pattern in fewer may be chance
_FEWEST_FOR_A_HINT = 10
_SAMPLED = 2_000
_MOST_DECIMALS = 8


@dataclass(frozen=True)
class Sign:
    kind: Kind
    reason: str
    sure: bool = False


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def named_as_id(name: str) -> bool:
    return bool(_ID.fullmatch(name_key(name)))


def named_as_code(name: str) -> bool:
    return named_as_id(name) or bool(words_of(name) & _ID_WORDS)


def decimals(values: Floats) -> int:
    """As many as the numbers were written with."""
    known = values[:_SAMPLED][np.isfinite(values[:_SAMPLED])]
    written = (k for k in range(_MOST_DECIMALS) if (np.round(known, k) == known).all())
    return next(written, _MOST_DECIMALS)


def counts_up(values: Floats) -> bool:
    return len(values) > 2 and values[-1] - values[0] == len(values) - 1 and bool((np.diff(values) == 1).all())


def is_row_number(table: Table, name: str) -> bool:
    """As R and pandas write them: by their name, and rising."""
    if not (table.is_unnamed(name) or _COUNTER.fullmatch(name_key(name))) or not table.is_numeric(name):
        return False
    values = table.numbers_if_any(name)
    return values is not None and counts_up(values) and values[0] in (0, 1)


def look_like_years(known: Floats) -> bool:
    first = known[:_SAMPLED]
    return bool(len(first) and first.min() >= 1000 and first.max() <= 2100 and np.median(first) >= 1850) and (
        decimals(first) == 0
    )


def look_like_dates(known: Floats) -> bool:
    """202403 and 20240301."""
    first = known[:_SAMPLED]
    months = first // 100 if first.min() > 1e7 else first
    return look_like_years(months // 100) and decimals(first) == 0 and bool(np.isin(months % 100, range(1, 13)).all())


def _look_like_ranks(known: Floats) -> bool:
    """From 0 or 1, with ties given their lowest, mean or highest place, or the next number."""
    if known.min() < 0 or known.max() > len(known) or (2 * known[:_SAMPLED] % 1).any():
        return False
    counts = np.bincount((2 * known).astype(np.int64))
    places, ties = np.flatnonzero(counts) / 2, counts[counts > 0]
    below = np.cumsum(ties) - ties
    ways = [below, below + 1, below + (ties + 1) / 2, below + ties]
    if len(places) >= max(_FEWEST_FOR_A_HINT, 0.7 * len(known)):
        ways.append(np.arange(len(places)) + 1)
    return len(places) >= _FEWEST and any((places == way).mean() >= 0.9 for way in ways)


def _by_values(values: Floats) -> Sign | None:
    known = values[np.isfinite(values)] if not np.isfinite(values).all() else values
    if len(values) >= _FEWEST and counts_up(values) and values[0] in (0, 1):
        return Sign("id", "the rows' numbers", sure=True)
    if len(known) > 1 and look_like_years(known):
        return Sign("time", "looks like years", sure=bool(np.ptp(known) == 0))
    if len(known) < _FEWEST:
        return None
    if look_like_dates(known):
        return Sign("time", "looks like dates")
    if _look_like_ranks(known):
        return Sign("rank", "looks like ranks")
    if len(known) >= _FEWEST_FOR_A_HINT and decimals(known) == 0:
        if counts_up(values):
            return Sign("id", "counts up like row numbers")
        if known.min() >= 1e5 and 0 < np.ptp(known) < 0.2 * known.min():
            return Sign("place", "varies as little as codes or map coordinates do")
    return None


def by_name(name: str, whole: bool) -> Sign | None:
    """IDs, ranks and times are whole numbers, so their names are sure only then."""
    words, key = words_of(name), name_key(name)
    if words & _PLACE_WORDS or _PLACE.fullmatch(key):
        return Sign("place", "a coordinate", sure=True)
    if words & {"lat", "lon", "long", "lng"} and not whole:  # or it is short for latifolia
        return Sign("place", "is named like a coordinate")
    if named_as_code(name):
        return Sign("id", "an ID" if whole else "is named like an ID", sure=whole)
    if words & (RANK_WORDS | GRADE_WORDS) and not words & _MERITS_CALLED_RANK:
        return Sign("rank", "a rank" if whole else "is named like a rank", sure=whole)
    if key in YEAR_WORDS or _TIME.fullmatch(key):
        return Sign("time", "a year or date", sure=True)
    if whole and key in ("no", "nr", "#", "number", "index", "row"):
        return Sign("id", "is named like an ID")
    if words & _ABOUT_ANOTHER:
        return Sign("other", "is named like a bound or an earlier value of another column")
    if whole and _REFERENCE.fullmatch(key):
        return Sign("other", "looks like part of a reference")
    return None


def _of_column(name: str, values: Floats | None, subtitle: str, rows: slice | np.ndarray) -> Sign | None:
    sign = by_name(name, whole=values is None or decimals(2 * values) == 0)
    if values is None or (sign and sign.sure):
        return sign
    shown = _by_values(values) or (None if isinstance(rows, slice) else _by_values(values[rows]))
    in_range = decimals(values) == 0 and 800 <= np.fmin.reduce(values) <= np.fmax.reduce(values) <= 2100
    if (in_range or (shown and shown.kind == "time")) and words_of(name) & (YEAR_WORDS | _ORIGINS | {"time"}):
        return Sign("time", "a year or date", sure=True)
    if name.endswith("ID") and decimals(values) == 0 and len(np.unique(values)) == len(values):
        return Sign("id", "is named like an ID")
    said = words_of(f"{name} {subtitle}")
    if not (shown or sign) and said & (_CLASS_WORDS | RANK_WORDS) - _MERITS_CALLED_RANK and decimals(values) == 0:
        few = len(np.unique(values[:_SAMPLED])) <= max(_FEWEST, len(values[:_SAMPLED]) // 4)
        return Sign("other", "looks like the codes of classes") if few else None
    return shown or sign


def _written_like_degrees(values: Floats) -> bool:
    known = np.abs(values[:_SAMPLED][np.isfinite(values[:_SAMPLED])])
    if len(known) < _FEWEST_FOR_A_HINT or known.max() > 180 or np.median(known) < 2:
        return False
    return 4 <= (written := decimals(known)) < _MOST_DECIMALS or (written > 2 and np.ptp(known) < 0.2 * known.min())


def _rises_like_an_id(values: Floats) -> bool:
    """As the row numbers of a table that was filtered."""
    dense = len(values) >= _FEWEST_FOR_A_HINT and 0 < values[-1] - values[0] < 5 * len(values)
    return dense and decimals(values) == 0 and bool((np.diff(values) > 0).all())


def _unlike_the_others(plain: dict[str, Floats]) -> dict[str, Sign]:
    """What is a sign only where most columns lack it."""
    found: dict[str, Sign] = {}
    degrees = [name for name, values in plain.items() if _written_like_degrees(values)]
    if len(degrees) <= 2 and any(decimals(values) < 4 for name, values in plain.items() if name not in degrees):
        found |= dict.fromkeys(degrees, Sign("place", "is written like a coordinate"))
    if any(name.lower() not in tuple("uvwxyz") for name in plain):
        found |= {name: Sign("place", "is named like a coordinate") for name in plain if name.lower() in ("x", "y")}
    if len(rising := [name for name, values in plain.items() if _rises_like_an_id(values)]) == 1 < len(plain):
        found[rising[0]] = Sign("id", "rises like row numbers")
    return found


def signs_in(
    columns: Mapping[str, Floats | None], subtitles: Mapping[str, str], rows: slice | np.ndarray = slice(None)
) -> dict[str, Sign]:
    """A column is None if some cell is no plain number. `rows` are one group's, within which a column may rank."""
    each = {name: _of_column(name, values, subtitles.get(name, ""), rows) for name, values in columns.items()}
    plain = {name: values for name, values in columns.items() if values is not None and not each[name]}
    return {name: sign for name, sign in each.items() if sign} | _unlike_the_others(plain)


def doubts_in_words(signs: dict[str, Sign]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, sign in signs.items():
        by_reason.setdefault(sign.reason, []).append(name)
    return "; ".join(f"{'each of ' * (len(names) > 1)}{listed(names)} {reason}" for reason, names in by_reason.items())
