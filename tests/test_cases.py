"""Each small input of ../shared/cases gives the result that its README states."""

import re

import numpy as np
import pandas as pd
import pytest
from asking import read

import stratcore
from stratcore import InputError
from stratcore.results.strata.inputs import ingested_criteria
from stratcore.rules import enforce
from stratcore.strata.criteria import criteria_rules
from stratcore.tables.matrices import read_matrix
from stratcore.tables.options import ReadOptions

PILLARS = ["Teaching", "Research", "Citations"]


@pytest.fixture(autouse=True)
def among_the_cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases")


@pytest.mark.parametrize(
    ("file", "objects", "criteria", "asks"),
    [
        ("capped_ranks.csv", 60, ["quality_of_education", "quality_of_faculty", "citations", "patents"], True),
        ("overall_top_only.csv", 40, PILLARS, False),
        ("second_header.csv", 40, PILLARS, True),
        ("papers.csv", 30, ["Cites", "CitesPerYear"], True),
        ("source_list.csv", 200, ["CiteScore", "SNIP", "SJR"], False),
        ("citescore_list.csv", 30, ["CiteScore", "SNIP", "SJR"], False),
        ("jcr.csv", 30, ["JIF", "JCI", "Total Citations"], False),
        ("panel.csv", 36, ["ind1", "ind2"], False),
        ("negative_value.csv", 30, ["cites", "h", "docs"], False),
        ("hidden_sheet.xlsx", 8, ["share", "cites"], False),
        ("unis.ods", 40, PILLARS, False),
        ("records.json", 40, PILLARS, False),
        ("r_table_dec.txt", 8, ["a", "b"], False),
    ],
)
def test_criteria(file, objects, criteria, asks):
    found = read("stratify", file=file)
    assert (len(found.frame("criteria")), found.columns["criteria"], bool(found.question)) == (objects, criteria, asks)


def test_ranks_and_overall_scores_put_the_best_on_top():
    assert read("stratify", file="capped_ranks.csv").strata()[["Uni 01", "Uni 60"]].tolist() == [1, 3]
    assert read("stratify", file="overall_top_only.csv").strata().notna().all()
    assert read("stratify", file="source_list.csv").strata()["Mega One"] > 1


def test_aggregates_stay_in_the_output_and_shape_nothing(run):
    found = read("stratify", file="aggregates.csv")
    assert found.job.exclude == ["High income", "World"]
    strata = run("stratify", file="aggregates.csv", exclude=found.job.exclude, bootstrap=0).table("strata")
    alone = stratcore.stratify(pd.read_csv("aggregates.csv", index_col=0).drop(found.job.exclude)).strata
    assert strata.dropna(subset="stratum").set_index("id")["stratum"].to_dict() == alone.to_dict()
    assert strata.dropna(subset="reason")["reason"].tolist() == ["excluded by the job"] * 2


def test_a_journal_keeps_its_best_quartile():
    assert read("stratify", file="jcr.csv").ingested.tables["input"]["quartile"][:3].tolist() == ["Q1", "Q1", "Q3"]


def test_panels():
    found = read("stratify", file="panel.csv")
    assert (found.columns["id"], found.columns["by"]) == (["uCode"], ["Time"])
    assert found.ingested.tables["input"].groupby("group").size().tolist() == [12] * 3
    clashing = ingested_criteria(read("stratify", file="yearly_one_clash.csv").ingested)
    with pytest.raises(InputError, match="row 48: the ID 'Uni 07' is also in row 49"):
        enforce(criteria_rules(clashing, "auto"))


def test_the_sensitivity_table_names_a_negative_value(run):
    table = run("stratify", file="negative_value.csv", bootstrap=0).table("sensitivity")
    assert re.search(r"log.*row 5 .*holds -5", table.to_csv())


def test_cells():
    def values(file):
        return read("stratify", file=file).frame("criteria")

    pd.testing.assert_frame_equal(values("percent.xlsx"), values("percent.csv"))
    pd.testing.assert_frame_equal(values("unis.ods"), values("records.json"))
    assert values("stata.csv").isna().stack().pipe(lambda gaps: list(gaps.index[gaps])) == [("s3", "a")]
    assert values("spss.csv").isna().stack().pipe(lambda gaps: list(gaps.index[gaps])) == [("s3", "a"), ("s4", "b")]
    assert values("r_table_dec.txt").loc["s1"].tolist() == [1.5, 8.25]


def tree_of(response, predictors="env.csv", **options):
    return read("tree", response=response, predictors=predictors, **options)


@pytest.mark.parametrize(
    ("response", "predictors"),
    [
        ("sp.csv", "env.csv"),
        ("bracken.tsv", "env.csv"),
        ("uncult.tsv", "env.csv"),
        ("two_sheets.xlsx", ""),
        ("occurrence.txt", "events.csv"),
        ("sp_rnX.csv", "env_rnX.csv"),
        ("sp.csv", "env_date.csv"),
        ("sp.csv", "env_date1.csv"),
        ("sp.csv", "env_insdc.csv"),
    ],
)
def test_the_clean_result(response, predictors):
    found = tree_of(response, predictors)
    tree, d = found.tree(), found.dissimilarity().to_frame()
    assert not found.question and found.frame("response").shape == (24, 5) and "X" not in found.columns["predictors"]
    assert d.loc["s01", "s02"] == pytest.approx(0.072727, abs=1e-6) and tree.r2 == pytest.approx(0.922, abs=5e-4)
    assert tree.leaves.value_counts().tolist() == [12, 12]
    if "date" in predictors:
        assert tree.rules.str.fullmatch(r"date [≤>] 2021-\d\d-\d\d").all()


def test_responses_with_other_things_in_them():
    counts = pd.read_csv("sp.csv", index_col=0)
    clades = tree_of("clades.tsv").frame("response").rename(columns=lambda name: name[-3:])
    assert np.allclose(clades[counts.columns], 100 * counts.div(counts.sum(axis=1), axis=0), atol=1e-3)
    assert clades.shape == counts.shape
    alone = tree_of("one_table_coords.csv", "", use="Depth")
    assert "--columns spA:spE" in alone.question and np.array_equal(alone.frame("response"), counts)
    trees = tree_of("inventory.csv")
    assert trees.question and trees.frame("response").loc["s01"].tolist() == [0, 0, 5, 6, 1]


@pytest.mark.parametrize("file", ["braun_blanquet.csv", "braun_blanquet_wide.csv"])
def test_cover_codes(file):
    found = tree_of(file)
    cover = found.frame("response")
    assert cover.loc["s02", "spD"] == 87.5 or cover.loc["s01", "spA"] == 0.5
    assert cover.notna().all(axis=None) and (cover == 0).any(axis=None) and "+ = 0.5" in found.notes
    assert found.tree().rules.tolist() == ["habitat is dry", "habitat is wet"]


def test_proportions_are_not_flattened():
    shares = pd.read_csv("sp_rel.csv", index_col=0).to_numpy()
    logs = np.log(np.where(shares > 0, shares, 0.65 * shares[shares > 0].min()))
    centred = logs - logs.mean(axis=1, keepdims=True)
    found = tree_of("sp_rel.csv", metric="aitchison").dissimilarity().to_frame()
    assert found.iloc[0, -1] == pytest.approx(np.linalg.norm(centred[0] - centred[-1])) and found.iloc[0, -1] > 3
    in_percent = stratcore.dissimilarity(100 * pd.read_csv("sp_rel.csv", index_col=0), "aitchison").to_frame()
    assert np.allclose(found, in_percent)


def test_missing_predictors(run):
    bmi = tree_of("sp.csv", "env_insdc.csv").frame("predictors")["bmi"]
    assert bmi.dtype == float and bmi.isna().sum() == 2
    version = run("tree", response="sp.csv", predictors="env_miss.csv", permanova="habitat", repeats=1)
    known = pd.read_csv("env_miss.csv", index_col=0)["habitat"].dropna()
    alone = stratcore.permanova(stratcore.dissimilarity(pd.read_csv("sp.csv", index_col=0).loc[known.index]), known)
    assert len(known) == 22 and version.table("permanova")["pseudo_f"][0] == pytest.approx(alone.pseudo_f)
    others = set(pd.read_csv("sp.csv")["site"]) - set(known.index)
    assert all(version.table("notes")["note"].str.contains(site).any() for site in others)


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        ("merged_rows.xlsx", "merged_rows_filled.csv"),
        *((f"q2_{k}.tsv", "q2_ok.tsv") for k in ("comment", "missing_types")),
    ],
)
def test_predictors_read_like_their_plain_form(odd, plain):
    pd.testing.assert_frame_equal(*(tree_of("otu.tsv", file).frame("predictors") for file in (odd, plain)))


def test_merged_cells_and_short_rows():
    assert tree_of("otu.tsv", "merged_rows.xlsx").tree().r2 == pytest.approx(0.943, abs=5e-4)
    short = tree_of("otu.tsv", "q2_short_row.tsv").frame("predictors")
    assert len(short) == 24 and short["plot"].dtype == "str" and short.index[short["site"].isna()].tolist() == ["S6"]


def test_phylip():
    upper, spaced = (read_matrix(f"phy_{name}.dist", ReadOptions()) for name in ("upper", "names_space"))
    assert upper.values.shape == (24, 24) and upper.values[0, 1] == upper.values[1, 0] == 0.0333
    assert spaced.values.shape == (4, 4) and spaced.ids[0] == "Squir Monk"


def test_sequences(tmp_path):
    void, strings = (tree_of(file, metric="om") for file in ("seq_void.csv", "seq_comp.csv"))
    assert void.dissimilarity().to_frame().equals(strings.dissimilarity().to_frame())
    assert void.tree().r2 == pytest.approx(0.974, abs=5e-4)
    marked = stratcore.dissimilarity(stratcore.read_table("r_seqdef.csv"), "om")
    assert marked.to_frame().iloc[0].tolist() == [0, 4, 2, 1]
    coded = tree_of("coded_states.csv", "", metric="om")
    assert coded.columns["response"] == list("12345678") and coded.columns["predictors"] == [
        "income",
        "east",
        "household",
    ]
    for file, steps in (("spell_ym.csv", 36), ("spell_dates.csv", 72)):
        months = tree_of(file, metric="om").frame("response")
        assert months.shape == (24, steps) and months.notna().all(axis=None) and months.columns[0] == "2001-01"
