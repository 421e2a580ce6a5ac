"""Splits of one folder keep out of each other's names, and number their classes alike."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pictures import collection
from scale_support import PATIENCE, tree

import fasttfr
from fasttfr._dataset.transaction import SplitTransaction

RUN_TOGETHER = "{split}{index:d}.tfrecord"


def rows(photos, out):
    with fasttfr.ShardWriter(out, overwrite=True) as writer:
        writer.write({"id": 1})


def images(file="", **options):
    return lambda photos, out: fasttfr.write_images(photos, out / file, overwrite=True, **options)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (images("train-00000.tfrecord"), rows),
        (images("train-00007.tfrecord"), rows),
        (rows, images("train-00000.tfrecord")),
        (images(split="a", name="train-{index}.tfrecord", shards=2, part=(1, 2)), rows),
        (
            images(split="fold1", shards=2, name=RUN_TOGETHER),
            images(split="fold", shards=12, name=RUN_TOGETHER),
        ),
        (images("n-18.tfrecord"), images(shards=1, name="n-{count}.tfrecord", max_skipped=1.0)),
        (
            lambda photos, out: None,
            images(split={"fold": 0.5, "fold1": 0.5}, shards=12, name=RUN_TOGETHER),
        ),
    ],
)
def test_no_name_of_another_split_is_taken_even_with_overwrite(photos, out, first, second):
    first(photos, out)
    before = tree(out)
    with pytest.raises(FileExistsError, match="would take a name of split"):
        second(photos, out)
    assert tree(out) == before


def test_a_name_that_is_taken_after_planning(photos, out):
    def label(path):
        if not out.exists():
            images("part-00001.tfrecord")(photos, out)
        return 0

    with pytest.raises(FileExistsError, match=r"part-00001\.tfrecord would take a name"):
        images(name="part-{index}.tfrecord", shards=2, labels=label)(photos, out)
    assert fasttfr.info(out).splits == {"part-00001": 36}


@pytest.fixture
def sources(tmp_path):
    return {
        "train": collection(tmp_path / "a", 2, ("ant", "bee", "cow")),
        "validation": collection(tmp_path / "b", 1, ("bee", "cow")),
    }


def ids(out, split, **options):
    found = fasttfr.Reader(out, "auto", split=split, **options)
    return {row["image/class/text"]: row["image/class/label"] for row in found}


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("late", ["train", "validation"])
def test_a_split_that_planned_too_early_acts_as_if_it_came_second(
    sources, out, request, monkeypatch, late, remote
):
    access = {}
    if remote:
        bucket = request.getfixturevalue("s3_bucket")
        out, access = bucket / "out", bucket.access

    def write(split):
        return fasttfr.write_images(sources[split], out, split=split, **access)

    def claim_after_the_other(transaction, *arguments):
        monkeypatch.setattr(SplitTransaction, "claim", claim)
        write(next(split for split in sources if split != late))
        claim(transaction, *arguments)

    claim = SplitTransaction.claim
    monkeypatch.setattr(SplitTransaction, "claim", claim_after_the_other)
    if late == "validation":
        write(late)
        assert ids(out, late, **access) == {b"bee": 1, b"cow": 2}
    else:
        with pytest.raises(fasttfr.DatasetError, match="'ant' is not among the classes"):
            write(late)
    assert fasttfr.verify(out, **access).ok


def test_splits_that_start_together(sources, out):
    def write(folder, split):
        def label(path):
            if split not in waited:
                waited.add(split)
                both_planning.wait(PATIENCE)
            return path.parent.name

        return fasttfr.write_images(sources[split], folder, split=split, labels=label)

    for attempt in range(10):
        folder, both_planning, waited = out / str(attempt), threading.Barrier(2), set()
        with ThreadPoolExecutor(2) as pool:
            train, validation = (pool.submit(write, folder, split) for split in sources)
        assert validation.result().finished
        if train.exception() is None:
            assert ids(folder, "validation").items() <= ids(folder, "train").items()
        assert fasttfr.verify(folder).ok


@pytest.mark.filterwarnings("ignore:class")
@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (
            {"classes": ["ape", "bee", "cow"]},
            "label 0 is 'ape' in 'validation' but 'ant' in 'train'",
        ),
        ({"label_offset": 1}, "class 'ant' is 1 in 'validation' but 0 in 'train'"),
    ],
)
def test_splits_that_number_their_classes_differently(sources, out, tmp_path, options, problem):
    fasttfr.write_images(sources["train"], out)
    before, other = tree(out), tmp_path / "other"
    with pytest.raises(fasttfr.DatasetError, match=problem):
        fasttfr.write_images(sources["validation"], out, split="validation", **options)
    assert tree(out) == before
    options = {"classes": ["ant", "bee", "cow"], **options}
    fasttfr.write_images(sources["validation"], other, split="validation", **options)
    shutil.copytree(other, out, dirs_exist_ok=True)
    (found,) = fasttfr.verify(out).problems
    assert problem in found.reason
    assert fasttfr.verify(out, split="train").ok


def test_unrelated_files_of_one_folder_may_have_other_classes(out, tmp_path):
    for name in ("ant", "bee"):
        fasttfr.write_images(collection(tmp_path / name, 1, [name]), out / f"{name}.tfrecord")
    assert fasttfr.verify(out).ok
