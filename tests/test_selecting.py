"""--where and --join."""

import re

import numpy as np
import pandas as pd
import pytest
from conftest import INDICATORS
from hypothesis import given
from hypothesis import strategies as st

import stratcore
from stratcore import InputError
from stratcore.tables.conditions import unmet
from stratcore.tables.criteria import read_criteria
from stratcore.tables.in_memory import table_of
from stratcore.tables.issns import issns_in
from stratcore.tables.options import CriteriaSource

ROWS = pd.DataFrame(
    {
        "Type": ["journal", "Journal", "book series", "conference and proceedings", None, "journal"],
        "Total Docs. (3years)": [10, 20, 30, np.nan, 50, 0],
        "Papers in 2020": [1, 2, 3, 4, 5, 6],
        "Code": ["01", "1", "1.10", "1.1", str(2**60), str(2**60 + 1)],
        "Publisher": ["Taylor &amp; Francis", "O'Reilly", "Wiley", "IEEE", "Wiley", None],
    },
    list("ABCDEF"),
)


def kept(condition):
    return "".join(ROWS.index[unmet([condition], [table_of(ROWS, "t")])[0][0].isna()])


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("Type = journal", "ABF"),
        ('type == "JOURNAL"', "ABF"),
        ("Type != book series", "ABDEF"),
        ("Type <> ‘conference and proceedings’", "ABCEF"),
        ("Total Docs. (3years) >= 20", "BCE"),
        ("not `Total Docs. (3years)` < 20", "BCDE"),
        ("(Total Docs. (3years) is missing or Type is empty) AND Papers in 2020 > 4.5", "E"),
        ("Type = journal or Type = book series and Papers in 2020 = 9", "ABF"),
        ("Publisher in (Taylor & Francis, O'Reilly)", "AB"),
        ("Publisher not in ['Wiley'] and Publisher is not missing", "ABD"),
        ("Publisher contains il", "BCE"),
        ("Papers in 2020 in (1.0, 6)", "AF"),
        ("id = C", "C"),
        ("Code = '1.10' or Code = \"01\"", "AC"),
        ("Code = 1152921504606846976", "E"),
    ],
)
def test_conditions(condition, expected):
    assert kept(condition) == expected


ATOMS = st.builds(
    lambda sign, n: (f"Papers in 2020 {sign} {n}", f"(x {sign} {n})"),
    st.sampled_from(["<", ">=", "==", "!="]),
    st.integers(1, 6),
)


def combined(parts):
    pairs = st.builds(
        lambda a, word, b: tuple(f"{x} {word} {y}" for x, y in zip(a, b, strict=True)),
        parts,
        st.sampled_from(["and", "or"]),
        parts,
    )
    return pairs | st.builds(lambda form, own: tuple(map(form.format, own)), st.sampled_from(["({})", "not {}"]), parts)


@given(st.recursive(ATOMS, combined, max_leaves=8))
def test_words_bind_as_in_python(pair):
    expected = "".join(name for name, x in ROWS["Papers in 2020"].items() if eval(pair[1], {"x": x}))
    assert kept(f"{pair[0]} or id = A") == "A" + expected.lstrip("A")


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("__import__('os').getcwd()", "cannot be read"),
        ("Type != conference and proceedings", "Quote a value"),
        ("Type != journal, book series", "cannot be read from ', book series'"),
        ("Type = journal & Papers in 2020 > 1", "cannot be read"),
        ("Type != book serie", "Did you mean 'book series'"),
        ("Typ = journal", "Did you mean 'Type'"),
        ("Papers in 2020 > many", "needs a number"),
        ("Papers in 2020 != NA", "holds numbers"),
        ("Papers in 2020 > 9", "no row meets"),
        ("(" * 5_000 + "id = A" + ")" * 5_000, "too long or too deep"),
    ],
    ids=range(10),
)
def test_a_condition_that_cannot_be_meant_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        kept(condition)


def test_excluded_rows_stay_and_shape_nothing(run, cities, tmp_path):
    years = pd.concat([cities.assign(year=2020) * [9, 1, 1], cities.assign(year=2021)])
    years.to_csv(tmp_path / "t.csv")
    version, alone = (
        run("stratify", file=tmp_path / "t.csv", where="year = 2021", bootstrap=0),
        stratcore.stratify(cities),
    )
    strata = version.table("strata")
    assert strata["reason"][:10].tolist() == ["excluded: it does not meet year = 2021"] * 10
    assert strata["score"][10:].tolist() == alone.scores.tolist() and strata["group"].isna().all()
    assert version.table("objects")["stratum"].tolist() == alone.strata.tolist()
    placed = run("assign", file=tmp_path / "t.csv", model="t").table("assignments")
    assert placed["stratum"].equals(strata["stratum"])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("0028-0836", "0028-0836"),
        ("280836", "0028-0836"),
        ("280836.0", "0028-0836"),
        ('="00280836"', "0028-0836"),
        ("ISSN 0028 – 0836 (print); eISSN:2011804x", "0028-0836 2011-804X"),
        ("00280836, 14764687", "0028-0836 1476-4687"),
        ("0028-0836 1476-4687", "0028-0836 1476-4687"),
        ("0028 0836/1476‑4687", "0028-0836 1476-4687"),
        *(
            (cell, "")
            for cell in ["-", "N/A", "****-****", "0000-0000", "280837", "978-3-16-148410-0", "9783161484100"]
        ),
    ],
)
def test_issns_in_any_spelling(cell, expected):
    assert " ".join(issns_in(pd.Series([cell, None], dtype="str"))) == expected


def read(tmp_path, ours, *theirs, **options):
    paths = [tmp_path / f"{k}.csv" for k in range(1 + len(theirs))]
    for path, text in zip(paths, [ours, *theirs], strict=True):
        path.write_text(text)
    return read_criteria(CriteriaSource.checked(file=paths[0], join=paths[1:], **options)).tables


def test_no_row_is_multiplied_and_each_doubt_is_listed(tmp_path):
    ours = "id;issn;x\nA;11111111, 22222222;1\nB;33333333;2\nC;44444444, 55555555;3\nD;66666666;4\nE;;5\nF;66666666;6"
    theirs = "Print ISSN;E-ISSN;y\n1111-1111;2222-2222;1,5\n;2222-2222;1,5\n4444-4444;;2,5\n"
    theirs += ";5555-5555;3,5\n6666-6666;;4,5\n;7777-7777;0,5"
    found = read(tmp_path, ours, theirs, "id,x\nb,7\nE,8", criteria=["x", "y", "joined x"])
    assert found["input"][["x", "y", "joined x"]].fillna(0).T.to_numpy().tolist() == [
        [1, 2, 3, 4, 5, 6],
        [1.5, 0, 0, 4.5, 0, 4.5],
        [0, 7, 0, 0, 8, 0],
    ]
    first = found["unjoined"].query("joined_file == '1.csv'").fillna("")
    assert (first["problem"] + " " + first["id"] + " " + first["joined_rows"]).tolist() == [
        *("ambiguous C 4, 5", "shared D 6", "shared F 6", "unmatched B ", "unmatched E ", "unused  7")
    ]


@pytest.mark.parametrize(
    ("theirs", "options", "message"),
    [
        ("id,y\n7,1\n010,2", {}, "leading zeros"),
        ("id,y\nx,1\nz,2", {}, "no row of .* matches"),
        ("key,y\n007,1\n010,2", {}, "--join-on 'id=key'"),
        ("id,y\n007,1\n010,2", {"criteria": ["x"]}, "no option names a column"),
        ("id,y\n007,1\n010,n.b.\n011,3\n012,4", {}, r"1.csv, column 'y', row 3"),
    ],
)
def test_a_join_that_cannot_be_meant_is_refused(tmp_path, theirs, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "id,x\n007,1\n010,2\n011,3", theirs, **{"criteria": ["x", "y"]} | options)


def test_the_register_joins_as_a_loop_over_issns_does(shared):
    file, register = (
        next(shared.glob("data/bibliometric/scimago/*2021*Medicine.csv")),
        next(shared.glob("data/*/norw*")),
    )
    levels = {}
    for row in pd.read_csv(register).itertuples():
        levels |= {own.replace("-", ""): row.level for own in (row.issn_print, row.issn_online) if own == own}
    own = [
        {levels[n] for n in re.findall(r"\w{8}", cell) if n in levels} for cell in pd.read_csv(file, sep=";")["Issn"]
    ]
    found = read_criteria(CriteriaSource(file=file, join=register, criteria=[*INDICATORS, "level"])).tables["input"]
    assert (
        found["level"].fillna(0).tolist() == [sum(each) * (len(each) == 1) for each in own]
        and sum(map(len, own)) > 4_000
    )
