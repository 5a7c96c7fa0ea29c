"""`stratcore serve`: a server with its UI, a deployment for each job and flow, and a runner. And `stratcore pages`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

from stratcore.errors import InputError
from stratcore.flows.serving import embedded
from stratcore.flows.serving.connection import connected
from stratcore.flows.serving.handover import CarryOut, settings_at_start, taking_commands
from stratcore.flows.serving.job_files import Entry, read_job_file
from stratcore.flows.serving.links import OWN_PATH
from stratcore.store.storage import storage_at


def _stores(entries: list[Entry], store: str) -> list[str]:
    """The first is where the forms publish and uploads go."""
    named = [store] if store else [entry.job.store for entry in entries] or ["store"]
    return list(dict.fromkeys(str(storage_at(each).path) for each in named))


def serve_pages(jobs: Path | None, store: str, port: int) -> None:
    import uvicorn

    from stratcore.flows.serving.pages.app import alone

    app = alone(_stores(read_job_file(jobs, store) if jobs else [], store))
    with embedded.listening(port) as listener:
        print(f"Results: http://127.0.0.1:{listener.getsockname()[1]}/. Ctrl-C stops.", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def serve(jobs: Path | None, store: str, port: int, limit: int, work_pool: str | None, carry_out: CarryOut) -> None:
    """With a work pool, the deployments are registered for its workers and the call returns."""
    entries = read_job_file(jobs, store) if jobs else []
    stores, at_start = _stores(entries, store), settings_at_start()
    with connected(port, stores) as server:
        from prefect import get_client
        from prefect.settings import get_current_settings

        from stratcore.flows.serving import runner
        from stratcore.flows.serving.deployments import register_all

        if server and work_pool:
            raise InputError("--work-pool is for a server of your own. Set PREFECT_API_URL.")
        if not work_pool:
            os.environ.update(server.client_settings if server else {})
            runner.warm_up()
        with get_client(sync_client=True) as client:
            deployments = register_all(client, entries, str(jobs.resolve()) if jobs else "", stores[0], work_pool)
            if work_pool:
                print(f"Registered {len(deployments)} deployments on the work pool {work_pool}.")
                return
            running = runner.Runner(client, deployments, limit)
            running.wait_until_warm()
            print(f"Prefect UI: {server.url if server else get_current_settings().ui_url}")
            if server:
                print(f"Results and uploads: {server.url}{OWN_PATH}/")
                # A service's log is no place for the password.
                print("Password:", embedded.password() if sys.stdout.isatty() else f"in {embedded.home() / 'password'}")
            with taking_commands(running.forks, at_start, carry_out) if server else nullcontext():
                print(f"Serving {len(entries)} jobs and a form for each flow. Ctrl-C stops.", flush=True)
                running.run(lambda: not (server and server.process) or server.process.poll() is None)
