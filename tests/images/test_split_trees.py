"""A tree whose top folders are named like splits becomes those splits."""

import io
import json
import re
import sys

import pytest
from archive_support import tar_of, zip_of
from image_support import LABEL, name_of, photos, rows
from pictures import jpeg, save_files

import fasttfr


@pytest.fixture
def write(tmp_path):
    def write(paths, out="out", **options):
        source = photos(tmp_path / "in", *paths.split())
        return fasttfr.write_images(source, tmp_path / out, **options)

    return write


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("first", "second"),
    [("train", "valid"), ("Train", "Test"), ("train2017", "val2017"), ("trainval", "holdout")],
)
def test_the_splits_keep_their_names_and_share_one_class_list(write, tmp_path, first, second):
    paths = f"{first}/cat/1.jpg {first}/dog/1.jpg {second}/dog/1.jpg {second}/ant/1.jpg"
    report = write(paths)
    assert (report.splits, report.classes) == ({first: 2, second: 2}, ["ant", "cat", "dog"])
    labels = {name_of(row): row[LABEL] for row in rows(report, second)}
    assert labels == {f"{second}/ant/1.jpg": 0, f"{second}/dog/1.jpg": 2}
    assert fasttfr.write_images(tmp_path / "in", tmp_path / "out").resumed == 2
    assert fasttfr.info(tmp_path / "out").splits == report.splits


def test_a_split_without_class_folders_has_no_labels(write, tmp_path):
    with pytest.warns(UserWarning, match="split 'test' is written without labels"):
        report = write("train/cat/1.jpg train/dog/1.jpg test/1.jpg")
    assert (report.splits, report.class_counts) == ({"test": 1, "train": 2}, {"cat": 1, "dog": 1})
    [row] = fasttfr.Reader(tmp_path / "out", "auto", split="test")
    assert LABEL not in row
    assert [label for _, label in fasttfr.read_images(tmp_path / "out", split="test")] == [None]


@pytest.mark.filterwarnings("error")
def test_splits_may_be_flat_doubled_or_archives(write, tmp_path):
    flat = write("train/1.jpg val/1.jpg")
    assert (flat.splits, flat.classes) == ({"train": 1, "val": 1}, None)
    inner = {
        f"{s}.zip": zip_of({f"{s}/{c}/1.jpg": jpeg() for c in "ab"}) for s in ("train", "test")
    }
    source = save_files(tmp_path, {"kaggle.zip": zip_of(inner)}) / "kaggle.zip"
    report = fasttfr.write_images(source, tmp_path / "zipped")
    assert (report.splits, report.classes) == ({"test": 2, "train": 2}, ["a", "b"])


def test_what_is_said_beats_the_folders_names(write):
    paths = "train/1.jpg test/1.jpg"
    assert write(paths, "a", classes=["train", "test"]).splits == {"train": 2}
    assert write(paths, "b", labels="folder").classes == ["test", "train"]
    assert write(paths, "c", labels=None, split={"train": 1.0}).splits == {"train": 2}
    for options in ({"split": "all"}, {"out": "one.tfrecord"}):
        with pytest.raises(fasttfr.DatasetError, match="look like splits"):
            write(paths, **options)


@pytest.mark.parametrize("labels", ["auto", "folder"])
def test_a_class_named_train_hides_no_split(write, labels):
    paths = "train/train/a.jpg train/car/b.jpg val/train/c.jpg"
    report = write(paths, labels=labels, classes=["car", "train"])
    assert (report.splits, report.class_counts) == ({"train": 2, "val": 1}, {"car": 1, "train": 2})


def test_deep_folders_that_are_named_like_splits_by_chance(write):
    paths = "vehicle/train/a.jpg vehicle/car/b.jpg paper/test/c.jpg"
    assert write(paths, "a", labels="folder").splits == {"train": 3}
    assert write(paths, "b", labels="folder", split="train").splits == {"train": 3}


TREE = "train/cat/a.jpg train/dog/b.jpg test/dog/c.jpg"
WAYS = {
    "none": {"labels": None},
    "folder": {"labels": "folder"},
    "function": {"labels": lambda path: path.parent.name},
    "mapping": {"labels": {"a": "cat", "b": "dog", "c": "dog"}},
    "table": {"table": "labels.csv", "labels": "kind"},
}


@pytest.fixture(params=WAYS)
def way(request, tmp_path, monkeypatch):
    monkeypatch.chdir(save_files(tmp_path, {"labels.csv": b"id,kind\na,cat\nb,dog\nc,dog\n"}))
    return WAYS[request.param]


@pytest.mark.filterwarnings("error")
def test_the_splits_stay_apart_however_the_labels_are_given(write, way):
    report = write(TREE, **way)
    assert report.splits == {"test": 1, "train": 2}
    assert [(name_of(row), row.get(LABEL)) for row in rows(report, "test")] == [
        ("test/dog/c.jpg", None if way["labels"] is None else 1)
    ]


def test_splits_in_a_wrapping_folder_stay_apart(write, way):
    report = write(" ".join(f"pets/{path}" for path in TREE.split()), **way)
    assert report.splits == {"test": 1, "train": 2}


OTHER_TREES = {
    "longer names": "cars_train/cat/a.jpg cars_train/dog/b.jpg cars_test/dog/c.jpg",
    "below the classes": "cat/train/a.jpg dog/train/b.jpg dog/test/c.jpg",
    "wrapped in test": "test/train/cat/a.jpg test/train/dog/b.jpg test/test/dog/c.jpg",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tree", OTHER_TREES)
def test_splits_in_other_places(write, way, tree):
    assert write(OTHER_TREES[tree], **way).splits == {"test": 1, "train": 2}
    report = write(OTHER_TREES[tree], "plain")
    assert (report.splits, report.class_counts) == ({"test": 1, "train": 2}, {"cat": 1, "dog": 2})


def names_in(report):
    return sorted(map(name_of, rows(report)))


@pytest.mark.filterwarnings("error")
def test_a_split_of_the_source_is_chosen_by_its_name(write, way, tmp_path):
    assert names_in(write(TREE, split="train", **way)) == ["train/cat/a.jpg", "train/dog/b.jpg"]
    report = write(TREE, "one.tfrecord", split="testing", **way)
    assert report.unannotated == 0
    assert [name_of(row) for row in rows(report)] == ["test/dog/c.jpg"]
    with pytest.raises(fasttfr.DatasetError, match=r"no split 'val'.*split=\{'val': 1.0\}"):
        write(TREE, "other", split="val", **way)
    assert write(TREE, "other", split={"val": 1.0}, **way).splits == {"val": 3}


def test_splits_that_are_chosen_one_by_one_share_their_classes(write, tmp_path):
    assert [row[LABEL] for row in rows(write(TREE, split="test"))] == [1]
    assert write(TREE, split="train").class_counts == {"cat": 1, "dog": 1}
    assert fasttfr.info(tmp_path / "out").splits == {"test": 1, "train": 2}


def test_trainval_mixes_train_and_val_but_no_test_set(write):
    paths = "train/cat/a.jpg val/cat/b.jpg"
    assert write(paths, labels="folder", split="trainval").splits == {"trainval": 2}
    with pytest.raises(fasttfr.DatasetError, match="no split 'trainval'"):
        write(f"{paths} test/cat/c.jpg", "other", labels="folder", split="trainval")


def test_a_split_that_release_2_mixed_stays_until_it_is_overwritten(tmp_path):
    source, out = photos(tmp_path / "in", *TREE.split()), tmp_path / "out"
    options = {"labels": "folder", "split": "train"}
    fasttfr.write_images(sorted(source.glob("*/*/*.jpg")), out, **options)
    manifest = json.loads((file := out / "_fasttfr/train.json").read_text())
    file.write_text(json.dumps(manifest | {"release": 2}))
    report = fasttfr.write_images(source, out, **options)
    assert (report.splits, report.resumed) == ({"train": 3}, 1)
    assert fasttfr.write_images(source, out, overwrite=True, **options).splits == {"train": 2}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_lone_val_folder_does_not_replace_the_training_set(tmp_path, overwrite):
    files = {"train/cat/1.jpg": jpeg(), "val/cat/1.jpg": jpeg() + b"\0"}
    source, out = save_files(tmp_path / "in", files), tmp_path / "out"
    fasttfr.write_images(source / "train", out)
    with pytest.raises(fasttfr.DatasetError, match="pass split='val'"):
        fasttfr.write_images(source / "val", out, overwrite=overwrite)
    fasttfr.write_images(source / "val", out, split="val")
    assert fasttfr.info(out).splits == {"train": 1, "val": 1}
    for _ in range(2):
        alone = fasttfr.write_images(source / "val", tmp_path / "alone", overwrite=overwrite)
        assert alone.splits == {"train": 1}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_lone_val_table_does_not_replace_the_training_set(tmp_path, overwrite):
    pytest.importorskip("pyarrow")
    source = save_files(tmp_path / "in", {"train.csv": b"x\n1\n2\n", "val.csv": b"x\n3\n"})
    fasttfr.write_table(source / "train.csv", out := tmp_path / "out")
    with pytest.raises(fasttfr.DatasetError, match="pass split='val'"):
        fasttfr.write_table(source / "val.csv", out, overwrite=overwrite)
    fasttfr.write_table(source / "val.csv", out, split="val")
    assert fasttfr.info(out).splits == {"train": 2, "val": 1}
    for _ in range(2):
        alone = fasttfr.write_table(source / "val.csv", tmp_path / "alone", overwrite=overwrite)
        assert alone.splits == {"train": 1}


def test_a_list_has_the_images_of_its_split(tmp_path):
    paths = sorted(photos(tmp_path / "in", *TREE.split()).glob("*/*/*.jpg"))
    report = fasttfr.write_images(paths, tmp_path / "out", labels="folder", split="train")
    assert report.splits == {"train": 3}


@pytest.mark.parametrize(
    ("more", "out", "split"),
    [("", "one.tfrecord", None), (" more/cat/d.jpg", "out", None), (" more/d.jpg", "out", "train")],
)
@pytest.mark.filterwarnings("ignore")
def test_where_they_cannot_only_split_mixes_them(write, way, tmp_path, more, out, split):
    advice = r"'test', 'train' look like.*pass split=\{'train': 1.0\}"
    with pytest.raises(fasttfr.DatasetError, match=advice):
        write(TREE + more, out, split=split, **way)
    assert not (tmp_path / out).exists()
    assert write(TREE + more, out, split={"train": 1.0}, **way).splits["train"] >= 3
    assert write(TREE + more, "all", split="all", **way).splits["all"] >= 3


@pytest.mark.parametrize("other", ["val", "eval", "dev", "holdout", "sample_submission"])
@pytest.mark.parametrize("kind", ["tar", "parquet", "csv"])
def test_parts_of_every_kind_are_refused_alike(tmp_path, kind, other):
    convert, options, data = fasttfr.write_images, {"labels": None}, tar_of({"a.jpg": jpeg()})
    if kind != "tar":
        parquet, file = pytest.importorskip("pyarrow.parquet"), io.BytesIO()
        parquet.write_table(sys.modules["pyarrow"].table({"image": [jpeg()]}), file)
        data = file.getvalue()
    if kind == "csv":
        convert, options, data = fasttfr.write_table, {}, b"id,x\n1,2\n"
    source = save_files(tmp_path / "in", {f"{n}-000000.{kind}": data for n in ("train", other)})
    with pytest.raises(fasttfr.DatasetError, match=r"named like the splits.*its own call"):
        convert(source, tmp_path / "out", **options)
    with pytest.raises(fasttfr.DatasetError, match="named like the splits"):
        convert(source, tmp_path / "out", split="train", **options)
    assert convert(source, tmp_path / "one", split={"train": 1.0}, **options).splits == {"train": 2}
    for name in ("train", other):
        convert(source / f"{name}-*", tmp_path / "out", split=name, **options)
    assert fasttfr.info(tmp_path / "out").splits == {"train": 1, other: 1}
    assert convert(source, tmp_path / "mixed", split="all", **options).splits == {"all": 2}


def tree_of(tops, rests):
    return " ".join(f"{top}/{rest}/1.jpg" for top in tops.split() for rest in rests.split())


def labels_in(report, split):
    return {name_of(row): report.classes[row[LABEL]] for row in rows(report, split)}


@pytest.mark.parametrize("split", [None, "train", "test"])
@pytest.mark.parametrize(
    ("paths", "classes"),
    [
        (tree_of("data/train data/test", "cat dog"), {"cat": 1, "dog": 1}),
        (tree_of("bottle cable", "train/good test/good test/crack"), {"good": 2, "crack": 2}),
        (tree_of("cat dog", "train test"), {"cat": 1, "dog": 1}),
    ],
)
def test_a_stray_picture_does_not_mix_nested_splits(write, tmp_path, paths, classes, split):
    for labels in ("auto", None, "folder"):
        with pytest.raises(fasttfr.DatasetError, match="look like splits") as refusal:
            write(f"{paths} samples/1.jpg", labels=labels, split=split)
    calls = re.findall(r"write_images\((.*)\)", str(refusal.value))
    for call in calls:
        eval(f"fasttfr.write_images({call}, labels='folder')")
    counts = {name: paths.count(f"/{name}/") for name in ("train", "test")}
    assert fasttfr.info(tmp_path / "out").splits == counts
    assert eval(f"fasttfr.write_images({calls[0]}, labels='folder')").class_counts == classes
    mixed = write(f"{paths} samples/1.jpg", "mixed", labels="folder", split={"train": 1.0})
    assert mixed.classes == sorted([*classes, "samples"])


def test_the_splits_of_two_exports_are_joined(write):
    report = write(tree_of("one two", "train/cat train/dog valid/dog"), labels="folder")
    assert (report.splits, report.class_counts) == ({"train": 4, "valid": 2}, {"cat": 2, "dog": 4})


@pytest.mark.parametrize("split", [None, "test", {"all": 1.0}])
@pytest.mark.parametrize("other", ["dog", "train"])
def test_a_split_within_a_class_is_no_label(write, other, split):
    report = write(tree_of(f"car {other}", "train test"), labels="folder", split=split)
    name = "all" if isinstance(split, dict) else "test"
    folders = ["train", "test"] if name == "all" else ["test"]
    assert labels_in(report, name) == {f"{c}/{s}/1.jpg": c for c in ("car", other) for s in folders}


@pytest.mark.parametrize(
    ("folder", "first", "second"),
    [
        ("valid", None, "val"),
        ("val2017", None, "val"),
        ("valid", "val", None),
        ("valid", "validation", "val"),
    ],
)
def test_a_split_is_not_stored_again_under_another_spelling(write, tmp_path, folder, first, second):
    paths = f"train/cat/1.jpg {folder}/cat/1.jpg"
    for split in ("train", first) if first else (None,):
        write(paths, split=split)
    for change in ("append", "overwrite"):
        write(f"{folder}/cat/2.jpg", split=second, **{change: True})
        assert fasttfr.info(tmp_path / "out").splits == {"train": 1, first or folder: 2}


def test_two_spellings_in_one_source_are_two_splits(write, tmp_path):
    for split in ("valid", "val"):
        write("valid/cat/1.jpg val/cat/1.jpg val/cat/2.jpg", split=split, overwrite=True)
    assert fasttfr.info(tmp_path / "out").splits == {"valid": 1, "val": 2}
