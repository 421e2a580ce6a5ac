"""Whole floats under a declared int64, and whole numbers that float32 changes."""

import io
import re
import warnings

import numpy as np
import pytest
from record_support import plain

import fasttfr
from fasttfr import FeatureError, FixedLenFeature, Ragged, RawFeature, VarLenFeature
from fasttfr._native import Encoder

pytestmark = pytest.mark.filterwarnings("error")

ODD = 2**24 + 1
INTEGERS, FLOATS = {"k": VarLenFeature("int64")}, {"k": VarLenFeature("float32")}
WAYS = {
    "row": lambda writer, value: writer.write({"k": value}),
    "column": lambda writer, value: writer.write_batch({"k": [value]}),
    "array": lambda writer, value: writer.write_batch({"k": np.array([value])}),
    "ragged": lambda writer, value: writer.write_batch(
        {"k": Ragged(np.ravel(value), [0, np.size(value)])}
    ),
    "context": lambda writer, value: writer.write_sequence({"k": value}, {}),
    "step": lambda writer, value: writer.write_sequence({}, {"k": [value]}),
}


@pytest.fixture(params=WAYS)
def write(request):
    return WAYS[request.param]


def key_and_value_of(caught):
    found = (re.match(r"feature '(\w+)': (-?\d+) is stored", str(each.message)) for each in caught)
    return [(each[1], int(each[2])) for each in found]


def stored(write, values, schema=None):
    """The values that come back, and the key and value of each warning."""
    file = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught, fasttfr.Writer(file, schema) as writer:
        warnings.simplefilter("always")
        for value in values:
            write(writer, value)
    records = fasttfr.Reader(io.BytesIO(file.getvalue())).sequences()
    rows = [context["k"] if context else lists["k"][0] for context, lists in records]
    return plain(rows), key_and_value_of(caught)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (36061000100.0, [36061000100]),
        (-0.0, [0]),
        (1 - 2.0**53, [1 - 2**53]),
        ([3, 2.0**53 - 1], [3, 2**53 - 1]),
        (np.float32(8), [8]),
        (np.float16([1, -2]), [1, -2]),
        (np.float32([4, 5]), [4, 5]),
        (np.array([ODD, 2], ">f8"), [ODD, 2]),
        (np.longdouble([6]), [6]),
    ],
)
def test_a_declared_int64_takes_whole_floats(write, value, expected):
    assert stored(write, [value] * 3, INTEGERS) == ([expected] * 3, [])


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (2.5, "round it"),
        (np.nan, "for a blank"),
        (1e30, "int64's range"),
        (2.0**63, "range"),
        (2.0**53, "lost digits"),
    ],
)
def test_a_declared_int64_refuses_other_floats(write, value, problem):
    with pytest.raises(FeatureError, match=rf"'k'\[1\]: .*{problem}"):
        stored(write, [[1.0, value]], INTEGERS)


def test_an_inferred_int64_takes_no_floats(write):
    with pytest.raises(FeatureError, match="declared 'int64' takes whole floats"):
        stored(write, [1, 2.0])


@pytest.mark.parametrize("schema", [None, FLOATS])
@pytest.mark.parametrize(
    ("value", "first"),
    [
        (ODD, ODD),
        (-float(ODD), -ODD),
        (1e18, 10**18),
        (2**60 + 1, 2**60 + 1),
        ([0.5, 2.0**24, ODD + 2, ODD], ODD + 2),
        (np.float64(ODD), ODD),
        (np.int32([1, ODD]), ODD),
        (np.uint64([2**64 - 1]), 2**64 - 1),
    ],
)
def test_a_changed_whole_number_warns_once(write, value, first, schema):
    rows, said = stored(write, [0.5, 0.5, value, value, float(ODD + 4)], schema)
    assert said == [("k", first)]
    assert rows[2] == np.ravel(value).astype(float).astype(np.float32).tolist()


@pytest.mark.parametrize(
    "value", [0.1, 2**24, 2.0**40, ODD + 0.5, 1e30, -3e38, np.inf, np.float32(1e10)]
)
def test_other_numbers_give_no_warning(write, value):
    assert stored(write, [value] * 3, FLOATS) == ([[float(np.float32(value))]] * 3, [])


@pytest.mark.parametrize("way", ["row", "column", "array", "step"])
def test_a_raw_float32_warns_too(way):
    values = [[1e30, 0.5], [2**25, ODD], [ODD + 2.0, 0]]
    rows, said = stored(WAYS[way], values, {"k": RawFeature([2], "float32")})
    assert rows == [[np.float32(each).tobytes()] for each in values]
    assert said == [("k", ODD)]


def test_each_key_and_each_writer_warns_at_the_callers_line(tmp_path):
    for writer in (fasttfr.Writer(tmp_path / "a"), fasttfr.ShardWriter(tmp_path / "b")):
        with writer, pytest.warns(UserWarning, match="pass a schema") as caught:
            writer.write({"a": float(ODD), "b": 0.5})
            writer.write_sequence({"b": ODD}, {"a": [float(ODD)], "b": [float(ODD)]})
        assert [key for key, _ in key_and_value_of(caught)] == ["a", "b"]
        assert {each.filename for each in caught} == {__file__}


def test_encode_example_warns():
    with pytest.warns(UserWarning, match="feature 'when'") as caught:
        fasttfr.encode_example({"id": ODD, "when": [ODD, 0.5], "mass": 6e24})
    assert len(caught) == 1


def test_a_tally_has_the_first_changed_value_of_the_accepted_rows():
    encoder = Encoder({"n": FixedLenFeature([], "int64", 0)})
    with pytest.raises(FeatureError):
        encoder.encode({"a": ODD + 8.0, "n": "text"})
    encoder.encode({"a": 0.5, "n": ODD})
    assert encoder.tallies()["a"].rounded is None
    encoder.encode({"a": [10**30, ODD]})
    long = np.zeros(3 << 19)
    long[-2] = ODD
    encoder.encode_entries({"a": [float(ODD)], "b": [long]}, 1)
    rounded = {key: tally.rounded for key, tally in encoder.tallies().items()}
    assert rounded == {"n": None, "a": 10**30, "b": ODD}
