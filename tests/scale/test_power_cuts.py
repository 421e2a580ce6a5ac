"""After a power cut has torn a new job's files, the same call repairs them, and no other does."""

import json
import os
from pathlib import Path

import pytest
from pictures import collection, shard_bytes
from scale_support import IMAGES, SHARDS, begin, tree

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore:skipped")
TEARS = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
}


def write(photos, out, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, **options})


def tear(out, pattern, how="empty"):
    files = [path for path in out.glob(pattern) if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(TEARS[how](path.read_bytes()))


@pytest.mark.parametrize("how", TEARS)
@pytest.mark.parametrize(
    ("start", "pattern"),
    [
        *(
            (start, each)
            for start in (write, begin)
            for each in ("**/*", "*", "**/*.idx", "**/*.json")
        ),
        (write, "**/*.csv"),
        (begin, "**/job.json"),
        (begin, "**/plan"),
        (write, "**/*.items"),
        (begin, "**/*.items"),
    ],
)
def test_the_same_call_repairs_it(photos, out, undisturbed, start, pattern, how):
    (photos / "cat/0.jpg").write_bytes(b"no picture")
    start(photos, out)
    tear(out, pattern, how)
    assert write(photos, out).records == IMAGES - 1
    assert tree(out) == undisturbed()


@pytest.mark.parametrize("how", TEARS)
@pytest.mark.parametrize(
    "options", [{"compression": "gzip"}, {"split": {"a": 0.5, "b": 0.5}, "preset": "tfds"}]
)
def test_so_it_does_for_compressed_shards_and_several_splits(photos, out, options, how):
    write(photos, out, **options)
    before = tree(out)
    tear(out, "**/*", how)
    write(photos, out, **options)
    assert tree(out) == before


def test_parts_repair_it_beside_another_torn_split(photos, out):
    for split in ("train", "test"):
        write(photos, out, split=split)
    before = tree(out)
    tear(out, "**/*", "cut")
    for split in ("train", "test"):
        parts = [write(photos, out, split=split, part=(n, 2)) for n in range(2)]
        assert [each.finished for each in parts] == [False, True]
    assert tree(out) == before


@pytest.mark.parametrize("how", TEARS)
def test_a_label_map_is_repaired(photos, out, how):
    boxes = photos.parent / "boxes.csv"
    boxes.write_text("filename,class,xmin,ymin,xmax,ymax\ncat/0.jpg,cat,1,1,5,5\n")
    write(photos, out, annotations=boxes)
    before = tree(out)
    tear(out, "*.pbtxt", how)
    write(photos, out, annotations=boxes)
    assert tree(out) == before


def write_rows(out, first=0):
    with fasttfr.ShardWriter(out, records_per_shard=3) as writer:
        writer.write_batch({"id": range(first, first + 6)})


def write_table(out, first=0):
    pytest.importorskip("pyarrow")
    fasttfr.write_table({"id": list(range(first, first + 6))}, out, shards=2)


@pytest.mark.parametrize("writer", [write_rows, write_table])
def test_the_other_writers(out, writer):
    writer(out)
    whole = shard_bytes(out)
    tear(out, "**/*", "cut")
    torn = tree(out)
    with pytest.raises(FileExistsError, match=r"other records.*overwrite=True"):
        writer(out, 10)
    assert tree(out) == torn
    writer(out)
    assert (shard_bytes(out), fasttfr.verify(out).ok) == (whole, True)


@pytest.mark.parametrize("start", [write, begin])
@pytest.mark.parametrize("options", [{}, {"shards": 2}])
def test_another_source_destroys_none_of_the_records(photos, out, tmp_path, start, options):
    masks = collection(tmp_path / "masks", IMAGES // 3, height=8, width=8)
    start(photos, out)
    tear(out, "**/*.json")
    for path in out.glob("*.tfrecord"):  # the good records lie behind a hole
        path.write_bytes(bytes(64) + path.read_bytes()[64:])
    before = tree(out)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(masks, out, **options)
    assert tree(out) == before
    assert write(masks, out, overwrite=True, **options).records == IMAGES


def test_readers_are_told_what_to_do(photos, out):
    write(photos, out)
    tear(out, "_fasttfr/train.json")
    with pytest.raises(fasttfr.DatasetError, match=r"shards may be too\. Repeat the call.*a glob"):
        fasttfr.count(out)
    os.unlink(out / "_fasttfr/train.json")
    assert fasttfr.count(out / "*.tfrecord") == IMAGES


def test_a_later_format_is_no_damage(photos, out):
    write(photos, out)
    manifest = out / "_fasttfr/train.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(fasttfr.DatasetError, match="upgrade"):
        write(photos, out)


@pytest.mark.parametrize("options", [{"compression": "gzip"}, {"name": "part-{index}.tfrecord"}])
def test_a_call_with_other_names_is_no_repair(photos, out, options):
    write(photos, out)
    tear(out, "_fasttfr/train.json")
    before = tree(out)
    with pytest.raises(FileExistsError, match=r"other names.*overwrite=True"):
        write(photos, out, **options)
    assert tree(out) == before
    assert write(photos, out, overwrite=True, **options).records == IMAGES


def test_no_new_split_numbers_its_classes_beside_a_damaged_one(photos, out):
    classes = write(photos, out).classes
    tear(out, "_fasttfr/train.json")
    before = tree(out)
    with pytest.raises(fasttfr.DatasetError, match=r"train\.json is damaged.*Repeat the call"):
        write(photos / "d*/*.jpg", out, split="test")
    assert tree(out) == before
    write(photos, out)
    assert write(photos / "d*/*.jpg", out, split="test").classes == classes


@pytest.mark.parametrize(("compression", "lost"), [(None, 4), ("gzip", 10)])
def test_a_few_zeros_at_a_shards_end_are_repaired(photos, out, compression, lost):
    shard = Path(write(photos, out, compression=compression).shards[0])
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-lost] + bytes(lost))
    write(photos, out, compression=compression)
    assert shard.read_bytes() == whole
