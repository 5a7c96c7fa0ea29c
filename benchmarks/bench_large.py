"""Large inputs: how time grows, and the memory that they take."""

import mmap
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from commands import watched
from harness import once, timed, within
from inputs import INDICATORS, areas, community, microbiome, phylogeny, skewed

import stratcore
from stratcore.store.drafts import drafting
from stratcore.store.inputs import write_inputs
from stratcore.store.versions import History
from stratcore.tables.criteria import read_criteria
from stratcore.tables.options import CriteriaSource

_CAP = 8  # GB
_SHAPES = {
    "skewed": lambda n: skewed(n, 4, 1) ** 2,
    "tied": lambda n: skewed(n, 4, 2).mul(3).round(),
    "sparse": lambda n: skewed(n, 5, 3) * (np.random.default_rng(3).random((n, 5)) < 0.15),
    "25 criteria": lambda n: skewed(n, 25, 4),
}


def strata():
    journals = areas()[INDICATORS].dropna().pipe(lambda rows: rows[~rows.index.duplicated()])
    within(f"The default strata of {len(journals):,} journals", timed(lambda: stratcore.stratify(journals)).seconds, 1)
    table = skewed(1_000_000, 10).rename("J{}".format).rename_axis("id")
    within("The default strata of a million objects by 10", once(lambda: stratcore.stratify(table)), 10)
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(f"{folder}/t.parquet")
        seconds, most = watched("stratify", f"{folder}/t.parquet", "--store", folder)
    within(f"The same by the command, with bootstrap and report: {seconds:.0f} s", most, 4, "GB")


def pareto():
    for name, make in _SHAPES.items():
        few, many = (timed(partial(stratcore.stratify, make(n), method="pareto")).seconds for n in (3_000, 30_000))
        within(f"`pareto` from 3,000 to 30,000 objects, {name}: {few:.2g} s to {many:.2g} s", many / few, 15, "times")


def ingest():
    with tempfile.TemporaryDirectory() as folder, drafting(History(folder, "x")) as draft:
        table = skewed(1_000_000, 5).round(4).assign(id="J" + pd.Series(np.arange(1_000_000)).astype("str"))
        pyarrow.csv.write_csv(
            pa.table(table), path := f"{folder}/t.csv", pyarrow.csv.WriteOptions(quoting_style="none")
        )
        ours = timed(lambda: write_inputs(draft, read_criteria(CriteriaSource(file=path), ""))).seconds
        theirs = timed(lambda: pq.write_table(pyarrow.csv.read_csv(path), f"{folder}/t.parquet")).seconds
    within(
        f"Ingest of a million rows: {ours:.2f} s, beside {theirs:.2f} s for pyarrow alone", ours / theirs, 2, "times"
    )


def _write_sparse_study(folder):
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
        _write_sparse_study(folder)
        inputs = ["--response", f"{folder}/table.biom", "--predictors", f"{folder}/predictors.csv", "--store", folder]
        for metric in ("braycurtis", "unifrac"):
            tree = ["--phylogeny", f"{folder}/tree.nwk"] if metric == "unifrac" else []
            seconds, most = watched("tree", *inputs, *tree, "--metric", metric, "--name", metric)
            within(f"A tree on 5,000 samples by 100,000 features, `{metric}`: {seconds:.0f} s", most, 4, "GB")


def tree_past_memory():
    """This process holds all other memory, so the run and the system's cache of its 10 GB matrix share the rest."""
    assert not psutil.swap_memory().total, "Swap would lift the cap."
    with tempfile.TemporaryDirectory() as folder:
        for name, table in zip(("species", "predictors"), community(50_000, 50), strict=True):
            table.rename_axis("id").to_csv(f"{folder}/{name}.csv")
        inputs = ["--response", f"{folder}/species.csv", "--predictors", f"{folder}/predictors.csv"]
        spare = max(1, psutil.virtual_memory().available - _CAP * 10**9)
        with mmap.mmap(-1, spare, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE):
            seconds, _ = watched("tree", *inputs, "--store", folder)
    within(f"A Bray-Curtis tree on 50,000 cases by the command, in {_CAP} GB of memory", seconds, 600)
