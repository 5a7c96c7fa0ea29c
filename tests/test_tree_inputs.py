import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from stratcore import InputError
from stratcore.tables.options import TreeSource
from stratcore.tables.tree_inputs import read_tree_inputs

seeds = st.integers(0, 10**6)


@pytest.fixture
def read(tmp_path):
    def read_text(role, content, ids, **options):
        (tmp_path / "x.csv").write_text(
            pd.DataFrame({"site": ids, "depth": np.arange(len(ids)) / 4}).to_csv(index=False)
        )
        (tmp_path / "y.txt").write_text(content)
        inputs = read_tree_inputs(
            TreeSource(**{role: str(tmp_path / "y.txt"), "predictors": str(tmp_path / "x.csv")} | options)
        )
        if inputs.matrices:
            ids, values = inputs.matrices["distances"]
            return pd.DataFrame(values, ids, ids)
        return inputs.frame("response", inputs.facts.columns["response"])

    return read_text


def site_ids(seed, n):
    return pd.Index([f"{k:03d}" if seed % 2 else f"S{k}" for k in range(1, n + 1)], name="site")


@settings(max_examples=15)
@given(seeds, st.integers(4, 9), st.integers(3, 9))
def test_species_tables_in_every_layout(read, seed, n, width):
    table = pd.DataFrame(np.random.default_rng(seed).poisson(2, (n, width)) * 1.0, site_ids(seed, n)).add_prefix("otu")
    table.iloc[0], table["otu0"], table["otu1"] = 1.0, 2.0, table["otu1"] + 1
    long = table.melt(ignore_index=False, var_name="taxon", value_name="count").query("count > 0")
    forms = [
        table.to_csv(),
        table.T.to_csv(sep="\t", index_label=False),
        "# Constructed from biom file\n"
        + table.T.assign(taxonomy="k__Bacteria; p__X").to_csv(sep="\t", index_label="#OTU ID"),
        table.reset_index(names="Group")
        .assign(label=0.03, numOtus=width)[["label", "Group", "numOtus", *table.columns]]
        .to_csv(sep="\t", index=False),
        table.assign(Total=table.sum(axis=1)).to_csv(),
        table.reset_index().to_csv(),
        long.to_csv(),
        long.reset_index()[["count", "taxon", "site"]].to_csv(index=False),
    ]
    for form in forms:
        pd.testing.assert_frame_equal(read("response", form, table.index), table, check_names=False, check_like=True)
    assert read("response", table.replace(0, np.nan).to_csv(), table.index, blanks="zero").equals(table)


@settings(max_examples=15)
@given(seeds, st.integers(3, 8))
def test_matrices_in_every_form(read, tmp_path, seed, n):
    points, ids = np.random.default_rng(seed).random((n, 2)), site_ids(seed, n)
    d = pd.DataFrame(cdist(points, points).round(5), ids, ids)
    lower = d.where(np.tri(n, k=-1, dtype=bool))
    pairs = lower.rename_axis(index="a", columns="b").stack().dropna().rename("d")

    def phylip(extra):
        return f"  {n}\n" + "".join(
            " ".join([name, *map(str, d.iloc[i, : i + extra])]) + "\n" for i, name in enumerate(ids)
        )

    forms = [
        d.to_csv(),
        d.iloc[:, ::-1].to_csv(sep="\t", index_label=""),
        d.add_prefix("X" * (seed % 2)).to_csv(index_label=False),
        lower.to_csv(),
        lower.T.to_csv(),
    ]
    for form in [*forms, phylip(0), phylip(1), phylip(n), pairs.to_csv(), pairs.to_csv(sep=" ", header=False)]:
        pd.testing.assert_frame_equal(read("distances", form, ids), d, check_names=False, check_like=True)
    np.save(tmp_path / "d.npy", d)
    (tmp_path / "ids.txt").write_text("\n".join(ids))
    for labels in ("predictors", str(tmp_path / "ids.txt")):
        assert read("distances", "", ids, distances=str(tmp_path / "d.npy"), matrix_ids=labels).equals(d)
    with pytest.raises(InputError, match="--matrix-ids"):
        read("distances", "", ids, distances=str(tmp_path / "d.npy"))
    with pytest.raises(InputError, match=r"(?s)square matrix.*--distances"):
        read("response", d.to_csv(), ids)


@settings(max_examples=15)
@given(seeds)
def test_sequences_wide_long_and_as_spells(read, seed):
    random = np.random.default_rng(seed)
    wide = pd.DataFrame(
        np.repeat(random.choice(["work", "None", "school"], (5, 4)), 3, axis=1),
        site_ids(seed, 5),
        map(str, range(1, 13)),
    )
    wide.iloc[0, 3:6] = wide.iloc[1, 9:] = None
    long = wide.melt(ignore_index=False, var_name="month", value_name="state").dropna().astype({"month": int})
    spells = long[long["month"] % 3 == 1].assign(end=lambda t: t["month"] + 2).rename(columns={"month": "begin"})
    for form in (wide, long.sample(frac=1, random_state=0), spells):
        pd.testing.assert_frame_equal(
            read("response", form.to_csv(), wide.index, metric="om").sort_index(),
            wide,
            check_names=False,
            check_dtype=False,
        )


@pytest.mark.parametrize(
    ("role", "content", "options", "message"),
    [
        ("distances", "x,y,d\na,b,1\na,c,2\na,d,2\nb,c,3\nb,d,1", {}, "pair 'c' and 'd'.*not 0"),
        ("distances", "site,a,b,c\na,0,1,2\nb,1,0,2", {}, "not a square matrix"),
        ("distances", "4\na\nb 1\nc 1 2\nd 1", {}, "cut off"),
        ("distances", "3000000\na\n", {}, "needs 72,000.0 GB"),
        ("response", "site,taxon,n\na,x,1\na,x,2\nb,x,1\nb,y,1", {}, "row 3.*earlier row"),
        ("response", "site,start,end,state\na,1,3,x\na,3,5,y\nb,1,2,x\nb,3,4,y", {"metric": "om"}, "row 3.*overlap"),
        ("response", "site,time,state\na,Jan,x\na,Feb,y\nb,Jan,x\nb,Feb,y", {"metric": "om"}, "no clear order"),
        ("response", "site,u,v\na,1,2\nb,1,2\nc,1-2,3", {}, "column 'u', row 4"),
    ],
)
def test_refusals(read, role, content, options, message):
    with pytest.raises(InputError, match=message):
        read(role, content, list("abcd"), **options)


def test_predictor_types(tmp_path):
    rows = [
        "id,y,region,cover,code,shade",
        "1,3,NA,None,10,low",
        "2,1,EU,Few,20,high",
        "3,4,AS,NA,10,low",
        "4,1,EU,Few,20,-",
    ]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    options = TreeSource(response=str(tmp_path / "t.csv"), columns="y", categorical="code", ordered=["shade=low,high"])
    table = read_tree_inputs(options).tables["predictors"]
    assert table["region"][0] == "NA" and table["cover"][0] == "None" and pd.isna(table["cover"][2])
    assert table["code"][0] == "10" and table["shade"].cat.codes.tolist() == [0, 1, 0, -1]
    (tmp_path / "t.csv").write_text("\n".join([*rows, "5,2,EU,few,10,low"]))
    with pytest.raises(InputError, match="row 6: 'few' looks like 'Few'"):
        read_tree_inputs(options)


@settings(max_examples=150)
@given(seeds, st.sampled_from(",;\t "), st.sampled_from(["id", "", False, "plot name"]), st.sampled_from([0, 2]))
def test_narrow_predictor_tables_as_pandas_and_r_write_them(tmp_path, seed, separator, corner, quoting):
    random = np.random.default_rng(seed)
    n = random.choice([3, 6, 80])
    kinds = [random.random(n).round(3), random.integers(50, size=n) * 1.0, random.choice(["wet", "very wet", "dry"], n)]
    names = ["depth", "soil type", "pH"][: random.integers(1, 4)]
    table = pd.DataFrame({name: kinds[random.integers(3)] for name in names}, site_ids(seed, n))
    table.to_csv(
        tmp_path / "x.csv", sep=separator, index_label=corner or (separator != " " and corner), quoting=quoting
    )
    pd.DataFrame({"u": random.integers(9, size=n), "v": 1}, table.index.rename(None)).to_csv(tmp_path / "y.csv")
    inputs = read_tree_inputs(TreeSource(response=str(tmp_path / "y.csv"), predictors=str(tmp_path / "x.csv")))
    pd.testing.assert_frame_equal(inputs.frame("predictors", names), table, check_names=False)
