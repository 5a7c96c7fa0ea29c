"""Runs the benchmarks, each in its own process: run.py [NAME ...]. Fails if answers differ or a target is missed."""

import importlib
import os
import subprocess
import sys
import tempfile

import harness

SECTIONS = [
    (harness.BESIDE, "bench_trees", ["trees", "default_tree", "forests", "matrix_trees", "permanova"]),
    (harness.BESIDE, "bench_measures", ["communities", "products", "microbiomes", "life_courses"]),
    (harness.BESIDE, "bench_strata", ["linstrat"]),
    (harness.WITHIN, "bench_commands", ["start_up", "deployment", "first_run", "on_s3", "office", "reports"]),
    (harness.WITHIN, "bench_large", ["strata", "pareto", "ingest", "sparse_table", "tree_past_memory"]),
    ((), "bench_interfaces", ["interfaces"]),
]
HOMES = {name: module for _, module, names in SECTIONS for name in names}
USUAL = set(HOMES) - {"tree_past_memory"}  # which takes all the machine's memory, so runs only when named


def run_here(name):
    getattr(importlib.import_module(HOMES[name]), name)()
    return bool(harness.failures)


def run_all(asked):
    if unknown := set(asked) - set(HOMES):
        return f"Unknown: {', '.join(unknown)}. Choose from {', '.join(HOMES)}."
    failed = []
    with tempfile.TemporaryDirectory() as home:
        private = {"STRATCORE_HOME": home, "PREFECT_HOME": f"{home}/peer", "DO_NOT_TRACK": "1"}
        private |= {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "GX_ANALYTICS_ENABLED": "false"}
        private |= {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
        for titles, _, names in SECTIONS:
            if (names := [name for name in names if name in asked]) and titles:
                harness.header(*titles)
            for name in names:
                if subprocess.call([sys.executable, __file__, "--here", name], env=os.environ | private):
                    failed.append(name)
    return f"\nFailed, or missed a target: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    sys.exit(run_here(sys.argv[2]) if sys.argv[1:2] == ["--here"] else run_all(sys.argv[1:] or USUAL))
