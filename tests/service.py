"""`stratcore serve` as a real process."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

import psutil
from conftest import STRATCORE
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


class Service:
    def __init__(self, folder):
        self.folder, self.variables = folder, {"STRATCORE_HOME": str(folder / "home")}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, **variables):
        self.process = subprocess.Popen(
            [STRATCORE, "serve", "jobs.toml", "--port", str(self.port)],
            cwd=self.folder,
            env=os.environ | self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=(self.folder / "serve.log").open("a"),
            text=True,
        )
        assert any(line.startswith("Serving") for line in self.process.stdout)
        self.password = (self.folder / "home/password").read_text().strip()
        self.client = SyncPrefectClient(f"{self.url}/api", auth_string=self.password)

    def stop(self, signal="terminate"):
        children = psutil.Process(self.process.pid).children(recursive=True)
        getattr(self.process, signal)()
        self.process.wait()
        eventually(
            lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children), 20
        )

    def deployment(self, name):
        return self.client.read_deployment_by_name(name)

    def trigger(self, deployment, **job):
        return self.client.create_flow_run_from_deployment(self.deployment(deployment).id, parameters=job).id

    def state(self, run):
        return self.client.read_flow_run(run).state

    def runs_of(self, name):
        """A run that is deleted while it is read comes without a state."""
        own = FlowRunFilter(deployment_id={"any_": [self.deployment(name).id]})
        return [run for run in self.client.read_flow_runs(flow_run_filter=own) if run.state]

    @contextmanager
    def schedule_on(self):
        self.client.resume_deployment(self.deployment("stratify/often").id)
        yield
        self.client.pause_deployment(self.deployment("stratify/often").id)

    def events(self, prefix):
        found = self.client.request("POST", "/events/filter", json={"filter": {"event": {"prefix": [prefix]}}})
        return found.json()["events"]
