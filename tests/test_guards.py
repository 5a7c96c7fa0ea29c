"""Ordinary accidents neither replace `latest` nor lose a good version."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from conftest import ROOT, command
from test_store import publish

import stratcore
from stratcore import InputError
from stratcore.store.versions import History
from stratcore.tables.sources import TransientError

JOURNALS = (ROOT / "data/economics_journals.csv").read_text().splitlines(keepends=True)
QUICK = {"bootstrap": 0, "sensitivity": False}


@pytest.fixture
def history(tmp_path):
    for _ in range(4):
        publish(tmp_path / "store")
    return History(tmp_path / "store", "x")


@pytest.mark.parametrize(("flow", "options"), [("stratify", QUICK), ("compare", {"methods": ["borda"]})])
def test_a_file_cut_off_or_swapped_is_held(run, tmp_path, flow, options):
    def reason(text):
        (tmp_path / "t.csv").write_text(text)
        return run(flow, file=tmp_path / "t.csv", **options).manifest.get("held_because")

    assert not reason("".join(JOURNALS)) and not reason("".join(JOURNALS[:151]))
    assert reason("".join(JOURNALS[:91])).startswith("40% of latest's objects have left")
    assert reason((ROOT / "data/cities.csv").read_text()).startswith("100% of latest's objects have left")
    assert History.all_in(tmp_path / "store")[0].latest().number == 2


def test_a_part_of_a_download_is_refused():
    class Partial(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(206)
            self.end_headers()
            self.wfile.write("".join(JOURNALS[:170]).encode())

    with HTTPServer(("127.0.0.1", 0), Partial) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(TransientError, match="only a part"):
            stratcore.read_table(f"http://127.0.0.1:{server.server_port}/t.csv")


@pytest.mark.parametrize("lost", [["latest"], ["latest", "current.txt"]])
def test_the_drift_limit_holds_without_the_link(run, tmp_path, lost):
    options = {"file": ROOT / "data/cities.csv", "max_drift": 0.1, **QUICK}
    folder = run("stratify", **options).path.parent
    for name in lost:
        (folder / name).unlink()
    assert run("stratify", strata=5, **options).manifest["held"] and (folder / "latest").resolve().name == "v0001"


@pytest.mark.parametrize("with_record", [True, False])
def test_a_copy_that_followed_the_link_works(history, tmp_path, with_record):
    history.promote(2)
    shutil.unpack_archive(shutil.make_archive(tmp_path / "copy", "zip", history.path), tmp_path / "zipped/x")
    shutil.copytree(history.path, tmp_path / "copied/x")
    for store in ["zipped", "copied"] if with_record else ["copied"]:
        copy = History(tmp_path / store, "x")
        if not with_record:
            (copy.path / "current.txt").unlink()
        assert stratcore.open_version(copy.path / "latest").number == 2 == copy.latest().number
        assert copy.roll_back().number == 1 and (copy.path / "latest").readlink().name == "v0001"


@pytest.mark.parametrize(
    ("file", "content"), [("manifest.json", "{"), ("manifest.json", '{"format": 2}'), ("notes.parquet", "x")]
)
def test_damage_is_named_and_stepped_over(history, tmp_path, file, content):
    for version in ("v0003", "v0004"):
        (history.path / version / file).write_text(content)
    with pytest.raises(InputError, match=f"v0004/{file} is damaged"):
        stratcore.open_version(history.path).table("notes")
    with pytest.raises(InputError, match="nothing was deleted"):
        history.prune(1)
    rolled = command("versions", "x", "--rollback", cwd=tmp_path)
    checked = command("versions", "x", "--verify", cwd=tmp_path)
    assert "latest is now v0002" in rolled.stdout and checked.stdout.count("x  v000") == 4
    assert f"v0003/{file}" in checked.stderr and "Traceback" not in checked.stderr
    assert history.promote(1).number == 1 and history.prune(1) == [] and publish(tmp_path / "store") == 5
    assert history.prune(2) == [1]


def test_a_damaged_result_is_made_again_and_held(run):
    options = {"file": ROOT / "data/cities.csv", **QUICK}
    (run("stratify", **options).path / "strata.parquet").write_text("x")
    again = run("stratify", **options)
    assert again.number == 2 and again.manifest["held_because"].startswith("v0001/strata.parquet is changed")


def test_two_rollbacks_at_once_go_back_two_versions(history):
    with ThreadPoolExecutor(2) as pool:
        reached = [pool.submit(History(history.path.parent, "x").roll_back) for _ in range(2)]
    assert sorted(each.result().number for each in reached) == [2, 3] and history.latest().number == 2


def test_an_address_is_no_folder(tmp_path):
    done = command("versions", "--store", "gs://bucket/prefix", cwd=tmp_path)
    assert done.returncode == 1 and "gs://" in done.stderr and not list(tmp_path.iterdir())
