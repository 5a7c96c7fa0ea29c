"""A user's whole job, by real clicks in Chromium. The API is only read, to wait and to check."""

import re
import shutil

import httpx
import pandas as pd
import pytest
from conftest import ROOT, command
from person import at_the_screen
from playwright.sync_api import expect
from prefect.client.schemas.filters import LogFilter
from service import Service, eventually
from web import reply, web_server

from stratcore.store.versions import History

CITIES = (ROOT / "data/cities.csv").read_text()
JOBS = """
[[job]]
name = "cities"
flow = "stratify"
file = "cities.csv"
bootstrap = 0
max_drift = 0.05

[[job]]
name = "timed"
flow = "stratify"
file = "timed.csv"
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    service = Service(folder := tmp_path_factory.mktemp("browsed"))
    for name, text in {"jobs.toml": JOBS, "cities.csv": CITIES, "timed.csv": CITIES}.items():
        (folder / name).write_text(text)
    service.start()
    yield service
    service.stop()


@pytest.fixture(scope="module")
def person(service, browser):
    with at_the_screen(service, browser) as person:
        yield person


def history(service, name):
    return History(service.folder / "store", name)


def test_a_file_goes_in_and_a_report_and_a_table_come_out(service, person, tmp_path):
    titles, text, page = ["<script>alert(1)</script>", "$x_1$", "=1+1", "![a](b)"], CITIES, person.page
    for city, title in zip(["London", "Moscow", "Tokyo", "Copenhagen"], titles, strict=True):
        text = text.replace(city, title)
    (tmp_path / "my cities.csv").write_text(text)
    person.open("stratify/(new run)", "?tab=Description")
    person.click("Upload a file, or see the results", "link")
    page.get_by_label("Files").set_input_files(tmp_path / "my cities.csv")
    person.click("Upload")
    person.click("Open the form")
    person.add_row("max_weight", "food", "0.4")
    person.add_row("where", "food > 0")
    run = person.wait_for(person.submit(shares="20, 30, 50"))
    assert (run.name, run.state_name) == ("my-cities v0001", "Completed")

    person.read_artifact()
    page.wait_for_selector("img[src^='data:image/png']")
    for title in titles:
        expect(page.locator("body")).to_contain_text(title)
    person.click("Open the report and the tables", "link")
    page.get_by_role("heading", name="my-cities v0001").wait_for()
    with page.expect_download() as download:
        person.click("strata as CSV", "link")
    strata = pd.read_csv(download.value.path(), index_col="id")["stratum"]
    stored = history(service, "my-cities").latest()
    assert strata.tolist() == stored.table("strata")["stratum"].tolist() and "'=1+1" in strata.index
    assert stored.table("weights")["weight"].tolist() == pytest.approx([0.6, 0.4])
    with page.expect_download() as download:
        person.click("strata as Parquet", "link")
    assert download.value.path().read_bytes() == (stored.path / "strata.parquet").read_bytes()
    with page.expect_download() as download:
        person.click("the workbook", "link")
    listed = pd.read_excel(download.value.path(), "List", index_col="ID", engine="calamine")["Stratum"]
    assert listed.to_dict() == stored.table("strata").set_index("id")["stratum"].to_dict()
    assert listed.value_counts().sort_index().tolist() == [2, 3, 5]
    page.get_by_label("ID, title or ISSN").fill(titles[0])
    person.click("Explain")
    expect(page.locator(".finding")).to_have_text(f"{titles[0]} is in stratum {listed[titles[0]]}.")
    page.go_back()
    person.click("Read the full report", "link")
    page.get_by_role("searchbox").first.fill("script")
    expect(page.locator(".search").first.locator("tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        person.click("Save as PNG")
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    assert page.evaluate("window.origin") == "null"


def test_a_held_version_is_seen_reviewed_promoted_and_rolled_back(service, person):
    cities, page = history(service, "cities"), person.page
    person.run("stratify/cities")
    (service.folder / "cities.csv").write_text(CITIES.replace("Sydney,0.4967,0.5318", "Sydney,0.99,0.99"))
    assert "past the limit" in person.run("stratify/cities").state.message and cities.latest().number == 1

    page.goto(f"{service.url}/v2/runs")
    page.get_by_text("Held", exact=True).first.wait_for()
    person.click("cities v0002", "link")
    page.wait_for_url("**/flow-run/**")
    person.read_artifact()
    page.get_by_role("cell", name="Sydney", exact=True).first.wait_for()
    person.click("Review it, and promote it if it is right", "link")
    page.get_by_text("The input is 'cities.csv', and differs from v0001's").wait_for()
    expect(page.get_by_role("row").nth(1)).to_contain_text("Sydney")
    person.click("Promote v0002")
    expect(page.get_by_role("row", name="v0002")).to_contain_text("current")
    assert cities.latest().number == 2
    person.click("Roll back to v0001")
    expect(page.get_by_role("row", name="v0001")).to_contain_text("current")

    assert not command("versions", "cities", "--promote", "2", cwd=service.folder, env=service.variables).stderr

    def moves():
        events = service.events("stratcore.version.promoted") + service.events("stratcore.version.rolled-back")
        return [
            (each["event"][18:], each["payload"]["version"]) for each in sorted(events, key=lambda e: e["occurred"])
        ]

    eventually(lambda: moves() == [("promoted", 2), ("rolled-back", 1), ("promoted", 2)], 30)
    assert len([each for each in service.client.read_artifacts() if each.key == "cities"]) == 2


@pytest.mark.slow
def test_a_trial_and_a_duplicate_leave_the_jobs_latest_alone(service, person):
    before = history(service, "cities").numbers()
    assert person.run("stratify/(new run)", file="cities.csv", name="\n", seed=1).name == "cities-trial v0001"
    person.duplicate("stratify/cities", "another try", seed=2)
    assert person.run("stratify/another try").name == "another try v0001"
    person.duplicate("compare/(new run)", "timed")
    assert person.run("compare/timed").name == "timed-trial refused"
    assert history(service, "cities").numbers() == before


@pytest.mark.slow
def test_every_flows_form_runs(service, person):
    for name in ("mite_species.csv", "mite_environment.csv"):
        shutil.copy(ROOT / "data" / name, service.folder)
    mite, runs = {"response": "mite_species.csv", "predictors": "mite_environment.csv", "folds": 3}, []
    person.open("tree/(new run)", "/run")
    person.add_row("ordered", "Shrub", "None, Few, Many")
    runs.append(person.submit(**mite))
    for flow, fields in [("compare-tree", mite), ("compare", {"file": "timed.csv"})]:
        person.open(f"{flow}/(new run)", "/run")
        runs.append(person.submit(**fields))
    person.wait_for(runs[0])
    person.open("assign/(new run)", "/run")
    runs.append(person.submit(file="mite_environment.csv", model="mite_species"))
    assert [person.wait_for(run).state_name for run in runs] == ["Completed"] * 4
    shrubs = history(service, "mite_species").latest().table("predictors")["Shrub"]
    assert shrubs.cat.categories.tolist() == ["None", "Few", "Many"]


@pytest.mark.slow
def test_a_paused_run_resumes(service, person):
    def from_the_menu(action):
        person.page.reload()
        person.click("Open menu")
        person.click(action, "menuitem")
        person.page.locator("[role=dialog], [role=alertdialog]").get_by_role("button", name=action).click()

    with (waiting := history(service, "slow")).writing():  # the run must wait for its turn, for as long as we need
        person.open("experiment/(new run)", "/run")
        person.choose("methods", "borda")
        person.page.keyboard.press("Escape")
        run = person.submit(name="slow", draws=2)
        eventually(lambda: service.state(run).is_running())
        from_the_menu("Pause")
        eventually(lambda: service.state(run).is_paused())
        person.page.wait_for_timeout(1_500)
    assert service.state(run).is_paused() and not waiting.numbers()
    from_the_menu("Resume")
    assert person.wait_for(run).state_name == "Completed" and waiting.numbers() == [1]


@pytest.mark.slow
def test_each_kind_of_mistake_shows_its_cause_on_the_runs_page(service, person):
    (service.folder / "twice.csv").write_text(CITIES + "Tokyo,1,1\n")
    (service.folder / "comma.csv").write_text("id\tx\ty\na\t1,234\t1\nb\t2,345\t2\nc\t3,456\t4\n")
    for fields, cause in [
        ({}, "file: name the table to read."),
        ({"file": "timed.csv", "name": "../x"}, "name: the name '../x' cannot be a folder"),
        ({"file": "timed.csv", "max_strata": 5}, "max_strata: it "),
        ({"file": "absent.csv"}, "absent.csv: there is no such file"),
        ({"file": "comma.csv"}, 'decimal = "comma"'),
        ({"file": "twice.csv"}, "the ID 'Tokyo' is also in row 12"),
        ({"file": "timed.csv", "store": "timed.csv/store"}, "Check the store's permissions"),
    ]:
        run = person.run("stratify/(new run)", **fields)
        eventually(lambda run=run: any(log.flow_run_id == run.id and log.level == 40 for log in logs(service, run)))
        person.page.reload()
        expect(person.page.get_by_role("log").get_by_role("listitem").filter(has_text="ERROR")).to_contain_text(cause)
        assert run.state.is_failed() and not re.search(
            "Traceback|Error|--[a-z]", person.page.get_by_role("log").inner_text()
        )
    person.read_artifact()
    person.page.get_by_text(cause).first.wait_for()


def test_another_sites_page_cannot_use_the_login(service, person):
    """Cookies ignore ports, so a page on another port is the hardest case."""
    page, cities = person.page, history(service, "cities")
    page.goto(f"{service.url}/results/")
    address = service.url + page.get_by_role("link", name="cities", exact=True).get_attribute("href")
    html = f"<form method=post action='{address}/v0001/promote'><button>Win</button></form>"
    with web_server(lambda request: reply(request, html.encode(), headers={"Content-Type": "text/html"})) as site:
        page.goto(f"http://{site.address}/")
        person.click("Win")
        page.get_by_text("answers only its own pages").wait_for()
    person.requested[:] = [url for url in person.requested if site.address not in url]
    assert cities.latest().number == 2

    form = f"/results/run?form={service.deployment('stratify/(new run)').id}&file={service.folder / 'jobs.toml'}"
    assert page.goto(service.url + form).status == 404
    for path in (form, "/results/", address.removeprefix(service.url) + "/v0001/strata.csv"):
        assert httpx.get(service.url + path).status_code == 401


def logs(service, run):
    return service.client.read_logs(LogFilter(flow_run_id={"any_": [run.id]}))
