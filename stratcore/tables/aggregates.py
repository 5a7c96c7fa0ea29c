"""Finds rows that stand for groups of the other rows, such as World among countries."""

import re

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats
from stratcore.errors import AmbiguousError, InputError, listed
from stratcore.tables.options import CriteriaSource
from stratcore.tables.table import Table

_GROUP = (
    r"(the |whole |rest of (the )?)?world|worldwide|wld|global|all|overall|all [a-z]+s|all other|"
    r"(.* )?(sub-?)?totals?|(.* )?(average|median)|mean|sum|gesamt|insgesamt|oecd( members| countries)?|"
    r"eu[-_ ]?(\d\d.*)?|european union.*|euro ?(area|zone).*|g[- ]?(7|8|20)|brics|asean|"
    r".*(high|low|middle)[- ]income.*|.*(developed|developing) (countries|regions|economies).*|arab world"
)
_REGION = (
    r"((north|south|east|west)(ern)? |central |latin |sub-saharan )?(asia|europe|americas?)|oceania|middle east|"
    r"((north|east|west)(ern)? |southern |central |sub-saharan )?africa|"
    r"(east asia|asia|latin america|europe|middle east),? (&|and) (the )?(pacific|caribbean|central asia|north africa)"
)
_WORKS = re.compile(
    "(source|full|journal)*title|journal(name|id)?|(print|e)?(issn|isbn).*|doi"
)  # a journal may well be called World or Africa
_ROUNDING = 2e-3
_FEWEST_ROWS = 5


def _sums_of_the_rest(values: list[Floats]) -> Bools:
    """The row that is half of every column's total."""
    found = np.zeros(len(values[0]), bool)
    top = int(np.nan_to_num(values[0], nan=-np.inf).argmax())
    halves = (own[top] > 0 and abs(np.nansum(own) / 2 - own[top]) <= _ROUNDING * own[top] for own in values)
    found[top] = len(values) > 1 and len(found) >= _FEWEST_ROWS and all(halves)
    return found


def _suspects(names: list[pd.Series], values: list[Floats], table: Table) -> Bools:
    if any(_WORKS.fullmatch(key) for key in table.keys.values()):
        return _sums_of_the_rest(values) | names[-1].isin(["Total", "TOTAL", "Sum", "Grand Total"]).to_numpy()

    def called(pattern: str) -> Bools:
        return np.any([own.str.fullmatch(pattern, case=False).to_numpy(bool, na_value=False) for own in names], axis=0)

    found = called(_GROUP) | _sums_of_the_rest(values)
    if found.any() or re.search("countr|entity|nation", str(names[0].name).casefold()):
        regions = called(_REGION)
        found |= regions & (2 * regions.sum() < len(regions))
    return found & (2 * found.sum() < len(found))  # most rows being groups, they are the objects


def excluded(
    table: Table, names: list[pd.Series], values: list[Floats], options: CriteriaSource, gone: Bools
) -> tuple[Bools, Bools]:
    """The rows that the user excludes, and those that the export lists as groups.

    `names` are IDs, then titles. Nothing is asked about rows that are `gone` already.
    """

    def among(wanted: list[str]) -> Bools:
        return np.any([own.isin(wanted) for own in names], axis=0) if wanted else np.zeros(len(table), bool)

    by_user, kept = among(options.exclude), among(options.keep)
    if table.export and table.export.objects:
        return by_user, among(list(table.export.aggregates)) & ~kept
    suspects = _suspects(names, values, table) & ~by_user & ~kept & ~gone
    if suspects.any():
        found, first = list(names[-1].fillna(names[0])[suspects].unique()), int(suspects.argmax())
        raise AmbiguousError(
            f"{table.source}, row {table.rows[first]}{' and on' * (len(found) > 1)}: {listed(found)} may stand for "
            "a group of the other rows, and would then distort the strata.",
            ("To leave such rows out", {"exclude": [*options.exclude, *found]}),
            ("If they are objects like the others", {"keep": [*options.keep, *found]}),
        )
    return by_user, np.zeros(len(table), bool)


def check_all_found(frame: pd.DataFrame, options: CriteriaSource) -> None:
    for key, wanted in (("exclude", options.exclude), ("keep", options.keep)):
        known = frame.filter(["id", "label"])
        if absent := [name for name in wanted if not known.isin([name]).any(axis=None)]:
            raise InputError(f"{key}: no row has the ID or name {listed(absent)}. Correct it, or remove it.")
