"""Whatever happens to a collection, sides and ids hold and copies stay together."""

import itertools
import os
import random
import shutil
import tarfile
from pathlib import Path

import pytest
import release_1_support
import release_2_support
from compatibility_support import CALLS, PINNED
from growth_support import CUT, add, stored
from pictures import jpeg
from scale_support import Interrupted, inodes, tree

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore:skipped")
STEPS = 10


def new_dataset():
    add("cat", range(8))
    add("dog", range(8, 16))
    options = {"split": {"train": 0.5, "val": 0.25, "test": 0.25}, "shard_size": 5000}
    fasttfr.write_images("photos", "out", **options)
    return options


def of_release_1():
    shutil.copytree(PINNED / "format_1/photos", "photos")
    shutil.copytree(PINNED / "format_1/splits", "out")
    return CALLS["splits"]


def of_release_2():
    with tarfile.open(release_2_support.STORED / "sources/photos.tar") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path("photos", member.name).parent.mkdir(parents=True, exist_ok=True)
            Path("photos", member.name).write_bytes(archive.extractfile(member).read())
    shutil.copytree(release_2_support.STORED / "sidecars", "out")
    return release_2_support.FINISHED["sidecars"][1]


def change(draw, numbers, options):
    """Returns whether a stored picture went or moved, which only overwrite follows."""
    pictures = sorted(path for path in Path("photos").glob("*/*.jpg") if path.stat().st_size)
    kinds = draw.choices(
        ["add", "add", "copy", "delete", "rename", "relabel"], k=draw.randint(1, 5)
    )
    for kind, old in zip(kinds, draw.sample(pictures, len(kinds)), strict=True):
        number, folder = next(numbers), Path("photos", draw.choice(["ant", "cat", "dog", "owl"]))
        new = {"relabel": folder / f"{number}.jpg", "add": folder / f"{number}.jpg"}.get(
            kind, old.with_stem(str(number))
        )
        new.parent.mkdir(exist_ok=True)
        if kind != "delete":
            new.write_bytes(jpeg(number) if kind == "add" else old.read_bytes())
            if options.get("sidecars"):
                new.with_suffix(".txt").write_text("1 2")
        if kind not in ("add", "copy") and len(pictures) > 7:
            old.unlink()
            old.with_suffix(".txt").unlink(missing_ok=True)
    return not set(kinds) <= {"add", "copy"}


def interrupted(call, step, monkeypatch):
    steps = itertools.count()

    def failing(real):
        def operation(*arguments, **options):
            if next(steps) == step:
                raise Interrupted
            return real(*arguments, **options)

        return operation

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(os, name, failing(getattr(os, name)))
        try:
            call()
        except Interrupted:
            return True
    return False


@pytest.mark.parametrize("start", [new_dataset, of_release_1, of_release_2])
@pytest.mark.parametrize("seed", range(4))
def test_a_history(start, seed, monkeypatch):
    options, draw, numbers = start(), random.Random(seed), itertools.count(1000)
    ids, must_overwrite = {}, False
    for _ in range(STEPS):
        before, files = stored("out"), inodes("out")
        ids |= {kind: id_ for _, _, kind, id_ in before.values()}
        must_overwrite |= change(draw, numbers, options)
        mode = "overwrite" if must_overwrite and draw.random() < 0.7 else "append"

        def call(mode=mode):
            return fasttfr.write_images("photos", "out", fsync=False, **options, **{mode: True})

        interrupted(call, draw.randrange(60), monkeypatch)
        between = stored("out")
        call()
        after = stored("out")
        assert between in (before, after) and fasttfr.verify("out").ok

        source = {
            path.relative_to("photos").as_posix(): path for path in Path("photos").glob("*/*.jpg")
        }
        source = {name: path.read_bytes() for name, path in source.items() if path.stat().st_size}
        pictures = {name: picture for name, (_, picture, *_) in after.items()}
        if mode == "append":
            assert before.items() <= after.items() and files.items() <= inodes("out").items()
            assert pictures == {name: each[1] for name, each in before.items()} | source
        else:
            assert pictures == source
        sides = {picture: split for split, picture, *_ in after.values()}
        assert all(sides[picture] == split for split, picture, *_ in after.values())
        assert all(sides.get(picture, split) == split for split, picture, *_ in before.values())
        assert all(ids.get(kind, id_) == id_ for _, _, kind, id_ in after.values())
        classes = fasttfr.write_images(
            "photos", "out", dry_run=True, append=True, **options
        ).classes
        assert all(classes[id_] == kind for kind, id_ in ids.items())


@pytest.mark.parametrize("options", [{"split": CUT}, {"split": CUT, "preset": "tfds"}])
def test_an_append_that_fails_at_any_step(options, monkeypatch):
    def names(out):
        key = "file_name" if "preset" in options else "image/filename"
        return {name: [row[key] for row in fasttfr.Reader(out, split=name)] for name in CUT}

    def call(out):
        fasttfr.write_images("photos", out, append=True, workers=1, fsync=False, **options)

    add("cat", range(8))
    add("dog", range(8, 16))
    call("old/out")
    shutil.copytree("old", "new")
    add("ant", range(16, 24))
    call("new/out")
    versions, seen = [names("old/out"), names("new/out")], []
    for step in itertools.count():
        out = shutil.copytree("old/out", f"{step}/out")
        if not interrupted(lambda out=out: call(out), step, monkeypatch):
            break
        seen.append(versions.index(names(out)))
        call(out)
        assert tree(out) == tree("new/out"), step
    assert seen == sorted(seen) and min(seen.count(0), seen.count(1)) > 10


@pytest.mark.parametrize("out", sorted(set(release_1_support.FINISHED) - {"table"}))
def test_every_kind_of_release_1_takes_an_append(out, tmp_path):
    folder = shutil.copytree(release_1_support.STORED, tmp_path / "stored")
    before = list(fasttfr.Reader(folder / out).records())
    assert release_1_support.convert(folder, out, append=True).known == 8
    add("cat", [50], folder / "photos")
    for added in (1, 0):
        assert release_1_support.convert(folder, out, append=True).added == added
    assert list(fasttfr.Reader(folder / out).records())[:-1] == before
    assert fasttfr.verify(folder / out).ok
    assert release_1_support.convert(folder, out).records == 9


@pytest.mark.parametrize("out", release_2_support.FINISHED)
def test_every_kind_of_release_2_is_known(out, tmp_path):
    folder = shutil.copytree(release_2_support.STORED, tmp_path / "stored")
    report = release_2_support.convert(folder, out, append=True)
    assert (report.added, report.known) == (0, report.records)
    assert release_2_support.convert(folder, out).resumed == len(report.shards)
