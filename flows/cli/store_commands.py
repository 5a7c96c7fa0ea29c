"""The commands on stored versions. They need no Prefect server, and start none."""

import re
import sys
from pathlib import Path

from stratcore.addresses import is_address
from stratcore.errors import InputError, counted
from stratcore.flows.cli.terminal import say
from stratcore.flows.serving.events import tell_any_server
from stratcore.store.names import MANIFEST, NAME, version_name
from stratcore.store.storage import storage_at
from stratcore.store.versions import DamagedError, History, Version, find_version, open_version


def versions(name: str, store: str, verify: bool, promote: str, rollback: bool, prune: int | None) -> None:
    histories = [History.existing(store, name)] if name else History.all_in(store)
    if not histories:
        raise InputError(f"{store} holds no versions. Check --store.")
    if (promote or rollback or prune is not None) and not name:
        raise InputError("Say which name to change, as in: stratcore versions NAME --rollback")
    if promote or rollback:
        version = histories[0].promote(promote) if promote else histories[0].roll_back()
        say(f"latest is now {version.path.name}.")
        if problem := tell_any_server("promoted" if promote else "rolled-back", version):
            say(problem, sys.stderr)
    if prune is not None:
        say(f"Deleted {', '.join(map(version_name, histories[0].prune(prune))) or 'nothing'}.")

    faults = []
    for history in histories:
        latest = history.latest_number()
        for number in history.numbers():
            mark = "latest" if number == latest else ""
            try:
                manifest = history.open(number).manifest
                about = f"{manifest['created']}  {manifest['kind']}  {mark or 'held' * manifest['held']}"
            except DamagedError:
                about = f"its manifest is damaged  {mark}"
            say(f"{history.name}  {version_name(number)}  {about}".rstrip())
            faults += history.faults(number) if verify else []
    faults += [f"{counted(len(faults), 'file')} failed. Restore from a backup."] if faults else []
    for history in histories if verify else []:
        if history.files.misleads():
            faults.append(f"{history.path}: readers are not led to latest. Set it again with --promote.")
    if faults:
        raise InputError("\n".join(faults))
    if verify:
        say("Every checksum matches.")


def diff(versions: list[str], store: str, output: str) -> None:
    import pyarrow.parquet as pq

    from stratcore.reports.text import blocks_as_plain_text
    from stratcore.results.changes import checked_changes
    from stratcore.results.kind import kind_with_model

    if is_address(output):
        raise InputError("output: name a folder on this machine.")
    if len(versions) > 3:
        raise InputError("Give a name and up to two versions, or two paths.")
    is_path = [MANIFEST in storage_at(each).list() for each in versions]
    is_name = NAME.fullmatch(versions[-1]) and History(store, versions[-1]).numbers()
    if len(versions) == 2 and (all(is_path) or is_name or not re.fullmatch(r"latest|v?\d+", versions[1])):
        old, new = (
            open_version(v) if path else find_version(store, v) for v, path in zip(versions, is_path, strict=True)
        )
    else:
        history = History.existing(store, versions[0])
        old = history.open(versions[1] if len(versions) > 1 else history.before_latest())
        new = history.open(versions[2] if len(versions) > 2 else "latest")
    tables = checked_changes(old, new)
    say(f"From {old.manifest['name']} {old.path.name} to {new.manifest['name']} {new.path.name}\n")
    say(blocks_as_plain_text(kind_with_model(new).movement(tables)))
    if output:
        Path(output).mkdir(parents=True, exist_ok=True)
        if (Path(output) / MANIFEST).exists():
            raise InputError(f"{output} is a published version, which never changes. Choose another --output.")
        for schema, frame in tables.items():
            pq.write_table(schema.conform(frame[schema.names], new.number), Path(output) / f"{schema.name}.parquet")


def _named(store: str, name: str) -> Version:
    if NAME.fullmatch(name) and not Path(name).exists():
        History.existing(store, name)
    return find_version(store, name)


def export(name: str, to: str, sheet: str, since: str, store: str) -> None:
    from stratcore.results import exporting

    version, earlier = _named(store, name), None
    if re.fullmatch(r"latest|v?\d+", since):
        earlier = History(version.path.parent.parent, version.path.parent.name).open(since)
    elif since:
        earlier = _named(store, since)
    say(f"Wrote {exporting.export(version, to, earlier, sheet)} from {version.path.parent.name} {version.path.name}.")


def explain(name: str, wanted: str, group: str, to: str, store: str) -> None:
    from stratcore.results.strata.explanation import Explanation

    explanation = Explanation(_named(store, name), wanted, group)
    say(repr(explanation) + (f"\n\nWrote {explanation.report(to)}." if to else ""))
