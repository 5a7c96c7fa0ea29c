"""A version's report, built from its stored tables alone."""

import json
from contextlib import suppress
from pathlib import Path

import pandas as pd

from stratcore.errors import InputError, counted, listed
from stratcore.reports.blocks import Block, Fold, Report, Section, Table, titled
from stratcore.results.changes import movement_section, movement_sentence
from stratcore.results.groups import renamed
from stratcore.results.kind import KINDS, Tables
from stratcore.results.schemas import DRIFT
from stratcore.store.names import version_name
from stratcore.store.versions import Version, open_version
from stratcore.tables.group_names import shortened
from stratcore.tables.options import LOCATIONS, changed_locations

_MOST_LISTED = 60  # notes or files: the version has them all


def _drift(version: Version) -> pd.DataFrame:
    """One row, or none if the version was not compared with another."""
    return version.table("drift") if KINDS[version.kind].change_tables else pd.DataFrame()


def why_held(version: Version) -> str:
    """Empty if it was not."""
    if not version.manifest["held"]:
        return ""
    moved = [movement_sentence(drift)] if len(drift := _drift(version)) else []
    return " ".join([*moved, version.manifest.get("held_because", "")]).strip() or "It was held for review."


def input_names(version: Version) -> str:
    return listed(dict.fromkeys(Path(entry["file"]).name for entry in version.manifest["inputs"]), 3)


def what_changed(version: Version) -> list[Block]:
    """For a reviewer: the input and options beside those of the version that it was compared with, then the moves."""
    if not len(drift := _drift(version)):
        return []
    causes = []
    with suppress(InputError):  # it may have been pruned
        old = open_version(version.path.parent / version_name(int(drift["previous_version"].iloc[0])))
        hashes = [[entry["sha256"] for entry in each.manifest["inputs"]] for each in (old, version)]
        other = f"The input is {input_names(version)}, and differs from {old.path.name}'s, {input_names(old)}."
        causes.append("The input is the same." if hashes[0] == hashes[1] else other)
        before, now = old.manifest["options"], version.manifest["options"]
        for key in sorted(before.keys() & now.keys() - set(LOCATIONS)):
            if before[key] != now[key]:
                shown = [json.dumps(each[key], ensure_ascii=False) for each in (before, now)]
                causes.append(f"The option {key} went from {shown[0]} to {shown[1]}.")
    return [*filter(None, [" ".join(causes)]), *movement_section(version)[1]]


def report_on(version: Version, changes: Tables | None = None) -> Report:
    """`changes` replace those that the version stored."""
    kind, manifest = KINDS[version.kind], version.manifest
    report = kind.report(version)
    report.reading = manifest.get("reading", "")
    if "name" in manifest:
        report.title = f"{report.title}: {manifest['name']}, {version_name(version.number)}"
    if len(drift := changes[DRIFT] if changes else _drift(version)):
        report.context.insert(0, movement_sentence(drift))
    if manifest["held"]:
        promote = f"stratcore versions '{manifest['name']}' --promote {version_name(version.number)}"
        held = ["This version was held for review.", manifest.get("held_because"), f"To make it latest, run: {promote}"]
        report.warnings += filter(None, held)
    notes = version.table("notes")
    notes = (
        renamed(notes, shortened(version.table("fits", ["group"])["group"])) if version.kind == "stratify" else notes
    )
    report.cautions += list((notes["group"] + ": ").fillna("") + notes["note"])
    return report


def _record(version: Version, report: Report) -> list[Section]:
    """What was left out, what was checked, and how the result was made."""
    manifest, checks = version.manifest, version.table("validation")
    left_out: list[Block] = []
    if report.excluded:
        excluded = report.excluded()
        left_out = [Table(excluded, most=10) if len(excluded) else "No object was left out."]
    checked = titled(checks, "table", "column", ("check", "Expectation"), ("success", "Met"))
    # A report gets passed around, so it names files but not their folders.
    options = changed_locations(lambda location: Path(location).name, manifest["options"])
    given = {key: value for key, value in options.items() if value not in ("", [], {})}
    settings = "; ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given.items())
    files = dict.fromkeys(f"{Path(entry['file']).name}, SHA-256 {entry['sha256'][:16]}" for entry in manifest["inputs"])
    method = report.method
    if manifest["seed"] is not None:
        method += f" The analysis used stratcore {manifest['packages']['stratcore']} with seed {manifest['seed']}."
    notes = report.cautions if len(report.cautions) <= _MOST_LISTED else Table(pd.DataFrame({"Note": report.cautions}))
    record = [
        Fold(f"Validation: {counted(len(checks), 'check')} passed", [Table(checked, most=_MOST_LISTED)])
        if len(checks)
        else "",
        Fold("Settings and files", [f"{settings}.", list(files)[:_MOST_LISTED]]),
    ]
    return [("Notes, and what was left out", [notes, *left_out]), ("Method", [method, report.reading, *record])]


def page_of(version: Version) -> str:
    """The report in today's form, whichever release stored the version."""
    from stratcore.reports.page import as_page  # loads matplotlib, which most uses of a result never need

    report = report_on(version)
    return as_page(report, [*report.details(), *_record(version, report)], version.manifest["created"][:10])[0]


def write_report(draft: Version) -> Report:
    """Write report.html, and each figure as SVG."""
    from stratcore.reports.page import write_page

    report = report_on(draft)
    write_page(Path(draft.path), report, [*report.details(), *_record(draft, report)], draft.manifest["created"][:10])
    return report
