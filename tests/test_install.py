"""An installed copy, as users have it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, command

METHOD = """
from stratcore.strata.method import METHODS, Method

METHODS.add(Method("weakest", "its weakest criterion", score=lambda normalized, *_: normalized.min(axis=0)))
"""
MEASURE = """
import numpy as np

from stratcore.dissimilarities.measure import MEASURES, Measure


def largest_gap(response):
    x = response.values
    return lambda rows, columns: np.abs(x[rows, None] - x[columns]).max(axis=2)


MEASURES.add(Measure("chebyshev", "the largest gaps", "numbers", largest_gap))
"""
LIBRARY_AND_FORM = """
import json, stratcore
from scipy.spatial.distance import cdist
from stratcore.flows.jobs import StratifyJob, TreeJob
from stratcore.flows.parameters import form_schema

cities = stratcore.read_table("data/cities.csv")
assert (stratcore.stratify(cities, method="weakest", normalize="none").scores - cities.min(axis=1)).abs().max() < 1e-9
assert (stratcore.dissimilarity(cities, "chebyshev").values == cdist(cities, cities, "chebyshev")).all()
fields = [form_schema(job)["properties"] for job in (StratifyJob, TreeJob)]
print(json.dumps([fields[0]["method"], fields[1]["metric"]]))
"""
JOBS = """
[[job]]
name = "methods"
flow = "compare"
file = "data/cities.csv"

[[job]]
name = "one"
flow = "stratify"
file = "data/cities.csv"
method = "weakest"

[[job]]
name = "baselines"
flow = "compare"
response = "data/mite_species.csv"
predictors = "data/mite_environment.csv"
metric = "chebyshev"
folds = 2
repeats = 1
"""
SCRIPT = """
from pathlib import Path

import pandas as pd
import stratcore
from stratcore import flows

frame = pd.DataFrame()
best: float = stratcore.stratify(frame, 4, minimize=["price"], min_weight={"price": 0.1}).objective
flows.stratify(Path("t.csv"), store=Path("store"), strata="auto").path.exists()
stratcore.stratify(frame, normalise="log")  # wrong
stratcore.stratify(frame, seed="1")  # wrong
stratcore.grow_tree(stratcore.dissimilarity(frame), frame, prune="best")  # wrong
name: str = stratcore.grow_tree(frame, frame).r2  # wrong
stratcore.stratifie(frame)  # wrong
flows.tree(respnse="y.csv")  # wrong
flows.stratify("t.csv", min_rows="10")  # wrong
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = (tmp_path_factory.mktemp("installed") / name for name in ("source", "site"))
    left_out = shutil.ignore_patterns(".*", "__pycache__", "tests", "store/v*", "build", "*.egg-info")
    shutil.copytree(ROOT, source, symlinks=True, ignore=left_out)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, source], check=True)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "stratcore"}
    return site


@pytest.fixture
def env(site, tmp_path, prefect_server):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    return {"PYTHONPATH": f"{tmp_path}:{site}", **prefect_server.client_settings}


def test_every_file_of_the_source_is_installed(site):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    own = {name: {Path(name, file) for file in files(ROOT / name)} for name in ("flows", "tasks")}
    assert files(site / "stratcore") == files(ROOT / "stratcore") | own["flows"] | own["tasks"]


@pytest.mark.slow
def test_both_flows_run_beside_the_users_own_modules(site, env, tmp_path):
    (tmp_path / "flows").mkdir()
    for name in ("tasks.py", "flows/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    done = command("run", "data/jobs.toml", "--job", "cities", "--job", "mite", cwd=tmp_path, env=env)
    assert done.returncode == 0 and done.stdout.count("Published") == 2, done.stderr
    assert list((site / "stratcore/trees/__pycache__").glob("*.nbi"))


@pytest.mark.slow
def test_one_file_adds_a_method_or_a_measure_everywhere(site, env, tmp_path):
    (site / "stratcore/strata/methods/weakest.py").write_text(METHOD)
    (site / "stratcore/dissimilarities/measures/chebyshev.py").write_text(MEASURE)
    python = [sys.executable, "-c", LIBRARY_AND_FORM]
    method, metric = json.loads(subprocess.check_output(python, cwd=tmp_path, env=os.environ | env))
    assert "weakest" in method["enum"] and "its weakest criterion" in method["description"]
    assert "chebyshev" in metric["enum"]
    helps = [" ".join(command(name, "--help", cwd=tmp_path, env=env).stdout.split()) for name in ("stratify", "tree")]
    assert "weakest: its weakest criterion" in helps[0] and "chebyshev: the largest gaps" in helps[1]

    (tmp_path / "jobs.toml").write_text(JOBS)
    done = command("run", "jobs.toml", cwd=tmp_path, env=env)
    assert done.returncode == 0 and "\nweakest " in done.stdout and "MDS + linear" in done.stdout, done.stderr
    assert "scored by its weakest criterion" in (tmp_path / "store/one/latest/report.html").read_text()
    assert "grown on the largest gaps" in (tmp_path / "store/baselines/latest/report.html").read_text()


@pytest.mark.slow
def test_mypy_finds_the_mistakes_in_a_users_script(site, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    # Only what the script's types come from is read, which is most of mypy's time saved.
    skipped = ",".join(f"{name}.*" for name in ["prefect", "great_expectations", "matplotlib", "numba", "distributed"])
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nignore_missing_imports = True\n[mypy-{skipped}]\nfollow_imports = skip"
    )
    mypy = [sys.executable, "-m", "mypy", "script.py"]
    found = subprocess.run(
        mypy, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
    )
    flagged = {int(line.split(":")[1]) for line in found.stdout.splitlines() if ": error:" in line}
    assert flagged == {number for number, line in enumerate(SCRIPT.splitlines(), 1) if "# wrong" in line}, found.stdout
