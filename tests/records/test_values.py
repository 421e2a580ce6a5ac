"""What write() makes of Python values, and what it refuses."""

import array
import enum
import io
import types

import numpy as np
import pytest
from PIL import Image
from record_support import by_protobuf, example, framed, plain, sequence_by_protobuf

import fasttfr
from fasttfr import FeatureError, FixedLenFeature, FixedLenSequenceFeature, VarLenFeature

GRID = np.arange(6).reshape(2, 3)
UNALIGNED = np.frombuffer(b"\0" + np.float32([1, 2]).tobytes(), np.float32, offset=1)


def written(*rows, schema=None):
    file = io.BytesIO()
    with fasttfr.Writer(file, schema) as writer:
        for row in rows:
            writer.write(row)
    return records_in(file)


def records_in(file):
    return list(fasttfr.Reader(io.BytesIO(file.getvalue())).records())


@pytest.mark.parametrize(
    ("value", "kind", "values"),
    [
        (True, "int64", [1]),
        (np.bool_(True), "int64", [1]),
        (enum.IntEnum("Size", "small large").large, "int64", [2]),
        ([-(2**63), 2**63 - 1], "int64", [-(2**63), 2**63 - 1]),
        (range(3), "int64", [0, 1, 2]),
        (((1, 2), [3, 4], np.int8([5, 6])), "int64", [1, 2, 3, 4, 5, 6]),
        (array.array("h", [1, -2]), "int64", [1, -2]),
        (GRID.T, "int64", [0, 3, 1, 4, 2, 5]),
        (GRID[::-1, ::2].astype(">i4"), "int64", [3, 5, 0, 2]),
        (np.array(7), "int64", [7]),
        (np.zeros((0, 3), np.uint8), "int64", []),
        (0.1, "float32", [float(np.float32(0.1))]),
        (float("-inf"), "float32", [float("-inf")]),
        ([1, 2.5], "float32", [1.0, 2.5]),
        (np.float16([0.5]), "float32", [0.5]),
        (np.longdouble([0.5]), "float32", [0.5]),
        (GRID.astype(">f4").T[0], "float32", [0.0, 3.0]),
        (UNALIGNED, "float32", [1.0, 2.0]),
        ([np.float32([1]), np.float32([2])], "float32", [1.0, 2.0]),
        ("李雷", "string", ["李雷".encode()]),
        ([b"a\0", "", bytearray(b"c")], "string", [b"a\0", b"", b"c"]),
        (memoryview(b"abcd")[::2], "string", [b"ac"]),
        (np.array([["a"], ["é"]]), "string", [b"a", "é".encode()]),
        (np.array([b"a", "b"], object), "string", [b"a", b"b"]),
        (None, None, []),
        ([], None, []),
    ],
)
def test_values(value, kind, values):
    assert by_protobuf(fasttfr.encode_example({"k": value})) == {"k": (kind, values)}


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4"])
def test_the_limits_of_each_integer_type(dtype):
    limits = [int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)]
    row = {"i": np.array(limits, dtype), "f": np.array(limits, dtype)}
    (record,) = written(row, schema={"f": VarLenFeature("float32")})
    assert by_protobuf(record) == {
        "i": ("int64", limits),
        "f": ("float32", np.float32(limits).tolist()),
    }


def test_nulls_inside_a_value_never_become_nan():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    for make in (pa.array, pd.array, lambda items: pd.Series(items, dtype="Int64")):
        assert by_protobuf(fasttfr.encode_example({"k": make([1, 2])})) == {"k": ("int64", [1, 2])}
        with pytest.raises(FeatureError, match="expected an array without nulls"):
            fasttfr.encode_example({"k": make([1, None])})


def test_a_kind_holds_once_it_is_known():
    records = written({"k": []}, {"k": 1.5}, {"k": 2}, {"k": []}, {"k": None})
    assert [by_protobuf(record)["k"] for record in records] == [
        (None, []),
        ("float32", [1.5]),
        ("float32", [2.0]),
        ("float32", []),
        (None, []),
    ]


def test_every_form_of_record():
    message = example({"k": ("int64", [1])})
    data = message.SerializeToString()
    forms = [{"k": 1}, types.MappingProxyType({"k": 1}), message, bytearray(data), memoryview(data)]
    assert written(*forms, b"") == [data] * 5 + [b""]


def test_framing_vectors():
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        writer.write(b"")
        writer.write(b"hello")
    expected = "0000000000000000 29039807 d8ea82a2 0500000000000000 eab2043e 68656c6c6f bb1f1c19"
    assert file.getvalue() == framed(b"", b"hello") == bytes.fromhex(expected)


def endless_list():
    items = []
    items.append(items)
    return items


def endless_array():
    cell = np.empty((), object)
    cell.reshape(1)[:] = np.fromiter([cell], object)
    return cell


REFUSED = [
    ({"n": 1.5}, r"feature 'n': expected an integer, got float 1.5;.*'float32'"),
    ({"n": [1, 2, "x"]}, r"feature 'n'\[2\]: expected an integer, got str 'x'; a key holds one"),
    ({"n": [1, None]}, r"feature 'n'\[1\]: expected an integer, got None"),
    ({"n": 2**63}, r"feature 'n': expected an integer within int64's range, got int 92"),
    ({"n": np.uint64([1, 2**63])}, r"feature 'n'\[1\]: expected a number within int64's range"),
    ({"n": np.float32([1])}, r"feature 'n'.*expected an integer, got an array of float32"),
    ({"k": 1e39}, r"feature 'k': expected a number within float32's range.*RawFeature"),
    ({"k": np.array([0, 0, -1e39])}, r"feature 'k'\[2\]: expected a number within float32's"),
    ({"k": [0.5, 10**400]}, r"feature 'k'\[1\]: .*got an int of 1329 bits"),
    ({"k": "\udc80"}, r"feature 'k': expected text that UTF-8 can hold.*fsencode"),
    ({"k": {1}}, r"feature 'k': expected .*got set"),
    ({"k": {"a": 1}}, r"feature 'k': expected .*got dict"),
    ({"k": np.array([1j])}, r"feature 'k'.*complex128; convert it"),
    ({"k": np.timedelta64(1, "s")}, r"feature 'k'.*store times as"),
    ({"k": np.ma.array([1, 2], mask=[0, 1])}, r"feature 'k'.*fill them first"),
    ({"k": Image.new("L", (1, 1))}, r"feature 'k'.*pass the file's bytes"),
    ({"k": endless_list()}, r"feature 'k'.*at most 32 levels of lists, got list"),
    ({"k": endless_array()}, r"feature 'k'.*at most 32 levels of lists, got an array"),
    ({"k": example({"k": (None, [])})}, r"feature 'k'.*got Example; pass plain values"),
    ({3: 1}, r"expected each key to be a str, got int 3"),
    ({"\udc80": 1}, r"expected a key that UTF-8 can hold"),
    ("text", r"expected a dict, bytes or a protobuf message, got str"),
    ({"k": [bytes(2**20)] * 2048}, r"2 GiB or more"),
]


@pytest.mark.parametrize(("row", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_refused_row_leaves_no_trace(row, message):
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        writer.write({"n": 1})
        with pytest.raises(FeatureError, match=rf"^record 1\b.*{message}"):
            writer.write({"new": 1, **row} if isinstance(row, dict) else row)
        writer.write({"n": 2, "new": "text"})
    assert list(map(by_protobuf, records_in(file))) == [
        {"n": ("int64", [1])},
        {"n": ("int64", [2]), "new": ("string", [b"text"])},
    ]


@pytest.mark.parametrize(
    "refused",
    [
        lambda writer, data: writer.write({"data": data, "bad": object()}),
        lambda writer, data: writer.write({"data": data, 3: 1}),
        lambda writer, data: writer.write_sequence({"data": data}, {"bad": [object()]}),
    ],
)
def test_a_refused_row_lets_go_of_its_buffers(refused):
    data = bytearray(b"abc")
    with fasttfr.Writer(io.BytesIO()) as writer:
        with pytest.raises(FeatureError):
            refused(writer, data)
        data += b"d"
    assert data == b"abcd"


@pytest.mark.parametrize(
    ("spec", "row", "message"),
    [
        (FixedLenFeature([2], "int64"), {"k": [1]}, r"expected 2 value\(s\).*got 1"),
        (FixedLenFeature([], "int64"), {}, "got none; give the key a default_value"),
        (FixedLenFeature([], "int64"), {"k": None}, "got none"),
        (FixedLenFeature([], "int64", 0), {"k": []}, r"expected 1 value\(s\).*got 0"),
        (VarLenFeature("string"), {"k": 1}, "expected text or bytes, got int 1"),
        (FixedLenSequenceFeature([2], "int64"), {"k": [1]}, "a multiple of 2 values, got 1"),
    ],
)
def test_values_must_fit_the_schema(spec, row, message):
    with pytest.raises(FeatureError, match=f"record 0, feature 'k': .*{message}"):
        written(row, schema={"k": spec})


def test_a_feature_list_takes_any_form_of_column():
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        for steps in (GRID, GRID.tolist(), fasttfr.Ragged(range(6), [0, 3, 6])):
            writer.write_sequence(None, {"k": steps})
    expected = ({}, {"k": [("int64", [0, 1, 2]), ("int64", [3, 4, 5])]})
    assert list(map(sequence_by_protobuf, records_in(file))) == [expected] * 3


@pytest.mark.parametrize(
    ("shape", "steps"), [([], [1, [2, 3]]), ([], [1, None]), ([2], [[1, 2], [1, 2, 3, 4]])]
)
def test_each_step_must_fit_the_schema(shape, steps):
    file = io.BytesIO()
    with (
        fasttfr.Writer(file, {"k": FixedLenSequenceFeature(shape, "int64")}) as writer,
        pytest.raises(FeatureError, match="record 0, step 1, feature list 'k': expected"),
    ):
        writer.write_sequence({}, {"k": steps})
    assert file.getvalue() == b""


def test_a_required_key_may_be_a_feature_list():
    file, schema = io.BytesIO(), {"k": fasttfr.RawFeature([3], "float64")}
    with fasttfr.Writer(file, schema) as writer:
        writer.write_sequence({}, {"k": GRID / 10})
    (pair,) = fasttfr.Reader(io.BytesIO(file.getvalue())).sequences(None, schema)
    assert plain(pair) == [{}, {"k": (GRID / 10).tolist()}]
