"""Ingested tables as the response, predictors and rules that the library takes."""

from pathlib import Path

import numpy as np
import pandas as pd

from stratcore.dissimilarities.matrix import Dissimilarity, Response
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.dissimilarities.responses import measure, response_rules
from stratcore.dissimilarities.supplied import matrix_rules
from stratcore.rules import Rule
from stratcore.tables.ingested import Ingested
from stratcore.trees.cases import Predictors, predictor_rules


def ingested_predictors(ingested: Ingested) -> Predictors:
    names = ingested.facts.columns
    kinds = ("predictors", "weight", "block", "permanova", "coordinates")
    columns = {role: ingested.frame("predictors", names.get(role, [])) for role in kinds}
    roles = {f"{role}s": column for role in ("weight", "block") for _, column in columns[role].items()}
    groupings, places = ([column for _, column in columns[role].items()] for role in kinds[3:])
    return Predictors(ingested.rows("predictors"), columns["predictors"], roles, groupings, places)


def ingested_response(ingested: Ingested, options: MeasureOptions) -> Response:
    states, values = ingested.matrices.get("costs", (None, None))
    costs = None if states is None else pd.DataFrame(values, states, states)
    frame, taxa = (
        ingested.counts or ingested.frame("response", ingested.facts.columns["response"]),
        ingested.tables.get("taxonomy"),
    )
    lineages = None if taxa is None else taxa.set_index("feature")["lineage"]
    return Response(frame, options, costs, ingested.tables.get("phylogeny"), lineages)


def ingested_rules(ingested: Ingested, options: MeasureOptions) -> dict[str, list[Rule]]:
    rows = ingested.rows("response")
    if "distances" in ingested.matrices:
        rules, _ = matrix_rules(rows, ingested.matrices["distances"][1])
    else:
        rules = response_rules(ingested_response(ingested, options), rows)
    return {"response": rules, "predictors": predictor_rules(ingested_predictors(ingested), rows.ids)}


def ingested_dissimilarity(ingested: Ingested, options: MeasureOptions) -> Dissimilarity:
    """Prepare the response's measure, or take the supplied matrix."""
    if "distances" not in ingested.matrices:
        return measure(ingested_response(ingested, options))
    ids, values = ingested.matrices["distances"]
    supplied = Dissimilarity.from_matrix(values, ids)
    if isinstance(values, np.memmap) and supplied.stored is values:
        supplied.file = Path(str(values.filename))
    return supplied
