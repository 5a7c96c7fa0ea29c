"""The workbook, and one object's page."""

import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import ROOT, command, require
from test_committee import PILLARS, decisions, table

import stratcore
import stratcore.flows
from stratcore import InputError
from stratcore.flows.jobs import StratifyJob
from stratcore.store.versions import History

TITLES = ["=1+1", "+SUM(1,2)", "@cell", "<r><t>x</t></r>", "http://a.example/b", "_x0041_", "1/2", "TRUE", "Économie"]
AREAS = ["a/b: [the first], with a very long name 1", "a/b: [the first], with a very long name 2", "list"]


@pytest.fixture(scope="module")
def office(tmp_path_factory, prefect_server):
    """Two years, with titles and areas that spreadsheets mistake."""
    folder, random = tmp_path_factory.mktemp("office"), np.random.default_rng(0)
    rows = table(gaps=0.03).assign(title=TITLES + [f"Journal {k}" for k in range(9, 60)], issn=np.arange(60) + 99990000)
    rows = rows.set_axis([f"{k:03d}" for k in range(60)]).rename_axis("id")
    decisions(("002", 1, "=2+2"), ("030", "excluded", "fraud")).to_csv(folder / "o.csv", index=False)
    rules = {"by": "area", "criteria": list("abc"), "shares": "20,30,50", "margin": 0.1, "missing": "present"}
    for _ in range(2):
        rows[["a", "b", "c"]] = (rows[["a", "b", "c"]] * random.lognormal(0, 0.4, (60, 3))).round(3)
        pd.concat(rows[15 * k : 15 * k + 30].assign(area=area) for k, area in enumerate(AREAS)).to_csv(folder / "t.csv")
        files = {"overrides": folder / "o.csv", "export": folder / "list.xlsx", "store": folder / "store"}
        stratcore.flows.stratify(folder / "t.csv", bootstrap=0, sensitivity=False, **rules, **files)
    return folder


def test_libreoffice_shows_the_stored_values_and_no_formula(office):
    require(shutil.which("soffice"), "LibreOffice")
    every_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,-1"
    profile = f"-env:UserInstallation={(office / 'profile').as_uri()}"
    words = ["soffice", profile, "--headless", "--convert-to", every_sheet, "--outdir", "seen", "list.xlsx"]
    subprocess.run(words, cwd=office, check=True, capture_output=True, timeout=120)
    book, version = openpyxl.load_workbook(office / "list.xlsx"), stratcore.open_version(office / "store/t")

    def seen(name):
        return (
            pd.read_csv(office / f"seen/list-{name}.csv", dtype={"ID": str, "Title": str}).set_index("ID").sort_index()
        )

    objects, strata = version.table("objects").set_index("id"), version.table("strata").set_index("id")
    assert seen("List")["Title"].to_dict() == objects["label"].to_dict() and set(TITLES) < set(seen("List")["Title"])
    assert seen("List")["Stratum"].astype("Int64").equals(objects["stratum"])
    before = stratcore.open_version(office / "store/t/v0001").table("objects").set_index("id")["stratum"]
    assert seen("List")["Previous stratum"].astype("Int64").equals(before)
    assert seen("Changes").index.tolist() == objects.index[before.fillna(0) != objects["stratum"].fillna(0)].tolist()
    for area, name in zip(AREAS, book.sheetnames[-3:], strict=True):
        own, read = strata[strata["group"] == area], version.table("input").query("group == @area")
        assert np.allclose(seen(name)[["Score", "Rank"]], own[["score", "rank"]].astype(float), 1e-12, equal_nan=True)
        assert np.allclose(seen(name)[list("abc")], read[list("abc")], 1e-12, equal_nan=True)
    assert "=2+2" in seen("Overrides")["Reason"].tolist()
    for sheet in book:
        assert sheet.freeze_panes == "A2" and (sheet.auto_filter.ref or sheet.title == "Method")
        assert {cell.data_type for row in sheet.iter_rows() for cell in row} <= {"s", "n"}


def test_the_commands(office):
    assert not command("export", "t", "--to", "out/c.csv", "--sheet", "changes", "--since", "v1", cwd=office).returncode
    changes = pd.read_csv(office / "out/c.csv", dtype=str)
    assert set(changes["ID"]) == set(stratcore.open_version(office / "store/t").table("object_changes")["id"])
    assert "'=1+1" in pd.read_csv(stratcore.export(office / "store/t", office / "out/l.csv"))["Title"].tolist()
    page = command("explain", "t", "9999-0008", "--to", "out/p.html", cwd=office).stdout
    assert page.startswith("Économie in t, v0002") and "Économie" in (office / "out/p.html").read_text()


@pytest.mark.parametrize(
    ("target", "message"), [("t.csv", "inputs"), ("store/t/latest/x.csv", "never changes"), ("x.xls", "ends in")]
)
def test_an_export_replaces_no_input_and_no_version(office, target, message):
    with pytest.raises(InputError, match=message):
        stratcore.export(office / "store/t", office / target)
    with pytest.raises(InputError, match=message):
        StratifyJob.runnable({"file": office / "*.csv", "export": office / target})


def test_an_export_replaces_only_an_untouched_one(office, tmp_path):
    for name in ("a.xlsx", "a.xlsx", "a.csv", "a.csv"):
        stratcore.export(office / "store/t", tmp_path / name)
    (book := openpyxl.load_workbook(tmp_path / "a.xlsx")).properties.lastModifiedBy = "the office"
    book.save(tmp_path / "a.xlsx"), shutil.copy(office / "t.csv", tmp_path / "a.csv")
    for name in ("a.xlsx", "a.csv"):
        with pytest.raises(InputError, match="has been edited"):
            stratcore.export(office / "store/t", tmp_path / name)


def test_a_held_version_is_not_exported(run, cities, tmp_path):
    for rows in (cities, cities[:5]):
        rows.to_csv(tmp_path / "t.csv")
        version = run("stratify", file=tmp_path / "t.csv", export=tmp_path / "out/list.csv", bootstrap=0)
    assert version.manifest["held"] and len(pd.read_csv(tmp_path / "out/list.csv")) == 10


def test_a_move_has_the_cause_that_the_old_model_shows(office):
    new = stratcore.open_version(office / "store/t")
    moves = new.table("changes").query("change in ('rose', 'fell')").groupby("cause").head(2)
    assert len(moves) > 1
    for move in moves.itertuples():
        page = stratcore.explain(new, move.id, move.group)
        assert page.history["stratum"].tolist() == [move.previous_stratum, move.stratum]
        said = {
            "data": "from its own data:",
            "refit": "came from the refit",
            "both": "partly",
            "margin": "passed the margin",
        }
        assert said[move.cause] in " ".join(repr(page).split())


@pytest.mark.parametrize(
    "options",
    [
        {"minimize": "b", "missing": "worst"},
        {"normalize": "rank", "shares": "20,30,50"},
        {"method": "borda"},
        {"method": "pca", "normalize": "log"},
        {"pillars": PILLARS, "missing": "present", "strata": 4},
    ],
)
def test_each_edge_suffices_and_a_little_less_does_not(options):
    rows = table(gaps=0.05).assign(c=lambda own: (10 * own["c"]).round())
    fit, tried = stratcore.stratify(rows, **options), 0
    for name in [*rows.dropna().index[:2], *fit.strata[rows.isna().any(axis=1)].dropna().index[:1]]:
        for edge in fit.explain(name).edges.dropna(subset="value").itertuples():
            step = (1 if edge.criterion == "c" else edge.value / 500) * (
                -1 if edge.criterion == options.get("minimize") else 1
            )
            trials = rows.loc[[name] * 2].assign(**{edge.criterion: [edge.value, edge.value - step]})
            enough, short = fit.assign(trials.reset_index(drop=True))["stratum"]
            assert enough <= edge.stratum < short
            tried += 1
    assert tried > 4


def test_an_object_is_found_by_any_name_or_the_choice_is_shown(office):
    for name in ("008", "economie", "99990008", " ISSN 9999-0008"):
        assert stratcore.explain(office / "store/t", name).places["id"].tolist() == ["008"]
    with pytest.raises(InputError, match="hold those words: 'Journal 9'"):
        stratcore.explain(office / "store/t", "journal")
    assert "Excluded by an override: fraud" in repr(stratcore.explain(office / "store/t", "030"))


@pytest.mark.parametrize("store", sorted((ROOT / "tests/stores").iterdir()), ids=lambda path: path.name)
def test_every_released_format_is_exported_and_explained(store, tmp_path):
    for name, stored, column in [("cities", "strata", "stratum"), ("mite", "leaves", "leaf")]:
        version = History(store, name).latest()
        first = pd.read_excel(stratcore.export(version, tmp_path / "x.xlsx"), dtype={"ID": str}, engine="calamine")
        assert (
            first.set_index("ID")[column.capitalize()].to_dict()
            == version.table(stored).set_index("id")[column].to_dict()
        )
    assert stratcore.explain(store / "cities", "Moscow").history["version"].tolist() == [1, 2]


def test_an_object_that_has_left_is_explained_as_it_last_stood(run, cities, tmp_path):
    for rows in (cities, cities.drop("Moscow")):
        rows.to_csv(tmp_path / "t.csv")
        version = run("stratify", file=tmp_path / "t.csv", bootstrap=0)
    assert repr(stratcore.explain(version, "moscow")).startswith("Moscow in t, v0001\nIt is not in the input of v0002")
    assert version.table("changes").set_index("id")["reason"].dropna().to_dict() == {"Moscow": "not in the input"}


def test_every_result_of_the_library_is_exported(mite, cities, tmp_path):
    d = stratcore.dissimilarity(mite[0])
    for result, rows in [
        (stratcore.grow_tree(d, mite[1], leaves=3), 70),
        (stratcore.grow_forest(d, mite[1], trees=20), 70),
        (stratcore.compare_methods(cities, methods=["borda", "equal"]), 20),
        (stratcore.stratify(cities), 10),
    ]:
        sheets = pd.read_excel(result.export(tmp_path / "x.xlsx"), None, engine="calamine")
        assert len(next(iter(sheets.values()))) == rows and "Method" in sheets
