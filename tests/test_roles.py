"""A column that measures nothing never changes a result unseen, and a clean table is not questioned."""

import re

import numpy as np
import pandas as pd
import pytest
from asking import commands_in, job_of, read
from conftest import command
from hypothesis import given, settings
from hypothesis import strategies as st

import stratcore

NAMES = {
    "rank": ["Rank", "world_rank", "Position", "Rang", "pos", "Platzierung", "2024", "classement"],
    "total": ["Total", "Overall Score", "sum", "Gesamt", "score", "index", "all", "puntuación"],
    "coordinate": ["Latitude", "lon", "decimalLongitude", "x", "Y", "utm_e", "Breite", "gps1"],
    "year": ["Year", "yr", "Time", "Jahr", "survey", "edition", "when", "FY"],
    "row number": ["X", "", "n", "No.", "Unnamed: 0", "...1", "order", "seq"],
}
MEANINGLESS = ["V7", "col", "q"]


def indicators(random, n):
    kinds = [
        lambda: random.lognormal(5, 1.5, n).round(),
        lambda: random.uniform(10, 100, n).round(1),
        lambda: random.gamma(2, 2, n).round(3),
        lambda: random.poisson(30, n) * 1.0,
        lambda: random.normal(size=n).round(2),
    ]
    names = random.permutation(["cites", "teaching", "impact", "staff", "patents", "growth"])[: random.integers(2, 7)]
    return pd.DataFrame({name: kinds[random.integers(len(kinds))]() for name in names})


def community(random, n):
    width = random.integers(4, 30)
    counts = random.poisson(random.lognormal(0.5, 1.2, width) * random.gamma(1, 1, (n, width)))
    counts[:, 0] += 1
    forms = [counts, counts / counts.sum(axis=1, keepdims=True), counts * random.uniform(0.5, 2, counts.shape)]
    return pd.DataFrame(forms[random.integers(3)].round(4)).add_prefix("sp")


def intruder(random, kind, table):
    n, sums = len(table), table.sum(axis=1)
    forms = {
        "rank": [
            lambda: sums.add(random.random(n) * 1e-3).rank(ascending=False),
            lambda: pd.Series(random.integers(3 * n, size=n)).rank(method=random.choice(["min", "average", "max"])),
            lambda: np.minimum(random.permutation(n) + 1, max(8, n // 2)),
        ],
        "total": [lambda: sums.round(4), lambda: table.mean(axis=1).round(4)],
        "coordinate": [
            lambda: random.uniform(47, 52, n).round(random.integers(4, 7)),
            lambda: random.uniform(5_200_000, 5_500_000, n).round(),
        ],
        "year": [lambda: random.integers(1995, 2025, n), lambda: np.full(n, 2021)],
        "row number": [lambda: np.arange(n) + random.choice([0, 1, 101]), lambda: np.arange(n, 0, -1)],
    }[kind]
    return np.asarray(forms[random.integers(len(forms))]())


def reading(table, folder, is_community):
    table.to_csv(folder / "t.csv", index=False)
    if not is_community:
        return (found := read("stratify", file=folder / "t.csv")), found.frame("criteria")
    pd.DataFrame({"site": table["site"], "habitat": np.arange(len(table)) % 2}).to_csv(folder / "x.csv", index=False)
    return (found := read("tree", response=folder / "t.csv", predictors=folder / "x.csv")), found.frame("response")


@settings(max_examples=120)
@given(st.integers(0, 10**6), st.sampled_from(list(NAMES)), st.booleans())
def test_an_added_column_gives_the_same_result_or_a_question(tmp_path, seed, kind, is_community):
    random = np.random.default_rng(seed)
    table = (community if is_community else indicators)(random, n := random.choice([12, 30, 150]))
    added, name = intruder(random, kind, table), random.choice(NAMES[kind] + MEANINGLESS)
    table.insert(0, "site" if is_community else "name", [f"s{k}" for k in range(n)])
    clean, expected = reading(table, tmp_path, is_community)
    assert clean.question or expected.shape == (n, table.shape[1] - 1)
    table.insert(random.integers(table.shape[1] + 1), name, added)
    found, values = reading(table, tmp_path, is_community)
    assert found.question or values.equals(expected)


@pytest.mark.parametrize("is_community", [False, True])
def test_clean_tables_are_seldom_questioned(tmp_path, is_community):
    asked = 0
    for random in map(np.random.default_rng, range(100)):
        table = (community if is_community else indicators)(random, n := random.choice([6, 12, 30, 150]))
        table.insert(0, "site", [f"s{k}" for k in range(n)])
        asked += bool(reading(table, tmp_path, is_community)[0].question)
    assert asked <= 1


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text if isinstance(text, str) else text.to_csv(index=False))

    return write


def some_indicators(n=20):
    random = np.random.default_rng(1)
    return pd.DataFrame({"name": [f"u{k}" for k in range(n)], **{c: random.uniform(9, 99, n).round(1) for c in "abc"}})


def test_a_weighted_score_under_any_name_is_questioned(files):
    files(t=(table := some_indicators()).assign(z=(0.5 * table["a"] + 0.3 * table["b"] + 0.2 * table["c"]).round(1)))
    found = read("stratify", file="t.csv")
    assert "'z' is a weighted sum" in found.question and found.columns["criteria"] == list("abc")


def test_an_option_is_evidence(files):
    files(t=some_indicators().assign(z=np.random.default_rng(0).permutation(20) + 1))
    found = read("stratify", file="t.csv", minimize="z")
    assert not found.question and found.columns["criteria"] == list("abcz")


def test_the_first_command_settles_every_question(files):
    table = some_indicators().assign(volume=np.arange(20) % 7 + 30)
    table.loc[3, "name"], table.loc[[5, 6], "a"] = "World", -999
    files(t=table)
    found = read("stratify", file="t.csv", name="mine", strata=4)
    assert (found.job.exclude, found.job.na, found.job.name, found.job.strata) == (["World"], ["-999"], "mine", 4)
    assert found.frame("criteria").isna().sum().to_dict() == {"a": 2, "b": 0, "c": 0}


def test_a_row_that_sums_up_the_rest_is_questioned_under_any_name(files):
    table = some_indicators()
    table.loc[0, list("abc")] = table.loc[1:, list("abc")].sum()
    files(t=table)
    assert read("stratify", file="t.csv").job.exclude == ["u0"]
    assert "_excluded" not in read("stratify", 1, file="t.csv").ingested.tables["input"]


def test_world_bank_downloads(files):
    head = '"Data Source","World Development Indicators",\n\n"Last Updated Date","2026-10-07",\n\n'
    head += '"Country Name","Country Code","Indicator Name","Indicator Code","2023","2024","2025",\n'
    places = [("Aruba", "ABW"), ("Namibia", "NAM"), ("Peru", "PER"), ("Sub-Saharan Africa", "SSF"), ("Togo", "TGO")]
    rows = [
        f'"{name}","{code}","{what}","{what}.X","{k + j}","{10 * k + j}.5","",\n'
        for k, (name, code) in enumerate(places)
        for j, what in enumerate(["Articles", "Patents"])
    ]
    files(t=head + "".join(rows))
    found = read("stratify", file="t.csv")
    assert found.frame("criteria").loc["PER"].to_dict() == {"Articles 2024": 20.5, "Patents 2024": 21.5}
    assert found.ingested.tables["input"].dropna(subset="_excluded")["label"].tolist() == ["Sub-Saharan Africa"]


def test_an_exports_directions_reach_the_strata(files, run):
    places = np.arange(1, 31)
    columns = ["world_rank", "quality_of_education", "alumni_employment", "quality_of_faculty", "publications"]
    files(t=pd.DataFrame({"institution": [f"u{k}" for k in places], **dict.fromkeys(columns, places)}))
    version = run("stratify", file="t.csv", bootstrap=0, sensitivity=False)
    assert version.table("strata")["stratum"].iloc[[0, -1]].tolist() == [1, 3]
    line = "Read as 30 universities by 4 criteria (Education, Employability, Faculty, …), less being better on 4"
    assert line in (version.path / "report.html").read_text()


def test_ids_of_several_columns(files):
    cells = pd.DataFrame({"site": list("aaabbb"), "plot": [1, 2, 3] * 2})
    files(y=cells.assign(p=[0, 1, 2, 3, 4, 0], q=[5, 0, 0, 1, 1, 2]), x=cells.assign(ph=np.arange(6) / 2)[::-1])
    found = read("tree", response="y.csv", predictors="x.csv")
    assert not found.question and found.columns["response"] == ["p", "q"] and found.columns["predictors"] == ["ph"]
    assert found.frame("response").loc["b|1", "p"] == 3 and found.frame("predictors").loc["b|1", "ph"] == 1.5


def test_two_joins_that_disagree_are_questioned(files):
    files(y="X,p,q\n1,0,1\n2,3,0\n3,1,0\n4,0,5\n", x="X,plot,ph\n1,3,5.5\n2,1,6\n3,4,7\n4,2,6.5\n")
    assert "two ways" in read("tree", response="y.csv", predictors="x.csv").question


def test_a_species_is_not_taken_for_a_coordinate(files):
    files(y="id,Typh_lat,lon,Carex\na,0,0,1\nb,2.5,0,0\nc,0,3,2\nd,1.5,1,0\n", x="id,ph\na,5\nb,6\nc,7\nd,5\n")
    assert read("tree", response="y.csv", predictors="x.csv").columns["response"] == ["Typh_lat", "lon", "Carex"]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%b %d, %Y", "%Y/%m/%d %H:%M"]
)
def test_dates_are_ordered_however_written(files, form):
    dates = pd.Series(pd.date_range("2021-01-03", periods=12, freq="23D"))
    ids = [f"s{k}" for k in range(12)]
    files(y=pd.DataFrame({"id": ids, "p": [0] * 6 + [9] * 6, "q": [9] * 6 + [0] * 6}))
    files(x=(written := pd.DataFrame({"id": ids, "when": dates.dt.strftime(form)})))
    found = read("tree", response="y.csv", predictors="x.csv")
    assert found.frame("predictors")["when"].tolist() == dates.tolist()
    tree = stratcore.grow_tree(found.dissimilarity(), written.set_index("id"), prune="none")
    assert tree.rules.tolist() == ["when ≤ 2021-05-09", "when > 2021-05-09"]
    assert tree.assign(pd.DataFrame({"when": ["2021-05-01", "2022-01-01"]})).tolist() == [1, 2]


def test_a_date_whose_order_is_open_is_questioned(files):
    files(y="id,p,q\na,0,1\nb,2,0\nc,0,3\n", x="id,date\na,01/02/2021\nb,01/03/2021\nc,02/01/2021\n")
    firsts = [read("tree", k, response="y.csv", predictors="x.csv").frame("predictors")["date"]["a"] for k in (0, 1)]
    assert firsts == [pd.Timestamp("2021-02-01"), pd.Timestamp("2021-01-02")]


def test_spells_in_odd_dates_and_strings_with_lengths(files):
    spells = "id,start,end,state\n" + "".join(
        f"{name},2020-01-01,2020-02-{day},A\n{name},2020-02-{day},2020-04-10,B\n"
        for name, day in (("a", "01"), ("b", "15"), ("c", "20"))
    )
    files(y=spells, z='id,seq\na,"(A,1)-(B,3)"\nb,"(A,2)-(B,2)"\nc,"(A,2)-(B,2)"\n', x="id,ph\na,5\nb,6\nc,7\n")
    by_dates, by_lengths = (read("tree", response=f, predictors="x.csv", metric="om") for f in ("y.csv", "z.csv"))
    assert by_dates.job.step == "month"
    assert [list("ABBB"), list("AABB")] == by_dates.frame("response").to_numpy().tolist()[:2]
    assert np.array_equal(by_dates.frame("response"), by_lengths.frame("response"))


def test_inspect_shows_roles_and_a_command_that_runs(files, tmp_path):
    files(t=some_indicators().assign(Rank=np.arange(20) + 1, volume=np.arange(20) % 7 + 30))
    shown = command("inspect", "t.csv", cwd=tmp_path).stdout
    assert re.search(r"\nname +text +0 +ID ", shown) and "20 rows by 6 columns" in shown
    refused = command("stratify", "t.csv", cwd=tmp_path)
    assert refused.returncode == 1 and commands_in(refused.stderr)[0] == commands_in(shown)[-1]
    assert job_of(commands_in(shown)[-1]).criteria == list("abc") and not (tmp_path / "store").exists()


SITES = "id,ph\n" + "".join(f"s{k},{5 + k / 7:.2f}\n" for k in range(10))


def species(**more):
    counts = np.random.default_rng(0).poisson(1.2, (10, 4))
    return pd.DataFrame(counts, columns=list("pqrs")).assign(**more).rename(lambda k: f"s{k}").reset_index(names="id")


@pytest.mark.parametrize(
    ("table", "options", "asked"),
    [
        (
            "id,species,year\n" + "".join(f"s{k},{t},2020\n" for k in range(10) for t in "pq"),
            {},
            "'year' is the amount",
        ),
        (species(S=lambda t: (t > 0).sum(axis=1)), {}, "number of species"),
        (species(Litter=[0, 5] * 5), {}, "'Litter'"),
        (species(Latitude=np.arange(10) / 3 + 50.1), {"metric": "euclidean"}, "may be a coordinate"),
        ("id,age,state\n" + "".join(f"s{k},{t},{1 + k % 2}\n" for k in range(10) for t in (15, 16)), {}, "sequences"),
    ],
    ids=["year", "richness", "litter", "latitude", "states"],
)
def test_what_a_response_is_questioned_about(files, table, options, asked):
    files(y=table, x=SITES)
    assert asked in read("tree", response="y.csv", predictors="x.csv", **options).question


def test_taxa_of_mixed_levels_are_not_dropped_unasked(files):
    table = (
        species().set_index("id").T.add([40, 30, 9, 0], axis=0).assign(rank=["family", "family", "genus", "species"])
    )
    files(y=table.reset_index(names="taxon"), x=SITES)
    found = read("tree", 1, response="y.csv", predictors="x.csv")
    assert "may count other taxa again" in found.question and found.columns["response"] == list("pqrs")


def test_stacked_files_share_one_cover_scale(files):
    files(y1="id,p,q\ns0,+,5\ns1,2,\n", y2="id,p,q\ns2,1,5\ns3,2,0\n", x=SITES)
    assert read("tree", response="y*.csv", predictors="x.csv").frame("response")["q"].tolist() == [87.5, 0, 87.5, 0]


def test_row_numbers_from_0_are_not_joined_to_those_from_1(files):
    files(y=",p,q\n0,0,1\n1,3,0\n2,1,0\n3,0,5\n", x=",ph\n1,5.5\n2,6\n3,7\n4,6.5\n")
    with pytest.raises(stratcore.InputError, match="one counts from 0"):
        read("tree", response="y.csv", predictors="x.csv")


def test_objects_are_not_ranked_against_themselves(files):
    files(
        t="university,field,papers\n"
        + "".join(f"u{k},{f},{k * 7 + len(f)}\n" for k in range(6) for f in ("Law", "Physics"))
    )
    assert (read("stratify", file="t.csv").columns["by"]) == ["field"]


def test_each_missing_code_is_asked_about(files):
    table = some_indicators()
    table.loc[2, "a"], table.loc[3, "c"] = -999, -9999
    files(t=table)
    assert read("stratify", file="t.csv").job.na == ["-999", "-9999"]
    assert read("stratify", 1, file="t.csv", na="-9999").frame("criteria")["a"].min() == -999


def test_years_of_two_digits_keep_their_order_and_seasons_are_no_dates(files):
    files(
        y=species().head(4),
        x="id,born,season\ns0,15/06/62,2010-11\ns1,15/06/99,2011-12\ns2,15/06/03,2012-13\ns3,15/06/77,2012-13\n",
    )
    found = read("tree", response="y.csv", predictors="x.csv").frame("predictors")
    assert found["born"].dt.year.tolist() == [1962, 1999, 2003, 1977] and found["season"].dtype == "str"


def test_steps_are_put_in_the_order_of_time(files):
    files(y="id,t1,t10,t2,t3\ns0,A,D,B,C\ns1,A,A,A,A\ns2,B,B,B,B\n", x=SITES)
    assert read("tree", response="y.csv", predictors="x.csv", metric="om").frame("response").loc["s0"].sum() == "ABCD"
