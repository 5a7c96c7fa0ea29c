"""Ingests the tables of a tree: predictors, and a response or a matrix."""

import re

import pandas as pd

from stratcore.errors import InputError, listed, name_key
from stratcore.tables.ids import loosely, overlap
from stratcore.tables.ingested import Facts, Ingested, add_ruled_columns, origins, stacked, stored_name
from stratcore.tables.matrices import read_id_list, read_matrix
from stratcore.tables.options import TableSource, TreeSource
from stratcore.tables.reading import SOURCE_COLUMN, open_tables, source_labels
from stratcore.tables.responses import declared_column, read_response
from stratcore.tables.roles import check_has_header, id_candidates
from stratcore.tables.table import Table

_BOOKKEEPING = re.compile(r"(barcode|linkerprimer|reverseprimer)(sequence)?|description|notes?|comments?|remarks?")


def _predictor_id(table: Table, named: str, response: Table | None = None, ids: pd.Series | None = None) -> str:
    """The likeliest ID column that holds labels of the response, or the matrix's `ids`."""
    if named:
        return table.find(named)
    candidates = [*id_candidates(table), table.names[0]]
    if response and response.source != table.source:
        in_both = [name for name in table.names if not table.is_unnamed(name) and response.has(name)]
        in_both = [name for name in in_both if name in candidates or table.text(name).is_unique]
        candidates = sorted(in_both, key=lambda name: name not in candidates) + candidates
        labels = [response.text(name) for name in {*id_candidates(response)[:3], response.names[0]}]
        ids = pd.concat([pd.Series(response.names, dtype="str"), *labels])
    if ids is None or len(set(candidates)) == 1:
        return candidates[0]
    known = loosely(pd.Index(ids.dropna()))
    return next((name for name in candidates if overlap(pd.Index(table.text(name)), known) > 0), candidates[0])


def _predictor_names(table: Table, options: TreeSource, taken: list[str], notes: list[str]) -> list[str]:
    ignored = {table.find(name) for name in options.ignore}
    if options.use:
        return [name for name in dict.fromkeys(map(table.find, options.use)) if name not in ignored]
    names = [name for name in table.names if name not in ignored and name not in taken]
    check_has_header(table, names)
    passed = [name for name in names if table.is_unnamed(name) or _BOOKKEEPING.fullmatch(name_key(name))]
    if passed:
        notes.append(f"Not used as predictors, being unnamed or bookkeeping: {listed(passed)}. --use can name them.")
    return [name for name in names if name not in passed]


def read_predictors(tables: list[Table], options: TreeSource, key: str, used: list[str], facts: Facts) -> pd.DataFrame:
    """`used` are columns that the response took."""
    first, frames = tables[0], []

    def find(name: str) -> str:
        return SOURCE_COLUMN if name_key(name) == SOURCE_COLUMN and not first.has(name) else first.find(name)

    named = {"weight": [options.weight], "block": [options.block], "permanova": options.permanova}
    roles = {role: [find(name) for name in names if name] for role, names in named.items()}
    names = _predictor_names(first, options, [key, *used, *roles["weight"], *roles["block"]], facts.notes)
    ruled = [name for name in options.ruled_columns if name not in facts.ruled]
    for table, label in zip(tables, source_labels(tables), strict=True):
        columns = origins(table, table.text(table.find(key)))
        columns |= {stored_name(name): table.numbers(table.find(name)) for name in roles["weight"]}
        for name in names:
            columns.setdefault(stored_name(name), declared_column(table, table.find(name), options))
        for name in roles["block"] + roles["permanova"]:
            columns.setdefault(stored_name(name), table.categories(table.find(name)) if table.has(name) else label)
        add_ruled_columns(columns, table, options, ruled, "predictors", facts)
        frames.append(pd.DataFrame(columns))
    facts.columns |= {"id": [key], "predictors": names, **roles}
    facts.record(tables, "predictors")
    return stacked(frames)


def read_tree_inputs(options: TreeSource) -> Ingested:
    """The tables `predictors` and `response`, which for a matrix has only its cases."""
    if not (options.response or (options.distances and options.predictors)):
        raise InputError("Name the tables to read: --response FILE or --distances FILE, and --predictors FILE.")
    facts, used = Facts(), []
    ragged = options.measure.reads in ("states", "series")
    responses = open_tables(options.response, options, ragged) if options.response else []
    predictors = responses if options.predictors in ("", options.response) else open_tables(options.predictors, options)
    matrix = None
    if options.distances and options.matrix_ids != "predictors":
        labels = read_id_list(options.matrix_ids, options) if options.matrix_ids else None
        matrix = read_matrix(options.distances, options, labels)
    key = _predictor_id(predictors[0], options.id, responses[0] if responses else None, matrix.ids if matrix else None)
    ids = pd.concat([table.text(table.find(key)) for table in predictors], ignore_index=True)
    for name in [*options.categorical, *options.ordered]:
        if not (responses and responses[0].has(name)):
            predictors[0].find(name)

    if options.distances:
        matrix = matrix or read_matrix(options.distances, options, ids)
        cases = pd.DataFrame({"id": matrix.ids, "file": matrix.reading["file"], "row": matrix.rows})
        facts.inputs.append({"role": "distances", **matrix.reading})
    else:
        frames = []
        for table in responses:
            read = read_response(
                table, options, table if predictors is responses else predictors[0], key, pd.Index(ids)
            )
            own = pd.DataFrame({"id": read.frame.index.astype("str"), "file": table.source, "row": read.rows})
            frames.append(pd.concat([own, read.frame.rename(columns=stored_name).reset_index(drop=True)], axis=1))
            facts.columns["response"] = list(dict.fromkeys([*facts.columns.get("response", []), *read.frame.columns]))
            used = read.used if predictors is responses else []
        cases = stacked(frames)
        if options.blanks == "zero" and len(frames) > 1:
            cases = cases.fillna(dict.fromkeys(map(stored_name, facts.columns["response"]), 0))
        by_key = {name_key(name): stored_name(name) for name in facts.columns["response"]}
        ruled = [name for name in options.ruled_columns if name_key(name) in by_key]
        facts.ruled = {name: ["response", by_key[name_key(name)]] for name in ruled}
        facts.record(responses, "response")

    table = read_predictors(predictors, options, key, used, facts)
    if predictors is responses and read.layout in ("long", "spells"):
        table = table.drop_duplicates([name for name in table if name != "row"], ignore_index=True)
    matrices = {"distances": (pd.Index(matrix.ids), matrix.values)} if matrix else {}
    if options.costs:
        costs = read_matrix(options.costs, options)
        matrices["costs"] = pd.Index(costs.ids), costs.values
        facts.inputs.append({"role": "costs", **costs.reading})
    return Ingested(facts, {"response": cases, "predictors": table}, matrices)


def read_new_cases(options: TableSource, numeric: dict[str, bool], known_id: str) -> Ingested:
    """The predictors that a stored tree uses, typed as it knows them: `numeric` says which are numbers."""
    tables, facts, frames = open_tables(options.file, options), Facts(), []
    key = known_id if not options.id and tables[0].has(known_id) else _predictor_id(tables[0], options.id)
    for table in tables:
        columns = origins(table, table.text(table.find(key)))
        for name, is_number in numeric.items():
            found = table.find(name)
            columns[stored_name(name)] = table.numbers(found) if is_number else table.categories(found, None)
        add_ruled_columns(columns, table, options, list(options.ruled_columns), "predictors", facts)
        frames.append(pd.DataFrame(columns))
    facts.columns = {"id": [key], "predictors": list(numeric), "weight": [], "block": [], "permanova": []}
    facts.record(tables, "predictors")
    return Ingested(facts, {"predictors": stacked(frames)})
