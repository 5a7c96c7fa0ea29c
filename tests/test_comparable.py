"""A new survey must be measured as the model's own was."""

import numpy as np
import pandas as pd
import pytest

import stratcore
from stratcore import InputError


def mixed():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"x": random.random(120), "other": random.random(120)}, [f"s{k}" for k in range(120)])
    grade = pd.Categorical.from_codes(random.integers(9, size=120), [f"L{k}" for k in range(9)], ordered=True)
    return pd.DataFrame(
        {"a": 9 * (x["x"] > 0.5) + random.random(120), "g": grade, "h": random.integers(4, size=120)}
    ), x


def test_mixed_columns_keep_their_types(run, tmp_path):
    y, x = mixed()
    for name, frame in {"y": y[:80], "x": x[:80], "y2": y[80:], "x2": x[80:].assign(other="pending")}.items():
        frame.rename_axis("id").to_csv(tmp_path / f"{name}.csv")
    typed = {"metric": "gower", "categorical": ["h"], "ordered": {"g": ",".join(y["g"].cat.categories)}}
    run("tree", response=tmp_path / "y.csv", predictors=tmp_path / "x.csv", **typed, leaves=2, name="m")
    stored = run("assign", file=tmp_path / "x2.csv", response=tmp_path / "y2.csv", model="m").table("monitoring")
    tree = stratcore.grow_tree(stratcore.dissimilarity(y[:80].astype({"h": str}), "gower"), x[:80], leaves=2)
    found = tree.monitor(y[80:].astype({"g": str}), x[80:])
    assert found["unusual"].sum() <= 6 and stored["distance"].tolist() == pytest.approx(found["distance"].tolist())
    with pytest.raises(InputError, match="'L99'"):
        tree.monitor(y[80:].assign(g="L99"), x[80:])


@pytest.mark.parametrize("supplied", [False, True])
def test_a_matrix_of_another_measure_is_refused(mite, supplied):
    species, soil = mite
    own, other = (stratcore.dissimilarity(species, metric) for metric in ("hellinger", "braycurtis"))
    tree = stratcore.grow_tree(own.to_frame() if supplied else own, soil[::2])
    assert len(tree.monitor(own, soil[1::2])) == 35
    with pytest.raises(InputError, match="not those that it was fitted to"):
        tree.monitor(other, soil[1::2])


def test_another_effort_is_named(mite):
    species, soil = mite
    tree = stratcore.grow_tree(stratcore.dissimilarity(species), soil)
    with pytest.warns(UserWarning, match="median total"):
        tree.monitor(5 * species, soil)
    with pytest.raises(InputError):
        tree.monitor(species, soil.iloc[[0, 0, 1]])


def test_sequences_must_be_as_long_and_may_differ_in_case():
    random, x = np.random.default_rng(0), pd.DataFrame({"g": np.arange(60) % 2})
    y = pd.DataFrame(np.array(["work", "school", "home"])[random.integers(2, size=(60, 8)) + x.to_numpy()])
    tree = stratcore.grow_tree(stratcore.dissimilarity(y, "lcs"), x)
    assert tree.monitor(y.replace("work", "Work"), x).equals(tree.monitor(y, x))
    with pytest.warns(UserWarning, match="never saw.*'job'"):
        tree.monitor(y.replace("work", "job"), x)
    with pytest.raises(InputError, match="up to 4 steps"):
        tree.monitor(y.iloc[:, :4], x)


def test_a_state_that_no_case_had_is_unusual_under_chi2():
    random, x = np.random.default_rng(0), pd.DataFrame({"g": np.arange(60) % 2})
    y = pd.DataFrame(np.array(["work", "school", "home"])[random.integers(2, size=(60, 8)) + x.to_numpy()])
    with pytest.warns(UserWarning, match="prison"):
        found = stratcore.grow_tree(stratcore.dissimilarity(y, "chi2"), x).monitor(y[:1].map(lambda _: "prison"), x[:1])
    assert found["unusual"].all()


def reads():
    y = pd.DataFrame(np.random.default_rng(0).poisson(50, (40, 3)), columns=list("abc"))
    return y, pd.DataFrame({"g": np.arange(40) % 2})


def test_a_new_namesake_does_not_rename_a_genus():
    (y, x), lineages = reads(), pd.Series(["f__L;g__Clos", "f__L;g__B", "f__M;g__C", "f__N;g__Clos"], list("abcd"))
    tree = stratcore.grow_tree(stratcore.dissimilarity(y, taxonomy=lineages, rank="genus"), x)
    with pytest.warns(UserWarning, match="New species"):
        found = tree.monitor(y.assign(d=[1] + [0] * 39), x)
    assert found["new_species"].sum() == 1
    assert found["distance"].tolist() == pytest.approx(tree.monitor(y, x)["distance"].tolist(), abs=0.01)


def test_only_the_models_cases_decide_on_prevalence():
    y, x = reads()
    y["rare"] = 90 * (np.arange(40) < 8)
    tree = stratcore.grow_tree(stratcore.dissimilarity(y, min_prevalence=0.3), x[:20])
    assert np.array_equal(tree.cases.dissimilarity.values, stratcore.dissimilarity(y[:20]).values)
    with pytest.warns(UserWarning, match="filter keeps out of the distances: 'germ'"):
        assert tree.monitor(y[20:].assign(germ=[500] + [0] * 19), x[20:])["new_species"].sum() == 1


def test_a_rebuilt_phylogeny_is_refused(run, tmp_path):
    y, x = reads()
    y.add_prefix("otu_").add_prefix("s", axis=0).rename_axis("id").to_csv(tmp_path / "y.csv")
    x.add_prefix("s", axis=0).rename_axis("id").to_csv(tmp_path / "x.csv")
    for name, length, more in (("old", 1, ""), ("grown", 1, ",otu_d:1"), ("rebuilt", 3, "")):
        (tmp_path / f"{name}.nwk").write_text(f"((otu_a:{length},otu_b:2):[&rate=1]1,otu_c:1{more});")
    files = {"response": tmp_path / "y.csv", "phylogeny": tmp_path / "old.nwk"}
    run("tree", **files, predictors=tmp_path / "x.csv", metric="weighted-unifrac", name="m")
    files |= {"file": tmp_path / "x.csv", "model": "m"}
    assert len(run("assign", **files | {"phylogeny": tmp_path / "grown.nwk"}).table("monitoring")) == 40
    with pytest.raises(InputError, match="Fit the model again"):
        run("assign", **files | {"phylogeny": tmp_path / "rebuilt.nwk"})
