"""Datasets that are read together get one list of classes, by name."""

import pickle

import numpy as np
import pytest
from object_support import save_coco, save_pictures
from pictures import collection, jpeg
from record_support import write_rows

import fasttfr
from fasttfr import DatasetError, Reader, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LABEL, TEXT = "image/class/label", "image/class/text"
SOURCES, IDS = ["pets", "wild"], [0, 1, 2, 0]  # cat, dog, ant, cat


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_images(collection("a", 1, ("cat", "dog")), "pets", shuffle=False)
    write_images(collection("b", 1, ("ant", "cat")), "wild", shuffle=False, label_offset=1)


def labels(rows):
    return [int(np.ravel(row[LABEL])[0]) for row in rows]


@pytest.mark.parametrize("source", [SOURCES, "*/train-*"])
@pytest.mark.parametrize("schema", [None, "auto"])
@pytest.mark.parametrize("kind", [Reader, fasttfr.Stream, fasttfr.Dataset])
def test_rows(kind, schema, source):
    rows = kind(source, schema)
    assert labels(rows) == labels(rows) == labels(pickle.loads(pickle.dumps(rows))) == IDS
    assert fasttfr.info(source).classes == ["cat", "dog", "ant"]


def test_batches_pictures_and_a_rewrite_agree():
    assert next(Reader(SOURCES, "auto").batches(4))[LABEL].tolist() == IDS
    assert next(iter(fasttfr.ImageLoader(SOURCES, size=8, batch_size=4)))[1].tolist() == IDS
    fasttfr.rewrite(SOURCES, "all")
    assert labels(Reader("all")) == IDS
    stored = [record for each in SOURCES for record in Reader(each).records()]
    assert list(Reader(SOURCES).records()) == stored


def test_a_table():
    pytest.importorskip("pyarrow")
    assert fasttfr.read_table(SOURCES)[LABEL].to_pylist() == IDS


@pytest.mark.filterwarnings("default::UserWarning")
def test_tensorflow(tf):
    assert labels(fasttfr.tensorflow.dataset(SOURCES).as_numpy_iterator()) == IDS


def test_multi_hot_rows_have_all_the_classes():
    write_images("a/cat", "one", labels=lambda path: ["cat", "dog"])
    write_images("b/cat", "two", labels=lambda path: ["ant", "dog"])
    rows = [row.tolist() for _, row in fasttfr.read_images(["one", "two"])]
    assert rows == [[1, 1, 0], [0, 1, 1]]


def test_objects():
    save_pictures("scenes")
    save_coco(path="instances.json")
    names = write_images("scenes", "one", annotations="instances.json").classes
    write_images("scenes", "two", annotations="instances.json", classes=names[::-1])

    def ids(source):
        loader = fasttfr.ImageLoader(source, size=8, target="objects")
        return [objects["labels"].tolist() for _, objects in loader]

    assert ids("one") != ids("two") and ids(["one", "two"]) == ids("one") * 2


def foreign(*pairs):
    rows = [{"image/encoded": jpeg(), LABEL: id_} | named for id_, named in pairs]
    return write_rows("theirs.tfrecord", rows)


def test_a_file_without_a_class_list_goes_by_the_names_in_its_records():
    sources = [foreign((1, {TEXT: "cow"}), (5, {TEXT: "cat"}), (-1, {TEXT: ""})), "pets"]
    assert labels(Reader(sources)) == [2, 0, -1, 0, 1]
    with pytest.warns(UserWarning, match="absent in theirs"):
        assert fasttfr.rewrite(sources, "all").classes == ["cat", "dog", "cow"]
    assert labels(Reader("all")) == [2, 0, -1, 0, 1]


@pytest.mark.parametrize("names", [[{}, {}], [{TEXT: "cow"}, {TEXT: "elk"}]], ids=["none", "two"])
def test_ids_without_one_name_are_refused_until_they_have_it(names):
    sources = ["pets", foreign(*((1, each) for each in names))]
    for merge in (fasttfr.Stream, lambda source: fasttfr.rewrite(source, "all")):
        with pytest.raises(DatasetError, match=f"for the id 1 .* adds each name as '{TEXT}'"):
            merge(sources)
    pictures = {"image/encoded": fasttfr.FixedLenFeature([], "string")}
    assert len(list(Reader(sources, pictures))) == len(list(Reader(sources).records())) == 4
    fasttfr.rewrite(sources[1], "named", transform=lambda row: row | {TEXT: "cow"})
    assert labels(Reader(["pets", "named"])) == [0, 1, 2, 2]


def test_a_split_without_labels_needs_no_names():
    write_images("b", "unlabelled", labels=None)
    assert [LABEL in row for row in Reader(["pets", "unlabelled"])] == [True, True, False, False]
