"""Weights and boundaries learned from known grades."""

import naive
import numpy as np
import pandas as pd
import pytest
from conftest import INDICATORS
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import stratcore
from stratcore import InputError
from stratcore.results.reporting import report_on

TRUE = np.array([0.6, 0.3, 0.1, 0.0])


def graded(seed, n=600, noise=0.15, weights=TRUE):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, 4)), [f"j{k}" for k in range(n)], list("abcd"))
    merit = table @ weights + random.logistic(0, noise, n)
    return table, pd.qcut(-merit, [0, 0.15, 0.5, 1], labels=False) + 1


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([20, 80]), st.booleans())
def test_weights_equal_a_plain_fit_of_the_model(seed, n, bounded):
    table, grades = graded(seed, n, noise=0.4)
    fit = stratcore.stratify(table, examples=grades, normalize="zscore", max_weight={"a": 0.25} if bounded else None)
    x = ((table - table.mean()) / table.std(ddof=0)).to_numpy()
    upper = np.array([0.25 if bounded else 1, 1, 1, 1])
    assert fit.weights.to_numpy() == pytest.approx(naive.ordinal_logit(x, grades.to_numpy(), upper), abs=2e-3)
    assert fit.strata.value_counts().equals(grades.astype("Int64").rename("stratum").value_counts())


def test_a_partial_list_gives_the_true_weights_and_places_everyone():
    table, grades = graded(0, 3_000)
    fit = stratcore.stratify(table, examples=grades.sample(600, random_state=0))
    assert fit.method == "examples" and fit.weights.to_numpy() == pytest.approx(TRUE, abs=0.05)
    assert fit.strata.notna().all() and (fit.strata == grades).mean() > 0.75


def test_few_examples_stay_near_equal_weights():
    def distance(count):
        fits = [stratcore.stratify(t, examples=g.groupby(g).head(count)) for t, g in map(graded, range(10))]
        return np.mean([(fit.weights - 0.25).abs().max() for fit in fits])

    assert distance(1) < 0.1 < distance(8) < 0.3 < distance(100)


@pytest.mark.parametrize("count", [2, 6, 12, 200])
def test_grades_that_say_little_leave_the_weights_near_equal(count):
    tables = [graded(seed, 200)[0] for seed in range(30)]
    fits = [stratcore.stratify(t, examples=pd.Series(np.arange(count) % 2 + 1, t.index[:count])) for t in tables]
    assert max(fit.weights.max() for fit in fits) < 0.65 and np.mean([fit.weights.max() for fit in fits]) < 0.35


def test_a_tiny_group_costs_the_others_nothing():
    table, grades = graded(0, 170)
    pairs = [pd.DataFrame({"a": [1, 2 + k], "b": [7, 3], "g": f"y{k}"}, ["p", "q"]) for k in range(10)]
    table = pd.concat([table[["a", "b"]].assign(g="x", tier=grades.clip(upper=2)), *pairs])
    fit = stratcore.stratify(table, by="g", examples=table["tier"])
    assert fit.strata.notna().all() and np.allclose(fit.bootstrap(10)[1].sum(axis=1), 1)


def test_the_only_example_of_a_grade_costs_no_other_its_check():
    table, grades = graded(0, 100)
    grades = grades.clip(upper=2).mask(table.index == "j0", 3)
    assert stratcore.stratify(table, examples=grades).agreement["examples"].tolist() == [99, 99]


def test_the_grades_own_column_is_no_criterion():
    table, grades = graded(0, 100)
    table["tier"] = 4 - grades[::2]
    fit = stratcore.stratify(table, examples=4 - table["tier"])
    assert fit.weights.index.tolist() == list("abcd") and fit.strata.notna().all()


def test_the_reported_agreement_is_that_of_held_out_examples():
    table, grades = graded(1, 300)
    grades["j7"] = 4 - grades["j7"] if grades["j7"] != 2 else 3
    table.loc["j9"], grades["j9"] = 3.0, 3
    fit = stratcore.stratify(table, examples=grades)
    rows, agreement = fit.examples, fit.agreement.set_index("weights")
    assert rows.index[0] == "j9" and agreement.loc["learned", "agreement"] > agreement.loc["equal", "agreement"] + 0.05
    assert agreement.loc["learned", "agreement"] == (rows["grade"] == rows["held_out_stratum"]).mean()
    assert fit.confusion.to_numpy().tolist() == pd.crosstab(rows["grade"], rows["held_out_stratum"]).to_numpy().tolist()
    two = stratcore.stratify(table, examples=grades.clip(upper=2))
    auc = roc_auc_score(two.examples["grade"] == 1, two.examples["held_out_score"])
    assert two.agreement["concordance"][0] == pytest.approx(auc)


@pytest.mark.slow
def test_grades_that_are_noise_do_no_better_than_chance_when_held_out():
    def concordance(seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.normal(size=(40, 12)))
        return stratcore.stratify(table, examples=pd.Series(np.arange(40) % 2 + 1)).agreement["concordance"][0]

    assert np.mean([concordance(seed) for seed in range(12)]) < 0.56


def test_reversed_grades_are_pointed_out():
    table, grades = graded(0, 200)
    assert "check the order of the grades" in stratcore.stratify(table, examples=4 - grades).verdict


def test_groups_have_their_own_weights_or_share_them():
    (one, first), (other, second) = graded(0), graded(1, weights=TRUE[::-1])
    table = pd.concat([one.assign(g="x", tier=first), other.assign(g="y", tier=second), one[:50].assign(g="z")])
    options = {"by": "g", "examples": {"tier": ["1", "2", "3"]}}
    own, shared = stratcore.stratify(table, **options), stratcore.stratify(table, shared_weights=True, **options)
    assert own.weights["x", "a"] > 0.5 < own.weights["y", "d"] and own.weights["z"].tolist() == [0.25] * 4
    assert shared.weights["x"].equals(shared.weights["z"]) and own.strata.notna().all()
    assert own.notes[0].startswith("z: It lacks examples")
    assert (
        shared.groups["y"].agreement["agreement"].tolist()
        == shared.agreement.query("group == 'y'")["agreement"].tolist()
    )
    intervals, _ = shared.bootstrap(10)
    assert intervals.loc["x"].equals(intervals.loc["y"]) and (intervals["low"] < intervals["high"]).all()
    assert shared.sensitivity().query("change == 'drop'")["moved"].min() > 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda g: g.replace(2, 3), {}, "no complete object has the grade '2'"),
        (lambda g: g - 1, {}, "whole numbers with 1 the best"),
        (lambda g: g.astype(str), {}, "whole numbers with 1 the best"),
        (lambda g: g.clip(upper=1), {}, "2 to 50 different grades"),
        (lambda g: g.rename({"j3": "J-3"}), {}, "the table has no 'J-3'"),
        (lambda g: g.clip(upper=2), {"n_strata": 3}, "set to 2 by the examples"),
        (lambda g: g, {"method": "borda"}, "examples: .*no effect"),
        (lambda g: g, {"shared_weights": True}, "no groups"),
        (lambda g: None, {"method": "examples"}, "needs known grades"),
    ],
)
def test_refusals(change, options, message):
    table, grades = graded(0, 40)
    with pytest.raises(InputError, match=message):
        stratcore.stratify(table, examples=change(grades), **options)


def test_a_column_of_grades_through_the_flow(run, tmp_path):
    table, grades = graded(0, 120)
    known = grades.map({1: "A*", 2: "a ", 3: "B"}).mask(np.arange(120) % 3 == 0)
    table.assign(Tier=known).rename_axis("id").to_csv(tmp_path / "t.csv")
    version = run("stratify", file=tmp_path / "t.csv", examples=["tier=A*,A,B"], bootstrap=5)
    fit = stratcore.stratify(table, examples=grades.mask(known.isna()))
    assert version.table("strata").set_index("id")["stratum"].equals(fit.strata)
    assert fit.verdict in " ".join(report_on(version).sentences)
    assert "Placed as A* (stratum 1)" in (version.path / "report.html").read_text()
    table.rename_axis("id").to_csv(tmp_path / "new.csv")
    placed = run("assign", file=tmp_path / "new.csv", model="t").table("assignments")
    assert placed["stratum"].equals(version.table("strata")["stratum"])
    assert (
        run("stratify", rerun=version.path, bootstrap=0).table("examples")["id"].equals(version.table("examples")["id"])
    )
    with pytest.raises(InputError, match=r"column 'Tier', row \d+ .*'b' is not among the grades 'A\*', 'A'"):
        run("stratify", file=tmp_path / "t.csv", examples={"tier": "A*,A"})


def test_an_expert_panels_list_is_learned(shared):
    paths = (shared / "data/bibliometric/scimago").glob("*2021*")
    journals = pd.concat(pd.read_csv(path, sep=";") for path in paths).drop_duplicates("Sourceid")
    register = pd.read_csv(shared / "data/bibliometric/norwegian_register_2022.csv.gz").query("level in (1, 2)")
    issns = register.melt(["field", "level"], ["issn_print", "issn_online"], value_name="Issn").dropna()
    journals = journals.assign(Issn=journals["Issn"].str.split(", ")).explode("Issn")
    table = journals.merge(issns.assign(Issn=issns["Issn"].str.replace("-", ""))).drop_duplicates("Sourceid")
    table = table[
        table.groupby("field")["level"].transform(lambda level: len(level) >= 100 and (level == 2).sum() >= 10)
    ]
    table = table.set_index("Sourceid")[[*INDICATORS, "field", "level"]]
    agreement = stratcore.stratify(table, by="field", examples={"level": ["2", "1"]}).agreement
    auc = agreement.groupby("weights")["concordance"].mean()
    assert agreement["group"].nunique() == 43 and auc["learned"] >= 0.9 > auc["equal"]
