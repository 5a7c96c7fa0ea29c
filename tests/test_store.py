import io
import json
import multiprocessing
import random
import resource
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, command

import stratcore
from stratcore import InputError
from stratcore.results import schemas
from stratcore.results.dictionary import data_dictionary
from stratcore.results.kind import KINDS
from stratcore.results.reporting import report_on
from stratcore.store.drafts import drafting
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import History

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["hypothesis", "pytest", "stratcore.api"])
NOTES = pd.DataFrame({"note": [f"note {k}" for k in range(2_000)], "group": None})


def publish(store):
    with drafting(History(store, "x")) as draft:
        draft.write(schemas.NOTES, NOTES)
        return draft.publish({"name": "x", "kind": "test", "held": False, "created": ""}).number


def keep_publishing(store, count, acknowledged):
    for _ in range(count):
        acknowledged.send(publish(store))


def keep_reading(store, stop, reads):
    history = History(store, "x")
    while not stop.is_set():
        for version in (history.latest(), history.newest()):
            assert not version.faults() and (version.table("notes")["version"] == version.number).all()
        reads.value += 1


def assert_whole(history):
    numbers = history.numbers()
    assert numbers == list(range(1, len(numbers) + 1)) and history.latest().number == numbers[-1]
    assert not [fault for number in numbers for fault in history.open(number).faults()]
    assert {path.name for path in history.path.glob(".*")} == {".lock"}


@pytest.fixture
def watched(tmp_path):
    """A store with one version, and a reader that loops over it throughout the test."""
    publish(tmp_path)
    stop, reads = forks.Event(), forks.Value("i")
    reader = forks.Process(target=keep_reading, args=(tmp_path, stop, reads))
    reader.start()
    while not reads.value and reader.is_alive():
        time.sleep(0.01)
    yield History(tmp_path, "x")
    stop.set()
    reader.join()
    assert reader.exitcode == 0 and reads.value > 1


def test_two_hundred_kills_lose_nothing(watched, tmp_path):
    moments, drafts_seen = random.Random(0), 0
    for _ in range(200):
        ours, theirs = forks.Pipe()
        writer = forks.Process(target=keep_publishing, args=(tmp_path, 10**6, theirs))
        writer.start()
        acknowledged = ours.recv()
        time.sleep(moments.uniform(0, 0.02))
        writer.kill()
        writer.join()
        while ours.poll():
            acknowledged = ours.recv()
        drafts_seen += bool(list(watched.path.glob(".draft-*")))
        assert watched.latest().number >= acknowledged
    publish(tmp_path)
    assert_whole(watched)
    assert drafts_seen > 20


def test_eight_writers_on_one_name(watched, tmp_path):
    ours, theirs = forks.Pipe()
    writers = [forks.Process(target=keep_publishing, args=(tmp_path, 10, theirs)) for _ in range(8)]
    for writer in writers:
        writer.start()
    assert sorted(ours.recv() for _ in range(80)) == list(range(2, 82))
    for writer in writers:
        writer.join()
    assert_whole(watched)


def publish_without_room(store, room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    with pytest.raises(OSError):
        publish(store)


@pytest.mark.parametrize("room", [0, 100, 5_000])
def test_a_failed_write_leaves_the_store_as_it_was(watched, tmp_path, room):
    writer = forks.Process(target=publish_without_room, args=(tmp_path, room))
    writer.start()
    writer.join()
    assert writer.exitcode == 0 and watched.numbers() == [1]
    assert_whole(watched)


def test_a_kill_between_the_two_renames_is_finished_by_the_next_writer(tmp_path):
    history = History(tmp_path, "x")
    publish(tmp_path), publish(tmp_path), history.promote(1)
    (history.path / ".next-latest").symlink_to("v0002")
    with history.writing():
        pass
    assert_whole(history)


def test_roll_back_prune_and_verify(tmp_path):
    history = History(tmp_path / "store", "x")
    for _ in range(4):
        publish(tmp_path / "store")
    assert "latest is now v0003" in command("versions", "x", "--rollback", cwd=tmp_path).stdout
    history.promote(1)
    assert "Deleted v0002, v0003" in command("versions", "x", "--prune", 1, cwd=tmp_path).stdout
    assert history.numbers() == [1, 4] and publish(tmp_path / "store") == 5
    (history.path / "v0004/notes.parquet").write_bytes(b"damaged")
    verified = command("versions", "--verify", cwd=tmp_path)
    assert verified.returncode == 1 and "v0004/notes.parquet is changed" in verified.stderr
    with pytest.raises(InputError, match="cannot become latest"):
        history.promote(4)


def test_a_newer_format_is_refused(tmp_path):
    publish(tmp_path)
    manifest = tmp_path / "x/v0001/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    for action in (lambda: stratcore.open_version(tmp_path / "x"), lambda: publish(tmp_path)):
        with pytest.raises(InputError, match=r"format 99.*Upgrade"):
            action()


@pytest.mark.parametrize("store", sorted((ROOT / "tests/stores").iterdir()), ids=lambda path: path.name)
def test_every_released_format_still_opens(store, run, tmp_path):
    """These stores are never regenerated. A new format adds one."""
    for history in History.all_in(store):
        for version in map(history.open, history.numbers()):
            assert not version.faults() and report_on(version).details()
            kind = KINDS[version.kind]
            assert all(list(each.read(version)) == each.arrow.names for each in kind.tables + kind.change_tables)
    for name, table, column in [("cities", "strata", "stratum"), ("mite", "leaves", "leaf")]:
        version = stratcore.open_version(store / name)
        placed = KINDS[version.kind].place_new(read_inputs(version), version)
        assert placed[column].tolist() == version.table(table)[column].tolist()
    shutil.copytree(store, tmp_path / "store", symlinks=True)
    added = run("stratify", file=ROOT / "data/cities.csv", strata=2)
    assert added.table("drift")["previous_version"].tolist() == [2]


@pytest.mark.parametrize("columns", [["note"], ["group", "note", "extra"]])
def test_rows_that_differ_from_their_declaration_are_not_written(columns):
    with pytest.raises(ValueError, match="differ in the columns"):
        schemas.NOTES.conform(pd.DataFrame("x", [0], columns), 1)


class InMemory:
    """Another storage, to show that nothing above the interface reaches for a disk."""

    def __init__(self, files, path):
        self.files, self.path = files, path

    def at(self, folder):
        return InMemory(self.files, self.path / folder)

    def list(self):
        return sorted({key.relative_to(self.path).parts[0] for key in self.files if self.path in key.parents})

    def open(self, file):
        if self.path / file not in self.files:
            raise FileNotFoundError
        return io.BytesIO(self.files[self.path / file])

    def current(self):
        return self.files.get(self.path / "latest")

    @contextmanager
    def staging(self):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)

    def add(self, staged, folder, as_current):
        for file in filter(Path.is_file, staged.rglob("*")):
            self.files[self.path / folder / file.relative_to(staged)] = file.read_bytes()
        if as_current:
            self.make_current(folder)

    def make_current(self, folder):
        self.files[self.path / "latest"] = folder

    def delete(self, folder):
        for key in [key for key in self.files if self.path / folder in key.parents]:
            del self.files[key]


def test_another_storage_is_one_class(run, tmp_path, monkeypatch):
    files = {}
    monkeypatch.setattr("stratcore.store.versions.storage_at", lambda location: InMemory(files, Path(location)))
    for strata in (2, 3):
        version = run("stratify", file=ROOT / "data/cities.csv", strata=strata, bootstrap=0)
    placed = run("assign", file=ROOT / "data/cities.csv", model="cities")
    assert placed.table("assignments")["stratum"].equals(version.table("strata")["stratum"])
    assert version.table("drift")["moved"][0] > 0 and History(tmp_path / "store", "cities").prune(1) == [1]
    assert not version.faults() and not (tmp_path / "store").exists()


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/data-dictionary.md").read_text() == data_dictionary()
