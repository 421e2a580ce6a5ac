"""append=True adds the pictures that are new, and changes no record."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from growth_support import CUT, add, assert_refused, stored
from pictures import jpeg, save_files
from reading_support import command
from scale_support import inodes, tree

import fasttfr
from fasttfr import DatasetError, Reader, write_images


@pytest.fixture(autouse=True)
def photos():
    add("cat", range(12))
    add("dog", range(100, 112))


def append(source="photos", **options):
    return write_images(source, "out", append=True, **options)


@pytest.mark.parametrize("options", [{}, {"split": CUT}, {"compression": "gzip", "shards": 3}])
@pytest.mark.parametrize("whole", [True, False])
def test_only_new_shards_are_written(options, whole):
    assert append(**options).added == 24
    before, old, source = inodes("out"), stored("out"), "photos" if whole else "new"
    add("cat", [50, 51], source)
    add("ant", [60], source)
    planned = append(source, dry_run=True, **options)
    assert (planned.added, planned.known, inodes("out")) == (3, 24 * whole, before)
    assert str(planned).startswith("Would add 3 images to out, for 27 images")
    report = append(source, **options)
    assert (report.added, report.known, report.records) == (3, 24 * whole, 27)
    assert (report.classes, report.shards) == (["cat", "dog", "ant"], planned.shards)
    assert before.items() < inodes("out").items() and old.items() < stored("out").items()
    assert sorted(map(str, Path("out").glob("*.tfrecord*"))) == sorted(report.shards)
    assert fasttfr.verify("out").ok
    assert fasttfr.count("out/train-*") == report.splits["train"]
    files = tree("out")
    assert str(append(source, **options)).startswith("Nothing to add to out; it has 27 images")
    assert tree("out") == files


def test_the_shards_can_be_read_without_their_manifest():
    append(shards=2)
    add("cat", [50])
    append(shards=2)
    shutil.rmtree("out/_fasttfr")
    assert fasttfr.count("out") == fasttfr.count("out/train-*") == 25
    os.remove("out/train-00001-of-00002.tfrecord")
    with pytest.raises(DatasetError, match=r"train-00001-of-.* is missing"):
        fasttfr.count("out")


def test_the_plain_call_accepts_and_repairs_a_dataset_that_has_grown():
    append(split=CUT, shards=2)
    add("cat", range(50, 58))
    with pytest.raises(
        FileExistsError, match="pass append=True to add what is new to it, or overwrite=True"
    ):
        write_images("photos", "out", split=CUT, shards=2)
    last = Path(append(split=CUT, shards=2).shards[-1])
    before = last.read_bytes()
    last.unlink()
    assert_refused(lambda: append(split=CUT, shards=2), "is missing", error=DatasetError)
    report = write_images("photos", "out", split=CUT, shards=2)
    assert (report.resumed, last.read_bytes()) == (len(report.shards) - 1, before)


def test_a_changed_picture_or_label_is_refused():
    labels = {path.relative_to("photos").as_posix(): "a" for path in Path("photos").glob("*/*")}
    append(labels=labels)
    add("cat", [50])
    labels["cat/50.jpg"] = "b"
    assert_refused(lambda: append(labels=labels | {"cat/3.jpg": "b"}), r"3\.jpg has another label")
    Path("photos/dog/104.jpg").write_bytes(jpeg(999))
    assert_refused(lambda: append(labels=labels), r"104\.jpg has other content.*overwrite=True")
    assert write_images("photos", "out", labels=labels, overwrite=True).records == 25


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"resize": 8}, r"resize=None, not \(8, 8\)"),
        ({"split": CUT}, "split='train', not"),
        ({"labels": None}, "labels='auto', not None"),
        ({"classes": ["dog", "cat"]}, "another label"),
        ({"features": lambda path: {"n": 1, "more": 2}}, "other features"),
    ],
)
def test_other_options_are_refused(change, problem):
    options = {"features": lambda path: {"n": 1}}
    append(**options)
    add("cat", [50])
    assert_refused(lambda: append(**options | change), problem)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"classes": ["dog", "cat"]}, "class 'cat' as id 0"),
        ({"features": lambda path: {"n": 1, "more": 2}}, "feature 'more' absent"),
        ({"features": lambda path: {"n": [1, 2]}}, "feature 'n' FixedLen"),
        ({"features": lambda path: {}}, "feature 'n' FixedLen"),
    ],
)
def test_another_schema_is_refused(change, problem):
    options = {"features": lambda path: {"n": 1}}
    append(**options)
    add("cat", [50], "new")
    add("dog", [51], "new")
    assert_refused(lambda: append("new", **options | change), problem)


def test_what_cannot_be_appended_to():
    with pytest.raises(ValueError, match="pass one of them"):
        append(overwrite=True)
    for out, options, problem in [("a.tfrecord", {}, "one file"), ("b", {"name": "x"}, "{index}")]:
        write_images("photos", out, append=True, **options)
        assert write_images("photos", out, append=True, **options).added == 0
        add("cat", [50 + len(out)])
        with pytest.raises(ValueError, match=problem):
            write_images("photos", out, append=True, **options)
    with fasttfr.ShardWriter("out") as writer:
        writer.write({"id": 1})
    assert_refused(append, "by a ShardWriter")


def test_a_fresh_copy_is_read_once(monkeypatch):
    append()
    for path in Path("photos").glob("*/*"):
        os.utime(path, (1, 1))
    assert append().known == 24
    hashed = []
    monkeypatch.setattr(
        "fasttfr._storage.files.Files.content_hashes",
        lambda images, largest: hashed.append(len(images)),
    )
    assert (append().known, hashed) == (24, [])


def test_a_source_further_down_is_known():
    shutil.copytree("photos", "sets/train")
    add("cat", [70], "sets/val")
    add("dog", [71], "sets/val")
    append("sets")
    add("cat", [50], "sets/train")
    report = append("sets/train", split="train")
    assert (report.added, report.known) == (1, 24)
    add("dog", [72], "sets/test")
    assert append("sets").splits == {"test": 1, "train": 25, "val": 2}


def test_a_copy_under_a_new_name_joins_its_original():
    append(split=CUT)
    before = stored("out")
    for name in before:
        shutil.copy(f"photos/{name}", f"photos/{name}.jpg")
    report = append(split=CUT)
    assert (report.added, report.copies, report.leaks) == (24, 24, 0)


def test_pictures_without_names_are_known_by_content():
    pictures = np.random.default_rng(0).integers(0, 256, (30, 6, 6), np.uint8)
    labels = np.arange(30) % 2
    append(pictures[:20], labels=labels[:20], encoding="raw")
    report = append(pictures[:9:-1], labels=labels[:9:-1], encoding="raw")
    assert (report.added, report.known) == (10, 10)
    assert append(pictures, labels=labels, encoding="raw").added == 0
    assert len({row["image/encoded"] for row in Reader("out", "auto")}) == 30
    assert_refused(lambda: append(pictures, labels=1 - labels, encoding="raw"), "another label")


def test_skipped_files_are_told_once_and_added_when_mended(recwarn):
    save_files(Path("photos"), {"cat/bad.jpg": b"", "dog/worse.jpg": b"<html>"})
    labels = {path.relative_to("photos").as_posix(): "a" for path in Path("photos").glob("*/*")}
    del labels["cat/0.jpg"]
    assert len(append(labels=labels).skipped) == 3
    recwarn.clear()
    assert (append(labels=labels).skipped, len(recwarn)) == ([], 0)
    Path("photos/cat/bad.jpg").write_bytes(jpeg(77))
    assert append(labels=labels | {"cat/0.jpg": "a"}).added == 2
    listed = Path("out/_fasttfr/train.skipped.csv").read_text().splitlines()
    assert [line.partition(",")[0] for line in listed] == ["path", "dog/worse.jpg"]


def test_a_label_table_and_its_split_column():
    def table(rows):
        Path("t.csv").write_text("file,kind,set,kg\n" + "".join(f"{row},1.5\n" for row in rows))
        return append(table="t.csv", labels="kind", split_column="set", columns="kg")

    old = [f"{path.relative_to('photos')},x,train" for path in Path("photos").glob("*/*")]
    table(old)
    add("cat", [50, 51])
    new = ["cat/50.jpg,b,train", "cat/51.jpg,x,test"]
    report = table(new)
    assert (report.splits, report.skipped) == ({"test": 1, "train": 25}, [])
    assert_refused(lambda: table([*old, new[0], "cat/51.jpg,x,train"]), "another split")


def test_boxes():
    def boxes(rows, **options):
        Path("b.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n" + "\n".join(rows))
        return write_images("photos", "out", annotations="b.csv", split=CUT, **options)

    old = [f"cat/{n}.jpg,pet,1,1,5,5" for n in range(12)]
    boxes(old)
    assert boxes([*old, "dog/100.jpg,ant,1,1,5,5"], append=True).added == 1
    rows = Reader("out", split="train")
    ids = {(r["image/object/class/text"][0], int(r["image/object/class/label"][0])) for r in rows}
    assert ids == {(b"pet", 1), (b"ant", 2)} and fasttfr.verify("out").ok
    assert 'id: 2\n  name: "ant"' in Path("out/label_map.pbtxt").read_text()
    assert_refused(lambda: boxes(["cat/0.jpg,pet,1,1,6,6"], append=True), "other features or boxes")


def test_parts_and_executors():
    options = {"split": CUT, "shard_size": 4000}
    append(**options)
    shutil.copytree("out", "expected")
    add("cat", range(50, 80))
    write_images("photos", "expected", append=True, **options)
    assert not append(part=(1, 2), **options).finished
    assert fasttfr.count("out") == 24
    with ThreadPoolExecutor(2) as pool:
        assert append(part=(0, 2), executor=pool, **options).added == 30
    assert tree("out") == tree("expected")


@pytest.mark.parametrize("locks", [True, False])
@pytest.mark.parametrize("moment", ["planning", "writing"])
def test_of_two_appends_at_once_one_is_refused(monkeypatch, locks, moment):
    def other(*arguments):
        if not landed:
            landed.append("refused")
            try:
                landed[0] = append("b", labels=lambda path: "x").added
            except DatasetError:
                assert locks and moment == "writing"
        return "x"

    append(labels=lambda path: "x")
    add("cat", [50], "a")
    add("cat", [60], "b")
    if not locks:
        monkeypatch.setattr("fasttfr._system.lock", lambda *arguments, **options: None)
    landed, options = [], {"labels": lambda path: "x", "progress": other}
    try:
        append("a", **({"labels": other} if moment == "planning" else options))
    except DatasetError:
        assert landed == [1]
    assert fasttfr.count("out") == 25
    assert sum(append(name, labels=lambda path: "x").added for name in "ab") == 1


def test_an_open_loader_finishes_its_epoch():
    append(shards=6)
    batches = iter(fasttfr.ImageLoader("out", size=8, batch_size=1, workers=1))
    rows, dataset = iter(Reader("out")), fasttfr.Dataset("out")
    next(batches), next(rows)
    add("cat", range(50, 60))
    append(shards=6)
    assert (len(list(batches)), len(list(rows)), len(list(dataset))) == (23, 23, 24)


def test_tensorflow_reads_the_glob(tf):
    append(split=CUT)
    add("cat", range(50, 60))
    report = append(split=CUT)
    records = tf.data.TFRecordDataset(tf.io.gfile.glob("out/train-*"))
    assert len(list(records)) == report.splits["train"]


def test_tfds_reads_its_preset(tf):
    tfds = pytest.importorskip("tensorflow_datasets")
    append(split=CUT, preset="tfds")
    add("ant", range(50, 58))
    report = append(split=CUT, preset="tfds")
    builder = tfds.builder_from_directory("out")
    assert builder.info.features["label"].names == ["cat", "dog", "ant"]
    for name, count in report.splits.items():
        assert len(list(builder.as_dataset(split=name))) == count
    assert fasttfr.verify("out").records == 32 == append(split=CUT, preset="tfds").known


def test_the_command():
    command("images", "photos", "out")
    add("cat", [50])
    assert "pass --append to add what is new" in command("images", "photos", "out").err
    assert command("images", "photos", "out", "--append").out.startswith("Added 1 image to out in")


def test_groups_that_no_list_keeps_are_asked_for():
    options = {"split": CUT, "group_by": lambda path: int(path.stem) % 4}
    append(**options)
    for file in Path("out/_fasttfr").glob("*.items"):
        file.unlink()
    add("cat", range(200, 204), "new")
    add("dog", range(204, 208), "new")
    assert_refused(lambda: append("new", **options), "with the stored images in the source too")
    assert (append(**options).added, append("new", **options).added) == (0, 8)
    assert len({(int(Path(name).stem) % 4, own[0]) for name, own in stored("out").items()}) == 4
