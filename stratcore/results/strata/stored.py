"""A stored stratification: its entry in the registry, and the placing of new objects."""

from typing import Any

from stratcore.errors import InputError, listed, name_key
from stratcore.results.assignment import ASSIGNMENTS
from stratcore.results.kind import KINDS, KindWithModel, Output
from stratcore.results.schemas import DRIFT
from stratcore.results.strata import movement
from stratcore.results.strata.inputs import ingested_criteria
from stratcore.results.strata.report import strata_report
from stratcore.results.strata.sheets import strata_sheets
from stratcore.results.strata.tables import STRATA, TABLES
from stratcore.rules import Rule
from stratcore.store.versions import Version
from stratcore.strata.criteria import criteria_rules
from stratcore.strata.stages import place
from stratcore.tables.criteria import read_criteria
from stratcore.tables.ingested import Ingested
from stratcore.tables.options import CriteriaSource, NewSource


def _read_new(source: NewSource, version: Version) -> Ingested:
    if source.response or source.distances:
        raise InputError("response: a stratification has none to monitor, so it would have no effect. Remove it.")
    columns, stored = version.manifest["columns"], version.manifest["options"]
    known = {"id": source.id or stored["id"], "criteria": columns["criteria"], "where": stored.get("where", [])}
    known["na"] = source.na or stored.get("na", [])
    return read_criteria(CriteriaSource.among(dict(source) | known), "".join(columns["by"]) or None, for_a_model=True)


def _rules_for_new(ingested: Ingested, version: Version) -> dict[str, list[Rule]]:
    return {"input": criteria_rules(ingested_criteria(ingested), movement.transform_of(version))}


def _place_new(ingested: Ingested, version: Version, _: float) -> Output:
    criteria = ingested_criteria(ingested)
    if not (models := movement.models_for(version, ingested)).keys() & criteria.by_group.keys():
        raise InputError(
            f"No object can be placed: the model's groups are {listed(models, 3)}, and the file's are "
            f"{listed(criteria.by_group, 3)}. Name them alike, or choose another --model."
        )
    placed = criteria.described().join(place(models, criteria).reset_index(drop=True))
    tables: dict[Any, Any] = {schema: [] for schema in KINDS["assign"].tables}
    rule = {"overall": version.manifest["options"].get("overall", "best")}
    return Output("assign", tables | {ASSIGNMENTS: placed.reindex(columns=ASSIGNMENTS.names)}, model=rule)


def _doubt(old: Version, new: Version) -> str:
    """What the job left to a default must not change a published list unseen."""
    options = new.manifest["options"]
    before, now = (version.table("fits", ["method"])["method"].dropna().iloc[0] for version in (old, new))
    if options["method"] == "auto" and before != now:
        return f"The method is left to auto, which chose {now} where latest has {before}; --method keeps one."
    before, now = ({name_key(name): name for name in each.manifest["columns"]["criteria"]} for each in (old, new))
    are_named = options["criteria"] or options.get("pillars")
    if not are_named and "export" in new.manifest["inputs"][0] and before.keys() != now.keys():
        changed = listed(name for key, name in (before | now).items() if key not in before.keys() & now.keys())
        return f"The job names no criteria, and the export's differ from latest's in {changed}; --criteria keeps them."
    return ""


KINDS.add(
    KindWithModel(
        "stratify",
        TABLES,
        strata_report,
        (DRIFT, movement.CHANGES, movement.OBJECT_CHANGES, movement.WEIGHT_CHANGES),
        movement.changes,
        movement.in_words,
        _read_new,
        _rules_for_new,
        _place_new,
        _doubt,
        placements=(STRATA, "stratum"),
        sheets=strata_sheets,
    )
)
