"""Whole floats under a declared int64, and large numbers that float32 changes."""

import io

import numpy as np
import pytest
from record_support import plain

import fasttfr
from fasttfr import FeatureError, Ragged, RawFeature, VarLenFeature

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


def stored(write, values, schema=None):
    file = io.BytesIO()
    with fasttfr.Writer(file, schema) as writer:
        for value in values:
            write(writer, value)
    records = fasttfr.Reader(io.BytesIO(file.getvalue())).sequences()
    return plain([context["k"] if context else lists["k"][0] for context, lists in records])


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
    assert stored(write, [value] * 3, INTEGERS) == [expected] * 3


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


@pytest.mark.parametrize(
    ("value", "first"),
    [
        (ODD, ODD),
        (-float(ODD), -ODD),
        (1e18, 1e18),
        (ODD + 0.5, ODD + 0.5),
        (2**60 + 1, 2**60 + 1),
        ([0.5, 2.0**24, ODD + 2, ODD], ODD + 2),
        (np.float64(ODD), ODD),
        (np.int32([1, ODD]), ODD),
        (np.uint64([2**64 - 1]), 2**64 - 1),
    ],
)
def test_a_large_number_is_rounded_only_if_that_is_declared(write, value, first):
    with pytest.raises(FeatureError, match=r"'k'.* would be stored as .*float32") as caught:
        stored(write, [0.5, 0.5, value])
    assert f": {first}" in str(caught.value)
    rounded = np.ravel(value).astype(float).astype(np.float32)
    assert stored(write, [0.5, 0.5, value], FLOATS)[2] == rounded.tolist()
    assert stored(write, [0.5, 0.5, rounded])[2] == rounded.tolist()


@pytest.mark.parametrize("value", [0.1, 2**24, 2.0**40, 2**24 - 0.25, 1e30, -3e38, np.inf])
def test_other_numbers_need_no_declaration(write, value):
    assert stored(write, [0.5, value, value])[1:] == [[float(np.float32(value))]] * 2


@pytest.mark.parametrize("way", ["row", "column", "array", "step"])
def test_a_raw_float32_is_a_declaration(way):
    values = [[1e30, 0.5], [2**25, ODD], [ODD + 2.0, 0]]
    rows = stored(WAYS[way], values, {"k": RawFeature([2], "float32")})
    assert rows == [[np.float32(each).tobytes()] for each in values]


def test_a_refused_number_leaves_no_record(tmp_path, write):
    for writer in (fasttfr.Writer(tmp_path / "a"), fasttfr.ShardWriter(tmp_path / "b")):
        with writer:
            write(writer, 0.5)
            with pytest.raises(FeatureError, match="would be stored as"):
                write(writer, float(ODD))
    assert fasttfr.count(tmp_path / "a") == fasttfr.count(tmp_path / "b") == 1


def test_a_rounded_number_far_into_an_array_is_named():
    long = np.zeros(3 << 19)
    long[-2] = ODD
    with pytest.raises(FeatureError, match=rf"'when'\[{len(long) - 2}\]: {ODD}"):
        fasttfr.encode_example({"id": ODD, "mass": 6e24, "when": long})
