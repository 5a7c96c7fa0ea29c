"""A committee's rules, each beside a plain statement of what it must do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from test_one_path import assert_same_tables, saved

import stratcore
from stratcore import InputError
from stratcore.store.versions import History
from stratcore.strata import ordinal
from stratcore.strata.method import METHODS

AS_GIVEN = {"method": "fixed", "normalize": "none"}
PILLARS = {"P": ["a", "b"], "Q": ["c"]}


def table(n=60, seed=0, gaps=0.0):
    random = np.random.default_rng(seed)
    values = np.exp(random.normal(size=(n, 1)) + random.normal(0, 0.5, (n, 3))).round(3)
    return pd.DataFrame(values, [f"j{k}" for k in range(n)], list("abc")).mask(random.random((n, 3)) < gaps)


def ladder(*scores):
    return pd.DataFrame({"x": np.array(scores, float)}, list("ABCDEFGHIJ"[: len(scores)]))


def decisions(*rows, columns=("id", "stratum", "reason")):
    return pd.DataFrame(rows, columns=columns)


@given(st.integers(0, 999), st.lists(st.integers(1, 9), min_size=2, max_size=5), st.booleans())
def test_no_cut_between_ties_comes_nearer_to_the_shares(seed, parts, by_size):
    random, shares = np.random.default_rng(seed), 100 * np.array(parts) / sum(parts)
    rows = pd.DataFrame({"x": random.integers(30, size=50), "size": random.integers(40, size=50) if by_size else 1})
    fit = stratcore.stratify(rows, criteria="x", shares=shares, share_of="size" * by_size, **AS_GIVEN)
    assert (fit.strata.groupby(rows["x"]).nunique() == 1).all()
    possible = np.array([rows["size"][rows["x"] > cut].sum() for cut in np.unique(rows["x"])[:-1]])
    for k, target in enumerate(np.cumsum(shares)[:-1] * rows["size"].sum() / 100, start=1):
        assert abs(rows["size"][fit.strata <= k].sum() - target) == pytest.approx(np.abs(possible - target).min())


@pytest.mark.parametrize("method", [name for name in METHODS.by_name if name not in ("examples", "pareto")])
def test_shares_cut_any_methods_scores_with_its_gaps_and_draws(method):
    rows = table(40, gaps=0.05)
    fit = stratcore.stratify(rows, method=method, shares="25,25,25,25", missing="worst")
    assert (fit.strata.value_counts() - 10).abs().max() <= 2 and fit.strata.notna().all()
    assert fit.strata[fit.scores.sort_values().index].is_monotonic_decreasing
    assert np.allclose(fit.bootstrap(3)[1].sum(axis=1), 1) and fit.sensitivity()["moved"].notna().any()


def test_examples_teach_the_weights_and_shares_cut():
    rows = table(100)
    grades = 1 + (rows["a"] < 2).astype(int)
    plain, cut = (stratcore.stratify(rows, examples=grades, shares=own) for own in ((), [15, 35, 50]))
    assert cut.weights.equals(plain.weights) and cut.confusion.equals(plain.confusion)
    assert cut.strata.value_counts().sort_index().tolist() == [15, 35, 50]


def test_fixed_and_last_boundaries():
    first = stratcore.stratify(ladder(90, 80, 79.9, 60, 10), boundaries=[95, 80, 60], **AS_GIVEN)
    assert first.strata.tolist() == [2, 2, 3, 3, 4] and first.boundaries["size"].tolist() == [0, 2, 2, 1]
    halves = stratcore.stratify(ladder(4, 3, 2, 1), shares=[50, 50], boundaries="last", **AS_GIVEN)
    later = stratcore.stratify(ladder(4, 3, 2.6, 1), shares=[50, 50], boundaries="last", previous=halves, **AS_GIVEN)
    assert halves.strata.tolist() == [1, 1, 2, 2] and later.strata.tolist() == [1, 1, 1, 2]
    for change in ({"normalize": "rank"}, {"strata": 3}, {"minimize": "x"}):
        with pytest.raises(InputError, match="previous version differs"):
            stratcore.stratify(ladder(4, 3, 2), boundaries="last", previous=halves, **AS_GIVEN | {"strata": 2} | change)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([0.05, 0.3, 1]), st.sampled_from(["", "15,35,50"]))
def test_an_object_moves_only_past_the_margin(seed, margin, shares):
    old, rules = table(seed=seed)[:50], {"method": "equal", "shares": shares, "margin": margin}
    new = table(seed=seed) * np.random.default_rng(seed).lognormal(0, 0.4, (60, 3))
    before = stratcore.stratify(old, **rules)
    now = stratcore.stratify(new, previous=before, **rules)
    lower, width = now.boundaries["lower_boundary"].dropna().to_numpy(), margin * now.scores.std(ddof=0)
    bars, plain = lower + (now.model.shifts or 0), stratcore.stratify(new, **rules).strata
    computed = now.placements["computed_stratum"]
    for name, score in now.scores.items():
        own = 1 + (score < lower).sum()
        best, worst = (1 + (score + shift < bars).sum() for shift in (width, -width))
        assert now.strata[name] == (
            np.clip(before.strata[name], best, worst) if name in old.index else 1 + (score < bars).sum()
        )
        assert computed[name] == own == plain[name]
    assert (now.placements["decided_by"] == "margin").equals((now.strata != plain).astype(bool))
    assert not shares or now.strata.value_counts().sort_index().tolist() == [9, 21, 30]
    assert stratcore.stratify(new, previous=now, **rules).strata.equals(now.strata)


def test_missing_values_are_scored_as_stated_and_move_no_other_score():
    rows = table(gaps=0.15).assign(c=lambda own: -own["c"])
    rows.iloc[0], complete = np.nan, rows[1:].dropna()
    z = ((rows - complete.mean()) / complete.std(ddof=0)) * [1, 1, -1]
    options, weights = {"method": "fixed", "minimize": "c"}, pd.Series({"a": 0.5, "b": 0.2, "c": 0.3})
    present = stratcore.stratify(rows, missing="present", weights=dict(weights), **options)
    pd.testing.assert_series_equal(
        present.scores, z.fillna(0) @ weights / (z.notna().astype(float) @ weights), check_names=False
    )
    worst = stratcore.stratify(rows, missing="worst", weights=dict(weights), **options)
    assert np.allclose(worst.scores, z.fillna(z.loc[complete.index].min()) @ weights)
    within = stratcore.stratify(rows, missing="present", pillars=PILLARS, **options)
    means = pd.DataFrame({name: z[own].mean(axis=1) for name, own in PILLARS.items()})
    assert np.allclose(within.scores, means.mean(axis=1), equal_nan=True)
    assert np.allclose(
        within.pillars.pivot(index="id", columns="pillar", values="score"), means[1:].sort_index(), equal_nan=True
    )
    for fit in (present, worst, within):
        assert fit.placements["missing"].notna().equals(rows.isna().any(axis=1))
        assert fit.placements["reason"].isna().equals(fit.strata.notna())
        assert np.allclose(fit.contributions.groupby("id")["contribution"].sum(), fit.scores.dropna().sort_index())
        assert fit.assign(rows)["stratum"].equals(fit.strata)


@pytest.mark.parametrize("method", ["auto", "examples", "linstrat", "mixture"])
def test_a_method_weighs_pillars_as_it_would_their_means(method):
    rows = table(90)
    z, options = (rows - rows.mean()) / rows.std(ddof=0), {"method": method, "max_weight": {"Q": 0.9}}
    options |= {"examples": 1 + (rows["c"] < 1).astype(int)} if method == "examples" else {}
    fit = stratcore.stratify(rows, normalize="zscore", pillars=PILLARS, **options)
    twin = stratcore.stratify(pd.DataFrame({"P": z[["a", "b"]].mean(axis=1), "Q": z["c"]}), normalize="none", **options)
    assert fit.weights.tolist() == pytest.approx([twin.weights["P"] / 2] * 2 + [twin.weights["Q"]], abs=1e-5)
    assert fit.strata.equals(twin.strata) and fit.sensitivity()["moved"].notna().sum() >= 5


def test_set_weights_multiply():
    rules = {"pillars": PILLARS, "pillar_weights": {"p": 60, "Q": 40}, "weights": {"a": 3, "b": 1}}
    for more in ({}, {"examples": pd.Series({"j1": 1, "j2": 2, "j3": 2})}, {"method": "topsis"}):
        assert stratcore.stratify(table(), **rules, **more).weights.tolist() == pytest.approx([0.45, 0.15, 0.4])
    assert stratcore.stratify(table().assign(a=1), **rules).weights.tolist() == pytest.approx([0, 0.6, 0.4])


def test_overrides_carry_until_they_are_withdrawn():
    options = {"boundaries": [7, 4], **AS_GIVEN}
    rows = ("A", 2, "a"), ("C", 1, "c"), ("E", 2, "e"), ("D", "Excluded", "d"), ("F", 3, "f"), ("Z", 1, "slip")
    first = stratcore.stratify(ladder(9, 8, 5, 2, 1, np.nan), overrides=decisions(*rows), **options)
    assert first.strata.fillna(0).tolist() == [2, 1, 1, 0, 2, 3] and first.boundaries["size"].tolist() == [2, 2, 1]
    assert first.placements["computed_stratum"].fillna(0).tolist() == [1, 1, 2, 3, 3, 0]
    second = stratcore.stratify(ladder(9, 8, 8, 2), previous=first, **options)
    assert second.strata.fillna(0).tolist() == [2, 1, 1, 0]
    states = {"A": "applied", "C": "needless", "E": "lost", "D": "applied", "F": "lost"}
    assert second.overrides.set_index("id")["status"].to_dict() == states
    anew = decisions(("A", "withdrawn", None), ("D", 1, "cleared"), ("F", "withdrawn", None))
    third = stratcore.stratify(ladder(9, 8, 5, 2, 1), previous=second, overrides=anew, **options)
    assert third.strata.tolist() == [1, 1, 1, 1, 2] and set(third.overrides["id"]) == {*"ACDEF"}
    assert set(third.overrides.query("status == 'withdrawn'")["id"]) == {"A", "F"}
    assert set(stratcore.stratify(ladder(9, 8, 5), previous=third, **options).overrides["id"]) == {*"CDE"}
    with pytest.raises(InputError, match="another number of strata"):
        stratcore.stratify(ladder(9, 8, 5, 2, 1), previous=third, strata=4, **AS_GIVEN)


def test_a_decision_finds_its_object_by_all_its_names():
    rows = ladder(9, 8, 5, 2).set_axis(["007", "008", "009", "010"]).assign(title=["Ærø", "Twin", "Twin", "Gone"])
    options, columns = {"criteria": "x", "boundaries": [1], **AS_GIVEN}, ["id", "title", "stratum", "reason"]

    def ruled(*own, table=rows, **more):
        return stratcore.stratify(table, overrides=decisions(*own, columns=columns), **options, **more)

    kept = (None, "Ærø", 2, "a"), (7, "an old title", 2, "a"), (9, "twin", 2, "b"), (None, "Gone", 2, "c")
    first = ruled(*kept)
    assert first.strata.tolist() == [2, 1, 2, 2]
    later = ruled(*kept, (None, "aero", "withdrawn", "d"), table=rows[:3], previous=first)
    assert later.overrides.set_index("label")["status"].to_dict() == {
        "Twin": "applied",
        "Gone": "lost",
        "Ærø": "withdrawn",
    }
    for row in [(7, "Gone", 2, "x"), (None, "Twin", 2, "x")]:
        with pytest.raises(InputError, match=r"row 1: .* name the objects '00"):
            ruled(row)


def test_a_withdrawal_ends_what_it_names_or_is_refused():
    rows, columns = pd.concat([table(20).assign(area=name) for name in "xy"]), ["id", "area", "stratum", "reason"]

    def ruled(*own, previous=None, table=rows):
        return stratcore.stratify(table, by="area", overrides=decisions(*own, columns=columns), previous=previous)

    first, ending = ruled(made := ("j4", "x", "excluded", "a")), ("j4", None, "withdrawn", "b")
    assert ruled(made, ending, previous=first).strata.notna().all() and first.strata.isna().sum() == 1
    for wrong in [("j4", "y", "withdrawn", "b"), ("j14", None, "withdrawn", "b")]:
        with pytest.raises(InputError, match="no such override"):
            ruled(wrong, previous=first)
    gone = ruled(ending, previous=first, table=rows.drop("j4"))
    assert ruled(ending, previous=gone, table=rows.drop("j4")).overrides["status"].tolist() == ["withdrawn"]


def test_a_report_names_leaders_and_boundaries_as_they_are_published(tmp_path):
    ruled = decisions(("A", "excluded", "a"), ("C", 3, "c"))
    fit = stratcore.stratify(ladder(200, 150, 100.2, 90), boundaries=[100.5, 79.96], overrides=ruled, **AS_GIVEN)
    page = fit.report(tmp_path / "r.html").read_text()
    assert "Stratum 1 holds B." in page and ">100.5<" in page and ">79.96<" in page and ">A</text>" not in page
    ruled = decisions(("A", 3, "a"))
    assert stratcore.stratify(ladder(1, 1, 2, 2, 3), method="pareto", strata=3, overrides=ruled).report(
        tmp_path / "r.html"
    )


def test_a_margin_that_can_keep_nothing_is_refused():
    with pytest.raises(InputError, match="no object has the same ID"):
        stratcore.stratify(table().rename("x{}".format), margin=0.3, previous=stratcore.stratify(table()))


def test_the_margin_does_not_prolong_an_override():
    options = {"boundaries": [5], "margin": 1, **AS_GIVEN}
    first = stratcore.stratify(ladder(9, 4.9, 1), overrides=decisions(("B", 1, "b")), **options)
    ended = decisions(("B", "withdrawn", ""))
    assert stratcore.stratify(ladder(9, 4.9, 1), previous=first, overrides=ended, **options).strata["B"] == 2


@pytest.mark.parametrize(
    ("overall", "rule"), [("best", min), ("worst", max), ("median", lambda own: np.floor(np.median(own)))]
)
def test_each_object_has_one_row(overall, rule):
    rows = pd.concat([table(seed=k, gaps=0.05)[: 40 + 10 * k].assign(area="xyz"[k]) for k in range(3)])
    ruled = decisions(("j1", None, 1, "all"), ("j1", "Y", 2, "one"), columns=["id", "only in", "stratum", "reason"])
    fit = stratcore.stratify(rows, 2, by="area", overall=overall, overrides=ruled)
    expected = fit.strata.dropna().groupby(level=0).agg(lambda own: rule(own.tolist()))
    assert fit.objects["stratum"].dropna().to_dict() == expected.to_dict() and set(fit.objects.index) == set(rows.index)
    own = fit.placements.loc[["j1"]]
    assert len(own) > 1 and own["stratum"].tolist() == [2 if group == "y" else 1 for group in own["group"]]
    assert fit.groups["y"].strata["j1"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": "15,35,49"}, "add up to 100"),
        ({"shares": "50,50", "strata": 4}, "set to 2 by the shares"),
        ({"shares": "50,50", "boundaries": "1"}, "shares: .*no effect"),
        ({"boundaries": "0,5"}, "highest first"),
        ({"share_of": "a"}, "share_of: .*no effect"),
        ({"missing": "present", "method": "topsis"}, "needs a weighted sum"),
        ({"pillars": PILLARS, "criteria": ["a", "b"]}, "no single column 'c'"),
        ({"pillars": {"P": ["a"]}, "criteria": ["a", "b"]}, "put 'b' under one heading"),
        ({"pillars": PILLARS, "pillar_weights": {"P": 1}}, "'Q' has none"),
        ({"pillars": PILLARS, "method": "fixed", "weights": dict.fromkeys("abc", 1)}, "no pillar_weights"),
        ({"pillars": PILLARS, "method": "borda"}, "pillars: .*no effect"),
        ({"overrides": decisions(("jj1", "withdrawn", "x"))}, "has no such override to withdraw"),
        ({"overall": "worst"}, "no groups"),
        ({"overrides": decisions(("j1", 4, "x"))}, "row 1: '4' is no stratum"),
        ({"overrides": decisions(("j1", 1, None))}, "must give the reason"),
        ({"overrides": decisions(("j1", 1, "x"), ("J1", 2, "y"))}, "row 2: 'J1' is decided otherwise"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        stratcore.stratify(table(), **options)


def test_the_flow_the_library_and_a_rerun_agree_under_every_rule(run, tmp_path):
    rules = {"by": "area", "where": "kind = x", "shares": "20,30,50", "share_of": "size", "missing": "present"}
    rules |= {"pillars": PILLARS, "margin": 0.3, "examples": {"grade": ["A", "B"]}, "overall": "worst"}
    panel = pd.DataFrame({"grade": np.where(table()["a"] > 1, "A", "B")}, table().index)[::2]
    ruled, fit = decisions(("j3", 1, "why"), ("j4", "excluded", "why")), None
    files = {
        "join": saved(panel, tmp_path / "panel.csv"),
        "overrides": saved(ruled.set_index("id"), tmp_path / "o.csv"),
    }
    for year in range(2):
        random = np.random.default_rng(year)
        rows = pd.concat([table(gaps=0.04)[span].assign(area=k) for k, span in enumerate([slice(40), slice(20, 60)])])
        rows[["a", "b", "c"]] = (rows[["a", "b", "c"]] * random.lognormal(0, 0.3, (80, 3))).round(3)
        rows = rows.assign(kind=["y", *"x" * 79], size=random.integers(50, size=80))
        fit = stratcore.stratify(rows, join=panel, overrides=None if year else ruled, previous=fit, **rules)
        version = run("stratify", file=saved(rows, tmp_path / "t.csv"), bootstrap=3, **files, **rules)
        files.pop("overrides", None)
        fit.bootstrap(3), fit.sensitivity()
        assert_same_tables(fit, version)
    assert set(version.table("strata")["decided_by"].dropna()) == {"margin", "override"}
    assert_same_tables(fit, run("stratify", **version.manifest["options"] | {"rerun": version.path, "name": "again"}))
    assert run("stratify", file=tmp_path / "t.csv", bootstrap=3, **files, **rules).number == 2  # unchanged


def test_what_a_run_builds_on(run, tmp_path):
    def publish(seed, **options):
        return run("stratify", file=saved(table(seed=seed), tmp_path / "t.csv"), margin=0.3, bootstrap=0, **options)

    first, _, third = publish(0), publish(1), publish(2)
    with pytest.raises(InputError, match="normalize: a rerun"):
        run("stratify", rerun=third.path, normalize="rank")
    back = publish(0, previous="t/v0001", max_drift=0.1)
    assert back.manifest["held"] and back.table("drift")[["previous_version", "moved"]].iloc[0].tolist() == [1, 0]
    assert publish(2).number == 5
    History(tmp_path / "store", "t").promote(1)
    expected = stratcore.stratify(table(seed=2), margin=0.3, previous=first).strata
    assert (
        publish(2).table("strata")["stratum"].tolist() == expected.tolist() != third.table("strata")["stratum"].tolist()
    )
    table().to_csv(tmp_path / "bare.csv", index=False)
    with pytest.raises(InputError, match="from year to year"):
        run("stratify", file=tmp_path / "bare.csv", margin=0.3)


def test_rows_places_are_never_taken_for_ids():
    rows = pd.DataFrame({"title": list("ABCDEF"), "a": [1, 2, 3, 4, 5, 9.0]})
    other = pd.DataFrame({"title": list("FEDCBA"), "b": [60, 50, 40, 30, 20, 10.0]})
    ruled = decisions(*((name, "excluded", "x") for name in "BEF"), columns=["title", "stratum", "reason"]).iloc[[0, 2]]
    fit = stratcore.stratify(rows, criteria=["a", "b"], join=other, overrides=ruled)
    assert fit.contributions.query("criterion == 'b'")["value"].tolist() == [10, 20, 30, 40, 50, 60]
    assert rows["title"][fit.strata.isna()].tolist() == ["B", "F"]


@given(st.integers(0, 999), st.integers(2, 4))
def test_the_ordinal_logits_mode_is_the_one_that_a_general_solver_finds(seed, grades):
    random = np.random.default_rng(seed)
    x, level, equal = random.normal(size=(3, 40)), np.arange(40) % grades, np.full(3, 1 / 3)
    x[0] -= level

    def cost(own):
        slopes, edges = own[:3], np.array([np.inf, *own[3:], -np.inf])
        chances = expit(slopes @ x - edges[level + 1]) - expit(slopes @ x - edges[level])
        return (np.var(slopes) * 3 + (slopes.sum() / 30) ** 2) / 2 - np.log(np.maximum(chances, 1e-300)).sum()

    start, posterior = np.append(equal, -np.arange(grades - 1.0)), ordinal._Posterior(x, level, equal)
    rows = np.vstack([np.eye(3, len(start)), posterior.widths])
    found, least = ordinal._mode(posterior, start, rows, np.append(np.zeros(3), np.full(grades - 2, 1e-3)))
    twin = minimize(cost, start, method="SLSQP", bounds=[(0, None)] * 3 + [(None, None)] * (grades - 1), tol=1e-12)
    assert found == pytest.approx(twin.x, abs=1e-3) and least == pytest.approx(twin.fun, abs=1e-5)
