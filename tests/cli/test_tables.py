"""fasttfr rewrite, table and export"""

import csv
import datetime
import json
from pathlib import Path

import pytest
from reading_support import as_json, command, flip_byte
from record_support import ids, write_ids

import fasttfr


@pytest.fixture
def pa():
    return pytest.importorskip("pyarrow")


def test_rewrite_merges_shuffles_and_shows_a_bar():
    sources = write_ids("a", 20), write_ids("b", 10, first=20)
    status, out, err = command(
        "rewrite", *sources, "all", "--shuffle", "--shards", "3", "--progress"
    )
    assert status == 0 and out.startswith("Wrote 30 records to 3 shards") and "30/30" in err
    found = ids(fasttfr.Reader("all", "auto"))
    assert found != sorted(found) == list(range(30))
    status, _, err = command("rewrite", "all", "all")
    assert status == 1 and "--overwrite" in err
    assert as_json("rewrite", "all", "cut", "--split", "x=0.5,y=0.5")["splits"] == {
        "x": 15,
        "y": 15,
    }


def test_table_spells_its_advice_as_flags(pa):
    Path("t.csv").write_text('zip,n,box\n01234,"1,200",1 2\n5,,\n')
    status, _, err = command("table", "t.csv", "out")
    assert status == 1 and "--schema n:int64" in err
    assert as_json("table", "t.csv", "out", "--schema", "n:int64,box:int64[]")["records"] == 2
    expected = {"zip": ["01234", "5"], "n": [1200, None], "box": [[1, 2], None]}
    assert fasttfr.read_table("out").to_pydict() == expected
    assert command("table", "t.csv", "other", "--schema", "n").status == 2


def test_the_last_file_of_an_expanded_glob_is_not_taken_for_out(pa):
    for name in "ab":
        Path(f"{name}.csv").write_text("n\n1\n")
    status, _, err = command("table", "a.csv", "b.csv")
    assert status == 2 and "OUT may be missing" in err


def test_export(pa):
    table = pa.table(
        {
            "x": [0.1, None],
            "day": [datetime.date(2020, 1, 2), None],
            "p": [{"b": b"\xff", "tags": ["é"]}, None],
            "kind": pa.array(["a", "b"]).dictionary_encode(),
        }
    )
    fasttfr.write_table(table, "rows", shards=2)
    for name in ("t.parquet", "t.csv", "t.jsonl"):
        assert as_json("export", "rows", name) == {"rows": 2, "out": name}
    assert (
        pytest.importorskip("pyarrow.parquet")
        .read_table("t.parquet")
        .equals(fasttfr.read_table("rows"))
    )
    assert list(csv.reader(Path("t.csv").read_text().splitlines())) == [
        ["x", "day", "p/b", "p/tags", "kind"],
        ["0.1", "2020-01-02", "/w==", '["é"]', "a"],
        ["", "", "", "", "b"],
    ]
    first = {"x": 0.1, "day": "2020-01-02", "p": {"tags": ["é"], "b": {"base64": "/w=="}}}
    assert json.loads(Path("t.jsonl").read_text().splitlines()[0]) == first | {"kind": "a"}
    assert "--overwrite" in command("export", "rows", "t.csv").err
    assert command("export", "rows", "t.xlsx").status == 2


def test_exported_cells_cannot_act_as_formulas(pa):
    texts = ["=1+1", "+x", "-x", "@x", "\tx", " =x", "a;=b", "plain"]
    blobs = [b"\xf8\x00"] * 8  # whose base64 begins with +
    fasttfr.write_table({"=k": texts, "n": [-1] * 8, "b": blobs}, "rows")
    assert "15 cells began like a formula" in command("export", "rows", "t.csv").err
    header, *rows = csv.reader(Path("t.csv").read_text().splitlines())
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:6]), *texts[6:]]
    assert (header[0], rows[0][1:]) == ("'=k", ["-1", "'+AA="])


def test_a_failed_export_leaves_no_file(pa):
    fasttfr.write_table({"n": range(9)}, "rows", shards=3)
    flip_byte("rows/train-00002-of-00003.tfrecord", 20)
    assert command("export", "rows", "t.parquet").status == 1
    assert [path.name for path in Path().iterdir()] == ["rows"]


def test_a_null_in_the_only_column_is_no_blank_line(pa):
    fasttfr.write_table({"x": [None, 1]}, "rows")
    assert command("export", "rows", "rows.csv")[0] == 0
    assert list(csv.reader(Path("rows.csv").read_text().splitlines())) == [["x"], [""], ["1"]]
