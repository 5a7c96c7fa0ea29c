"""The library as an editor, a notebook and a pickle see it."""

import inspect
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, command

import stratcore
from stratcore import InputError, flows
from stratcore.dissimilarities import matrix
from stratcore.dissimilarities.measure import MEASURES
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.flows.jobs import StratifyJob, TreeJob
from stratcore.strata.options import CompareOptions, ExperimentOptions, StrataOptions
from stratcore.tables.options import ReadOptions
from stratcore.trees.options import ForestOptions, PermanovaOptions, TreeOptions


def modules_loaded_by(code):
    return subprocess.check_output(
        [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True
    ).split()


def test_imports_wait_until_they_are_needed():
    listing = "import stratcore; assert set(stratcore.__all__) <= set(dir(stratcore))"
    assert not {"numpy", "pydantic"} & set(modules_loaded_by(listing))
    everything = "from stratcore import *"
    assert not {"prefect", "great_expectations"} & set(modules_loaded_by(everything))
    all_help = "from stratcore.flows.cli.arguments import parser; parser(['compare'])"
    assert not {"pandas", "numba", "prefect"} & set(modules_loaded_by(all_help))


def test_the_command_tells_its_version(tmp_path):
    assert command("--version", cwd=tmp_path).stdout == f"stratcore {version('stratcore')}\n"


@pytest.mark.parametrize("name", stratcore.__all__)
def test_each_public_name_is_documented_and_typed(name):
    public = getattr(stratcore, name)
    assert public.__doc__
    for parameter in inspect.signature(public).parameters.values() if inspect.isfunction(public) else []:
        assert parameter.kind != parameter.VAR_KEYWORD and "Any" not in str(parameter.annotation).split(".")
        assert parameter.annotation is not parameter.empty
    for key, method in inspect.getmembers(public, inspect.isfunction):
        assert key.startswith("_") or inspect.signature(method).return_annotation is not inspect.Signature.empty


@pytest.mark.parametrize(
    ("function", "model"),
    [
        (stratcore.stratify, StrataOptions),
        (stratcore.compare_methods, CompareOptions),
        (stratcore.run_experiment, ExperimentOptions),
        (stratcore.dissimilarity, MeasureOptions),
        (stratcore.grow_tree, TreeOptions),
        (stratcore.grow_forest, ForestOptions),
        (stratcore.permanova, PermanovaOptions),
        (stratcore.read_table, ReadOptions),
        (flows.stratify, StratifyJob),
        (flows.tree, TreeJob),
    ],
)
def test_keywords_are_the_declared_options_with_their_defaults(function, model):
    defaults = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    assert set(model.model_fields) <= set(defaults) and model.given(defaults) == model()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: stratcore.stratify(t, normalise="log"), "Did you mean 'normalize'"),
        (lambda t: stratcore.grow_tree(t, t, min_leafs=2), "Did you mean 'min_leaf'"),
        (lambda t: stratcore.read_table("t.csv", seperator=";"), "Did you mean 'separator'"),
        (lambda t: flows.stratify("t.csv", bootstrp=0), "Did you mean 'bootstrap'"),
        (lambda t: stratcore.stratify(t, method="paretto"), "Did you mean 'pareto'"),
        (lambda t: stratcore.dissimilarity(t, "helinger"), "Did you mean 'hellinger'"),
        (lambda t: stratcore.stratify(t, 4, strata=3), "n_strata is 4 and strata is 3"),
        (lambda t: stratcore.compare_methods(t, 3, strata=4), "n_strata is 3 and strata is 4"),
        (lambda t: stratcore.stratify(t, method="borda", normalize="log"), "normalize: .*no effect"),
        (lambda t: stratcore.stratify(t, method="ng", proof_effort=2), "proof_effort: .*no effect"),
        (lambda t: stratcore.stratify(t, max_strata=4), "max_strata: .*no effect"),
        (lambda t: stratcore.compare_methods(t, methods=["ng"], weights={"food": 1}), "weights: .*no effect"),
        (lambda t: stratcore.dissimilarity(t, window=3), "window: .*no effect"),
        (lambda t: stratcore.dissimilarity(t, "lcs", costs=t), "costs: .*no effect"),
        (lambda t: stratcore.dissimilarity(t, "om", costs=t, substitution=1), "substitution: .*no effect"),
        (lambda t: stratcore.grow_tree(t, t, leaves=3, prune="min"), "prune: .*no effect"),
        (lambda t: stratcore.grow_tree(t, t, alpha=0.1), "alpha: .*no effect"),
        (lambda t: stratcore.grow_tree(t, t, folds=t["food"], repeats=2), "repeats: .*no effect"),
        (lambda t: stratcore.read_table(ROOT / "data/cities.csv", sheet="one"), "sheet: .*no effect"),
        (lambda t: stratcore.run_experiment(normalize="log"), "negative values"),
        (lambda t: stratcore.compare_methods(t, min_weight={"fod": 0.1}), "Did you mean 'food'"),
        (lambda t: stratcore.grow_tree(stratcore.dissimilarity(t[:5]), t, folds=t["food"] * 0), "folds: "),
        (lambda t: flows.tree(distances="d.csv", predictors="x.csv", transform="log"), "transform: .*no effect"),
        (lambda t: flows.run("assign", file="x.csv", model="m", alpha=0.1), "alpha: .*no effect"),
        (lambda t: stratcore.dissimilarity(t, "hellinger", totals="meaningful"), "totals: .*no effect"),
        (lambda t: flows.tree("y.csv", matrix_ids="predictors"), "matrix_ids: .*no effect"),
    ],
)
def test_a_wrong_or_idle_option_is_refused(cities, call, message):
    with pytest.raises(InputError, match=message):
        call(cities)


def test_results_pickle_and_show_themselves(cities):
    table = cities.rename(columns={"food": "<b>food"})
    d = stratcore.dissimilarity(table)
    for result, part in [
        (stratcore.stratify(table), "strata"),
        (stratcore.stratify(table.assign(side=[1, 2] * 5), 2, by="side"), "weights"),
        (stratcore.compare_methods(table), "distances"),
        (stratcore.run_experiment(vary=["size"], methods=["borda"], draws=2), "accuracy"),
        (stratcore.grow_tree(d, table[["<b>food"]], min_leaf=2, leaves=3), "curve"),
    ]:
        copy, shown = pickle.loads(pickle.dumps(result)), result._repr_html_()
        assert getattr(copy, part).equals(getattr(result, part)) and repr(copy) == repr(result)
        assert "<table" in shown and "<b>" not in shown
    assert "&lt;b&gt;food" in shown and "Moscow" in d._repr_html_()


@pytest.mark.parametrize("metric", MEASURES.by_name)
@pytest.mark.parametrize("on_disk", [False, True])
def test_dissimilarities_pickle(metric, on_disk, monkeypatch, tmp_path):
    monkeypatch.setattr(matrix, "MOST_IN_MEMORY", 5 if on_disk else 100)
    table = pd.DataFrame(np.random.default_rng(0).poisson(3, (12, 6)))
    (tmp_path / "t.nwk").write_text("((f0:1,f1:2):1,(f2:1,f3:3):2,(f4:2,f5:1):1);")
    d = stratcore.dissimilarity(
        table.add_prefix("f"), metric, phylogeny=tmp_path / "t.nwk" if "unifrac" in metric else ""
    )
    supplied = stratcore.Dissimilarity.from_matrix(d.values + np.triu(d.values) * 1e-5)
    for each in (d, supplied):
        assert np.array_equal(pickle.loads(pickle.dumps(each)).values, each.values)


def test_work_can_be_mapped_by_an_executor(monkeypatch):
    monkeypatch.setattr(matrix, "_TILES_IN_A_BATCH", 2)
    table = stratcore.generate_strata(400, 3)[0].abs()
    grouped = table.assign(g=np.arange(400) % 100)
    with ThreadPoolExecutor(2) as pool:
        d = stratcore.dissimilarity(table, map_work=pool.map)
        fit = stratcore.stratify(grouped, 2, by="g", method="borda", map_work=pool.map)
    assert np.array_equal(d.values, stratcore.dissimilarity(table).values)
    assert fit.scores.equals(stratcore.stratify(grouped, 2, by="g", method="borda").scores)


def test_a_grouped_result_is_its_groups_results(cities):
    both = pd.concat([cities.assign(year=1), (cities**2).assign(year=2)]).iloc[np.arange(20).reshape(2, 10).T.ravel()]
    fit, alone = stratcore.stratify(both, by="year"), stratcore.stratify(cities**2)
    assert fit.groups["2"].scores.equals(alone.scores) and fit.weights["2"].equals(alone.weights)
    assert fit.groups["2"].contributions.equals(alone.contributions)
    assert fit.assign(both)["stratum"].equals(fit.strata)
    with pytest.raises(AttributeError, match="groups"):
        _ = fit.objective


def test_whole_numbers_stay_categories_when_a_gap_makes_them_floats(run, tmp_path):
    grade = pd.Series([3, 1, 2] * 10, dtype=pd.CategoricalDtype([3, 1, 2], ordered=True), name="grade")
    y = pd.DataFrame({"y": (grade == 2) * 5.0 + np.arange(30) % 2})
    d = stratcore.dissimilarity(y, "euclidean")
    tree = stratcore.grow_tree(d, grade.mask(grade.index == 0).to_frame(), leaves=2)
    assert tree.rules.tolist() == ["(grade ≤ 1 or missing)", "grade > 1"] and tree.r2 > 0.9
    for new in ([2.0, 3.0, np.nan, 1.5], ["2.0", "3", None, "1.5"]):
        assert tree.assign(pd.DataFrame({"grade": new})).tolist() == [2, 1, 1, 1]

    y.join(grade).to_csv(tmp_path / "t.csv")
    (tmp_path / "new.csv").write_text("id,grade\na,2.0\nb,3.0\nc,")
    run("tree", response=tmp_path / "t.csv", columns="y", metric="euclidean", ordered={"grade": "3,1,2"}, leaves=2)
    placed = run("assign", file=tmp_path / "new.csv", model="t")
    assert placed.table("assignments")["leaf"].tolist() == [2, 1, 1] and placed.table("notes").empty


def test_libraries_that_the_command_puts_off_load_when_they_are_used():
    code = """
import sys
from stratcore.flows.loading import load_flows
load_flows([])
print([name for name in ("altair", "scipy.stats", "sqlalchemy") if name in sys.modules])
from great_expectations.expectations.core.expect_column_kl_divergence_to_be_less_than import stats
import sqlalchemy
print(stats.norm.cdf(0))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n0.5\n"
