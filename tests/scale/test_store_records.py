"""The writers and readers on S3 and Google Cloud Storage."""

import gc
import itertools
import pickle
import random

import pytest
from scale_support import Interrupted, tree

import fasttfr

ROWS = 50
MEGABYTE = random.Random(0).randbytes(1 << 20)


def fill(writer, rows=ROWS, blob=b"x"):
    for number in range(rows):
        writer.write({"id": number, "blob": blob})


def ids(rows):
    return [int(row["id"][0]) for row in rows]


@pytest.mark.parametrize(("name", "rows"), [("a.tfrecord", 0), ("a.tfrecord", 18), ("a.gz", 10)])
def test_a_file_appears_whole_and_as_on_disk(tmp_path, bucket, name, rows):
    with fasttfr.Writer(tmp_path / name) as writer:
        fill(writer, rows, MEGABYTE)
    with fasttfr.Writer(bucket / f"out/{name}", **bucket.access) as writer:
        fill(writer, rows, MEGABYTE)
        assert not bucket.tree("out")
    assert bucket.tree("out") == tree(tmp_path)
    assert ids(fasttfr.Reader(bucket / f"out/{name}", **bucket.access)) == list(range(rows))


@pytest.mark.parametrize("rows", [1, 10])
def test_an_exception_leaves_the_older_object(bucket, rows):
    url = bucket.upload({"a.tfrecord": b"older"}, "out") + "/a.tfrecord"
    with pytest.raises(Interrupted), fasttfr.Writer(url, **bucket.access) as writer:
        fill(writer, rows, MEGABYTE)
        assert len(bucket.open_uploads()) == (rows > 8)
        raise Interrupted
    del writer
    gc.collect()
    assert bucket.tree("out") == {"a.tfrecord": b"older"}
    assert not bucket.open_uploads()


def test_a_writer_that_is_never_closed_publishes_nothing(bucket):
    writer = fasttfr.Writer(bucket / "out/a.tfrecord", **bucket.access)
    fill(writer)
    with pytest.warns(RuntimeWarning, match="what it wrote is lost"):
        del writer
        gc.collect()
    assert not bucket.tree("out")
    assert not bucket.open_uploads()


def test_a_failed_part_publishes_nothing(bucket):
    parts = itertools.count()
    bucket.server.intercept = lambda request: request.size > len(MEGABYTE) and next(parts) > 0
    url = bucket / "out/a.tfrecord"
    with pytest.raises(OSError, match=url), fasttfr.Writer(url, **bucket.access) as writer:
        fill(writer, 20, MEGABYTE)
    assert not bucket.tree("out")
    assert not bucket.open_uploads()


def test_shard_writer(out, bucket):
    for target in (out, bucket / "out"):
        for size in (10, 20):
            options = {"records_per_shard": size, "overwrite": True, **bucket.access}
            with fasttfr.ShardWriter(target, **options) as writer:
                fill(writer)
    local, remote = tree(out), bucket.tree("out")
    assert remote.keys() == local.keys()
    assert {name for name in local if local[name] != remote[name]} <= {"_fasttfr/train.json"}
    assert fasttfr.verify(bucket / "out", **bucket.access).ok


@pytest.fixture
def url(out, bucket):
    with fasttfr.ShardWriter(out, records_per_shard=20) as writer:
        fill(writer)
    return bucket.upload(tree(out), "out")


@pytest.mark.parametrize("ending", ["", "/", "/train-*"])
def test_reader(url, bucket, ending):
    assert ids(fasttfr.Reader(url + ending, **bucket.access)) == list(range(ROWS))
    assert fasttfr.count(url + ending, **bucket.access) == ROWS


@pytest.mark.parametrize("indexed", [True, False])
def test_dataset(url, bucket, indexed):
    if not indexed:
        bucket.files.rm_file(f"{url}/_fasttfr/train-00001.tfrecord.idx")
    dataset = pickle.loads(pickle.dumps(fasttfr.Dataset(url, **bucket.access)))
    assert len(dataset) == ROWS
    assert ids(dataset[index] for index in (49, 0, 20, 39)) == [49, 0, 20, 39]


def test_stream(url, out, bucket):
    for rank in range(2):
        options = {"shuffle": 100, "rank": rank, "world_size": 2}
        remote = ids(fasttfr.Stream(url, **options, **bucket.access))
        assert remote == ids(fasttfr.Stream(out, **options))


def test_verify_finds_a_flipped_bit(url, out, bucket):
    assert fasttfr.verify(url, **bucket.access).records == ROWS
    data = bytearray((out / "train-00001.tfrecord").read_bytes())
    data[20] ^= 1
    bucket.upload({"train-00001.tfrecord": bytes(data)}, "out")
    result = fasttfr.verify(url, **bucket.access)
    assert not result.ok
    assert f"{url}/train-00001.tfrecord" in str(result.problems[0])


def test_a_missing_object(bucket):
    with pytest.raises(FileNotFoundError, match=bucket / "nothing"):
        list(fasttfr.Reader(bucket / "nothing", **bucket.access))
