import re
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from conftest import ROOT, command
from web import reply, web_server

import stratcore
from stratcore import InputError, flows
from stratcore.flows import cli
from stratcore.flows.serving.job_files import read_job_file
from stratcore.results.changes import differing_tables
from stratcore.results.kind import KINDS
from stratcore.results.schemas import NOTES, VALIDATION
from stratcore.store.versions import History

CITIES = ROOT / "data/cities.csv"
MITE = {"response": ROOT / "data/mite_species.csv", "predictors": ROOT / "data/mite_environment.csv", "repeats": 1}
QUICK = {"bootstrap": 0, "sensitivity": False}


def test_the_command_keeps_its_history_and_stays_on_the_machine(tmp_path):
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    # Loaded by the command and by its server: records every address that either looks up or connects to.
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\ndef note(event, args):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'):\n"
        f"        with open({str(tmp_path / 'hosts')!r}, 'a') as log:\n"
        "            print(args[1][0] if event == 'socket.connect' else args[0], file=log)\n"
        "sys.addaudithook(note)\n"
    )
    env = {"STRATCORE_HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    done = command("stratify", CITIES, "--normalize", "none", "--method", "linstrat", cwd=tmp_path, env=env)
    assert (
        (done.returncode, re.sub(r"(?m)^\d+ s  .*\n", "", done.stderr)) == (0, "")  # a slow run logs its steps
        and "3 strata of 5, 2 and 3" in done.stdout
        and "store/cities/v0001" in done.stdout
    )
    assert {host.strip("b'") for host in (tmp_path / "hosts").read_text().split()} == {"127.0.0.1"}

    (tmp_path / "cities.csv").write_text(CITIES.read_text() + "Tokyo,0.5,0.5\n")
    refused = command("stratify", "cities.csv", cwd=tmp_path, env=env)
    assert refused.returncode == 1 and "column 'city', row 4" in refused.stderr and "Traceback" not in refused.stderr
    database = sqlite3.connect(tmp_path / "home/prefect.db")
    steps = [
        "ingest",
        "validate",
        "normalize",
        "choose method",
        "stratify",
        "decide",
        "evidence",
        "bootstrap",
        "sensitivity",
    ]
    steps += ["evaluate", "publish", "ingest"]
    assert database.execute("select name, state_type from task_run order by start_time").fetchall() == [
        *((name, "COMPLETED") for name in steps),
        ("validate", "FAILED"),
    ]
    assert (tmp_path / "home/password").stat().st_mode & 0o077 == 0


def test_a_version_has_its_declared_tables_and_the_librarys_numbers(run, cities, tmp_path):
    table = cities.rename(columns={"food": "id"}).mask(lambda t: t == 0.744)
    table.to_csv(tmp_path / "t.csv")
    version, fit = (
        run(
            "stratify",
            file=tmp_path / "t.csv",
            id="city",
            criteria=["housing", "ID"],
            minimize=["Housing"],
            bootstrap=25,
        ),
        stratcore.stratify(table, minimize="housing"),
    )
    strata = version.table("strata").set_index("id")
    assert strata["stratum"].equals(fit.strata) and strata["reason"].dropna().to_dict() == {"Moscow": "missing 'id'"}
    assert version.table("weights")[["low", "high"]].to_numpy().tolist() == fit.bootstrap(25)[0].to_numpy().tolist()
    for schema in (VALIDATION, NOTES, *KINDS["stratify"].tables, *KINDS["stratify"].change_tables):
        assert pq.read_schema(version.path / f"{schema.name}.parquet") == schema.arrow
    manifest = version.manifest
    assert manifest["inputs"][0]["separator"] == "," and manifest["prefect"]["flow_run_id"] and not version.faults()


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (("London", "Moscow"), {}, r"t.csv, column 'city', row 2: the ID 'Moscow' is also in row 3\. Remove one"),
        (("London", ""), {}, "row 3: the ID is missing"),
        (("0.7812", "inf"), {}, "column 'food', row 3.*inf is not a usable"),
        (("0.7812", "-2"), {"normalize": "log"}, "column 'food', row 3.*no log"),
        (("", ""), {"strata": 11}, "11 strata need 11"),
        (("", ""), {"min_rows": 11}, "has 10 rows"),
        (("", ""), {"max_value": {"food": 0.9}}, "column 'food', row 5 .*: 1 is above"),
        (("", ""), {"min_value": {"housing": 0.3}}, "column 'housing', row 10"),
        (("", ""), {"allowed": {"city": ["Moscow"]}}, "row 3 .*: 'London' is not among"),
        (("0.7812", ""), {"max_missing": {"food": 0.05}}, "10.0% of the column is missing"),
    ],
)
def test_a_failed_validation_publishes_nothing(run, tmp_path, edit, options, message):
    history = History(tmp_path / "store", "cities")
    shutil.copytree(ROOT / "tests/stores/format-1/cities", history.path, symlinks=True)
    (tmp_path / "t.csv").write_text(CITIES.read_text().replace(*edit))
    with pytest.raises(InputError, match=message):
        run("stratify", file=tmp_path / "t.csv", name="cities", **options)
    assert history.numbers() == [1, 2] and history.latest().number == 2 and not list(history.path.glob(".draft*"))
    assert not pd.read_parquet(history.path / "rejected/validation.parquet")["success"].all()


@pytest.mark.parametrize(
    ("role", "text", "message"),
    [
        ("response", "id,u,v\na,1,2\nb,1,-2\nc,1,2", "column 'v', row 3.*negative abundance"),
        ("response", "id,u,v\na,1,2\nb,,2\nc,1,2", "column 'u', row 3.*--blanks zero"),
        ("distances", "id,a,b,c\na,0,1,2\nb,1,0,3\nc,2,4,0", "column 'c', row 3.*symmetric"),
        ("distances", "id,a,b,c\na,0,1,2\nb,1,1,3\nc,2,3,0", "column 'b', row 3.*diagonal"),
    ],
)
def test_tree_inputs_are_validated(run, tmp_path, role, text, message):
    (tmp_path / "y.csv").write_text(text)
    (tmp_path / "x.csv").write_text("id,x\na,1\nb,2\nc,5")
    with pytest.raises(InputError, match=message):
        run("tree", **{role: tmp_path / "y.csv"}, predictors=tmp_path / "x.csv")


def test_only_changes_publish_and_drift_holds(prefect_server, tmp_path):
    file, history = tmp_path / "t.csv", History(tmp_path, "t")

    def status(text, **options):
        file.write_text(text)
        return flows.stratify(file, store=tmp_path, max_drift=0.15, **QUICK, **options).status

    text = CITIES.read_text()
    assert [status(text), status(text), status(text + "\n"), status(text + "\n", seed=1)] == [
        "published",
        "unchanged",
        "published",
        "published",
    ]
    assert status(text.replace("London", "Leeds")) == "held" and history.latest().number == 3
    assert (
        "v0004" in command("versions", "t", "--store", tmp_path, "--promote", "v0004", cwd=tmp_path).stdout
        and history.latest().number == 4
    )
    assert "1 arrived and 1 left" in command("diff", "t", "1", "latest", "--store", tmp_path, cwd=tmp_path).stdout
    assert flows.tree(**MITE, store=tmp_path, name="t").status == "held" and history.latest().number == 4


def test_four_years_at_one_path_agree_with_a_plain_join(shared, run, tmp_path):
    previous = None
    for number, path in enumerate(
        sorted((shared / "data/bibliometric/scimago").glob("*Computer Science.csv")), start=1
    ):
        shutil.copyfile(path, tmp_path / "export.csv")
        version = run("stratify", file=tmp_path / "export.csv", **QUICK)
        table = pd.read_csv(path, sep=";", dtype={"Sourceid": str}, index_col="Sourceid")[
            ["SJR", "H index", "Cites / Doc. (2years)"]
        ].dropna()
        fit = stratcore.stratify(table)
        assert version.number == number
        cut_short = previous is not None and (~previous.strata.index.isin(table.index)).mean() > 1 / 3
        assert version.manifest["held"] == cut_short
        History(version.path.parents[1], version.path.parent.name).promote(number)
        if previous:
            both = pd.DataFrame(
                {"old": previous.strata, "new": fit.strata, "unrefitted": previous.assign(table)["stratum"]}
            ).astype(float)
            expected = {
                "rose": both["new"] < both["old"],
                "fell": both["new"] > both["old"],
                "arrived": both["old"].isna(),
                "left": both["new"].isna(),
            }
            changes = version.table("changes").set_index("id")
            assert changes["change"].to_dict() == {
                key: change for change, rows in expected.items() for key in both.index[rows]
            }
            moved = both.dropna().query("old != new")
            assert changes["by_data"][moved.index].tolist() == (moved["old"] - moved["unrefitted"]).tolist()
            assert changes["by_refit"][moved.index].tolist() == (moved["unrefitted"] - moved["new"]).tolist()
            assert version.table("drift")["distance"][0] == pytest.approx(
                stratcore.kemeny_snell(previous.strata, fit.strata)
            )
            assert version.table("weight_changes").set_index("criterion")["shift"].to_dict() == pytest.approx(
                (fit.weights - previous.weights).to_dict()
            )
        previous = fit
    assert version.number == 4


def test_tree_changes_rerun_and_assign(run, tmp_path):
    from sklearn.metrics import adjusted_rand_score

    first, second = (
        run("tree", **MITE, name="m", leaves=2),
        run("tree", **MITE, name="m", leaves=5, permanova=["shrub"], ordered={"Shrub": "None,Few,Many"}),
    )
    leaves = [version.table("leaves")["leaf"] for version in (first, second)]
    assert second.table("drift")["agreement"][0] == pytest.approx(adjusted_rand_score(*leaves))
    assert set(second.table("leaf_changes")["cause"]) == {"refit"} and "added" in set(
        second.table("rule_changes")["change"]
    )
    assert second.table("permanova")["p"].tolist() == [0.001]
    again = run("tree", **{"rerun": second.path, "leaves": 5, "repeats": 1}, name="again")
    assert differing_tables(second, again) == [] and "leaves" in differing_tables(first, again)
    assert run("assign", file=MITE["predictors"], model="m").table("assignments")["leaf"].equals(leaves[1])


@pytest.mark.parametrize(
    "options",
    [{"normalize": "rank"}, {"method": "ramanathan"}, {"method": "mixture", "strata": "auto", "max_strata": 3}],
)
def test_groups_and_assignment_from_the_store(run, tmp_path, options):
    table = (
        stratcore.generate_strata(82, 2)[0]
        .assign(area=["a"] * 40 + ["b"] * 40 + ["tiny", None])
        .rename(lambda k: f"j{k}")
    )
    table.to_csv(tmp_path / "t.csv")
    table[::-3].rename(columns=str.upper).to_csv(tmp_path / "new.csv")
    version = run("stratify", file=tmp_path / "t.csv", by="area", bootstrap=5, **options)
    strata = version.table("strata").set_index("id")
    assert (
        strata["stratum"].equals(stratcore.stratify(table, by="area", **options).strata)
        and strata["reason"].notna().sum() == 2
    )
    placed = run("assign", file=tmp_path / "new.csv", model="t/v0001").table("assignments").set_index("id")
    pd.testing.assert_frame_equal(placed[["stratum", "score"]], strata.loc[placed.index, ["stratum", "score"]])


def test_compare_and_experiment(run, cities):
    found = run("compare", file=CITIES).table("method_strata").pivot(index="id", columns="method", values="stratum")
    pd.testing.assert_frame_equal(found, stratcore.compare_methods(cities).strata, check_like=True, check_names=False)
    assert run("compare", **MITE, folds=3).table("baselines")["best"].sum() == 4
    options = {"vary": ["thickness"], "methods": ["linstrat", "borda"], "draws": 3}
    version = run("experiment", **options)
    assert version.table("draws")["accuracy"].tolist() == stratcore.run_experiment(**options).draws["accuracy"].tolist()
    accuracy = version.table("accuracy").query("method == 'linstrat'")["accuracy"]
    assert accuracy.iloc[0] == 1 and np.all(np.diff(accuracy) <= 0)


def test_a_passing_failure_is_retried_and_bad_data_is_not(run):
    answers = [(b"", 503), (CITIES.read_bytes(), 200), (b"id,x\na,1\nb,oops\nc,2", 200)]
    with web_server(lambda request: reply(request, *answers.pop(0))) as site:
        assert run("stratify", file=f"http://{site.address}/t.csv", **QUICK).number == 1
        with pytest.raises(InputError, match="oops"):
            run("stratify", file=f"http://{site.address}/t.csv")
    assert len(site.requests) == 3


@pytest.mark.parametrize("name", ["../out", "a/b", "..", ".hidden", "/tmp/x", "a\\b", "x\ny"])
def test_a_name_cannot_leave_the_store(name):
    with pytest.raises(InputError, match="cannot be a folder"):
        flows.stratify(CITIES, name=name)


def test_mistakes_in_a_job_file_are_named_by_job_and_key(tmp_path):
    jobs = [
        'name="a"\nflow="stratify"\nfile="f"\nstrta=3',
        'name="b"\nflow="tree"\nresponse="f"\ncron="daily"',
        'name="c"\nflow="tre"',
        'name="d"\nflow="experiment"\ntimezone="Mars"',
        'flow="tree"',
    ]
    (tmp_path / "jobs.toml").write_text("".join(f"[[job]]\n{job}\n" for job in jobs))
    with pytest.raises(InputError) as error:
        read_job_file(tmp_path / "jobs.toml")
    for part in (
        "job 'a': strta",
        "Did you mean 'strata'",
        "job 'b': cron",
        "job 'c': flow",
        "job 'd': timezone",
        "job 5: name",
    ):
        assert part in str(error.value)


def test_the_order_of_grades_survives_the_store(run, tmp_path):
    rows = [f"{k},{y},{grade}" for k, (y, grade) in enumerate([(9, "high"), (0, "low"), (8, "mid")] * 6)]
    (tmp_path / "t.csv").write_text("\n".join(["id,y,grade", *rows]))
    options = {"columns": "y", "metric": "euclidean", "ordered": {"grade": "none,low,mid,high"}, "leaves": 2}
    version = run("tree", response=tmp_path / "t.csv", **options)
    assert version.table("nodes")["rule"].tolist() == ["all cases", "grade ≤ low", "grade > low"]
    assert version.table("predictors")["grade"].cat.categories.tolist() == ["none", "low", "mid", "high"]


def test_a_manifest_holds_only_the_options_that_took_effect(run, cities, tmp_path):
    stratcore.dissimilarity(cities).to_frame().to_csv(tmp_path / "d.csv")
    options = run("tree", distances=tmp_path / "d.csv", predictors=CITIES, leaves=2).manifest["options"]
    assert options["leaves"] == 2 and not {"metric", "transform", "prune", "alpha", "layout"} & set(options)
    with pytest.raises(InputError, match=r"sheet: .*no effect"):
        run("stratify", file=CITIES, sheet="2020")


def test_a_rerun_records_the_input_that_it_used(run, tmp_path):
    shutil.copy(ROOT / "data/economics_journals.csv", tmp_path / "t.csv")
    first = run("stratify", file=tmp_path / "t.csv", criteria=["citations", "pages"], **QUICK)
    (tmp_path / "t.csv").unlink()
    with pytest.raises(InputError, match="criteria: a rerun takes its input as it was stored"):
        run("stratify", rerun=first.path, criteria=["price"])
    again = run("stratify", rerun=first.path, **QUICK)
    assert again.manifest["options"] == first.manifest["options"] | {"rerun": str(first.path)}
    assert differing_tables(first, again) == [] and again.manifest["name"] != first.manifest["name"]


def test_a_version_stored_with_an_idle_option_still_reruns(run, tmp_path):
    shutil.copytree(ROOT / "tests/stores/format-1/mite", tmp_path / "store/mite", symlinks=True)
    path = tmp_path / "store/mite/v0001/manifest.json"
    path.write_text(path.read_text().replace('"window": 0', '"window": 3').replace('"1se"', '"none"'))
    cli._rerun(str(path.parent), "", "")
    old, new = (stratcore.open_version(tmp_path / "store" / name) for name in ("mite", "mite-rerun"))
    assert not {"window", "prune"} & set(new.manifest["options"])
    pd.testing.assert_frame_equal(old.table("nodes"), new.table("nodes"))


def test_a_flow_runs_inside_the_users_own(prefect_server, tmp_path):
    from prefect import flow, get_client

    own = flow(name="own")(lambda: flows.stratify(CITIES, store=tmp_path, **QUICK))
    run_id = stratcore.open_version(own().path).manifest["prefect"]["flow_run_id"]
    assert get_client(sync_client=True).read_flow_run(run_id).parent_task_run_id
