import json
from dataclasses import replace

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import f_oneway
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import stratcore
from stratcore import Dissimilarity, InputError
from stratcore.trees.describing import principal_coordinates
from stratcore.trees.permutations import Permuter, Shuffler, p_value
from stratcore.trees.predictors import Columns

seeds = st.integers(0, 10**6)


def same_partition(a, b):
    return adjusted_rand_score(a, b) == 1


def regression_data(seed, n=120, outputs=3):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(random.random((n, 4)).astype(np.float32).astype(float), columns=list("abcd"))
    return x, pd.DataFrame(
        np.sin(3 * x.to_numpy()) @ random.normal(size=(4, outputs)) + random.normal(0, 0.3, (n, outputs))
    )


def euclidean(y, as_matrix):
    """The same distances through either geometry."""
    d = stratcore.dissimilarity(y, "euclidean")
    return Dissimilarity.from_matrix(d.to_frame()) if as_matrix else d


def test_every_reference_tree(shared, plain):
    for name, expected in json.loads((shared / "reference/trees.json").read_text()).items():
        table, metric = name.split("_")[:2]
        x = plain("sequences/mvad.csv" if table == "mvad" else f"ecology/{table}_env.csv")
        d = stratcore.dissimilarity(
            x.loc[:, "Jul.93":] if table == "mvad" else plain(f"ecology/{table}_species.csv"), metric
        )
        options = {key: expected[key] for key in ("min_leaf", "max_depth")}
        tree = stratcore.grow_tree(
            d, x[expected["predictors"]], weights=x["weight"] if expected["weighted"] else None, prune="none", **options
        )
        assert tree.r2 == pytest.approx(expected["r2"], abs=1e-9), name
        assert same_partition(tree.leaves, expected["leaf"]) and tree.nodes["predictor"][0] == expected["root_split"]


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis"])
def test_spider_pruning_path(shared, plain, metric):
    expected = json.loads((shared / "reference/spider_pruning.json").read_text())
    tree = stratcore.grow_tree(
        stratcore.dissimilarity(plain("ecology/spider_species.csv"), metric),
        plain("ecology/spider_env.csv"),
        min_leaf=2,
    )
    assert tree.curve.set_index("leaves")["error"][expected["leaves"]].tolist() == pytest.approx(
        expected[f"relative_error_{metric}"], abs=1e-5
    )


@given(seeds, st.booleans(), st.booleans())
@pytest.mark.twin
def test_euclidean_trees_and_their_pruning_equal_scikit_learns(seed, as_matrix, weighted):
    x, y = regression_data(seed)
    weights = pd.Series(np.random.default_rng(seed).uniform(0.5, 2, len(x)) if weighted else np.ones(len(x)))
    tree = stratcore.grow_tree(euclidean(y, as_matrix), x, weights=weights, min_leaf=4.5, prune="none")
    twin = DecisionTreeRegressor(min_weight_fraction_leaf=4.5 / weights.sum()).fit(x, y, weights)
    assert same_partition(tree.leaves, twin.apply(x))
    impurities = twin.cost_complexity_pruning_path(x, y, weights).impurities
    assert tree.grown.path["error"].tolist() == pytest.approx(impurities[::-1] / impurities[-1])


@pytest.mark.parametrize("seed", range(5))
def test_mismatch_trees_equal_gini_trees(seed):
    x, y = regression_data(seed, 400)
    classes = (y - y.mean()).to_numpy().argmax(axis=1)
    tree = stratcore.grow_tree(
        Dissimilarity.from_matrix(1.0 * (classes[:, None] != classes)), x, min_leaf=25, max_depth=3, prune="none"
    )
    assert same_partition(
        tree.leaves, DecisionTreeClassifier(min_samples_leaf=25, max_depth=3).fit(x, classes).apply(x)
    )


@pytest.mark.parametrize("as_matrix", [False, True])
@pytest.mark.twin
def test_held_out_errors_equal_scikit_learns(as_matrix):
    x, y = regression_data(3, 200)
    folds = pd.Series(np.arange(200) % 5)
    tree = stratcore.grow_tree(euclidean(y, as_matrix), x, min_leaf=12, folds=folds)
    total = np.square(y - y.mean()).to_numpy().sum()
    for row in tree.curve.itertuples():
        twin = DecisionTreeRegressor(min_samples_leaf=12, ccp_alpha=min(row.penalty, 1e9) / y.size)
        errors = np.square(cross_val_predict(twin, x, y, cv=PredefinedSplit(folds)) - y).sum(axis=1)
        assert row.held_out_error == pytest.approx(errors.sum() / total)
        assert row.standard_error == pytest.approx(errors.std(ddof=0) * np.sqrt(200) / total)
    best = tree.curve.loc[tree.curve["held_out_error"].idxmin()]
    assert (
        tree.leaves.max()
        == tree.curve["leaves"][tree.curve["held_out_error"] <= best["held_out_error"] + best["standard_error"]].min()
    )
    assert (
        stratcore.grow_tree(euclidean(y, as_matrix), x, min_leaf=12, folds=folds, prune="min").leaves.max()
        == best["leaves"]
    )


@given(seeds, st.sampled_from(["braycurtis", "hellinger"]))
@pytest.mark.twin
def test_every_split_is_the_best_of_all(seed, metric):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "tied": random.integers(4, size=30) * 1.0,
            "gappy": random.random(30),
            "kind": random.choice(list("abcde"), 30),
        }
    )
    x[["gappy", "kind"]] = x[["gappy", "kind"]].mask(random.random((30, 2)) < 0.2)
    d, w = stratcore.dissimilarity(pd.DataFrame(random.poisson(2, (30, 4))), metric), random.uniform(0.2, 2, 30)
    tree = stratcore.grow_tree(d, x, weights=pd.Series(w), min_leaf=3, max_depth=3, prune="none")
    assert tree.leaves.notna().all() and tree.assign(x).equals(tree.leaves)
    for node, row in enumerate(tree.nodes.itertuples()):
        inside = (tree.leaf_nodes >= node) & (tree.leaf_nodes < tree.model.end[node])
        assert row.sum_of_squares == pytest.approx(naive.sum_of_squares(d.values, w, inside), abs=1e-12)
        best = max(naive.best_gain(d.values[np.ix_(inside, inside)], w[inside], x.loc[inside, name], 3) for name in x)
        assert row.depth == 3 or tree.model.gain[node] == pytest.approx(best, abs=1e-10)


@pytest.mark.parametrize("as_matrix", [False, True])
@pytest.mark.twin
def test_many_levels_find_the_split_that_sorting_proves_best(as_matrix):
    random = np.random.default_rng(1)
    level = random.integers(40, size=400)
    y = pd.DataFrame(random.normal(size=40)[level] + random.normal(size=400))
    by_mean = y.groupby(level).transform("mean")
    trees = [
        stratcore.grow_tree(euclidean(y, as_matrix), x, max_depth=1, prune="none")
        for x in (pd.DataFrame({"k": level.astype(str)}), by_mean)
    ]
    assert same_partition(trees[0].leaves, trees[1].leaves)


@pytest.mark.parametrize("prune", ["1se", "permutation"])
def test_row_and_column_order_change_nothing(prune):
    random = np.random.default_rng(4)
    x = pd.DataFrame(random.integers(3, size=(60, 3)), columns=list("abc")).assign(
        copy=lambda t: t["a"], kind=lambda t: t["b"].astype(str)
    )
    y = pd.DataFrame(random.poisson(1 + 8 * x[["a", "b"]]))
    one = stratcore.grow_tree(stratcore.dissimilarity(y), x, prune=prune, permutations=99)
    other = stratcore.grow_tree(
        stratcore.dissimilarity(y[::-1]), x.sample(frac=1, random_state=0).iloc[:, ::-1], prune=prune, permutations=99
    )
    assert one.leaves.max() > 2
    pd.testing.assert_frame_equal(one.nodes, other.nodes)
    pd.testing.assert_frame_equal(one.curve, other.curve)


def test_permutation_stop_keeps_its_level_and_finds_a_planted_split():
    def root(seed, shift):
        random = np.random.default_rng(seed)
        x = pd.DataFrame(random.random((40, 10))).add_prefix("x")
        y = pd.DataFrame(random.normal(size=(40, 5))).add(shift * (x["x7"] > 0.5), axis=0)
        return stratcore.grow_tree(
            euclidean(y, seed % 2), x, prune="permutation", permutations=199, max_depth=1, seed=seed
        ).model.splits[0]

    assert 0.03 <= np.mean([root(seed, 0) is not None for seed in range(500)]) <= 0.07
    assert all(root(seed, 2).predictor == 7 for seed in range(10))


def test_a_folds_shorter_test_gives_the_verdicts_of_the_whole_one():
    def tested(share, seed, verdict_only):
        """A permutation reaches the statistic if it brings one of the greatest values to the first case."""
        made = []

        def first_value(shuffled):
            made.extend(shuffled.ranks[:, 0])
            return shuffled.ranks[:, 0]

        columns = replace(Columns.none(500), ranks=np.arange(500)[None])
        shuffler = Shuffler(columns, Permuter(np.arange(500), None), np.zeros(1, bool))
        return p_value(first_value, 500 * (1 - share), shuffler, 999, [seed], 0.05, verdict_only) <= 0.05, len(made)

    draws = [(share, seed) for share in (0.002, 0.04, 0.05, 0.06, 0.5) for seed in range(10)]
    whole, short = ([tested(*draw, verdict_only)[0] for draw in draws] for verdict_only in (False, True))
    assert whole == short and 15 < sum(whole) < 35
    assert tested(0, 0, False) == (True, 999) and 140 <= tested(0, 0, True)[1] <= 200


def test_blocks_stop_repeated_measures_from_passing_as_evidence():
    def splits(seed, **options):
        random, subject = np.random.default_rng(seed), np.repeat(np.arange(12), 6)
        x = pd.DataFrame({"age": random.random(12)[subject], "visit": np.tile(np.arange(6), 12)})
        y = pd.DataFrame(random.normal(size=(12, 3))[subject] + random.normal(0, 0.2, (72, 3)))
        blocks = pd.Series(subject) if options.pop("blocked") else None
        return (
            stratcore.grow_tree(
                euclidean(y, True), x, blocks=blocks, permutations=99, repeats=1, **options
            ).leaves.max()
            > 1
        )

    for prune in ("permutation", "1se"):
        assert sum(splits(seed, prune=prune, blocked=False) for seed in range(20)) >= 19
        assert sum(splits(seed, prune=prune, blocked=True) for seed in range(20)) <= 4


def test_permanova_equals_vegan(shared, plain):
    expected = json.loads((shared / "reference/permanova.json").read_text())["dune_braycurtis_by_management"]
    result = stratcore.permanova(
        stratcore.dissimilarity(plain("ecology/dune_species.csv")),
        plain("ecology/dune_env.csv")["Management"],
        permutations=99_999,
    )
    assert (result.r2, result.pseudo_f) == pytest.approx((expected["r2"], expected["pseudo_f"]), abs=1e-9)
    assert result.p == pytest.approx(expected["p_99999_permutations"], abs=7e-4)


@pytest.mark.parametrize(("groups", "as_matrix"), [(3, False), (3, True), (14, True)])
def test_permanova_of_one_variable_is_anova(groups, as_matrix):
    y, group = pd.DataFrame(np.random.default_rng(0).normal(size=200)), pd.Series(np.arange(200) % groups)
    result, anova = (
        stratcore.permanova(euclidean(y, as_matrix), group, permutations=3999),
        f_oneway(*(own[0] for _, own in y.groupby(group))),
    )
    assert result.pseudo_f == pytest.approx(anova.statistic) and result.p == pytest.approx(anova.pvalue, abs=0.03)


@pytest.mark.twin
@pytest.mark.parametrize("groups", [3, 12])
def test_permanovas_sums_of_squares_equal_their_definition(groups):
    random = np.random.default_rng(groups)
    d = stratcore.dissimilarity(pd.DataFrame(random.poisson(3, (30, 4))))
    group, w = pd.Series(np.arange(30) % groups), random.uniform(0.5, 2, 30)
    within = sum(naive.sum_of_squares(d.values, w, group == k) for k in range(groups))
    found = stratcore.permanova(d, group, weights=pd.Series(w), permutations=19)
    assert found.r2 == pytest.approx(1 - within / naive.sum_of_squares(d.values, w, group >= 0))


def test_rules_for_grades_gaps_and_unseen_categories():
    grade = pd.Categorical(["low"] * 6 + ["mid"] * 6 + ["high"] * 6 + [None] * 3, ["low", "mid", "high"], ordered=True)
    d = euclidean(pd.DataFrame([0] * 6 + [9] * 12 + [0] * 3), True)
    assert stratcore.grow_tree(d, pd.DataFrame({"g": grade}), prune="none").rules.tolist() == [
        "(g ≤ low or missing)",
        "g > low",
    ]
    tree = stratcore.grow_tree(
        d,
        pd.DataFrame({"kind": ["a"] * 6 + ["b"] * 12 + ["c"] * 3, "name": list("abcdefghijklmnopqrstu")}),
        prune="none",
    )
    assert tree.rules[tree.assign(pd.DataFrame({"kind": ["c", "new", None]}))].tolist() == [
        "kind is a or c",
        "kind is b",
        "kind is b",
    ]
    assert "different in every row: 'name'" in tree.notes[0]


def test_descriptions_equal_plain_pandas():
    x, y = regression_data(5, outputs=6)
    species = np.floor(np.exp(y)).add_prefix("s")
    d = stratcore.dissimilarity(species, "hellinger")
    tree = stratcore.grow_tree(d, x, leaves=4)
    means, points = species.div(species.sum(axis=1), axis=0).groupby(tree.leaves).mean(), pd.DataFrame(d.coordinates)
    assert tree.profiles.pivot(index="leaf", columns="variable", values="value").to_numpy() == pytest.approx(
        means.to_numpy()
    )
    squared = np.square(points - points.groupby(tree.leaves).transform("mean")).sum(axis=1)
    assert tree.squared_distances.to_numpy() == pytest.approx(squared.to_numpy())
    assert squared[tree.medoids].tolist() == pytest.approx(squared.groupby(tree.leaves).min().tolist())
    assert tree.importance.sum() == pytest.approx(tree.r2)
    indval, found = (
        means / means.sum() * (species > 0).groupby(tree.leaves).mean(),
        tree.indicators.set_index("variable"),
    )
    assert found["indval"].to_dict() == pytest.approx(indval.max().dropna().to_dict())
    gap = np.square(points.groupby(tree.leaf_nodes < tree.model.end[1]).mean().diff().iloc[1])
    assert tree.drivers.query("node == 1")["share"].tolist() == pytest.approx(sorted(gap / gap.sum(), reverse=True))
    second = tree.runners_up.query("node == 1 and rank == 2").iloc[0]
    assert second["r2"] == pytest.approx(
        stratcore.grow_tree(d, x.drop(columns=tree.nodes["predictor"][0]), max_depth=1, prune="none").r2
    )


def test_scaling_baseline_with_every_axis_is_linear_regression():
    x, y = regression_data(1, 60)
    y += 4 * x[["a", "b", "c"]].to_numpy()
    folds = pd.Series(np.arange(60) % 3)
    tree = stratcore.grow_tree(euclidean(y, True), x, folds=folds)
    scores = stratcore.compare_tree(tree).set_index(["method", "size"])["held_out_r2"]
    errors = np.square(cross_val_predict(LinearRegression(), x, y, cv=PredefinedSplit(folds)) - y).to_numpy().sum()
    assert scores["MDS + linear", 3] == pytest.approx(1 - errors / np.square(y - y.mean()).to_numpy().sum())
    assert (
        scores["tree"].iloc[0] == pytest.approx(tree.held_out_r2) and 0.2 < scores["clusters + multinomial"].max() < 1
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda i: "X" + i, "X that R puts"),
        (str.upper, "letter case"),
        (lambda i: i.lstrip("0"), "leading zeros"),
        (lambda i: "q" + i, "Only 0 of"),
    ],
)
def test_ids_that_do_not_match_are_explained(spoil, message):
    x, y = (table.rename(lambda i: f"0{i + 1}a") for table in regression_data(0, 20))
    with pytest.raises(InputError, match=message):
        stratcore.grow_tree(euclidean(y, True), x.rename(spoil))


def test_a_few_unmatched_ids_are_reported():
    x, y = regression_data(0, 40)
    tree = stratcore.grow_tree(euclidean(y[2:], True), x[:-1][::-1], prune="none")
    assert tree.leaves.equals(stratcore.grow_tree(euclidean(y[2:-1], True), x[2:-1], prune="none").leaves)
    assert "no predictors, 1 case: '39'" in tree.notes[0] and "no response, 2 cases" in tree.notes[1]


def test_gaps_in_predictors_are_counted_in_a_note(mite):
    gapped = mite[1].assign(WatrCont=mite[1]["WatrCont"].shift(3), Topo=mite[1]["Topo"].shift(1))
    notes = stratcore.grow_tree(stratcore.dissimilarity(mite[0]), gapped, leaves=2).notes
    assert "Cases with gaps were kept: Topo is missing for 1 case; WatrCont is missing for 3 cases." in notes


def test_dates_of_any_type_give_one_tree(mite):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(mite[1]["WatrCont"].round().shift(1), "D")
    kinds = [days, days.astype("date32[pyarrow]"), days.astype("timestamp[ms][pyarrow]"), days.dt.tz_localize("UTC")]
    rules = [
        stratcore.grow_tree(stratcore.dissimilarity(mite[0]), own.to_frame("day"), leaves=3).rules for own in kinds
    ]
    assert all(own.equals(rules[0]) for own in rules) and "2020-" in rules[0].iloc[0]


@pytest.mark.parametrize("columns", [1, 12])
def test_the_leading_axes_of_many_cases_are_their_principal_components(columns):
    points = np.random.default_rng(0).normal(size=(1_100, columns)) * np.arange(1, columns + 1)
    axes, spreads = principal_coordinates(cdist(points, points, "sqeuclidean"), np.ones(len(points)), 10)
    left, lengths, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    count = min(columns, 10)
    assert spreads == pytest.approx(np.append(lengths**2, np.zeros(10))[:10], abs=1e-6)
    assert np.abs(axes[:, :count]) == pytest.approx(np.abs(left * lengths)[:, :count], abs=1e-6)
