"""What a rewrite carries over: schemas, classes and how pictures are stored."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from object_support import save_coco, save_pictures
from pictures import collection
from record_support import write_ids, write_rows

import fasttfr
from fasttfr import DatasetError, RawFeature, Reader, rewrite, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def pets(name, classes, **options):
    write_images(collection(f"{name}-photos", per_class=2, classes=classes), name, **options)
    return name


def ids_by_name(source, of="image/class", **options):
    return {
        (name.decode(), int(id_))
        for row in Reader(source, **options)
        for name, id_ in zip(row[f"{of}/text"], row[f"{of}/label"], strict=True)
    }


def dataset(name, row, schema=None):
    with fasttfr.ShardWriter(name, schema) as writer:
        writer.write(row)
    return name


def test_raw_pixels_under_other_keys_still_load():
    keys = {"image/encoded": "x", "image/height": None, "image/width": None, "image/format": None}
    pets("old", ("cat", "dog"), resize=(4, 6), encoding="raw", keys=keys)
    assert rewrite("old", "new", shards=3).classes == fasttfr.info("new").classes == ["cat", "dog"]
    old, new = (next(fasttfr.read_images(each, batch_size=4)) for each in ("old", "new"))
    assert new[0].shape == (4, 4, 6, 3) and all(map(np.array_equal, old, new))


def test_classes_are_renumbered_by_name_and_the_first_source_keeps_its_ids():
    sources = [pets("a", ("dog", "horse")), pets("b", ("cat", "dog"), label_offset=1)]
    write_images(collection("c", 1, classes=("cat",)), "b", split="test", label_offset=1)
    report = rewrite(sources, "all")
    assert (report.splits, report.classes) == ({"train": 8, "test": 1}, ["dog", "horse", "cat"])
    assert ids_by_name("all", split="train") == {("dog", 0), ("horse", 1), ("cat", 2)}
    assert ids_by_name("all", split="test") == {("cat", 2)}
    pictures = [row["image/encoded"] for each in sources for row in Reader(each, split="train")]
    assert [row["image/encoded"] for row in Reader("all", split="train")] == pictures


def test_a_name_is_one_class_however_its_accents_are_spelled():
    sources = [pets("a", ("caf\u00e9", "dog")), pets("b", ("ant", "cafe\u0301"))]
    assert rewrite(sources, "all").classes == ["caf\u00e9", "dog", "ant"]
    assert Counter(row["image/class/label"] for row in Reader("all", "auto")) == {0: 4, 1: 2, 2: 2}


def test_two_classes_of_one_name_stay_two():
    pets("a", ("ant",))
    manifest = Path(pets("b", ("bird", "machine")), "_fasttfr/train.json")
    manifest.write_text(manifest.read_text().replace('"bird", "machine"', '"crane", "crane"'))
    assert rewrite(["a", "b"], "all").classes == ["ant", "crane", "crane"]
    assert ids_by_name("all") == {("ant", 0), ("bird", 1), ("machine", 2)}


def test_the_classes_of_boxes_are_renumbered_too():
    save_pictures("scenes")
    save_coco(path="instances.json")
    names = write_images("scenes", "a", annotations="instances.json").classes
    write_images("scenes", "b", annotations="instances.json", classes=["other", *names[::-1]])
    assert ids_by_name("a", "image/object/class") != ids_by_name("b", "image/object/class")
    rewrite(["a", "b"], "all")
    assert ids_by_name("all", "image/object/class") == ids_by_name("a", "image/object/class")
    assert '"other"' in Path("all/label_map.pbtxt").read_text()


def test_another_split_with_other_classes_is_refused():
    pets("a", ("dog", "horse"))
    with pytest.raises(DatasetError, match=r"another split, and .*rewrite both in one call"):
        rewrite(pets("b", ("cat", "dog"), split="test"), "a")
    assert fasttfr.info("a").splits == {"train": 4}


def test_a_transform_of_the_labels_drops_their_names():
    key = "image/class/label"
    pets("a", ("cat", "dog"))
    assert rewrite("a", "b", transform=lambda row: row | {key: row[key] + 0}).classes
    with pytest.warns(UserWarning, match="have no names now"):
        assert rewrite("a", "c", transform=lambda row: row | {key: 1 - row[key]}).classes is None


def test_labelled_and_unlabelled_pictures_do_not_merge():
    with pytest.raises(DatasetError, match=r"'image/class/label' is the label in .* but absent"):
        rewrite([pets("a", ("cat", "dog")), pets("b", ("cat",), labels=None)], "all")


@pytest.mark.parametrize("make", [dataset, lambda name, row: write_rows(f"{name}.tfrec", [row])])
def test_conflicting_kinds_name_the_key_and_both_files(make):
    with pytest.raises(DatasetError, match=r"feature 'k' is int64 in a\S+ but string in b"):
        rewrite([make("a", {"k": 1}), make("b", {"k": "x"})], "all")
    assert not Path("all").exists()


def test_a_tfds_folder_in_place_would_outdate_its_metadata():
    pets("a", ("cat", "dog"), preset="tfds")
    with pytest.raises(DatasetError, match=r"dataset_info\.json would not.*another folder"):
        rewrite("a", "a", shards=2, overwrite=True)
    assert rewrite("a", "b", shards=2).classes == ["cat", "dog"]


def test_raw_features_must_be_alike():
    sources = [dataset(t, {"k": 1}, {"k": RawFeature([], t)}) for t in ("int64", "float64")]
    with pytest.raises(DatasetError, match=r"feature 'k' is RawFeature\(\[\], 'int64'\)"):
        rewrite(sources, "all")


def test_a_key_that_some_lack_takes_any_length_with_a_warning():
    with pytest.warns(UserWarning, match="'extra' .* but absent .* VarLenFeature"):
        rewrite([dataset("a", {"id": 1}), dataset("b", {"id": 2, "extra": 5})], "all")
    rows = [(row["id"], row["extra"].tolist()) for row in Reader("all", "auto")]
    assert rows == [(1, []), (2, [5])]


def test_a_declared_shape_beats_what_another_tools_file_shows():
    schema = {"k": fasttfr.FixedLenFeature([2, 2], "int64")}
    row = {"k": [1, 2, 3, 4]}
    rewrite([dataset("a", row, schema), write_rows("b.tfrecord", [row])], "all")
    assert [row["k"].shape for row in Reader("all", "auto")] == [(2, 2)] * 2


@pytest.mark.parametrize("kind", [Reader, fasttfr.Stream, fasttfr.Dataset])
def test_the_automatic_schema_of_other_tools_files_comes_from_a_pass(kind):
    rows = [{"id": 1, "pair": [1.0, 2.0], "tags": ["a"]}, {"id": 2, "pair": [3.0, 4.0]}]
    first = next(iter(kind(write_rows("rows.tfrecord", rows), "auto")))
    assert (first["id"], first["pair"].tolist(), first["tags"]) == (1, [1, 2], [b"a"])


def test_the_automatic_schema_refuses_a_key_of_two_kinds():
    write_ids("a", 1)
    with pytest.raises(fasttfr.FeatureError, match="'id' is string in some records and int64"):
        Reader(["a", write_rows("b.tfrecord", [{"id": "x"}])], "auto")


def test_labels_without_their_pictures_are_still_renumbered():
    def labels(row):
        return {key: value for key, value in row.items() if "class" in key}

    rewrite(pets("a", ("cat", "dog")), "c", transform=labels)
    rewrite(pets("b", ("dog", "eel")), "d", transform=labels)
    rewrite(["c", "d"], "both")
    assert ids_by_name("both") == {("cat", 0), ("dog", 1), ("eel", 2)}


def test_a_picture_that_a_transform_renames_still_loads():
    def renamed(row):
        return {"image": row["image/encoded"], "image/class/label": row["image/class/label"]}

    rewrite(pets("a", ("cat", "dog"), resize=(4, 6)), "b", transform=renamed)
    old, new = (next(fasttfr.read_images(each, batch_size=4)) for each in "ab")
    assert all(map(np.array_equal, old, new))
