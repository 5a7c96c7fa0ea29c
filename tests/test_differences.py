"""Reports call a difference clear only where it is more than noise."""

import naive
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import stratcore
from stratcore.results.experiment import behind_the_best
from stratcore.results.reporting import report_on
from stratcore.results.tree.leaves import Leaves
from stratcore.strata.coherence import distance_between, distance_by_object


def draws(random, lead):
    """Five methods on tables that are hard or easy for all alike."""
    index = pd.MultiIndex.from_product(
        [["size"], range(4), range(6), list("abcde")], names=["varied", "step", "draw", "method"]
    )
    accuracy = random.normal(0.7, 0.2, (24, 1)) + random.normal(0, 0.02, (24, 5)) + np.array([lead, 0, 0, 0, 0])
    return pd.Series(accuracy.ravel(), index, name="accuracy").reset_index()


def test_equal_methods_are_rarely_told_apart_and_a_small_real_lead_is():
    random = np.random.default_rng(0)
    assert np.mean([behind_the_best(draws(random, 0))["is_clear"].any() for _ in range(300)]) <= 0.05
    gaps = behind_the_best(draws(random, 0.04))
    assert gaps.index[0] == "a" and gaps["is_clear"][1:].all() and gaps["gap"][1:].between(2.5, 5.5).all()


@given(st.integers(0, 999))
def test_each_objects_distance_is_its_mean_over_pairs(seed):
    a, b = np.random.default_rng(seed).integers(1, 5, (2, 25))
    pairs = np.abs(np.sign(a[:, None] - a) - np.sign(b[:, None] - b)) / 2
    assert distance_by_object(a, b) == pytest.approx(pairs.sum(axis=1) / 24)
    assert distance_by_object(a, b).mean() == pytest.approx(distance_between(a, b))


def test_the_error_of_a_gap_in_coherence_is_that_of_resampled_objects():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(np.exp(random.normal(size=(300, 1)) + random.normal(0, 0.6, (300, 2))), columns=["a", "b"])
    compared = stratcore.compare_methods(rows, methods=["fixed", "linstrat"], weights={"a": 1, "b": 0})
    alone = [stratcore.stratify(rows[[name]], method="fixed").strata.to_numpy(int) for name in rows]
    first, second = compared.strata.to_numpy(int).T
    gaps = [
        np.mean([distance_between(first[at], own[at]) - distance_between(second[at], own[at]) for own in alone])
        for at in random.integers(300, size=(500, 300))
    ]
    assert compared._gap_errors().max() == pytest.approx(np.std(gaps), rel=0.15)


def test_a_trees_rivals_are_clear_on_mites_and_within_noise_on_a_step(mite):
    def finding(response, predictors):
        tree = stratcore.grow_tree(stratcore.dissimilarity(response, "hellinger"), predictors, repeats=1, folds=5)
        stratcore.compare_tree(tree)
        with tree._as_version() as version:
            return " ".join(report_on(version).finding)

    assert "clearly beaten by" in finding(*mite)
    x = pd.DataFrame({"x": np.arange(60) % 2})
    counts = np.random.default_rng(0).poisson(np.where(x == 1, [20, 5, 9], [5, 20, 9]))
    text = finding(pd.DataFrame(counts), x)
    assert "beaten" not in text and "Within noise" in text


def test_a_leafs_means_allow_for_gaps():
    x = pd.DataFrame({"x": np.repeat([1, 2, 3], 20)})
    y = pd.DataFrame({"a": np.repeat([0, 10, 100.0], 20), "b": x["x"]}).assign(
        a=lambda own: own["a"].mask(own.index > 41)
    )
    with stratcore.grow_tree(stratcore.dissimilarity(y, "gower"), x, leaves=3)._as_version() as version:
        marks = Leaves(version, version.table("nodes"), version.table("leaves")).marks.query("variable == 'a'")
    assert marks["elsewhere"].tolist() == pytest.approx([y["a"][x["x"] != leaf].mean() for leaf in marks["leaf"]]) != []


def test_an_assignment_says_where_they_landed(run, cities, tmp_path):
    cities.to_csv(tmp_path / "t.csv")
    sizes = run("stratify", file=tmp_path / "t.csv", bootstrap=0).table("boundaries")["size"]
    finding = report_on(run("assign", file=tmp_path / "t.csv", model="t")).finding
    assert finding[1] == "{} landed in stratum 1, {} in stratum 2 and {} in stratum 3.".format(*sizes)


@pytest.mark.parametrize("normalize", ["auto", "rank"])
def test_distances_between_methods_pair_each_object_with_itself(normalize):
    table = stratcore.read_table(ROOT / "data/economics_journals.csv")[["citations", "subscriptions", "pages"]][:60]
    table.iloc[3, 1] = None
    comparison = stratcore.compare_methods(table, normalize=normalize)
    strata = comparison.strata.dropna()
    expected = [[naive.kemeny_snell(strata[a], strata[b]) for b in strata] for a in strata]
    assert comparison.distances.to_numpy() == pytest.approx(np.array(expected))
