from functools import partial

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stratcore
from stratcore import InputError
from stratcore.strata.partition import best_boundaries, strata_of
from stratcore.strata.qp import minimize_on_simplex

seeds = st.integers(0, 10**6)
linstrat = partial(stratcore.stratify, method="linstrat")


def best_weights(h, lower, upper, start):
    weights, m = start.copy(), len(start)
    minimize_on_simplex(h, lower, upper, weights, np.empty((m + 2, m)), np.empty(m, np.int64))
    return weights


@given(seeds, st.integers(2, 7), st.sampled_from([5, 40, 700]), st.sampled_from(["normal", "skewed", "tied", "clumps"]))
@pytest.mark.twin
def test_cut_is_the_best_on_the_line(seed, k, n, shape):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    x = {"normal": x, "skewed": np.exp(2 * x), "tied": np.round(2 * x), "clumps": x + 9 * random.integers(5, size=n)}[
        shape
    ]
    strata = strata_of(x, best_boundaries(x, k))
    assert naive.within(x, strata) == pytest.approx(naive.best_cut(x, k), rel=1e-9, abs=1e-9)
    assert pd.Series(strata).groupby(x).nunique().max() == 1
    assert (np.diff(strata[np.argsort(x)]) <= 0).all()


@given(seeds, st.integers(2, 5), st.integers(1, 7), st.booleans())
@pytest.mark.twin
def test_weight_step_is_the_minimum(seed, m, rank, bounded):
    random = np.random.default_rng(seed)
    root = random.normal(size=(rank, m)) * 10.0 ** random.integers(-1, 2, m)
    h, start = root.T @ root, random.dirichlet(np.ones(m))
    lower, upper = (start * random.random(m), np.minimum(start * 1.5, 1)) if bounded else (np.zeros(m), np.ones(m))
    w = best_weights(h, lower, upper, start)
    assert w.sum() == pytest.approx(1) and (w >= lower - 1e-12).all() and (w <= upper + 1e-12).all()
    assert w @ h @ w == pytest.approx(naive.simplex_minimum(h, lower, upper), rel=1e-7, abs=1e-9)


@pytest.mark.parametrize(
    ("table", "normalize", "objective", "weights", "sizes"),
    [
        ("cities", "none", 0.006105, [0.407, 0.593], [5, 2, 3]),
        ("countries", "zscore", 7.699222, [0, 0, 0, 0.518, 0.068, 0.414], [2, 17, 83]),
        ("countries", "range", 0.130859, [0, 0, 0, 0.625, 0.047, 0.328], [2, 17, 83]),
        ("journals", "range", 0.318333, [0.388, 0.143, 0.468], [6, 42, 70]),
        ("journals", "zscore", 12.299559, [0.448, 0.144, 0.408], [6, 43, 69]),
    ],
)
def test_published_figures_for_any_seed_and_row_order(request, table, normalize, objective, weights, sizes):
    frame = request.getfixturevalue(table)
    first = linstrat(frame, normalize=normalize)
    assert first.objective == pytest.approx(objective, abs=1e-6)
    assert first.weights.tolist() == pytest.approx(weights, abs=6e-4)
    assert first.strata.value_counts().sort_index().tolist() == sizes
    assert first.gap <= 1e-6
    for seed in range(5):
        again = linstrat(frame.sample(frac=1, random_state=seed), normalize=normalize, seed=seed)
        assert again.scores.loc[frame.index].equals(first.scores)


def test_certificate_closes_in_every_area(areas):
    assert len(areas) == 27
    assert max(linstrat(frame).gap for frame in areas.values()) <= 1e-6


@given(seeds, st.integers(2, 3), st.integers(2, 3), st.booleans())
@pytest.mark.twin
def test_no_partition_beats_the_bound(seed, k, m, bounded):
    x = np.random.default_rng(seed).normal(size=(6, m))
    bounds = {"min_weight": {"1": 0.2}, "max_weight": {"0": 0.3}} if bounded else {}
    fit = linstrat(pd.DataFrame(x), k, normalize="none", **bounds)
    best = naive.best_over_partitions(
        x, k, np.array([0, 0.2, 0][:m]) * bounded, np.array([0.3 if bounded else 1, 1, 1][:m])
    )
    assert fit.lower_bound <= best + 1e-12
    assert fit.objective == pytest.approx(best, rel=2e-6, abs=1e-10)


@given(seeds, st.integers(2, 5), st.sampled_from([0.0002, 0.002, 1.0]))
def test_no_restart_beats_the_bound_even_when_work_is_cut_short(seed, m, effort):
    random = np.random.default_rng(seed)
    x = np.exp(random.normal(size=(25, m)) * 0.6 + random.normal(size=(25, 1)))
    fit = linstrat(pd.DataFrame(x), normalize="none", proof_effort=effort)
    for w in random.dirichlet(np.full(m, 0.5), 25):
        for _ in range(4):
            strata = strata_of(x @ w, best_boundaries(x @ w, 3))
            residuals = x - pd.DataFrame(x).groupby(strata).transform("mean").to_numpy()
            w = best_weights(residuals.T @ residuals, np.zeros(m), np.ones(m), w)
        assert fit.lower_bound <= naive.within(x @ w, strata) * (1 + 1e-9)


def test_a_spent_budget_reports_its_gap():
    fit = linstrat(stratcore.generate_strata(200, 8)[0], proof_effort=0.001)
    assert fit.gap > 0.01 and fit.lower_bound == pytest.approx(fit.objective * (1 - fit.gap))


@pytest.mark.parametrize("grades", [2, 3, 4, 5])
def test_a_random_graded_column_gets_an_equal_share_at_most(cities, countries, journals, areas, grades):
    random = np.random.default_rng(grades)
    for frame in [cities, countries, journals, *areas.values()]:
        fit = linstrat(frame.assign(noise=random.integers(grades, size=len(frame))))
        assert fit.weights["noise"] <= 1 / len(fit.weights) + 1e-12 and fit.gap <= 1e-6
        assert any("'noise' has only" in note for note in fit.notes)


def test_constant_and_duplicate_criteria_change_nothing(cities):
    usual, fit = linstrat(cities), linstrat(cities.assign(flat=0.1, rent=cities["housing"] * 7 + 1))
    assert fit.strata.equals(usual.strata) and fit.weights["flat"] == 0
    assert fit.weights["rent"] == fit.weights["housing"] == pytest.approx(usual.weights["housing"] / 2)
    assert "'flat' is the same" in fit.notes[0] and "'rent' duplicates 'housing'" in fit.notes[1]


@pytest.mark.parametrize("normalize", ["zscore", "range", "none", "rank"])
def test_minimizing_is_maximizing_the_negative(cities, normalize):
    minimized = linstrat(cities.assign(food=-cities["food"]), minimize="food", normalize=normalize)
    pd.testing.assert_series_equal(minimized.scores, linstrat(cities, normalize=normalize).scores)


def test_weights_can_be_fixed_by_their_bounds(countries):
    fit = linstrat(
        countries, min_weight={"Documents": 0.3, "Citations": 0.1}, max_weight={"Documents": 0.3, "H index": 0}
    )
    assert fit.weights[["Documents", "H index"]].tolist() == pytest.approx([0.3, 0]) and fit.weights["Citations"] >= 0.1
    assert fit.gap <= 1e-6


def test_a_row_with_a_gap_is_kept_unplaced(cities):
    fit = linstrat(cities.mask(cities == 0.744))
    assert fit.strata.isna().tolist() == [True] + [False] * 9
    assert fit.strata.dropna().equals(linstrat(cities[1:]).strata)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(food=1 - t["housing"]), {}, "cancel each other"),
        (lambda t: t.head(2), {}, "3 strata need 3"),
        (lambda t: t.assign(food=np.inf), {}, "'food', row 1 .ID 'Moscow'"),
        (lambda t: t.assign(food="x"), {}, "not numeric"),
        (lambda t: pd.concat([t, t.head(1)]), {}, "'Moscow' is also in row 11"),
        (lambda t: t - 1, {"normalize": "log"}, "negative"),
        (lambda t: t, {"minimize": ["fod"]}, "Did you mean 'food'"),
        (lambda t: t, {"methd": "borda"}, "Did you mean 'method'"),
        (lambda t: t, {"method": "ng", "normalize": "zscore"}, "non-negative"),
        (lambda t: t, {"max_weight": {"food": 0.2, "housing": 0.2}}, "must sum to 1"),
        (lambda t: t, {"weights": {"food": 1}}, "only to the method fixed"),
    ],
)
def test_refusals_name_the_cause(cities, change, options, message):
    with pytest.raises(InputError, match=message):
        linstrat(change(cities), **options)
