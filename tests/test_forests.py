import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import adjusted_rand_score

import stratcore
from stratcore import Dissimilarity, InputError
from stratcore.results.changes import changes_between, differing_tables
from stratcore.trees.forest_model import ForestModel

MITE = {"response": ROOT / "data/mite_species.csv", "predictors": ROOT / "data/mite_environment.csv"}


def survey(random, n, effects=None):
    """Counts that follow `a` and `kind`. `noise` does nothing."""
    x = pd.DataFrame({"a": random.random(n), "noise": random.random(n), "kind": random.choice(list("pqr"), n)})
    effects = random.normal(size=(2, 15)) if effects is None else effects
    means = np.exp(1.5 + np.column_stack([2 * (x["a"] > 0.5) - 1, x["kind"] == "p"]) @ effects * 0.6)
    return pd.DataFrame(random.poisson(means * random.gamma(8, 1 / 8, means.shape))).add_prefix("sp"), x, effects


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.booleans())
@pytest.mark.twin
def test_out_of_bag_errors_equal_their_definition(seed, as_matrix):
    random = np.random.default_rng(seed)
    y, x, _ = survey(random, 24)
    x, weights = x.mask(random.random(x.shape) < 0.15), pd.Series(random.uniform(0.5, 2, 24))
    d = stratcore.dissimilarity(y) if as_matrix else stratcore.dissimilarity(y.iloc[:, :3], "euclidean")
    forest = stratcore.grow_forest(d, x, 20, weights=weights, seed=seed)
    values, shares = forest.model.encode(x), np.zeros((24, 24))
    for tree in forest.model.trees:
        leaf, (starts, members, parts) = tree.reached(values, np.arange(24)), tree.leaves
        assert np.array_equal(leaf[members], np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
        for case in set(range(24)) - set(members):
            own = slice(starts[leaf[case]], starts[leaf[case] + 1])
            shares[case, members[own]] += parts[own]
    known, squared = shares.any(axis=1), forest.cases.dissimilarity.values**2
    shares = shares[known] / shares[known].sum(axis=1, keepdims=True)
    errors = (shares * squared[known]).sum(axis=1) - np.einsum("ih,hk,ik->i", shares, squared, shares) / 2
    assert forest.grown.planted.errors[known] == pytest.approx(errors)


@pytest.mark.parametrize("as_matrix", [False, True])
@pytest.mark.twin
def test_a_forests_tree_is_the_single_tree_of_its_resample(as_matrix):
    y, x, _ = survey(np.random.default_rng(1), 60)
    d = stratcore.dissimilarity(y.iloc[:, :6], "hellinger")
    d, x = Dissimilarity.from_matrix(d.to_frame()) if as_matrix else d, x[["a", "noise"]]
    tree = stratcore.grow_forest(d, x, 20, min_leaf=8, max_depth=1).model.trees[0]
    drawn = np.bincount(np.random.default_rng([0, 0]).integers(60, size=60), minlength=60)
    weights = pd.Series(drawn[pd.Index(x.index.astype(str)).argsort().argsort()])
    single = stratcore.grow_tree(d, x, weights=weights, min_leaf=8, max_depth=1, prune="none").leaves
    assert adjusted_rand_score(single, tree.reached(x.to_numpy().copy(), single.index.to_numpy(copy=True))) == 1


def test_it_predicts_real_communities_as_well_as_scikit_learn(shared):
    gaps = []
    for species in sorted((shared / "data/ecology").glob("*_species.*")):
        y, x = (stratcore.read_table(str(species).replace("_species", name)) for name in ("_species", "_env"))
        points = (d := stratcore.dissimilarity(y, "hellinger")).coordinates
        rival = RandomForestRegressor(200, oob_score=True, random_state=0).fit(pd.get_dummies(x), points)
        theirs = 1 - np.square(rival.oob_prediction_ - points).sum() / np.square(points).sum()
        gaps.append(stratcore.grow_forest(d, x, 200).held_out_r2 - theirs)
    assert len(gaps) == 5 and np.mean(gaps) >= 0


def test_noise_and_blocks_explain_nothing():
    for random in map(np.random.default_rng, range(8)):
        plot, x = np.repeat(np.arange(20), 5), pd.DataFrame(random.random((20, 4))).add_prefix("x")
        alike = stratcore.dissimilarity(
            pd.DataFrame(random.normal(size=(20, 6))[plot] + random.normal(0, 0.2, (100, 6))), "euclidean"
        )
        x = x.iloc[plot].reset_index(drop=True)
        blocked = stratcore.grow_forest(alike, x, 60, blocks=pd.Series(plot))
        assert stratcore.grow_forest(alike, x, 60).held_out_r2 > 0.8 and blocked.held_out_r2 < 0.02
        assert all(set(np.bincount(plot[tree.leaves.members])) <= {0, 5} for tree in blocked.model.trees)
        noise = stratcore.dissimilarity(pd.DataFrame(random.poisson(3, (100, 10))))
        assert stratcore.grow_forest(noise, pd.DataFrame(random.random((100, 5))), 60).held_out_r2 <= 0


def test_importance_turnover_and_prediction_find_what_was_planted():
    y, x, effects = survey(random := np.random.default_rng(0), 200)
    forest = stratcore.grow_forest(stratcore.dissimilarity(y, "hellinger"), x, 100)
    assert (forest.importance["low"] > 0).to_dict() == {"a": True, "kind": True, "noise": False}
    along = forest.turnover.query("predictor == 'a'").set_index("value")["turnover"].diff()
    assert (
        0.45 < along.idxmax() < 0.65
        and forest.turnover.query("predictor == 'kind'").nlargest(1, "turnover")["level"].item() == "p"
    )
    new, asked, _ = survey(random, 50, effects)
    shares, predicted = new.div(new.sum(axis=1), axis=0), forest.predict(asked)
    assert (
        np.allclose(predicted.sum(axis=1), 1)
        and np.square(predicted - shares).sum(axis=None) < 0.5 * 50 * shares.var().sum()
    )
    nearest = forest.nearest(asked).query("rank == 1")
    assert ((x["a"][nearest["neighbour"]] > 0.5).to_numpy() == (asked["a"] > 0.5)).mean() > 0.9


def test_order_changes_nothing_and_the_stored_model_is_the_same():
    y, x, _ = survey(random := np.random.default_rng(3), 50)
    x = x.mask(random.random(x.shape) < 0.1)
    one = stratcore.grow_forest(stratcore.dissimilarity(y), x, 30)
    other = stratcore.grow_forest(stratcore.dissimilarity(y[::-1]), x.sample(frac=1, random_state=0).iloc[:, ::-1], 30)
    pd.testing.assert_frame_equal(one.importance, other.importance)
    again, values = ForestModel.from_frames(one.output().model, *one.model.to_frames()), one.model.encode(x)
    assert np.array_equal(again.mixes(values).toarray(), one.model.mixes(values).toarray())


def test_it_runs_on_life_courses(plain):
    mvad = plain("sequences/mvad.csv")
    d, x = stratcore.dissimilarity(mvad.loc[:, "Jul.93":], "om"), mvad.loc[:, "male":"livboth"]
    forest = stratcore.grow_forest(d, x, 50, weights=mvad["weight"])
    assert forest.held_out_r2 > 0.1 and forest.importance.index[0] == "gcse5eq"
    assert np.allclose(forest.predict(x.head()).sum(axis=1), 72)


def test_regions_do_not_let_neighbours_vouch_for_each_other():
    random = np.random.default_rng(0)
    places = pd.DataFrame(random.random((300, 2)), columns=["east", "north"])

    def smooth(count):
        return pd.DataFrame(np.sin(places.to_numpy() @ random.normal(0, 6, (2, count)) + random.uniform(0, 6, count)))

    d, x = stratcore.dissimilarity(smooth(8), "euclidean"), smooth(5)
    tree, forest = (
        stratcore.grow_tree(d, x, coordinates=places, repeats=2),
        stratcore.grow_forest(d, x, 60, coordinates=places),
    )
    assert forest.random_r2 > 0.5 > 0.15 > forest.held_out_r2
    assert 1 - tree.curve["random_error"].min() > 0.3 > 0.1 > tree.held_out_r2


def flagged(grow, studies, change=lambda y: y):
    shares = []
    for random in map(np.random.default_rng, range(studies)):
        y, x, effects = survey(random, 100)
        new, asked, _ = survey(random, 100, effects)
        shares.append(
            grow(stratcore.dissimilarity(y, totals="meaningful"), x).monitor(change(new), asked)["unusual"].mean()
        )
    return np.mean(shares)


@pytest.mark.parametrize(
    "grow", [lambda d, x: stratcore.grow_tree(d, x, repeats=1), lambda d, x: stratcore.grow_forest(d, x, 100)]
)
def test_monitoring_keeps_its_level_and_finds_a_change(grow):
    assert 0.03 <= flagged(grow, 25) <= 0.07
    with pytest.warns(UserWarning, match="New species.*'invader'"):
        assert flagged(grow, 3, lambda y: y.assign(invader=0.8 * y.sum(axis=1))) > 0.9


def test_monitoring_by_a_matrix_equals_that_by_the_response():
    y, x, _ = survey(np.random.default_rng(0), 80)
    whole = stratcore.dissimilarity(y, "hellinger")
    by_points = stratcore.grow_tree(stratcore.dissimilarity(y[:60], "hellinger"), x[:60]).monitor(y[60:], x[60:])
    by_matrix = stratcore.grow_tree(whole.to_frame().iloc[:60, :60], x[:60]).monitor(whole, x[60:])
    pd.testing.assert_frame_equal(by_points.drop(columns="new_species"), by_matrix.drop(columns="new_species"))


@pytest.mark.parametrize("flow", ["tree", "forest"])
def test_a_stored_model_monitors_a_new_survey(run, tmp_path, flow):
    species, soil = map(stratcore.read_table, MITE.values())
    options = {"trees": 60} if flow == "forest" else {}
    run(flow, **MITE, metric="hellinger", name="model", **options)
    new, asked = species.head(12).assign(Invader=0).drop(columns="PPEL"), soil.head(12).copy()
    new.loc["3", "Invader"], asked.loc["5", "WatrCont"], asked.loc["6", "Substrate"] = 900, 9.0, "Sand"
    new.T.to_csv(tmp_path / "y.csv"), asked.to_csv(tmp_path / "x.csv")
    version = run("assign", file=tmp_path / "x.csv", response=tmp_path / "y.csv", model="model")
    found, placed = version.table("monitoring").set_index("id"), version.table("assignments").set_index("id")
    model = getattr(stratcore, f"grow_{flow}")(stratcore.dissimilarity(species, "hellinger"), soil, **options)
    with pytest.warns(UserWarning):
        assert found["percentile"].tolist() == model.monitor(new, asked)["percentile"].tolist()
    assert found["distance"].idxmax() == "3" and found["unusual"]["3"] and found["new_species"]["3"] == 1
    assert (placed["outside_range"].dropna().to_dict(), placed["unseen"]["6"]) == (
        {"5": "WatrCont"},
        "Substrate = Sand",
    )
    assert f"{found['unusual'].sum()} of 12 samples lay unusually far" in (version.path / "report.html").read_text()
    if flow == "forest":
        expected = version.table("expected").pivot(index="id", columns="variable", values="value")
        assert np.allclose(expected.loc[asked.index, species.columns], model.predict(asked))


def test_another_table_is_not_monitored_as_a_change():
    y, x, _ = survey(np.random.default_rng(0), 40)
    with pytest.raises(InputError, match="species that the model never saw"):
        stratcore.grow_tree(stratcore.dissimilarity(y), x, repeats=1).monitor(y.add_suffix("b"), x)


def test_forests_are_compared_and_rerun(run, tmp_path):
    first = run("forest", **MITE, trees=40, name="f")
    stratcore.read_table(MITE["predictors"]).iloc[2:].to_csv(tmp_path / "x.csv")
    second = run("forest", **MITE | {"predictors": tmp_path / "x.csv"}, trees=40, name="f")
    assert second.table("drift")["left"][0] == 2 and len(changes_between(first, second)) == 3
    assert not differing_tables(first, run("forest", rerun=first.path, trees=40, name="again"))
