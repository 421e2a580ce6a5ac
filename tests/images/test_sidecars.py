"""Files that share an image's stem are its columns."""

import collections
import hashlib
import io
import itertools
import json
import sys

import numpy as np
import pytest
from archive_support import save_archive, tar_of
from image_support import ENCODED, LABEL, TEXT, by_name, column, rows
from pictures import draw, encoded, jpeg, save_files, shard_bytes
from PIL import Image

import fasttfr
from fasttfr import DatasetError

FIELDS = {"width": 3, "score": 0.5, "tags": ["a", "b"], "exif": {"Make": "é"}, "error": None}
FILES = {
    "a.jpg": jpeg(1),
    "a.cls": b"1\n",
    "a.txt": "\ufeffun café\r\n".encode(),
    "a.json": json.dumps(FIELDS).encode(),
    "a.emb.npy": b"\x93NUMPY\0",
    "b_jpg.rf.01.jpg": jpeg(2),
    "b_jpg.rf.01.CLS": b"0",
    "b_jpg.rf.01.jpg.txt": "007".encode("utf-16"),
    "b_jpg.rf.02.jpg": jpeg(3),
    "b_jpg.rf.02.cls": b"2",
    "._a.cls": b"\0\5",
    "notes.txt": b"of no image",
}


@pytest.fixture
def write(tmp_path):
    def write(files=FILES, **options):
        folder = save_files(tmp_path / "in", files)
        return fasttfr.write_images(folder, tmp_path / "out", sidecars=True, **options)

    return write


@pytest.mark.filterwarnings("error")
def test_each_extension_and_each_field_of_json_is_a_column(write):
    written = by_name(write(columns="all"))
    own = {name: {k: v for k, v in row.items() if "/" not in k} for name, row in written.items()}
    assert own["a.jpg"] == {
        "cls": 1,
        "txt": "un café".encode(),
        "emb.npy": b"\x93NUMPY\0",
        "width": 3,
        "score": 0.5,
        "tags": [b"a", b"b"],
        "exif": '{"Make": "é"}'.encode(),
        "error": None,
    }
    assert {key: value for key, value in own["b_jpg.rf.01.jpg"].items() if value} == {"txt": b"007"}
    assert [written[name][LABEL] for name in sorted(written)] == [1, 0, 2]


@pytest.mark.parametrize("kind", ["pax tar", "deflated zip", "gzip tar"])
@pytest.mark.parametrize("pattern", ["", "/*", "/*.jpg"])
def test_an_archive_gives_what_its_folder_does(write, tmp_path, kind, pattern):
    options = {"labels": None, "columns": ["txt", "score"]}
    write(**options)
    source = f"{save_archive(tmp_path, kind, FILES)}{pattern}"
    fasttfr.write_images(source, tmp_path / "packed", sidecars=True, **options)
    assert shard_bytes(tmp_path / "packed") == shard_bytes(tmp_path / "out")


def test_labels_and_splits_from_json(write):
    files = {f"{n}.jpg": jpeg(n) for n in range(4)}
    files |= {
        f"{n}.json": json.dumps({"kind": "xy"[n % 2], "set": "ab"[n // 2]}).encode()
        for n in range(3)
    }
    with pytest.warns(UserWarning, match=r"3\.jpg.*has no label"):
        report = write(files, labels="kind", split_column="set")
    assert (report.splits, report.classes) == ({"a": 2, "b": 1}, ["x", "y"])


def test_without_cls_the_folders_give_the_labels(write):
    report = write({"cat/1.jpg": jpeg(), "cat/1.txt": b"a cat", "dog/1.jpg": jpeg()}, columns="txt")
    assert column(report, "txt") == {"cat/1.jpg": b"a cat", "dog/1.jpg": None}
    assert report.classes == ["cat", "dog"]


def test_cls_may_hold_names(write):
    assert column(write({"1.jpg": jpeg(), "1.cls": b"cat\n"}), TEXT) == {"1.jpg": b"cat"}


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({}, {"columns": "text"}, "no column 'text'.*'txt'.*'width'"),
        ({"a.en.json": b'{"width": 3}'}, {"columns": "all"}, r"gives the column 'width'"),
    ],
)
def test_what_is_wrong_is_named(write, files, options, words):
    with pytest.raises(DatasetError, match=words):
        write(FILES | files, **options)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.json": b"{'a': 1}"}, r"its \.json file is not JSON.*line 1 column 2"),
        ({"a.txt": b"caf\xe9"}, r"its \.txt file is not text in UTF-8"),
    ],
)
def test_a_bad_sidecar_is_a_skip_of_its_image(write, files, words):
    with pytest.warns(UserWarning, match=words):
        report = write(FILES | files, columns="all")
    assert report.records == 2 and report.skipped[0].path.endswith("a.jpg")


def test_a_file_of_its_own_counts_before_a_field(write):
    files = {"a.jpg": jpeg(), "a.cls": b"1", "a.json": b'{"cls": 3, "n": 4}'}
    assert [(row[LABEL], row["n"]) for row in rows(write(files, columns="all"))] == [(1, 4)]


@pytest.mark.parametrize(
    ("own", "other"), [("jpg", "seg.png"), ("jpg", "png"), ("rgb.jpg", "seg.png")]
)
def test_a_second_picture_of_a_sample_is_refused(write, tmp_path, own, other):
    mask = encoded(draw().convert("L").point(lambda level: 2), "PNG")
    with pytest.raises(DatasetError, match=rf"a\.{other} could be an image of its own") as refusal:
        write({f"a.{own}": encoded(draw(), "JPEG"), f"a.{other}": mask, "a.cls": b"1"})
    assert f"masks='{other}'" in str(refusal.value) and f"'/*.{own}'" in str(refusal.value)
    report = fasttfr.write_images(tmp_path / f"in/*.{own}", tmp_path / "one", sidecars=True)
    assert column(report, LABEL) == {f"a.{own}": 1}
    (row,) = rows(write({}, masks=other))
    assert np.unique(Image.open(io.BytesIO(row["image/segmentation/class/encoded"]))) == [2]


def test_a_picture_with_sidecars_of_its_own_is_an_image(write):
    files = {"a.jpg": jpeg(), "a.cls": b"1", "a.b.jpg": jpeg(1), "a.b.cls": b"0"}
    assert column(write(files), LABEL) == {"a.jpg": 1, "a.b.jpg": 0}


def test_a_key_ends_at_the_first_dot_where_no_stem_is_shared(write):
    files = {f"s{n}.input.jpg": jpeg(n) for n in range(2)}
    files |= {f"s{n}.output.cls": b"%d" % n for n in range(2)}
    files |= {"s1.input.txt": b"own", "s1.json": b'{"n": 3}'}
    written = by_name(write(files, labels="output.cls", columns=["txt", "n"]))
    got = {name: (row[LABEL], row["txt"], row["n"]) for name, row in written.items()}
    assert got == {"s0.input.jpg": (0, None, None), "s1.input.jpg": (1, b"own", 3)}


def test_a_sidecar_that_has_lost_its_image_is_no_others(write):
    files = {"cat.1.jpg": jpeg(), "cat.2.jpg": jpeg(), "cat.1.txt": b"one", "cat.3.txt": b"three"}
    report = write(files, labels=None, columns="all")
    assert column(report, "txt") == {"cat.1.jpg": b"one", "cat.2.jpg": None}


@pytest.mark.filterwarnings("ignore:.*joined or padded")
@pytest.mark.parametrize("joined", [False, True])
def test_keys_that_recur_are_grouped_as_webdataset_groups_them(tmp_path, monkeypatch, joined):
    monkeypatch.setitem(sys.modules, "torch", None)
    webdataset = pytest.importorskip("webdataset")

    def tar(labels):
        with webdataset.TarWriter(file := io.BytesIO()) as sink:
            for label, (n, key) in itertools.product(labels, enumerate(["0", "0~2", "d/1"])):
                sink.write({"__key__": key, "jpg": jpeg(3 * label + n), "cls": label})
        return file.getvalue()

    save_files(tmp_path, {"one.tar": tar(range(3)), "joined.tar": tar([0]) + tar([1, 2])})
    with open(tmp_path / "one.tar", "rb") as stream:
        members = webdataset.tariterators.tar_file_expander([{"url": "", "stream": stream}])
        samples = list(webdataset.tariterators.group_by_keys(members))
    source = tmp_path / ("joined.tar" if joined else "one.tar")
    report = fasttfr.write_images(source, tmp_path / "out", sidecars=True)
    got = sorted((row[ENCODED], row[LABEL]) for row in rows(report))
    assert got == sorted((each["jpg"], int(each["cls"])) for each in samples)
    assert len(by_name(report)) == 9


@pytest.mark.parametrize("again", [("a.cls", b"2"), ("b.cls", b"2")])
def test_a_name_that_recurs_outside_a_sample_is_refused(write, tmp_path, again):
    members = [("a.jpg", jpeg()), ("a.cls", b"0"), ("b.jpg", jpeg(1)), ("b.cls", b"1"), again]
    save_files(tmp_path, {"a.tar": tar_of(members)})
    with pytest.raises(DatasetError, match=r"newer versions or further samples.*unpack it"):
        fasttfr.write_images(tmp_path / "a.tar", tmp_path / "out", sidecars=True)
    assert column(write(dict(members)), LABEL)[again[0][0] + ".jpg"] == 2


def test_sidecars_of_which_none_would_be_used_are_refused(write):
    files = {"a.jpg": jpeg(), "a.txt": b"a caption"}
    with pytest.raises(DatasetError, match=r"none of the 'txt' files.*columns='all'"):
        write(files)
    assert column(write(files, columns="all"), "txt") == {"a.jpg": b"a caption"}


def test_split_folders_with_class_files(write):
    files = {
        f"{split}/a.{end}": data
        for split in ("train", "val")
        for end, data in [("jpg", jpeg()), ("cls", b"1")]
    }
    report = write(files)
    assert report.splits == {"train": 1, "val": 1} and report.class_counts == {1: 2}


def test_a_sidecar_that_no_column_needs_is_not_read(write):
    assert write(FILES | {"a.json": b"{", "a.txt": b"\xe9"}).records == 3


def test_sidecars_that_are_not_there_or_beside_a_table(write):
    with pytest.raises(DatasetError, match=r"no file shares its stem.*a\.txt"):
        write({"a.jpg": jpeg()})
    with pytest.raises(ValueError, match="leave table out"):
        write(table="labels.csv", labels="kind")


def test_shards_by_the_webdataset_package(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # or it may find the folder tests/torch
    webdataset = pytest.importorskip("webdataset")
    with webdataset.ShardWriter(str(tmp_path / "pets-%06d.tar"), maxcount=4, verbose=0) as sink:
        for n in range(10):
            sample = {"png": np.asarray(draw(n)), "cls": n % 3, "txt": f"第{n}", "json": {"n": n}}
            sink.write({"__key__": f"sample{n:02d}", **sample})
    options = {"sidecars": True, "columns": ["txt", "n"], "shuffle": False}
    report = fasttfr.write_images(tmp_path / "pets-*.tar", tmp_path / "out", **options)
    got = [(row[LABEL], row["txt"].decode(), row["n"]) for row in rows(report)]
    assert got == [(n % 3, f"第{n}", n) for n in range(10)]


@pytest.mark.parametrize("labels", ["auto", "cls"])
def test_the_real_webdataset_sample(shared, tmp_path, labels):
    manifest = json.loads((shared / "annotations/manifest.json").read_text())
    answers = manifest["sets"]["webdataset"]["answers"]
    source = shared / "annotations/webdataset/sample.tgz"
    report = fasttfr.write_images(source, tmp_path, sidecars=True, labels=labels, shuffle=False)
    written = rows(report)
    assert collections.Counter(str(row[LABEL]) for row in written) == answers["per_class"]
    assert all(column(report, LABEL)[f"{key}.png"] == label for key, label in answers["first"])
    pictures = b"".join(row[ENCODED] for row in written)
    assert hashlib.sha256(pictures).hexdigest() == answers["sha256_of_images_in_order"]
