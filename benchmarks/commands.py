"""Runs the command, and deployments under `stratcore serve`, as a user would."""

import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from stratcore.flows.jobs import job_for
from stratcore.flows.parameters import parameters_of
from stratcore.flows.serving import embedded

COMMAND = [str(Path(sys.executable).parent / "stratcore")]


def quietly(*command, **settings):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **settings)


def publish(folder, *arguments, **settings):
    quietly(*COMMAND, *arguments, "--store", folder, "--name", uuid.uuid4().hex, **settings)


@contextmanager
def served(folder):
    """A client of a running `stratcore serve`, and the environment that leads to its server."""
    from prefect import get_client, settings

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", str(port), "--store", folder], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            next(line for line in server.stdout if line.startswith("Serving"))
            values = embedded.Server(port).client_settings
            with (
                settings.temporary_settings({getattr(settings, key): value for key, value in values.items()}),
                get_client(sync_client=True) as client,
            ):
                yield client, values
        finally:
            server.terminate()


def trigger(client, deployment, **job):
    """What the UI's Run button does, and the wait until the run ends."""
    found = client.read_deployment_by_name(deployment)
    filled = parameters_of(job_for(deployment.partition("/")[0], job))
    parameters = {key: filled[key] for key in job} | {"name": uuid.uuid4().hex}
    run = client.create_flow_run_from_deployment(found.id, parameters=parameters)
    while not (state := client.read_flow_run(run.id).state).is_final():
        time.sleep(0.05)
    assert state.is_completed(), state


def watched(*arguments):
    """A command's seconds, and the most gigabytes that all its processes held at once."""
    start, most = time.perf_counter(), 0
    with psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                most = max(most, sum(own.memory_info().rss for own in [run, *run.children(recursive=True)]))
            time.sleep(0.02)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    return time.perf_counter() - start, most / 1e9
