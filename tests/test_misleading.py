"""Defaults that once misled: each input of ../shared/cases under "Trees that mislead", and its kind of fault."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from asking import read

import stratcore
from stratcore import InputError
from stratcore.trees.cases import Predictors, select_cases
from stratcore.trees.options import TreeOptions
from stratcore.trees.stages import grow


@pytest.fixture
def case(shared):
    return lambda name: stratcore.read_table(shared / "cases" / f"{name}.csv")


def test_a_numeric_term_is_a_regression(shared, run):
    files = {
        role: shared / f"data/ecology/mite_{name}.csv"
        for role, name in (("response", "species"), ("predictors", "env"))
    }
    test = run("tree", **files, permanova="SubsDens", use="Topo", repeats=1).table("permanova").iloc[0]
    assert (test["df"], round(test["r2"], 3)) == (1, 0.033)


@pytest.mark.parametrize("options", [{"metric": "hellinger"}, {"metric": "morisita-horn"}, {"transform": "relative"}])
def test_indicators_and_drivers_follow_shares_where_the_measure_does(options):
    group = np.repeat(["deep", "shallow"], 15)
    means = np.where(group[:, None] == "deep", [1000, 8000, 1000], [50, 40, 10])
    counts = pd.DataFrame(np.random.default_rng(0).poisson(means), columns=["a", "b", "c"])
    tree = stratcore.grow_tree(stratcore.dissimilarity(counts, **options), pd.DataFrame({"run": group}))
    assert tree.rules[tree.indicators.set_index("variable")["leaf"]["a"]] == "run is shallow"
    means = tree.drivers.set_index("variable").loc["a", ["left_mean", "right_mean"]]
    assert sorted(means) == pytest.approx([0.1, 0.5], abs=0.03) and tree.drivers["variable"].iloc[-1] == "c"


def test_depth_is_no_difference_between_communities(case):
    same, differing = (stratcore.dissimilarity(case(name)) for name in ("depth_counts", "depth_signal_counts"))
    tree = stratcore.grow_tree(same, meta := case("depth_meta"))
    assert tree.leaves.max() == 1 and "vanishes at equal totals" in tree.notes[0]
    assert stratcore.grow_forest(same, meta, 50).held_out_r2 < 0 and stratcore.permanova(same, meta["group"]).r2 < 0.03
    vouched_for = stratcore.dissimilarity(case("depth_counts"), totals="meaningful")
    assert stratcore.grow_tree(vouched_for, meta).r2 > 0.75

    tree = stratcore.grow_tree(differing, meta)
    shares = case("depth_signal_counts").pipe(lambda t: t.div(t.sum(axis=1), axis=0)).groupby(tree.leaves).mean()
    strongest = tree.indicators.groupby("leaf").head(5).set_index("variable")["leaf"]
    assert tree.rules.tolist() == ["group is run1", "group is run2"] and set(strongest) == {1, 2}
    assert shares[strongest.index].idxmax().tolist() == strongest.tolist()


@pytest.mark.parametrize("name", ["spider", "mite", "dune", "doubs"])
def test_the_reference_tables_keep_their_totals(plain, name):
    d = stratcore.dissimilarity(plain(f"ecology/{name}_species.csv"))
    assert stratcore.grow_tree(d, plain(f"ecology/{name}_env.csv"), leaves=2).cases.dissimilarity is d


def test_state_codes_are_not_taken_for_abundances(shared, case):
    found = read("tree", response=shared / "cases/coded_states.csv")
    assert (found.job.metric, found.columns["response"]) == ("om", list("12345678"))
    with pytest.raises(InputError, match="small codes"):
        stratcore.dissimilarity(case("coded_states").loc[:, "1":])


def test_a_blank_does_not_hide_a_split_between_blocks(case):
    d, meta = stratcore.dissimilarity(case("block_response"), "euclidean"), case("block_meta")
    whole, blank = (
        stratcore.grow_tree(d, meta[[name]], blocks=meta["subject"], prune="permutation")
        for name in ("dx", "dx_one_blank")
    )
    assert whole.leaves.max() == 2 and whole.leaves.equals(blank.leaves) and blank.nodes["p"][0] < 0.01


def test_two_blocks_are_explained(case, tmp_path):
    d, meta = stratcore.dissimilarity(case("block_response"), "euclidean"), case("block_meta")
    page = stratcore.grow_tree(d, meta[["dx"]], blocks=meta["dx"]).report(tmp_path / "r.html").read_text()
    assert (
        "has no split" in page
        and "There are only 2 blocks" in page.partition('class="finding"')[2].partition("</p>")[0]
    )


@pytest.mark.parametrize("metric", ["braycurtis", "hellinger"])
def test_a_noise_factor_of_35_levels_costs_little(plain, case, metric):
    d, x = stratcore.dissimilarity(plain("ecology/mite_species.csv").rename(index=str), metric), case("mite_noise35")
    with_noise, without = (stratcore.grow_tree(d, own) for own in (x, x.drop(columns="noise")))
    assert with_noise.importance["noise"] == 0 and with_noise.held_out_r2 >= without.held_out_r2 - 0.03
    assert stratcore.grow_tree(d, x, prune="none").nodes["predictor"][0] == "noise"


@pytest.mark.parametrize("outputs", [1, 8])
def test_noise_predictors_win_alike_whatever_their_splits(outputs):
    wins = Counter()
    for random in map(np.random.default_rng, range(250)):
        x = pd.DataFrame({f"{k} levels": random.integers(k, size=100).astype(str) for k in (2, 5, 30)})
        x = x.assign(grades=random.integers(4, size=100), number=random.random(100))
        d = stratcore.dissimilarity(pd.DataFrame(random.normal(size=(100, outputs))), "euclidean")
        grown = grow(select_cases(d, Predictors.of(x)), TreeOptions(max_depth=1))
        wins[grown.unpruned.predictors[grown.unpruned.splits[0].predictor].name] += 1 / 250
    assert len(wins) == 5 and min(wins.values()) > 0.08 and max(wins.values()) < 0.36, wins
