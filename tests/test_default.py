"""The method auto: layers where there are layers, and equal weights where there are none."""

import shutil

import naive
import numpy as np
import pandas as pd
import pytest
from conftest import INDICATORS, ROOT
from hypothesis import given
from hypothesis import strategies as st

import stratcore
from stratcore import flows
from stratcore.results.reporting import report_on
from stratcore.store.versions import History
from stratcore.strata.skew import drawn_in

seeds = st.integers(0, 10**6)
QUICK = {"bootstrap": 0, "sensitivity": False}


def skewed(seed, n=200, m=3):
    random = np.random.default_rng(seed)
    return pd.DataFrame(np.exp(random.normal(size=(n, 1)) + random.normal(0, 0.6, (n, m)))).add_prefix("c")


@pytest.mark.parametrize("kind", ["normal", "lognormal", "integers"])
def test_noise_gets_an_equal_share_in_every_area(areas, kind):
    random = np.random.default_rng(0)
    for name, table in areas.items():
        fit = stratcore.stratify(
            table.assign(noise=getattr(random, kind)(*[3] * (kind == "integers"), size=len(table)))
        )
        assert fit.weights["noise"] <= 0.25 + 1e-12 and 0.05 <= (fit.strata == 1).mean() <= 0.35, name


def test_weights_hold_from_year_to_year(shared):
    paths = sorted((shared / "data/bibliometric/scimago").glob("*Computer Science.csv"))
    weights = pd.DataFrame([stratcore.stratify(stratcore.read_table(path)[INDICATORS]).weights for path in paths])
    assert len(weights) == 4 and weights.diff().abs().max(axis=None) <= 0.05


@pytest.mark.parametrize("shape", ["skewed", "layered", "counts", "examples"])
def test_neither_units_nor_the_order_of_rows_move_anything(shape):
    table = stratcore.generate_strata(200, 3)[0] if shape == "layered" else skewed(1)
    table = table.mul(3).round() if shape == "counts" else table
    options = {"examples": 1 + (table.iloc[::2, 0] < 1)} if shape == "examples" else {}
    one = stratcore.stratify(table, **options)
    other = stratcore.stratify((table * [1000, 1, 1e-6]).sample(frac=1, random_state=0), **options)
    assert one.method == {"layered": "mixture", "examples": "examples"}.get(shape, "equal")
    assert other.strata.sort_index().equals(one.strata) and other.verdict == one.verdict
    assert other.weights.tolist() == pytest.approx(one.weights.tolist(), abs=1e-7)
    assert other.bootstrap(10)[1].sort_index().equals(one.bootstrap(10)[1])


def test_layers_are_seldom_claimed_in_a_continuum():
    random, claims = np.random.default_rng(0), 0
    for draw in [random.normal, random.lognormal, random.uniform, lambda size: random.standard_t(2, size)] * 50:
        table = pd.DataFrame(draw(size=(int(30 * 30 ** random.random()), random.integers(1, 5))))
        claims += stratcore.stratify(table).method != "equal"
    assert claims <= 2


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t, random: t.assign(c0=random.choice([0, 1, 5], len(t), p=[0.45, 0.1, 0.45])),
        lambda t, random: t.mul(random.random(len(t)) < 0.6, axis=0),
        lambda t, random: t * (random.random(t.shape) < 0.15),
        lambda t, random: (t * 2).round(),
        lambda t, random: t.clip(upper=2.5),
        lambda t, random: t.mask(random.random(t.shape) < 0.25, 9.0),
        lambda t, random: t.mul(np.where(np.arange(len(t)) < 3, 1000 / t["c0"], 1), axis=0),
    ],
    ids=["grades", "zeros", "sparse", "whole numbers", "a cap", "a filler", "three giants"],
)
def test_gaps_that_are_no_layers(spoil):
    for seed, n in enumerate([150, 600, 5_000]):
        assert stratcore.stratify(spoil(skewed(seed, n), np.random.default_rng(seed))).method == "equal"


@pytest.mark.parametrize(
    ("setting", "least"), [({}, 0.98), ({"n_criteria": 20}, 0.97), ({"intensities": [16, 3, 1]}, 0.85)]
)
def test_real_layers_are_found(setting, least):
    draws = [stratcore.generate_strata(**setting, seed=seed) for seed in range(10)]
    assert np.mean([(stratcore.stratify(x).strata == truth).mean() for x, truth in draws]) > least


def test_layers_are_found_on_a_log_scale_and_beside_a_graded_column():
    random = np.random.default_rng(0)
    truth = random.integers(1, 4, 300)
    table = pd.DataFrame(np.exp(-1.5 * truth[:, None] + random.normal(0, 0.35, (300, 3)))).add_prefix("c")
    fit = stratcore.stratify(table.assign(grade=random.integers(2, size=300)))
    assert fit.method == "mixture" and (fit.strata == truth).mean() > 0.97 and fit.weights["grade"] < 0.05


def test_the_number_of_strata_is_found_or_else_three():
    layered = stratcore.generate_strata(400, 3, centres=[0.2, 0.4, 0.6, 0.8, 1], thickness=0.025)[0]
    assert stratcore.stratify(layered, "auto").strata.max() == 5
    fit = stratcore.stratify(skewed(0, 2_000), "auto")
    assert fit.strata.max() == 3 and "--strata auto gives 3" in fit.notes[-1] and "no layers" in fit.verdict


def slanted(seed, n, spread, count=3):
    random = np.random.default_rng(seed)
    layer, along = random.integers(count, size=n), random.uniform(0, 6, n)
    return pd.DataFrame({"a": along, "b": 2 * random.normal(layer, spread) - along + 10}), count - layer


def test_the_order_of_columns_moves_nothing_even_where_the_test_is_close():
    fits = [
        [stratcore.stratify(slanted(seed, 200, 0.27)[0][list(order)]) for order in ("ab", "ba")] for seed in range(30)
    ]
    assert {one.method for one, _ in fits} == {"equal", "mixture"}
    assert all(one.strata.equals(other.strata) for one, other in fits)
    opposed = slanted(0, 100, 1)[0]
    one, other = (stratcore.stratify(opposed[list(order)], method="pca") for order in ("ab", "ba"))
    assert one.strata.equals(other.strata) and "no better end" in one.notes[0]


def test_another_number_of_layers_is_not_called_a_continuum():
    five, two = (stratcore.stratify(slanted(0, 600, 0.08, count)[0]) for count in (5, 2))
    assert five.verdict.startswith("The objects lie in 5 layers, not 3") and "continuum" not in five.verdict
    assert "have no gap between them" in two.notes[0] and not stratcore.stratify(slanted(0, 600, 0.08)[0]).notes
    assert stratcore.stratify(skewed(0), "auto", max_strata=2).strata.max() == 2


def test_a_sparse_or_skewed_column_hides_no_layers():
    table, truth = slanted(0, 400, 0.17)
    random = np.random.default_rng(1)
    sparse = stratcore.stratify(table.assign(c=random.lognormal(size=400) * (random.random(400) < 0.05)))
    assert (sparse.strata == truth).mean() > 0.97
    slides = stratcore.stratify(table.assign(c=random.lognormal(0, 1.5, 400)), method="linstrat")
    assert (slides.strata == truth).mean() > 0.97 and slides.verdict.startswith("The objects lie in layers")


def test_a_group_too_small_to_test_learns_no_weights():
    small = [skewed(k, 12, 2).set_axis(["a", "b"], axis=1).assign(g=k) for k in range(3)]
    fit = stratcore.stratify(pd.concat([slanted(0, 300, 0.08)[0].assign(g=9), *small]), by="g")
    assert fit.method == "mixture" and "1 of 4 groups" in fit.verdict and np.allclose(fit.weights.drop("9"), 0.5)
    assert np.allclose(fit.bootstrap(5)[0].drop("9"), 0.5)


def test_one_method_serves_all_groups():
    layered = [stratcore.generate_strata(150, 3, seed=k)[0].assign(g=k) for k in range(3)]
    flat = skewed(0).set_axis(["x1", "x2", "x3"], axis=1).assign(g=9)
    assert stratcore.stratify(pd.concat(layered), by="g").method == "mixture"
    mixed = stratcore.stratify(pd.concat([*layered, flat]), by="g")
    assert mixed.method == "equal" and "in 3 of the 4 groups" in mixed.verdict and np.allclose(mixed.weights, 1 / 3)


def test_equal_weights_keep_within_the_bounds():
    table = skewed(0, m=4).assign(c3=np.arange(200) % 3)
    fit = stratcore.stratify(table, min_weight={"c0": 0.1}, max_weight={"c1": 0.04, "c2": 0.2})
    assert fit.weights.tolist() == pytest.approx([0.38, 0.04, 0.2, 0.38])


@given(seeds, st.sampled_from(["lognormal", "zeros", "negated", "shifted", "signed", "normal"]))
def test_deskew_equals_its_definition_and_tames_the_tail(seed, shape):
    random = np.random.default_rng(seed)
    x = random.lognormal(0, 1.5, 300)
    x = {
        "zeros": x * (random.random(300) < 0.4),
        "negated": -x,
        "shifted": x + 1000,
        "signed": random.standard_cauchy(300),
        "normal": random.normal(size=300),
    }.get(shape, x)
    fit = stratcore.stratify(pd.DataFrame({"x": x}), method="equal")
    assert fit.scores.to_numpy() == pytest.approx(naive.deskew(x), abs=1e-9)
    assert fit.strata.value_counts().min() >= 5
    parts = fit.contributions.dropna(subset="to_rise")
    risen = fit.assign(pd.DataFrame({"x": parts["value"] + 1.000001 * parts["to_rise"]}))["stratum"]
    assert (risen.to_numpy() == fit.strata[parts["id"]].to_numpy() - 1).all()


def test_reports_say_what_the_weights_are_worth(run, tmp_path):
    def finding(table, **options):
        table.rename_axis("id").to_csv(tmp_path / "t.csv")
        version = run("stratify", file=tmp_path / "t.csv", **QUICK, **options)
        return version, " ".join(report_on(version).sentences)

    version, text = finding(skewed(0), name="flat")
    slides = stratcore.stratify(skewed(0), method="linstrat").weights
    assert "cuts in a continuum" in text and f"c1 {slides['c1']:.1%}" in text.partition("linstrat would give")[2]
    assert version.table("fits")["method"].tolist() == ["equal"] and not version.table("layers")["layered"].any()
    text = finding(skewed(0), name="slides", method="linstrat")[1]
    assert text.startswith("These weights are not evidence of importance") and "not about which criteria matter" in text
    for method in ("auto", "linstrat"):
        text = finding(stratcore.generate_strata(200, 3)[0], name=method, method=method)[1]
        assert "lie in layers" in text and "not evidence" not in text


def test_a_new_default_does_not_replace_a_published_list(prefect_server, tmp_path):
    shutil.copytree(ROOT / "tests/stores/format-1/cities", tmp_path / "cities", symlinks=True)
    options = {"store": tmp_path, "strata": 4, "normalize": "rank", **QUICK}
    held = flows.stratify(ROOT / "data/cities.csv", **options)
    assert held.status == "held" and History(tmp_path, "cities").latest().number == 2
    assert "chose equal where latest has linstrat" in (held.path / "report.html").read_text()
    kept = flows.stratify(ROOT / "data/cities.csv", method="linstrat", **options)
    assert kept.status == "published" and stratcore.open_version(kept.path).table("changes").empty


def test_self_citations_are_no_merit_unless_named(shared, run):
    file = shared / "data/formats/scimago_country_1996-2024.xlsx"
    six = ["Documents", "Citable documents", "Citations", "Self-citations", "Citations per document", "H index"]
    named = run("stratify", file=file, criteria=six, method="equal", **QUICK)
    usual = run("stratify", file=file, method="equal", **QUICK)
    assert [len(version.table("weights")) for version in (named, usual)] == [6, 5]
    assert usual.manifest["held"] and "'Self-citations'" in usual.manifest["held_because"]
    assert (usual.table("strata")["stratum"] == 1).mean() > 0.1


def test_a_variant_that_cannot_run_keeps_its_row(shared, run):
    version = run("stratify", file=shared / "cases/negative_value.csv", bootstrap=0)
    row = version.table("sensitivity").set_index("what").loc["log"]
    assert pd.isna(row["moved"]) and row["reason"].startswith("row 5 (ID 'Journal 3') holds -5 for 'cites'")
    assert "holds -5" in (version.path / "report.html").read_text()


@pytest.mark.twin
@given(st.lists(st.floats(-1e100, 1e100), min_size=1), st.floats(-1e6, 1e6), st.floats(1e-100, 1e100))
def test_the_transform_is_arcsinh_at_any_size(values, centre, width):
    values = np.sort(values)
    found = drawn_in(values, centre, width)
    assert found == pytest.approx(np.arcsinh((values - centre) / width), rel=1e-14, abs=1e-15)
    assert (np.diff(found) >= 0).all()
