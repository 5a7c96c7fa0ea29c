"""What a user waits for: the command, a deployment, and a report in the browser."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from commands import COMMAND, publish, quietly, served, trigger
from harness import HERE, PEERS, once, timed, within
from inputs import AREAS, COUNTRIES

_PREFECTS_RUNNER = """
from prefect.types.entrypoint import EntrypointType
from stratcore.flows.stratification import stratify
stratify.serve("by-prefect", entrypoint_type=EntrypointType.MODULE_PATH)
"""


def _in_imports(name, work, most):
    """The two take turns, so that a busy machine slows both."""
    importing = partial(quietly, sys.executable, "-c", "import great_expectations")
    work()
    ours, theirs = np.median([(once(work), once(importing)) for _ in range(7)], axis=0)
    within(f"{name}: {ours:.2f} s, beside {theirs:.2f} s to import Great Expectations", ours / theirs, most, "times")


def _refuse(cause, *arguments):
    done = subprocess.run([*COMMAND, "stratify", *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        whole = partial(publish, folder, "stratify", COUNTRIES)
        _in_imports("The whole command on 102 countries", whole, 1.35)
        _in_imports(
            "Refusing a mistyped column", partial(_refuse, "Did you mean", COUNTRIES, "--criteria", "Citatons"), 0.4
        )
        _in_imports("Refusing a missing file", partial(_refuse, "no such file", f"{folder}/absent.csv"), 0.4)
        with served(folder):
            _in_imports("The command while `serve` runs", whole, 0.6)


def deployment():
    def mean_wait(name):
        waits = []
        for pause in np.arange(8) / 8:  # spread over the second between two polls
            time.sleep(pause)
            waits.append(once(partial(trigger, client, name, file=str(COUNTRIES), store=folder)))
        return np.mean(waits)

    with tempfile.TemporaryDirectory() as folder, served(folder) as (client, settings):
        ours = mean_wait("stratify/(new run)")
        polling = os.environ | settings | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
        with subprocess.Popen([sys.executable, "-c", _PREFECTS_RUNNER], env=polling, stdout=subprocess.DEVNULL) as peer:
            try:
                while peer.poll() is None and not any(own.name == "by-prefect" for own in client.read_deployments()):
                    time.sleep(1)
                theirs = mean_wait("stratify/by-prefect")
            finally:
                peer.terminate()
    work = f"From Run to finished: {ours:.2f} s, beside {theirs:.2f} s under Prefect's runner, polling each second"
    within(work, ours / theirs, 0.5, "times")


def first_run():
    mite = ["--response", HERE / "../data/mite_species.csv", "--predictors", HERE / "../data/mite_environment.csv"]
    on_tables = [["stratify", COUNTRIES], ["compare", COUNTRIES], ["experiment", "--vary", "thickness", "--draws", 2]]
    for arguments in [*on_tables, ["tree", *mite], ["forest", *mite], ["permanova", *mite]]:
        with tempfile.TemporaryDirectory() as folder:
            fresh = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels", "STRATCORE_HOME": f"{folder}/home"}
            first, later = (once(partial(publish, folder, *arguments, env=fresh)) for _ in range(2))
        within(f"Compiling and a new database, in the first `{arguments[0]}`", first - later, 15)


def on_s3():
    sys.path.append(str(HERE.parent / "tests"))
    from s3_server import s3_server

    with tempfile.TemporaryDirectory() as folder, s3_server(PEERS / "s3/bin/weed", Path(folder)) as variables:
        ours = timed(lambda: publish("s3://results/store", "stratify", COUNTRIES, env=os.environ | variables), 3)
        theirs = timed(lambda: publish(f"{folder}/store", "stratify", COUNTRIES), 3)
    within("The command to S3 on this machine, beside a folder", ours.seconds / theirs.seconds, 1.25, "times")


def office():
    with tempfile.TemporaryDirectory() as folder:
        areas = ["stratify", AREAS, "--by", "source", "--export", f"{folder}/list.xlsx"]
        within("The command on 27 areas, with the workbook", timed(lambda: publish(folder, *areas), 3).seconds, 20)
        Path(folder, "overrides.csv").write_text("issn,stratum,reason\n1548-7660,2,A trial\n")
        rules = ["--where", "Type = journal", "--join", AREAS.parent.parent / "norwegian_register_2022.csv.gz"]
        rules += ["--examples", "level=2,1", "--shared-weights", "--missing", "present", "--shares", "15,35,50"]
        rules += ["--pillars", "Impact=SJR,Cites / Doc. (2years)", "--pillars", "Standing=H index", "--margin", "0.3"]
        rules += ["--overrides", f"{folder}/overrides.csv"]
        quietly(*COMMAND, *areas, *rules, "--store", folder, "--name", "last")
        ours = timed(lambda: publish(folder, *areas, *rules, "--previous", "last"), 3, warm=False)
        within("The same under every rule of a committee", ours.seconds, 20)


def reports():
    """Chromium on the report of 27 areas: until its tables work, and the slowest of some searches, drawn."""
    from playwright.sync_api import sync_playwright

    search = """async (words) => {
      const box = document.querySelector("input"), start = performance.now();
      box.value = words, box.dispatchEvent(new Event("input"));
      await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
      return (performance.now() - start) / 1000;
    }"""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        publish(folder, "stratify", AREAS, "--by", "source")
        file = next(Path(folder).glob("*/v0001/report.html"))
        flags = ["--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        within("Their report of 45,755 rows", file.stat().st_size / 1e6, 10, "MB")
        opening = [once(lambda: (page.goto(file.as_uri()), page.wait_for_selector("[data-ready]"))) for _ in range(5)]
        within("Opening it in Chromium", max(opening), 2)
        typed = ["a", "journal of", "revista espanola", "0028-0836", ""]
        within("Searching it", max(page.evaluate(search, words) for words in typed), 0.2)
