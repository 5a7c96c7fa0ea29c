"""New cases beside a stored tree or forest: how they are read, and how they are checked against it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from stratcore.dissimilarities.matrix import Dissimilarity
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.preparing import prepared
from stratcore.dissimilarities.tiles import MOST_IN_MEMORY
from stratcore.errors import InputError, name_key
from stratcore.results.assignment import ASSIGNMENTS, EXPECTED, MONITORING
from stratcore.results.fitted import measure_of
from stratcore.results.forest.tables import NEAREST
from stratcore.results.ingested_cases import (
    ingested_dissimilarity,
    ingested_predictors,
    ingested_response,
    ingested_rules,
)
from stratcore.results.kind import Output
from stratcore.rules import Rule
from stratcore.store.inputs import read_inputs, read_matrix
from stratcore.store.versions import Version
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import NewSource, TreeSource
from stratcore.tables.tree_inputs import read_about_features, read_new_cases
from stratcore.trees.cases import predictor_rules
from stratcore.trees.monitoring import Expectation, Training, monitor, novelties
from stratcore.trees.predictors import Predictor
from stratcore.trees.surveys import with_phylogeny

_READ_ALIKE = ("na", "dates")
_RESPONSE_ALIKE = ("metric", "layout", "blanks", "cover", "step", "columns", "channels", "phylogeny")


def read(source: NewSource, version: Version, needed: set[str]) -> Ingested:
    """As the model's own input was read, unless `source` says otherwise. Its other predictors are optional."""
    if source.join:
        raise InputError("join: it serves only strata, so it would have no effect. Remove it.")
    stored, predictors = version.manifest["options"], version.model()["predictors"]
    alike = {key: stored[key] for key in _READ_ALIKE + _RESPONSE_ALIKE * bool(source.response) if key in stored}
    own = {key: value for key, value in source if value != type(source).model_fields[key].default}
    kinds = {predictor["name"]: predictor["kind"] for predictor in predictors}
    if source.response:
        alike |= {"totals": "meaningful"} | {
            k: e[k] for e in version.manifest["inputs"] for k in ("cover", "step") if k in e
        }
        variables = set(map(name_key, version.manifest["columns"].get("response", [])))
        alike["categorical"] = [name for name in stored.get("categorical", []) if name_key(name) in variables]
        alike["ordered"] = {name: own for name, own in stored.get("ordered", {}).items() if name_key(name) in variables}
    options = TreeSource.among(alike | own | {"predictors": source.file})
    ingested = read_new_cases(options, kinds, needed, version.manifest["columns"], stored.get("ignore", []))
    for role in ("phylogeny", "taxonomy"):
        if getattr(source, role) and not stored.get(role):
            raise InputError(f"{role}: the model has none, so it would have no effect. Remove it.")
    read_about_features(source.phylogeny, source.taxonomy, ingested)
    return ingested


def predictors_in(ingested: Ingested) -> pd.DataFrame:
    return ingested_predictors(ingested).frame


def rules(ingested: Ingested, version: Version) -> dict[str, list[Rule]]:
    if "response" in ingested.tables:
        return ingested_rules(ingested, measure_of(version))
    return {"predictors": predictor_rules(ingested_predictors(ingested))}


def training_of(version: Version, predictors: list[Predictor], cases: pd.DataFrame, new: Ingested) -> Training:
    """`cases` has the `id` and `held_out_distance` of the model's own cases. `new` may know more features."""
    stored, ids, response = read_inputs(version), pd.Index(cases["id"]), None
    if "response" in stored.facts.columns:
        stored.matrices = {"costs": read_matrix(version, "costs")} if "costs.parquet" in version.file_names else {}
        if "taxonomy" in new.tables:
            stored.tables["taxonomy"] = pd.concat([each.tables["taxonomy"] for each in (stored, new)]).drop_duplicates(
                "feature"
            )
        whole = prepared(ingested_response(stored, measure_of(version)))
        weights = ingested_predictors(stored).roles.get("weights")
        response = whole.of(whole.frame.index.get_indexer(ids))
        response = replace(response, weights=None if weights is None else weights[ids].to_numpy())
        response = with_phylogeny(response, new.tables["phylogeny"]) if "phylogeny" in new.tables else response

    def supplied() -> Dissimilarity:
        names, values = read_matrix(version, "distances")
        return Dissimilarity(names, stored=values)

    is_kept = "distances.parquet" in version.file_names and len(stored.tables["response"]) <= MOST_IN_MEMORY
    held_out = cases["held_out_distance"].to_numpy(float)
    return Training(ids, predictors, predictors_in(stored).loc[ids], response, held_out, supplied if is_kept else None)


def assignments(training: Training, frame: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    table = novelties(training, frame).reset_index(names="id").assign(**columns)
    return table.reindex(columns=ASSIGNMENTS.names)


def checked(ingested: Ingested, training: Training, expect: Expectation, alpha: float) -> Output:
    """The output so far: where a response came too, how far each sample lies from what the model expects."""
    output = Output("assign", {MONITORING: [], NEAREST: [], EXPECTED: []})
    if "response" in ingested.tables:
        options = MeasureOptions()
        new = ingested_dissimilarity(ingested, options) if "distances" in ingested.matrices else None
        response = new or ingested_response(ingested, options).frame
        table, notes = monitor(training, expect, predictors_in(ingested), response, alpha)
        output.tables[MONITORING] = table.reset_index(names="id").assign(alpha=alpha)
        output.notes.extend((None, note) for note in notes)
    return output
