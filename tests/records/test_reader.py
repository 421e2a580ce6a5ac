"""Sources, rows and batches."""

import gzip
import io
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from record_support import framed, ids, plain, typed, write_ids, write_rows

import fasttfr
from fasttfr import DatasetError, FeatureError, FixedLenFeature, Reader, VarLenFeature

ID = {"id": FixedLenFeature([], "int64")}


def file_of(path, numbers):
    return write_rows(path, ({"id": number} for number in numbers))


def test_files_globs_lists_and_folders(tmp_path):
    second, first = file_of(tmp_path / "b.gz", [2]), file_of(tmp_path / "a[0].tfrecord", [0, 1])
    assert ids(Reader(first)) == ids(Reader(os.fsencode(first))) == [0, 1]
    assert ids(Reader(tmp_path / "*")) == [0, 1, 2]
    assert ids(Reader([second, str(first)])) == [2, 0, 1]
    (tmp_path / "notes.txt").write_text("no records")
    assert ids(Reader(tmp_path)) == [0, 1, 2]


def test_no_match_is_an_error(tmp_path):
    for source in (tmp_path / "a", tmp_path / "*.tfrecord", tmp_path):
        with pytest.raises(FileNotFoundError, match=tmp_path.name):
            Reader(source)
    with pytest.raises(FileNotFoundError, match="empty"):
        Reader([])


def test_splits_of_a_folder_from_another_writer(tmp_path):
    file_of(tmp_path / "d-train.tfrecord-00000-of-00002", [0])
    file_of(tmp_path / "d-test.tfrecord-00000-of-00001", [1])
    with pytest.raises(DatasetError, match="several splits: 'test', 'train'; choose one"):
        Reader(tmp_path)
    with pytest.raises(DatasetError, match="no split 'val'; it has"):
        Reader(tmp_path, split="val")
    assert ids(Reader(tmp_path, split="test")) == [1]
    with pytest.raises(DatasetError, match="00001-of-00002 is missing"):
        Reader(tmp_path, split="train")


def test_a_list_of_dataset_folders(tmp_path):
    folders = [write_ids(tmp_path / "a", 2), write_ids(tmp_path / "b", 1, first=2)]
    assert list(Reader(folders, "auto")) == [{"id": 0}, {"id": 1}, {"id": 2}]


def test_a_file_object_is_read_from_where_it_stands_and_left_open():
    file = io.BytesIO(b"skip" + gzip.compress(framed(b"a", b"b")))
    file.seek(4)
    reader = Reader(file)
    assert list(reader.records()) == list(reader.records()) == [b"a", b"b"]
    assert not file.closed


def test_a_pipe_is_read_once():
    out, into = os.pipe()
    os.write(into, framed(b"a"))
    os.close(into)
    with open(out, "rb") as file:
        reader = Reader(file)
        assert list(reader.records()) == [b"a"]
        with pytest.raises(ValueError, match="only once"):
            list(reader.records())


def test_content_is_not_taken_for_a_path():
    with pytest.raises(TypeError, match=r"wrap it in io\.BytesIO"):
        Reader(framed(b"a"))


def test_a_text_file_object_is_refused(tmp_path):
    with open(file_of(tmp_path / "a", [-1])) as file, pytest.raises(TypeError, match="'rb'"):
        list(Reader(file))


@pytest.mark.parametrize(
    "options",
    [{"on_corrupt": "ignore"}, {"compression": "lz4"}, {"max_record_size": 0}, {"schema": ["id"]}],
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        Reader(io.BytesIO(), **options)


def test_values_outlive_the_reading(tmp_path):
    rows = [{"id": i, "f": np.full(500, i, np.float32), "s": b"%d" % i} for i in range(600)]
    found = list(Reader(write_rows(tmp_path / "a", rows)))
    assert plain(found) == [{"id": [i], "f": [i] * 500, "s": [b"%d" % i]} for i in range(600)]
    assert found[0]["f"].flags.writeable


def test_more_keys_than_are_cached(tmp_path):
    rows = [{f"key {i}": i, "shared": None} for i in range(5000)]
    found = map(typed, Reader(write_rows(tmp_path / "a", rows)))
    assert list(found) == [{f"key {i}": ("int64", [i]), "shared": (None, [])} for i in range(5000)]


def test_batches_cross_files(tmp_path):
    reader = Reader(write_ids(tmp_path, 7, per_shard=2), ID)
    assert plain([batch["id"] for batch in reader.batches(3)]) == [[0, 1, 2], [3, 4, 5], [6]]
    assert len(list(reader.batches(3, drop_remainder=True))) == 2
    with pytest.raises(ValueError, match="size must be at least 1"):
        reader.batches(0)


def test_large_batches_keep_their_strings(tmp_path):
    names = [b"%0100d" % i for i in range(9000)]
    path = write_rows(tmp_path / "a", ({"s": name} for name in names))
    (batch,) = Reader(path, {"s": FixedLenFeature([], "string")}).batches(9000)
    assert (batch["s"].dtype, batch["s"].tolist()) == (object, names)


def test_batches_without_a_schema(tmp_path):
    rows = [{"a": [1, 2], "none": None}, {"b": "x"}, {"a": 3}]
    assert plain(list(Reader(write_rows(tmp_path / "a", rows)).batches(2))) == [
        {"a": [[1, 2], []], "none": None, "b": [[], [b"x"]]},
        {"a": [[3]], "none": None, "b": [[]]},
    ]


def test_a_column_has_one_kind(tmp_path):
    path = write_rows(tmp_path / "a", map(fasttfr.encode_example, [{"k": 1}, {"k": "x"}]))
    with pytest.raises(FeatureError, match=r"record 1, feature 'k'.*iterate over the rows"):
        list(Reader(path).batches(2))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"id": "x"}, ", feature 'id': expected int64 values, got string; fix the dtype"),
        ({"id": [1, 2]}, r", feature 'id': expected 1 value\(s\), got 2"),
        ({"ID": 1}, ", feature 'id': expected a value.*check its spelling"),
        (b"\xff", " is not an Example"),
    ],
)
def test_a_misfit_names_its_file_and_record(tmp_path, bad, message):
    good = fasttfr.encode_example({"id": 7})
    files = [write_rows(tmp_path / "a", [good] * 3), write_rows(tmp_path / "b", [good, bad])]
    reader, rows = Reader(files, ID), []
    with pytest.raises(FeatureError, match=rf"[/\\]b: record 1{message}"):
        rows.extend(reader)
    assert len(rows) == 4
    for others in (reader.batches(9), fasttfr.Stream(files, ID), fasttfr.Dataset(files, ID)):
        with pytest.raises(FeatureError, match=rf"[/\\]b: record 1{message}"):
            list(others)


def test_sequences_take_a_schema_for_each_half(tmp_path):
    with fasttfr.Writer(tmp_path / "a") as writer:
        writer.write_sequence({"id": 1}, {"steps": [1, 2]})
    pairs = Reader(tmp_path / "a", ID).sequences(feature_lists={"steps": VarLenFeature("int64")})
    assert plain(list(pairs)) == [[{"id": 1}, {"steps": [[1], [2]]}]]


def test_use_after_close(tmp_path):
    with Reader(write_ids(tmp_path, 500)) as reader:
        started = iter(reader)
        next(started)
    for rows in (started, reader, reader.records(), reader.batches(1), reader.sequences()):
        with pytest.raises(ValueError, match="Reader is closed"):
            list(rows)


def test_an_abandoned_pass_closes_its_file(tmp_path):
    reader, before = Reader(write_ids(tmp_path, 500)), len(os.listdir("/proc/self/fd"))
    for rows in (reader, reader.records(), reader.batches(1)):
        next(iter(rows))
    del rows
    assert len(os.listdir("/proc/self/fd")) <= before


def test_threads_each_get_a_whole_pass(tmp_path):
    reader = Reader(write_ids(tmp_path, 5000, compression="gzip"))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ids, [reader] * 4)) == [list(range(5000))] * 4
