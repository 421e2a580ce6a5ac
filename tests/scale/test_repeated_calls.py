"""A repeated call without overwrite removes and changes no record."""

import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context

import numpy as np
import pytest
from pictures import collection, jpeg, shard_bytes
from scale_support import IMAGES, SHARDS, begin, inodes, stored_names, tree

import fasttfr

POINTER = b"version https://git-lfs.github.com/spec/v1"


def write(photos, out, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, **options})


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("start", [write, begin])
@pytest.mark.parametrize("spoiled", ["cat/0.jpg", "*/*.jpg"])
@pytest.mark.parametrize("on_a_pool", [False, True])
def test_sources_that_have_gone_bad_cost_no_record(photos, out, start, spoiled, on_a_pool):
    start(photos, out, shuffle=False)
    before = shard_bytes(out)
    problem = r"0\.jpg has other content" if start is write else r"jpg \(.*Git LFS pointer\)"
    for path in photos.glob(spoiled):
        path.write_bytes(POINTER)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            with pytest.raises(FileExistsError, match=problem):
                write(
                    photos,
                    out,
                    shuffle=False,
                    max_skipped=1.0,
                    executor=pool if on_a_pool else None,
                )
            assert before.items() <= shard_bytes(out).items()
    if start is write:
        assert fasttfr.verify(out).records == IMAGES
    left = IMAGES - len(list(photos.glob(spoiled)))
    assert write(photos, out, shuffle=False, max_skipped=1.0, overwrite=True).records == left


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_file_that_was_skipped_before_may_be_skipped_again(photos, out, undisturbed):
    (photos / "cat/0.jpg").write_bytes(POINTER)
    write(photos, out, shuffle=False)
    os.utime(photos / "cat/1.jpg", (1, 1))
    assert write(photos, out, shuffle=False).resumed == SHARDS
    assert tree(out) == undisturbed(shuffle=False)


def touch(photos):
    for path in photos.rglob("*.jpg"):
        os.utime(path, (1, 1))


def assert_refused(out, call, match="other pictures, labels or features.*overwrite=True"):
    before = tree(out)
    with pytest.raises(FileExistsError, match=match):
        call()
    assert tree(out) == before


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"resize": 8, "fit": "pad"}])
@pytest.mark.parametrize("part", [None, (1, 2)])
def test_another_folder_with_the_same_names(photos, out, tmp_path, options, part):
    masks = collection(tmp_path / "masks", IMAGES // 3, height=8, width=8)
    write(photos, out, **options)
    assert_refused(out, lambda: write(masks, out, part=part, **options))
    with pytest.warns(UserWarning, match="would fail.*other pictures"):
        write(masks, out, dry_run=True, **options)
    write(masks, out, overwrite=True, **options)
    assert {int(row["image/height"]) for row in fasttfr.Reader(out, "auto")} == {8}


def test_another_array_of_the_same_length(out):
    zeros = np.zeros((12, 8, 8), np.uint8)
    write(zeros, out)
    assert_refused(out, lambda: write(zeros + 1, out))
    assert write(zeros.copy(), out).resumed == SHARDS


@pytest.mark.parametrize("pool", [None, ThreadPoolExecutor, ProcessPoolExecutor])
def test_a_fresh_copy_is_accepted_unless_one_picture_differs(photos, out, undisturbed, pool):
    write(photos, out)
    before, arguments = inodes(out), [get_context("spawn")] * (pool is ProcessPoolExecutor)
    with pool(1, *arguments) if pool else nullcontext() as executor:
        touch(photos)
        assert write(photos, out, executor=executor).resumed == SHARDS
        assert (inodes(out), tree(out)) == (before, undisturbed())
        (photos / "dog/3.jpg").write_bytes(jpeg(99))
        assert_refused(out, lambda: write(photos, out, executor=executor))


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_a_fresh_copy_takes_no_room(photos, out, monkeypatch, options):
    (photos / "cat/0.jpg").write_bytes(POINTER)
    write(photos, out, **options)
    touch(photos)
    monkeypatch.delattr("fasttfr._dataset.transaction.SplitTransaction.create_shard")
    assert write(photos, out, **options).resumed == SHARDS
    monkeypatch.delattr("fasttfr._storage.files.Files.content_hashes")
    assert write(photos, out, **options).resumed == SHARDS


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_parts_on_a_fresh_copy_with_one_other_picture(photos, out, order):
    write(photos, out, shuffle=False)
    touch(photos)
    (photos / "cat/0.jpg").write_bytes(jpeg(99))
    before = tree(out)
    for number in order:
        with nullcontext() if number else pytest.raises(FileExistsError, match="overwrite=True"):
            assert write(photos, out, shuffle=False, part=(number, 2)).finished
    assert tree(out) == before


def test_a_part_sees_other_labels_in_another_parts_shard(photos, out):
    write(photos, out, shuffle=False, labels=lambda path: 0)
    options = {"shuffle": False, "labels": lambda path: int(path == photos / "cat/0.jpg")}
    assert_refused(out, lambda: write(photos, out, part=(1, 2), **options))


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("parts", [[None], [(0, 2), (1, 2)], [(1, 2), (0, 2)]])
def test_a_missing_shard_is_filled_only_from_the_same_pictures(photos, out, parts):
    (photos / "horse/9.jpg").write_bytes(POINTER)
    first = write(photos, out, shuffle=False).shards[0]
    before, good = shard_bytes(out), (photos / "cat/0.jpg").read_bytes()
    os.unlink(first)
    (photos / "cat/0.jpg").write_bytes(jpeg(99))
    assert_refused(out, lambda: write(photos, out, shuffle=False))
    (photos / "cat/0.jpg").write_bytes(good)
    touch(photos)
    assert [write(photos, out, shuffle=False, part=part).finished for part in parts][-1]
    assert (shard_bytes(out), fasttfr.verify(out).ok) == (before, True)


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"name": "{index}-{count}"}])
@pytest.mark.parametrize("missing", [False, True])
def test_a_mended_file_is_added_if_the_others_stay(photos, out, undisturbed, options, missing):
    options = {"shuffle": False, "features": lambda path: {"stem": path.stem}, **options}
    good = [(photos / name).read_bytes() for name in ("cat/1.jpg", "cat/0.jpg")]
    (photos / "cat/1.jpg").write_bytes(POINTER)
    first = write(photos, out, **options).shards[0]
    if missing:
        os.unlink(first)
    (photos / "cat/1.jpg").write_bytes(good[0])
    (photos / "cat/0.jpg").write_bytes(jpeg(99))
    assert_refused(out, lambda: write(photos, out, **options))
    (photos / "cat/0.jpg").write_bytes(good[1])
    assert write(photos, out, **options).resumed == SHARDS - 1
    assert tree(out) == undisturbed(**options)


@pytest.mark.parametrize("part", [None, (1, 2)])
def test_an_interrupted_replacement_is_no_permission(photos, out, tmp_path, part):
    masks = collection(tmp_path / "masks", IMAGES // 3, height=8, width=8)
    write(photos, out)
    before = shard_bytes(out)
    begin(masks, out, overwrite=True)
    assert_refused(out, lambda: write(masks, out, part=part))
    with pytest.raises(FileExistsError, match="overwrite=True") if part else nullcontext():
        write(photos, out, part=part)
    assert shard_bytes(out) == before
    assert write(photos, out).resumed == SHARDS


def test_a_picture_that_changes_after_the_comparison(photos, out):
    def change(done, total):
        (photos / "cat/0.jpg").write_bytes(jpeg(99))

    write(photos, out, shuffle=False)
    (out / "_fasttfr/train-00000-of-00006.tfrecord.idx").unlink()
    assert_refused(out, lambda: write(photos, out, shuffle=False, progress=change))


def test_a_rewrite_accepts_a_fresh_copy_of_another_tools_file(out, tmp_path):
    for name, first in (("a", 0), ("b", 1)):
        with fasttfr.Writer(tmp_path / f"{name}.tfrecord") as writer:
            writer.write_batch({"id": range(first, first + 4)})
    fasttfr.rewrite(tmp_path / "a.tfrecord", out, shards=2)
    before, copy = inodes(out), shutil.copy(tmp_path / "a.tfrecord", tmp_path / "c.tfrecord")
    assert (fasttfr.rewrite(copy, out, shards=2).resumed, inodes(out)) == (2, before)
    other = tmp_path / "b.tfrecord"
    assert_refused(out, lambda: fasttfr.rewrite(other, out, shards=2), "other records.*overwrite")


@pytest.mark.filterwarnings("ignore:skipped")
def test_skips_are_stored_by_code_whatever_their_sentence(photos, out):
    (photos / "cat/0.jpg").write_bytes(POINTER)
    first = write(photos, out, shards=1, shuffle=False)
    path = out / "_fasttfr/train.json"
    manifest = json.loads(path.read_text())
    (shard,) = manifest["shards"]
    assert (shard["skipped"], shard["skip_codes"]) == (
        [[0, first.skipped[0].reason]],
        [["lfs_pointer", {}]],
    )
    shard["skipped"] = [[0, "as a later release words it"]]
    for code, reason in [("lfs_pointer", first.skipped[0].reason), ("new", shard["skipped"][0][1])]:
        shard["skip_codes"] = [[code, {}]]
        path.write_text(json.dumps(manifest))
        assert [each.reason for each in write(photos, out, shards=1, shuffle=False).skipped] == [
            reason
        ]


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_refused_call_leaves_nothing_for_a_later_one_to_commit(photos, out):
    write(photos, out, labels=lambda path: 0)
    (photos / "dog/3.jpg").write_bytes(POINTER)
    for labels in (lambda path: int(path == photos / "cat/0.jpg"), lambda path: 0):
        with pytest.raises(FileExistsError, match="overwrite=True"):
            write(photos, out, labels=labels)
    assert fasttfr.verify(out).records == IMAGES


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_mended_file_does_not_make_up_for_a_spoiled_one(photos, out):
    good = (photos / "cat/0.jpg").read_bytes()
    (photos / "cat/0.jpg").write_bytes(POINTER)
    write(photos, out, labels=lambda path: 0)
    (photos / "cat/0.jpg").write_bytes(good)
    (photos / "dog/3.jpg").write_bytes(POINTER)
    with pytest.raises(FileExistsError, match=r"dog/3\.jpg"):
        write(photos, out, labels=lambda path: 0)


@pytest.mark.filterwarnings("ignore:skipped")
def test_no_split_is_replaced_if_another_is_refused(photos, out):
    options = {"split": {"a": 0.5, "b": 0.5}}
    write(photos, out, **options)
    mended, spoiled = (stored_names(out, split=name)[0] for name in "ab")
    good = (photos / mended).read_bytes()
    (photos / mended).write_bytes(POINTER)
    write(photos, out, overwrite=True, **options)
    (photos / mended).write_bytes(good)
    (photos / spoiled).write_bytes(POINTER)
    assert_refused(out, lambda: write(photos, out, **options), "split 'b'")


def test_changed_options_are_named_as_arguments(photos, out):
    write(photos, out)
    wanted = r"resize=None, not \(8, 8\) and orientation='upright', not 'stored'"
    with pytest.raises(FileExistsError, match=wanted):
        write(photos, out, resize=8, orientation="stored")
