"""Decides which columns are criteria, or asks."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stratcore.errors import AmbiguousError, Choice, InputError, listed, name_key
from stratcore.tables.exports import set_aside_ignored, year_in
from stratcore.tables.roles import RANGE, check_has_header
from stratcore.tables.signs import RANK_WORDS, Sign, by_name, doubts_in_words, signs_in, words_of
from stratcore.tables.table import UNUSED, Table
from stratcore.tables.totals import overall_scores

CRITERION = "criterion"
_COMPARED_ROWS = 2_000
_FEWEST_COMPARED = 10
_AGAINST_THE_RANK = 0.6  # Spearman's correlation with a rank in which 1 is best
_WELL_FILLED = 0.9  # of the fullest recent year


def _named(table: Table, wanted: list[str], minimized: set[str]) -> list[str]:
    """An export's lasting name for an indicator is kept, since it also finds next year's column."""
    found = {name: table.find(name) for name in wanted}
    if len(set(found.values())) < len(wanted):
        raise InputError(f"criteria: {listed(wanted, 20)} name one column twice.")
    table.assign(found.values(), CRITERION, "named by --criteria")
    ranks = [own for own in found.values() if own not in minimized and (s := by_name(own, True)) and s.kind == "rank"]
    if ranks and not (table.export and table.export.minimize):
        table.notes.append(f"More counts as better on {listed(ranks)}. If 1 is best there, add --minimize.")
    return [own if name_key(name) == name_key(own) else name for name, own in found.items()]


def _exported(table: Table) -> list[str]:
    assert table.export
    set_aside_ignored(table)
    free = set(table.free())
    names = [name for name in table.export.criteria if table.has(name) and table.find(name) in free]
    table.assign(map(table.find, names), CRITERION, f"an indicator of {table.export.name}")
    table.assign(table.free(), UNUSED, f"no indicator of {table.export.name}")
    return names


def _ask_for_a_year(table: Table) -> None:
    """Where each indicator has a column for each year."""
    years: dict[str, list[str]] = {}
    for name in table.free():
        years.setdefault(year_in(name), []).append(name)
    if len(years := {year: names for year, names in years.items() if year}) > 1:
        filled = {year: np.isfinite(table.many_numbers(names)).all(axis=0).sum() for year, names in years.items()}
        year = max(year for year, count in filled.items() if count >= _WELL_FILLED * max(filled.values()))
        raise AmbiguousError(
            f"{table.source} holds the years {min(years)} to {max(years)}, and it is unclear which to score on.",
            (f"To take {year}, the last that is well filled", {"criteria": years[year]}),
        )


def _against_the_rank(table: Table, signs: dict[str, Sign], names: list[str]) -> dict[str, Sign]:
    """Columns that grow as a rank in which 1 is best gets worse."""
    ranks = [name for name, sign in signs.items() if sign.kind == "rank" and sign.sure and words_of(name) & RANK_WORDS]
    if not ranks:
        return {}
    places = pd.to_numeric(table.text(ranks[0]).head(_COMPARED_ROWS).str.extract(r"(\d+)")[0])
    columns = {name: own[:_COMPARED_ROWS] for name in names if (own := table.numbers_if_any(name)) is not None}
    frame = pd.DataFrame({ranks[0]: places} | columns)
    agreement = frame.corr("spearman", min_periods=_FEWEST_COMPARED)[ranks[0]]
    sign = Sign("rank", f"grows as {ranks[0]!r} gets worse, so less may be better")
    return {name: sign for name in columns if agreement[name] > _AGAINST_THE_RANK}


def _ask(table: Table, doubts: dict[str, Sign], plain: list[str], minimized: list[str]) -> AmbiguousError:
    ranks = [name for name, sign in doubts.items() if sign.kind == "rank"]

    def scoring(words: str, more: Collection[str], less_is_better: Collection[str] = ()) -> Choice:
        criteria = [name for name in table.names if name in plain or name in more]
        reversed_ones = {"minimize": [*minimized, *less_is_better]} if less_is_better else {}
        two_values = len(criteria) == 1 and table.text(criteria[0]).nunique() == 2
        return words, {"criteria": criteria, **reversed_ones} | ({"strata": 2} if two_values else {})

    choices = [scoring(f"To leave {'them' if len(doubts) > 1 else 'it'} out", [])] if plain else []
    if ranks:
        as_ranks = scoring(f"To score on {listed(ranks, 3)} with less as better", ranks, ranks)
        choices.insert(0 if len(ranks) >= len(plain) else 1, as_ranks)
    choices.append(scoring(f"To score on {listed(doubts, 3)} with more as better", doubts))
    return AmbiguousError(f"{table.source}: it is unclear what to score on, since {doubts_in_words(doubts)}.", *choices)


def choose_criteria(
    table: Table, wanted: list[str], minimize: list[str], weighted: Collection[str], group: slice | np.ndarray
) -> list[str]:
    """Columns that have a role are no candidates. To `minimize` one, or give it a weight, is to name it."""
    minimized = [table.find(name) for name in minimize if table.has(name)]
    if wanted:
        names = _named(table, wanted, set(minimized))
        table.assign(table.free(), UNUSED, "not among --criteria")
        return names
    if table.export and table.export.criteria:
        return _exported(table)
    if table.export and table.export.indicators_in:
        _ask_for_a_year(table)

    table.assign([name for name in table.free() if table.columns[name].null_count == len(table)], UNUSED, "empty")
    table.assign([name for name in table.free() if not table.is_numeric(name)], UNUSED, "text")
    if not (numeric := table.free()):
        raise InputError(f"{table.source} has no numeric column to score on, among {listed(table.names, 10)}.")
    check_has_header(table, numeric)
    vouched_for = {*minimized, *(table.find(name) for name in weighted if table.has(name))}
    columns = dict(zip(numeric, table.for_each(table.numbers_if_any, numeric), strict=True))
    signs = signs_in(columns, table.subtitles, group)
    signs |= {name: Sign("id", "unnamed", sure=True) for name in numeric if table.is_unnamed(name)}
    banded = [name for name in numeric if columns[name] is None and table.text(name).str.fullmatch(RANGE).any()]
    signs |= {name: Sign("other", "has ranges or ties, as ranks do") for name in banded if name not in signs}
    plain = {name: values for name, values in columns.items() if name not in signs and values is not None}
    signs |= overall_scores(plain)
    signs |= _against_the_rank(table, signs, [name for name in plain if name not in signs])
    signs = {name: sign for name, sign in signs.items() if name not in vouched_for}
    names = [name for name in numeric if name not in signs]

    doubts = {name: sign for name, sign in signs.items() if not sign.sure}
    ranks = [name for name, sign in signs.items() if sign.sure and sign.kind == "rank"]
    if len(ranks) > len(names) + len(doubts):  # then the ranks are the table's subject
        doubts |= dict.fromkeys(ranks, Sign("rank", "is named like a rank"))
    if not (names or doubts):
        doubts = {name: Sign(sign.kind, f"is {sign.reason}") for name, sign in signs.items()}
    if doubts:
        raise _ask(table, doubts, names, minimized)
    for name, sign in signs.items():
        table.assign([name], UNUSED, sign.reason)
    if signs:
        table.notes.append(f"Not used as criteria: {', '.join(f'{n!r} ({s.reason})' for n, s in signs.items())}.")
    table.assign([name for name in names if name in vouched_for], CRITERION, "named by an option")
    table.assign(names, CRITERION, "numbers, with no sign of another role")
    return names
