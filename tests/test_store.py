import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT

import stratcore
from stratcore import InputError
from stratcore.results import schemas
from stratcore.results.assignment import ASSIGNMENTS
from stratcore.results.dictionary import data_dictionary
from stratcore.results.kind import KINDS
from stratcore.results.reporting import report_on
from stratcore.store.drafts import drafting
from stratcore.store.inputs import read_inputs
from stratcore.store.versions import History

NOTES = pd.DataFrame({"note": [f"note {k}" for k in range(2_000)], "group": None})


def publish(store):
    with drafting(History(store, "x")) as draft:
        draft.write(schemas.NOTES, NOTES)
        return draft.publish({"name": "x", "kind": "test", "held": False, "created": ""}).number


def test_a_kill_between_the_two_renames_is_finished_by_the_next_writer(tmp_path):
    history = History(tmp_path, "x")
    publish(tmp_path), publish(tmp_path), history.promote(1)
    (history.path / ".next-latest").symlink_to("v0002")
    with history.writing():
        pass
    assert history.latest().number == 2 and (history.path / "latest").readlink().name == "v0002"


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
        (inputs := read_inputs(version)).tables.pop("response", None)
        placed = KINDS[version.kind].place_new(inputs, version, 0.05).tables[ASSIGNMENTS]
        assert placed[column].tolist() == version.table(table)[column].tolist()
    shutil.copytree(store, tmp_path / "store", symlinks=True)
    added = run("stratify", file=ROOT / "data/cities.csv", strata=2)
    assert added.table("drift")["previous_version"].tolist() == [2]


@pytest.mark.parametrize("columns", [["note"], ["group", "note", "extra"]])
def test_rows_that_differ_from_their_declaration_are_not_written(columns):
    with pytest.raises(ValueError, match="differ in the columns"):
        schemas.NOTES.conform(pd.DataFrame("x", [0], columns), 1)


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/data-dictionary.md").read_text() == data_dictionary()
