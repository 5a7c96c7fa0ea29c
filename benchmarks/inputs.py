"""The tables that the benchmarks run on: real ones, and simulated ones of any size."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import stratcore

DATA = Path(os.environ.get("STRATCORE_SHARED", Path(__file__).parent.parent.parent / "shared")) / "data"
COUNTRIES = DATA / "bibliometric" / "ai_countries_2012.xlsx"
AREAS = DATA / "bibliometric" / "scimago" / "*2021*.csv"
INDICATORS = ["SJR", "H index", "Cites / Doc. (2years)"]


def community(n, species=30, seed=0, is_sparse=False):
    """Counts that depend on ten numeric predictors, and those predictors. A sparse table is four fifths zeros."""
    random = np.random.default_rng(seed)
    x = random.random((n, 10))
    counts = random.poisson(np.exp((-1.7 if is_sparse else 1) + (x - 0.5) @ random.normal(0, 0.7, (10, species))))
    return pd.DataFrame(counts.astype(float)).add_prefix("s"), pd.DataFrame(x).add_prefix("x")


def microbiome(n, features, filled, seed=0):
    """Sparse reads, with a few common features and many rare ones, and ten predictors, of which two shift them."""
    random = np.random.default_rng(seed)
    x, commonness = random.random((n, 10)), random.lognormal(0, 2, features)
    habitats = (x[:, 0] > 0.5) + 2 * (x[:, 1] > 0.5)
    liking, each = commonness * random.lognormal(0, 1, (4, features)), round(features * filled)
    # The least of these exponential keys are a weighted draw without replacement.
    present = np.array([np.argpartition(random.exponential(size=features) / liking[k], each)[:each] for k in habitats])
    reads = np.ceil(random.lognormal(1.5, 1.5, present.size))
    counts = sparse.csr_array((reads, np.sort(present).ravel(), each * np.arange(n + 1)), (n, features))
    return counts, pd.DataFrame(x).add_prefix("x").rename("s{}".format).rename_axis("id")


def phylogeny(features, seed=0):
    """Newick for the tips f0, f1 and so on, joined in random pairs."""
    random, parts = np.random.default_rng(seed), [f"f{k}" for k in range(features)]

    def branch():
        k = random.integers(len(parts))
        parts[k], parts[-1] = parts[-1], parts[k]
        return f"{parts.pop()}:{random.exponential(0.05):.6f}"

    while len(parts) > 1:
        parts.append(f"({branch()},{branch()})")
    return f"{parts[0]};"


def careers(n, steps=72, states=8, seed=0):
    """Sequences that draw a new state at a tenth of their steps, so that nearly all are distinct."""
    random = np.random.default_rng(seed)
    drawn, spell = random.integers(states, size=(n, steps + 1)), (random.random((n, steps)) < 0.1).cumsum(axis=1)
    codes = np.take_along_axis(drawn, spell, axis=1)
    return pd.DataFrame(np.array([f"state{k}" for k in range(states)])[codes]).add_prefix("t").rename_axis("id")


def skewed(n, m, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(np.exp(random.normal(size=(n, 1)) + random.normal(0, 0.5, (n, m)))).add_prefix("c")


def areas():
    return stratcore.read_table(AREAS)[[*INDICATORS, "source"]]


def mvad():
    table = stratcore.read_table(DATA / "sequences" / "mvad.csv")
    covariates = ["male", "catholic", "Grammar", "funemp", "gcse5eq", "fmpr", "livboth"]
    return table.loc[:, "Jul.93":], table[covariates]
