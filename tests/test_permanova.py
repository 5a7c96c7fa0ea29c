import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy.stats import levene

import stratcore
from stratcore import Dissimilarity, InputError

VEGAN = json.loads((ROOT / "tests/reference/vegan.json").read_text())


def study(plain, name):
    return stratcore.dissimilarity(plain(f"ecology/{name}_species.csv")), plain(f"ecology/{name}_env.csv")


@pytest.mark.parametrize("model", VEGAN["adonis2"], ids=lambda model: f"{model['terms']} by {model['by']}")
def test_sums_of_squares_and_f_equal_adonis2s(plain, model):
    sums = {"terms": "sequential", "margin": "marginal"}[model["by"]]
    found = stratcore.permanova(*study(plain, model["data"]), model["terms"], sums=sums).table.loc[model["rows"][:-2]]
    rest = found.iloc[0][["residual_sum_of_squares", "total_sum_of_squares"]]
    assert [*found["df"], found["residual_df"].iloc[0]] == model["df"][:-1]
    assert [*found["sum_of_squares"], *rest] == pytest.approx(model["sums"], abs=1e-8)
    assert found["pseudo_f"].tolist() == pytest.approx(model["f"][:-2], abs=1e-8)
    assert found["p"].tolist() == pytest.approx(model["p"][:-2], abs=0.06)


@pytest.mark.parametrize("model", VEGAN["betadisper"], ids=lambda model: model["groups"])
def test_dispersion_equals_betadispers(plain, model):
    d, x = study(plain, model["data"])
    found = stratcore.permdisp(d, x[model["groups"]])
    assert found.f == pytest.approx(model["f"], abs=1e-8)
    assert found.table["distance"].to_dict() == pytest.approx(model["distances"], abs=1e-8)
    assert stratcore.permanova(d, x[model["groups"]]).dispersion["p"].iloc[0] == found.p


@pytest.mark.twin
@pytest.mark.parametrize("size", [12, 60])
def test_dispersion_of_one_variable_is_levenes_test(size):
    groups = pd.Series(np.arange(3 * size) % 3)
    y = pd.DataFrame(np.random.default_rng(0).normal(size=3 * size) * 3.0**groups)
    found = stratcore.permdisp(stratcore.dissimilarity(y, "euclidean"), groups, permutations=99)
    assert found.f == pytest.approx(levene(*(own[0] for _, own in y.groupby(groups)), center="mean").statistic)
    assert found.p <= 0.05


@pytest.mark.twin
@pytest.mark.parametrize("as_matrix", [False, True])
def test_weighted_terms_equal_weighted_least_squares(as_matrix):
    random = np.random.default_rng(2)
    x = pd.DataFrame(
        {"a": random.choice(list("pqr"), 50), "z": random.normal(size=50), "w": random.uniform(0.3, 3, 50)}
    )
    y, roots = random.normal(size=(50, 3)), np.sqrt(x[["w"]].to_numpy())

    def residual(*names):
        columns = roots * pd.get_dummies(x[list(names)].assign(one=1)).to_numpy(float)
        return np.square(roots * y - columns @ np.linalg.lstsq(columns, roots * y)[0]).sum()

    d = stratcore.dissimilarity(pd.DataFrame(y), "euclidean")
    d = Dissimilarity.from_matrix(d.to_frame()) if as_matrix else d
    found = stratcore.permanova(d, x, weights="w", permutations=19).table["sum_of_squares"]
    assert found.tolist() == pytest.approx([residual(other) - residual("a", "z") for other in "za"])


def rejections(tables):
    counts = Counter()
    for seed, random in enumerate(map(np.random.default_rng, range(tables))):
        x = pd.DataFrame({"a": random.choice(list("pqr"), 40), "z": random.normal(size=40), "plot": np.arange(40) // 4})
        x = x.assign(u=0.6 * x["z"] + random.normal(size=40), treated=x["plot"] % 2 == 0)
        along_z = random.poisson(np.exp(1 + 0.7 * np.outer(x["z"], random.normal(size=12))))
        by_plot = random.normal(size=(10, 5))[x["plot"]] + random.normal(size=(40, 5))
        d = stratcore.dissimilarity(pd.DataFrame(random.poisson(3, (40, 12))), totals="meaningful")
        options = {"permutations": 99, "seed": seed}
        plain = stratcore.permanova(d, x, "a * z", **options)
        beside = stratcore.permanova(stratcore.dissimilarity(pd.DataFrame(along_z), "hellinger"), x, "z + u", **options)
        blocked = stratcore.dissimilarity(pd.DataFrame(by_plot), "euclidean")
        blocked = stratcore.permanova(blocked, x, "treated + z", blocks="plot", **options)
        found = {**plain.table["p"], "u": beside.table["p"]["u"], **blocked.table["p"].add_prefix("blocked ")}
        counts.update({name: int(p <= 0.05) for name, p in (found | {"spread": plain.dispersion["p"][0]}).items()})
    return pd.Series(counts) / tables


def test_tests_keep_their_level_on_average():
    assert 0.02 <= rejections(60).mean() <= 0.08


@pytest.mark.slow
def test_each_test_keeps_its_level():
    assert (found := rejections(1_500)).between(0.03, 0.07).all(), found


def test_pairs_are_tests_of_two_groups_with_holms_adjustment(plain):
    d, x = study(plain, "dune")
    pairs = stratcore.permanova(d, x["Management"], pairwise=True).pairwise.sort_values("p")
    for pair in pairs.itertuples():
        two = x["Management"][x["Management"].isin([pair.first, pair.second])]
        assert pair.pseudo_f == pytest.approx(stratcore.permanova(d.to_frame().loc[two.index, two.index], two).pseudo_f)
    assert pairs["adjusted_p"].tolist() == pytest.approx((pairs["p"] * [6, 5, 4, 3, 2, 1]).cummax().clip(0, 1).tolist())


def test_terms_that_cannot_be_tested(plain):
    d, x = study(plain, "dune")
    found = stratcore.permanova(d, x.assign(twice=2 * x["A1"]), "A1 + twice + Use")
    assert found.table["df"].tolist() == [0, 0, 2] and "'A1', 'twice' cannot be tested" in found.notes[0]
    with pytest.raises(InputError, match="Did you mean 'Manure'"):
        stratcore.permanova(d, x, "A1 * Manur")
    with pytest.raises(InputError, match="19 of the 19 degrees"):
        stratcore.permanova(d, x.assign(each=pd.Categorical(range(20))), "each")


def test_the_flow_gives_the_librarys_tables(run):
    files = {"response": ROOT / "data/mite_species.csv", "predictors": ROOT / "data/mite_environment.csv"}
    version = run("permanova", **files, terms=["watrcont", "Shrub*Topo"], pairwise=True)
    species, soil = map(stratcore.read_table, files.values())
    found = stratcore.permanova(stratcore.dissimilarity(species), soil, "WatrCont + Shrub*Topo", pairwise=True)
    for name, table in (("permanova", found.table), ("pairwise", found.pairwise), ("dispersion", found.dispersion)):
        assert np.array_equal(version.table(name)["p"], table["p"], equal_nan=True) and len(table) > 3
    assert "Topo also differ in spread" in (version.path / "report.html").read_text()
