"""Frames and Parquet keep their types and their text."""

import datetime
import decimal
import sys
from pathlib import Path

import numpy as np
import pytest
from image_support import LABEL, TEXT, by_name, photos

from fasttfr import DatasetError, FeatureError, FixedLenFeature, Reader, VarLenFeature, write_images
from fasttfr._convert import write_images as convert

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
BIG = 2**62 + 1
DATA = {
    "id": ["1.jpg", " 2.jpg", "3.jpg"],
    "kind": ["cat ", "dog", "cat"],
    "weight": [1.0, None, 3.0],
    "serial": [BIG, None, -BIG],
    "note": ["  e\u0301\n", "", None],
    "code": ["007", "10 120", "NA"],
    "box": [[1, 2], [], None],
}
WANTED = {
    "weight": "[1.0, None, 3.0]",
    "serial": repr(DATA["serial"]),
    "note": repr(["  e\u0301\n".encode(), b"", None]),
    "code": "[b'007', b'10 120', b'NA']",
    "box": "[[1, 2], [], None]",
    TEXT: "[b'cat', b'dog', b'cat']",
}


@pytest.fixture
def stored(tmp_path):
    source = photos(tmp_path / "in", "1.jpg", "2.jpg", "3.jpg")

    def call(table, labels=None, columns="all", **options):
        options |= {"table": table, "labels": labels, "columns": columns, "overwrite": True}
        rows = sorted(by_name(write_images(source, tmp_path / "out", **options)).items())
        return {key: repr([row[key] for _, row in rows]) for key in rows[0][1]}

    return call


def frame_of(library, folder):
    table = pytest.importorskip("pyarrow").table(DATA)
    if library == "parquet":
        pytest.importorskip("pyarrow.parquet").write_table(table, folder / "t.parquet")
        return folder / "t.parquet"
    if library in ("batch", "stream"):
        return table.to_batches()[0] if library == "batch" else table.to_reader(1)
    module = pytest.importorskip(library)
    if library == "pandas":
        return table.to_pandas(types_mapper=module.ArrowDtype)
    return module.from_arrow(table)


@pytest.mark.parametrize("library", ["parquet", "batch", "stream", "pandas", "polars", "duckdb"])
def test_types_and_text_are_kept(stored, tmp_path, library):
    assert stored(frame_of(library, tmp_path), "kind").items() >= WANTED.items()


@pytest.mark.parametrize("dtype", ["Int64", "category", object])
def test_pandas_needs_no_pyarrow(stored, monkeypatch, dtype):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(DATA, dtype=object).astype({"weight": "Float64", "serial": dtype})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert stored(frame, "kind").items() >= WANTED.items()


def test_pandas_objects_and_index(stored):
    data = {
        "mixed": [1, 2.5, None],
        "array": [np.arange(2), np.arange(3), None],
        "day": [datetime.date(2020, 1, 2), None, None],
        "price": [decimal.Decimal("1.5"), decimal.Decimal(2), None],
    }
    pandas = pytest.importorskip("pandas")
    index = pandas.Index([Path("1.jpg"), 2, "3"], name="file")
    found = stored(pandas.DataFrame(data, index, dtype=object), columns=list(data))
    assert [found[key] for key in data] == [
        "[1.0, 2.5, None]",
        "[[0, 1], [0, 1, 2], None]",
        "[b'2020-01-02', None, None]",
        "[1.5, 2.0, None]",
    ]


def test_duckdbs_sums_and_decimals(stored):
    pytest.importorskip("pyarrow")
    query = f"select range id, sum({BIG}) total, [1.5, 2.0] pair from range(1, 4) group by id"
    found = stored(pytest.importorskip("duckdb").sql(query))
    assert (found["id"], found["total"]) == ("[1, 2, 3]", repr([BIG] * 3))
    assert found["pair"] == repr([[1.5, 2.0]] * 3)


def test_a_declared_type_beats_the_frames(stored):
    data = {"id": [1, 2, 3], "n": [41002003001.0, np.nan, None], "box": ["1 2", "[3]", None]}
    table = pytest.importorskip("pyarrow").table(data)
    columns = {"n": FixedLenFeature([], "int64", -1), "box": VarLenFeature("int64")}
    found = stored(table, columns=columns)
    assert (found["n"], found["box"]) == ("[41002003001, None, None]", "[[1, 2], 3, None]")


def test_float_labels_are_ids(stored):
    table = pytest.importorskip("pyarrow").table({"id": ["1", "2", "3"], "y": [4.0, 0.0, 4.0]})
    assert stored(table, "y")[LABEL] == "[4, 0, 4]"


def test_a_stream_outlasts_a_second_plan(stored, tmp_path, monkeypatch):
    run = convert.run

    def refuse_once(*_):
        monkeypatch.setattr(convert, "run", run)
        raise convert.ClassesTaken

    monkeypatch.setattr(convert, "run", refuse_once)
    assert stored(frame_of("stream", tmp_path), "kind")[TEXT] == WANTED[TEXT]


def test_what_arrow_cannot_give_is_refused(stored, monkeypatch):
    polars, _ = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    frame = polars.DataFrame(DATA)
    with pytest.raises(TypeError, match=r"collect\(\)"):
        stored(frame.lazy())
    with pytest.raises(DatasetError, match="pass a frame of named columns"):
        stored(frame["id"])
    with pytest.raises(DatasetError, match="column 'o': it holds Python objects"):
        stored(frame.with_columns(polars.Series("o", [object()] * 3, polars.Object)))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        stored(frame)


@pytest.mark.parametrize("origin", ["table", "features"])
def test_a_whole_number_that_float32_changes_is_refused(tmp_path, origin):
    pandas = pytest.importorskip("pandas")
    source = photos(tmp_path / "in", *(f"{n}.jpg" for n in range(40)))
    tracts = {f"{n}.jpg": float(41002003001 + n) for n in range(40)}
    frame = pandas.DataFrame({"file": list(tracts), "tract": list(tracts.values())})
    options = {"table": frame, "columns": ["tract"]}
    advice = r"columns=\{'tract': .*'int64'"
    if origin == "features":
        options, advice = {"features": lambda path: {"tract": tracts[path.name]}}, "only ints"
    with pytest.raises(FeatureError, match=f"'tract': 410020030.*{advice}"):
        write_images(source, tmp_path / "a", labels=None, **options)
    assert not (tmp_path / "a").exists()
    columns = {"tract": FixedLenFeature([], "int64")}
    write_images(source, tmp_path / "b", labels=None, table=frame, columns=columns)
    stored = sorted(row["tract"] for row in Reader(tmp_path / "b", "auto"))
    assert stored == list(range(41002003001, 41002003041))


@pytest.mark.parametrize("as_parquet", [False, True])
def test_integers_that_pandas_widened_stay_exact(tmp_path, as_parquet):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"file": ["1.jpg", "2.jpg"], "tract": [17031839100, None]})
    table["share"] = pandas.array([1.0, None], "Float64")
    if as_parquet:
        pytest.importorskip("pyarrow")
        table.to_parquet(table := tmp_path / "t.parquet")
    source = photos(tmp_path / "in", "1.jpg", "2.jpg")
    write_images(source, tmp_path / "out", labels=None, table=table, columns="all", shuffle=False)
    first = next(iter(Reader(tmp_path / "out")))
    assert (first["tract"].tolist(), first["share"].dtype) == ([17031839100], np.float32)


def test_a_float_that_has_lost_digits_is_no_integer(tmp_path):
    table = pytest.importorskip("pandas").DataFrame({"file": ["1.jpg"], "n": [1.2345e18]})
    columns, source = {"n": FixedLenFeature([], "int64")}, photos(tmp_path / "in", "1.jpg")
    with pytest.raises(DatasetError, match="Int64"):
        write_images(source, tmp_path / "out", labels=None, table=table, columns=columns)
