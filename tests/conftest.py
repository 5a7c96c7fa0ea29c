import gc
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

# Before Prefect loads: no telemetry, and nothing of the developer's own Prefect or AWS set-up.
for key in [key for key in os.environ if key.startswith("PREFECT_")]:
    del os.environ[key]
for key in [key for key in os.environ if key.startswith("AWS_")]:
    del os.environ[key]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
_HOME = tempfile.TemporaryDirectory(prefix="stratcore-tests-")
os.environ |= {"DO_NOT_TRACK": "1", "STRATCORE_HOME": f"{_HOME.name}/embedded", "PREFECT_HOME": f"{_HOME.name}/client"}

signal.signal(signal.SIGINT, signal.default_int_handler)  # or in a background job, our commands would ignore it
gc.set_threshold(200_000)  # as the command does: the imports make millions of lasting objects
ROOT = Path(__file__).parent.parent
STRATCORE = str(Path(sys.executable).parent / "stratcore")
INDICATORS = ["SJR", "H index", "Cites / Doc. (2years)"]

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=4 if os.environ.get("NUMBA_DISABLE_JIT") else 40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_itemcollected(item):
    if "prefect_server" in item.fixturenames:
        item.add_marker("on_prefect")


def require(found, what):
    """Skip where something optional is absent, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is absent")


@pytest.fixture(scope="session")
def shared():
    path = ROOT.parent / "shared"
    require(path.is_dir(), "../shared")
    return path


@pytest.fixture(scope="session")
def countries(shared):
    table = pd.read_excel(shared / "data/bibliometric/ai_countries_2012.xlsx", engine="calamine")
    return table.head(102).set_index("Country").loc[:, "Documents":"H index"].astype(float)


@pytest.fixture(scope="session")
def journals(shared):
    table = pd.read_excel(shared / "data/bibliometric/ai_journals_2012.xls", engine="calamine")
    table = table.head(118).set_index("Title").drop(columns="SJR").rename(columns={"Unnamed: 4": "SJR"})
    return table[INDICATORS].astype(float)


@pytest.fixture(scope="session")
def areas(shared):
    paths = sorted((shared / "data/bibliometric/scimago").glob("*2021*"))
    return {path.stem: pd.read_csv(path, sep=";", index_col="Sourceid")[INDICATORS].dropna() for path in paths}


@pytest.fixture(scope="session")
def plain(shared):
    """Reads a clean shared table with pandas alone."""
    return lambda name: pd.read_csv(shared / "data" / name, index_col=0, keep_default_na=False)


@pytest.fixture
def cities():
    return pd.read_csv(ROOT / "data/cities.csv", index_col=0)


@pytest.fixture(scope="session")
def prefect_server():
    """One real embedded server for all the flows that this process runs."""
    from stratcore.flows.serving.connection import connected

    with connected() as server:
        yield server


@pytest.fixture
def run(prefect_server, tmp_path):
    """Runs a flow into this test's store, and returns the version."""
    import stratcore
    from stratcore import flows

    def run_flow(flow, **options):
        return stratcore.open_version(flows.run(flow, **{"store": tmp_path / "store"} | options).path)

    return run_flow


def command(*arguments, cwd, env=None, timeout=300, preexec_fn=None):
    return subprocess.run(
        [STRATCORE, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        preexec_fn=preexec_fn,
    )


@pytest.fixture(scope="session")
def browser():
    import shutil

    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(path, "Chromium")

    class Browser:
        """Playwright runs an event loop, which Prefect's sync calls would mistake for their caller's."""

        def __enter__(self):
            self.playwright = sync_playwright().start()
            flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
            self.chromium = self.playwright.chromium.launch(executable_path=path, args=flags)
            return self.chromium.new_page(viewport={"width": 1100, "height": 900})

        def __exit__(self, *_):
            self.chromium.close()
            self.playwright.stop()

    return Browser


@pytest.fixture
def mite():
    import stratcore

    return tuple(stratcore.read_table(ROOT / f"data/mite_{name}.csv") for name in ("species", "environment"))
