"""Which files of a folder, glob or list are shards, and which are missing."""

import bz2
import gzip
import io
import lzma
import zlib
from pathlib import Path

import pytest
from folder_support import content, lay_out, problem_files, read
from reading_support import command
from record_support import framed, write_ids

import fasttfr
from fasttfr import CorruptRecordError, DatasetError
from fasttfr._dataset import split as split_module
from fasttfr._storage.local import LocalPath

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FORMS = {
    "folder": lambda folder: folder,
    "glob": lambda folder: folder / "*",
    "list": lambda folder: sorted(folder.iterdir(), key=str),
}
SIDE_FILES = {
    "_SUCCESS": b"",
    "_committed_77": b'{"added": []}',
    "_stats.pb": b"\x0a\x00\x01",
    "DONE": b"",
    "LICENSE": b"Apache",
    "SHA256SUMS": b"ab  x\n",
    "x.tfrecord.sha256": b"ab\n",
    "x.tfrecord.crc": b"crc\0\0\0\2",
    "x.tfrecord-00000-of-00001.json": b"{}",
    "create_tfrecords.R": b"library(x)\n",
    "make_tfrecords": b"#!/bin/sh\n",
    "tfrecords.ipynb": b"{}",
    "labels.csv.gz": gzip.compress(b"a,b\n"),
    "raw.tar.gz": gzip.compress(bytes(512)),
    "preview.png": b"\x89PNG\0",
    "model.data-00000-of-00001": b"\0\1",
    "train-00000-of-00001.parquet": b"PAR1\0",
}


@pytest.fixture(params=FORMS)
def named(request):
    return FORMS[request.param]


def test_side_files_are_left_out(tmp_path, named):
    lay_out(tmp_path, {"x.tfrecord": 0, "y.gz": gzip.compress(content(1)), **SIDE_FILES})
    assert read(named(tmp_path)) == [0, 1]
    assert str(fasttfr.verify(named(tmp_path))) == "OK: 2 good records in 2 files"


def test_side_files_alone_are_an_error(tmp_path, named):
    with pytest.raises(FileNotFoundError, match="holds no TFRecord file"):
        fasttfr.count(named(lay_out(tmp_path, SIDE_FILES)))


def test_records_are_read_under_any_name(tmp_path, named):
    assert read(named(lay_out(tmp_path, ["DATA", "_a.tfrecord", "b.txt", "c.pb"]))) == [0, 1, 2, 3]


def test_text_with_an_unknown_ending_is_reported_only_where_it_is_named(tmp_path):
    lay_out(tmp_path, {"a.tfrecord": 0, "b.dat": b"404: this page was not found"})
    assert problem_files(tmp_path) == problem_files(tmp_path / "*") == []
    assert problem_files(sorted(tmp_path.iterdir())) == ["b.dat"]


def test_pictures_and_logs_in_split_folders_make_no_split(tmp_path):
    lay_out(tmp_path, {"a.tfrecord": 0, "train/a/1.JPG": b"\0", "val/events.out.tfevents.1": 1})
    assert read(tmp_path) == [0]


def test_a_backup_is_not_read_twice(tmp_path, named):
    lay_out(tmp_path, {"a.tfrecord": 0, "a.tfrecord.bak": 0})
    with pytest.warns(UserWarning, match=r"a\.tfrecord\.bak is named like a backup"):
        assert read(named(tmp_path)) == [0]
    assert read(tmp_path / "*.bak") == [0]


@pytest.mark.parametrize("data", [b"\1" + content(1)[1:], bytes(40), b"<html>404</html>"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [("chunk_0", "chunk_1"), ("cats.bin", "dogs.bin"), ("a.gz", "b.gz"), ("TRAIN", "TEST")],
)
def test_a_damaged_sibling_is_a_shard(tmp_path, named, good, bad, data):
    assert problem_files(named(lay_out(tmp_path, {good: 0, bad: data}))) == [bad]


def test_an_empty_sibling_is_a_shard(tmp_path, named):
    lay_out(tmp_path, {"out-0": 0, "out-1": b"", "out-2": 2})
    assert str(fasttfr.verify(named(tmp_path))) == "OK: 2 good records in 3 files"


@pytest.mark.parametrize(
    ("ending", "data", "codec"),
    [
        ("", bz2.compress(content(1)), "bzip2"),
        (".xz", lzma.compress(content(1)), "xz"),
        (".zst", b"\x28\xb5\x2f\xfd\x20\0\1\0\0", "zstd"),
        (".lz4", b"\0\0\0\x20\0\0\0\x22" + bytes(34), "lz4"),
        (".snappy", b"\0\0\0\x20\0\0\0\x22" + content(1), "snappy"),
    ],
    ids=range(5),
)
def test_another_codec_is_named(tmp_path, named, ending, data, codec):
    files = {"out-0.deflate": zlib.compress(content(0)), f"out-1{ending}": data}
    source = named(lay_out(tmp_path, files))
    for attempt in (read, fasttfr.count, lambda _: fasttfr.Dataset(tmp_path / f"out-1{ending}")):
        with pytest.raises(CorruptRecordError, match=f"compressed with {codec},"):
            attempt(source)
    with pytest.warns(UserWarning, match=f"compressed with {codec},"):
        assert read(source, on_corrupt="skip") == [0]
    status, out, _ = command("verify", tmp_path)
    assert status == 1 and f"compressed with {codec}," in out and "repair" not in out


@pytest.mark.parametrize(
    ("names", "absent"),
    [
        ("x-00000-of-00003.gz x-00001-of-00003.gz", "x-00002-of-00003.gz"),
        ("x_1_of_3 x_3_of_3", "x_2_of_3"),
        ("x-9-of-11 " + " ".join(f"x-{n}-of-11" for n in range(9)), "x-10-of-11"),
        ("part-r-00001 part-r-00002", "part-r-00000"),
        ("x_004.tfrecord x_006.tfrecord", "x_005.tfrecord"),
        ("x1.tfr x2.tfr x4.tfr", "x3.tfr"),
        ("x00-50.tfrec x02-50.tfrec", "x01-50.tfrec"),
        ("1-64x64.tfr 2-64x64.tfr 4-64x64.tfr", "3-64x64.tfr"),
        ("v2_a0_0.tfr v2_a0_1.tfr v2_a1_0.tfr v2_a1_2.tfr", "v2_a1_1.tfr"),
        ("x-0-Of-3 x-1-Of-3", "x-2-Of-3"),
    ],
)
@pytest.mark.parametrize("pattern", ["", "*"])
def test_a_gap_is_refused_but_in_a_list(tmp_path, pattern, names, absent):
    source = lay_out(tmp_path, names.split()) / pattern
    assert problem_files(source) == [absent]
    for attempt in (read, fasttfr.count, lambda each: fasttfr.rewrite(each, tmp_path / "new")):
        with pytest.raises(DatasetError, match=f"{absent} is missing.* in a list"):
            attempt(source)
    assert sorted(read(list(tmp_path.iterdir()))) == list(range(len(names.split())))


@pytest.mark.parametrize(
    "names",
    [
        "x-2019.tfr x-2023.tfr",
        "x_224.tfr x_512.tfr",
        "id_0004.tfr id_0031.tfr id_0900.tfr",
        "00000.tfr 00500.tfr 01000.tfr",
        "2023_06_01.tfr 2023_06_03.tfr",
        "part-00000-ab-c000.tfrecord part-00002-ab-c000.tfrecord",
        "x00-2071.tfrec x01-2087.tfrec",
        "part-00000-ab-c000.tfrecord part-00007-ab-c000.tfrecord",
        "x-0-of-2 x-1-of-2.gz",
    ],
)
def test_other_numbers_make_no_gap(tmp_path, named, names):
    assert problem_files(named(lay_out(tmp_path, names.split()))) == []


def test_choosing_some_shards_makes_no_gap(tmp_path):
    files = sorted(lay_out(tmp_path, [f"x-{n}-of-5" for n in range(5)]).iterdir())
    assert read(files[::2]) == read(tmp_path / "x-[024]*") == [0, 2, 4]
    files[3].unlink()
    assert (read(files[:2]), read(files[2])) == ([0, 1], [2])
    assert problem_files(tmp_path / "x-[2-4]*") == ["x-3-of-5"]


def test_a_manifest_tells_a_glob_of_the_last_shard(tmp_path):
    write_ids(tmp_path, 3, per_shard=1)
    (tmp_path / "train-00002.tfrecord").unlink()
    assert problem_files(tmp_path / "*.tfrecord") == ["train-00002.tfrecord"]


def test_a_glob_lacks_a_whole_split_that_it_would_match(tmp_path):
    write_ids(tmp_path, 1)
    (write_ids(tmp_path, 1, split="val") / "val-00000.tfrecord").unlink()
    assert problem_files(tmp_path / "*.tfrecord") == ["val-00000.tfrecord"]
    assert read(tmp_path / "train-*") == read(tmp_path / "*", "train") == [0]


@pytest.mark.parametrize("written", [0, 2])
def test_a_glob_over_an_unfinished_job_is_refused(tmp_path, written):
    write_ids(tmp_path, 1, first=7, split="val")
    with fasttfr.ShardWriter(tmp_path, records_per_shard=1) as writer:
        for number in range(written):
            writer.write({"id": number, "filler": bytes(300_000)})
        with pytest.raises(DatasetError, match=r"unfinished split 'train'.* in a list"):
            fasttfr.count(tmp_path / "*.tfrecord")
        assert read(sorted(tmp_path.glob("*.tfrecord"))) == [*range(written), 7]
        assert read(tmp_path / "val-*") == [7]


def test_a_shard_that_is_cut_between_records_is_noticed_however_it_is_named(tmp_path):
    file = write_ids(tmp_path, 2) / "train-00000.tfrecord"
    file.write_bytes(content(0))
    for source in (tmp_path, tmp_path / "*", file, [file]):
        for attempt in (read, fasttfr.count, fasttfr.Dataset):
            with pytest.raises(DatasetError, match="and its manifest says"):
                attempt(source)


def test_shards_that_are_opened_one_by_one_share_a_look_at_their_manifest(tmp_path, monkeypatch):
    shards = sorted(write_ids(tmp_path, 6, per_shard=1).glob("train*"))
    parsed, parse = [], split_module.read_manifest
    monkeypatch.setattr(split_module, "read_manifest", lambda f: parsed.append(f) or parse(f))
    assert ([read(shard) for shard in shards], len(parsed)) == ([[n] for n in range(6)], 1)
    write_ids(tmp_path, 6, per_shard=1, first=10, overwrite=True)
    assert list(fasttfr.Reader(shards[2], "auto")) == [{"id": 12}]


@pytest.mark.parametrize("kind", [fasttfr.Reader, fasttfr.Stream])
def test_a_pass_does_not_go_on_in_files_that_replace_its_own(tmp_path, kind):
    rows = iter(kind(lay_out(tmp_path, ["a.tfr", "b.tfr"])))
    next(rows)
    with fasttfr.Writer(tmp_path / "b.tfr") as writer:
        writer.write({"id": 0})
    with pytest.raises(DatasetError, match=r"b\.tfr has been replaced"):
        next(rows)


def test_name_at_n(tmp_path):
    names = ["a-00000-of-00002", "a-00001-of-00002", "a-00000-of-00001", "a-00000-of-00001.tfr"]
    lay_out(tmp_path, [*names, "b@1"])
    assert read(tmp_path / "a@2") == [0, 1]
    assert read([tmp_path / "a@1.tfr", tmp_path / "a@1", tmp_path / "b@1"]) == [3, 2, 4]
    assert read(tmp_path / "a@*.tfr") == [3]
    with pytest.raises(FileNotFoundError, match="no series of that length"):
        read(tmp_path / "a@3")
    (tmp_path / names[1]).unlink()
    with pytest.raises(DatasetError, match="a-00001-of-00002 is missing"):
        read(tmp_path / "a@2")


def test_a_manifest_is_read_once_for_a_list(tmp_path, monkeypatch):
    shards = sorted(write_ids(tmp_path / "a", 6, per_shard=1).glob("train*"))
    source = [*shards[:3], write_ids(tmp_path / "b", 1, first=9), *shards[3:]]
    parsed, parse = [], split_module.read_manifest
    monkeypatch.setattr(split_module, "read_manifest", lambda f: parsed.append(f) or parse(f))
    assert [row["id"] for row in fasttfr.Reader(source, "auto")] == [0, 1, 2, 9, 3, 4, 5]
    assert len(parsed) == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_passes_over_one_file_object_may_interleave(pack):
    records = [bytes([number]) * 400_000 for number in range(12)]
    file = io.BytesIO(b"head" + pack(framed(*records)))
    file.seek(4)
    reader = fasttfr.Reader(file)
    pairs = zip(reader.records(), reader.records(), strict=True)
    assert list(pairs) == [(record, record) for record in records]


@pytest.mark.parametrize(
    "path",
    [Path("gs://b/x"), Path("oss://b/x"), "dbfs:/x", Path("simplecache::s3://b/x"), "a/s3:/b/x"],
    ids=str,
)
def test_a_url_that_lost_a_slash_is_refused(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    for attempt in (fasttfr.ShardWriter, fasttfr.Writer, fasttfr.Reader):
        with pytest.raises(ValueError, match=r"lost a slash.*such as '[\w:]+://"):
            attempt(path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.posix
def test_a_folder_may_end_in_a_colon(tmp_path):
    (tmp_path / "gs:").mkdir()
    assert read(write_ids(tmp_path / "gs:/x", 1)) == read(write_ids(tmp_path / "run:/x", 1)) == [0]


def test_a_cloud_path_is_its_url_and_not_its_cache(tmp_path):
    fsspec = pytest.importorskip("fsspec")

    class CloudPath:
        def __str__(self):
            return f"memory://{tmp_path.name}"

        def __fspath__(self):
            return str(tmp_path / "cache")

    write_ids(CloudPath(), 2)
    assert read(str(CloudPath())) == [0, 1]
    assert list(tmp_path.iterdir()) == []
    fsspec.filesystem("memory").rm(tmp_path.name, recursive=True)


def test_a_missing_name_leaves_open_what_differs_between_shards(tmp_path):
    assert problem_files(lay_out(tmp_path, ["x0-71.tfrec", "x2-68.tfrec"])) == ["x1-*.tfrec"]


def test_event_files_are_read_only_on_their_own(tmp_path, named):
    lay_out(tmp_path, ["a.tfr", "events.out.tfevents.1.host"])
    assert (read(named(tmp_path)), read(tmp_path / "events*")) == ([0], [1])


def test_an_empty_file_is_a_shard_beside_words_and_a_marker_beside_numbers(tmp_path):
    assert fasttfr.verify(lay_out(tmp_path / "a", {"north": 0, "south": b""})).files == 2
    assert fasttfr.verify(lay_out(tmp_path / "b", {"out-0": 0, "finished": b""})).files == 1


def test_a_damaged_shard_with_the_ending_of_a_side_file(tmp_path, named):
    lay_out(tmp_path, {"north.pb": 0, "south.pb": bytes(40), "_stats.pb": bytes(9)})
    assert problem_files(named(tmp_path)) == ["south.pb"]


@pytest.mark.parametrize("item", ["s{}-*", "s{}@1"])
def test_a_longer_list_of_patterns_lists_its_folder_no_more_often(tmp_path, monkeypatch, item):
    lay_out(tmp_path, [f"s{number}-00000-of-00001" for number in range(12)])
    listings, listing, counts = [], LocalPath.list, []
    monkeypatch.setattr(LocalPath, "list", lambda *args: listings.append(1) or listing(*args))
    for length in (2, 12):
        listings.clear()
        assert read([tmp_path / item.format(n) for n in range(length)]) == list(range(length))
        counts.append(len(listings))
    assert counts[0] == counts[1]


def test_a_manifest_is_read_once_for_a_list_of_globs(tmp_path, monkeypatch):
    write_ids(tmp_path, 3, per_shard=1)
    parsed, parse = [], split_module.read_manifest
    monkeypatch.setattr(split_module, "read_manifest", lambda f: parsed.append(f) or parse(f))
    assert read([tmp_path / f"train-0000{number}*" for number in (2, 0, 1)]) == [2, 0, 1]
    assert len(parsed) == 1
