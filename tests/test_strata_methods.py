import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import stratcore
from stratcore.strata.method import METHODS


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    x = random.random((draw(st.integers(8, 30)), draw(st.integers(1, 5))))
    x = np.round(x * 4) if draw(st.booleans()) else x
    x[0], x[1], x[2, 0] = 0, x.max(), x.max() / 2
    return x


@given(tables())
@pytest.mark.twin
def test_scores_equal_their_definitions(x):
    ranged = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    twins = {
        "borda": naive.borda(x),
        "ng": naive.ng(ranged),
        "authority": ranged @ naive.authority(ranged),
        "fixed": ((x - x.mean(axis=0)) / x.std(axis=0)).mean(axis=1),
    }
    for method, scores in (twins | {"ramanathan": naive.ramanathan(ranged)}).items():
        fit = stratcore.stratify(pd.DataFrame(x), method=method)
        assert fit.scores.to_numpy() == pytest.approx(scores, abs=1e-7), method
        assert fit.objective == pytest.approx(naive.best_cut(scores, 3), abs=1e-6), method


@given(tables(), st.integers(0, 10**6))
def test_the_rivals_equal_their_definitions(x, seed):
    x = x + np.random.default_rng(seed).random((len(x), 1))  # a common factor, so that the first component is clear
    weights = np.random.default_rng(seed).dirichlet(np.ones(x.shape[1]))
    table, named = pd.DataFrame(x), {str(j): weight for j, weight in enumerate(weights)}
    assert stratcore.stratify(table, method="pca").weights.to_numpy() == pytest.approx(naive.first_component(x))
    for method in ("topsis", "promethee"):
        fit = stratcore.stratify(table, method=method, weights=named, minimize="0")
        signed = x * np.where(np.arange(x.shape[1]), 1, -1)
        assert fit.scores.to_numpy() == pytest.approx(getattr(naive, method)(signed, weights), abs=1e-9)
        better = fit.assign(table + 100 * np.where(np.arange(x.shape[1]), 1, -1))
        assert (better["score"] >= fit.scores).all()


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(2, 5))
@pytest.mark.twin
def test_pareto_equals_its_definition(seed, m, k):
    x = np.random.default_rng(seed).random((25, m))
    x[3] = x[4]
    fit, twin = stratcore.stratify(pd.DataFrame(x), k, method="pareto", normalize="none"), naive.pareto(x, k)
    assert fit.strata.tolist() == twin.tolist()
    assert (twin.max() < k) == any("no more non-dominated layers" in note for note in fit.notes)


@pytest.mark.parametrize("shape", ["even", "skewed", "tied", "sparse"])
@pytest.mark.parametrize("m", [2, 3, 6])
def test_pareto_merges_large_layers_as_all_their_pairs_would(shape, m):
    random = np.random.default_rng(m)
    x = (
        random.random((2_200, m))
        if shape == "even"
        else np.exp(random.normal(size=(2_200, m)) + random.normal(size=(2_200, 1)))
    )
    x = {"tied": np.round(3 * x), "sparse": x * (random.random(x.shape) < 0.4)}.get(shape, x)
    fit = stratcore.stratify(pd.DataFrame(x), 3, method="pareto", normalize="none")
    assert fit.strata.tolist() == naive.pareto(x, 3).tolist()


@given(st.integers(0, 10**6), st.integers(1, 9))
@pytest.mark.twin
def test_pareto_puts_a_new_object_below_all_that_dominate_it(seed, m):
    known, new = np.split(np.random.default_rng(seed).integers(4, size=(160, m)).astype(float), [140])
    fit = stratcore.stratify(pd.DataFrame(known), 2, method="pareto", normalize="none")
    expected = [-naive.pareto_layers(np.vstack([known, point]))[-1] for point in new]
    assert fit.assign(pd.DataFrame(new))["score"].tolist() == expected


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 4)), min_size=2, max_size=40))
def test_kemeny_snell_equals_the_sum_over_pairs(pairs):
    a, b = np.array(pairs).T
    assert stratcore.kemeny_snell(a, b) == pytest.approx(naive.kemeny_snell(a, b))


def test_evolution_comes_close_to_the_proven_optimum(journals):
    best = stratcore.stratify(journals, method="linstrat").objective
    assert best <= stratcore.stratify(journals, method="linstrat-evolution").objective <= best * 1.001


def test_generator_puts_objects_on_their_planes():
    weights = [0.5, 0.3, 0.2]
    table, strata = stratcore.generate_strata(
        6000, 3, weights=weights, thickness=0.02, intensities=[0.7, 0.2, 0.1], spread=0.4
    )
    scores = (table @ weights).groupby(strata)
    assert scores.mean().tolist() == pytest.approx([0.8, 0.5, 0.3], abs=0.003)
    assert scores.std().tolist() == pytest.approx([0.02] * 3, abs=0.002)
    assert (scores.size() / 6000).tolist() == pytest.approx([0.1, 0.2, 0.7], abs=0.02)
    assert table["x1"][strata == 3].agg(["min", "max"]).tolist() == pytest.approx([0.18, 0.84], abs=0.002)


def test_mixture_recovers_its_own_model():
    weights = np.array([0.1, 0.2, 0.3, 0.4])
    table, truth = stratcore.generate_strata(4000, 4, weights=weights, intensities=[0.6, 0.3, 0.1])
    fit = stratcore.stratify(table, method="mixture", normalize="none")
    assert fit.weights.to_numpy() == pytest.approx(weights, abs=0.015) and (fit.strata == truth).mean() > 0.97
    model = fit.model.mixture
    assert model["centres"] == pytest.approx(fit.scores.groupby(truth).mean().tolist(), abs=0.005)
    bayes = model["shares"] * norm.pdf(fit.scores.to_numpy()[:, None], model["centres"], np.sqrt(model["variance"]))
    assert fit.probabilities.to_numpy() == pytest.approx(bayes / bayes.sum(axis=1, keepdims=True), abs=1e-9)
    assert fit.probabilities.idxmax(axis=1).tolist() == fit.strata.tolist()


@pytest.mark.twin
def test_the_mixture_ends_where_plain_em_stands_still():
    table = stratcore.generate_strata(45, 2, thickness=0.03)[0]
    fit = stratcore.stratify(table, method="mixture", normalize="none")
    model, scores = fit.model.mixture, fit.scores.to_numpy()
    chances = model["shares"] * norm.pdf(scores[:, None], model["centres"], np.sqrt(model["variance"]))
    chances /= chances.sum(axis=1, keepdims=True)
    assert fit.probabilities.to_numpy() == pytest.approx(chances, abs=1e-9)
    assert scores @ chances / chances.sum(axis=0) == pytest.approx(model["centres"], abs=1e-4)


@pytest.mark.parametrize(
    ("setting", "least"), [({"thickness": 0.1}, 0.68), ({"n_criteria": 20}, 0.97), ({"intensities": [16, 3, 1]}, 0.97)]
)
def test_mixture_holds_where_linstrat_fails(setting, least):
    draws = [stratcore.generate_strata(**setting, seed=seed) for seed in range(10)]
    assert np.mean([(stratcore.stratify(x, method="mixture").strata == truth).mean() for x, truth in draws]) > least


@pytest.mark.parametrize("k", range(2, 7))
def test_auto_finds_the_number_of_strata(k):
    table, _ = stratcore.generate_strata(300, 3, centres=0.3 + 0.1 * np.arange(k), thickness=0.02, seed=k)
    fit = stratcore.stratify(table, "auto", method="linstrat")
    assert fit.strata.max() == k == fit.evidence.set_index("n_strata")["bic"].idxmin()


def test_the_bic_says_when_there_are_no_layers():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)))
    assert "no layers" in stratcore.stratify(table, "auto", method="linstrat").notes[0]


@pytest.mark.parametrize("method", sorted(set(METHODS.by_name) - {"examples"}))
def test_row_order_and_assignment_change_nothing(method):
    table = stratcore.generate_strata(60, 3)[0].round(1)
    fit, shuffled = stratcore.stratify(table, method=method), table.sample(frac=1, random_state=1)
    assert stratcore.stratify(shuffled, method=method).scores.sort_index().equals(fit.scores)
    assert fit.assign(shuffled[:25])["stratum"].equals(fit.strata[shuffled.index[:25]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "linstrat"},
        {"normalize": "log"},
        {"normalize": "rank"},
        {"method": "borda"},
        {"method": "mixture"},
        {"minimize": ["c"]},
    ],
)
def test_the_stated_rise_is_just_enough(options):
    random = np.random.default_rng(2)
    table = pd.DataFrame(np.exp(random.normal(size=(80, 1)) + random.normal(0, 0.4, (80, 3))), columns=list("abc"))
    fit = stratcore.stratify(table, **options)
    parts = fit.contributions
    assert parts.groupby("id")["contribution"].sum().to_numpy() == pytest.approx(fit.scores.to_numpy())
    assert parts["to_rise"].notna().sum() > 20
    for criterion, own in parts.dropna(subset="to_rise").groupby("criterion", observed=True):
        for share, risen in ((1 + 1e-6, True), (0.999, False)):
            moved = table.loc[own["id"]].assign(**{criterion: (own["value"] + share * own["to_rise"]).to_numpy()})
            assert ((fit.assign(moved)["stratum"] < fit.strata[moved.index]) == risen).all()


def test_boundary_profiles_lie_on_the_boundaries(countries):
    fit = stratcore.stratify(countries, normalize="log")
    points = fit.profiles.pivot(index="stratum", columns="criterion", values="boundary").dropna()
    assert fit.assign(points)["score"].tolist() == pytest.approx(fit.boundaries["lower_boundary"].dropna().tolist())


def test_bootstrap_is_seeded_and_narrows_with_the_sample():
    def width(n, seed=0):
        fit = stratcore.stratify(stratcore.generate_strata(n, 3)[0], method="linstrat", normalize="none", seed=seed)
        intervals, shares = fit.bootstrap(60)
        assert ((intervals["low"] <= fit.weights) & (fit.weights <= intervals["high"])).all()
        assert shares.sum(axis=1).to_numpy() == pytest.approx(1) and (shares.idxmax(axis=1) == fit.strata).mean() > 0.97
        return (intervals["high"] - intervals["low"]).sum()

    assert width(100) == width(100) != width(100, seed=1)
    assert 2 < width(100) / width(1600) < 8


def test_sensitivity_equals_refitting_by_hand(countries):
    fit = stratcore.stratify(countries)
    moved = fit.sensitivity().set_index("what")["moved"]
    assert moved["H index"] == (stratcore.stratify(countries.drop(columns="H index")).strata != fit.strata).sum() > 0
    assert moved["log"] == (stratcore.stratify(countries, normalize="log").strata != fit.strata).sum() > 0


def test_a_collapse_is_named_with_a_remedy(areas):
    notes = " ".join(
        stratcore.stratify(next(iter(areas.values())), method="linstrat", normalize="range").notes
        + stratcore.stratify(
            areas["scimagojr 2021  Subject Area - Medicine"], method="linstrat", normalize="range"
        ).notes
    )
    assert "decides the strata almost alone" in notes and "outlier" in notes and "--normalize deskew" in notes


def test_a_small_group_does_not_sink_the_others(cities):
    both = pd.concat([cities.assign(year=2007.0), cities[:2].assign(year=2008), cities[:1].assign(year=np.nan)])
    fit = stratcore.stratify(both, by="year")
    assert fit.strata[:10].equals(stratcore.stratify(cities).strata) and fit.strata[10:].isna().all()
    assert list(fit.groups) == ["2007"] and "3 strata need" in fit.skipped["2008"]


def test_comparison_agrees_with_single_runs(cities):
    comparison = stratcore.compare_methods(cities, normalize="zscore")
    assert set(comparison.strata) == set(METHODS.by_name) - {"examples"}
    assert comparison.strata["ng"].equals(stratcore.stratify(cities, method="ng").strata)
    assert comparison.distances.loc["borda", "pareto"] == pytest.approx(
        naive.kemeny_snell(comparison.strata["borda"], comparison.strata["pareto"])
    )
    alone = stratcore.stratify(cities[["food"]]).strata
    assert comparison.coherence.loc["linstrat", "food"] == pytest.approx(
        naive.kemeny_snell(comparison.strata["linstrat"], alone)
    )
