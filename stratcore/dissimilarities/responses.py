"""A response's rules, and the stage that turns it into the bare arrays that its measure takes."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stratcore.compute import TINY, Floats, Ints
from stratcore.dissimilarities.counts import Abundances, Counts, as_counts
from stratcore.dissimilarities.matrix import Dissimilarity, Response, Variables
from stratcore.dissimilarities.measure import Checked, Tile
from stratcore.dissimilarities.measures.communities import TRANSFORMS, each_cell, equalized
from stratcore.dissimilarities.measures.sequences import GAP
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.phylogeny import tips_of
from stratcore.dissimilarities.preparing import pooled, prepared
from stratcore.dissimilarities.taxonomy import named
from stratcore.dissimilarities.vectors import euclidean
from stratcore.errors import AmbiguousError, InputError, listed
from stratcore.frames import as_numbers, category_name
from stratcore.rules import Cells, Rows, Rule, id_rules

MOST_STATES = 500
_MOST_DESCRIBED = 2_000
_FEWEST_STEPS, _MOST_CODES, _SAMPLED = 4, 12, 500
_EMPTY, _MARKED, _VOID = -1, -2, -3
_MARKS = {"*": _MARKED, "%": _VOID}  # as TraMineR writes a missing state, and a step outside the sequence


def _numeric_part(response: Response) -> pd.DataFrame:
    """A sparse table stands as each row's least and greatest value."""
    reads = response.options.measure.reads
    if isinstance(frame := response.frame, Counts):
        ends = {"least value": frame.matrix.min(axis=1), "greatest value": frame.matrix.max(axis=1)}
        return pd.DataFrame({name: own.toarray().ravel() for name, own in ends.items()})
    if reads == "mixed":
        return frame.select_dtypes("number")
    return frame.iloc[:, :0] if reads == "states" else frame


def check_not_states(frame: Abundances, options: MeasureOptions) -> None:
    """The default measure would add up the codes of sequences as if they were counts."""
    is_default = options.model_copy(update={"seed": 0}).in_effect() == MeasureOptions().in_effect()
    if not is_default or isinstance(frame, Counts) or min(frame.shape) < _FEWEST_STEPS:
        return
    stems = pd.Series([re.sub(r"\d+", "#", str(name)).casefold() for name in frame.columns[:_SAMPLED]])
    alike = (stems == (stem := stems.mode()[0])).to_numpy()
    numbered = alike.sum() >= _FEWEST_STEPS and not re.match("sp|otu|asv|tax", stem)
    corner = frame.iloc[:_SAMPLED, np.flatnonzero(alike | (not numbered))]
    if not all(map(pd.api.types.is_numeric_dtype, corner.dtypes)):
        return
    codes = as_numbers(corner)
    found, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    if not 1 < len(found) <= _MOST_CODES or (found % 1).any() or found[-1] > 2 * _MOST_CODES:
        return
    by_chance = np.square(counts / counts.sum()).sum()
    both = ~np.isnan(codes[:, 1:] + codes[:, :-1])
    lasting = (codes[:, 1:] == codes[:, :-1]).sum() > both.sum() * (1 + by_chance) / 2
    if sum(map(bool, (found[0] > 0, lasting, numbered))) >= 2:
        raise AmbiguousError(
            f"The response's columns {listed(corner.columns, 3)} hold {len(found)} small codes, as the states of "
            "sequences do. Bray-Curtis would take them for abundances.",
            ("If they are states", {"metric": "om"}),
            ("If they are abundances", {"totals": "meaningful"}),
        )


def response_rules(response: Response, rows: Rows) -> list[Rule]:
    options, rules = response.options, id_rules(rows)
    if options.measure.reads == "states":
        return rules
    numbers, transformed = _numeric_part(response), options.transform != "none"
    cells = Cells(rows, list(map(str, numbers.columns)), as_numbers(numbers))
    rules.append(cells.finite())
    if transformed or not options.measure.allows_missing:
        rules.append(cells.filled("Fill it in. If empty cells mean none, write 0 or add --blanks zero."))
    if transformed or options.measure.reads == "abundances":
        problem = "is a negative abundance. Correct it, or use --metric euclidean."
        rules.append(cells.within("no abundance is negative", problem, low=0))
    if not options.pseudocount:
        rules.append(cells.within("no abundance is 0", "has no log. Give a --pseudocount above 0.", low=TINY))
    return rules


def _natural(text: str) -> list[str | int]:
    return [int(part) if k % 2 else part.casefold() for k, part in enumerate(re.split(r"(\d+)", text))]


def _gaps_kept(codes: Ints, options: MeasureOptions) -> np.ndarray:
    """A step that is marked as missing lies inside its sequence, wherever it stands."""
    inside = (codes >= 0) | (codes == _MARKED)
    started, unfinished = inside.cumsum(axis=1) > 0, inside[:, ::-1].cumsum(axis=1)[:, ::-1] > 0
    return np.isin(codes, [_EMPTY, _MARKED]) & (
        (~started & unfinished & (options.leading_gaps == "state"))
        | (started & unfinished & (options.interior_gaps == "state"))
        | (~unfinished & (options.trailing_gaps == "state"))
    )


def _all_cells(frame: pd.DataFrame) -> pd.Series:
    """Column after column. Text stays in Arrow, where it needs no Python objects."""
    if all(isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes):
        columns = [pa.array(column.array) for _, column in frame.items()]
        return pa.chunked_array([chunk for cells in columns for chunk in getattr(cells, "chunks", [cells])]).to_pandas()
    return pd.Series(frame.to_numpy(object).ravel("F"), dtype=object)


def _costs_among(states: list[str], supplied: pd.DataFrame) -> Floats:
    """Substituting a gap costs the most, unless the table says. A state that it lacks has NaN."""
    table = Dissimilarity.from_matrix(supplied).to_frame().rename(index=category_name, columns=category_name)
    if GAP not in table.index:
        table = table.reindex([*table.index, GAP], columns=[*table.index, GAP], fill_value=table.to_numpy().max())
    return table.reindex(states, columns=states).to_numpy(float)


def _dense(response: Response) -> pd.DataFrame:
    return response.frame.dense() if isinstance(response.frame, Counts) else response.frame


def _states(response: Response) -> tuple[Checked, Variables | None]:
    """Codes in their own time positions, with -1 for gaps that are dropped."""
    frame = _dense(response)
    codes, found = _all_cells(frame).factorize()
    names = list(map(category_name, found))
    states = sorted(set(names) - set(_MARKS), key=lambda name: (_natural(name), name))
    if len(states) > MOST_STATES:
        raise InputError(
            f"The sequences have {len(states):,} states, such as {listed(states, 3)}, and the limit is "
            f"{MOST_STATES}. Name the state columns with --columns, or use dtw for numeric series."
        )
    places = [_MARKS.get(name) or states.index(name) for name in names]
    codes = np.array([*places, _EMPTY])[codes].reshape(frame.shape[::-1]).T.copy()
    if (codes < 0).any():
        kept = _gaps_kept(codes, response.options)
        codes = np.where(kept, len(states), np.maximum(codes, _EMPTY))
        states += [GAP] * bool(kept.any())
    costs = None if response.costs is None else _costs_among(states, response.costs)
    variables = Variables("states", list(map(str, frame.columns)), codes, codes, states)
    return Checked(frame.index, codes, response.options, states, costs, response.weights), variables


def _on_unit_scale(column: pd.Series) -> Floats:
    """Numbers and grades span 0 to 1. Categories are whole numbers apart."""
    if pd.api.types.is_numeric_dtype(column):
        values = as_numbers(column)
    else:
        ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
        codes = column.cat.codes.to_numpy() if ordered else pd.factorize(column)[0]
        values = np.where(codes < 0, np.nan, codes)
        if not ordered:
            return values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return (values - low) / (high - low if high > low else 1)


def _mixed(response: Response) -> tuple[Checked, Variables | None]:
    scaled = np.column_stack([_on_unit_scale(column) for _, column in _dense(response).items()])
    numbers = _numeric_part(response)
    variables = Variables("numbers", list(map(str, numbers.columns)), as_numbers(numbers), as_numbers(numbers))
    return Checked(response.frame.index, scaled, response.options), variables if variables.names else None


def _quantity(options: MeasureOptions) -> str:
    if options.measure.compares == "presence":
        return "presence"
    are_shares = options.totals == "equalize" or options.transform in ("relative", "wisconsin")
    plain = "shares" if are_shares else "abundances" if options.measure.reads == "abundances" else "values"
    quantity = {"log": f"log {plain}", "sqrt": f"square roots of {plain}"}.get(options.transform, plain)
    if options.measure.compares == "shares" and quantity != "shares":
        return "shares" if quantity == plain else f"shares of {quantity}"
    return quantity


def _compared(given: Any, options: MeasureOptions) -> tuple[Any, Any]:
    """The numbers after their transform, and the quantity that the measure compares."""
    seen = TRANSFORMS[options.transform](equalized(given, options.transform) if options.totals == "equalize" else given)
    if options.measure.compares == "presence":
        return seen, each_cell(np.sign, seen)
    return seen, TRANSFORMS["relative"](seen) if options.measure.compares == "shares" else seen


def _described(response: Response, names: pd.Index, compared: Any, measured: Any, notes: list[str]) -> list[Any]:
    """Names, compared values and measured values, by any taxa. Of a sparse table, only the commonest."""
    options = response.options
    if options.rank != "feature" and options.phylogeny:
        taxa = named(as_counts(response.frame), response.taxonomy, options.rank, notes)
        names, compared = taxa.columns, _compared(taxa.matrix, options)[1]
        measured = compared
    elif options.rank == "feature" and response.taxonomy is not None:
        names = named(as_counts(response.frame), response.taxonomy, options.rank, notes).columns
    if isinstance(compared, np.ndarray):
        return [list(map(str, names)), compared, measured]
    kept = np.sort(np.argsort(-compared.sum(axis=0), kind="stable")[:_MOST_DESCRIBED])
    if len(kept) < len(names):
        notes.append(f"All {len(names):,} features were measured, and the {len(kept):,} commonest are described.")
    return [list(map(str, names[kept])), compared[:, kept].toarray(), measured[:, kept].toarray()]


def _numbers(response: Response, notes: list[str]) -> tuple[Checked, Variables | None]:
    response = pooled(response, notes)
    frame, options, entry = response.frame, response.options, response.options.measure
    stays_sparse = isinstance(frame, Counts) and entry.takes_sparse
    given: Any = as_counts(frame).matrix if stays_sparse else np.array(as_numbers(_dense(response)), order="C")
    seen, compared = _compared(given, options)
    seen = entry.points(seen, options) if entry.points else compared
    if not (entry.tiler or stays_sparse):
        seen = seen - seen.mean(axis=0)  # products about the centre lose fewer digits
    signed = entry.reads == "numbers" and given.min() < 0
    kind: Any = "series" if entry.reads == "series" else "numbers" if signed else "abundances"
    if entry.reads == "abundances" and (empty := given.sum(axis=1) == 0).any():
        rule = "at 1 from every other sample" if entry.tiler and entry.name != "weighted-unifrac" else "at the origin"
        notes.append(
            f"Empty samples: {listed(frame.index[empty])}. Each is put {rule}, and at 0 from another empty one."
        )
    names, compared, measured = _described(response, frame.columns, compared, seen, notes)
    variables = Variables(kind, names, compared, measured, quantity=_quantity(options))
    if response.phylogeny is None:
        return Checked(frame.index, seen, options), variables
    tips = tips_of(frame.columns, given, response.phylogeny, notes)
    tree = (
        tips[tips >= 0],
        response.phylogeny["parent"].to_numpy(np.int64, copy=True),
        response.phylogeny["length"].to_numpy(copy=True),
    )
    return Checked(frame.index, given[:, np.flatnonzero(tips >= 0)], options, tree=tree), variables


def _tile(checked: Checked) -> Tile:
    tiler = checked.options.measure.tiler
    return tiler(checked) if tiler else euclidean(checked.values)


def measure(response: Response) -> Dissimilarity:
    """Say how to compute any part of the matrix of a response that meets its rules."""
    if not min(response.frame.shape):
        raise InputError("The response has no rows or no columns.")
    response = prepared(response)
    entry, frame, notes = response.options.measure, response.frame, list(response.notes)
    readers: dict[str, Callable[[Response], tuple[Checked, Variables | None]]] = {"states": _states, "mixed": _mixed}
    checked, variables = readers[entry.reads](response) if entry.reads in readers else _numbers(response, notes)
    if entry.reads == "states" and (blank := (checked.values < 0).all(axis=1)).any():
        notes.append(f"The sequences {listed(frame.index[blank])} have no states at all.")
    coordinates = checked.values if isinstance(checked.values, np.ndarray) and not entry.tiler else None
    if isinstance(frame, pd.DataFrame):  # the caller's later edits must not reach it
        response = replace(response, frame=frame.copy(deep=False))
    return Dissimilarity(frame.index, partial(_tile, checked), None, coordinates, response, variables, notes)


def _part_of(matrix: np.ndarray, at: Ints) -> Tile:
    return lambda rows, columns: matrix[np.ix_(at[rows], at[columns])].astype(float)


def measured_among(whole: Dissimilarity, response: Response, at: Ints, weights: Floats | None = None) -> Dissimilarity:
    """The dissimilarities that the cases `at` would have by themselves, so that no other case shapes them."""
    own = response.of(at)
    part = measure(own if weights is None else replace(own, weights=weights))
    if whole.stored is not None and not response.options.is_estimated:
        part.tiler = partial(_part_of, whole.stored, at)
    return part
