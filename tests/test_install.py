import shutil
import subprocess
import sys

from conftest import ROOT, command


def test_a_wheel_runs_both_flows_beside_the_users_own_modules(tmp_path, prefect_server):
    source, site, work = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    shutil.copytree(
        ROOT,
        source,
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "store/v*", "build", "*.egg-info"),
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target", site, source],
        check=True,
    )
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "stratcore"}

    shutil.copytree(ROOT / "data", work / "data")
    (work / "flows").mkdir()
    for name in ("tasks.py", "flows/__init__.py"):
        (work / name).write_text("raise SystemExit('the wrong module')")
    env = {"PYTHONPATH": f"{work}:{site}", **prefect_server.client_settings}
    done = command("run", "data/jobs.toml", "--job", "cities", "--job", "mite", cwd=work, env=env)
    assert done.returncode == 0 and done.stdout.count("Published") == 2, done.stderr
    assert list((site / "stratcore/trees/__pycache__").glob("*.nbi"))
