"""Dates as people write them."""

import re

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.errors import CellError

_TIME = r"([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)? ?(Z|UTC|[-+]\d\d:?\d\d)?)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = rf"[12]\d{{3}}(-(0\d|1[0-2])|([-/.])\d\d?\3\d\d?{_TIME})"
_YEAR_LAST = rf"\d\d?([-/.])\d\d?\1[12]\d{{3}}{_TIME}|\d\d?/\d\d?/\d\d{_TIME}"
_IN_WORDS = rf"\d\d?[- ]?{_MONTH}[- ,]*(\d\d){{1,2}}{_TIME}|{_MONTH}[- ](\d\d?,? )?\d{{4}}"
_FORMS = [re.compile(form, re.IGNORECASE) for form in (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS)]
_SAMPLED, _MOSTLY = 200, 0.75
_DAY = pd.Timedelta(days=1)
EPOCH = pd.Timestamp("1970-01-01")


def mostly_dates(cells: pd.Series) -> bool:
    """One slip must not turn a column of dates into categories. Seasons such as 2012-13 are none."""
    texts = list(map(str, cells.dropna().iloc[:_SAMPLED].tolist()))
    dated = {text for text in set(texts) if any(form.fullmatch(text) for form in _FORMS)}
    if 2 * sum(map(dated.__contains__, texts)) <= len(texts):
        return False
    first = pd.Series(texts, dtype="str")
    return max(_parsed(first, day_first).notna().mean() for day_first in (True, False)) >= _MOSTLY


def _with_centuries(texts: pd.Series) -> pd.Series:
    """Years of two digits are taken to lie as close together as they can, and before 2050."""
    parts = texts.str.extract(r"^(\d\d?(?:/\d\d?/|[- ]?[A-Za-z]+[- ,]*))(\d\d)(?!\d)(.*)$").dropna()
    if parts.empty:
        return texts
    years = parts[1].astype(int)
    found = np.unique(years)
    first = found[np.diff(found, prepend=found[-1] - 100).argmax()]
    years = first + (years - first) % 100
    years += 2000 if years.max() < 50 else 1900
    return (parts[0] + years.astype("str") + parts[2]).reindex(texts.index).fillna(texts)


def _parsed(texts: pd.Series, day_first: bool) -> pd.Series:
    """Missing where a text is no date in this order."""
    texts = _with_centuries(texts)
    year_first, year_last, in_words = (texts.map(lambda text, f=form: bool(f.fullmatch(text))) for form in _FORMS)
    parts = texts.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.](.*)")
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    possible = year_first | in_words | (year_last & (pd.to_numeric(month) <= 12))
    month_first = texts.mask(year_last, month + "/" + day + "/" + parts[2]).where(possible)
    return pd.to_datetime(month_first, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)


def as_dates(cells: pd.Series, order: str = "auto") -> pd.Series:
    """Text as dates. The column itself settles whether day or month comes first, unless `order` does."""
    codes, found = pd.factorize(cells)
    texts = pd.Series(found, dtype="str")
    if order == "auto" and texts.str.match(r"\d\d?\.").any():  # no country puts the month before a point
        order = "day-first"
    orders = ["day-first", "month-first"] if order == "auto" else [order]
    best, *other = sorted((_parsed(texts, each == "day-first") for each in orders), key=lambda own: own.isna().sum())
    if best.isna().any():
        raise CellError(
            cells.isin(texts[best.isna()]).to_numpy(), "is not a date as the others are. Write it like 2024-03-01."
        )
    if other and other[0].notna().all() and (differs := best != other[0]).any():
        choices = [(f"If the {each.removesuffix('-first')} comes first", {"dates": each}) for each in orders]
        raise CellError(cells.isin(texts[differs]).to_numpy(), "could have the day or the month first.", *choices)
    return pd.Series(best.astype("datetime64[us]").array.take(codes, allow_fill=True), cells.index, name=cells.name)


def as_days(dates: pd.Series) -> Floats:
    """Since 1970, and NaN where missing."""
    return (
        (pd.to_datetime(dates, utc=True).astype("datetime64[us, UTC]").dt.tz_convert(None) - EPOCH)
        .div(_DAY)
        .to_numpy(float)
    )
