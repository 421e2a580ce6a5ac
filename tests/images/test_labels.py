"""Labels from folders, mappings and functions, and the classes that splits share."""

import numpy as np
import pytest
from image_support import LABEL, TEXT, column, photos, reasons, rows, write_leniently

from fasttfr import DatasetError, verify, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def write(tmp_path):
    def call(paths, out="out", **options):
        source = photos(tmp_path / f"in{len(list(tmp_path.iterdir()))}", *paths.split())
        return write_images(source, tmp_path / out, **options)

    return call


@pytest.mark.parametrize(
    ("paths", "options", "classes"),
    [
        ("b/1.jpg a/1.jpg Z/1.jpg", {}, ["Z", "a", "b"]),
        ("10/1.jpg 9/1.jpg", {}, ["9", "10"]),
        ("e\u0301/1.jpg \xe9/2.jpg", {}, ["\xe9"]),
        ("1.jpg 2.jpg", {}, None),
        ("pets/a/1.jpg pets/b/1.jpg", {}, ["a", "b"]),
        ("a/1.jpg", {"labels": None}, None),
        ("x/a/1.jpg b/1.jpg", {"labels": "folder"}, ["a", "b"]),
        ("x/a/1.jpg b/1.jpg", {"classes": ["b", "c", "a"]}, ["b", "c", "a"]),
    ],
)
def test_classes_from_folders(write, paths, options, classes):
    report = write(paths, **options)
    assert report.classes == classes
    for row in rows(report):
        assert classes[row[LABEL]].encode() == row[TEXT] if classes else LABEL not in row


@pytest.mark.parametrize("paths", ["a/1.jpg 2.jpg", "a/1.jpg b/c/2.jpg", "x/a/1.jpg x/a/b/2.jpg"])
def test_uneven_depths_are_refused(write, tmp_path, paths):
    with pytest.raises(DatasetError, match=r"[12]\.jpg.*labels='folder'.*labels=None"):
        write(paths)
    assert not (tmp_path / "out").exists()
    assert len(write(paths, labels="folder").classes) == 2
    assert write(paths, "plain", labels=None).classes is None


def test_the_previews_of_a_nas_are_no_classes(tmp_path):
    source = photos(tmp_path / "in", "cat/1.jpg", "dog/2.jpg", "cat/@eaDir/1.jpg/THUMB.jpg")
    for labels in ("auto", "folder"):
        with pytest.raises(DatasetError, match=r"a NAS has made.*\*[/\\]+\*\.jpg"):
            write_images(source, tmp_path / "out", labels=labels)
    assert write_images(source / "*/*.jpg", tmp_path / "out").class_counts == {"cat": 1, "dog": 1}


@pytest.mark.parametrize(("out", "second"), [("out", "out"), ("a.record", "val-a.record")])
def test_split_folders_are_shown_one_call_each(write, out, second):
    with pytest.raises(DatasetError, match=rf"split='train'.*\n.*[/\\]{second}', split='val'"):
        write("train/a/1.jpg val/a/1.jpg more/a/1.jpg", out)


def test_splits_share_their_classes(write, tmp_path):
    write("cat/1.jpg dog/1.jpg")
    assert column(write("dog/1.jpg", split="val"), LABEL) == {"dog/1.jpg": 1}
    with pytest.raises(DatasetError, match=r"DOG[/\\]1.jpg.*did you mean 'dog'"):
        write("DOG/1.jpg", split="test")
    assert not list(tmp_path.glob("out/**/test*"))
    with pytest.warns(UserWarning, match="without labels"):
        write("1.jpg", split="test")
    with pytest.raises(DatasetError, match=r"'cat' is 1 in 'dev' but 0.*classes and label_offset"):
        write("dog/1.jpg", split="dev", label_offset=1)


@pytest.mark.parametrize(
    ("options", "label"), [({}, 6), ({"classes": ["cat", "dog"]}, 6), ({"labels": {"1": 1}}, 6)]
)
def test_a_second_split_takes_the_offset(write, options, label):
    write("cat/1.jpg dog/1.jpg", label_offset=5)
    assert column(write("dog/1.jpg", split="val", **options), LABEL) == {"dog/1.jpg": label}


def test_ids_hold_when_a_dataset_is_written_again(write):
    write("cat/1.jpg dog/1.jpg", label_offset=1)
    grown = write("ant/1.jpg dog/1.jpg", overwrite=True)
    assert grown.classes == ["cat", "dog", "ant"]
    assert column(grown, LABEL) == {"ant/1.jpg": 3, "dog/1.jpg": 2}
    assert write("ant/1.jpg dog/1.jpg").resumed == 1
    with pytest.raises(DatasetError, match="'dog' and 'Dog' could be one class"):
        write("ant/1.jpg Dog/1.jpg", overwrite=True)
    overruled = write("ant/1.jpg dog/1.jpg", overwrite=True, classes=["ant", "dog"])
    assert column(overruled, LABEL) == {"ant/1.jpg": 0, "dog/1.jpg": 1}
    assert write("oak/1.jpg elm/1.jpg", overwrite=True).classes == ["elm", "oak"]


def test_a_new_class_follows_those_that_another_split_has_gained(write, tmp_path):
    write("cat/1.jpg dog/1.jpg")
    write("dog/2.jpg", split="val")
    write("ant/1.jpg cat/1.jpg", overwrite=True)
    assert write("dog/2.jpg", split="val").resumed == 1
    grown = write("bee/2.jpg dog/2.jpg", split="val", overwrite=True)
    assert grown.classes == ["cat", "dog", "ant", "bee"] and verify(tmp_path / "out").ok


def test_ids_hold_for_sets_of_labels(write):
    write("1.jpg 2.jpg", labels={"1": ["sea", "sky"], "2": []})
    grown = write("1.jpg 2.jpg", labels={"1": ["sky"], "2": ["air", "sky"]}, overwrite=True)
    assert grown.classes == ["sea", "sky", "air"]


def test_single_files_share_classes_only_if_all_are_known(write):
    write("cat/1.jpg dog/1.jpg", "a.tfrecord")
    assert write("dog/1.jpg", "b.tfrecord").classes == ["cat", "dog"]
    assert write("oak/1.jpg", "c.tfrecord").classes == ["oak"]
    with pytest.raises(DatasetError, match=r"'elk' is not among the classes of.*classes="):
        write("dog/1.jpg elk/1.jpg", "d.tfrecord")
    report = write("dog/1.jpg elk/1.jpg", "d.tfrecord", classes=["cat", "dog", "elk"])
    assert column(report, LABEL) == {"dog/1.jpg": 1, "elk/1.jpg": 2}


@pytest.mark.parametrize("twin", ["Cat", "cat ", "cat.", "\uff43at", "cat\0", "\u200bcat"])
def test_classes_that_look_alike_are_refused(write, twin):
    labels = {"1": "cat", "2": twin}
    with pytest.raises(DatasetError, match=r"could be one class or two.*classes="):
        write("1.jpg 2.jpg", labels=labels)
    assert write("1.jpg 2.jpg", "b", labels=labels, classes=["cat", twin]).records == 2


def test_a_letter_and_its_capital_are_two_classes(write):
    assert write("1.jpg 2.jpg", labels={"1": "a", "2": "A"}).classes == ["A", "a"]


@pytest.mark.parametrize("labels", [{1: np.int64(7), "2.jpg": 3.0}, lambda p: 11 - 4 * int(p.stem)])
def test_integer_labels_are_ids(write, labels):
    report = write("1.jpg 2.jpg", labels=labels, label_offset=1)
    assert column(report, LABEL) == {"1.jpg": 8, "2.jpg": 4}
    assert (report.classes, report.class_counts) == (None, {4: 1, 8: 1})


def test_a_mapping_takes_the_paths_of_the_list(tmp_path, monkeypatch):
    monkeypatch.chdir(photos(tmp_path, "in/a/1.jpg", "in/b/1.jpg", "here/1.jpg") / "here")
    for out, root in (("x", "../in"), ("y", tmp_path / "in")):
        labels = {f"{root}/a/1.jpg": 5, f"{root}/b/1.jpg": 6}
        report = write_images(list(labels), out, labels=labels)
        assert column(report, LABEL) == {"a/1.jpg": 5, "b/1.jpg": 6}


@pytest.mark.parametrize("given", [{"1": "a", "2": float("nan")}, {"1": None}])
def test_an_image_without_a_label_is_a_skip(tmp_path, given):
    source = photos(tmp_path / "in", "1.jpg", "2.jpg", "3.jpg")
    report = write_leniently(source, tmp_path / "out", labels=given)
    assert report.records == len(given) - 1
    assert "no label" in reasons(report)["2.jpg"]


@pytest.mark.parametrize(
    ("label", "message"),
    [(0.5, "integer id"), ([[1]], "integer id"), ("a", "all names or all ids")],
)
def test_a_bad_label_names_its_image(write, label, message):
    with pytest.raises(DatasetError, match=message) as caught:
        write("1.jpg 2.jpg", labels={"1": 0, "2": label})
    assert "2.jpg" in str(caught.value)


@pytest.mark.parametrize(
    "folders",
    [
        "Train2014 Extra2014",
        "val_2017",
        "training_set test_set single_prediction",
        "cars_train cars_test cars_new",
        "JPEGImages SegmentationClass",
        "imgs",
        "cat dog test",
        "part1 part2",
        "images_001 images_002",
        "shard-a shard-b",
        "00000 00001",
    ],
)
def test_folders_that_arrange_a_collection_are_refused(write, folders):
    names, paths = folders.split(), " ".join(f"{name}/1.jpg" for name in folders.split())
    with pytest.raises(DatasetError, match=r"labels='folder'.*labels=None|like (splits|the masks)"):
        write(paths)
    assert write(paths, "b", labels="folder").classes == sorted(names)
    assert write(paths, "c", classes=names).classes == names


@pytest.mark.parametrize(
    "folders",
    [
        "0 1 2 9",
        "class_0 class_1",
        "n01440764 n01443537",
        "bus train",
        "bullet_train test_tube",
        "mask no_mask",
        "photo sketch",
        "impala partridge setter",
    ],
)
def test_classes_that_resemble_such_folders_are_not(write, folders):
    assert write(" ".join(f"{name}/1.jpg" for name in folders.split())).classes == folders.split()


@pytest.mark.parametrize("id_", ["train/1.jpg", "/gone/train/images/1", "cat/1.jpg"])
def test_ids_of_other_images_give_no_labels(tmp_path, id_):
    source = photos(tmp_path, "test/1.jpg", "cat/1.jpg") / "test"
    with pytest.raises(DatasetError, match=r"those of other images.*remove the folders"):
        write_images(source, tmp_path / "out", labels={id_: "a"})
    assert write_images(source, tmp_path / "out", labels={"1.jpg": "a"}).classes == ["a"]


def test_ids_may_have_the_folders_of_another_machine(write):
    assert write("1.jpg", labels={"C:\\Users\\me\\photos\\1.jpg": "a"}).classes == ["a"]
