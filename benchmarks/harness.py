"""Timing, peers and inputs that the benchmarks share."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import stratcore

HERE = Path(__file__).parent
DATA = Path(os.environ.get("STRATCORE_SHARED", HERE.parent.parent / "shared")) / "data"
PEERS = Path(os.environ.get("STRATCORE_PEERS", HERE.parent / ".peers"))
COUNTRIES = DATA / "bibliometric" / "ai_countries_2012.xlsx"
AREAS = DATA / "bibliometric" / "scimago" / "*2021*.csv"
INDICATORS = ["SJR", "H index", "Cites / Doc. (2years)"]
COMMAND = [str(Path(sys.executable).parent / "stratcore")]


def timed(work, repeats=5, warm=True):
    """The median of the runs' seconds, and the last result."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[warm:])), result


def peak_gb(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss / 1e6


def row(work, ours, peer, theirs, target="", agree=None, who=resource.RUSAGE_SELF):
    answer = {None: "", True: "agree", False: "DIFFER"}[None if agree is None else bool(agree)]
    cells = [work, f"{ours:.3g} s", peer, f"{theirs:.3g} s", f"{theirs / ours:,.2f}", target, answer]
    print("| " + " | ".join([*cells, f"{peak_gb(who):.1f} GB"]) + " |", flush=True)


def peer(language, name, **tables):
    """Run a function of peers.R or peers.py on the tables. Returns its seconds and its answer."""
    with tempfile.TemporaryDirectory() as folder:
        for key, table in tables.items():
            table.to_csv(Path(folder) / f"{key}.csv")
        program = [PEERS / "r/bin/Rscript", HERE / "peers.R"]
        if language == "python":
            program = [PEERS / "python/bin/python", HERE / "peers.py"]
        output = subprocess.run([*program, name], cwd=folder, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1])


def community(n, species=30, seed=0):
    """Counts that depend on ten numeric predictors, and those predictors."""
    random = np.random.default_rng(seed)
    x = random.random((n, 10))
    counts = random.poisson(np.exp(1 + (x - 0.5) @ random.normal(0, 0.7, (10, species))))
    return pd.DataFrame(counts.astype(float)).add_prefix("s"), pd.DataFrame(x).add_prefix("x")


def skewed(n, m, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(np.exp(random.normal(size=(n, 1)) + random.normal(0, 0.5, (n, m)))).add_prefix("c")


def areas():
    return stratcore.read_table(AREAS)[[*INDICATORS, "source"]]


def mvad():
    table = stratcore.read_table(DATA / "sequences" / "mvad.csv")
    covariates = ["male", "catholic", "Grammar", "funemp", "gcse5eq", "fmpr", "livboth"]
    return table.loc[:, "Jul.93":], table[covariates]
