"""What was set up by clicks under the last release goes on working."""

import io
import shutil
import subprocess
import tarfile

import pytest
from conftest import ROOT
from person import at_the_screen
from service import Service, eventually

from stratcore.store.versions import History

RELEASE = "0a9d2a0"
OPTIONS = {"method": "linstrat", "normalize": "none", "strata": 4, "max_weight": {"food": 0.5}, "sensitivity": False}
JOBS = """
[[job]]
name = "timed"
flow = "stratify"
file = "timed.csv"
method = "linstrat"
normalize = "none"
strata = 4
max_weight = { food = 0.5 }
sensitivity = false
bootstrap = 0
"""


def use_the_last_release(service, browser):
    """Someone edits a job and saves a schedule in the dialog."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"the commit {RELEASE} is absent")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(service.folder / "release", filter="data")
    service.start(PYTHONPATH=str(service.folder / "release"), NUMBA_DISABLE_JIT="1")
    try:
        with at_the_screen(service, browser) as person:
            person.open("stratify/timed", "/edit")
            person.field("max drift").fill("0.9")
            person.click("Save")
            eventually(lambda: service.deployment("stratify/timed").parameters["job"]["max_drift"] == 0.9)
            person.open("stratify/timed")
            person.click("Schedule")
            person.page.get_by_role("dialog").get_by_role("switch", name="Active").click()
            person.save_schedule(file="timed.csv", seed=7)
        assert service.deployment("stratify/timed").schedules[0].parameters["job"]["seed"] == 7
    finally:
        service.stop()


@pytest.fixture
def service(tmp_path, browser):
    service = Service(tmp_path)
    (tmp_path / "jobs.toml").write_text(JOBS)
    shutil.copy(ROOT / "data/cities.csv", tmp_path / "timed.csv")
    use_the_last_release(service, browser)
    service.start()
    yield service
    service.stop()


@pytest.fixture
def person(service, browser):
    with at_the_screen(service, browser) as person:
        yield person


@pytest.mark.slow
def test_schedules_keep_every_option_across_the_upgrade_an_edit_and_a_restart(service, person):
    timed = History(service.folder / "store", "timed")

    def next_version_has(**changed):
        """The schedule is resumed until it has published, and paused again."""
        before, wanted = len(timed.numbers()), OPTIONS | {"max_drift": 0.9} | changed
        person.open("stratify/timed")
        person.toggle_schedule()
        eventually(lambda: len(timed.numbers()) > before)
        person.toggle_schedule()
        eventually(lambda: all(run.state.is_final() for run in service.runs_of("stratify/timed")))
        return {key: timed.latest().manifest["options"][key] for key in wanted} == wanted

    assert next_version_has(seed=7)
    person.click("Open menu", within=person.page.get_by_role("complementary"))
    person.click("Edit", "menuitem")
    person.save_schedule(min_rows=5)
    service.stop()
    service.start()
    assert next_version_has(seed=7, min_rows=5)

    person.click("Schedule")
    person.add_row("max_weight")
    page = person.page
    page.get_by_role("button", name="Drag to reorder").locator("..").get_by_role(
        "button", name="Open menu"
    ).last.click()
    person.click("Delete", "menuitem")
    person.save_schedule()
    eventually(lambda: len(timed.numbers()) == 3)
    for switch in person.page.get_by_role("complementary").get_by_role("switch", checked=True).all():
        switch.click()
    eventually(lambda: not any(each.active for each in service.deployment("stratify/timed").schedules))
    assert {key: timed.open(3).manifest["options"][key] for key in [*OPTIONS, "seed"]} == OPTIONS | {"seed": 0}
    assert not [run for run in service.runs_of("stratify/timed") if run.state.is_failed()]
