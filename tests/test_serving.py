"""`stratcore serve` as a real process, with its real server, driven through the API."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
from conftest import ROOT, STRATCORE, command
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.states import Cancelling
from service import Service, eventually
from web import files_holding, reply, web_server

from stratcore.results.changes import differing_tables
from stratcore.store.versions import History, open_version

CITIES = (ROOT / "data/cities.csv").read_text()
RUNNING = FlowRunFilter(state={"type": {"any_": ["RUNNING"]}})
JOBS = """
[[job]]
name = "weekly"
flow = "stratify"
file = "weekly.csv"
cron = "0 6 29 2 *"
timezone = "Europe/Berlin"

[[job]]
name = "often"
flow = "stratify"
file = "often.csv"
interval = 3
bootstrap = 0

[[job]]
name = "endless"
flow = "experiment"
draws = 10000

[[job]]
name = "guarded"
flow = "stratify"
file = "http://analyst:pass-in-file@ADDRESS/t.csv?token=token-in-file"
bootstrap = 0
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("served"))
    with web_server(lambda request: reply(request, CITIES.encode())) as service.site:
        service.jobs = JOBS.replace("ADDRESS", service.site.address)
        for name, text in {"jobs.toml": service.jobs, "weekly.csv": CITIES, "often.csv": CITIES}.items():
            (service.folder / name).write_text(text)
        (service.folder / "tqdm.py").write_text("raise SystemExit('a file of the user was imported')")
        service.start()
        service.client.pause_deployment(service.deployment("stratify/often").id)
        yield service
        service.stop()


def test_the_server_refuses_strangers(service):
    address, auth = f"{service.url}/api/admin/version", tuple(service.password.split(":"))
    assert httpx.get(address, auth=auth).status_code == 200
    assert httpx.get(address).status_code == 401
    assert httpx.get(address, auth=auth, headers={"Origin": "https://elsewhere.example"}).status_code == 403
    assert httpx.get(address, auth=auth, headers={"Host": "elsewhere.example"}).status_code == 403
    assert httpx.post(f"{service.url}/api/flows/", auth=auth, json={"name": "no token"}).status_code == 403
    sockets = [
        c for child in psutil.Process(service.process.pid).children(recursive=True) for c in child.net_connections()
    ]
    assert {c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_schedule_publishes_each_change_once(service):
    history = History(service.folder / "store", "often")
    with service.schedule_on():
        eventually(history.numbers)
        (service.folder / "next.csv").write_text(CITIES.replace("Sydney,0.4967,0.5318", "Sydney,0.95,0.75"))
        (service.folder / "next.csv").replace(service.folder / "often.csv")
        eventually(
            lambda: (
                len(history.numbers()) == 2
                and sum(run.state.is_completed() for run in service.runs_of("stratify/often")) > 2
            )
        )
    assert history.numbers() == [1, 2]
    assert history.open(2).table("changes").set_index("id").loc["Sydney", ["change", "cause"]].tolist() == [
        "rose",
        "data",
    ]
    eventually(
        lambda: (
            {
                event["payload"]["version"]
                for event in service.events("stratcore.version.published")
                if event["payload"]["name"] == "often"
            }
            == {1, 2}
        )
    )


@pytest.mark.parametrize(
    "pause", ["deployment set paused = 1 where id = ?", "deployment_schedule set active = 0 where deployment_id = ?"]
)
def test_runs_that_the_scheduler_adds_during_a_pause_never_start(service, pause):
    def waiting():
        return {run.id for run in service.runs_of("stratify/often") if run.state.is_scheduled()}

    def later():
        soon = datetime.now(UTC) + timedelta(seconds=2)
        return {run.id for run in service.runs_of("stratify/often") if run.expected_start_time > soon}

    often = service.deployment("stratify/often")
    with service.schedule_on():
        left = eventually(later)
        # What that race leaves behind: a paused schedule that still has its runs.
        with closing(sqlite3.connect(service.folder / "home/prefect.db", timeout=60)) as database, database:
            database.execute(f"update {pause}", [str(often.id)])
        eventually(lambda: not waiting(), 30)
        kept = left & {run.id for run in service.runs_of("stratify/often")}
    service.client.update_deployment_schedule(often.id, often.schedules[0].id, active=True)
    assert not kept


def test_a_served_jobs_secrets_reach_its_server_and_nothing_else(service):
    block = {"name": "export-key", "data": {"value": "token-in-block"}}
    kind = service.client.request("GET", "/block_types/slug/secret").json()["id"]
    schemas = service.client.request("POST", "/block_schemas/filter", json={}).json()
    block |= {"block_type_id": kind, "block_schema_id": next(s["id"] for s in schemas if s["block_type_id"] == kind)}
    service.client.request("POST", "/block_documents/", json=block)
    address = service.site.address
    files = [f"http://***@{address}/t.csv?***", f"http://{address}/t.csv?token=${{secret:export-key}}"]
    files += [f"http://***@{address}/other.csv?***", f"http://{address}/t.csv?token=${{secret:absent}}"]
    assert service.deployment("stratify/guarded").parameters["file"] == files[0]
    runs = [service.trigger("stratify/guarded", file=file) for file in files]
    eventually(lambda: all(service.state(run).is_final() for run in runs))
    assert [service.state(run).name for run in runs] == ["Completed", "Completed", "Failed", "Failed"]
    assert "was not given" in service.state(runs[2]).message and "Add that Secret" in service.state(runs[3]).message
    assert sorted((each.path, each.login) for each in service.site.requests) == [
        ("/t.csv?token=token-in-block", ""),
        ("/t.csv?token=token-in-file", "analyst:pass-in-file"),
    ]
    found = files_holding(service.folder, "pass-in-file", "token-in-file", "token-in-block")
    assert found == [service.folder / "jobs.toml"]


def process_of(run):
    return int(run.infrastructure_pid.split(":")[-2])


@contextmanager
def in_the_background(service, folder, *arguments):
    """A failing test must not wait for endless work."""
    env = os.environ | service.variables
    with subprocess.Popen([STRATCORE, *arguments], cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def forked_by(service):
    return {child.pid for child in psutil.Process(service.process.pid).children(recursive=True)}


def test_a_command_is_handed_over_where_that_gives_the_same_result(service, tmp_path):
    (tmp_path / "städte.csv").write_text(CITIES)
    outputs, handed = {}, {}
    for name, variables in {"handed": {}, "own": {"NUMBA_NUM_THREADS": "1"}}.items():
        with subprocess.Popen(
            [STRATCORE, "stratify", "städte.csv", "--name", name],
            cwd=tmp_path,
            env=os.environ | service.variables | variables,
            stdout=subprocess.PIPE,
            text=True,
            umask=0o027,
        ) as process:
            outputs[name] = process.stdout.read().replace(f"{name}, ", "").replace(f"/{name}/", "/")
        version = open_version(tmp_path / "store" / name)
        run = service.client.read_flow_run(version.manifest["prefect"]["flow_run_id"])
        handed[name] = process_of(run) != process.pid
        assert process.returncode == 0 and run.state.is_completed()
        assert (version.path / "strata.parquet").stat().st_mode & 0o027 == 0
    assert handed == {"handed": True, "own": False} and outputs["handed"] == outputs["own"] != ""
    assert differing_tables(open_version(tmp_path / "store/handed"), version) == []
    refused = command("stratify", "städte.csv", "--criteria", "fod", cwd=tmp_path, env=service.variables)
    assert (refused.returncode, refused.stdout) == (1, "") and "Did you mean 'food'" in refused.stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_handed_command_ends_with_its_caller(service, tmp_path, number, status):
    name = f"ended{number}"
    with in_the_background(service, tmp_path, "experiment", "--draws", "10000", "--name", name) as process:
        (run,) = eventually(
            lambda: [
                run
                for run in service.client.read_flow_runs(flow_run_filter=RUNNING)
                if run.name == name and run.infrastructure_pid
            ]
        )
        assert process_of(run) in forked_by(service)
        process.send_signal(number)
        assert process.wait(20) == status
    eventually(lambda: process_of(run) not in forked_by(service), 20)
    assert History(tmp_path / "store", name).newest() is None


def test_a_suspended_command_publishes_nothing_until_it_goes_on(service, tmp_path):
    words = ["experiment", "--vary", "thickness", "--draws", "3", "--name", "paused"]
    with in_the_background(service, tmp_path, *words) as process:
        eventually((tmp_path / "store/paused").exists)
        process.send_signal(signal.SIGTSTP)
        time.sleep(3)
        stored = History(tmp_path / "store", "paused").newest()
        process.send_signal(signal.SIGCONT)
        assert (stored, process.wait(60)) == (None, 0) and (tmp_path / "store/paused/v0001").exists()


def test_a_command_with_another_open_file_or_other_code_runs_by_itself(service, tmp_path):
    (tmp_path / "j.toml").write_text('[[job]]\nname = "piped"\nflow = "stratify"\nfile = "/dev/fd/3"\nbootstrap = 0')
    line = f"{STRATCORE} run j.toml 3<{ROOT}/data/cities.csv"
    subprocess.run(["sh", "-c", line], cwd=tmp_path, env=os.environ | service.variables, check=True, timeout=60)
    assert len(open_version(tmp_path / "store/piped").table("strata")) == 10
    edited = "import stratcore.source as s; s.code_checksum = lambda: 'edited'\n"
    asking = "import os; from stratcore.flows import cli\n"
    asking += "os.environ['PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL'] = 'CRITICAL'\n"
    asking += "print(cli.hand_over({'command': 'stratify', 'file': 'absent.csv'}))"
    answers = [
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | service.variables, text=True
        )
        for code in (asking, edited + asking)
    ]
    assert answers == ["1\n", "None\n"]


@pytest.mark.parametrize("ending", ["Cancelled", "Crashed"])
def test_long_work_that_is_cancelled_or_killed_leaves_no_task_running(service, ending):
    serve = psutil.Process(service.process.pid)
    before = set(serve.children(recursive=True))
    run = service.trigger("experiment/endless")
    eventually(
        lambda: any(
            artifact.flow_run_id == run and artifact.type == "progress" for artifact in service.client.read_artifacts()
        )
    )
    if ending == "Cancelled":
        service.client.set_flow_run_state(run, Cancelling())
    else:  # as when memory runs out
        (process,) = set(serve.children(recursive=True)) - before
        process.kill()
    eventually(lambda: service.state(run).name == ending, 25)
    assert not History(service.folder / "store", "endless").numbers()
    tasks = service.client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run]}))
    assert [task.state_name for task in tasks] == [ending]


@pytest.mark.slow
def test_thirty_triggers_in_a_row_all_start(service):
    """Without retries, as in the UI, and each while earlier runs are writing."""
    found = service.deployment("stratify/weekly")
    with httpx.Client(base_url=f"{service.url}/api", auth=tuple(service.password.split(":")), timeout=60) as plain:
        token = plain.get("/csrf-token", params={"client": "test"}).json()["token"]
        for number in range(30):
            job = {"name": f"weekly-{number % 2}", "bootstrap": 0}
            headers = {"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "test"}
            assert (
                plain.post(
                    f"/deployments/{found.id}/create_flow_run", json={"parameters": job}, headers=headers
                ).status_code
                == 201
            )
            time.sleep(0.15)
    eventually(
        lambda: (
            time.sleep(1) or Counter(run.state_name for run in service.runs_of("stratify/weekly"))["Completed"] == 30
        ),
        300,
    )


def test_after_a_kill_edits_survive_nothing_runs_on_and_the_backlog_is_one_run(service):
    weekly = service.deployment("stratify/weekly")
    service.client.update_deployment(
        weekly.id, DeploymentUpdate(parameters=weekly.parameters | {"strata": 4, "seed": 5})
    )
    service.client.update_deployment_schedule(
        weekly.id, weekly.schedules[0].id, schedule=CronSchedule(cron="0 7 29 2 *")
    )
    service.client.create_deployment_schedules(weekly.id, [(CronSchedule(cron="0 8 29 2 *"), True)])
    run = service.trigger("experiment/endless")
    with service.schedule_on():
        eventually(
            lambda: (
                service.state(run).is_running()
                and any(each.state.is_scheduled() for each in service.runs_of("stratify/often"))
            )
        )
        service.stop("kill")
        killed = datetime.now(UTC)
        (service.folder / "jobs.toml").write_text(
            service.jobs.replace('file = "weekly.csv"', 'file = "weekly.csv"\nseed = 9')
        )
        time.sleep(3)
        service.start()
        started = datetime.now(UTC) - timedelta(seconds=1)

        def missed():
            return Counter(
                each.state_name
                for each in service.runs_of("stratify/often")
                if killed < each.expected_start_time < started
            )

        eventually(lambda: set(missed()) <= {"Skipped", "Completed"})
    assert missed()["Completed"] <= 1 and missed()["Skipped"] >= 2
    assert service.state(run).is_crashed()
    weekly = service.deployment("stratify/weekly")
    assert (weekly.parameters["strata"], weekly.parameters["seed"]) == (4, 9)
    assert {each.schedule.cron for each in weekly.schedules} == {"0 7 29 2 *", "0 8 29 2 *"}


@pytest.mark.slow
def test_stopping_serve_ends_the_command_and_the_program_that_joined_it(service, tmp_path):
    before = {run.id for run in service.client.read_flow_runs(flow_run_filter=RUNNING)}
    program = "from stratcore import flows; flows.run('experiment', draws=300, methods=['linstrat'], name='b')"
    env = os.environ | {"STRATCORE_HOME": str(service.folder / "home")}
    joined = [
        subprocess.Popen(words, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True)
        for words in ([STRATCORE, "experiment", "--draws", "10000", "--name", "a"], [sys.executable, "-c", program])
    ]
    try:
        eventually(lambda: len({run.id for run in service.client.read_flow_runs(flow_run_filter=RUNNING)} - before) > 1)
        service.process.terminate()
        for process in joined:
            said = process.communicate(timeout=45)[1]
            assert "serve was stopped during this run" in said and "was killed" not in said and process.returncode == 1
    finally:
        for process in joined:
            process.kill()
        service.process.terminate()
        service.process.wait()
        service.stop = lambda: None
