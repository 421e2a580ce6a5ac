"""Small rows take shortcuts when written and when batched. They must change nothing."""

import json
import pickle
import random

import numpy as np
import pytest

import fasttfr
from fasttfr import compat


def protobuf_bytes(row, kinds):
    """Entry by entry, since protobuf keeps no order among keys."""
    entries = b""
    for key, value in row.items():
        features = compat.train.Features()
        values = getattr(features.feature[key], f"{kinds[key]}_list")
        values.SetInParent()
        values.value.extend(value if isinstance(value, list) else [value])
        entries += features.SerializeToString()
    # A BytesList is a field 1 around its value, as an Example is around its Features.
    return compat.train.BytesList(value=[entries]).SerializeToString()


def rows_around_one_length_byte(key_size, count=400):
    chance = random.Random(key_size)
    kinds = {
        letter * key_size: kind
        for letter, kind in zip("ibf", ("int64", "bytes", "float"), strict=True)
    }
    makers = {
        "int64": lambda: [
            chance.choice([0, 127, 128, -1, 2**40]) for _ in range(chance.randrange(24))
        ],
        "bytes": lambda: [
            chance.randbytes(chance.randrange(130)) for _ in range(chance.choice([1, 1, 2]))
        ],
        "float": lambda: [chance.randrange(99) / 4 for _ in range(chance.randrange(34))],
    }
    rows = [{key: makers[kind]() for key, kind in kinds.items()} for _ in range(count)]
    return [dict(zip(kinds, (1, b"", 0.5), strict=True)), *rows], kinds


@pytest.mark.parametrize("key_size", [1, 22, 23, 54, 55, 120])
@pytest.mark.parametrize("way", ["rows", "columns"])
def test_bytes_equal_protobufs_where_lengths_change_width(tmp_path, key_size, way):
    rows, kinds = rows_around_one_length_byte(key_size)
    with fasttfr.Writer(tmp_path / "a") as writer:
        if way == "rows":
            for row in rows:
                writer.write(row)
        else:
            writer.write_batch({key: [row[key] for row in rows] for key in kinds})
    assert list(fasttfr.Reader(tmp_path / "a").records()) == [
        protobuf_bytes(row, kinds) for row in rows
    ]

    batch = next(fasttfr.Reader(tmp_path / "a").batches(len(rows)))
    for key in kinds:
        assert batch[key].to_list()[1:] == [row[key] for row in rows[1:]]


def test_many_short_entries_make_a_long_record(tmp_path):
    row = {f"key{number}": b"x" * 100 for number in range(200)}
    with fasttfr.Writer(tmp_path / "a") as writer:
        writer.write_batch({key: [value] * 3 for key, value in row.items()})
    assert list(fasttfr.Reader(tmp_path / "a").records()) == [fasttfr.encode_example(row)] * 3


@pytest.mark.parametrize(
    "odd",
    [
        {"a": 2**63, "b": 1.0},
        {"a": 1, "b": 1e39},
        {"a": 1.5, "b": 1.0},
        {"a": [1, 2], "b": 1.0},
        {"a": None, "b": 1.0},
        {"b": 1.0, "c": 1},
    ],
)
def test_rules_still_hold_after_many_plain_rows(tmp_path, odd):
    with fasttfr.Writer(tmp_path / "a", {"a": fasttfr.FixedLenFeature([], "int64")}) as writer:
        for number in range(10):
            writer.write({"a": number, "b": 0.5})
        with pytest.raises(fasttfr.FeatureError, match="record 10"):
            writer.write(odd)
        writer.write({"b": 2, "a": True})
    rows = [(row["a"].tolist(), row["b"].tolist()) for row in fasttfr.Reader(tmp_path / "a")]
    assert rows == [([number], [0.5]) for number in range(10)] + [([1], [2.0])]


def test_rows_with_equal_but_new_keys_count_towards_the_schema(tmp_path):
    lines = ['{"name": "a", "tags": [1, 2]}'] * 5 + [
        '{"name": "é", "tags": [3]}',
        '{"name": "b", "tags": [4]}',
    ]
    with fasttfr.ShardWriter(tmp_path) as writer:
        for line in lines:
            writer.write(json.loads(line))
    batch = next(fasttfr.Reader(tmp_path, "auto").batches(10))
    assert batch["name"].tolist() == [b"a"] * 5 + ["é".encode(), b"b"]
    assert batch["tags"].to_list() == [[1, 2]] * 5 + [[3], [4]]


def test_a_batch_undoes_a_row_that_only_starts_plainly(tmp_path):
    plain = fasttfr.encode_example({"a": 1, "b": 2})
    twice = fasttfr.encode_example({"a": 3, "c": 4}).replace(b"\x01c", b"\x01a")
    extra = fasttfr.encode_example({"a": 5, "b": 6, "z": 7})
    for odd, expected in [(twice, ([4], [])), (extra, ([5], [6])), (plain + extra, ([5], [6]))]:
        with fasttfr.Writer(tmp_path / "a") as writer:
            for record in (plain, odd, plain):
                writer.write(record)
        schema = dict.fromkeys("ab", fasttfr.VarLenFeature("int64"))
        batch = next(fasttfr.Reader(tmp_path / "a", schema).batches(3))
        assert batch["a"].to_list() == [[1], expected[0], [1]]
        assert batch["b"].to_list() == [[2], expected[1], [2]]


def test_an_unfinished_varint_in_a_plain_row_is_refused(tmp_path):
    with fasttfr.Writer(tmp_path / "a") as writer:
        writer.write_batch({"a": np.arange(3)})
        writer.write(fasttfr.encode_example({"a": 1})[:-1] + b"\x81")
    with pytest.raises(fasttfr.FeatureError, match="record 3 is not an Example"):
        list(fasttfr.Reader(tmp_path / "a", {"a": fasttfr.VarLenFeature("int64")}).batches(9))


@pytest.mark.parametrize("length", [0, 1, 8, 9])
@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_short_arrays_have_memory_of_their_own(tmp_path, length, dtype):
    given = np.arange(200 * length, dtype=dtype).reshape(200, length)
    with fasttfr.Writer(tmp_path / "rows.tfrecord") as writer:
        writer.write_batch({"values": given})
    rows = enumerate(fasttfr.Reader(tmp_path / "rows.tfrecord"))
    views = [row["values"][:] for number, row in rows if number % 2]
    for view in views:
        assert view.dtype == dtype and view.flags.aligned
        view.flags.writeable = False
        view.flags.writeable = True
        view += 1
    assert np.array_equal(pickle.loads(pickle.dumps(views)), given[1::2] + 1)
