"""Ingests the tables of a tree: predictors, and a response or a matrix."""

import re

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.dissimilarities.counts import Counts, stacked_counts
from stratcore.errors import AmbiguousError, InputError, counted, listed, name_key
from stratcore.formulas import parse_terms
from stratcore.options import Location
from stratcore.tables.about_features import read_phylogeny, read_taxonomy
from stratcore.tables.exports import matched
from stratcore.tables.ingested import (
    Facts,
    Ingested,
    add_ruled_columns,
    origins,
    sampled,
    stacked,
    stored_name,
    unused_in,
)
from stratcore.tables.joins import predictor_key, repeat_for_samples
from stratcore.tables.matrices import Matrix, read_id_list, read_matrix
from stratcore.tables.options import TreeSource
from stratcore.tables.reading import SOURCE_COLUMN, source_labels
from stratcore.tables.responses import ROW_FOR_EACH_VALUE, read_response
from stratcore.tables.roles import check_has_header, check_sentinels, dates_in, less_codes, predictor_column
from stratcore.tables.sheet_pairs import open_both
from stratcore.tables.signs import is_row_number, named_as_id
from stratcore.tables.table import UNUSED, Table

PREDICTOR = "predictor"
_BOOKKEEPING = re.compile(r"(barcode|linkerprimer|reverseprimer)(sequence)?|description|notes?|comments?|remarks?")
_WEIGHT = "(sampl(e|ing)|survey|case|design|person|p|f)(weights?|wg?t)|wgt"
_VARIABLES = {"abundances": ("species", "species"), "states": ("step", ""), "series": ("step", "")}


def _why_no_predictor(table: Table, name: str, key: str) -> str | None:
    if table.is_unnamed(name) or _BOOKKEEPING.fullmatch(name_key(name)):
        return "unnamed, or bookkeeping"
    if is_row_number(table, name) and len(table.free()) > 1:
        return "the rows' numbers"
    if named_as_id(name) and table.text(name).is_unique:
        return "a further ID"
    if table.reading.get("layout") in ROW_FOR_EACH_VALUE:
        return "varies within a case" if table.text(name).groupby(table.text(key)).nunique().max() > 1 else None
    return None


def _check_no_weights(table: Table, options: TreeSource) -> None:
    """Beside life courses a weight is a survey's, and beside species more likely a body's."""
    pattern = _WEIGHT + "|weights?|wt" * (options.measure.reads == "states")
    weights = [name for name in matched(table, pattern) if name in table.free() and table.is_numeric(name)]
    if weights and not options.weight:
        raise AmbiguousError(
            f"{table.source}: {weights[0]!r} may hold the cases' weights, or be a predictor.",
            ("To weight the cases by it", {"weight": weights[0]}),
            ("To leave it out", {"ignore": [*options.ignore, weights[0]]}),
            ("To split on it", {"use": table.free()}),
        )


def predictor_names(table: Table, options: TreeSource, key: str, notes: list[str]) -> list[str]:
    ignored = [table.find(name) for name in options.ignore if table.has(name)]
    table.assign(ignored, UNUSED, "named by --ignore")
    in_terms = [name for term in parse_terms(options.named_for("terms"), table.has) for name in term]
    if wanted := options.use or in_terms:
        names, option = (
            [name for name in dict.fromkeys(map(table.find, wanted)) if name not in ignored],
            "use" if options.use else "terms",
        )
        table.assign(names, PREDICTOR, f"named by --{option}")
        table.assign(table.free(), UNUSED, f"not among --{option}")
        return names
    check_has_header(table, table.free())
    if passed := {name: reason for name in table.free() if (reason := _why_no_predictor(table, name, key))}:
        notes.append(f"Not used as predictors: {', '.join(f'{n!r} ({why})' for n, why in passed.items())}.")
    for name, reason in passed.items():
        table.assign([name], UNUSED, reason)
    _check_no_weights(table, options)
    table.assign(names := table.free(), PREDICTOR, "describes the cases")
    return names


def _read_predictors(tables: list[Table], options: TreeSource, key: str, facts: Facts) -> pd.DataFrame:
    first, frames = tables[0], []

    def find(name: str) -> str:
        return SOURCE_COLUMN if name_key(name) == SOURCE_COLUMN and not first.has(name) else first.find(name)

    named = {
        "weight": [options.weight],
        "block": [options.block],
    }
    named |= {role: options.named_for(role) for role in ("permanova", "coordinates")}
    roles = {role: [find(name) for name in names if name] for role, names in named.items()}
    for role in ("weight", "block", "coordinates"):
        first.assign(filter(first.can_find, roles[role]), role, f"named by --{role}")
    names = predictor_names(first, options, key, facts.notes)
    first.roles |= {name: ("tested", "named by --permanova") for name in roles["permanova"] if name not in names}
    ruled = [name for name in options.ruled_columns if name not in facts.ruled]
    for table, label in zip(tables, source_labels(tables), strict=True):
        columns = origins(table, table.text(table.find(key)))
        columns |= {
            stored_name(name): table.numbers(table.find(name)) for name in roles["weight"] + roles["coordinates"]
        }
        for name in names + list(filter(table.has, roles["permanova"])):
            columns.setdefault(stored_name(name), predictor_column(table, table.find(name), options))
        for name in roles["block"] + roles["permanova"]:
            cells = less_codes(table.categories(table.find(name))) if table.can_find(name) else label
            columns.setdefault(stored_name(name), cells)
        add_ruled_columns(columns, table, options, ruled, "predictors", facts)
        frames.append(pd.DataFrame(columns))
    facts.columns |= {"id": [key], "predictors": names, **roles}
    facts.record(tables, "predictors")
    return _each_case_once(stacked(frames), first)


def _each_case_once(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Where the predictors stand beside a response that has several rows a case."""
    if table.reading.get("layout") in ROW_FOR_EACH_VALUE:
        return frame.drop_duplicates([name for name in frame if name != "row"], ignore_index=True)
    return frame


def _add_matrix(matrix: Matrix, ingested: Ingested) -> None:
    ingested.facts.inputs.append({"role": "distances", **matrix.reading})
    ingested.tables["response"] = pd.DataFrame({"id": matrix.ids, "file": matrix.reading["file"], "row": matrix.rows})
    ingested.matrices["distances"] = pd.Index(matrix.ids), matrix.values


def _read_responses(
    responses: list[Table], predictors: list[Table], options: TreeSource, key: str, ids: pd.Index, ingested: Ingested
) -> None:
    reads = [read_response(t, options, t if predictors is responses else predictors[0], key, ids) for t in responses]
    for name in set(options.ignore).difference(*(read.ignored for read in reads)):
        predictors[0].find(name)
    if len(scales := {table.reading.get("cover") for table in responses}) > 1:
        choices = ((f"If all are on the scale {name}", {"cover": name}) for name in scales - {None})
        raise AmbiguousError("Only some of the response's files have cover codes such as +.", *choices)
    frames, facts = [read.frame for read in reads], ingested.facts
    lists_presences = options.measure.reads == "abundances" and {r.layout for r in reads} <= {"long", "records", "BIOM"}
    if len(frames) > 1 and (options.blanks == "zero" or lists_presences or any(isinstance(f, Counts) for f in frames)):
        frames = [stacked_counts(frames).simplest()]
    frame = frames[0] if len(frames) == 1 else pd.concat(frames)
    own = [{"file": table.source, "row": read.rows} for table, read in zip(responses, reads, strict=True)]
    cases = stacked(list(map(pd.DataFrame, own)))
    cases.insert(0, "id", frame.index.astype("str"))
    if isinstance(frame, Counts):
        ingested.counts = frame
    else:
        cases = pd.concat([cases, frame.rename(columns=stored_name).reset_index(drop=True)], axis=1)
        by_key = {name_key(name): stored_name(name) for name in frame.columns if options.ruled_columns}
        facts.ruled |= {n: ["response", by_key[name_key(n)]] for n in options.ruled_columns if name_key(n) in by_key}
    ingested.tables["response"], facts.columns["response"] = cases, list(frame.columns)
    facts.record(responses, "response")


def read_about_features(phylogeny: Location, taxonomy: Location, ingested: Ingested) -> None:
    for role, location, read in (("phylogeny", phylogeny, read_phylogeny), ("taxonomy", taxonomy, read_taxonomy)):
        if location:
            ingested.tables[role], reading = read(location)
            ingested.facts.inputs.append({"role": role, **reading})


def response_in_words(cases: int, variables: list[str], options: TreeSource) -> str:
    what = counted(len(variables), *_VARIABLES.get(options.measure.reads, ("variable", "")))
    if options.taxonomy:
        return f"{counted(cases, 'case')} by {counted(len(variables), 'feature')} that the taxonomy names"
    channels = f" in the channels {listed(options.channels)}" * bool(options.channels)
    return f"{counted(cases, 'case')} by {what} {sampled(variables)}{channels}"


def _in_one_line(ingested: Ingested, options: TreeSource) -> str:
    columns, count = ingested.facts.columns, len(ingested.tables["response"])
    what = f"a matrix of {counted(count, 'case')}"
    what = response_in_words(count, columns["response"], options) if options.response else what
    predictors = f"{counted(len(columns['predictors']), 'predictor')} {sampled(columns['predictors'])}".strip()
    roles = "".join(f", {role} {name}" for role in ("weight", "block") for name in columns[role])
    roles += f", coordinates {' and '.join(columns['coordinates'])}" * bool(columns["coordinates"])
    return f"Read as {what} and {predictors}, ID {columns['id'][0]}{roles}{unused_in(ingested.opened)}."


def read_tree_inputs(options: TreeSource) -> Ingested:
    """The tables `predictors` and `response`, which for a matrix has only its cases."""
    if not (options.response or (options.distances and options.predictors)):
        raise InputError("Name the tables to read: --response FILE or --distances FILE, and --predictors FILE.")
    facts, matrix, (responses, predictors) = Facts(), None, open_both(options)
    if options.distances and options.matrix_ids != "predictors":
        labels = read_id_list(options.matrix_ids, options) if options.matrix_ids else None
        matrix = read_matrix(options.distances, options, labels)
    if responses and predictors is not responses:
        plot, *_ = [repeat_for_samples(table, responses, options.id) for table in predictors]
        if plot and not options.block:
            options = options.model_copy(update={"block": plot})
            facts.notes.append(f"Samples of one {plot!r} share its predictors, so they are kept together as a block.")
    key = predictor_key(predictors[0], options.id, responses[0] if responses else None, matrix.ids if matrix else None)
    ids = pd.concat([table.text(table.find(key)) for table in predictors], ignore_index=True)
    for name in [*options.categorical, *options.ordered, *(options.ignore if options.distances else [])]:
        if not (responses and responses[0].has(name)):
            predictors[0].find(name)

    ingested = Ingested(facts, opened=list(dict.fromkeys([*responses[:1], predictors[0]])))
    if options.distances:
        _add_matrix(matrix or read_matrix(options.distances, options, ids), ingested)
    else:
        _read_responses(responses, predictors, options, key, pd.Index(ids), ingested)
    ingested.tables["predictors"] = _read_predictors(predictors, options, key, facts)
    read_about_features(options.phylogeny, options.taxonomy, ingested)
    if options.costs:
        costs = read_matrix(options.costs, options)
        ingested.matrices["costs"] = pd.Index(costs.ids), costs.values
        facts.inputs.append({"role": "costs", **costs.reading})
    facts.reading = _in_one_line(ingested, options)
    return ingested


def read_new_cases(
    options: TreeSource, kinds: dict[str, str], needed: set[str], known: dict[str, list[str]], ignored: list[str]
) -> Ingested:
    """A model's predictors, typed by the `kinds` that it knows them as, and any response.

    `known` are its own input's columns by role, and `ignored` those that it left out.
    """
    facts, frames, (responses, tables) = Facts(), [], open_both(options)
    key = options.id or known["id"][0] * (responses or tables)[0].can_find(known["id"][0])
    for table in tables if responses and responses is not tables else []:
        repeat_for_samples(table, responses, key)
    key = predictor_key(tables[0], key, responses[0] if responses else None)
    kinds = {name: kind for name, kind in kinds.items() if name in needed or all(table.has(name) for table in tables)}
    for table in responses:
        table.vouched = set(known.get("response", []))
    for table in tables:
        columns = origins(table, table.text(table.find(key)))
        for name, kind in kinds.items():
            try:
                columns[stored_name(name)] = _as_known(table, table.find(name), kind, options)
            except InputError:
                if name in needed:
                    raise
                columns[stored_name(name)] = np.full(len(table), np.nan)
                facts.notes.append(f"{name!r}, which the model does not use, cannot be read and was not checked.")
        add_ruled_columns(
            columns,
            table,
            options,
            [n for n in options.ruled_columns if table.has(n) or not responses],
            "predictors",
            facts,
        )
        frames.append(pd.DataFrame(columns))
    ingested = Ingested(facts, {"predictors": (frame := stacked(frames))})
    used = f"{counted(len(kinds), 'predictor')} {sampled(list(kinds))}".strip()
    facts.reading = f"Read as {counted(len(frame), 'case')} with the model's {used}, ID {key}."
    if responses:
        present = [name for name in ignored if responses[0].has(name)]
        options = options.model_copy(update={"use": list(kinds), "ignore": options.ignore or present})
        _read_responses(responses, tables, options, key, pd.Index(frame["id"]), ingested)
        cases = ingested.tables["response"]
        facts.reading += f" The response has {response_in_words(len(cases), facts.columns['response'], options)}."
        if responses is tables:
            ingested.tables["predictors"] = _each_case_once(frame, tables[0])
    elif options.distances:
        _add_matrix(read_matrix(options.distances, options), ingested)
    facts.columns |= {"id": [key], "predictors": list(kinds)}
    facts.record(tables, "predictors")
    return ingested


def _as_known(table: Table, name: str, kind: str, options: TreeSource) -> pd.Series | Floats:
    if kind == "numeric":
        check_sentinels(table, name, options)
        return table.numbers(name)
    return dates_in(table, name, options) if kind == "date" else table.categories(name, None)
