"""Any Examples as Arrow."""

import json

import numpy as np
import pytest
from reading_support import flip_byte
from record_support import write_ids, write_rows

import fasttfr
from fasttfr import FixedLenFeature, Reader, VarLenFeature, read_table

pa = pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = [
    {"blob": b"ok", "id": 1, "name": "é", "pair": [1.0, 2.0], "some": 5, "tags": ["a"]},
    {"blob": b"\xff", "id": 2, "name": "", "pair": [3.0, 4.0], "some": None, "tags": []},
]


@pytest.fixture(params=["file", "dataset"])
def source(request):
    if request.param == "file":
        return write_rows("rows.tfrecord.gz", ROWS)
    with fasttfr.ShardWriter("rows", records_per_shard=1) as writer:
        for row in ROWS:
            writer.write(row)
    return "rows"


def test_single_values_are_scalars_and_utf8_is_text(source):
    table = read_table(source)
    assert table.to_pylist() == ROWS and pa.table(Reader(source)).equals(table)
    assert read_table(source, "auto", columns=["tags", "id"]).equals(table.select(["tags", "id"]))
    with pytest.raises(fasttfr.DatasetError, match=r"no column 'nam' .did you mean 'name'"):
        read_table(source, columns="nam")


def test_pandas_polars_and_duckdb_read_a_reader(source):
    pd, pl, duckdb = map(pytest.importorskip, ("pandas", "polars", "duckdb"))
    reader = Reader(source)
    assert pd.DataFrame.from_arrow(reader)["name"].tolist() == ["é", ""]
    assert pl.DataFrame(reader).to_dicts() == ROWS
    assert duckdb.sql('select sum(id), count("some") from reader').fetchall() == [(3, 1)]


def test_a_schema_gives_the_columns_and_their_shapes(source):
    schema = {
        "pair": FixedLenFeature([2, 1], "float32"),
        "some": FixedLenFeature([], "int64", -1),
        "id": VarLenFeature("int64"),
        "none": FixedLenFeature([2], "string", ["x", "y"]),
    }
    last = {"pair": [[3], [4]], "some": -1, "id": [2], "none": ["x", "y"]}
    assert read_table(source, schema).to_pylist()[1] == last
    assert pa.table(Reader(source, schema)).to_pylist()[1] == last
    with pytest.raises(fasttfr.FeatureError, match=r"record \d, feature 'some': expected a value"):
        read_table(source, {"some": FixedLenFeature([], "int64")})


def test_raw_features_give_their_numbers():
    with fasttfr.ShardWriter("rows", {"k": fasttfr.RawFeature([2], ">u2")}) as writer:
        writer.write({"k": [1, 515]})
    assert read_table("rows")["k"].to_pylist() == [[1, 515]]


def test_many_rows_come_in_order():
    found = read_table(write_ids("rows", 200_000, 70_000))["id"]
    assert np.array_equal(found.to_numpy(), np.arange(200_000))


def test_damage_is_an_error_unless_the_reader_skips_it():
    flip_byte(write_rows("rows.tfrecord", [{"id": n} for n in range(3)]), 50)
    with pytest.raises(fasttfr.CorruptRecordError, match="record 1"):
        read_table("rows.tfrecord")
    with pytest.warns(UserWarning, match="skipped"):
        reader = Reader("rows.tfrecord", on_corrupt="skip")
        assert pa.table(reader)["id"].to_pylist() == [0, 2] and len(reader.skipped) == 1


def test_other_records_are_not_passed_over():
    with fasttfr.Writer("clips.tfrecord") as writer:
        writer.write_sequence({"id": 1}, {"steps": [1, 2]})
    assert read_table("clips.tfrecord").to_pylist() == [{"id": 1, "steps": [[1], [2]]}]
    with pytest.raises(fasttfr.FeatureError, match="record 0 is not an Example"):
        read_table(write_rows("other.tfrecord", [b"\xff"]))


def test_sample_files_give_the_values_of_their_rows(shared):
    def values(cell):
        cells = [] if cell is None else cell if isinstance(cell, list) else [cell]
        return [each.encode() if isinstance(each, str) else each for each in cells]

    entries = json.loads((shared / "tfrecords/manifest.json").read_text())
    paths = [shared / "tfrecords" / each["file"] for each in entries if each["kind"] == "example"]
    assert paths
    for path in paths:
        for row, plain in zip(read_table(path).to_pylist(), Reader(path), strict=True):
            for key, cell in row.items():
                stored = plain.get(key)
                expected = stored.tolist() if isinstance(stored, np.ndarray) else stored or []
                assert values(cell) == expected or repr(values(cell)) == repr(expected)  # NaN
