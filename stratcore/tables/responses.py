"""Reads a response table, whatever its shape, as a row for each case."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.channels import joined_channels
from stratcore.dissimilarities.counts import Abundances, Counts
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.responses import check_not_states
from stratcore.errors import AmbiguousError, InputError, listed, name_key
from stratcore.tables.cover import amounts, are_presences, is_coded
from stratcore.tables.exports import matched, set_aside_ignored
from stratcore.tables.ids import loosely
from stratcore.tables.joins import orientation, refuse_square
from stratcore.tables.long_tables import SPECIES, STATE, TIME, exported_columns, from_long, from_records, named
from stratcore.tables.options import TreeSource
from stratcore.tables.roles import declared_column, periods
from stratcore.tables.signs import by_name, doubts_in_words, is_row_number, named_as_id
from stratcore.tables.spells import from_spells
from stratcore.tables.steps import as_range, choose_steps, from_strings, look_like_states
from stratcore.tables.strays import named_as_no_species, strays
from stratcore.tables.table import UNUSED, Table
from stratcore.tables.taxa import counted_again, told_apart

RESPONSE = "response"
ROW_FOR_EACH_VALUE = ("long", "records", "spells")
_WIDE_IDS = 0.8  # with this share of IDs distinct, a repeat is a slip and not a layout
_MOST_LONG_COLUMNS = 8  # more are species


@dataclass
class ResponseTable:
    frame: Abundances
    """Indexed by ID."""
    rows: Ints
    layout: str
    ignored: list[str]
    """Those of the option `ignore` that the response has."""


def _chosen_columns(table: Table, wanted: list[str]) -> list[str]:
    names, chosen = table.names, []
    for item in wanted:
        cuts = [] if table.has(item) else [k for k, letter in enumerate(item) if letter == ":"]
        cut = next((k for k in cuts if table.has(item[:k]) and table.has(item[k + 1 :])), cuts[0] if cuts else 0)
        if cut:
            a, b = names.index(table.find(item[:cut])), names.index(table.find(item[cut + 1 :]))
            chosen += names[a : b + 1] if a <= b else names[b : a + 1][::-1]
        else:
            chosen.append(table.find(item))
    return list(dict.fromkeys(chosen))


def _apply_export(table: Table) -> str:
    """Returns the layout that the export has."""
    if not (export := table.export) or export.objects:
        return "auto"
    for name in matched(table, export.one_value):
        if (found := table.text(name).dropna().unique()).size > 1:
            raise InputError(f"{table.source} mixes the {name!r} {listed(found)}. Keep the rows of one.")
    set_aside_ignored(table)
    if export.cases:
        cases = [re.fullmatch(export.cases, header) for header in table.headers]
        table.set_columns(
            [case[1] if case else own for case, own in zip(cases, table.headers, strict=True)], table.cells
        )
    return export.layout


def _set_aside(table: Table, names: list[str], reason: str) -> None:
    table.assign(names, UNUSED, reason)
    if names:
        table.notes.append(f"{table.source}: {listed(names)} left out of the response ({reason}).")


def _candidates(table: Table, options: TreeSource, predictors: Table | None) -> list[str]:
    """The columns that have no other role."""
    if predictors is table:
        taken = [
            *options.use,
            *options.ignore,
            *options.named_for("permanova"),
            *options.named_for("coordinates"),
            options.weight,
            options.block,
        ]
        others = {part for name in taken if table.can_find(name) for part in table.parts(table.find(name))}
    else:
        others = set()
        theirs = {key for name, key in predictors.keys.items() if not predictors.is_unnamed(name)} if predictors else ()
        _set_aside(table, [name for name in table.free() if table.keys[name] in theirs], "also among the predictors")
    further = [name for name in table.free() if name not in others and (table.is_unnamed(name) or named_as_id(name))]
    _set_aside(table, [name for name in further if not named([name], SPECIES)], "unnamed, or a further ID")
    _set_aside(table, [name for name in table.free()[:1] if is_row_number(table, name)], "the rows' numbers")
    return [name for name in table.free() if name not in others]


def _ask_for_a_metric(table: Table) -> AmbiguousError:
    question = f"{table.source} holds sequences of states, which a measure of abundances cannot compare."
    return AmbiguousError(question, ("To align them by optimal matching", {"metric": "om"}))


def _row_layout(table: Table, label: str, names: list[str], kind: str) -> str:
    """Repeated IDs mean a long table, or samples that a second column tells apart, or else a fault."""
    labels = table.text(label)
    if labels.nunique() >= _WIDE_IDS * len(labels) or kind == "mixed":
        return "wide"
    if kind == "abundances" and named(names, STATE) and (len(names) == 2 or named(names, "^(start|begin)")):
        raise _ask_for_a_metric(table)
    if kind == "states":
        return "spells" if len(names) > 2 and not named(names, TIME) else "long"
    text = [name for name in names[:_MOST_LONG_COLUMNS] if not table.is_numeric(name)]
    if kind == "abundances" and len(names) == 1 and (text or named(names, SPECIES)):
        return "records"
    if named(names, SPECIES) or (len(names) == 2 and (text or named(names, TIME))):
        return "long"
    seconds = [name for name in [*periods(table), *named(names, TIME), *text, *names[:1]] if name in names]
    second = next(
        (name for name in seconds if not pd.concat([labels, table.text(name)], axis=1).duplicated().any()), ""
    )
    if kind == "series" and second in named(names, TIME):
        return "long"
    if second and len(names) > 2:
        raise AmbiguousError(
            f"{table.source} repeats each {label!r}, and {second!r} tells those rows apart.",
            ("If each row is a sample", {"id": f"{label}+{second}"}),
            *[(f"If {second!r} names the species", {"layout": "long"})] * (second in text),
        )
    return "long" if text and len(names) <= _MOST_LONG_COLUMNS else "wide"


def _numeric(table: Table, names: list[str]) -> list[str]:
    """Leave out text, such as a taxonomy."""
    if are_presences(table, names):
        return names
    text = [name for name in names if not table.is_numeric(name) and table.columns[name].null_count < len(table)]
    text = [name for name in text if table.categories(name, None).notna().any() and not is_coded(table, name)]
    _set_aside(table, text, "not numbers")
    return [name for name in names if name not in table.roles]


def _ask_which_part(table: Table, names: list[str], options: TreeSource) -> AmbiguousError:
    """In a table that holds predictors too, nothing but the user tells a species from a covariate."""
    kind = options.measure.reads
    numeric = [name for name in names if table.is_numeric(name) or is_coded(table, name)]
    plain = {name: own for name in numeric if (own := table.numbers_if_any(name)) is not None}
    check_not_states(pd.DataFrame(plain), MeasureOptions.among(dict(options)))
    doubted = strays(list(plain), np.column_stack(list(plain.values())), kind == "abundances") if plain else {}
    likely = [name for name in (names if kind == "mixed" else numeric) if name not in doubted] or names
    ranges = as_range(table, likely)
    longest = max(ranges, key=lambda item: len(_chosen_columns(table, [item])))
    return AmbiguousError(
        f"{table.source} is the only table, so it is unclear which columns are the response, and which predictors. "
        "If those are in another file, add --predictors.",
        (f"If the response is {longest}", {"columns": [longest]} if ":" in longest else {"columns": ranges}),
    )


def _without_strays(
    table: Table, names: list[str], values: Floats, options: TreeSource, taxa: Table | None
) -> list[int]:
    """The positions of the variables to keep. `taxa` is the table, if they are its rows."""
    ignored, kind = set(map(name_key, options.ignore)), options.measure.reads
    kept = np.array([not ignored or name_key(name) not in ignored for name in names])
    signs = counted_again(names, values, taxa) if kind == "abundances" else {}
    signs = {
        name: sign for name, sign in signs.items() if sign.sure or not (options.columns or name_key(name) in ignored)
    }
    at = np.flatnonzero(kept & [name not in signs for name in names])
    if not options.columns and len(at):
        signs |= strays(
            [names[j] for j in at], values if len(at) == len(names) else values[:, at], kind == "abundances"
        )
    signs = {name: sign for name, sign in signs.items() if name not in table.vouched}
    left = [j for j in range(len(names)) if kept[j] and names[j] not in signs]
    if doubts := {name: sign for name, sign in signs.items() if not sign.sure}:
        cases = [name for name, (role, _) in table.roles.items() if role == "case"]
        everything = as_range(table, cases if taxa else [*(names[j] for j in left), *doubts])
        raise AmbiguousError(
            f"{table.source}: it is unclear what belongs to the response, since {doubts_in_words(doubts)}.",
            *[("To leave such variables out", {"ignore": [*options.ignore, *doubts]})] * bool(left),
            ("If they belong to it", {"columns": everything}),
        )
    if not left:
        raise InputError(
            f"{table.source} has nothing to measure among {listed(names)}. Name its columns with --columns."
        )
    for reason in dict.fromkeys(sign.reason for sign in signs.values()):
        _set_aside(table, [name for name, sign in signs.items() if sign.reason == reason], reason)
    return left


def _cells(table: Table, names: list[str], options: TreeSource) -> Floats:
    if not names:
        raise InputError(f"{table.source} has no columns to measure by {options.metric}. Check --metric and --columns.")
    values = amounts(table, names, options.cover)
    return np.nan_to_num(values, posinf=np.inf, neginf=-np.inf) if options.blanks == "zero" else values


def _text_cells(table: Table, names: list[str], options: TreeSource) -> pd.DataFrame:
    if options.measure.reads == "mixed":
        return pd.DataFrame({name: declared_column(table, name, options) for name in names})
    return pd.DataFrame({name: table.categories(name) for name in names})


def _transposed(table: Table, label: str, names: list[str], options: TreeSource, ids: pd.Index) -> pd.DataFrame:
    """A column that the predictors do not name is a case too, unless its own name or its text says otherwise."""
    kind = options.measure.reads
    if not options.columns:
        unknown = np.array(names, object)[~loosely(pd.Index(names, dtype="str")).isin(loosely(ids.dropna()))]
        about_rows = [n for n in unknown if table.is_unnamed(n) or by_name(n, True) or named_as_no_species(n)]
        _set_aside(table, about_rows, "no case")
        names = [name for name in names if name not in table.roles]
        names = names if kind in ("states", "mixed") else _numeric(table, names)
    others = list(pd.Index(table.names).difference([label, *names], sort=False))
    table.assign(names, "case", "named by --columns" if options.columns else "the cases are the columns")
    if kind in ("states", "mixed"):
        labels = table.text(label)
        if (bad := np.flatnonzero(labels.duplicated() | labels.isna())).size:
            raise table.error(label, bad, "is a repeated or missing name. Give each row its own.")
        return _text_cells(table, names, options).set_axis(pd.Index(labels)).T
    values = _cells(table, names, options).T
    variables = told_apart(table, label, values, others)
    kept = range(len(variables)) if kind == "series" else _without_strays(table, variables, values, options, table)
    return pd.DataFrame(values, pd.Index(names, dtype="str"), variables, copy=False).iloc[:, list(kept)]


def _wide(table: Table, label: str, names: list[str], options: TreeSource, shared: bool) -> pd.DataFrame:
    kind, evidence = options.measure.reads, "named by --columns"
    if kind == "abundances" and look_like_states(table, names) and not are_presences(table, names):
        raise _ask_for_a_metric(table)
    if not options.columns and names:
        evidence, ignored = "no sign of another role", set(map(name_key, options.ignore))
        names = [name for name in names if table.keys[name] not in ignored]
        if kind in ("states", "series"):
            names, evidence = choose_steps(table, names, shared, kind == "states"), "named and filled like steps"
        elif shared:
            raise _ask_which_part(table, names, options)
        names = names if kind in ("states", "mixed") else _numeric(table, names)
    if kind == "states" and len(names) == 1:
        frame = from_strings(table, names[0])
    elif kind in ("states", "mixed") and names:
        numbers = [name for name in names if kind == "mixed" and not options.columns and table.is_numeric(name)]
        numbers = [name for name in numbers if name_key(name) not in map(name_key, options.categorical)]
        if numbers := [name for name in numbers if table.numbers_if_any(name) is not None]:
            kept = {numbers[j] for j in _without_strays(table, numbers, _cells(table, numbers, options), options, None)}
            names = [name for name in names if name in kept or name not in numbers]
        frame = _text_cells(table, names, options)
    else:
        refuse_square(table, label, options.response)
        frame = pd.DataFrame(values := _cells(table, names, options), columns=names, copy=False)
        if kind != "series" and not options.columns:
            frame = frame.iloc[:, _without_strays(table, names, values, options, None)]
            names = list(frame.columns)
        if "cover" not in table.reading:
            check_not_states(frame, MeasureOptions.among(dict(options)))
    table.assign(names, RESPONSE, evidence)
    return frame.set_axis(pd.Index(table.text(label)))


def _of_biom(table: Table, counts: Counts, options: TreeSource, shared: bool) -> ResponseTable:
    if shared or options.columns or options.layout != "auto" or options.measure.reads not in ("abundances", "numbers"):
        raise InputError(
            f"{table.source} holds the abundances of features. It needs --predictors and a measure of abundances, and "
            "takes no --columns or --layout."
        )
    table.assign(table.names, "ID", "names the samples")
    table.reading["layout"] = "BIOM"
    ignored = [name for name in options.ignore if name in counts.columns]
    return ResponseTable(counts.keeping(~counts.columns.isin(ignored)).simplest(), table.rows, "BIOM", ignored)


def _in_channels(table: Table, label: str, options: TreeSource) -> pd.DataFrame:
    frames = {}
    for channel in options.channels:
        table.assign(names := _chosen_columns(table, [channel]), RESPONSE, "named by --channels")
        frames[channel] = from_strings(table, names[0]) if len(names) == 1 else _text_cells(table, names, options)
    return joined_channels(frames).set_axis(pd.Index(table.text(label)))


def read_response(
    table: Table, options: TreeSource, predictors: Table | None, key: str | None, ids: pd.Index
) -> ResponseTable:
    """`key` and `ids` are the predictors' ID column and IDs."""
    kind, shared = options.measure.reads.replace("numbers", "abundances"), predictors is table
    if table.counts:
        return _of_biom(table, table.counts, options, shared)
    exported = _apply_export(table)
    layout: str = "wide" if options.channels else exported if options.layout == "auto" else options.layout
    label, transposed = orientation(table, options, key, ids, layout)
    table.assign([label], "names" if transposed else "ID", "of the variables" if transposed else "names the cases")
    names = _chosen_columns(table, options.columns) or (exported_columns(table) if layout == "records" else [])
    names = names or (table.free() if transposed else _candidates(table, options, predictors))
    if transposed or layout == "auto":
        layout = "transposed" if transposed else _row_layout(table, label, names, kind)
    table.reading["layout"] = layout

    frame: Abundances
    if options.channels:
        frame, rows = _in_channels(table, label, options), table.rows
    elif layout == "transposed":
        frame = _transposed(table, label, names, options, ids)
        rows = np.full(len(frame), table.reading.get("header_row", 0))
    elif layout == "wide":
        frame, rows = _wide(table, label, names, options, shared), table.rows
    elif layout == "long":
        frame, rows = from_long(table, label, names, kind, options)
    else:
        frame, rows = (from_spells if layout == "spells" else from_records)(table, label, names, options)
    ignored = set(map(name_key, options.ignore))
    own = {*table.keys.values(), *(map(name_key, table.text(label).dropna()) if transposed and ignored else ())}
    if not shared:
        table.assign([name for name in table.free() if table.keys[name] in ignored], UNUSED, "named by --ignore")
        table.assign(table.free(), UNUSED, "not among --columns" if options.columns else "no part of the response")
    return ResponseTable(frame, rows, layout, [name for name in options.ignore if name_key(name) in own])
