"""Tasks that place new objects with a stored version."""

from pathlib import Path

import pandas as pd

from stratcore.store import schemas
from stratcore.store.drafts import Draft
from stratcore.store.models import place_objects, route_cases, tree_model
from stratcore.store.versions import Version, checksum, open_version
from stratcore.tables.criteria import read_criteria
from stratcore.tables.ingested import Facts, users_columns
from stratcore.tables.options import CriteriaSource, NewObjects, TreeSource
from stratcore.tables.tree_inputs import read_new_cases
from stratcore.tasks.ingest import load_facts, reading_step, save_facts
from stratcore.tasks.steps import step
from stratcore.trees.predictors import MISSING


def _read_for_tree(source: NewObjects, version: Version) -> tuple[pd.DataFrame, Facts]:
    model = tree_model(version)
    used = [model.predictors[j] for j in model.used]
    options = TreeSource(**source.model_dump(include=set(NewObjects.model_fields) - {"file"}), predictors=source.file)
    frame, facts = read_new_cases(
        options, {p.name: p.kind == "numeric" for p in used}, version.manifest["columns"]["id"][0]
    )
    values = users_columns(frame, [p.name for p in used])
    for predictor in used:
        if predictor.levels and (unseen := set(values[predictor.name].fillna(MISSING)) - {*predictor.levels, MISSING}):
            facts.notes.append(
                f"The tree never saw {predictor.name!r} as {sorted(unseen)[:5]}. Such cases go with the larger side."
            )
    return frame, facts


@reading_step
def ingest_new_objects(source: NewObjects, model: Path, draft: Draft) -> None:
    """Read the columns that the stored model needs."""
    version = open_version(model)
    if version.kind == "tree":
        frame, facts = _read_for_tree(source, version)
    else:
        columns, given = version.manifest["columns"], source.model_dump(include=set(NewObjects.model_fields))
        given["id"] = source.id or version.manifest["options"]["id"]
        options = CriteriaSource(**given, criteria=columns["criteria"], by="".join(columns["by"]))
        frame, facts = read_criteria(options, may_group=False, keep_names=True)
    stored_model = {
        "file": f"{version.manifest['name']} {version.path.name}",
        "sha256": checksum(version.path / "manifest.json"),
    }
    facts.inputs.append({"role": "model", **stored_model})
    draft.write_input("predictors" if version.kind == "tree" else "input", frame)
    save_facts(draft, facts)


@step("assign")
def assign_objects(model: Path, draft: Draft) -> None:
    version = open_version(model)
    if version.kind == "tree":
        predictors = users_columns(draft.read("predictors"), load_facts(draft).columns["predictors"])
        draft.write(schemas.ASSIGNMENTS, route_cases(version, predictors).reset_index())
    else:
        stored = draft.read("input")
        draft.write(schemas.ASSIGNMENTS, stored.filter(["id", "group", "label"]).join(place_objects(version, stored)))
