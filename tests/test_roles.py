"""A column that measures nothing never changes a result unseen, and a clean table is not questioned."""

import numpy as np
import pandas as pd
import pytest
from asking import read
from hypothesis import given, settings
from hypothesis import strategies as st

NAMES = {
    "rank": ["Rank", "world_rank", "Position", "Rang", "pos", "Platzierung", "2024", "classement"],
    "total": ["Total", "Overall Score", "sum", "Gesamt", "score", "index", "all", "puntuación"],
    "coordinate": ["Latitude", "lon", "decimalLongitude", "x", "Y", "utm_e", "Breite", "gps1"],
    "year": ["Year", "yr", "Time", "Jahr", "survey", "edition", "when", "FY"],
    "row number": ["X", "", "n", "No.", "Unnamed: 0", "...1", "order", "seq"],
}
MEANINGLESS = ["V7", "col", "q"]


def indicators(random, n):
    kinds = [
        lambda: random.lognormal(5, 1.5, n).round(),
        lambda: random.uniform(10, 100, n).round(1),
        lambda: random.gamma(2, 2, n).round(3),
        lambda: random.poisson(30, n) * 1.0,
        lambda: random.normal(size=n).round(2),
    ]
    names = random.permutation(["cites", "teaching", "impact", "staff", "patents", "growth"])[: random.integers(2, 7)]
    return pd.DataFrame({name: kinds[random.integers(len(kinds))]() for name in names})


def community(random, n):
    width = random.integers(4, 30)
    counts = random.poisson(random.lognormal(0.5, 1.2, width) * random.gamma(1, 1, (n, width)))
    counts[:, 0] += 1
    forms = [counts, counts / counts.sum(axis=1, keepdims=True), counts * random.uniform(0.5, 2, counts.shape)]
    return pd.DataFrame(forms[random.integers(3)].round(4)).add_prefix("sp")


def intruder(random, kind, table):
    n, sums = len(table), table.sum(axis=1)
    forms = {
        "rank": [
            lambda: sums.add(random.random(n) * 1e-3).rank(ascending=False),
            lambda: pd.Series(random.integers(3 * n, size=n)).rank(method=random.choice(["min", "average", "max"])),
            lambda: np.minimum(random.permutation(n) + 1, max(8, n // 2)),
        ],
        "total": [lambda: sums.round(4), lambda: table.mean(axis=1).round(4)],
        "coordinate": [
            lambda: random.uniform(47, 52, n).round(random.integers(4, 7)),
            lambda: random.uniform(5_200_000, 5_500_000, n).round(),
        ],
        "year": [lambda: random.integers(1995, 2025, n), lambda: np.full(n, 2021)],
        "row number": [lambda: np.arange(n) + random.choice([0, 1, 101]), lambda: np.arange(n, 0, -1)],
    }[kind]
    return np.asarray(forms[random.integers(len(forms))]())


def reading(table, folder, is_community):
    table.to_csv(folder / "t.csv", index=False)
    if not is_community:
        return (found := read("stratify", file=folder / "t.csv")), found.frame("criteria")
    pd.DataFrame({"site": table["site"], "habitat": np.arange(len(table)) % 2}).to_csv(folder / "x.csv", index=False)
    return (found := read("tree", response=folder / "t.csv", predictors=folder / "x.csv")), found.frame("response")


@settings(max_examples=250)
@given(st.integers(0, 10**6), st.sampled_from(list(NAMES)), st.booleans())
def test_an_added_column_gives_the_same_result_or_a_question(tmp_path, seed, kind, is_community):
    random = np.random.default_rng(seed)
    table = (community if is_community else indicators)(random, n := random.choice([12, 30, 150]))
    added, name = intruder(random, kind, table), random.choice(NAMES[kind] + MEANINGLESS)
    table.insert(0, "site" if is_community else "name", [f"s{k}" for k in range(n)])
    clean, expected = reading(table, tmp_path, is_community)
    assert clean.question or expected.shape == (n, table.shape[1] - 1)
    table.insert(random.integers(table.shape[1] + 1), name, added)
    found, values = reading(table, tmp_path, is_community)
    assert found.question or values.equals(expected)


@pytest.mark.parametrize("is_community", [False, True])
def test_clean_tables_are_seldom_questioned(tmp_path, is_community):
    asked = 0
    for random in map(np.random.default_rng, range(100)):
        table = (community if is_community else indicators)(random, n := random.choice([6, 12, 30, 150]))
        table.insert(0, "site", [f"s{k}" for k in range(n)])
        asked += bool(reading(table, tmp_path, is_community)[0].question)
    assert asked <= 1
