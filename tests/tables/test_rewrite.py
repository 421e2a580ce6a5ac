"""Resharding, shuffling, cutting and filtering records."""

import gc
import gzip
import io
import json
import os
import shutil
import warnings
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pictures import collection
from reading_support import flip_byte
from record_support import framed, ids, write_ids, write_rows
from scale_support import tree

import fasttfr
from fasttfr import CorruptRecordError, DatasetError, FeatureError, Reader, rewrite
from fasttfr._convert import copied_records as job

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PAYLOADS = [b"", *(os.urandom(size) for size in (1, 127, 5000, 300_000, 3, 0, 2_500_000, 40))]


def records(source, **options):
    return list(Reader(source, **options).records())


def check_file(path, out):
    before = records(path)
    rewrite(path, out / "same", shards=3)
    rewrite(path, out / "mixed", shuffle=True, compression="gzip", shards=2)
    assert records(out / "same") == before
    assert sorted(records(out / "mixed")) == sorted(before)
    assert fasttfr.verify(out / "same").ok and fasttfr.verify(out / "mixed").ok


def test_every_sample_file_keeps_its_records(shared, tmp_path):
    entries = json.loads((shared / "tfrecords/manifest.json").read_text())
    assert len(entries) > 20
    warnings.filterwarnings("ignore", "split .train. gets no record")  # one file is empty
    for number, entry in enumerate(entries):
        check_file(shared / "tfrecords" / entry["file"], tmp_path / str(number))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_records_need_not_be_examples(pack, tmp_path):
    Path("data").write_bytes(pack(framed(*PAYLOADS)))
    check_file("data", tmp_path)
    rewrite(io.BytesIO(Path("data").read_bytes()), "one.tfrecord")
    assert Path("one.tfrecord").read_bytes() == framed(*PAYLOADS)


def test_tensorflow_and_random_access_read_the_shards(tf):
    report = rewrite(write_ids("rows", 100, 7), "new", shuffle=True, shard_size=1000)
    found = [record.numpy() for record in tf.data.TFRecordDataset(report.shards)]
    assert len(report.shards) == 4 and sorted(found) == sorted(records("rows"))
    assert [fasttfr.Dataset("new", "auto")[n]["id"] for n in range(100)] == ids(
        Reader("new", "auto")
    )
    assert str(report).startswith("Wrote 100 records to 4 shards in new")


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_bytes_do_not_depend_on_the_workers(many_cores, shuffle):
    write_ids("rows", 60_000, 7000)
    for workers in (1, 7):
        rewrite("rows", f"by-{workers}", shuffle=shuffle, shards=2, workers=workers)
    assert tree("by-1") == tree("by-7")
    assert sorted(ids(Reader("by-7", "auto"))) == list(range(60_000))


@pytest.fixture
def small_windows(monkeypatch):
    for name in ("_LEAST_WINDOW", "_MOST_WINDOW"):
        monkeypatch.setattr(f"fasttfr._convert.regrouping.{name}", 4096)
    monkeypatch.setattr("fasttfr._convert.record_shard._LARGEST_WINDOW", 8192)


@pytest.mark.parametrize("split", [None, {"train": 0.7, "test": 0.3}])
def test_small_records_are_regrouped_to_the_same_shards(small_windows, monkeypatch, split):
    payloads = [str(number).encode() * (3000 if number % 700 == 0 else 1) for number in range(5000)]
    Path("a.tfrecord").write_bytes(framed(*payloads[:3000]))
    Path("b.gz").write_bytes(gzip.compress(framed(*payloads[3000:])))
    options = {"split": split, "shuffle": True, "shards": 3}
    windows, real = [], job.regroup
    monkeypatch.setattr(job, "regroup", lambda *given: windows.append(given[2]) or real(*given))
    report = rewrite(["a.tfrecord", "b.gz"], "regrouped", **options)
    monkeypatch.setattr(job, "window_for", lambda records, size: 0)
    rewrite(["a.tfrecord", "b.gz"], "one by one", **options)
    assert windows == [64] and tree("regrouped") == tree("one by one")
    assert sorted(records(report.shards)) == sorted(payloads)


def test_regrouping_names_damage(small_windows):
    flip_byte(Path(write_ids("rows", 2000), "train-00001.tfrecord"), 32 * 20 + 20)
    with pytest.raises(CorruptRecordError, match=r"00001\.tfrecord: record 20 at offset 640"):
        rewrite("rows", "new", shuffle=True)
    assert not Path("new").exists()


def test_the_shuffle_is_uniform_across_shards():
    """Each of 12 records, from 3 files, against each of its 12 places in 4 shards."""
    write_ids("rows", 12, 4)
    places, trials = np.zeros((12, 12)), 240
    for seed in range(trials):
        rewrite("rows", str(seed), shuffle=True, seed=seed, shards=4, workers=1)
        places[ids(Reader(str(seed), "auto")), range(12)] += 1
    chi_square = ((places - trials / 12) ** 2 / (trials / 12)).sum() * 11 / 12
    assert 78 < chi_square < 175  # 121 degrees of freedom, at 0.1% on each side


def test_a_large_shuffle_mixes_every_file_into_every_shard():
    report = rewrite(write_ids("rows", 40_000, 4000), "new", shuffle=True, shards=10)
    order = [np.array(ids(Reader(shard, "auto"))) for shard in report.shards]
    table = np.array([np.bincount(own // 4000, minlength=10) for own in order])
    assert 47 < ((table - 400) ** 2 / 400).sum() < 127  # 81 degrees of freedom
    assert abs(np.corrcoef(order[0][:-1], order[0][1:])[0, 1]) < 0.06


def test_every_split_is_rewritten_unless_some_are_named():
    write_ids("rows", 5)
    write_ids("rows", 3, first=5, split="test")
    assert rewrite("rows", "all").splits == {"test": 3, "train": 5}
    assert rewrite("rows", "one", split="test").splits == {"test": 3}
    assert rewrite("rows", "two", split=["train", "test"]).splits == {"train": 5, "test": 3}
    with pytest.raises(DatasetError, match="has no split 'tset'"):
        rewrite("rows", "none", split="tset")
    for out, options in (("cut", {"split": {"a": 0.5, "b": 0.5}}), ("one.tfrecord", {})):
        with pytest.raises(DatasetError, match=r"several splits.*would be mixed"):
            rewrite("rows", out, **options)
    with pytest.raises(ValueError, match=r"must hold \{split\}"):
        rewrite("rows", "named", name="part-{index}")


def test_the_names_of_other_tools_files_give_the_splits():
    files = [write_rows(f"{name}.tfrecord", [{"id": 1}]) for name in ("train", "test", "more")]
    assert rewrite(files[:2], "both").splits == {"train": 1, "test": 1}
    assert rewrite(files[2], "plain").splits == {"train": 1}
    assert rewrite(files[2], "named", split="extra").splits == {"extra": 1}
    assert rewrite(files[1:], "joined").splits == {"test": 2}
    assert rewrite(files, "all.tfrecord").records == 3
    with pytest.raises(DatasetError, match=r"more\.tfrecord belongs to no split"):
        rewrite(files, "unclear")


def test_fractions_cut_at_random_and_keep_the_order():
    rewrite(write_ids("rows", 1000, 300), "cut", split={"train": 0.9, "test": 0.1})
    train, test = (ids(Reader("cut", "auto", split=name)) for name in ("train", "test"))
    assert (len(test), sorted(train + test)) == (100, list(range(1000)))
    assert test == sorted(test) and len({number // 250 for number in test}) == 4


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_where_keeps_the_bytes_of_the_records_that_it_chooses(compression):
    write_ids("rows", 20, 6, compression=compression)
    rewrite("rows", "even", where=lambda row: row["id"] % 2 == 0, shards=2)
    assert records("even") == records("rows")[::2]
    with pytest.raises(FileExistsError, match="from other records"):
        rewrite("rows", "even", where=lambda row: row["id"] % 2 == 1, shards=2)
    with pytest.warns(UserWarning, match="split 'train' gets no record"):
        assert rewrite("rows", "none", where=lambda row: False).records == 0
    assert records("none") == []


def test_a_transform_changes_only_what_it_touches():
    schema = {
        "exact": fasttfr.RawFeature([2], "float64"),
        "grid": fasttfr.FixedLenFeature([2, 2], "int64"),
        "words": fasttfr.VarLenFeature("string"),
    }
    with fasttfr.ShardWriter("rows", schema) as writer:
        shared = {"exact": [0.1, 0.2], "grid": np.eye(2, dtype=int)}
        for number, more in enumerate([{"words": []}, {}, {"words": None}, {"words": ["a"]}]):
            writer.write({"id": number, **shared, **more})
    rewrite("rows", "same", transform=lambda row: row)
    assert records("same") == records("rows")

    def changed(row):
        return row | {"id": f"#{row['id']}", "exact": row["exact"] * 3, "new": [1.5, 2.5]}

    rewrite("rows", "new", transform=changed, where=lambda row: row["id"] > 2)
    (row,) = Reader("new", "auto")
    assert (row["id"], row["exact"][0], row["grid"].shape) == (b"#3", 0.1 * 3, (2, 2))
    assert row["new"].tolist() == [1.5, 2.5]


def test_bad_transforms_name_the_record_and_write_nothing():
    write_ids("rows", 3)
    with pytest.raises(FeatureError, match=r"record 1, transformed, feature 'x'"):
        rewrite("rows", "new", transform=lambda row: {"x": "a" if row["id"] else 1})
    with pytest.raises(TypeError, match="to leave records out, pass where"):
        rewrite("rows", "new", transform=lambda row: None)
    assert not Path("new").exists()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("byte", [0, 20], ids=["header", "payload"])
@pytest.mark.parametrize("out", ["new", "older", "rows"])
def test_damage_names_its_place_and_leaves_out_as_it_was(shuffle, byte, out):
    write_ids("rows", 100, 25)
    write_ids("older", 3)
    flip_byte("rows/train-00003.tfrecord", 31 * 20 + byte)
    before = tree("."), sorted(Path().rglob("*"))
    with pytest.raises(CorruptRecordError, match=r"00003\.tfrecord: record 20 at offset 620"):
        rewrite("rows", out, shards=5, shuffle=shuffle, overwrite=True, workers=1)
    assert (tree("."), sorted(Path().rglob("*"))) == before


def test_a_cut_or_missing_source_is_refused():
    Path("cut.gz").write_bytes(gzip.compress(framed(*PAYLOADS))[:-100])
    with pytest.raises(CorruptRecordError, match=r"cut\.gz: record \d at offset"):
        rewrite("cut.gz", "new")
    Path(write_ids("rows", 4, 2), "train-00001.tfrecord").unlink()
    with pytest.raises(DatasetError, match="is missing"):
        rewrite("rows", "new")
    assert not Path("new").exists()


def test_a_wrong_index_is_not_called_damage():
    Path("data.tfrecord").write_bytes(framed(b"a" * 4, b"b" * 8))
    Path("data.tfrecord.idx").write_text("0 24\n24 20\n")
    with pytest.raises(DatasetError, match="does not fit its index"):
        rewrite("data.tfrecord", "new")


def test_a_repeated_call_writes_nothing_and_another_is_refused():
    rewrite(write_ids("rows", 10), "new", shards=2)
    assert rewrite("rows", "new", shards=2).resumed == 2
    with pytest.raises(FileExistsError, match="written with shards=2, not 3"):
        rewrite("rows", "new", shards=3)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        rewrite("rows", "rows", shards=3)


def test_a_folder_is_merged_into_itself_only_once():
    write_ids("rows", 10, 4)
    for first in (10, 10, 15, 15):
        write_ids("more", 5, first=first, overwrite=True)
        report = rewrite(["rows", "more"], "rows", shuffle=True, shards=2, overwrite=True)
        assert sorted(ids(Reader("rows", "auto"))) == list(range(first + 5))
    assert str(report).startswith("Up to date")
    assert sorted(os.listdir("rows")) == ["_fasttfr", *map(os.path.basename, report.shards)]


def test_functions_apply_again_to_a_folder_that_they_made():
    write_ids("rows", 3)
    for _ in range(2):
        rewrite("rows", "rows", transform=lambda row: {"id": row["id"] + 10}, overwrite=True)
    assert ids(Reader("rows", "auto")) == [20, 21, 22]


@pytest.mark.parametrize("source", ["data", "data/*.tfrecord"])
def test_another_tools_files_are_replaced_in_place(source):
    os.mkdir("data")
    for number in range(2):
        write_rows(f"data/part-{{{number}}}.tfrecord", [{"id": number}])
    Path("data/notes.txt").write_text("mine")
    before = tree("data")
    with pytest.raises(FileExistsError, match=r"part-\{0\}\.tfrecord.* twice; pass overwrite=True"):
        rewrite(source, "data")
    assert tree("data") == before
    for _ in range(2):
        assert rewrite(source, "data", overwrite=True).records == 2
    assert sorted(os.listdir("data")) == ["_fasttfr", "notes.txt", "train-00000-of-00001.tfrecord"]


def test_a_tfds_folder_is_not_rewritten_in_place(tmp_path):
    fasttfr.write_images(collection(tmp_path / "photos", 1), "data", preset="tfds")
    before = tree("data")
    with pytest.raises(DatasetError, match=r"dataset_info\.json would not.*another folder"):
        rewrite("data", "data", shards=2, overwrite=True)
    assert tree("data") == before
    assert rewrite("data", "other", shards=2).records == 3


def test_more_files_than_descriptors():
    write_ids("rows", 300, 1)
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, limits[1]))
    try:
        rewrite("rows", "new", shuffle=True)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert Counter(records("new")) == Counter(records("rows"))


def test_progress_counts_records():
    calls = []
    rewrite(write_ids("rows", 10), "new", progress=lambda *counts: calls.append(counts))
    assert (calls[0], calls[-1]) == ((0, 10), (10, 10))


def test_no_file_is_merged_a_second_time():
    write_ids("rows", 10)
    for day, first in (("monday", 10), ("tuesday", 15)):
        rewrite(["rows", write_ids(day, 5, first=first)], "rows", overwrite=True)
    write_ids("wednesday", 5, first=20)
    with pytest.raises(DatasetError, match=r"monday.*stored twice; leave out"):
        rewrite(["rows", "monday", "wednesday"], "rows", overwrite=True)
    rewrite(["rows", "wednesday"], "rows", overwrite=True)
    assert ids(Reader("rows", "auto")) == list(range(25))


def test_a_merge_in_place_does_not_undo_one_that_overtook_it():
    def merge_the_other_first(row):
        if row["id"] == 4:
            rewrite(["rows", "monday"], "rows", overwrite=True)
        return True

    for first, name in enumerate(["rows", "monday", "tuesday"]):
        write_ids(name, 2, first=2 * first, compression="gzip")
    with pytest.raises(DatasetError, match=r"another call has changed split 'train'.*repeat"):
        rewrite(["rows", "tuesday"], "rows", where=merge_the_other_first, overwrite=True)
    rewrite(["rows", "tuesday"], "rows", overwrite=True)
    assert ids(Reader("rows", "auto")) == list(range(6))
    assert not list(Path("rows").rglob("*.applying"))


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_no_replaced_shard_stays_open(tmp_path):
    gc.disable()
    try:
        rewrite(write_ids("rows", 8, 2), "rows", overwrite=True)
        files = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    finally:
        gc.enable()
    assert [file for file in files if file.startswith(str(tmp_path))] == []


@pytest.mark.parametrize("ours", [True, False], ids=["ours", "another tool's"])
@pytest.mark.parametrize("overwrite", [True, False])
def test_some_shards_cannot_replace_their_whole_split(ours, overwrite):
    rewrite(write_ids("rows", 40), "a", shards=4)
    if not ours:
        shutil.rmtree("a/_fasttfr")
    before = tree("a")
    with pytest.raises(
        DatasetError, match=r"also replace 'train-00002-of-00004.tfrecord', .* lost"
    ):
        rewrite("a/train-0000[01]*", "a", shuffle=True, overwrite=overwrite)
    assert tree("a") == before


@pytest.mark.posix
def test_a_link_to_one_shard_cannot_replace_its_whole_split():
    Path("link").symlink_to(Path(write_ids("a", 8, 4), "train-00000.tfrecord").absolute())
    with pytest.raises(DatasetError, match=r"also replace 'train-00001.tfrecord'"):
        rewrite("link", "a", overwrite=True)


def test_a_cut_in_place_cannot_replace_a_split_that_it_does_not_read():
    write_ids("a", 8)
    write_ids("a", 4, first=8, split="val")
    with pytest.raises(DatasetError, match=r"also replace 'val-00000.tfrecord'"):
        rewrite("a/train-*", "a", split={"train": 0.5, "val": 0.5}, overwrite=True)
    assert fasttfr.info("a").splits == {"train": 8, "val": 4}


def test_a_cut_in_place_under_new_names_replaces_the_old_split():
    write_ids("a", 8)
    write_ids("a", 2, first=8, split="test")
    before, halves = tree("a"), {"x": 0.5, "y": 0.5}
    with pytest.raises(FileExistsError, match=r"'train' of an earlier division.*overwrite=True"):
        rewrite("a/train-*", "a", split=halves)
    assert tree("a") == before
    rewrite("a/train-*", "a", split=halves, overwrite=True)
    assert fasttfr.info("a").splits == {"test": 2, "x": 4, "y": 4}
    assert not list(Path("a").rglob("train*"))
