"""The command line and deployments beside plain Prefect, ingest beside pyarrow, and the largest run."""

import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from harness import AREAS, COMMAND, COUNTRIES, HERE, community, microbiome, peak_gb, phylogeny, row, skewed, timed

import stratcore
from stratcore.flows.serving import embedded

CHILDREN = resource.RUSAGE_CHILDREN


def quietly(*command, **settings):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **settings)


def publish(folder, *arguments, **settings):
    quietly(*COMMAND, *arguments, "--store", folder, "--name", uuid.uuid4().hex, **settings)


def command():
    with tempfile.TemporaryDirectory() as folder:
        ours, _ = timed(lambda: publish(folder, "stratify", COUNTRIES))
    theirs, _ = timed(lambda: quietly(sys.executable, HERE / "do_nothing.py"))
    row("The whole command on the countries", ours, "a do-nothing flow", theirs, "1.25", who=CHILDREN)


def office():
    """The list of 27 areas, with its workbook: by the defaults, and under every rule as a second version."""
    with tempfile.TemporaryDirectory() as folder:
        areas = ["stratify", AREAS, "--by", "source", "--export", f"{folder}/list.xlsx"]
        ours, _ = timed(lambda: publish(folder, *areas), repeats=3)
        row("The command on 27 areas, with the workbook", ours, "the limit", 20, "1", who=CHILDREN)
        Path(folder, "overrides.csv").write_text("issn,stratum,reason\n1548-7660,2,A trial\n")
        rules = ["--where", "Type = journal", "--join", AREAS.parent.parent / "norwegian_register_2022.csv.gz"]
        rules += ["--examples", "level=2,1", "--shared-weights", "--missing", "present", "--shares", "15,35,50"]
        rules += ["--pillars", "Impact=SJR,Cites / Doc. (2years)", "--pillars", "Standing=H index", "--margin", "0.3"]
        rules += ["--overrides", f"{folder}/overrides.csv"]
        quietly(*COMMAND, *areas, *rules, "--store", folder, "--name", "last")
        ours, _ = timed(lambda: publish(folder, *areas, *rules, "--previous", "last"), repeats=3, warm=False)
        row("The same under every rule of a committee", ours, "the limit", 20, "1", who=CHILDREN)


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
    parameters = job | {"name": uuid.uuid4().hex} if job else {}
    run = client.create_flow_run_from_deployment(found.id, parameters=parameters)
    while not (state := client.read_flow_run(run.id).state).is_final():
        time.sleep(0.1)
    assert state.is_completed(), state


def deployment():
    def mean_wait(*arguments, **job):
        waits = []
        for pause in np.arange(8) * 1.25:  # spread over the 10 s between a default runner's polls
            time.sleep(pause)
            waits.append(timed(lambda: trigger(client, *arguments, **job), 1, warm=False)[0])
        return np.mean(waits)

    with tempfile.TemporaryDirectory() as folder, served(folder) as (client, settings):
        ours = mean_wait("stratify/(new run)", file=str(COUNTRIES))
        with subprocess.Popen(
            [sys.executable, "do_nothing.py", "serve"],
            cwd=HERE,
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as peer:
            try:
                while not any(found.name == "nothing" for found in client.read_deployments()):
                    time.sleep(1)
                theirs = mean_wait("nothing/nothing")
            finally:
                peer.terminate()
    row("From Run to finished, the countries", ours, "that flow under serve()", theirs, "2", who=CHILDREN)


def ingest():
    from stratcore.store.drafts import drafting
    from stratcore.store.inputs import write_inputs
    from stratcore.store.versions import History
    from stratcore.tables.criteria import read_criteria
    from stratcore.tables.options import CriteriaSource

    for n in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder, drafting(History(folder, "x")) as draft:
            path = Path(folder) / "table.csv"
            table = skewed(n, 5).round(4).assign(id="J" + pd.Series(np.arange(n)).astype("str"))
            pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))
            del table
            ours, _ = timed(lambda path=path: write_inputs(draft, read_criteria(CriteriaSource(file=path), "")), 3)
            theirs, _ = timed(
                lambda path=path: pq.write_table(pyarrow.csv.read_csv(path), path.with_suffix(".parquet")), 3
            )
            row(f"Ingest, {n:,} rows ({path.stat().st_size / 1e6:.0f} MB)", ours, "pyarrow", theirs, "0.5")


def report_in_a_browser():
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
        ours, _ = timed(
            lambda: (page.goto(file.as_uri()), page.wait_for_selector("body[data-ready]")), warm=False, pick=max
        )
        row(f"Opening the report of 45,755 rows ({file.stat().st_size / 1e6:.1f} MB)", ours, "the limit", 2, "1")
        ours = max(page.evaluate(search, words) for words in ["a", "journal of", "revista espanola", "0028-0836", ""])
        row("Searching it", ours, "the limit", 0.2, "1")


def report():
    import stratcore.reports.page  # loaded before the clock starts
    from stratcore.results.reporting import write_report

    with tempfile.TemporaryDirectory() as folder:
        skewed(1_000_000, 10).rename(lambda k: f"J{k}").rename_axis("id").to_parquet(f"{folder}/t.parquet")
        whole, _ = timed(lambda: quietly(*COMMAND, "stratify", f"{folder}/t.parquet", "--store", folder), 1, warm=False)
        version = stratcore.open_version(f"{folder}/t")
        ours, _ = timed(lambda: write_report(version), 1, warm=False)
        size = (version.path / "report.html").stat().st_size / 1e6
    row(f"Report on a million objects ({size:.1f} MB, in a {whole:.0f} s run)", ours, "the limit", 3, "1", who=CHILDREN)


def first_run():
    mite = ["--response", HERE / "../data/mite_species.csv", "--predictors", HERE / "../data/mite_environment.csv"]
    for arguments in (["stratify", COUNTRIES], ["tree", *mite]):
        with tempfile.TemporaryDirectory() as folder:
            fresh = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels", "STRATCORE_HOME": f"{folder}/home"}
            first, later = (
                timed(lambda a=arguments, e=fresh, f=folder: publish(f, *a, env=e), 1, warm=False)[0] for _ in range(2)
            )
        row(
            f"Compilation and a new database, first `{arguments[0]}`", first - later, "the limit", 15, "1", who=CHILDREN
        )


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


def tree_on_disk():
    with tempfile.TemporaryDirectory() as folder:
        for name, table in zip(("species", "predictors"), community(50_000, 50), strict=True):
            table.rename_axis("id").to_csv(f"{folder}/{name}.csv")
        inputs = ["--response", f"{folder}/species.csv", "--predictors", f"{folder}/predictors.csv"]
        seconds, most = watched("tree", *inputs, "--store", folder, "--name", "large")
        curve = stratcore.open_version(f"{folder}/large").table("curve")
    leaves = curve["leaves"][curve["chosen"]].iloc[0]
    print(
        f"\n50,000 cases, Bray-Curtis, 10-fold: {seconds:.0f} s, {leaves} leaves, "
        f"peak {peak_gb(CHILDREN):.1f} GB, and {most:.1f} GB with the server\n"
    )


def write_sparse_study(folder):
    counts, predictors = microbiome(5_000, 100_000, 0.01)
    predictors.to_csv(f"{folder}/predictors.csv")
    Path(folder, "tree.nwk").write_text(phylogeny(counts.shape[1]))
    axes = {
        "sample": (list(predictors.index), counts),
        "observation": ([f"f{k}" for k in range(counts.shape[1])], counts.tocsc()),
    }
    with h5py.File(f"{folder}/table.biom", "w") as file:
        file.attrs.update({"format-version": (2, 1), "shape": counts.shape[::-1], "nnz": counts.nnz})
        for axis, (ids, matrix) in axes.items():
            file[f"{axis}/ids"] = ids
            for part in ("data", "indices", "indptr"):
                file[f"{axis}/matrix/{part}"] = getattr(matrix, part).astype(float if part == "data" else np.int32)


def sparse_table():
    with tempfile.TemporaryDirectory() as folder:
        write_sparse_study(folder)
        inputs = ["--response", f"{folder}/table.biom", "--predictors", f"{folder}/predictors.csv", "--store", folder]
        for metric in ("braycurtis", "unifrac", "weighted-unifrac"):
            tree = ["--phylogeny", f"{folder}/tree.nwk"] if "unifrac" in metric else []
            seconds, most = watched("tree", *inputs, *tree, "--metric", metric, "--name", metric)
            splits = stratcore.open_version(f"{folder}/{metric}").table("nodes")["predictor"].dropna()
            print(
                f"\n5,000 samples by 100,000 features, {metric}: {seconds:.0f} s, splits on {', '.join(splits)}, "
                f"peak {most:.1f} GB of the 4 allowed\n",
                flush=True,
            )
