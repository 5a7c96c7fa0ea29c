import io
import json
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from asking import read
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import stratcore
from stratcore import InputError
from stratcore.dissimilarities import counts
from stratcore.dissimilarities.measure import MEASURES
from stratcore.results.changes import differing_tables
from stratcore.tables import limits
from stratcore.tables.matrices import read_matrix
from stratcore.tables.options import ReadOptions


@pytest.fixture
def qiime(shared):
    return shared / "data/qiime2"


@pytest.mark.parametrize(("metric", "stored"), [("unifrac", "unweighted"), ("weighted-unifrac", "weighted")])
def test_unifrac_equals_qiimes(qiime, metric, stored):
    theirs = read_matrix(qiime / f"{stored}_unifrac_distance_matrix.qza", ReadOptions())
    table = stratcore.read_table(qiime / "rarefied_table.qza")
    d = stratcore.dissimilarity(table, metric, phylogeny=qiime / "rooted-tree.qza").to_frame()
    assert np.abs(d.loc[theirs.ids, theirs.ids] - theirs.values).max(axis=None) < 1e-6


def taxa_of(d):
    return pd.DataFrame(d.variables.values, d.ids, d.variables.names)


def random_tree(random, names):
    """As Newick, and as each branch's length and tips."""
    parts, branches = [(name, {name}) for name in names], []
    while len(parts) > 1:
        pair = [(*parts.pop(random.integers(len(parts))), round(random.random(), 3)) for _ in range(2)]
        branches += [(length, tips) for _, tips, length in pair]
        parts.append((f"({','.join(f'{text}:{length}' for text, _, length in pair)})", pair[0][1] | pair[1][1]))
    return f"{parts[0][0]};", branches


def some_counts(random, n=12, width=15):
    cells = random.poisson(6, (n, width)) * (random.random((n, width)) < random.uniform(0.02, 0.6, width))
    cells[np.arange(n), random.integers(width, size=n)] += 3
    return pd.DataFrame(cells * 1.0).add_prefix("f").rename(lambda k: f"s{k}")


@settings(max_examples=10)
@given(st.integers(0, 10**6))
@pytest.mark.twin
def test_unifrac_equals_its_definition(tmp_path, seed):
    table = some_counts(random := np.random.default_rng(seed))
    newick, branches = random_tree(random, [*table.columns, "unseen"])
    (tmp_path / "t.nwk").write_text(newick)
    lengths = np.array([length for length, _ in branches])
    shares = np.array([table.filter(tips).sum(axis=1) / table.sum(axis=1) for _, tips in branches]).T
    a, b = shares[:, None], shares

    def ours(metric, **options):
        return stratcore.dissimilarity(table, metric, phylogeny=tmp_path / "t.nwk", **options).values

    assert np.allclose(ours("unifrac"), ((a > 0) != (b > 0)) @ lengths / ((a + b > 0) @ lengths))
    assert np.allclose(ours("weighted-unifrac"), np.abs(a - b) @ lengths)
    assert np.allclose(ours("weighted-unifrac", norm="auto"), np.abs(a - b) @ lengths / ((a + b) @ lengths))


def test_features_that_the_tree_lacks_are_named(tmp_path):
    (tmp_path / "t.nwk").write_text("(('a b':1,c_d:2)0.9:1,e:3);")
    table = pd.DataFrame({"a b": [50, 0], "c d": [30, 60], "e": [19, 40], "lost": [1, 0]})
    assert (
        "They were left out: 'lost'" in stratcore.dissimilarity(table, "unifrac", phylogeny=tmp_path / "t.nwk").notes[0]
    )
    with pytest.raises(InputError, match=r"lacks 1 feature.*'lost'"):
        stratcore.dissimilarity(table.assign(lost=50), "unifrac", phylogeny=tmp_path / "t.nwk")
    for text, message in (("((a:1,b):1,c:1);", "'b' has no length"), ("((a:1,b:1):1,c", "not one whole Newick")):
        (tmp_path / "t.nwk").write_text(text)
        with pytest.raises(InputError, match=message):
            stratcore.dissimilarity(table, "unifrac", phylogeny=tmp_path / "t.nwk")


def test_one_command_names_genera_and_keeps_what_it_left_out(shared, qiime, run, tmp_path):
    files = {"phylogeny": "rooted-tree", "taxonomy": "taxonomy", "response": "table-dada2"}
    files = {role: qiime / f"{name}.qza" for role, name in files.items()}
    meta = shared / "data/formats/qiime2_sample_metadata.tsv"
    version = run("tree", **files, predictors=meta, metric="weighted-unifrac", rank="genus", rarefy=1_300, name="m")
    reasons = version.table("leaves").dropna(subset="reason")["reason"]
    assert len(reasons) == 3 and reasons.str.fullmatch(r"its total of [\d,]+ is under 1,300").all()
    assert (
        version.table("nodes")["predictor"][0] == "body-site"
        and "Bacteroides" in (version.path / "report.html").read_text()
    )
    again = run("tree", **version.manifest["options"] | {"rerun": version.path, "name": "again"})
    assert not differing_tables(version, again)
    watched = run("assign", file=meta, response=files["response"], model="m").table("monitoring").set_index("id")
    leaves = version.table("leaves").dropna(subset="leaf").set_index("id")
    assert watched["distance"].to_dict() == pytest.approx(leaves["distance"].to_dict())


def test_features_add_up_to_a_rank():
    lineages = pd.Series(
        ["k__B; p__F; c__; o__O; f__L; g__Blautia; s__x", "k__B;p__F;c__;o__O;f__L;g__Blautia",
         "k__B; p__F; c__; o__O; f__L; g__",
         "k__B; p__P; c__C; o__R; f__M; g__Blautia", "Unassigned"], list("abcde")
    )  # fmt: skip
    table = pd.DataFrame([[1, 2, 4, 8, 16]], columns=list("abcde"))
    genera = taxa_of(stratcore.dissimilarity(table, taxonomy=lineages, rank="genus")).iloc[0]
    assert genera.to_dict() == {
        "Unassigned": 16,
        "L (unclassified)": 4,
        "Blautia [B;F;;O;L]": 3,
        "Blautia [B;P;C;R;M]": 8,
    }
    assert stratcore.dissimilarity(table, taxonomy=lineages).variables.names[:3] == [
        "Blautia x (a)",
        "Blautia (b)",
        "L (c)",
    ]


def test_rarefying_and_filters():
    table = some_counts(np.random.default_rng(0), 30, 40)

    def prepared(given, **options):
        return taxa_of(stratcore.dissimilarity(given, **options))

    drawn, totals = prepared(table, rarefy=60), table.sum(axis=1)
    assert drawn.index.equals(table.index[totals >= 60]) and 5 < len(drawn) < 30
    assert (drawn.sum(axis=1) == 60).all() and (drawn <= table.loc[drawn.index]).all(axis=None)
    assert drawn.equals(prepared(table.iloc[::-1, ::-1], rarefy=60).loc[drawn.index, drawn.columns])
    assert not drawn.equals(prepared(table, rarefy=60, seed=1))
    deep = table[totals >= 60]
    assert prepared(table, min_depth=60, min_prevalence=0.3).equals(deep.loc[:, (deep > 0).mean() >= 0.3])
    with pytest.raises(InputError, match="whole counts"):
        prepared(table / 2, rarefy=5)


def test_robust_aitchison_centres_the_logs_of_what_is_present():
    table = some_counts(np.random.default_rng(0))
    logs = np.log(table.where(table > 0))
    points = logs.sub(logs.mean(axis=1), axis=0).fillna(0).to_numpy()
    assert np.allclose(
        stratcore.dissimilarity(table, "robust-aitchison").values, np.linalg.norm(points[:, None] - points, axis=2)
    )


@pytest.mark.parametrize("measure", [own for own in MEASURES if own.reads == "abundances"], ids=lambda own: own.name)
@pytest.mark.twin
def test_a_sparse_table_gives_the_dense_ones_dissimilarities(measure, monkeypatch, tmp_path):
    table = some_counts(random := np.random.default_rng(1), 14, 30) * (random.random((14, 30)) < 0.5)
    (tmp_path / "t.nwk").write_text(random_tree(random, table.columns)[0])
    choices = (
        [{"phylogeny": tmp_path / "t.nwk"}]
        if "phylogeny" in measure.options
        else [{}, {"transform": "wisconsin"}, {"transform": "log"}]
    )
    dense = [stratcore.dissimilarity(table, measure.name, **options).values for options in choices]
    monkeypatch.setattr(counts, "MOST_DENSE_CELLS", 0)
    for options, expected in zip(choices, dense, strict=True):
        d = stratcore.dissimilarity(table.astype(pd.SparseDtype(float, 0)), measure.name, **options)
        assert isinstance(d.response.frame, counts.Counts) and np.allclose(d.values, expected, atol=1e-7)


def as_hdf5(table):
    cells, out = sparse.csr_array(table.to_numpy()), io.BytesIO()
    with h5py.File(out, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"sample/matrix/{name}"] = getattr(cells, name)
        file["sample/ids"], file["observation/ids"] = list(table.index), list(table.columns)
    return out.getvalue()


def as_qza(data):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("id/metadata.yaml", "type: FeatureTable[Frequency]")
        archive.writestr("id/data/feature-table.biom", data)
    return out.getvalue()


def test_every_container_holds_the_same_table(tmp_path, monkeypatch):
    table = some_counts(np.random.default_rng(0))
    cells = [[j, i, value] for (i, j), value in np.ndenumerate(table.to_numpy()) if value]
    axes = {"rows": [{"id": name} for name in table.columns], "columns": [{"id": name} for name in table.index]}
    first = json.dumps(
        {"format": "Biological Observation Matrix 1.0.0", "matrix_type": "sparse", "data": cells, **axes}
    )
    for data in (first.encode(), as_hdf5(table), as_qza(as_hdf5(table))):
        (path := tmp_path / "t.qza").write_bytes(data)
        assert stratcore.read_table(path).equals(table)
        (tmp_path / "cut.qza").write_bytes(data[: len(data) // 2])
        with pytest.raises(InputError, match="not a whole"):
            stratcore.read_table(tmp_path / "cut.qza")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"pip install .*\[microbiome\]"):
        stratcore.read_table(path)
    monkeypatch.setattr(limits, "MOST_BYTES", path.stat().st_size + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        stratcore.read_table(path)


def test_the_shared_cases(shared):
    cases = shared / "cases"
    assert read("tree", response=cases / "table.biom", predictors=cases / "env.csv").tree().r2 == pytest.approx(
        0.922, abs=5e-4
    )
    assert read("tree", distances=cases / "dm.qza", predictors=cases / "env.csv").tree().r2 == pytest.approx(
        0.922, abs=5e-4
    )


def test_a_sparse_table_is_stored_by_its_cells_and_gives_the_same_tree(run, tmp_path, monkeypatch):
    table = some_counts(random := np.random.default_rng(2), 40, 60) * (random.random((40, 60)) < 0.4)
    table.iloc[:20, 0] += 30
    (tmp_path / "t.biom").write_bytes(as_hdf5(table))
    pd.DataFrame({"x": np.arange(40) // 20}, table.index).to_csv(tmp_path / "x.csv")
    files = {"response": tmp_path / "t.biom", "predictors": tmp_path / "x.csv", "repeats": 1}
    dense = run("tree", **files, name="dense")
    monkeypatch.setattr(counts, "MOST_DENSE_CELLS", 0)
    version = run("tree", **files, name="sparse")
    assert len(version.table("response_cells")) == np.count_nonzero(table) and not differing_tables(dense, version)


@pytest.mark.parametrize(
    "metric", ["unifrac", "weighted-unifrac", "robust-aitchison", "om-spell", "svr-spell", "dhd", "chi2"]
)
def test_each_measure_serves_forests_tests_and_monitoring(tmp_path, metric):
    random, group = np.random.default_rng(0), np.arange(70) % 2
    if MEASURES[metric].reads == "states":
        y, options = (
            pd.DataFrame(np.array(list("abcd"))[np.sort(random.integers(2, size=(70, 8))) + 2 * group[:, None]]),
            {},
        )
    else:
        y = pd.DataFrame(
            random.poisson(np.where(np.arange(12) % 2 == group[:, None], np.arange(12) * 4 + 1, 0.02))
        ).add_prefix("f")
        (tmp_path / "t.nwk").write_text(random_tree(random, y.columns)[0])
        options = {"phylogeny": tmp_path / "t.nwk"} if "unifrac" in metric else {}
    d, x = stratcore.dissimilarity(y[:60], metric, **options), pd.DataFrame({"g": group.astype(str)})
    forest = stratcore.grow_forest(d, x[:60], 30)
    assert forest.held_out_r2 > 0.3 and stratcore.permanova(d, x[:60], permutations=99).p == 0.01
    usual, swapped = (forest.monitor(y[60:], own) for own in (x[60:], x[60:].replace({"0": "1", "1": "0"})))
    assert usual["unusual"].sum() <= 2 and swapped["percentile"].mean() > 85


def test_an_artifact_in_the_wrong_place_names_its_option(qiime):
    table = stratcore.read_table(qiime / "rarefied_table.qza")
    with pytest.raises(InputError, match="Give it as --phylogeny"):
        stratcore.dissimilarity(table, taxonomy=qiime / "rooted-tree.qza")
    with pytest.raises(InputError, match="Give it as --taxonomy"):
        stratcore.dissimilarity(table, "unifrac", phylogeny=qiime / "taxonomy.qza")


@pytest.mark.parametrize(
    "lineage",
    ["Root;B;F;C;O;L;Blautia", "d:B,p:F,g:Blautia", "sk__B;k__;p__F;g__Blautia(99.5)", "B;F;C;O;L;Blautia;Other"],
)
def test_lineages_as_classifiers_write_them(lineage):
    for rank, name in {"kingdom": "B", "genus": "Blautia"}.items():
        d = stratcore.dissimilarity(pd.DataFrame({"a": [1, 2]}), taxonomy=pd.Series({"a": lineage}), rank=rank)
        assert d.variables.names == [name]


@pytest.mark.parametrize("newick", ["((a:1,b:1):nan,c:1);", "((a:1,b:1):1:95,c:1);", "((a:1,b:1):1.e-1,c:1);"])
def test_a_length_that_would_be_misread_is_refused(tmp_path, newick):
    (tmp_path / "t.nwk").write_text(newick)
    with pytest.raises(InputError, match="is no name and length"):
        stratcore.dissimilarity(pd.DataFrame(np.eye(3), columns=list("abc")), "unifrac", phylogeny=tmp_path / "t.nwk")


def test_ranks_in_one_table_are_not_counted_twice():
    table = pd.DataFrame({"k__B": [100, 100], "k__B|g__G": [90, 10], "k__B|g__H": [10, 90]})
    with pytest.raises(InputError, match="'k__B' hold finer taxa"):
        stratcore.dissimilarity(table, rank="genus")
