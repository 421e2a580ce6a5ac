"""A file that goes while its job is unfinished is a skip. A finished job loses nothing."""

import shutil

import pytest
from scale_support import IMAGES, SHARDS, begin, stored_names, tree

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore:skipped")


def write(source, out, **options):
    return fasttfr.write_images(source, out, shards=SHARDS, **options)


def assert_skipped(report, *paths):
    assert [item.path for item in report.skipped] == list(map(str, paths))
    assert all("missing" in item.reason for item in report.skipped)
    assert report.records == IMAGES - len(paths)


@pytest.mark.parametrize("options", [{}, {"resize": 8}])
def test_deleted_during_the_run(photos, out, options):
    gone = photos / "dog/3.jpg"
    report = write(photos, out, progress=lambda *_: gone.unlink(missing_ok=True), **options)
    assert_skipped(report, gone)
    assert "dog/3.jpg" not in stored_names(out)
    again = write(photos, out, **options)
    assert_skipped(again, gone)
    assert again.resumed == SHARDS


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"labels": lambda path: path.stat().st_size % 2},
        {"features": lambda path: {"size": path.stat().st_size}},
        {"split": {"train": 0.5, "validation": 0.5}},
    ],
)
def test_deleted_between_runs(photos, out, options):
    begin(photos, out, **options)
    gone = [photos / "cat/0.jpg", photos / "horse/7.jpg"]
    for path in gone:
        path.unlink()
    assert_skipped(write(photos, out, **options), *gone)
    again = write(photos, out, **options)
    assert_skipped(again, *gone)
    assert again.resumed == len(again.shards)


def test_deleted_when_the_only_shard_has_no_receipt_yet(photos, out):
    begin(photos, out, part=(0, SHARDS))
    (out / "_fasttfr/train.work/0.json").unlink()
    (photos / "dog/3.jpg").unlink()
    assert_skipped(write(photos, out), photos / "dog/3.jpg")


def test_a_deleted_file_that_had_no_label(photos, out):
    options = {"labels": lambda path: None if path == photos / "dog/3.jpg" else 1}
    begin(photos, out, **options)
    (photos / "dog/3.jpg").unlink()
    assert write(photos, out, **options).records == IMAGES - 1
    assert write(photos, out, **options).resumed == SHARDS


def test_a_file_that_comes_back_is_written(photos, originals, out, undisturbed):
    begin(photos, out)
    (photos / "dog/3.jpg").unlink()
    write(photos, out)
    shutil.copy2(originals / "dog/3.jpg", photos / "dog")
    assert write(photos, out).resumed == SHARDS - 1
    assert tree(out) == undisturbed()


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("lost_one_before", [False, True])
def test_a_finished_job_keeps_the_records_of_deleted_files(photos, out, listed, lost_one_before):
    source = sorted(photos.rglob("*.jpg")) if listed else photos
    begin(source, out)
    if lost_one_before:
        (photos / "cat/0.jpg").unlink()
    write(source, out)
    before = tree(out)
    (photos / "dog/3.jpg").unlink()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(source, out)
    assert tree(out) == before
    assert write(source, out, overwrite=True).records == IMAGES - 1 - lost_one_before


def test_a_source_folder_that_is_away_for_a_while(photos, out, undisturbed, tmp_path):
    begin(photos, out)
    with pytest.raises(FileNotFoundError, match="photos"):
        write(photos, out, progress=lambda *_: photos.exists() and photos.rename(tmp_path / "away"))
    (tmp_path / "away").rename(photos)
    assert write(photos, out).resumed == SHARDS // 2
    assert tree(out) == undisturbed()
