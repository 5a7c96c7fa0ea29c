"""One suite for a store on a disk and on a real S3 server."""

import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.fs
import pytest
from conftest import ROOT, command, require
from s3_server import free_ports, s3_server
from test_docs import run_command
from test_store import NOTES, publish

import stratcore
from stratcore import InputError
from stratcore.buckets import reaching
from stratcore.results import schemas
from stratcore.results.changes import differing_tables
from stratcore.store import lease, s3
from stratcore.store.drafts import drafting
from stratcore.store.versions import History

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["hypothesis", "pytest", "stratcore.api", "obstore.store", "test_storage"])
CITIES = ROOT / "data/cities.csv"
QUICK = {"bootstrap": 0, "sensitivity": False}


@pytest.fixture(scope="module", autouse=True)
def aws(tmp_path_factory):
    """Started first, so that it is ready by the time that the tests on a disk are done."""
    if not (weed := shutil.which("weed") or shutil.which("weed", path=ROOT / ".peers/s3/bin")):
        yield None
        return
    with s3_server(weed, tmp_path_factory.mktemp("s3")) as variables, pytest.MonkeyPatch.context() as patch:
        for key, value in variables.items():
            patch.setenv(key, value)
        yield variables


@pytest.fixture
def prefix(aws):
    require(aws, "SeaweedFS")
    return f"s3://results/é {uuid.uuid4().hex[:8]}/store"


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    return str(tmp_path / "store") if request.param == "disk" else request.getfixturevalue("prefix")


class Raw:
    """A store's files through Arrow, as a reader without stratcore sees them."""

    def __init__(self, store):
        self.on_s3, self.root = store.startswith("s3:"), store.removeprefix("s3://")
        self.files = pyarrow.fs.LocalFileSystem()
        if self.on_s3:
            self.files = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")

    def names(self, folder):
        found = self.files.get_file_info(pyarrow.fs.FileSelector(f"{self.root}/{folder}", True, True))
        return {each.path.removeprefix(f"{self.root}/{folder}/") for each in found if each.is_file}

    def read(self, name):
        return self.files.open_input_stream(f"{self.root}/{name}").read()

    def write(self, name, content):
        if not self.on_s3:
            Path(self.root, name).parent.mkdir(parents=True, exist_ok=True)
        with self.files.open_output_stream(f"{self.root}/{name}", compression=None) as file:
            file.write(content)

    def copy_in(self, folder):
        """As `aws s3 sync` does, which follows links."""
        for top, _, names in os.walk(folder, followlinks=True):
            for path in (Path(top, name) for name in names):
                self.write(path.relative_to(folder), path.read_bytes())


def with_variables(variables, target, *arguments):
    os.environ |= variables
    target(*arguments)


def started(target, *arguments):
    process = forks.Process(target=with_variables, args=(dict(os.environ), target, *arguments))
    process.start()
    return process


def keep_publishing(store, count, acknowledged):
    for _ in range(count):
        acknowledged.send(publish(store))


def keep_reading(store, stop, reads):
    history, raw = History(store, "x"), Raw(store)
    while not stop.is_set():
        for version in (history.latest(), history.newest()):
            assert not version.faults() and (version.table("notes")["version"] == version.number).all()
        current = raw.read("x/current.txt").decode().strip()
        assert raw.names(f"x/{current}") == {"manifest.json", "notes.parquet"}
        reads.value += 1
        time.sleep(0.002)


def assert_whole(store):
    numbers = (history := History(store, "x")).numbers()
    assert numbers == list(range(1, len(numbers) + 1)) and history.latest().number == numbers[-1]
    assert not [fault for number in numbers for fault in history.open(number).faults()]
    assert {name for name in Raw(store).names("x") if name.startswith(".")} == {".lock"}


@pytest.fixture
def watched(store):
    """A store with one version, and a reader that loops over it throughout the test."""
    publish(store)
    stop, reads = forks.Event(), forks.Value("i")
    reader = started(keep_reading, store, stop, reads)
    while not reads.value and reader.is_alive():
        time.sleep(0.01)
    yield History(store, "x")
    stop.set()
    reader.join()
    assert reader.exitcode == 0 and reads.value > 1


@pytest.fixture
def four(store):
    for _ in range(4):
        publish(store)
    return History(store, "x")


@pytest.mark.parametrize("store", ["disk"], indirect=True)
@pytest.mark.parametrize("room", [0, 100, 5_000])
def test_a_failed_write_leaves_the_store_as_it_was(watched, store, room):
    (writer := started(publish_without_room, store, room)).join()
    assert writer.exitcode == 0 and watched.numbers() == [1]
    assert_whole(store)


def publish_without_room(store, room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    with pytest.raises(OSError):
        publish(store)


@pytest.mark.parametrize("store", ["disk", pytest.param("s3", marks=pytest.mark.slow)], indirect=True)
def test_kills_at_random_moments_lose_nothing(watched, store):
    moments, raw, interrupted = random.Random(0), Raw(store), 0
    for _ in range(kills := 25 if raw.on_s3 else 60):
        ours, theirs = forks.Pipe()
        writer = started(keep_publishing, store, 10**6, theirs)
        ours.recv()
        before, acknowledged = time.monotonic(), ours.recv()
        time.sleep(moments.uniform(0, time.monotonic() - before))
        writer.kill()
        writer.join()
        while ours.poll():
            acknowledged = ours.recv()
        interrupted += any(name.startswith(".draft") for name in raw.names("x"))
        assert watched.latest().number >= acknowledged
    publish(store)
    assert_whole(store)
    assert interrupted > kills / 10


def test_eight_writers_on_one_name(watched, store):
    ours, theirs = forks.Pipe()
    writers = [started(keep_publishing, store, 6, theirs) for _ in range(8)]
    for writer in writers:
        writer.join()
    assert not any(writer.exitcode for writer in writers)
    assert sorted(ours.recv() for _ in range(48)) == list(range(2, 50))
    assert_whole(store)


def test_two_rollbacks_at_once_go_back_two_versions(four, store):
    with ThreadPoolExecutor(2) as pool:
        reached = [pool.submit(History(store, "x").roll_back) for _ in range(2)]
    assert sorted(each.result().number for each in reached) == [2, 3] and four.latest().number == 2


def test_roll_back_prune_and_verify(four, store, tmp_path):
    def versions(*words):
        return command("versions", *words, "--store", store, cwd=tmp_path)

    assert "latest is now v0003" in versions("x", "--rollback").stdout
    four.promote(1)
    assert "Deleted v0002, v0003" in versions("x", "--prune", 1).stdout
    assert four.numbers() == [1, 4] and not Raw(store).names("x/v0002") and publish(store) == 5
    Raw(store).write("x/v0004/notes.parquet", b"damaged")
    verified = versions("--verify")
    assert verified.returncode == 1 and "v0004/notes.parquet is changed" in verified.stderr
    with pytest.raises(InputError, match="cannot become latest"):
        four.promote(4)


@pytest.mark.parametrize(
    ("file", "content"),
    [("manifest.json", b"{"), ("manifest.json", b'{"format": 2}'), ("manifest.json", None), ("notes.parquet", b"x")],
)
def test_damage_is_named_and_stepped_over(four, store, monkeypatch, capsys, file, content):
    raw = Raw(store)
    for name in (f"x/v0003/{file}", f"x/v0004/{file}"):
        raw.write(name, content) if content else raw.files.delete_file(f"{raw.root}/{name}")
    with pytest.raises(InputError, match=f"v0004/{file} is .*(damaged|missing)"):
        stratcore.open_version(four.path).table("notes")
    with pytest.raises(InputError, match="nothing was deleted"):
        four.prune(1)
    run_command(["stratcore", "versions", "x", "--rollback", "--store", store], monkeypatch)
    shown = capsys.readouterr().out
    assert "latest is now v0002" in shown and shown.count("x  v000") == 4 and f"v0003/{file}" in four.faults(3)[0]
    assert four.promote(1).number == 1 and four.prune(1) == [] and publish(store) == 5
    assert four.prune(2) == [1]


def test_a_current_version_that_has_gone_is_damage_too(four, store, tmp_path):
    (raw := Raw(store)).files.delete_dir(f"{raw.root}/x/v0004")
    with pytest.raises(InputError, match=r"v0004/manifest\.json is missing"):
        stratcore.open_version(f"{store}/x/latest")
    with pytest.raises(InputError, match="nothing was deleted"):
        four.prune(1)
    assert four.roll_back().number == 3 and not four.files.misleads()
    raw.write("x/current.txt", b"v0009\n")
    assert four.faults(9) and publish(store) == 10
    raw.write("x/current.txt", b"")
    assert "not led to latest" in command("versions", "--verify", "--store", store, cwd=tmp_path).stderr
    assert four.promote(2).number == 2 and not four.files.misleads()


def test_format_1_opens_verifies_compares_assigns_and_takes_a_new_version(store, run, monkeypatch, capsys):
    def says(*words):
        run_command(["stratcore", *map(str, words)], monkeypatch)
        return capsys.readouterr().out

    (raw := Raw(store)).copy_in(ROOT / "tests/stores/format-1")
    assert "Every checksum matches" in says("versions", "--verify", "--store", store)
    assert "From cities v0001 to cities v0002" in says("diff", "cities", "--store", store)
    assert "From cities v0002 to cities v0001" in says("diff", f"{store}/cities/latest", f"{store}/cities/v0001")
    stored = stratcore.open_version(f"{store}/cities/latest")
    placed = run("assign", file=CITIES, model="cities/latest", store=store)
    assert placed.table("assignments")["stratum"].equals(stored.table("strata")["stratum"])
    assert "the same as the stored one" in says("rerun", f"{store}/mite/v0001")
    assert f"{store}/cities/v0003" in says("stratify", CITIES, "--method", "borda", "--store", store)
    assert raw.read("cities/current.txt") == b"v0003\n" and stratcore.open_version(f"{store}/cities").number == 3
    assert "unchanged" in says("stratify", CITIES, "--method", "borda", "--store", store)
    if raw.on_s3:
        assert not raw.names("cities/latest")
    with pytest.raises(InputError, match=re.escape(f"{store}/cities/rejected/validation.parquet")):
        run("stratify", file=CITIES, min_rows=11, store=store)
    assert raw.names("cities/rejected") == {"validation.parquet"}


def pause_before_committing(store, pipe):
    with pytest.raises(OSError, match="another took its turn"), drafting(History(store, "x")) as draft:
        draft.write(schemas.NOTES, NOTES.head(1))
        pipe.send(draft.number)
        pipe.recv()
        draft.publish({"name": "x", "kind": "test", "held": False, "created": ""})


def test_a_writer_that_wakes_after_losing_its_turn_changes_nothing(prefix, monkeypatch):
    ours, theirs = forks.Pipe()
    sleeper = started(pause_before_committing, prefix, theirs)
    assert ours.recv() == 1
    os.kill(sleeper.pid, signal.SIGSTOP)
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 0.5)
    try:
        assert publish(prefix) == 1
    finally:
        os.kill(sleeper.pid, signal.SIGCONT)
        ours.send("go on")
        sleeper.join()
    assert sleeper.exitcode == 0 and publish(prefix) == 2 and len(History(prefix, "x").open(1).table("notes")) == 2_000
    assert_whole(prefix)


def test_a_long_run_keeps_its_turn(prefix, monkeypatch):
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 1)
    with ThreadPoolExecutor(1) as pool:
        with History(prefix, "x").writing():
            waiting = pool.submit(publish, prefix)
            time.sleep(2)
            assert not waiting.done()
        assert waiting.result() == 1


@pytest.mark.parametrize("change", [publish, lambda store: History(store, "x").prune(1)], ids=["add", "prune"])
def test_a_change_cut_off_after_any_request_is_finished_or_never_seen(prefix, monkeypatch, change):
    """Every request from the nth on fails, as when the network goes. The next writer is on another machine."""
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 0.05)
    monkeypatch.setattr(lease, "_RENEWALS_PER_LAPSE", 0.001)
    for allowed in range(100):
        store, requests = f"{prefix}/{allowed}", iter(range(allowed))
        publish(store), publish(store)

        def failing(bucket, requests=requests):
            if next(requests, None) is None:
                raise ConnectionError
            return reaching(bucket)

        with monkeypatch.context() as patch:
            patch.setattr(lease, "reaching", failing), patch.setattr(s3, "reaching", failing)
            try:
                finished = change(store)
            except ConnectionError:
                finished = None
        seen = (history := History(store, "x")).numbers()
        assert 2 in seen and not any(map(history.faults, seen)) and history.latest().number >= 2
        added = publish(store)
        assert set(seen) - {1} <= set(history.numbers()) and not any(map(history.faults, history.numbers()))
        folders = {name.split("/")[0] for name in Raw(store).names("x")} - {".lock", "current.txt"}
        assert folders == {f"v{number:04d}" for number in history.numbers()} and history.latest().number == added
        if finished:
            break
    assert finished and allowed > 8


def test_a_file_too_large_for_one_copy_is_sent_in_parts(prefix, monkeypatch):
    monkeypatch.setattr(s3, "_MOST_COPIED", 1_000)
    publish(prefix)
    assert_whole(prefix)


def test_inputs_and_patterns_on_s3(prefix, run, tmp_path):
    lines = CITIES.read_bytes().splitlines(keepends=True)
    for name, rows in {"in/a.csv": lines[1:6], "in/b.csv": lines[6:], "in/old/c #1.csv": lines[1:3]}.items():
        Raw(prefix).write(name, b"".join([lines[0], *rows]))
    assert stratcore.read_table(f"{prefix}/in/**/*.csv")["source"].value_counts().to_dict() == {
        "a": 5,
        "b": 5,
        "c #1": 2,
    }
    there, here = (run("stratify", file=file, **QUICK) for file in (f"{prefix}/in/*.csv", CITIES))
    assert there.table("strata")["score"].equals(here.table("strata")["score"])
    for absent in ("in/none.csv", "in/*.xlsx"):
        with pytest.raises(InputError, match="no such file"):
            stratcore.read_table(f"{prefix}/{absent}")


def test_a_job_file_and_a_tree_on_s3(prefix, run, monkeypatch, tmp_path):
    mite = {"response": ROOT / "data/mite_species.csv", "predictors": ROOT / "data/mite_environment.csv"}
    keys = "\n".join(f"{key} = '{path}'" for key, path in mite.items())
    (tmp_path / "jobs.toml").write_text(f"store = '{prefix}'\n[[job]]\nname = 'm'\nflow = 'tree'\nrepeats = 1\n{keys}")
    run_command(["stratcore", "run", str(tmp_path / "jobs.toml")], monkeypatch)
    assert differing_tables(stratcore.open_version(f"{prefix}/m"), run("tree", **mite, repeats=1)) == []


@pytest.mark.parametrize(
    ("variables", "bucket", "message"),
    [({}, "absent", "NoSuchBucket"), ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "results", "SignatureDoesNotMatch")],
)
def test_a_refusal_by_s3_is_one_plain_line(prefix, tmp_path, variables, bucket, message):
    done = command("versions", "--store", f"s3://{bucket}/store", cwd=tmp_path, env=variables)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1


def test_a_server_that_is_down_is_not_taken_for_damage(prefix, monkeypatch):
    publish(prefix)
    version = History(prefix, "x").latest()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(OSError, match="could not be reached"):
        version.faults()


def test_the_manuals_readers_on_s3(prefix, run):
    store = f"s3://results/{uuid.uuid4().hex}"
    for strata in (2, 3, 4):
        run("stratify", file=CITIES, strata=strata, store=store, **QUICK)
    on_its_way_in = History(store, "cities").roll_back().table("strata").assign(version=4)
    Raw(store).write("cities/v0004/strata.parquet", on_its_way_in.to_parquet())
    (code,) = re.findall(r"^```python s3\n(.*?)^```", (ROOT / "docs/store.md").read_text(), re.M | re.S)
    duckdb.sql("set autoinstall_known_extensions = false")
    exec(code.replace("bucket/prefix", store.removeprefix("s3://")), found := {})
    for table in (found["current"], found["in_duckdb"]):
        assert isinstance(table, pd.DataFrame) and set(table["version"]) == {2} and len(table) == 10
    assert sorted(found["history"]["version"]) == sorted([1, 2, 3] * 10) == sorted(found["all_in_duckdb"]["version"])
