"""Shards, their manifest, and folders that disagree with it."""

import gc
import gzip
import json
import os

import crc32c
import numpy as np
import pytest
from record_support import ids, plain, write_ids

import fasttfr
from fasttfr import DatasetError, FixedLenFeature, Reader, ShardWriter

READERS = [Reader, fasttfr.Dataset, fasttfr.Stream, fasttfr.count, fasttfr.info]


def manifest(folder):
    return json.loads((folder / "_fasttfr" / "train.json").read_text())


def shard(folder, number):
    return folder / f"train-{number:05d}.tfrecord"


def test_the_files_of_a_split(tmp_path):
    write_ids(tmp_path, 5, per_shard=2, fsync=True)
    names = [shard(tmp_path, number).name for number in range(3)]
    assert sorted(os.listdir(tmp_path)) == ["_fasttfr", *names]
    meta = tmp_path / "_fasttfr"
    assert sorted(os.listdir(meta)) == [*(f"{name}.idx" for name in names), "train.json"]
    assert (meta / f"{names[0]}.idx").read_text() == "0 31\n31 31\n"
    assert str(tmp_path) not in (meta / "train.json").read_text()
    assert ids(Reader(tmp_path)) == list(range(5))


@pytest.mark.parametrize(("compression", "unpack"), [(None, bytes), ("gzip", gzip.decompress)])
def test_the_manifest_describes_each_shard(tmp_path, compression, unpack):
    with ShardWriter(tmp_path, records_per_shard=3, compression=compression) as writer:
        writer.write_batch({"k": [bytes([1]) * size for size in (0, 5000, 10, 300_000, 2048)]})
    entries = manifest(tmp_path)["shards"]
    assert [entry["records"] for entry in entries] == [3, 2]
    for entry in entries:
        data = (tmp_path / entry["name"]).read_bytes()
        assert entry["name"].endswith(".gz") == bool(compression)
        assert (entry["size"], entry["crc32c"]) == (len(data), crc32c.crc32c(unpack(data)))
    assert fasttfr.verify(tmp_path).ok


@pytest.mark.parametrize(("size", "counts"), [(200, [2, 2, 1]), (201, [3, 2]), (1, [1] * 5)])
def test_a_shard_ends_with_the_record_that_fills_it(tmp_path, size, counts):
    with ShardWriter(tmp_path, shard_size=size) as writer:
        for _ in range(5):
            writer.write(bytes(84))
    assert [entry["records"] for entry in manifest(tmp_path)["shards"]] == counts


def test_no_empty_shard_unless_the_split_is_empty(tmp_path):
    assert len(manifest(write_ids(tmp_path / "full", 4, per_shard=2))["shards"]) == 2
    assert list(Reader(write_ids(tmp_path / "empty", 0), "auto")) == []
    assert shard(tmp_path / "empty", 0).read_bytes() == b""


def test_the_stored_schema(tmp_path):
    with ShardWriter(tmp_path, {"given": FixedLenFeature([], "string", b"\xff")}) as writer:
        writer.write({"scalar": 1, "one": [1], "pair": [1.0, 2], "varying": [], "rare": "x"})
        writer.write_batch(
            {"scalar": np.arange(1), "one": [[2]], "pair": np.ones((1, 2)), "varying": [[1, 2]]}
        )
    assert plain(list(Reader(tmp_path, "auto"))) == [
        {"given": b"\xff", "scalar": 1, "one": [1], "pair": [1, 2], "varying": [], "rare": [b"x"]},
        {"given": b"\xff", "scalar": 0, "one": [2], "pair": [1, 1], "varying": [1, 2], "rare": []},
    ]
    assert next(iter(Reader(tmp_path)))["scalar"].shape == (1,)
    assert next(iter(Reader(tmp_path / "train-*", "auto")))["scalar"] == 1


def test_no_schema_is_guessed_for_serialized_records(tmp_path):
    with ShardWriter(tmp_path) as writer:
        writer.write({"id": 1})
        writer.write(b"")
    assert [row["id"].tolist() for row in Reader(tmp_path, "auto")] == [[1], []]


def test_the_stored_schema_of_sequences_is_their_context(tmp_path):
    schema = {"n": FixedLenFeature([], "int64"), "steps": fasttfr.RawFeature([], "uint8")}
    with ShardWriter(tmp_path, schema) as writer:
        writer.write_sequence({"n": 1}, {"steps": [7]})
    assert list(Reader(tmp_path, "auto").sequences()) == [({"n": 1}, {"steps": [[b"\x07"]]})]


def test_splits_live_side_by_side(tmp_path):
    write_ids(tmp_path, 2)
    write_ids(tmp_path, 1, first=5, split="train-extra")
    write_ids(tmp_path, 1, first=9, overwrite=True)
    assert ids(Reader(tmp_path, split="train")) == [9]
    assert ids(Reader(tmp_path, split="train-extra")) == [5]
    with pytest.raises(DatasetError, match="several splits"):
        Reader(tmp_path)


def test_an_older_split_stays_whole_until_close(tmp_path):
    write_ids(tmp_path, 6, per_shard=2)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        ShardWriter(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    writer = ShardWriter(tmp_path, overwrite=True, records_per_shard=1)
    writer.write(bytes(2**20))
    assert ids(Reader(tmp_path)) == list(range(6))
    writer.abort()
    assert sorted(tmp_path.rglob("*")) == before
    write_ids(tmp_path, 1, overwrite=True, compression="gzip")
    assert sorted(os.listdir(tmp_path)) == ["_fasttfr", "train-00000.tfrecord.gz"]
    assert os.listdir(tmp_path / "_fasttfr") == ["train.json"]


def test_two_writers_of_one_split_are_refused(tmp_path):
    with ShardWriter(tmp_path), pytest.raises(DatasetError, match="another job"):
        ShardWriter(tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.tfrecord", {}), ("a", {"split": "../b"}), ("a", {"records_per_shard": 0})],
)
def test_bad_options_create_nothing(tmp_path, name, options):
    with pytest.raises(ValueError, match=r"out must|split|records_per_shard"):
        ShardWriter(tmp_path / name, **options)
    assert not os.listdir(tmp_path)


def test_an_unfinished_split_is_refused_but_its_shards_are_whole(tmp_path):
    with pytest.raises(ZeroDivisionError), ShardWriter(tmp_path, records_per_shard=2) as writer:
        for _ in range(3):
            writer.write(bytes(2**20))
        raise ZeroDivisionError
    for read in READERS:
        with pytest.raises(DatasetError, match="unfinished split 'train'"):
            read(tmp_path)
    assert not fasttfr.verify(tmp_path)
    assert fasttfr.count(list(tmp_path.glob("train-*"))) == 2
    assert ids(Reader(write_ids(tmp_path, 1, overwrite=True))) == [0]


def test_a_forgotten_writer_leaves_an_unfinished_split(tmp_path):
    writer = ShardWriter(tmp_path)
    writer.write({"id": 1})
    with pytest.warns(RuntimeWarning, match="never closed"):
        del writer
        gc.collect()
    assert ids(Reader(list(tmp_path.glob("_fasttfr/.*.tmp")))) == [1]
    with pytest.raises(DatasetError, match="unfinished"):
        Reader(tmp_path)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: shard(folder, 1).unlink(), "00001.tfrecord is missing"),
        (lambda folder: os.truncate(shard(folder, 1), 31), "31 bytes and its manifest says 62"),
        (lambda folder: shard(folder, 7).touch(), "00007.tfrecord .* not in the manifest"),
        (lambda folder: os.truncate(folder / "_fasttfr/train.json", 9), "train.json is damaged"),
    ],
)
def test_a_folder_that_disagrees_with_its_manifest(tmp_path, read, spoil, message):
    spoil(write_ids(tmp_path, 4, per_shard=2))
    for source in (tmp_path, [tmp_path]):
        with pytest.raises(DatasetError, match=message):
            read(source)


def test_a_shard_replaced_by_another_of_its_size(tmp_path):
    write_ids(tmp_path, 4, per_shard=2)
    shard(tmp_path, 1).write_bytes(shard(tmp_path, 0).read_bytes())
    reader = Reader(tmp_path)
    for rows in (reader, reader.records(), reader.batches(9), fasttfr.Stream(tmp_path)):
        with pytest.raises(DatasetError, match=r"00001\.tfrecord has other records"):
            list(rows)
    assert [problem.path for problem in fasttfr.verify(tmp_path).problems] == [
        str(shard(tmp_path, 1))
    ]
