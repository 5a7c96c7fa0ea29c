"""Opens a tree's response and predictors, which may be two sheets of one workbook."""

import re
from itertools import permutations

import numpy as np

from stratcore.addresses import without_secrets
from stratcore.errors import AmbiguousError, listed
from stratcore.tables.cover import is_coded
from stratcore.tables.options import TreeSource
from stratcore.tables.reading import open_tables
from stratcore.tables.table import WIDE, Table
from stratcore.tables.workbooks import MOST_OFFERED, SeveralSheetsError

RESPONSE_NAME = re.compile(
    r"(?<![a-z])(sp[ep]?|com)(?![a-z])|species|commun|abund|otu|asv|taxa|counts|cover|sequence|response"
)
PREDICTORS_NAME = re.compile(r"env(?!el)|meta(?:data|(?![a-z]))|predictor|covariate|explanatory|habitat")


def _on_sheet(options: TreeSource, location: str, sheet: str, ragged: bool = False) -> list[Table]:
    return open_tables(location, options.model_copy(update={"sheet": sheet}), ragged)


def _all_amounts(table: Table) -> bool:
    columns = {name: table.numbers_if_any(name) for name in table.names[1:WIDE]}
    return all(is_coded(table, name) if own is None else not np.any(own < 0) for name, own in columns.items())


def _pair(options: TreeSource, sheets: list[str]) -> tuple[str, str]:
    """By the sheets' names, or else by which one alone could be abundances."""
    pairs = list(permutations(sheets, 2))
    if options.predictors_sheet:
        pairs = [pair for pair in pairs if pair[1].casefold() == options.predictors_sheet.casefold()] or pairs
    named = [pair for pair in pairs if RESPONSE_NAME.search(pair[0].lower()) or len(sheets) == 2]
    named = [(a, b) for a, b in named if PREDICTORS_NAME.search(b.lower()) and not PREDICTORS_NAME.search(a.lower())]
    if len(found := pairs if len(pairs) == 1 else named) != 1 and len(sheets) == 2:
        amounts = {name: _all_amounts(_on_sheet(options, str(options.response), name)[0]) for name in sheets}
        found = [(a, b) for a, b in pairs if amounts[a] and not amounts[b] and options.measure.reads == "abundances"]
    if len(found) == 1:
        return found[0]
    file = without_secrets(str(options.response))
    raise AmbiguousError(
        f"{file} has tables on the sheets {listed(sheets, 20)}, and it is unclear which is which.",
        *(
            (f"If {a!r} is the response and {b!r} the predictors", {"sheet": a, "predictors_sheet": b})
            for a, b in (named or pairs)[:MOST_OFFERED]
        ),
    )


def open_both(options: TreeSource) -> tuple[list[Table], list[Table]]:
    """The same list twice, where one table holds both."""
    response, ragged = str(options.response), options.measure.reads in ("states", "series")
    one_file, their_sheet = options.predictors in ("", response), options.predictors_sheet
    try:
        responses = open_tables(response, options, ragged) if response else []
    except SeveralSheetsError as several:
        if not one_file:
            raise
        sheet, their_sheet = _pair(options, several.sheets)
        responses = _on_sheet(options, response, sheet, ragged)
    if one_file and not their_sheet:
        return responses, responses
    try:
        return responses, _on_sheet(options, str(options.predictors) or response, their_sheet or options.sheet)
    except SeveralSheetsError as several:
        choices = [(words, {"predictors_sheet": own["sheet"]}) for words, own in several.choices]
        raise AmbiguousError(several.question, *choices) from None
