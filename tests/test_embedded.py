"""The embedded server's database: its damage, its age, its size, and the parameters that it holds."""

import json
import os
import sqlite3
from contextlib import closing
from contextvars import copy_context
from datetime import UTC, datetime, timedelta

import pytest
from conftest import ROOT, command
from hypothesis import given
from hypothesis import strategies as st
from prefect import flow, get_client
from prefect.client.schemas.filters import FlowFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Running, Scheduled
from service import eventually

from stratcore.flows.jobs import job_for
from stratcore.flows.parameters import as_options, digest, parameters_of, source_jobs
from stratcore.flows.serving import embedded, ownership
from stratcore.flows.serving.deployments import register_all
from stratcore.flows.serving.job_files import Entry
from stratcore.flows.serving.paging import every
from stratcore.flows.serving.records import remember
from stratcore.flows.serving.runner import Runner


@pytest.mark.parametrize("kept", [0, 20_000], ids=["overwritten", "a page in the middle"])
def test_a_damaged_database_names_the_remedy(prefect_server, tmp_path, kept):
    with closing(sqlite3.connect(embedded.home() / "prefect.db")) as database:
        database.execute("vacuum into ?", [str(path := tmp_path / "prefect.db")])
    content = path.read_bytes()
    path.write_bytes(content[:kept] + b"\xff" * 50_000 + content[kept + 50_000 :])
    done = command("stratify", ROOT / "data/cities.csv", cwd=tmp_path, env={"STRATCORE_HOME": str(tmp_path)})
    assert done.returncode == 1 and done.stderr.startswith(f"Prefect's database is damaged. Delete {path}*")


def test_a_commands_server_clears_runs_after_90_days(prefect_server):
    client, runs = get_client(sync_client=True), {}
    for days in (89, 91):
        ended = Completed(timestamp=datetime.now(UTC) - timedelta(days=days))
        runs[days] = client.create_flow_run(flow(name="old")(lambda: None), state=ended).id
        with closing(sqlite3.connect(embedded.home() / "prefect.db", timeout=60)) as database, database:
            when = f"{ended.timestamp:%Y-%m-%d %H:%M:%S.%f}"
            assert database.execute("update flow_run set end_time = ? where id = ?", [when, str(runs[days])]).rowcount

    def is_gone(run):
        try:
            return not client.read_flow_run(run)
        except ObjectNotFound:
            return True

    with embedded.started() as another:
        another.wait_until_ready()
        eventually(lambda: is_gone(runs[91]), 60)
    assert not is_gone(runs[89])


@pytest.mark.slow
def test_no_query_stops_at_the_first_page(prefect_server):
    client, many = get_client(sync_client=True), flow(name="many")(lambda: None)
    deployment = client.create_deployment(client.create_flow(many), "many")
    past = datetime.now(UTC) - timedelta(seconds=5)
    runs = [
        client.create_flow_run_from_deployment(deployment, state=Scheduled(scheduled_time=past)).id for _ in range(205)
    ]
    assert {run.id for run in Runner(client, {deployment: None}, 1)._due()} == set(runs)

    dead = ownership.owner_mark().rpartition(":")[0] + ":-100"  # our number, but another start
    with closing(sqlite3.connect(embedded.home() / "prefect.db", timeout=60)) as database, database:
        change = "update flow_run set state_type = ?, infrastructure_pid = ? where deployment_id = ?"
        database.execute(change, [Running().type.value, dead, str(deployment)])
    ownership.end_abandoned_runs(client)
    ended = every(client.read_flow_runs, flow_filter=FlowFilter(name={"any_": ["many"]}))
    assert [run.state_name for run in ended] == ["Crashed"] * 205


def test_a_nested_deployment_is_flattened_with_its_edits_schedules_and_waiting_runs(prefect_server, tmp_path):
    """As release 0.1.0 left them. Its default method was another, which is no change of the job file."""
    client = get_client(sync_client=True)
    job = job_for("stratify", {"name": "nested", "file": str(tmp_path / "t.csv"), "strata": 4})
    then = job.model_dump(mode="json") | {"method": "linstrat", "strata": 5}
    edits = {"method": "mixture", "max_weight": {"a": 0.7}, "strata": 6}
    old = client.create_deployment(client.create_flow(job.prefect_flow()), "nested", parameters={"job": then | edits})
    remember(old, {"job": {key: digest(value) for key, value in then.items()}, "timing": {}})
    for hour, saved in enumerate(
        [{"file": os.path.relpath(job.file), "min_weight": {"a": 0.1}}, {"file": "other.csv"}]
    ):
        schedule = {"schedule": {"cron": f"0 {hour} 29 2 *"}, "parameters": {"job": saved}}
        client.request("POST", f"/deployments/{old}/schedules", json=[schedule])
    later = Scheduled(scheduled_time=datetime.now(UTC) + timedelta(days=1))
    run = client.create_flow_run_from_deployment(old, parameters={"job": then | edits | {"seed": 3}}, state=later)

    for _ in range(2):
        register_all(client, [Entry(job, {})], "jobs.toml", str(tmp_path), None)
        found = client.read_deployment(old)
        rows = [{"column": "a", "value": 0.7}]
        assert found.parameters == parameters_of(job) | {"name": "", "method": "mixture", "max_weight": rows}
        assert [each.parameters for each in sorted(found.schedules, key=lambda each: each.schedule.cron)] == [
            {"min_weight": [{"column": "a", "value": 0.1}]},
            {"file": "other.csv", "name": "other"},
        ]
    assert client.read_flow_run(run.id).parameters.items() >= {"seed": 3, "method": "mixture"}.items()


@given(st.dictionaries(st.text(max_size=3), st.lists(st.text(max_size=3), max_size=3), max_size=2))
def test_a_jobs_values_survive_prefects_parameters(allowed):
    def through_parameters(job):
        source_jobs.set([job])
        return job_for("stratify", as_options(json.loads(json.dumps(parameters_of(job)))))

    job = job_for("stratify", {"file": "https://ann:hush@host/t.csv", "allowed": allowed})
    assert dict(copy_context().run(through_parameters, job)) == dict(job)


def test_a_job_takes_no_options_from_a_duplicate_that_had_its_name(prefect_server, tmp_path):
    client, job = get_client(sync_client=True), job_for("stratify", {"name": "was a copy", "file": "t.csv"})
    copy = client.create_deployment(client.create_flow(job.prefect_flow()), job.name, parameters={"strata": 5})
    register_all(client, [Entry(job, {})], "other.toml", str(tmp_path), None)
    assert client.read_deployment(copy).parameters == parameters_of(job) | {"name": ""}
