"""The library and the flows, given the same tables and options, give the same results."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

import stratcore
from stratcore import InputError
from stratcore.dissimilarities.measure import MEASURES
from stratcore.strata.method import METHODS


def saved(frame, path):
    frame.rename_axis("id").to_csv(path)
    return path


def assert_same_tables(result, version):
    for schema, rows in result.output().tables.items():
        parts = [schema.conform(part, version.number) for part in ([rows] if isinstance(rows, pd.DataFrame) else rows)]
        ours = [row for part in parts for row in part.to_pylist()]
        theirs = schema.conform(version.table(schema.name).drop(columns="version"), version.number).to_pylist()
        assert ours == theirs, schema.name


def in_rotation(cases):
    """All take one path through the flow, so `make test` runs every third and leaves the rest to `make test-all`."""
    return [pytest.param(*case, marks=[pytest.mark.slow] * bool(k % 3)) for k, case in enumerate(cases)]


@pytest.mark.parametrize(("method", "grouped"), in_rotation(product(METHODS.by_name, [False, True])))
def test_strata(run, tmp_path, method, grouped):
    random = np.random.default_rng([grouped, *method.encode()])
    values = np.exp(random.normal(size=(45, 1)) + random.normal(0, 0.5, (45, 3))).round(3)
    table = pd.DataFrame(values, [f"j{k}" for k in random.permutation(45)], ["a", "B b", "c"])
    table = table.mask(random.random(table.shape) < 0.03)
    drawn = {
        "normalize": random.choice(["auto", "range", "log", "rank"]),
        "weights": {"A": 2, "bb": 1, "c": random.integers(3)},
        "max_weight": {"b B": random.uniform(0.3, 1)},
    }
    options = {key: value for key, value in drawn.items() if key in METHODS[method].options}
    options |= {"method": method, "strata": int(random.integers(2, 5)), "seed": int(random.integers(99))}
    options["minimize"] = ["C"][: random.integers(2)]
    if method == "examples":
        table["tier"] = pd.qcut(table["a"], 2, ["B", "A"]).astype("str").mask(random.random(45) < 0.3)
        options |= {"examples": {"tier": ["A", "B"]}, "strata": 2, "shared_weights": grouped}
    if grouped:  # numbers that a gap makes floats, in another order as text, with one group too small
        table["year"], options["by"] = [2] * 21 + [10] * 21 + [3] + [np.nan] * 2, "year"
        table["year"] = table["year"].astype(float)

    fit = stratcore.stratify(table, **options)
    on_file = table.astype({"year": "Int64"}) if grouped else table
    version = run(
        "stratify", file=saved(on_file, tmp_path / "t.csv"), criteria=["a", "B b", "c"], bootstrap=4, **options
    )
    fit.bootstrap(4), fit.sensitivity()
    assert version.table("strata").set_index("id")["stratum"].equals(fit.strata)
    assert len(fit.groups) == 2 * grouped and fit.strata.notna().sum() > 30
    assert_same_tables(fit, version)


def response_for(reads, signal, random):
    shape = len(signal), 7
    if reads == "states":
        states = pd.DataFrame(np.array(list("abcd"))[random.integers(3, size=shape) + signal[:, None]])
        return states.mask(random.random(shape) < 0.05)
    numbers = pd.DataFrame(
        random.poisson(2 + 9 * np.outer(signal, random.random(7))) * random.uniform(1, 2, shape).round(2)
    )
    return numbers.assign(kind=random.choice(["x", "y"], len(signal))) if reads == "mixed" else numbers


CASES = list(product([False, True], repeat=3))


@pytest.mark.parametrize(
    ("metric", "weighted", "blocked", "unmatched"),
    in_rotation((metric, *CASES[k % 4 * 2 + 1]) for k, metric in enumerate(MEASURES.by_name))
    + [(metric, *case) for metric, case in zip(["chisquare", "om", "supplied", "gower"], CASES[::2], strict=True)]
    + [("supplied", True, True, True)],
)
def test_trees(run, tmp_path, metric, weighted, blocked, unmatched):
    random = np.random.default_rng([weighted, blocked, unmatched, *metric.encode()])
    ids = [f"s{k}" for k in range(48)]
    x = pd.DataFrame({"depth": random.random(48).round(2), "soil": random.choice(["clay", "peat", "sand"], 48)}, ids)
    entry = MEASURES["braycurtis" if metric == "supplied" else metric]
    y = response_for(entry.reads, (x["depth"] > 0.5).to_numpy(int), random).add_prefix("v").set_axis(ids)
    x["depth"] = x["depth"].mask(random.random(48) < 0.1)
    x["grade"] = pd.Categorical(random.integers(1, 4, 48), [3, 1, 2], ordered=True)
    x = x.assign(w=random.choice([0, 0.5, 1, 2, 3], 48), plot=random.integers(12, size=48))
    x = x.drop(columns=["w"] * (not weighted) + ["plot"] * (not blocked)).iloc[random.permutation(48)]
    if unmatched:
        y, x = y[:-3], x.drop(ids[:4])

    drawn = {"transform": random.choice(["none", "wisconsin"]), "substitution": "transition-rates", "window": 3}
    (tmp_path / "t.nwk").write_text("((v0:1,v1:2):1,((v2:1,v3:3):2,v6:1):1,(v4:2,v5:1):1);")
    drawn["phylogeny"] = str(tmp_path / "t.nwk")
    measure = {key: value for key, value in drawn.items() if key in entry.options}
    growth = {"min_leaf": 3, "repeats": 1, "folds": 4, "seed": int(random.integers(99))}
    growth |= {"prune": random.choice(["1se", "min", "permutation", "none"]), "permutations": 39}
    d = stratcore.dissimilarity(y, entry.name, **measure)
    source = {"response": saved(y, tmp_path / "y.csv"), "metric": metric, **measure}
    if metric == "supplied":
        d, source = d.to_frame(), {"distances": saved(d.to_frame(), tmp_path / "d.csv")}

    tree = stratcore.grow_tree(d, x, weights="w" if weighted else None, blocks="plot" if blocked else None, **growth)
    roles = {"weight": "w" * weighted, "block": "plot" * blocked, "ordered": {"grade": "3,1,2"}, "permanova": ["soil"]}
    version = run("tree", **source, predictors=saved(x, tmp_path / "x.csv"), **roles, **growth)
    assert version.table("leaves").dropna(subset="leaf").set_index("id")["leaf"].to_dict() == tree.leaves.to_dict()
    assert len(version.table("leaves")) == 48
    test = stratcore.permanova(
        d, x["soil"], weights=x.get("w"), blocks=x.get("plot"), permutations=39, seed=growth["seed"]
    )
    assert_same_tables(stratcore.Tree(tree.grown, tree.validation, [test.tests]), version)


def test_cases_that_are_left_out_do_not_shape_the_measure():
    random = np.random.default_rng(0)
    y, x = pd.DataFrame(random.poisson(4, (40, 5))), pd.DataFrame(random.random((30, 2)))
    y.loc[30:, 0] = 500
    whole, part = (stratcore.grow_tree(stratcore.dissimilarity(rows, "chisquare"), x, leaves=3) for rows in (y, y[:30]))
    pd.testing.assert_frame_equal(whole.nodes, part.nodes)


def test_a_state_that_only_a_left_out_case_has_needs_no_cost(run, tmp_path):
    y = pd.DataFrame([*["aab", "abb", "bbb"] * 4, "ccc"])[0].apply(list).apply(pd.Series).add_prefix("t")
    (tmp_path / "costs.csv").write_text("state,a,b\na,0,1\nb,1,0")
    x = saved(pd.DataFrame({"x": np.arange(12) % 3}), tmp_path / "x.csv")
    options = {"metric": "om", "costs": tmp_path / "costs.csv", "min_leaf": 2, "leaves": 3}
    leaves = run("tree", response=saved(y, tmp_path / "y.csv"), predictors=x, **options).table("leaves")
    assert leaves["leaf"].nunique() == 3 and leaves["reason"].dropna().tolist() == ["no predictors"]


def test_a_negative_value_in_one_group_stops_both(run, tmp_path):
    table = stratcore.generate_strata(20, 2)[0].abs().assign(area=["a", "b"] * 10)
    table.loc[3, "x2"] = -1
    options = {"by": "area", "normalize": "log"}
    with pytest.raises(InputError, match=r"column 'x2', row 4 \(ID '3'\): -1 is negative"):
        stratcore.stratify(table, **options)
    with pytest.raises(InputError, match=r"t.csv, column 'x2', row 5 \(ID '3'\): -1 is negative"):
        run("stratify", file=saved(table, tmp_path / "t.csv"), **options)


def page_sections(path):
    """The page, less what only a run has: its name, its files and Great Expectations' results."""
    page = path.read_text().partition('<p class="finding">')[2]
    return re.search(r"(?s).*>Method</h2>\s*<p>.*?</p>", page)[0]


def test_a_result_writes_the_flows_report(run, cities, tmp_path):
    random = np.random.default_rng(0)
    y, x = pd.DataFrame(random.poisson(4, (10, 4)), cities.index).add_prefix("s"), cities.assign(w=np.arange(10) + 1)
    file, files = saved(cities, tmp_path / "t.csv"), {"response": saved(y, tmp_path / "y.csv"), "weight": "w"}
    trial = {"vary": ["size"], "methods": ["borda"], "draws": 2}
    for result, version in [
        (stratcore.stratify(cities, minimize="food"), run("stratify", file=file, minimize="food")),
        (stratcore.compare_methods(cities), run("compare", file=file)),
        (stratcore.run_experiment(**trial), run("experiment", **trial)),
        (
            stratcore.grow_tree(stratcore.dissimilarity(y, transform="sqrt"), x, weights="w", leaves=3),
            run("tree", **files, predictors=saved(x, tmp_path / "x.csv"), transform="sqrt", leaves=3),
        ),
    ]:
        assert page_sections(result.report(tmp_path / "own.html")) == page_sections(version.path / "report.html")
