"""Every real file gives its listed reading, and runs through its flow."""

import numpy as np
import pandas as pd
import pytest
from asking import read

import stratcore
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.results.ingested_cases import ingested_rules
from stratcore.results.strata.inputs import ingested_criteria
from stratcore.rules import enforce
from stratcore.strata.criteria import criteria_rules
from stratcore.tables.matrices import read_matrix
from stratcore.tables.options import ReadOptions

QUICK = {"bootstrap": 0, "sensitivity": False}


@pytest.mark.parametrize(
    ("file", "rows", "key", "expected"),
    [
        ("bibliometric/ai_countries_2012.xlsx", 102, "China", {"Documents": 2295, "stratum": 1}),
        (
            "bibliometric/ai_journals_2012.xls",
            118,
            "International Journal of Computer Vision",
            {"SJR": 6.167, "quartile": "Q1"},
        ),
        (
            "bibliometric/scimago/*2021*.csv",
            27_339,
            "21100812243",
            {"SJR": 23.876, "label": "Nature Reviews Materials"},
        ),
        ("bibliometric/scimago_countries_by_year.parquet", 5_914, "Japan", {"Documents": 101_751, "group": "1999"}),
        (
            "formats/scimago_2024_urban_studies.csv",
            279,
            "21100873499",
            {"SJR": 7.292, "label": "Nature Sustainability"},
        ),
        ("formats/scimago_country_1996-2024.xlsx", 243, "United States", {"H index": 3213}),
        ("formats/made_up_scimago_inner_quotes.csv", 5, "102", {"SJR": 1.05, "H index": 61}),
        (
            "formats/made_up_jcr_export.csv",
            7,
            "0000-0027",
            {"Total Citations": 5102, "JIF": 3.2, "label": "Beta Letters"},
        ),
        (
            "formats/made_up_university_table.csv",
            8,
            "North College",
            {"num_students": 20152, "international_students": 25},
        ),
    ],
)
def test_bibliometric_files_need_no_options(shared, run, file, rows, key, expected):
    version = run("stratify", file=shared / "data" / file, **QUICK)
    table = version.table("input").assign(stratum=version.table("strata")["stratum"])
    assert len(table) == rows and table[table["id"] == key].iloc[0][list(expected)].to_dict() == expected
    assert not {"rank", "world_rank", "year", "strata(s)"} & {
        name.lower() for name in version.table("weights")["criterion"]
    }


def test_readings_that_no_criterion_shows(shared):
    jcr = stratcore.read_table(shared / "data/formats/made_up_jcr_export.csv").set_index("Journal name")
    assert jcr.loc["Beta Letters", "% of OA Gold"] == 8.25 and 0 < jcr.loc["Theta Bulletin", "2022 JIF"] < 0.1
    assert (
        stratcore.read_table(shared / "data/formats/made_up_scimago_inner_quotes.csv").loc["102", "Publisher"]
        == 'Institute "North" of the Academy'
    )
    matrix = read_matrix(str(shared / "data/formats/qiime_moving_pictures_dm.tsv"), ReadOptions())
    assert matrix.values.shape == (33, 33) and matrix.values[0, 1] == pytest.approx(0.53903703)


@pytest.mark.parametrize(("name", "cases"), [("spider", 28), ("mite", 70), ("dune", 20), ("doubs", 30)])
def test_ecological_tables_give_the_librarys_tree(shared, plain, run, name, cases):
    files = f"ecology/{name}_species.csv", f"ecology/{name}_env.csv"
    version = run("tree", response=shared / "data" / files[0], predictors=shared / "data" / files[1])
    tree = stratcore.grow_tree(stratcore.dissimilarity(plain(files[0])), plain(files[1]))
    assert version.table("leaves")["leaf"].tolist() == tree.leaves.tolist() and len(tree.leaves) == cases
    assert version.table("curve")["held_out_error"].tolist() == pytest.approx(tree.curve["held_out_error"].tolist())
    assert (name == "doubs") == version.table("notes")["note"].str.contains("Empty samples: '8'").any()


def test_mvad_from_its_one_file(shared, run):
    covariates = ["male", "catholic", "Grammar", "funemp", "gcse5eq", "fmpr", "livboth"]
    version = run(
        "tree",
        response=shared / "data/sequences/mvad.csv",
        metric="om",
        use=covariates,
        weight="weight",
        min_leaf=30,
        max_depth=3,
        prune="none",
        repeats=1,
    )
    assert len(version.manifest["columns"]["response"]) == 72 and version.table("nodes")["r2"].sum() == pytest.approx(
        0.2539360406654
    )


def test_microbiome_files(shared, run):
    folder = shared / "data/formats"
    version = run(
        "tree", response=folder / "biom_feature_table.tsv", predictors=folder / "qiime2_sample_metadata.tsv", repeats=1
    )
    counts = version.table("response").iloc[:, 4:]
    assert counts.shape == (34, 770) and counts.to_numpy().sum() == 153_807
    version = run(
        "tree",
        distances=folder / "qiime_moving_pictures_dm.tsv",
        predictors=folder / "qiime_moving_pictures_mf.tsv",
        repeats=1,
    )
    assert version.table("leaves").dropna(subset="reason")[["id", "reason"]].to_numpy().tolist() == [
        ["L3S242", "no response"]
    ]
    assert not {"BarcodeSequence", "Description"} & set(version.table("importance")["predictor"])


def test_files_that_come_without_predictors(shared, run, tmp_path):
    def grown(ids, name, role="response", **options):
        pd.DataFrame({"id": ids, "x": np.arange(len(ids)) / 2}).to_csv(tmp_path / "x.csv", index=False)
        return run(
            "tree",
            **{role: shared / "data/formats" / name},
            predictors=tmp_path / "x.csv",
            min_leaf=2,
            max_depth=2,
            repeats=1,
            **options,
        )

    assert grown(["FT", "YLN", "LJ", "WJ", "YYH", "PL", "GY"], "r_write_table_hp_abund.txt").table("response").iloc[
        :, 4:
    ].shape == (7, 187)
    mice = [line.split()[0] for line in (shared / "data/formats/mothur_mice_lt.dist").read_text().splitlines()[1:]]
    assert grown(mice, "mothur_mice_lt.dist", "distances").table("distances")["values"][1][0] == 0.392162
    countries = pd.read_csv(shared / "data/formats/sequences_co2_deciles_wide.csv")["country"]
    version = grown(countries, "sequences_co2_deciles_wide.csv", metric="om")
    states = version.table("response").iloc[:, 4:]
    assert states.shape == (194, 223) and states.isna().to_numpy().sum() == 7
    assert [state.split()[0] for state in version.table("leaf_profiles")["state"].unique()] == [
        *(f"D{k}" for k in range(1, 11)),
        "(gap)",
    ]


@pytest.mark.parametrize(
    ("file", "objects", "criteria", "asks"),
    [
        ("formats/qs_2025.csv", 1503, 9, False),
        ("formats/the_2026.csv", 3118, 5, False),
        ("formats/scopus_source_results.xlsx", 1000, 3, False),
        ("bibliometric/norwegian_register_2022.csv.gz", 29_112, 1, True),
    ],
)
def test_other_lists_are_read_and_valid(shared, file, objects, criteria, asks):
    found = read("stratify", file=shared / "data" / file)
    enforce(criteria_rules(ingested_criteria(found.ingested), "auto", found.job.least_strata))
    assert found.frame("criteria").shape == (objects, criteria) and bool(found.question) == asks
    assert len(stratcore.read_table(shared / "data" / file)) == objects


@pytest.mark.parametrize(
    ("file", "predictors", "shape", "asks"),
    [
        ("formats/two_sheets_lalashan.xlsx", "", (18, 91), False),
        ("formats/braun_blanquet_fujiwara.csv", range(2708, 2764), (56, 281), False),
        ("formats/metaphlan3_merged.txt", [f"S{k}" for k in range(1, 11)], (10, 171), False),
        ("ecology/nanjenshan_species.txt", "ecology/nanjenshan_env.txt", (300, 89), False),
        ("ecology/portal_surveys.csv", "ecology/portal_plots.csv", (622, 48), True),
        ("sequences/mvad.csv", "", (712, 72), True),
    ],
)
def test_other_responses_are_read_and_valid(shared, tmp_path, file, predictors, shape, asks):
    if isinstance(predictors, str):
        path = predictors and shared / "data" / predictors
    else:
        pd.DataFrame({"id": predictors, "x": np.arange(len(predictors)) / 2}).to_csv(
            path := tmp_path / "x", index=False
        )
    metric = "om" if "mvad" in file else "braycurtis"
    found = read("tree", response=shared / "data" / file, predictors=path, metric=metric)
    for rules in ingested_rules(found.ingested, MeasureOptions(metric=metric)).values():
        enforce(rules)
    assert found.frame("response").shape == shape and bool(found.question) == asks
    if "portal" in file:
        rows = pd.read_csv(shared / "data" / file, keep_default_na=False).query("species_id != ''")
        counts = pd.crosstab(rows["plot_id"].astype(str) + "|" + rows["year"].astype(str), rows["species_id"])
        assert (found.frame("response").loc[counts.index] == counts).all(axis=None)
        assert found.columns["block"] == ["plot_id"]
    if "metaphlan" in file:
        assert np.allclose(found.frame("response").sum(axis=1), 100, atol=0.01)
