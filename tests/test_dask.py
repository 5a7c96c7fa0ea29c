import os
import signal
import threading
import time

import pytest
from conftest import ROOT
from distributed import Client, LocalCluster

import stratcore
from stratcore.cluster import on_dask
from stratcore.results.changes import differing_tables
from stratcore.trees.stages import cross_validate


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.slow
def test_a_cluster_gives_the_same_tables_even_if_a_worker_is_killed(run, cluster, tmp_path):
    address = cluster.scheduler.address
    stratcore.generate_strata(600, 3)[0].assign(area=list("abc") * 200).to_csv(tmp_path / "t.csv")
    mite = {"response": ROOT / "data/mite_species.csv", "predictors": ROOT / "data/mite_environment.csv"}
    for flow, options in [("tree", mite), ("experiment", {"vary": ["size"], "methods": ["linstrat"], "draws": 2})]:
        assert (
            differing_tables(run(flow, **options, name=flow), run(flow, **options, name=f"{flow}-dask", dask=address))
            == []
        )

    workers, killed = cluster.run(os.getpid), []

    def kill_one_midway():
        deadline = time.monotonic() + 120
        while not killed and time.monotonic() < deadline:
            busy = [worker for worker, tasks in cluster.processing().items() if tasks]
            if len(busy) == 2 and max(map(len, cluster.processing().values())) > 1:
                os.kill(workers[busy[0]], signal.SIGKILL)
                killed.append(busy[0])
            time.sleep(0.01)

    options = {"file": tmp_path / "t.csv", "by": "area", "bootstrap": 1000}
    threading.Thread(target=kill_one_midway, daemon=True).start()
    assert (
        differing_tables(
            run("stratify", **options, name="there", dask=address), run("stratify", **options, name="here")
        )
        == []
    )
    assert killed


def test_workers_need_no_shared_disk_for_a_matrix_past_memory(cluster, tmp_path):
    """The file's name is taken away, so the workers are as if on another machine."""
    species, predictors = (stratcore.read_table(ROOT / f"data/mite_{name}.csv") for name in ("species", "environment"))
    measured = stratcore.dissimilarity(species)
    supplied = stratcore.Dissimilarity.from_matrix(measured.to_frame())
    for dissimilarity in (measured, supplied):
        grown = stratcore.grow_tree(dissimilarity, predictors, repeats=1).grown
        here = cross_validate(grown).curve
        grown.grower.cases.dissimilarity.file = tmp_path / "elsewhere/matrix.npy"
        with on_dask(cluster.scheduler.address) as map_work:
            assert cross_validate(grown, map_work).curve.equals(here)
