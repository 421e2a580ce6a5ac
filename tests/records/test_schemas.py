"""Specs, and parsing by them beside TensorFlow's own parsers."""

import io
import itertools

import numpy as np
import pytest
from record_support import example, framed, plain, sequence_example

import fasttfr
from fasttfr import FeatureError, FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, compat

VALUES = {
    "int64": [1, -2, 3, 4],
    "float32": [0.5, 1.5, -2.0, 4.0],
    "string": [b"a", b"", b"c\0", b"d"],
}
FEATURES = [(None, [])] + [(kind, VALUES[kind][:n]) for kind in VALUES for n in range(5)]


def specs(io, dtype):
    values = VALUES[dtype]
    return [
        io.VarLenFeature(dtype),
        *(io.FixedLenFeature(shape, dtype) for shape in ([], [1], [2], [2, 2])),
        io.FixedLenFeature([], dtype, values[3]),
        io.FixedLenFeature([2], dtype, values[2:]),
        io.FixedLenFeature([2, 2], dtype, values),
        io.FixedLenSequenceFeature([], dtype, True),
        io.FixedLenSequenceFeature([2], dtype, True, values[3]),
    ]


def outcome(refusal, parse, *arguments):
    try:
        return parse(*arguments)
    except refusal:
        return "refused"


def arrays(value):
    parts = (
        [value.indices, value.values, value.dense_shape] if hasattr(value, "indices") else [value]
    )
    parts = [part.numpy() if hasattr(part, "numpy") else part for part in parts]
    parts = [np.array(part, object if isinstance(part, bytes) else None) for part in parts]
    return [(part.dtype, part.shape, part.tolist()) for part in parts]


def reader_of(records, schema=None):
    return fasttfr.Reader(io.BytesIO(framed(*records)), schema)


@pytest.mark.parametrize("dtype", VALUES)
def test_examples_parse_as_in_tensorflow(tf, dtype):
    rows = [{"other": ("int64", [1])}] + [{"k": feature} for feature in FEATURES]
    records = [example(row).SerializeToString() for row in rows]

    def batched(module, batch, spec):
        return arrays(module.io.parse_example(batch, {"k": spec})["k"])

    def single(module, record, spec):
        return arrays(module.io.parse_single_example(record, {"k": spec})["k"])

    for theirs, ours in zip(specs(tf.io, dtype), specs(fasttfr, dtype), strict=True):
        accepted = []
        for record in records:
            expected = outcome(tf.errors.InvalidArgumentError, batched, tf, [record], theirs)
            assert outcome(FeatureError, batched, compat, [record], ours) == expected, ours
            row = outcome(FeatureError, fasttfr.decode_example, record, {"k": theirs})
            if expected == "refused":
                assert row == "refused"
                continue
            accepted.append(record)
            assert single(compat, record, ours) == single(tf, record, theirs)
            values = expected[1][2] if isinstance(ours, VarLenFeature) else expected[0][2][0]
            assert plain(row) == {"k": values}
        assert batched(compat, accepted, ours) == batched(tf, accepted, theirs)
        assert batched(compat, [], ours) == batched(tf, tf.constant([], tf.string), theirs)


@pytest.mark.parametrize("dtype", VALUES)
def test_feature_lists_parse_as_in_tensorflow(tf, dtype):
    one, two = (dtype, VALUES[dtype][:1]), (dtype, VALUES[dtype][:2])
    wrong = ("int64", [1]) if dtype != "int64" else ("string", [b"x"])
    steps = [one, two, (dtype, []), (None, []), wrong]
    cases = [{}, {"k": []}, *({"k": pair} for pair in itertools.product([one, two], steps))]
    fixed = itertools.product(([], [2]), [dtype], (False, True))
    wanted = [tf.io.VarLenFeature(dtype), *itertools.starmap(tf.io.FixedLenSequenceFeature, fixed)]
    context = {"n": tf.io.FixedLenFeature([], tf.int64)}

    def theirs(record, spec):
        row, lists, _ = tf.io.parse_sequence_example([record], context, {"k": spec})
        value = lists["k"]
        if isinstance(value, tf.SparseTensor):
            indices, values = value.indices.numpy()[:, 1], value.values.numpy()
            value = [values[indices == step] for step in range(int(value.dense_shape[1]))]
        else:
            value = value.numpy()[0]
        return plain([{"n": row["n"].numpy()[0]}, {"k": value}])

    def ours(record, spec):
        return plain(next(reader_of([record]).sequences(context, {"k": spec})))

    for lists, spec in itertools.product(cases, wanted):
        record = sequence_example({"n": ("int64", [7])}, lists).SerializeToString()
        expected = outcome(tf.errors.InvalidArgumentError, theirs, record, spec)
        assert outcome(FeatureError, ours, record, spec) == expected, (lists, spec)


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize(
    ("dtype", "kind"), [("int64", int), ("float32", np.float32), ("string", bytes)]
)
def test_the_type_of_a_scalar(dtype, kind, stored):
    value = VALUES[dtype][0]
    record = fasttfr.encode_example({"k": value if stored else None})
    found = fasttfr.decode_example(record, {"k": FixedLenFeature([], dtype, value)})["k"]
    assert (type(found), found) == (kind, value)


def test_rows_and_batches_by_a_schema():
    schema = {
        "grid": FixedLenFeature([2, 1], "int64", [8, 9]),
        "tags": VarLenFeature("string"),
        "points": FixedLenSequenceFeature([2], "float32", True, -1),
    }
    rows = [{"grid": [1, 2], "tags": "a", "points": [1.0, 2.0], "unwanted": 0}, {}]
    reader = reader_of(map(fasttfr.encode_example, rows), schema)
    assert plain(list(reader)) == [
        {"grid": [[1], [2]], "tags": [b"a"], "points": [[1, 2]]},
        {"grid": [[8], [9]], "tags": [], "points": []},
    ]
    assert plain(next(reader.batches(2))) == {
        "grid": [[[1], [2]], [[8], [9]]],
        "tags": [[b"a"], []],
        "points": [[[1, 2]], [[-1, -1]]],
    }


def test_a_default_is_never_shared():
    schema = {"k": FixedLenFeature([2], "int64", [1, 2])}
    fasttfr.decode_example(b"", schema)["k"][0] = 9
    assert fasttfr.decode_example(b"", schema)["k"].tolist() == [1, 2]


def test_a_bad_step_is_named():
    record = sequence_example({}, {"k": [("int64", [1]), ("int64", [])]}).SerializeToString()
    spec = FixedLenSequenceFeature([], "int64")
    with pytest.raises(FeatureError, match=r"record 0, feature list 'k'\[1\]: expected 1 value"):
        list(reader_of([record]).sequences(None, {"k": spec}))
    with pytest.raises(FeatureError, match=r"feature list 'other'.*allow_missing=True"):
        list(reader_of([record]).sequences(None, {"other": spec}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], "float64"), "RawFeature"),
        (([None], "int64"), "VarLenFeature takes any number"),
        (([0], "int64"), "positive integers"),
        (([2], "int64", 0), r"default_value does not fit.*expected 2 value\(s\)"),
        (([], "int64", "x"), "default_value does not fit.*expected an integer"),
    ],
)
def test_bad_specs(arguments, message):
    with pytest.raises(ValueError, match=message):
        FixedLenFeature(*arguments)


def test_bad_schemas():
    with pytest.raises(TypeError, match="got 'k': 'int64'"):
        reader_of([], {"k": "int64"})
    with pytest.raises(ValueError, match="needs allow_missing=True"):
        reader_of([], {"k": FixedLenSequenceFeature([], "int64")})
