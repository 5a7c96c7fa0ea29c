"""Timing, peers, and the rows that pass or fail."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from stratcore.compute import single_threaded

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("STRATCORE_PEERS", HERE.parent / ".peers"))
BESIDE = "Work", "Ours", "Fastest peer", "Theirs", "Cores busy", "Ratio", "On one core", "Target", "Answers"
WITHIN = "Work", "Measured", "At most"
_SPINNING = 0.3  # seconds for which BLAS's threads stay busy after earlier work
_THREADED = 1.2  # cores busy
_THREAD_COUNTS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"

failures = []


@dataclass
class Timing:
    seconds: float
    cores: float
    """Processor time over elapsed time."""
    result: Any


def timed(work, repeats=5, warm=True):
    """The median of the runs, and the last result."""
    if warm:
        time.sleep(_SPINNING)
        work()
    times, busy = [], time.process_time()
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return Timing(float(np.median(times)), (time.process_time() - busy) / sum(times), result)


def once(work):
    return timed(work, 1, warm=False).seconds


def line(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*titles):
    print(f"\n| {' | '.join(titles)} |\n" + "|---" * len(titles) + "|", flush=True)


def judged(work, text, passes, fault="missed"):
    if not passes:
        failures.append(f"{work}: {text}")
    return text if passes else f"**{text}, {fault}**"


def within(work, value, most, unit="s"):
    line(work, judged(work, f"{value:.3g} {unit}", value <= most), f"{most:g} {unit}")


@contextmanager
def _one_core():
    """Also for the processes that are started meanwhile."""
    import numba  # noqa: F401  (it reads its count of threads once)

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    try:
        with single_threaded(), threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)
        for name in _THREAD_COUNTS:
            del os.environ[name]


def beside(work, ours, peers, agree, target=2):
    """`ours` and each of `peers` return a Timing. `agree` takes our result and a peer's; None leaves it unchecked."""
    mine, theirs = ours(), {name: run() for name, run in peers.items()}
    with _one_core():
        alone = ours().seconds
        rival = min(peers[name]().seconds if own.cores > _THREADED else own.seconds for name, own in theirs.items())
    name, fastest = min(theirs.items(), key=lambda item: item[1].seconds)
    ratio, answers = fastest.seconds / mine.seconds, "not checked"
    if agree:
        is_same = all(agree(mine.result, own.result) for own in theirs.values() if own.result is not None)
        answers = judged(work, "agree" if is_same else "differ", is_same, "failed")
    times = f"{mine.seconds:.3g} s", name, f"{fastest.seconds:.3g} s", f"{mine.cores:.1f}, {fastest.cores:.1f}"
    ratios = [f"{own:,.0f}" if own >= 100 else f"{own:.3g}" for own in (ratio, rival / alone)]
    line(work, *times, judged(work, ratios[0], ratio >= target), ratios[1], f"{target:g}", answers)


def here(work, repeats=7, warm=True):
    return partial(timed, work, repeats, warm)


def outside(language, name, **tables):
    """A function of peers.R or peers.py, on tables or texts. Its result is its answer or its matrix."""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            for key, table in tables.items():
                if isinstance(table, str):
                    Path(folder, key).write_text(table)
                else:
                    table.to_csv(Path(folder) / f"{key}.csv")
            program = [PEERS / "r/bin/Rscript", HERE / "peers.R"]
            if language == "python":
                program = [PEERS / "python/bin/python", HERE / "peers.py"]
            output = subprocess.run([*program, name], cwd=folder, check=True, capture_output=True, text=True).stdout
            (seconds, busy, answer), kept = json.loads(output.splitlines()[-1]), Path(folder) / "matrix"
            return Timing(np.median(seconds), busy / sum(seconds), np.fromfile(kept) if kept.exists() else answer)

    return run
