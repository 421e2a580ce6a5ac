"""Repeating a call writes exactly the shards that are missing or out of date."""

import csv
import os
import shutil

import pytest
from image_support import exif
from pictures import draw, encoded, jpeg
from scale_support import IMAGES, SHARDS, Interrupted, assert_unfinished, begin, inodes, tree

import fasttfr

FIRST = "train-00000-of-00006.tfrecord"


def write(photos, out, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, **options})


def test_a_finished_job_is_left_alone(photos, out):
    first, before = write(photos, out), inodes(out)
    again = write(photos, out, workers=5)
    assert (again.resumed, again.records, again.shards) == (SHARDS, IMAGES, first.shards)
    assert (again.class_counts, again.bytes) == (first.class_counts, first.bytes)
    assert inodes(out) == before


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "gzip"},
        {"resize": 8, "encoding": "raw"},
        {"name": "{split}-{index}-{count}.tfrecord"},
        {"features": lambda path: {"stem": path.stem, "digits": list(path.stem.encode())}},
    ],
)
def test_an_unfinished_job_keeps_its_shards(photos, out, undisturbed, options):
    begin(photos, out, **options)
    assert_unfinished(out)
    before = inodes(out)
    assert write(photos, out, **options).resumed == len(before) == SHARDS // 2
    assert before.items() <= inodes(out).items()
    assert tree(out) == undisturbed(**options)


@pytest.mark.parametrize("start", [write, begin])
@pytest.mark.parametrize(
    "damage",
    [
        lambda out: (out / FIRST).unlink(),
        lambda out: os.truncate(out / FIRST, 100),
        lambda out: (out / f"_fasttfr/{FIRST}.idx").unlink(),
    ],
)
def test_a_damaged_shard_is_written_again(photos, out, undisturbed, start, damage):
    written = len(start(photos, out).shards)
    damage(out)
    assert write(photos, out).resumed == written - 1
    assert tree(out) == undisturbed()


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 100)])
def test_shards_that_disagree_with_the_manifest_are_not_read(photos, out, damage):
    write(photos, out)
    damage(out / FIRST)
    with pytest.raises(fasttfr.DatasetError, match=f"{FIRST}.*repeat the call"):
        list(fasttfr.Reader(out))


def test_a_torn_receipt_costs_only_its_shard(photos, out, undisturbed):
    begin(photos, out)
    os.truncate(out / "_fasttfr/train.work/0.json", 10)
    assert write(photos, out).resumed == SHARDS // 2 - 1
    assert tree(out) == undisturbed()


def replace_keeping_the_time(path):
    status = path.stat()
    path.write_bytes(jpeg(99, 40, 40))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace(photos, out, **options):
    """Only overwrite changes a finished split."""
    before = tree(out)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(photos, out, **options)
    assert tree(out) == before
    return write(photos, out, overwrite=True, **options)


def test_a_changed_source_costs_only_its_shard(photos, out, undisturbed):
    write(photos, out)
    replace_keeping_the_time(photos / "dog/3.jpg")
    assert replace(photos, out).resumed == SHARDS - 1
    assert tree(out) == undisturbed()


@pytest.mark.parametrize(
    ("option", "value"), [("labels", lambda n: n), ("features", lambda n: {"score": n})]
)
@pytest.mark.parametrize("as_mapping", [False, True])
def test_a_changed_value_costs_only_its_shard(photos, out, undisturbed, option, value, as_mapping):
    names = [path.relative_to(photos).as_posix() for path in photos.rglob("*.jpg")]
    values = {name: value(len(name) % 2) for name in names}
    lookup = values if as_mapping else lambda path: values[path.relative_to(photos).as_posix()]
    write(photos, out, **{option: lookup})
    values["dog/3.jpg"] = value(0)
    assert replace(photos, out, **{option: lookup}).resumed == SHARDS - 1
    assert tree(out) == undisturbed(**{option: lookup})


def test_a_changed_table_cell_costs_only_its_shard(photos, out, undisturbed, tmp_path):
    table = tmp_path / "table.csv"
    rows = "".join(f"{path.relative_to(photos)},1\n" for path in photos.rglob("*.jpg"))
    options = {"table": table, "labels": "folder", "columns": ["score"]}
    table.write_text("file,score\n" + rows)
    write(photos, out, **options)
    table.write_text("file,score\n" + rows.replace("dog/3.jpg,1", "dog/3.jpg,2"))
    assert replace(photos, out, **options).resumed == SHARDS - 1
    assert tree(out) == undisturbed(**options)


def test_a_resume_keeps_its_shard_count_when_files_grow(photos, out):
    options = {"shards": None, "shard_size": 8000}
    planned = len(write(photos, out, dry_run=True, **options).shards)
    begin(photos, out, **options)
    for path in photos.glob("cat/*"):
        path.write_bytes(jpeg(1, 200, 200))
    assert len(write(photos, out, **options).shards) == planned


def test_the_skip_list_covers_earlier_calls(photos, out):
    bad = ["cat/0.jpg", "cat/5.jpg", "dog/11.jpg", "horse/2.jpg"]
    for name in bad:
        (photos / name).write_bytes(b"no picture")
    with pytest.warns(UserWarning, match="skipped"):
        assert 0 < len(begin(photos, out, shuffle=False).skipped) < len(bad)
    for _ in range(2):
        with pytest.warns(UserWarning, match="skipped 4 images"):
            report = write(photos, out, shuffle=False)
        assert [item.path for item in report.skipped] == [str(photos / name) for name in bad]
        with open(out / "_fasttfr/train.skipped.csv") as file:
            assert [row["path"] for row in csv.DictReader(file)] == bad


@pytest.mark.filterwarnings("ignore:skipped")
def test_skips_of_earlier_calls_count_towards_the_limit(photos, out):
    for name in ("cat/0.jpg", "horse/9.jpg"):
        (photos / name).write_bytes(b"no picture")
    begin(photos, out, shuffle=False, max_skipped=1)
    with pytest.raises(fasttfr.ImageError, match="over 1 of 36"):
        write(photos, out, shuffle=False, max_skipped=1)
    assert write(photos, out, shuffle=False, max_skipped=2).records == IMAGES - 2


@pytest.mark.parametrize("start", [write, begin])
def test_only_the_splits_own_temporary_files_are_cleared(photos, out, start):
    start(photos, out)
    others = [
        ".test.0123456789ab-1-01234567-0.tmp",
        ".train.b.0123456789ab-1-01234567-0.tmp",
        ".train.notes.tmp",
    ]
    for name in [".train.0123456789ab-1-01234567-0.tmp", *others]:
        (out / "_fasttfr" / name).write_bytes(b"half")
    write(photos, out)
    assert {path.name for path in out.glob("_fasttfr/.*")} == set(others)


@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize("error", [Interrupted, OSError(5, "of the user"), KeyboardInterrupt])
def test_an_exception_in_a_users_function(photos, out, undisturbed, workers, error):
    def features(path):
        if failing and any(out.glob("*.tfrecord")):
            raise error
        return {"stem": path.stem}

    for number in range(200):  # past the sample whose features are fetched in advance
        shutil.copy(photos / "cat/0.jpg", photos / f"cat/copy-{number}.jpg")
    failing, options = True, {"features": features, "shards": 24}
    with pytest.raises(error if isinstance(error, type) else OSError):
        write(photos, out, workers=workers, **options)
    assert_unfinished(out)
    failing = False
    assert write(photos, out, **options).resumed >= 1
    assert tree(out) == undisturbed(**options)


def test_an_exception_in_a_label_function_writes_nothing(photos, out):
    with pytest.raises(ZeroDivisionError):
        write(photos, out, labels=lambda path: 1 // int(path.stem))
    assert not out.exists()


def test_the_advice_for_boxes_on_a_turned_picture_works_after_some_shards(photos, out):
    (photos / "horse/9.jpg").write_bytes(encoded(draw(), exif=exif(6)))
    boxes = {"image/object/bbox/xmin": [0.1]}
    options = {"shards": SHARDS, "shuffle": False, "workers": 1, "features": lambda path: boxes}
    with pytest.raises(fasttfr.FeatureError, match="orientation='stored'"):
        fasttfr.write_images(photos, out, **options)
    assert list(out.glob("*.tfrecord"))
    report = fasttfr.write_images(photos, out, orientation="stored", **options)
    assert (report.finished, report.rotated, fasttfr.verify(out).ok) == (True, 1, True)
