"""Ordinary accidents neither replace `latest` nor lose a good version."""

import hashlib
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, command
from test_store import publish

import stratcore
from stratcore import InputError, flows
from stratcore.errors import TransientError
from stratcore.flows.jobs import job_for
from stratcore.flows.reading import read_ahead, read_input
from stratcore.flows.serving.pages.uploads import keep, newest
from stratcore.results.reporting import what_changed
from stratcore.store.provenance import fingerprint
from stratcore.store.versions import History
from stratcore.tables.matrices import read_matrix
from stratcore.tables.options import ReadOptions
from stratcore.tables.sources import steadily_open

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
    assert reason((ROOT / "data/cities.csv").read_text()).startswith(
        "The two versions share no object, since their IDs"
    )
    assert History.all_in(tmp_path / "store")[0].latest().number == 2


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


def test_a_damaged_result_is_made_again_and_held(run):
    options = {"file": ROOT / "data/cities.csv", **QUICK}
    (run("stratify", **options).path / "strata.parquet").write_text("x")
    again = run("stratify", **options)
    assert again.number == 2 and again.manifest["held_because"].startswith("v0001/strata.parquet is changed")


def test_a_changed_byte_that_still_reads_is_damage(run):
    path = run("stratify", file=ROOT / "data/cities.csv", **QUICK).path
    pd.read_parquet(path / "strata.parquet").assign(stratum=1).to_parquet(path / "strata.parquet")
    (path / "weights.parquet").unlink()
    for table, fault in [("strata", "changed or damaged"), ("weights", "missing")]:
        with pytest.raises(InputError, match=f"{table}.parquet is {fault}"):
            stratcore.open_version(path).table(table)


def test_unchanged_is_not_reported_after_a_rename_that_the_version_would_belie(prefect_server, tmp_path):
    def status(folder, name):
        return flows.stratify(tmp_path / folder / "t.csv", store=tmp_path / folder / "store", name=name, **QUICK).status

    (tmp_path / "old").mkdir()
    shutil.copy(ROOT / "data/cities.csv", tmp_path / "old/t.csv")
    assert [status("old", "a"), status("old", "a")] == ["published", "unchanged"]
    (tmp_path / "old").rename(tmp_path / "new")
    assert [status("new", "a"), status("new", "a")] == ["published", "unchanged"]
    (tmp_path / "new/store/a").rename(tmp_path / "new/store/b")
    assert status("new", "b") == "published"


def test_a_jobs_own_file_does_not_undo_an_upload(run, tmp_path):
    keep(str(tmp_path / "store"), "new.csv", io.BytesIO("".join(JOURNALS[:-5]).encode()))
    run("stratify", file=newest(str(tmp_path / "store"))[0].path, name="j", **QUICK)
    again = run("stratify", file=ROOT / "data/economics_journals.csv", name="j", seed=1, **QUICK)
    assert "uploaded file" in again.manifest["held_because"] and "seed went from 0 to 1" in what_changed(again)[0]


def test_folders_that_name_groups_count_as_input():
    def of(*files):
        return fingerprint([{"file": file} for file in files], {})

    assert (
        of("x/2020/t.csv", "x/2021/t.csv") == of("y/2020/t.csv", "y/2021/t.csv") != of("x/2020/t.csv", "x/2022/t.csv")
    )


def test_an_npy_rewritten_during_the_run_is_stored_as_it_was_hashed(cities, tmp_path):
    values = stratcore.dissimilarity(cities).values
    np.save(path := tmp_path / "d.npy", values)
    first = hashlib.sha256(path.read_bytes()).hexdigest()
    matrix = read_matrix(path, ReadOptions(), cities.index.to_series())
    np.save(path, 2 * values)
    assert matrix.reading["sha256"] == first and (matrix.values == values).all()


def test_a_file_that_changes_while_it_is_read_is_not_used(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,x\n")
    with pytest.raises(TransientError, match="changed while it was read"), steadily_open(str(path)):
        path.write_text("id,x\na,1\n")


def test_a_file_that_changes_after_it_was_read_ahead_is_read_again(tmp_path):
    (path := tmp_path / "t.csv").write_text("".join(JOURNALS))
    read_ahead(job := job_for("stratify", {"file": path}))
    path.write_text("".join(JOURNALS[:51]))
    assert len(read_input(job).tables["input"]) == 50


@pytest.mark.parametrize("store", ["gs://bucket/prefix", "file:///tmp/x", "s3:/bucket/prefix", "s3://key:hush@bucket"])
@pytest.mark.parametrize("words", [["versions"], ["stratify", ROOT / "data/cities.csv"]])
def test_no_other_address_is_a_store(tmp_path, words, store):
    done = command(*words, "--store", store, cwd=tmp_path)
    assert done.returncode == 1 and store[:3] in done.stderr and "hush" not in done.stderr
    assert "Traceback" not in done.stderr and not list(tmp_path.iterdir())
