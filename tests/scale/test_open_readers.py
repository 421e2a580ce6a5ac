"""A reader that is open while its files are replaced never mixes the two versions."""

import os
import pickle
import shutil

import pytest

import fasttfr


def write(out, first, per_shard=10, **options):
    with fasttfr.ShardWriter(out, records_per_shard=per_shard, overwrite=True, **options) as writer:
        writer.write_batch({"id": list(range(first, first + 40))})


def ids(rows):
    return [int(row["id"][0]) for row in rows]


@pytest.mark.parametrize("per_shard", [10, 40])
@pytest.mark.parametrize("pickled", [False, True])
def test_a_dataset_raises(out, per_shard, pickled):
    write(out, 1000)
    dataset = fasttfr.Dataset(out)
    assert ids([dataset[0]]) == [1000]
    write(out, 2000, per_shard)
    if pickled:
        dataset = pickle.loads(pickle.dumps(dataset))
    else:
        assert ids([dataset[1]]) == [1001]  # from the file that is still open
    with pytest.raises(fasttfr.DatasetError, match=r"00003\.tfrecord has been replaced"):
        dataset[35]


def test_a_file_without_a_manifest_that_keeps_its_size_and_time(tmp_path):
    def write_one(number):
        with fasttfr.Writer(tmp_path / "a") as writer:
            writer.write({"id": number})
        return os.stat(tmp_path / "a")

    before = write_one(1)
    os.utime(tmp_path / "a", ns=(now := (before.st_mtime_ns + 10**12,) * 2))
    dataset = fasttfr.Dataset(tmp_path / "a")
    write_one(2)
    os.utime(tmp_path / "a", ns=now)
    with pytest.raises(fasttfr.DatasetError, match="has been replaced"):
        dataset[0]


@pytest.mark.parametrize(
    "opener", [fasttfr.Reader, lambda out: fasttfr.Stream(out, rank=0, world_size=3)]
)
def test_a_pass_stops_before_the_first_row_of_the_other_version(out, opener):
    write(out, 1000)
    rows, seen = iter(opener(out)), []
    seen.append(next(rows))
    write(out, 2000)
    with pytest.raises(fasttfr.DatasetError, match="has been replaced"):
        seen.extend(rows)
    assert ids(seen) == list(range(1000, 1010))


def test_the_same_bytes_in_new_files_are_no_other_version(out, tmp_path):
    write(out, 1000)
    dataset, reader = fasttfr.Dataset(out), fasttfr.Reader(out)
    shutil.copytree(out.rename(tmp_path / "moved"), out, copy_function=shutil.copy)
    assert ids(dataset) == ids(reader) == list(range(1000, 1040))


@pytest.mark.parametrize("store", ["s3", "memory"])
def test_objects_in_a_store(request, tmp_path, store):
    pytest.importorskip("fsspec")
    url, access = f"memory://{tmp_path.name}", {}
    if store == "s3":
        bucket = request.getfixturevalue("s3_bucket")
        url, access = bucket / "out", bucket.access
    write(url, 1000, **access)
    dataset = fasttfr.Dataset(url, **access)
    assert ids([dataset[0], dataset[1]]) == [1000, 1001]
    write(url, 2000, **access)
    for index in (2, 35):
        with pytest.raises(fasttfr.DatasetError, match="has been replaced"):
            dataset[index]


def test_a_record_in_s3_still_costs_one_request(s3_bucket):
    write(s3_bucket / "out", 0, 40, **s3_bucket.access)
    dataset, requests = fasttfr.Dataset(s3_bucket / "out", **s3_bucket.access), []
    dataset[0]
    s3_bucket.server.intercept = requests.append
    assert ids([dataset[5], dataset[9]]) == [5, 9]
    assert [each.method for each in requests] == ["GET", "GET"]


@pytest.mark.parametrize("opener", [fasttfr.Reader, fasttfr.Stream, fasttfr.Dataset])
@pytest.mark.parametrize("remote", [False, True])
def test_shards_that_a_replacement_has_removed(out, opener, remote):
    if remote:
        pytest.importorskip("fsspec")
        out = f"memory://{out.parent.name}"
    write(out, 1000)
    assert ids(opener(out)) == list(range(1000, 1040))
    rows = opener(out)
    write(out, 2000, compression="gzip")
    with pytest.raises(fasttfr.DatasetError, match="has been replaced") as caught:
        list(rows)
    assert isinstance(caught.value, FileNotFoundError)
