"""The groups, and the printed call, leave no leak."""

import io
import uuid

import numpy as np
import pytest
from audit_support import COPIES, CUT, copy, follow_the_advice, original, with_copies, written
from image_support import write_leniently
from pictures import save_files
from PIL import Image
from reading_support import command, records

import fasttfr


def check_is_mended(folder, pictures=32, groups=16):
    found = fasttfr.audit(folder)
    counts = [fasttfr.count(folder, split=split) for split in found.classes]
    assert (found.leaks, len(found.duplicates), sum(counts)) == ([], groups, pictures)
    assert len(counts) > 1


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["{kind}/{kind}{number}.jpg", "{kind}/{number}.jpg"])
@pytest.mark.parametrize(
    "options", [{}, {"preset": "imagenet"}, {"preset": "tfds"}, {"resize": 48}], ids=str
)
def test_writing_again_with_the_groups_leaves_no_leak(options, name, overwrite):
    photos, again = with_copies(name=name), "out" if overwrite else "clean"
    fasttfr.write_images(photos, "out", split=CUT, **options)
    found = fasttfr.audit("out")
    assert found.leaks
    fasttfr.write_images(
        photos, again, split=CUT, group_by=found.groups, overwrite=overwrite, **options
    )
    check_is_mended(again)


@pytest.mark.parametrize("audits_again", [False, True])
def test_a_mended_dataset_takes_appends(audits_again):
    fasttfr.write_images(with_copies(), "out", split=CUT)
    found = fasttfr.audit("out")
    assert "write_images on all the pictures with overwrite=True and group_by=found" in str(found)
    fasttfr.write_images("photos", "out", split=CUT, group_by=found.groups, overwrite=True)
    save_files("photos", {f"cat/new{seed}.jpg": original(seed) for seed in range(20, 24)})
    with pytest.raises(FileExistsError, match="a mapping or function as group_by, not group_by=N"):
        fasttfr.write_images("photos", "out", split=CUT, append=True)
    groups = fasttfr.audit("out").groups if audits_again else found.groups
    report = fasttfr.write_images("photos", "out", split=CUT, group_by=groups, append=True)
    assert (report.added, report.skipped) == (4, [])
    check_is_mended("out", 36)


def test_the_groups_of_other_pictures_are_refused():
    fasttfr.write_images(with_copies(), "out", split=CUT)
    others = with_copies("others", name="{kind}/other{kind}{number}.jpg")
    with pytest.raises(fasttfr.DatasetError, match="group_by"):
        fasttfr.write_images(others, "again", split=CUT, group_by=fasttfr.audit("out").groups)


def test_real_photographs_are_mended(shared):
    files = {}
    for path in sorted(shared.glob("photos/*/*"))[::8]:
        files[f"{path.parent.name}/{path.name}"] = data = path.read_bytes()
        copied = COPIES["mirrored"](Image.open(io.BytesIO(data)))
        files[f"{path.parent.name}/copy of {path.name}"] = copied
    fasttfr.write_images(save_files("photos", files), "out", split=CUT)
    found = fasttfr.audit("out")
    assert found.leaks
    fasttfr.write_images("photos", "clean", split=CUT, group_by=found.groups)
    check_is_mended("clean", 40, 20)


@pytest.mark.parametrize("preset", [None, "imagenet"])
@pytest.mark.parametrize("in_one_call", [True, False])
def test_folders_of_splits_whose_files_have_the_same_names(preset, in_one_call):
    for seed in range(16):
        kind, number = ("cat", "dog")[seed // 8], seed % 8
        save_files("photos/train", {f"{kind}/{number}.jpg": original(seed)})
        save_files("photos/test", {f"{kind}/{7 - number}.jpg": copy(seed)})
    if in_one_call:
        fasttfr.write_images("photos", "out", preset=preset)
    for split in () if in_one_call else ("train", "test"):
        fasttfr.write_images(f"photos/{split}", "out", split=split, preset=preset)
    found = fasttfr.audit("out")
    assert (len(found.leaks), len(found.groups)) == (16, 32)
    options = {"labels": "folder", "preset": preset}
    fasttfr.write_images("photos", "clean", split=CUT, group_by=found.groups, **options)
    check_is_mended("clean")


def test_odd_names_blank_pictures_and_skipped_files_cost_no_picture():
    photos = with_copies(name="{kind}/ é {number}.v2.jpg")
    Image.new("RGB", (9, 9)).save(photos / "cat/blank.png")
    (photos / "cat/empty.jpg").touch()
    write_leniently(photos, "out", split=CUT)
    write_leniently(photos, "clean", split=CUT, group_by=fasttfr.audit("out").groups)
    check_is_mended("clean", 33)


@pytest.mark.parametrize(
    "options",
    [{}, {"keys": {"image/filename": None}}, {"preset": "tfds"}, {"encoding": "raw", "resize": 48}],
    ids=str,
)
def test_the_printed_call_mends_the_leaks(options):
    fasttfr.write_images(with_copies(), "it's out", split=CUT, **options)
    found = fasttfr.audit("it's out")
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    check_is_mended("clean")
    assert fasttfr.audit("clean").classes["train"].keys() == {"cat", "dog"}


@pytest.mark.parametrize("source", [["data"], ["data/*"], ["data/test.tfrec", "data/train.tfrec"]])
def test_the_commands_call_mends_records_without_names_or_manifest(source):
    for split, make in (("train", original), ("test", copy)):
        rows = ({"a": make(seed), "b": original(99)} for seed in range(16))
        records(rows, f"data/{split}.tfrec")
    status, out, _ = command("audit", *source, "--image-key", "a")
    assert status == 1
    follow_the_advice(out)
    found = fasttfr.audit("clean", image_key="a")
    assert (found.leaks, len(found.duplicates), len(found.classes)) == ([], 16, 2)


def test_the_printed_call_takes_only_the_splits_that_were_audited():
    fasttfr.write_images(with_copies(), "out", split=CUT)
    written(test={"cat/a.jpg": original(50), "dog/b.jpg": original(51)})
    found = fasttfr.audit("out", split=list(CUT))
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    check_is_mended("clean")


def test_a_split_without_labels_is_not_cut_into_the_others():
    for split, make in (("train", original), ("validation", copy)):
        records(({"image": make(n), "label": n % 2} for n in range(16)), f"data/{split}.tfrecord")
    records([{"image": original(0), "label": -1}], "data/test.tfrecord")
    found = fasttfr.audit("data")
    assert (found.conflicts, found.classes["test"]) == ([], {})
    assert "No cut can mend the leaks into 'test'" in str(found)
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    check_is_mended("clean")


def test_records_that_share_a_frame_stay_together():
    records(({"image": [original(50 + n), original(n)]} for n in range(16)), "data/train.tfrecord")
    records(({"image": [original(70 + n), copy(n)]} for n in range(16)), "data/test.tfrecord")
    found = fasttfr.audit("data")
    assert sorted(member.index for member in found.leaks[3]) == [3, 3]
    assert "<img" in found._repr_html_()
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    check_is_mended("clean")


def test_pixels_that_are_stored_as_numbers_are_mended():
    def row(seed, step):
        return {
            "image": np.asarray(Image.open(io.BytesIO(original(seed))))[:24, :24][:, ::step].ravel()
        }

    for split, step in (("train", 1), ("test", -1)):
        records((row(seed, step) for seed in range(8)), f"data/{split}.tfrecord")
    found = fasttfr.audit("data", shape=(24, 24, 3))
    assert len(found.leaks) == 8
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    assert not fasttfr.audit("clean", shape=(24, 24, 3)).leaks


def test_rewrite_refuses_pictures_that_were_not_audited():
    groups = fasttfr.audit(records([{"image": original(0)}])).groups
    other = records(({"image": original(n)} for n in range(4)), "other.tfrecord")
    with pytest.raises(fasttfr.DatasetError, match="has no group"):
        fasttfr.rewrite(other, "clean", split=CUT, group_by=groups)


def test_write_images_refuses_the_groups_of_records_without_names():
    fasttfr.write_images(with_copies(), "out", split=CUT, keys={"image/filename": None})
    with pytest.raises(fasttfr.DatasetError, match="group_by is empty"):
        fasttfr.write_images("photos", "clean", split=CUT, group_by=fasttfr.audit("out").groups)


def test_the_printed_call_writes_to_a_new_folder():
    fasttfr.write_images(with_copies(), "clean", split=CUT)
    found = fasttfr.audit("clean")
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    check_is_mended("clean-2")


def test_the_printed_call_for_a_url():
    pytest.importorskip("fsspec")
    url = f"memory://audit/{uuid.uuid4()}"
    fasttfr.write_images(with_copies(), url, split=CUT)
    found = fasttfr.audit(url)
    assert "<img" in found._repr_html_()
    follow_the_advice(str(found), fasttfr=fasttfr, found=found)
    check_is_mended("clean")
