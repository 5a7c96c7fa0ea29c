"""Input past a limit is refused by the command, in memory far below what it would unpack to."""

import gzip
import json
import resource
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT, command

import stratcore

CITIES = (ROOT / "data/cities.csv").read_text()
CAP = 2_000_000_000


def gzip_bomb(path):
    path.write_bytes(gzip.compress(b"id,x\n") + gzip.compress(b"a,1\n" * 2**22, 1) * 250)


def sheet_with(path, cell, value="checked", sheet=0):
    book = openpyxl.Workbook()
    book.create_sheet("other")
    for line in CITIES.splitlines():
        book.active.append(line.split(","))
    book.worksheets[sheet][cell] = value
    book.worksheets[sheet][cell].number_format = "0.00"
    book.save(path)


def stale_dimension(path):
    sheet_with(path.with_suffix(".zip"), "AX1000000")
    with zipfile.ZipFile(path.with_suffix(".zip")) as honest, zipfile.ZipFile(path, "w") as stale:
        for name in honest.namelist():
            stale.writestr(name.replace("sheet1", "Sheet1"), honest.read(name).replace(b"A1:AX1000000", b"A1:C11"))


def zip_bomb(path):
    sheet_with(path, "A20")
    with zipfile.ZipFile(path, "a") as archive:
        archive.getinfo("xl/worksheets/sheet1.xml").file_size = 4_200_000_000
        archive.writestr("rewrites the directory", "")


def parquet_bomb(path):
    ids = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 500_000])
    pq.write_table(pa.table({"id": ids, "x": np.ones(len(ids))}), path, store_schema=False)


OVERSIZED = {
    "bomb.csv.gz": (gzip_bomb, "limit of 4 GB"),
    "sparse.csv": (lambda path: path.open("wb").truncate(5 * 10**9), "limit of 4 GB"),
    "far.xlsx": (lambda path: sheet_with(path, "AX1000000"), "row 1,000,000 and column 50"),
    "corner.xlsx": (lambda path: sheet_with(path, "XFD1048576"), "stray cell"),
    "stale.xlsx": (stale_dimension, "stray cell"),
    "bomb.xlsx": (zip_bomb, "limit of 4 GB"),
    "bomb.parquet": (parquet_bomb, "limit of 4 GB"),
    "id.csv": (lambda path: path.write_text(CITIES.replace("Tokyo", "T" * 20_000_000)), "column 1, row 4: the cell"),
    "id.jsonl": (lambda path: path.write_text(json.dumps({"id": "T" * 20_000_000})), "limit of 1 MB"),
    "id.parquet": (lambda path: pq.write_table(pa.table({"id": ["a", "T" * 20_000_000]}), path), "row 2: the cell"),
    "keys.jsonl": (lambda path: path.write_text("".join(f'{{"k{k}": 1}}\n' for k in range(20_000))), "no usable"),
}


def capped(*words, cwd):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    return command(*words, cwd=cwd, timeout=60, preexec_fn=cap)


@pytest.mark.parametrize("name", OVERSIZED)
def test_oversized_input_is_refused_under_a_memory_cap(tmp_path, name):
    write, message = OVERSIZED[name]
    write(tmp_path / name)
    done = capped("stratify", name, cwd=tmp_path)
    assert done.returncode == 1 and done.stderr.startswith(name) and message in done.stderr
    assert not (tmp_path / "store").exists()


def test_a_large_parquet_file_with_delta_encoded_text_is_read(tmp_path):
    table = pa.table({"id": [f"journal {k}" for k in range(30_000)], "x": np.arange(30_000.0)})
    pq.write_table(table, tmp_path / "t.parquet", use_dictionary=False, column_encoding={"id": "DELTA_BYTE_ARRAY"})
    assert stratcore.read_table(tmp_path / "t.parquet").loc["journal 7", "x"] == 7


def test_a_small_gzip_is_read_under_that_cap(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CITIES.encode()))
    assert "Did you mean 'food'" in capped("stratify", "t.csv.gz", "--criteria", "fod", cwd=tmp_path).stderr


@pytest.mark.parametrize("far", [{"value": None}, {"sheet": 1}], ids=["only a format", "on another sheet"])
def test_a_far_cell_that_takes_no_memory_is_no_fault(tmp_path, far):
    sheet_with(tmp_path / "t.xlsx", "XFD1048576", **far)
    assert stratcore.read_table(tmp_path / "t.xlsx", sheet="Sheet").shape == (10, 2)
    assert stratcore.read_table(tmp_path / "t.xlsx").shape == (10, 2)
