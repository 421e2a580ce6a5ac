"""How well shuffle=True mixes sorted data, however it is stored."""

import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import jpeg
from reading_support import flip_byte
from record_support import ids, run_python, write_ids

import fasttfr
from fasttfr import Stream
from fasttfr._records import order

SEEDS = range(4)
# What chi-squared exceeds once in 100,000 samples, by its degrees of freedom.
CRITICAL = {1: 19.5, 3: 25.9, 7: 35.3}


@pytest.fixture(autouse=True)
def _with_a_small_buffer(monkeypatch):
    """Sources that are forty times the buffer then stay quick to write."""
    monkeypatch.setattr(order, "BUFFER_RECORDS", 200)


def written(out, numbers, per_shard=None, shuffle=False, **options):
    columns = {"id": np.asarray(numbers)}
    with fasttfr.ShardWriter(out, records_per_shard=per_shard or len(numbers), **options) as writer:
        writer.write_batch(columns)
    if shuffle:
        fasttfr.rewrite(out, out, shuffle=True, overwrite=True, shards=4, **options)
    return out


def unevenness(found, edges):
    """Chi-squared of the ids' counts between these edges, against a fair sample's."""
    expected = len(found) * np.diff(edges) / edges[-1]
    return ((np.histogram(found, edges)[0] - expected) ** 2 / expected).sum()


def assert_mixed(source, edges, **options):
    for seed in SEEDS:
        first = ids(islice(Stream(source, shuffle=True, seed=seed, **options), 256))
        assert unevenness(first, edges) < CRITICAL[len(edges) - 2]


def test_the_measure_tells_a_buffer_from_a_shuffle():
    first = ids(islice(Stream(written("out", range(8000)), shuffle=200), 256))
    assert unevenness(first, np.arange(9) * 1000) > 20 * CRITICAL[7]


@pytest.mark.parametrize("place", [{}, {"rank": 1, "world_size": 3}])
@pytest.mark.parametrize("per_shard", [8000, 100], ids=["one file", "many shards"])
def test_sorted_files_are_mixed(per_shard, place):
    assert_mixed(written("out", range(8000), per_shard), np.arange(9) * 1000, **place)


def test_the_first_batches_of_a_loader_are_mixed():
    with fasttfr.Writer("sorted.tfrecord") as writer:
        writer.write_batch({"image": [jpeg(0, 8, 8)] * 8000, "label": np.arange(8000)})
    loader = fasttfr.ImageLoader("sorted.tfrecord", size=4, batch_size=64, shuffle=True)
    for _ in range(3):
        for _, labels in islice(loader, 4):
            assert unevenness(labels, np.arange(5) * 2000) < CRITICAL[3]


@pytest.mark.parametrize("per_shard", [8000, 500])
@pytest.mark.parametrize("has_manifest", [True, False])
def test_sorted_compressed_files_are_mixed(per_shard, has_manifest):
    written("out", range(8000), per_shard, compression="gzip")
    if not has_manifest:
        shutil.rmtree("out/_fasttfr")
    assert_mixed("out", np.arange(9) * 1000)


@pytest.mark.parametrize(("per_shard", "has_manifest"), [(8000, True), (500, True), (500, False)])
def test_sorted_remote_files_are_mixed(tmp_path, per_shard, has_manifest):
    fsspec = pytest.importorskip("fsspec")
    url = written(f"memory://{tmp_path.name}", range(8000), per_shard)
    if not has_manifest:
        fsspec.filesystem("memory").rm(f"{url}/_fasttfr", recursive=True)
    assert_mixed(url, np.arange(9) * 1000)
    assert sorted(ids(Stream(url, shuffle=True))) == list(range(8000))


def test_of_many_compressed_shards_several_are_read_at_once():
    source = written("out", range(16_000), 250, compression="gzip")
    firsts = [ids(islice(Stream(source, shuffle=True, seed=seed), 256)) for seed in SEEDS]
    assert [len({n // 250 for n in first}) for first in firsts] == [16] * 4
    assert len({n // 250 for first in firsts for n in first}) > 32


KINDS = {
    "sorted": {"per_shard": 500},
    "shuffled": {"shuffle": True},
    "gzip": {"per_shard": 500, "compression": "gzip"},
}


@pytest.mark.parametrize("small", KINDS)
@pytest.mark.parametrize("large", KINDS)
def test_two_datasets_come_in_proportion_from_first_to_last(small, large):
    source = [written("a", range(1000), **KINDS[small])]
    source += [written("b", range(1000, 8000), **KINDS[large])]
    assert_mixed(source, [0, 1000, 8000])
    assert_mixed(source, [0, 1000, 8000], rank=2, world_size=3)
    whole = ids(Stream(source, shuffle=True))
    assert sorted(whole) == list(range(8000))
    for start in range(0, 8000, 1000):
        assert unevenness(whole[start : start + 1000], [0, 1000, 8000]) < CRITICAL[1]


def test_what_is_appended_to_shuffled_shards_is_mixed_in():
    pytest.importorskip("pyarrow")
    for first, end in ((0, 6000), (6000, 8000)):
        rows = {"id": np.arange(first, end)}
        fasttfr.write_table(rows, "out", shuffle=True, append=True)
    assert_mixed("out", [0, 6000, 8000])


def test_shuffled_shards_are_read_in_order_through_the_buffer():
    source = [
        written(name, range(n, n + 2000), shuffle=True) for name, n in (("a", 0), ("b", 2000))
    ]
    places = {number: at % 500 for at, number in enumerate(ids(Stream(source)))}
    assert max(places[number] for number in ids(islice(Stream(source, shuffle=True), 100))) < 160


@pytest.fixture
def of_every_kind():
    return [
        written("a", range(300), 70),
        written("b", range(300, 700), shuffle=True),
        written("c", range(700, 701)),
        written("d", range(701, 1000), 40, compression="gzip"),
    ]


@pytest.mark.parametrize("world_size", [2, 7])
@pytest.mark.parametrize(("even", "counts"), [(None, (1000, 1000)), ("pad", (1001, 1000))])
def test_ranks_share_sources_of_every_kind(of_every_kind, world_size, even, counts):
    options = {"shuffle": True, "world_size": world_size, "even": even}
    parts = [ids(Stream(of_every_kind, rank=rank, **options)) for rank in range(world_size)]
    found = [number for part in parts for number in part]
    assert (len(found), len(set(found))) == (counts if world_size == 7 else (1000, 1000))
    assert max(map(len, parts)) - min(map(len, parts)) <= (even is None)


@pytest.mark.parametrize("even", [None, "pad"])
def test_ranks_share_and_resume_appended_datasets_and_empty_files(even):
    pytest.importorskip("pyarrow")
    for first, end in ((0, 10), (10, 13)):
        fasttfr.write_table({"id": np.arange(first, end)}, "out", shuffle=True, append=True)
    Path("empty.tfrecord").touch()
    options = {"shuffle": True, "world_size": 5, "even": even}
    streams = [Stream(["empty.tfrecord", "out"], rank=rank, **options) for rank in range(5)]
    state, parts = streams[0].state_dict(), list(map(ids, streams))
    found = [number for part in parts for number in part]
    assert set(found) == set(range(13)) and len(found) == (15 if even else 13)
    for stream, part in zip(streams, parts, strict=True):
        stream.load_state_dict(state | {"done": 2})
        assert ids(stream) == part[2:]


@pytest.mark.parametrize("kinds", [1, 3, 4])
@pytest.mark.parametrize("place", [{}, {"rank": 0, "world_size": 3, "even": "pad"}])
def test_a_pass_over_every_kind_goes_on_from_anywhere(of_every_kind, kinds, place):
    stream = Stream(of_every_kind[:kinds], shuffle=True, **place)
    state, whole = stream.state_dict(), ids(stream)
    for done in [*range(0, len(whole), 61), len(whole) - 1, len(whole)]:
        stream.load_state_dict(state | {"done": done})
        assert ids(stream) == whole[done:]


def test_a_state_is_refused_where_the_files_would_be_read_in_another_way(tmp_path):
    pytest.importorskip("fsspec")
    local, remote = (written(out, range(20)) for out in ("out", f"memory://{tmp_path.name}"))
    with pytest.raises(ValueError, match="by offset"):
        Stream(remote, shuffle=True).load_state_dict(Stream(local, shuffle=True).state_dict())


@given(st.lists(st.integers(0, 9), min_size=1))
def test_apportioning_never_takes_a_record_back(totals):
    parts = np.array([order.apportioned(totals, at) for at in range(sum(totals) + 1)])
    assert parts.sum(axis=1).tolist() == list(range(sum(totals) + 1))
    assert (np.diff(parts, axis=0) >= 0).all() and parts[-1].tolist() == totals


def test_damage_that_is_read_by_offset_is_named_after_the_records_before_it():
    stream = Stream(write_ids("rows", 50), shuffle=True)
    whole = ids(stream)
    flip_byte(next(Path("rows").glob("*.tfrecord")), -6)
    stream, seen = Stream("rows", shuffle=True), []
    with pytest.raises(fasttfr.CorruptRecordError, match="record 49"):
        seen.extend(stream)
    assert ids(seen) == whole[: whole.index(49)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_dataset_that_is_replaced_gives_one_version_or_an_error(kind):
    stream = Stream(written("out", range(2000), **KINDS[kind]), shuffle=True)
    rows = iter(stream)
    seen = [next(rows)]
    with fasttfr.ShardWriter("out", records_per_shard=500, overwrite=True) as writer:
        writer.write_batch({"id": np.arange(2000, 4000)})
    with pytest.raises(fasttfr.DatasetError, match="has been replaced"):
        seen.extend(rows)
        seen.extend(stream)
    assert max(ids(seen)) < 2000


@pytest.mark.posix
def test_more_shards_than_descriptors_are_read_and_closed(tmp_path):
    written("out", range(900), 3)
    code = """
        import os, resource, fasttfr
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        before = len(os.listdir("/dev/fd"))
        count = sum(1 for _ in fasttfr.Stream("out", shuffle=True))
        print(count, len(os.listdir("/dev/fd")) - before)
    """
    assert run_python(code, tmp_path).stdout == "900 0\n"
