"""The memory and descriptors of Datasets, and the pickling of their subclasses."""

import copy
import pickle
import sys

import numpy as np
import pytest
from record_support import ids, run_python, write_ids

import fasttfr
from fasttfr._dataset.index import stored_offsets
from fasttfr._storage.location import locate

# Resident memory, since NumPy 2.5 tells tracemalloc of both sizes of an array that grows in place.
PEAK_OF_OPENING = """
import re, fasttfr
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
fasttfr.Dataset("small")  # imports what it needs
before = peak()
fasttfr.Dataset("large")
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("shards", [1, 4])
@pytest.mark.slow
def test_opening_peaks_at_eight_bytes_a_record(tmp_path, indexed, shards):
    count = 1_000_000
    write_ids(tmp_path / "small", 10, per_shard=10)
    write_ids(tmp_path / "large", count, per_shard=count // shards)
    for index in [] if indexed else tmp_path.glob("*/_fasttfr/*.idx"):
        index.unlink()
    # glibc copies an array that grows past this size, as it may do at any size.
    peak = int(run_python(PEAK_OF_OPENING, tmp_path, MALLOC_MMAP_THRESHOLD_="7000000").stdout)
    assert 4 * count < peak < 8 * count + (3 << 20)
    dataset = fasttfr.Dataset(tmp_path / "large")
    chosen = [0, 249_999, 250_000, count - 1]
    assert ids(dataset[number] for number in chosen) == chosen


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"0 20\r\n20\t30", [0, 20, 50]),
        (b"0 20\n", None),
        (b"0 20\n20 30\n50", None),
        (b"0 20\n19 30\n", None),
        (b"0 20\n20 3\xff", None),
    ],
)
def test_only_an_index_of_the_whole_file_is_used(tmp_path, text, expected):
    (tmp_path / "a.idx").write_bytes(text)
    offsets = stored_offsets(locate(tmp_path / "a", None), 50)
    assert offsets is None if expected is None else np.array_equal(offsets, expected)


@pytest.mark.posix
def test_datasets_share_descriptors_among_threads_and_forks(tmp_path):
    write_ids(tmp_path, 40, per_shard=1)
    code = """
        import os, resource, fasttfr
        from concurrent.futures import ThreadPoolExecutor
        resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))
        before = len(os.listdir("/dev/fd"))
        datasets = [fasttfr.Dataset(".", "auto") for _ in range(30)]
        datasets[0][0]
        child = os.fork()
        with ThreadPoolExecutor(4) as pool:
            totals = set(pool.map(lambda rows: sum(row["id"] for row in rows), datasets * 2))
        assert totals == {780}
        assert 0 < len(os.listdir("/dev/fd")) - before <= 20
        datasets.clear()
        assert len(os.listdir("/dev/fd")) == before
        if child:
            assert os.wait()[1] == 0
    """
    assert not run_python(code, tmp_path).stderr


@pytest.mark.posix
def test_datasets_give_descriptors_back_when_none_are_left(tmp_path):
    write_ids(tmp_path, 10, per_shard=1)
    code = """
        import contextlib, os, resource, fasttfr
        resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))
        dataset = fasttfr.Dataset(".", "auto")
        dataset[0]
        with contextlib.suppress(OSError):
            while True:
                os.dup(0)
        print(sum(row["id"] for row in dataset))
    """
    assert run_python(code, tmp_path).stdout == "45\n"


class Scaled(fasttfr.Dataset):
    def __init__(self, source, factor):
        super().__init__(source, "auto", transform=self.scale)
        self.factor, self.views = factor, [self]

    def scale(self, row):
        return row["id"] * self.factor


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_subclass_that_refers_to_itself_is_cloned(tmp_path, clone):
    original = Scaled(write_ids(tmp_path, 3, per_shard=2), 10)
    assert original[1] == 10
    twin = clone(clone(original))
    twin.factor = 7
    assert twin.views[0] is twin
    assert (list(twin), list(original)) == ([0, 7, 14], [0, 10, 20])
