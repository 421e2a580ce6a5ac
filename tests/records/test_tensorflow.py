"""Files exchanged with real TensorFlow, and fasttfr.tensorflow.dataset."""

import io

import numpy as np
import pytest
from record_support import plain, write_ids, write_rows

import fasttfr

RANDOM = np.random.default_rng(0)
RECORDS = [RANDOM.integers(0, 64, size, np.uint8).tobytes() for size in [0, 9, 300_000] * 9]
COMPRESSIONS = ["", "GZIP", "ZLIB"]


@pytest.mark.parametrize("records", [RECORDS, []], ids=len)
@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_tensorflow_reads_our_files(tf, tmp_path, compression, records):
    path = write_rows(tmp_path / "a", records, compression=compression)
    assert [each.numpy() for each in tf.data.TFRecordDataset(str(path), compression)] == records


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_we_read_tensorflows_files(tf, tmp_path, compression):
    with tf.io.TFRecordWriter(str(tmp_path / "a"), compression) as writer:
        for record in RECORDS:
            writer.write(record)
            writer.flush()
    assert list(fasttfr.Reader(tmp_path / "a").records()) == RECORDS


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_tensorflow_reads_a_flushed_compat_file(tf, tmp_path, compression):
    path = str(tmp_path / "a")
    with fasttfr.compat.io.TFRecordWriter(path, tf.io.TFRecordOptions(compression)) as writer:
        for record in RECORDS:
            writer.write(record)
            writer.flush()
    assert [each.numpy() for each in tf.data.TFRecordDataset(path, compression)] == RECORDS


def test_tensorflow_parses_our_sequences(tf, tmp_path):
    with fasttfr.Writer(tmp_path / "a") as writer:
        writer.write_sequence({"n": -1}, {"k": np.eye(2)})
    context, lists = tf.io.parse_single_sequence_example(
        next(fasttfr.Reader(tmp_path / "a").records()),
        {"n": tf.io.FixedLenFeature([], tf.int64)},
        {"k": tf.io.FixedLenSequenceFeature([2], tf.float32)},
    )
    assert (int(context["n"]), lists["k"].numpy().tolist()) == (-1, [[1, 0], [0, 1]])


def rows_of(source, **options):
    dataset = fasttfr.tensorflow.dataset(source, **options)
    rows = plain(list(dataset.as_numpy_iterator()))
    assert int(dataset.cardinality()) == len(rows)
    return rows


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_dataset_by_its_manifest(tf, tmp_path, compression):
    schema = {
        "raw": fasttfr.RawFeature([2], "float64"),
        "swapped": fasttfr.RawFeature([], ">i4"),
        "default": fasttfr.FixedLenFeature([], "string", "none"),
        "points": fasttfr.FixedLenSequenceFeature([2], "float32", allow_missing=True),
    }
    with fasttfr.ShardWriter(tmp_path, schema, records_per_shard=1, compression=compression) as out:
        out.write({"id": 0, "tags": [], "raw": [0.1, 0.2], "swapped": 1, "points": [1, 2]})
        out.write({"id": 1, "tags": ["a"], "raw": [0.3, 0.4], "swapped": 2, "default": "given"})
    assert rows_of(tmp_path) == plain(list(fasttfr.Reader(tmp_path, "auto")))


def test_a_dataset_of_loose_files(tf, tmp_path):
    write_rows(tmp_path / "a.gz", [{"id": 0, "pair": [1.0, 2.0], "tags": ["x"], "none": None}])
    write_rows(tmp_path / "b", [{"id": 1, "pair": [3.0, 4.0], "tags": None}])
    assert rows_of(tmp_path / "*") == [
        {"id": 0, "pair": [1, 2], "tags": [b"x"]},
        {"id": 1, "pair": [3, 4], "tags": []},
    ]


def test_splits_and_an_empty_one(tf, tmp_path):
    write_ids(tmp_path, 1)
    write_ids(tmp_path, 0, split="test")
    assert (rows_of(tmp_path, split="train"), rows_of(tmp_path, split="test")) == ([{"id": 0}], [])


def test_what_no_spec_can_parse(tf, tmp_path):
    mixed = write_rows(tmp_path / "a", map(fasttfr.encode_example, [{"k": 1}, {"k": "x"}]))
    with pytest.raises(fasttfr.FeatureError, match="'k' is string in some records and int64"):
        rows_of(mixed)
    with pytest.raises(fasttfr.DatasetError, match="does not hold plain Examples"):
        rows_of(write_rows(tmp_path / "b", [b"text"]))
    with pytest.raises(TypeError, match="needs a path"):
        rows_of(io.BytesIO())


@pytest.mark.parametrize("dtype", ["uint8", "<u2", ">u4", "<u4", "<u8"])
def test_unsigned_raw_features_reach_tensorflow(tf, tmp_path, dtype):
    values = np.array([1, np.iinfo(dtype).max - 1], dtype)
    with fasttfr.ShardWriter(tmp_path, {"x": fasttfr.RawFeature([2], dtype)}) as writer:
        writer.write({"x": values})
    (row,) = fasttfr.tensorflow.dataset(tmp_path)
    assert row["x"].numpy().tolist() == values.tolist()
