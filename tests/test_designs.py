"""Designs in which a careless test finds an effect that is not there."""

import numpy as np
import pandas as pd
import pytest

import stratcore
from stratcore import InputError
from stratcore.formulas import parse_terms


def euclidean(y):
    return stratcore.dissimilarity(pd.DataFrame(y), "euclidean")


def rejected(make, terms, tables=40, **options):
    tests = (
        stratcore.permanova(*make(np.random.default_rng(k)), terms, permutations=39, **options) for k in range(tables)
    )
    return (pd.concat([own.table["p"] for own in tests], axis=1) <= 0.05).mean(axis=1)


def plots(random, effect=0, slopes=0):
    plot, year = np.divmod(np.arange(48), 4)
    y = random.normal(size=(48, 5)) + random.normal(size=(12, 5))[plot] + effect * (plot % 2)[:, None]
    y += slopes * random.normal(size=(12, 5))[plot] * year[:, None]
    return euclidean(y), pd.DataFrame({"trt": (plot % 2).astype(str), "plot": plot.astype(str), "year": 1.0 * year})


@pytest.mark.parametrize(
    ("terms", "options"),
    [("trt/plot", {"blocks": "plot"}), ("trt + trt:plot", {}), ("trt + plot", {"sums": "sequential"})],
)
def test_a_treatment_is_tested_between_its_plots(terms, options):
    assert rejected(plots, terms, **options)["trt"] <= 0.15
    assert rejected(lambda random: plots(random, effect=3), terms, 5, **options)["trt"] >= 0.8


def test_plots_with_slopes_of_their_own_show_no_common_trend():
    assert rejected(lambda random: plots(random, slopes=1), "trt*year", blocks="plot").max() <= 0.15


def test_the_blocks_themselves_get_no_p():
    tests = stratcore.permanova(*plots(np.random.default_rng(0)), "plot", blocks="plot")
    assert np.isnan(tests.p) and tests.dispersion["p"].isna().all() and "has no p" in tests.notes[-1]


def test_weights_may_be_related_to_the_term():
    def make(random, effect=0):
        x = random.normal(size=40)
        return euclidean(random.normal(size=(40, 30)) + effect * x[:, None]), pd.DataFrame({"x": x, "w": np.exp(x)})

    assert rejected(make, "x", 100, weights="w")["x"] <= 0.11
    assert rejected(lambda random: make(random, 1), "x", 5, weights="w")["x"] >= 0.8


@pytest.mark.parametrize("sizes", [(20, 20, 1), (25, 11, 2, 2, 2, 1, 27)])
def test_tiny_groups_do_not_make_spreads_differ(mite, sizes):
    d, groups, random = (
        stratcore.dissimilarity(mite[0]),
        np.repeat(list("abcdefg")[: len(sizes)], sizes),
        np.random.default_rng(0),
    )
    labels = (pd.Series(groups, random.permutation(d.ids)[: len(groups)]) for _ in range(60))
    assert np.mean([stratcore.permdisp(d, own, permutations=39).p <= 0.05 for own in labels]) <= 0.12


def test_a_run_that_is_half_as_deep_again_is_no_effect(mite):
    def make(random):
        run, shares = random.permutation(["a", "b"] * 35), mite[0].div(mite[0].sum(axis=1), axis=0)
        depths = np.where(run == "a", 1.5, 1) * 1e4 * np.exp(0.2 * random.normal(size=70))
        reads = pd.DataFrame(random.multinomial(depths.astype(int), shares), shares.index)
        return stratcore.dissimilarity(reads), mite[1][["WatrCont", "Topo"]].assign(run=run)

    assert rejected(make, ())["run"] <= 0.15


@pytest.mark.parametrize(
    ("written", "meant"),
    [("(a+b)*c", "a b c a:c b:c"), ("c*(a + b)", "c a b c:a c:b"), ("(a+b):c", "a:c b:c"), ("a/b/c", "a a:b a:b:c"),
     ("(a*d(m/s))", "a d(m/s) a:d(m/s)")],
)  # fmt: skip
def test_terms_expand_as_in_r(written, meant):
    assert [":".join(term) for term in parse_terms([written], ["a", "b", "c", "d(m/s)"].__contains__)] == meant.split()
    with pytest.raises(InputError, match="parenthesis"):
        parse_terms([f"({written}"], lambda _: False)


def test_only_the_tested_cases_and_columns_shape_a_test(mite):
    d, soil = stratcore.dissimilarity(mite[0], "chisquare"), mite[1]
    topo = soil["Topo"].mask(np.arange(70) < 25)
    assert stratcore.permanova(d, topo).pseudo_f == pytest.approx(stratcore.permanova(d, topo.dropna()).pseudo_f)
    deep = stratcore.dissimilarity(mite[0].mul(np.arange(70) % 2 * 9 + 1, axis=0))
    beside = stratcore.permanova(deep, soil.assign(run=np.arange(70) % 2), "Topo")
    assert beside.r2 == stratcore.permanova(deep, soil[["Topo"]], "Topo").r2
    weights = pd.Series(np.linspace(0.5, 2, 70), soil.index)
    constants = stratcore.permanova(d, soil.assign(k=7.3, one="a"), "Topo + k + one", weights=weights)
    assert constants.table["df"].tolist() == [1, 0, 0]
    assert stratcore.permanova(d, pd.Series(np.arange(70) % 7 + 1.0, soil.index)).groups == 7
