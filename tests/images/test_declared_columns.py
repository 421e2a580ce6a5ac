"""Columns with declared types, and the messages that ask for them."""

import csv
import json
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest
from image_support import TEXT, column, photos
from reading_support import command

import fasttfr
from fasttfr import DatasetError, FixedLenFeature, RawFeature, VarLenFeature
from fasttfr._dataset.schema import specs_from_json

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
INTEGERS, FLOATS, NAMES = (VarLenFeature(dtype) for dtype in ("int64", "float32", "string"))
INTEGER, FLOAT = FixedLenFeature([], "int64", -1), FixedLenFeature([], "float32", -1)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(cells, delimiter=","):
        rows = [(f"{number}.jpg", cell) for number, cell in enumerate(cells)]
        photos(tmp_path / "in", *(name for name, _ in rows))
        with open("t.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows([("file", "x"), *rows])

    return save


def write(key="x", **options):
    options = {"table": "t.csv", "labels": None, "overwrite": True} | options
    found = column(fasttfr.write_images("in", "out", **options), key)
    return [value for _, value in sorted(found.items())]


def manifest():
    return json.loads(Path("out/_fasttfr/train.json").read_text())


def message_of(**options):
    with pytest.raises((UserWarning, DatasetError)) as caught:
        write(**options)
    return str(caught.value)


def offered(message):
    return [eval(text, vars(fasttfr).copy()) for text in re.findall(r"columns=(\{.*?\})", message)]


@pytest.mark.parametrize(
    ("spec", "cells", "values"),
    [
        (INTEGERS, ["7 110", "7,110", "[7, 110]", "(7; 110)", "[[7.0], [110]]"], [[7, 110]] * 5),
        (INTEGERS, ["", "[]", "NA", "-4", "01|02"], [None, [], None, -4, [1, 2]]),
        (FLOATS, ["[0.5 1e1]", "1,2"], [[0.5, 10.0], [1.0, 2.0]]),
        (NAMES, ["a b", "c", ""], [[b"a", b"b"], b"c", None]),
        (NAMES, ["sea lion | seal", "sea lion"], [[b"sea lion", b"seal"], b"sea lion"]),
        (NAMES, ["['a, b' 'c']", '["\\u00e9", "d"]'], [[b"a, b", b"c"], ["é".encode(), b"d"]]),
        (INTEGER, ["9007199254740993.0", "007", "1 200", "nan"], [2**53 + 1, 7, 1200, None]),
        (FLOAT, ["3", "4,5", ""], [3.0, 4.5, None]),
        (FixedLenFeature([], "string"), ["1.10", "NA"], [b"1.10", b"NA"]),
        (FixedLenFeature([2, 2], "int64"), ["1 2 3 4"], [[1, 2, 3, 4]]),
        (RawFeature([], "float64"), ["0.1"], [np.float64(0.1).tobytes()]),
    ],
)
def test_cells_are_read_as_declared(table, spec, cells, values):
    table(cells)
    assert repr(write(columns={"x": spec})) == repr(values)
    assert specs_from_json(manifest()["schema"])["x"] == spec


@pytest.mark.parametrize(
    ("spec", "cell", "problem"),
    [
        (INTEGERS, "1 2.5", "2.5 is not whole"),
        (INTEGERS, "1,,2", "'' is no number"),
        (INTEGERS, "[1 ... 9]", "'...' is no number"),
        (INTEGER, "1e30", "out of range"),
        (INTEGER, "1 2", "no number"),
        (FLOAT, "1e39", "out of range"),
        (FLOATS, "0,5 1,5", "decimal marks or separators"),
        (FixedLenFeature([1], "int64"), "1 2", "holds 2 values"),
        (FixedLenFeature([], "int64"), "", "blank.*default_value=-1"),
        (RawFeature([], "uint8"), "256", "that uint8 holds"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(table, tmp_path, spec, cell, problem):
    table(["1", cell], ";")
    with pytest.raises(DatasetError, match=f"line 3, column 'x': .*{problem}"):
        write(columns={"x": spec})
    (tmp_path / "in/1.jpg").unlink()
    with pytest.warns(UserWarning, match="1 row without an image"):
        assert len(write(columns={"x": spec})) == 1


@pytest.mark.parametrize(
    ("cells", "delimiter", "readings"),
    [
        (["7 110 250", "3", ""], ",", [[7110250, 3, None], [[7, 110, 250], 3, None]]),
        (["2,50", "2,5"], "\t", [[2.5, 2.5], [[2, 50], [2, 5]]]),
        (["7,110,250"], ";", [[7110250], [[7, 110, 250]]]),
        (["7 110.5"], ",", [[7110.5], [[7.0, 110.5]]]),
        (["10.120.200.100"], ",", [[10120200100]]),
        (["1,250", "8"], ",", [[1250, 8], [[1, 250], 8]]),
        (["1.250", "8"], ";", [[1250, 8]]),
        (["$12", "$4.50", ""], ",", []),
        (["12 kg", "4 kg"], ",", []),
        (["2,03125", "3,0625"], "\t", [[2.03125, 3.0625], [[2, 3125], [3, 625]]]),
        (["1 000", "2 050"], ",", [[1000, 2050], [[1, 0], [2, 50]]]),
    ],
)
def test_each_reading_of_a_cell_is_offered_and_reachable(table, cells, delimiter, readings):
    table(cells, delimiter)
    message = message_of(columns=["x"])
    assert "line 2, column 'x'" in message
    as_text = [cell.encode() or None for cell in cells]
    assert repr([write(columns=each) for each in offered(message)]) == repr([*readings, as_text])


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["2,5", "3,25"], ";", [2.5, 3.25]),
        (["1 000,5", "2"], ";", [1000.5, 2.0]),
        (["31.12.2024"], ";", [b"31.12.2024"]),
        (["1,250.75", "1,000"], ",", [1250.75, 1000.0]),
        (["1 22 7 1000"], ",", [b"1 22 7 1000"]),
    ],
)
def test_a_column_with_one_reading_gives_no_message(table, cells, delimiter, values):
    table(cells, delimiter)
    assert repr(write(columns=["x"])) == repr(values)


def test_a_declared_float_does_not_hide_a_factor_of_1000(table):
    table(["1,250", "800"])
    message = message_of(columns={"x": FLOAT})
    assert "as a frame" in message and write(columns=offered(message)[0]) == [1250, 800]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["sun rain", "sun", "rain"], [b"sun", b"rain"]),
        (["sun rain", "rain sun"], [b"sun", b"rain"]),
        (["a b", "a c", "b c", "a b c"], [b"a", b"b"]),
        (["sea lion|seal", "walrus"], [b"sea lion", b"seal"]),
        (["cat;dog", "bird"], [b"cat", b"dog"]),
        (["cat, dog", "dog"], [b"cat", b"dog"]),
        (["['cat', 'dog']", "['cat']"], [b"cat", b"dog"]),
        (["[3, 4]", "[]"], [3, 4]),
        (["16 0", "1", "2", "3", "4"], [16, 0]),
        (["4,10", "3"], [4, 10]),
        (["7 110", "3"], [7, 110]),
    ],
)
def test_each_reading_of_a_label_is_offered_and_reachable(table, cells, labels):
    table(cells)
    as_name, *_, as_list = offered(message_of(labels="x"))
    assert write(TEXT, labels="x", columns=as_name) == [cell.encode() for cell in cells]
    assert write(TEXT, labels="x", classes=cells) == [cell.encode() for cell in cells]
    assert write(columns=as_list)[0] == labels


def test_a_label_with_thousands_can_be_one_id(table):
    table(["7 110", "3"])
    as_id = offered(message_of(labels="x"))[1]
    assert write("image/class/label", labels="x", columns=as_id) == [7110, 3]


def test_names_that_differ_in_their_spaces_are_no_lists(table):
    table(["sea lion", "sea\xa0lion", "sea  lion"])
    assert "could be one class or two" in message_of(labels="x")


def test_labels_joined_by_another_sign_are_refused(table):
    table(["cat+dog", "cat", "dog"])
    assert "['cat', 'dog']" in message_of(labels="x")


@pytest.mark.parametrize(
    "cells",
    [
        ["hot dog", "dog", "teddy bear", "bear"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["T-shirt/top", "Ankle boot", "crane (bird)", "(none)"],
        ["10 mg", "20 mg"],
    ],
)
def test_names_of_several_words_are_classes(table, cells):
    table(cells)
    assert write(TEXT, labels="x") == [cell.encode() for cell in cells]


@pytest.mark.parametrize(("spec", "error"), [({"x": "int64"}, TypeError), ({}, ValueError)])
def test_bad_declarations(table, spec, error):
    table(["1"])
    with pytest.raises(error, match="columns"):
        write(columns=spec)


def test_types_are_stored_only_when_declared(table):
    table(["1"])
    for columns, stored in [({"x": None}, '["x"]'), ({"x": INTEGERS}, '{"x": "int64[]"}')]:
        write(columns=columns)
        assert f'"columns": {stored}' in json.dumps(manifest())
    with pytest.raises(FileExistsError, match="columns"):
        write(columns={"x": FLOATS}, overwrite=False)


def test_the_command_offers_and_takes_declarations(table):
    warnings.simplefilter("always", UserWarning)
    table(["7 110", ""])
    images = ["images", "in", "out", "--table", "t.csv", "--labels", "none", "--no-shuffle"]
    flags = re.findall(r"--columns \S+", command(*images, "--columns", "x")[2])
    assert flags == ["--columns x:int64", "--columns 'x:int64[]'", "--columns x:string"]
    for flag, values in zip(flags[:2], [[[7110], []], [[7, 110], []]], strict=True):
        status, _, message = command(*images, "--overwrite", *shlex.split(flag))
        assert (status, message) == (0, "")
        assert [row["x"].tolist() for row in fasttfr.Reader("out", "auto")] == values
    assert "--columns 'x:int64[]'" in command(*images, "--columns", "file,x:float32[]")[2]
    assert "a type is int64" in command(*images, "--columns", "x:int32")[2]
