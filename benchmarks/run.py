"""Runs the benchmarks, each in its own process so that peak memory is its own: run.py [NAME ...]"""

import importlib
import os
import subprocess
import sys
import tempfile

MODULES = {
    "bench_trees": [
        "tree_thousand",
        "tree_ten_thousand",
        "tree_permutations",
        "permanova",
        "permanova_terms",
        "forests",
        "tree_million",
    ],
    "bench_measures": ["communities", "sequences", "microbiomes", "life_courses"],
    "bench_strata": ["default", "linstrat", "linstrat_million"],
    "bench_flows": [
        "command",
        "office",
        "deployment",
        "ingest",
        "first_run",
        "report",
        "report_in_a_browser",
        "tree_on_disk",
        "sparse_table",
    ],
    "bench_store": ["on_s3", "csv_download"],
    "bench_scaling": ["library", "interfaces"],
}
HOMES = {name: module for module, names in MODULES.items() for name in names}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        getattr(importlib.import_module(HOMES[sys.argv[2]]), sys.argv[2])()
        sys.exit()
    if unknown := set(sys.argv[1:]) - set(HOMES):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(HOMES)}.")
    print("| Work | Ours | Beside | Theirs | Ratio | Target | Answers | Peak |\n" + "|---" * 8 + "|", flush=True)
    with tempfile.TemporaryDirectory() as home:
        private = {"STRATCORE_HOME": home, "PREFECT_HOME": f"{home}/peer", "DO_NOT_TRACK": "1"}
        private |= {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "GX_ANALYTICS_ENABLED": "false"}
        private |= {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
        command = [sys.executable, __file__, "--here"]
        sys.exit(max(subprocess.call([*command, name], env=os.environ | private) for name in sys.argv[1:] or HOMES))
