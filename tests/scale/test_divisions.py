"""The splits of a call change together, and those of the division that it replaces go."""

import itertools
import os
import shutil

import numpy as np
import pytest
from pictures import collection
from scale_support import IMAGES, Interrupted, stored_names, tree

import fasttfr

THREE = {"train": 0.5, "val": 0.25, "test": 0.25}
TWO = {"train": 0.75, "val": 0.25}
RENAMED = {"fit": 0.75, "check": 0.25}


def images(photos, out, **options):
    return fasttfr.write_images(photos, out, **options)


def table(photos, out, **options):
    pytest.importorskip("pyarrow")
    return fasttfr.write_table({"id": list(range(IMAGES))}, out, **options)


@pytest.mark.parametrize("write", [images, table])
@pytest.mark.parametrize(
    ("first", "second"),
    [(THREE, TWO), (None, RENAMED), (TWO, RENAMED), (TWO, None), (RENAMED, None), (TWO, "train")],
)
def test_no_split_of_the_old_division_stays(photos, out, tmp_path, write, first, second):
    write(photos, out, split=first)
    before = tree(out)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(photos, out, split=second)
    assert tree(out) == before
    write(photos, out, split=second, overwrite=True)
    write(photos, tmp_path / "fresh", split=second)
    assert tree(out).keys() == tree(tmp_path / "fresh").keys()
    assert fasttfr.count(out) == IMAGES


def test_a_whole_set_is_known_after_its_source_has_changed(photos, out):
    images(photos, out)
    (photos / "cat/0.jpg").rename(photos / "cat/new.jpg")
    os.utime(photos / "cat/1.jpg", (1, 1))
    assert images(photos, out, split=RENAMED, overwrite=True).splits == fasttfr.info(out).splits


def test_sets_of_their_own_stay(photos, out, tmp_path):
    others = collection(tmp_path / "others", IMAGES // 3, height=8, width=8)
    images(others, out, split="test")
    images(photos, out, split=TWO)
    images(photos, out, split={"train": 0.5, "val": 0.5}, overwrite=True)
    images(others, out, split="val", overwrite=True)
    assert fasttfr.info(out).splits == {"test": IMAGES, "train": IMAGES // 2, "val": IMAGES}


def test_arrays_of_one_length_are_other_sources(out):
    first, second = np.random.default_rng(0).integers(0, 256, (2, 8, 6, 6), np.uint8)
    images(first, out, split="test")
    assert images(second, out, split=TWO, overwrite=True).finished
    assert fasttfr.info(out).splits == {"test": 8, "train": 6, "val": 2}


def test_split_folders(photos, out, tmp_path):
    for number, name in enumerate(THREE):
        collection(tmp_path / "sets" / name, 4, height=8 + number)
    images(tmp_path / "sets", out)
    images(tmp_path / "sets/train", out, overwrite=True, seed=1)
    images(tmp_path / "sets/train", out, overwrite=True, split=TWO)
    assert fasttfr.info(out).splits == {"test": 12, "train": 9, "val": 3}
    images(tmp_path / "sets", out, overwrite=True)
    shutil.rmtree(tmp_path / "sets/test")
    images(tmp_path / "sets", out, overwrite=True)
    assert fasttfr.info(out).splits == {"train": 12, "val": 12}


def names_by_split(out):
    splits = fasttfr.info(out).splits
    return {name: stored_names(out, split=name) for name in splits if splits[name]}


@pytest.mark.parametrize("second", [TWO, RENAMED])
def test_a_failure_at_any_step_leaves_one_division(photos, out, tmp_path, monkeypatch, second):
    def failing(real):
        def operation(*arguments, **options):
            if next(steps) == step:
                raise Interrupted
            return real(*arguments, **options)

        return operation

    options = {"split": second, "seed": 1, "overwrite": True, "workers": 1, "fsync": False}
    images(photos, tmp_path / "old", split=THREE)
    images(photos, tmp_path / "new", **options)
    versions, seen = [names_by_split(tmp_path / each) for each in ("old", "new")], []
    for step in itertools.count():
        folder, steps = shutil.copytree(tmp_path / "old", out / str(step)), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink", "rmdir"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                images(photos, folder, **options)
                break
            except Interrupted:
                pass
        seen.append(versions.index(names_by_split(folder)))
        images(photos, folder, **options)
        assert tree(folder) == tree(tmp_path / "new"), step
    assert seen == sorted(seen) and min(seen.count(0), seen.count(1)) > 10


def test_parts_replace_a_division_when_the_last_one_ends(photos, out, undisturbed):
    images(photos, out, split=THREE)
    before, options = names_by_split(out), {"split": RENAMED, "shards": 2}
    assert not images(photos, out, part=(1, 2), overwrite=True, **options).finished
    assert names_by_split(out) == before
    assert images(photos, out, part=(0, 2), overwrite=True, **options).finished
    assert tree(out) == undisturbed(**options)
