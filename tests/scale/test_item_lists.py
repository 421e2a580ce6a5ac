"""Each shard lists the files that it was made from, so a repeated call knows them by content."""

import io
import json
import os
import shutil
import zipfile

import numpy as np
import pytest
from object_support import png_of
from pictures import jpeg, save_files, shard_bytes
from scale_support import IMAGES, SHARDS, begin, inodes, stored_names

import fasttfr
from fasttfr._native import content_hash

pytestmark = pytest.mark.filterwarnings("ignore:skipped")
COLUMNS = [
    "size",
    "version",
    "content",
    "mask",
    "label",
    "features",
    "group",
    "source_id",
    "stored",
]
ITEM = np.dtype({"names": COLUMNS, "formats": ["<i8"] * 2 + ["<u8"] * 5 + ["<i8", "?"]})


def write(photos, out, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, **options})


def items(file):
    """As docs/format.md describes them."""
    data = file.read_bytes()
    assert fasttfr.crc32c(data[:-4]) == int.from_bytes(data[-4:], "little")
    stream = io.BytesIO(data[:-4])
    count = json.loads(stream.readline())["count"]
    sizes = np.diff(np.frombuffer(stream.read(8 * count + 8), "<i8"))
    keys = [stream.read(size).decode() for size in sizes]
    return dict(zip(keys, np.frombuffer(stream.read(), ITEM), strict=True))


def zipped(photos):
    with zipfile.ZipFile(photos.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in photos.glob("*/*"):
            archive.write(path, path.relative_to(photos))
    return photos.with_suffix(".zip")


@pytest.mark.parametrize("options", [{}, {"resize": 8}, {"resize": 8, "encoding": "raw"}])
@pytest.mark.parametrize("source", [str, zipped])
def test_a_list_has_each_file_with_its_hash_and_outcome(photos, out, source, options):
    (photos / "cat/0.jpg").write_bytes(b"no picture")
    write(source(photos), out, shards=1, **options)
    found = items(out / "_fasttfr/train-00000-of-00001.tfrecord.items")
    assert [key for key, item in found.items() if item["stored"]] == stored_names(out)
    files = {key: (photos / key).read_bytes() for key in found}
    assert len(files) == IMAGES
    for key, data in files.items():
        assert (found[key]["size"], found[key]["content"]) == (len(data), content_hash(data))


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"labels": lambda path: int(path.stem == "3")}, "has another label"),
        ({"features": lambda path: {"n": int(path.stem == "3")}}, "has other features"),
    ],
)
def test_a_refusal_names_the_file_and_what_changed(photos, out, change, problem):
    options = {"labels": lambda path: 0, "features": lambda path: {"n": 0}}
    write(photos, out, **options)
    with pytest.raises(FileExistsError, match=rf"3\.jpg {problem}.*overwrite=True"):
        write(photos, out, **options | change)


def test_masks_are_known_by_content_too(photos, out, tmp_path):
    masks = tmp_path / "masks"
    save_files(photos, {"cat/a.jpg": jpeg(1, 8, 8)})
    save_files(masks, {"cat/a.png": png_of(np.ones((8, 8), np.uint8))})
    write(photos, out, masks=masks)
    os.utime(masks / "cat/a.png", (1, 1))
    before = inodes(out)
    assert (write(photos, out, masks=masks).resumed, inodes(out)) == (1, before)
    save_files(masks, {"cat/a.png": png_of(np.zeros((8, 8), np.uint8))})
    with pytest.raises(FileExistsError, match=r"a\.jpg has another mask"):
        write(photos, out, masks=masks)


def test_a_manifest_does_not_depend_on_the_times_of_the_files(photos, out, tmp_path):
    write(photos, out)
    write(shutil.copytree(photos, tmp_path / "copy", copy_function=shutil.copy), tmp_path / "other")
    manifests = {(each / "_fasttfr/train.json").read_text() for each in (out, tmp_path / "other")}
    assert len(manifests) == 1


@pytest.mark.parametrize("options", [{}, {"split": {"a": 0.5, "b": 0.5}}])
def test_deleting_a_skipped_file_changes_no_shard(photos, out, options):
    (photos / "dog/3.jpg").write_bytes(b"no picture")
    write(photos, out, **options)
    before = inodes(out)
    (photos / "dog/3.jpg").unlink()
    for _ in range(2):
        report = write(photos, out, **options)
        assert (report.resumed, inodes(out)) == (len(before), before)
        assert "missing" in report.skipped[0].reason


def test_a_lost_list_is_made_again_without_touching_its_shard(photos, out):
    write(photos, out)
    before, file = inodes(out), min(out.glob("_fasttfr/*.items"))
    listed = file.read_bytes()
    file.unlink()
    assert (write(photos, out).resumed, inodes(out), file.read_bytes()) == (SHARDS, before, listed)


def test_a_path_that_is_listed_twice(photos, out):
    paths = sorted(photos.glob("*/*")) * 2
    halves = {"a": 0.5, "b": 0.5}
    begin(paths, out, split=halves)
    assert write(paths, out, split=halves).records == 2 * IMAGES
    before = shard_bytes(out)
    assert (write(paths, out, split=halves).resumed, shard_bytes(out)) == (2 * SHARDS, before)
    assert set(stored_names(out, split="a")).isdisjoint(stored_names(out, split="b"))


def test_other_groups_are_another_division(photos, out):
    options = {"split": {"a": 0.5, "b": 0.5}}
    write(photos, out, group_by=lambda path: path.name, **options)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(photos, out, group_by=lambda path: path.parent.name, **options)
