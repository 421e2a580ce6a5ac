"""Random access."""

import operator
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from record_support import framed, ids, run_python, write_ids, write_rows

import fasttfr
from fasttfr import CorruptRecordError, Dataset


def test_indexing(tmp_path):
    dataset = Dataset(write_ids(tmp_path, 7, per_shard=3), "auto")
    assert len(dataset) == 7
    assert list(dataset) == [{"id": number} for number in range(7)]
    assert (dataset[-1], dataset[-7], dataset[np.int32(3)]) == ({"id": 6}, {"id": 0}, {"id": 3})
    for index in (7, -8, 2**70, -(2**63), np.uint64(2**63)):
        with pytest.raises(IndexError):
            dataset[index]
    for index in (1.0, "id", slice(2)):
        with pytest.raises(TypeError, match="index is one integer"):
            dataset[index]


def test_files_without_an_index_are_scanned_and_left_alone(tmp_path):
    sizes = [0, 4040, 4060, 4080, 600_000, 1, 40_000, 2] * 2
    rows = [{"id": number, "pad": bytes(size)} for number, size in enumerate(sizes)]
    for name, part in {"a": [], "b": rows[:9], "c": [], "d": rows[9:], "e": []}.items():
        write_rows(tmp_path / name, part)
    dataset = Dataset(tmp_path / "*")
    assert [len(row["pad"][0]) for row in dataset] == sizes
    assert ids(pickle.loads(pickle.dumps(dataset))) == list(range(16))
    assert sorted(os.listdir(tmp_path)) == list("abcde")
    assert len(Dataset(tmp_path / "a")) == 0


@pytest.mark.parametrize("index", ["0 31\n", "junk", "0 31\n31 99\n", "0 -5\n-5 67\n", ""])
def test_an_index_that_does_not_fit_is_passed_over(tmp_path, index):
    path = write_rows(tmp_path / "a", [{"id": 0}, {"id": 1}])
    (tmp_path / "a.idx").write_text(index)
    assert ids(Dataset(path)) == [0, 1]


def test_a_stored_index_is_used_and_each_record_is_checked(tmp_path):
    record = fasttfr.encode_example({"id": 1})
    (tmp_path / "a").write_bytes(bytes(31) + framed(record)[:-1] + b"?" + framed(record))
    (tmp_path / "a.idx").write_text("0 31\n31 31\n62 31\n")
    dataset = Dataset(tmp_path / "a")
    assert ids([dataset[2]]) == [1]
    for index, part in enumerate(["length", "payload"]):
        with pytest.raises(CorruptRecordError, match=f"{index} at offset {31 * index}: its {part}"):
            dataset[index]


def test_a_stale_index_says_so(tmp_path):
    path = write_rows(tmp_path / "a", [{"id": 0}, {"id": 1}])
    (tmp_path / "a.idx").write_text("0 40\n40 22\n")
    with pytest.raises(CorruptRecordError, match=r"delete its \.idx file"):
        Dataset(path)[0]


def test_every_cut_is_found_on_opening(tmp_path):
    path = write_rows(tmp_path / "a", [{"id": 0}, {"id": 1}])
    for size in range(61, 31, -1):
        os.truncate(path, size)
        with pytest.raises(CorruptRecordError, match="record 1 at offset 31: the file ends"):
            Dataset(path)


def test_compressed_files_and_file_objects_are_refused(tmp_path):
    path = write_rows(tmp_path / "a.gz", [{"id": 0}])
    with pytest.raises(fasttfr.DatasetError, match="no random access; read it with Reader"):
        Dataset(path)
    with open(path, "rb") as file, pytest.raises(TypeError, match="needs a path"):
        Dataset(file)


def test_a_pickle_keeps_its_transform_and_its_place(tmp_path, monkeypatch):
    monkeypatch.chdir(write_ids(tmp_path, 3))
    dataset = Dataset(".", "auto", transform=operator.itemgetter("id"))
    assert dataset[0] == 0
    monkeypatch.chdir("/")
    assert list(pickle.loads(pickle.dumps(dataset))) == [0, 1, 2]


def test_threads_share_a_dataset(tmp_path):
    dataset = Dataset(write_ids(tmp_path, 3000, per_shard=10))
    order = np.random.default_rng(0).permutation(3000).tolist()
    with ThreadPoolExecutor(4) as pool:
        passes = pool.map(lambda _: ids(dataset[index] for index in order), range(4))
    assert list(passes) == [order] * 4


@pytest.mark.posix
def test_a_fork_and_more_shards_than_descriptors(tmp_path):
    write_ids(tmp_path, 100, per_shard=1)
    code = """
        import os, resource, fasttfr
        resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))
        dataset = fasttfr.Dataset(".", "auto")
        dataset[0]
        child = os.fork()
        total = sum(row["id"] for row in dataset)
        if child:
            os.wait()
        print(total)
    """
    assert run_python(code, tmp_path).stdout.split() == ["4950"] * 2


@pytest.mark.parametrize(
    "opener", [fasttfr.Dataset, lambda p: list(fasttfr.Stream(p, world_size=2))]
)
def test_a_pipe_is_not_taken_for_an_empty_file(tmp_path, opener):
    reading, writing = os.pipe()
    os.write(writing, write_rows(tmp_path / "a", [{"id": 1}]).read_bytes())
    with pytest.raises(fasttfr.DatasetError, match="is a pipe"):
        opener(f"/dev/fd/{reading}")
    os.close(reading)
    os.close(writing)
