"""Tasks that normalize, stratify, resample and evaluate a validated table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from stratcore.compute import Ints
from stratcore.errors import InputError
from stratcore.options import BY_CRITERION, Method, StabilityOptions, StrataOptions
from stratcore.store import schemas, strata_tables
from stratcore.store.drafts import Draft
from stratcore.store.models import grouped_rows
from stratcore.strata.comparison import compare_objects
from stratcore.strata.model import StrataModel, scaling_from_data, scaling_to_data
from stratcore.strata.objects import Objects
from stratcore.strata.result import NO_GROUP, Stratification, check_some_group_fits, fit_objects, least_strata
from stratcore.strata.scaling import fit_scaling
from stratcore.strata.stability import Bootstrap, resample, usual_draws
from stratcore.tables.ingested import users_columns
from stratcore.tables.table import matching
from stratcore.tasks.ingest import load_facts
from stratcore.tasks.steps import step


@dataclass(frozen=True)
class Group:
    name: str | None
    rows: Ints
    objects: Objects


@lru_cache(maxsize=1)
def load_groups(draft: Draft) -> tuple[pd.DataFrame, list[Group]]:
    """What describes each row, and the groups. Cached, since several tasks in one process need them."""
    stored = draft.read("input")
    values = users_columns(stored, load_facts(draft).columns["criteria"])
    groups = [
        Group(name, rows, Objects.of(values if len(rows) == len(values) else values.iloc[rows]))
        for name, rows in grouped_rows(stored)
    ]
    return stored.filter(["id", "group", "label", "quartile"]), groups


def _with_exact_names(options: StrataOptions, draft: Draft) -> StrataOptions:
    criteria = load_facts(draft).columns["criteria"]

    def exact(name: str) -> str:
        return matching(name, criteria, "The list of criteria")

    update = {key: {exact(name): w for name, w in getattr(options, key).items()} for key in BY_CRITERION}
    return options.model_copy(update={**update, "minimize": list(map(exact, options.minimize))})


@step("normalize")
def normalize_criteria(options: StrataOptions, draft: Draft) -> dict[int, int]:
    """Fit each group's scaling. Returns the number of objects in each group that can go on."""
    (described, groups), options = load_groups(draft), _with_exact_names(options, draft)
    sizes = {}
    for index, group in enumerate(groups):
        try:
            if group.name is None and "group" in described:
                raise InputError(NO_GROUP)
            group.objects.check_enough_for(least_strata(options))
            scaling = fit_scaling(group.objects.values, group.objects.criteria, options)
            draft.save(f"scaling-{index}", scaling_to_data(scaling))
            sizes[index] = len(group.objects.rows)
        except InputError as error:
            draft.save(f"fit-{index}", {"reason": str(error)})
    return sizes


@step("stratify")
def stratify_groups(batch: Sequence[int], options: StrataOptions, draft: Draft) -> list[int]:
    """Returns the groups that were fitted."""
    groups, options, fitted = load_groups(draft)[1], _with_exact_names(options, draft), []
    for index in batch:
        objects = groups[index].objects
        try:
            fit = fit_objects(objects, options, scaling_from_data(draft.load(f"scaling-{index}"), objects.values))
            draft.save(f"fit-{index}", {"model": fit.model.to_data()})
            fitted.append(index)
        except InputError as error:
            draft.save(f"fit-{index}", {"reason": str(error)})
    return fitted


def _load_fit(index: int, options: StrataOptions, draft: Draft) -> Stratification:
    objects = load_groups(draft)[1][index].objects
    return Stratification(objects, StrataModel.from_data(draft.load(f"fit-{index}")["model"], objects.values), options)


def planned_draws(sizes: dict[int, int], method: str, stability: StabilityOptions) -> list[tuple[int, int, int]]:
    """(group, first draw, end) in runs of ten draws."""
    counts = {
        k: usual_draws(method, n) if stability.bootstrap == "auto" else stability.bootstrap for k, n in sizes.items()
    }
    return [(k, first, min(first + 10, count)) for k, count in counts.items() for first in range(0, count, 10)]


@step("bootstrap")
def bootstrap_groups(batch: Sequence[tuple[int, int, int]], options: StrataOptions, draft: Draft) -> None:
    options = _with_exact_names(options, draft)
    for index in dict.fromkeys(group for group, _, _ in batch):
        own = [draws for group, *draws in batch if group == index]
        drawn = resample(_load_fit(index, options, draft).model, options, range(own[0][0], own[-1][1]))
        np.savez(draft.scratch(f"draws-{index}-{own[0][0]:06d}.npz"), weights=drawn.weights, counts=drawn.counts)


def _load_draws(index: int, draft: Draft) -> Bootstrap | None:
    total = None
    for path in sorted(draft.scratch("").glob(f"draws-{index}-*.npz")):
        with np.load(path) as saved:
            part = Bootstrap(saved["weights"], saved["counts"])
        total = total + part if total else part
    return total


@step("sensitivity")
def refit_groups(batch: Sequence[int], options: StrataOptions, draft: Draft) -> None:
    options = _with_exact_names(options, draft)
    for index in batch:
        table = _load_fit(index, options, draft).sensitivity()
        draft.save(f"sensitivity-{index}", table.assign(group=load_groups(draft)[1][index].name).to_dict("records"))


@step("evaluate")
def evaluate_strata(options: StrataOptions, draft: Draft) -> None:
    (described, groups), options = load_groups(draft), _with_exact_names(options, draft)
    fits, skipped = {}, {}
    placements, rows, refits = [], [], []
    for index, group in enumerate(groups):
        if reason := draft.load(f"fit-{index}").get("reason"):
            skipped[group.name] = reason
            placements.append(pd.DataFrame({"reason": reason}, group.rows))
            rows.append({"group": group.name, "objects": len(group.rows), "placed": 0, "reason": reason})
            continue
        fit = fits[group.name] = _load_fit(index, options, draft)
        fit.resampled = _load_draws(index, draft)
        placements.append(strata_tables.placements(fit).set_axis(group.rows))
        rows.append({"group": group.name, **strata_tables.fit_row(fit)})
        if draft.scratch(f"sensitivity-{index}.json").exists():
            refits += draft.load(f"sensitivity-{index}")
    check_some_group_fits(len(fits), skipped)

    draft.write(schemas.STRATA, described.join(pd.concat(placements)))
    draft.write(schemas.FITS, pd.DataFrame(rows))
    draft.write(schemas.SENSITIVITY, pd.DataFrame(refits))
    for schema, rows_of in strata_tables.OF_EACH_FIT.items():
        draft.write(schema, (rows_of(fit).assign(group=name) for name, fit in fits.items()))
    notes = [(name, note) for name, fit in fits.items() for note in fit.notes]
    notes += [(name, f"Not stratified: {reason}") for name, reason in skipped.items() if name is not None]
    draft.save("notes", notes)
    draft.write_model([{"group": name, "model": fit.model.to_data()} for name, fit in fits.items()])


@step("compare methods")
def compare_on_table(options: StrataOptions, methods: list[Method], draft: Draft) -> None:
    described, (group,) = load_groups(draft)
    comparison = compare_objects(group.objects, _with_exact_names(options, draft), methods)
    for schema, frames in strata_tables.comparison_tables(comparison, described.filter(["id", "label"])).items():
        draft.write(schema, frames)
    draft.save("notes", [(None, f"{method}: {note}") for method, fit in comparison.fits.items() for note in fit.notes])
