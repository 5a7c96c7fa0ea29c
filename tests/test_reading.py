import csv
import gzip
import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stratcore
from stratcore import InputError
from stratcore.tables.criteria import read_criteria
from stratcore.tables.options import CriteriaSource

AWKWARD_IDS = ["007", "1.10", "NA", "None", "Côte d'Ivoire", "a, b; c", 'say "hi"', "Zürich", "1e5", "x\ty", "#4"]


@pytest.fixture
def read(tmp_path):
    def read_text(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        by = options.pop("by", "")
        ingested = read_criteria(CriteriaSource(file=tmp_path / name, **options), by)
        return ingested.tables["input"].set_index("id"), ingested.facts

    return read_text


def random_table(seed):
    random = np.random.default_rng(seed)
    ids = random.permutation(AWKWARD_IDS + [f"item {k}" for k in range(random.integers(20))])
    values = np.round(random.normal(size=(len(ids), 3)) * [1, 100, 1e5], 2)
    values[random.random(values.shape) < [0, 0.1, 0.1]] = np.nan
    values[1, 0] = 0.25
    return pd.DataFrame(values, pd.Index(ids, name="name"), ["a", "b c", "d (2years)"])


@settings(max_examples=200)
@given(
    st.integers(0, 10**6),
    st.sampled_from(",;\t|"),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "NA", "n/a", "-", "#N/A"]),
    st.sets(st.sampled_from(["title", "footer", "blank", "quoted", "gzip", "short header"])),
)
def test_text_reads_back_however_it_was_saved(read, seed, separator, marks, encoding, ending, missing, oddities):
    table = random_table(seed)
    spelling = str.maketrans({".": marks[0], ",": marks[1]})
    rows = [
        [name, *(missing if np.isnan(x) else f"{x:,.2f}".translate(spelling) for x in values)]
        for name, *values in table.itertuples()
    ]
    if "blank" in oddities:
        rows.insert(3, [])
    header = [*["name"] * ("short header" not in oddities), *table.columns]
    rows = (
        [["Yearly report"], []] * ("title" in oddities)
        + [header, *rows]
        + [[], ["Source: a survey"]] * ("footer" in oddities)
    )
    out = io.StringIO()
    csv.writer(
        out,
        delimiter=separator,
        lineterminator=ending,
        quoting=csv.QUOTE_ALL if "quoted" in oddities else csv.QUOTE_MINIMAL,
    ).writerows(rows)
    data = out.getvalue().encode(encoding)
    found, _ = read(gzip.compress(data) if "gzip" in oddities else data)
    pd.testing.assert_frame_equal(found[table.columns], table, check_names=False)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_other_containers_read_back(tmp_path, seed):
    table = random_table(seed)
    table.to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    table.to_parquet(tmp_path / "t.parquet")
    table.reset_index().to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for name in ("t.xlsx", "t.parquet", "t.jsonl"):
        pd.testing.assert_frame_equal(stratcore.read_table(tmp_path / name), table)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("id,x\na,25%\nb,<0.1%\nc,−3 %", {}, [25, 0.05, -3]),
        ('id,x,y\na,"1,234",0.5\nb,980,1\nc,$7,2', {}, [1234, 980, 7]),
        ("id;x;y\na;1.234;0,5\nb;980;1\nc;7;2", {}, [1234, 980, 7]),
        ("id;x\na;1,234\nb;2,500\nc;3", {"decimal": "comma"}, [1.234, 2.5, 3]),
        ("id,x\na,1.234\nb,2.500\nc,3", {}, [1.234, 2.5, 3]),
        (",x\na,1\nb,2\nc,3", {}, [1, 2, 3]),
        ("x y\na 1 2\nb 2 2\nc 3 2", {}, [1, 2, 3]),
        ("x\na\t1\nb\t2\nc\t3", {}, [1, 2, 3]),
        ("id x y\na  1 2\nb 2 2\nc   3 2", {}, [1, 2, 3]),
        ("id,x,y\n,(kg),(m)\na,1,2\nb,2,2\nc,4,1\nTotal,7,5", {}, [1, 2, 4]),
        ("id,x\na,1\nb,2\nid,x\nc,3", {}, [1, 2, 3]),
        ("id,x,y\na,1,1\nb,2,1\nc,,", {}, [1, 2, np.nan]),
        ('id;note;x\na;"the "old" one";1\nb;"5"" disk";2\nc;"two\nlines";3', {}, [1, 2, 3]),
        ("ID, X \na,1\nb,2\nc,3", {"id": "id", "criteria": ["x"]}, [1, 2, 3]),
        ("sep=;\nid;x\na;1,5\nb;2\nc;3", {}, [1.5, 2, 3]),
    ],
)
def test_cells_as_people_type_them(read, text, options, values):
    table, facts = read(text, **options)
    assert table.index.tolist() == list("abc") and table[facts.columns["criteria"][0]].tolist() == pytest.approx(
        values, nan_ok=True
    )


def test_two_header_rows_tell_repeated_names_apart(read):
    _, facts = read("name,Teaching,,Research,\n,score,staff,score,staff\na,1,5,3,9\nb,2,7,1,4\nc,3,2,2,6")
    assert facts.columns["criteria"] == ["Teaching score", "Teaching staff", "Research score", "Research staff"]


def test_ranks_ids_and_years_are_never_criteria(read):
    table = pd.DataFrame(
        {
            "name": list("abcdef"),
            "World Rank": [3, 9, 20, 21, 40, 77],
            "n": [1, 2, 3, 4, 5, 6],
            "unitID": [11, 52, 73, 14, 95, 36],
        }
    )
    table = table.assign(
        Year=2020,
        founded=[1990, 1951, 2001, 1977, 1980, 1966],
        cites_per_year=[4, 9, 30, 2, 7, 1],
        score=[0.5, 1, 2, 3, 4, 9],
    )
    assert read(table.to_csv())[1].columns["criteria"] == ["cites_per_year", "score"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,x\na,1\n\nb,12 k\nc,3", {}, r"table.csv, column 'x', row 4: '12 k' is not a number"),
        ('id,x\na,"1,234"\nb,"2,500"', {}, "(?s)--decimal point.*--decimal comma"),
        ("id;x\na;1.234\nb;2.500", {}, "--decimal"),
        ("id;x\na;1.5\nb;2,5\nc;3,5", {}, "row 2.*Use one mark"),
        ("id,x\na,25%\nb,0.3", {}, "row 3.*share or a percentage"),
        ("id,x,y\na,1,2\nb,3,4\nc,5", {}, "row 4.*cut off"),
        ("id,x,y\na,1,2\nb,3,4\nc", {}, "row 4.*cut off"),
        ('id,x,t\na,1,"p"\nb,3,"q', {}, "cut off"),
        ('id,x,t\na,1,"p\nb,3,q\nc,4,r\n', {}, "row 2.*swallows"),
        ("id,x,y\na,1,2\nb, Inc,3,4\nc,5,6", {}, "row 3: 4 fields"),
        ("id,x\na,1\nb,2\nTotal,9", {}, "row of totals"),
        ("a,1.5,2\nb,2.5,3\nc,3.5,9", {}, "Add a header"),
        ("id,x,x\na,1,2\nb,3,4", {"criteria": ["x"]}, r"no single column 'x'.*'x \(2\)'"),
        ("id,citations\na,1", {"criteria": ["citatons"]}, "Did you mean 'citations'"),
        ("id,x\n", {}, "no rows"),
        ("", {}, "empty"),
        ("<!DOCTYPE html><html>Sign in</html>", {}, "web page"),
        (np.random.default_rng(0).bytes(3000), {}, "binary"),
        (gzip.compress(b"id,x\na,1\n" * 50)[:-9], {}, "cut-off gzip"),
        (b"PK\x03\x04" + bytes(100), {}, "not a whole workbook"),
        (pd.DataFrame({"x": [1]}).to_parquet()[:-20], {}, "cut off"),
        ('{"id": "a", "x": 1}\n{"id": "b", "x"', {}, "line 2"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_damaged_is_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@settings(max_examples=300)
@given(st.text('ab1.,;"\n\r\t #%', max_size=60) | st.binary(max_size=60))
def test_any_bytes_give_a_table_or_a_message(read, content):
    try:
        assert len(read(content)[0])
    except InputError as error:
        assert "table.csv" in str(error)


def test_workbooks_keep_their_numbers_and_ask_for_a_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"id": ["a", "b"], "real": [1.234, 2.5], "typed": ["1.812", "0,5"]}).to_excel(
            book, sheet_name="2020", index=False
        )
        pd.DataFrame({"id": ["a", "b"], "real": [1, 2]}).to_excel(book, sheet_name="2021", index=False)
    with pytest.raises(InputError, match=r"(?s)'2020', '2021'.*--sheet 2020"):
        stratcore.read_table(tmp_path / "t.xlsx")
    assert stratcore.read_table(tmp_path / "t.xlsx", sheet="2020").loc["a"].tolist() == [1.234, 1812]


def test_an_address_is_read_and_its_key_is_not_recorded(tmp_path):
    (tmp_path / "t.csv").write_text("id,x\na,1\nb,5\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:secret@127.0.0.1:{server.server_port}"
        ingested = read_criteria(CriteriaSource(file=f"{address}/t.csv?key=secret"))
        with pytest.raises(InputError, match="404") as error:
            read_criteria(CriteriaSource(file=f"{address}/none.csv?key=secret"))
        server.shutdown()
    assert ingested.tables["input"]["x"].tolist() == [1, 5] and "secret" not in f"{ingested.facts}{error.value}"


def test_exports_of_different_years_stack(tmp_path):
    (tmp_path / "2021.csv").write_text(
        'Rank;Sourceid;Title;SJR;H index;Cites / Doc. (2years)\n1;7;"A &amp; B";1.5;9;2.25\n'
    )
    (tmp_path / "2024.csv").write_text(
        'Rank;Sourceid;Title;H index;SJR;Citations / Doc. (2years)\n1;7;"A &amp; B";11;1,750;3,5\n'
    )
    frame = read_criteria(CriteriaSource(file=tmp_path / "*.csv"), "source").tables["input"]
    assert frame[["group", "label", "SJR", "Cites / Doc. (2years)"]].to_numpy().tolist() == [
        ["2021", "A & B", 1.5, 2.25],
        ["2024", "A & B", 1.75, 3.5],
    ]
