"""The fields of the result, for any tool's records and for bad ones."""

import io
import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
from audit_support import copy, names, original, scene, written
from loader_support import threads
from pictures import encoded
from PIL import Image
from reading_support import flip_byte, opened, records

import fasttfr


def test_leaks_conflicts_and_counts():
    train = {"cat/a.jpg": original(0), "cat/b.jpg": original(1), "dog/c.jpg": copy(1)}
    train |= {"dog/d.jpg": original(2), "dog/e.jpg": original(2), "dog/f.jpg": original(3)}
    found = fasttfr.audit(written(train=train, test={"cat/x.jpg": copy(0), "dog/y.jpg": copy(4)}))
    assert names(found.leaks) == [["cat/a.jpg", "cat/x.jpg"]]
    assert names(found.conflicts) == [["cat/b.jpg", "dog/c.jpg"]]
    assert len(found.duplicates) == 3
    assert found.classes == {"train": {"cat": 2, "dog": 4}, "test": {"cat": 1, "dog": 1}}
    assert found.sizes["height"] == {"min": 36, "5%": 36, "median": 72, "95%": 72, "max": 72}
    assert found.sizes["aspect"]["median"] == 1.33
    assert (len(found.groups), len(set(found.groups.values()))) == (8, 5)
    assert pickle.loads(pickle.dumps(found)).groups == found.groups
    assert not fasttfr.audit("out", split="train").leaks
    assert not threads()


def test_an_index_is_the_position_in_the_split():
    files = {f"{'ab'[n % 2]}/{n}.jpg": original(n // 2) for n in range(150)}
    fasttfr.rewrite(written(train=files), "sharded", shards=4)
    found, dataset = fasttfr.audit("sharded"), fasttfr.Dataset("sharded")
    assert len(found.conflicts) == 75
    for member in (member for group in found.duplicates for member in group):
        assert dataset[member.index]["image/filename"] == [member.filename.encode()]


def test_labels_are_compared_by_name_and_as_sets():
    written("one", train={"cat/a.jpg": original(0), "dog/b.jpg": original(1)})
    written("two", test={"dog/c.jpg": copy(1), "emu/d.jpg": original(2)})
    found = fasttfr.audit(["one", "two"])
    assert (len(found.leaks), found.conflicts) == (1, [])
    labels = {"a.jpg": ["x", "y"], "b.jpg": ["y"]}
    fasttfr.write_images("source/train", "several", labels=labels)
    assert fasttfr.audit("several").classes == {"train": {"x": 1, "y": 2}}
    rows = [(0, [1, 2]), (0, [2, 1]), (1, [1, 2]), (1, [1, 3])]
    source = records({"image": original(seed), "label": label} for seed, label in rows)
    [conflict] = fasttfr.audit(source, label_key="label").conflicts
    assert [member.label for member in conflict] == [("1", "2"), ("1", "3")]


def check_statistics(files):
    found = fasttfr.audit(records({"image": data} for data in files))
    pixels = [opened(data).reshape(-1, 3).T / np.float32(255) for data in files]
    moments = np.array([[each.mean(1), np.square(each).mean(1)] for each in pixels])
    for weights in (None, [each.size for each in pixels]):  # by picture, and by pixel
        mean, square = np.average(moments, 0, weights)
        assert found.mean == pytest.approx(mean, abs=0.01)
        assert found.std == pytest.approx(np.sqrt(square - mean**2), abs=0.01)


def test_mean_and_std_of_photographs(shared):
    check_statistics([path.read_bytes() for path in sorted(shared.glob("photos/*/*"))])


def test_std_includes_the_detail_that_thumbnails_lose():
    noise = np.random.default_rng(0).integers(0, [256, 200, 100], (100, 72, 96, 3), np.uint8)
    files = [encoded(Image.fromarray(each), "PNG", compress_level=0) for each in noise]
    check_statistics(files)
    check_statistics([original(seed) for seed in range(100)] + files)


@pytest.mark.parametrize(("mode", "channels"), [("RGB", 3), ("L", 1), ("L", 3)])
def test_the_loader_takes_the_statistics_of_the_largest_split(mode, channels):
    train = {f"{n}.png": encoded(scene(n).convert(mode), "PNG") for n in range(8)}
    found = fasttfr.audit(
        written(test={"w.png": encoded(Image.new("RGB", (9, 9), "red"))}, train=train)
    )
    options = {"dtype": "float32", "mean": found.mean, "std": found.std, "channels": channels}
    [(images, _)] = fasttfr.ImageLoader(
        "out", split="train", size=(72, 96), batch_size=8, **options
    )
    assert (images.mean(), images.std()) == pytest.approx((0, 1), abs=0.01)


def test_records_that_tensorflow_wrote(tf):
    os.mkdir("data")
    for split, make in (("train", original), ("val", copy)):
        with tf.io.TFRecordWriter(f"data/{split}-00000-of-00001.tfrecord", "GZIP") as writer:
            for seed in range(3) if split == "train" else (7, 2):
                example = tf.train.Example()
                example.features.feature["image_raw"].bytes_list.value.append(make(seed))
                example.features.feature["label"].int64_list.value.append(seed)
                writer.write(example.SerializeToString())
    found = fasttfr.audit("data")
    [leak] = found.leaks
    members = {(each.split, each.index, each.filename, each.label) for each in leak}
    assert members == {("train", 2, None, "2"), ("val", 1, None, "2")}
    assert "<img" in found._repr_html_()


def test_a_dataset_that_tfds_wrote(tf):
    tfds = pytest.importorskip("tensorflow_datasets")
    features = {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(names=["a", "b"])}
    features = tfds.features.FeaturesDict(features)
    identity = tfds.core.DatasetIdentity(
        "pets", tfds.core.Version("1.0.0"), os.path.abspath("pets"), "pets"
    )
    os.mkdir("pets")
    writer = tfds.core.SequentialWriter(
        tfds.core.DatasetInfo(builder=identity, features=features), 3
    )
    writer.initialize_splits(["train", "test"])
    for split, seeds, make in (("train", range(5), original), ("test", (9, 3), copy)):
        writer.add_examples({split: [{"image": opened(make(n)), "label": n % 2} for n in seeds]})
    writer.close_all()
    found = fasttfr.audit("pets")
    assert found.classes == {"train": {"a": 3, "b": 2}, "test": {"b": 2}}
    [leak] = found.leaks
    assert {(each.split, each.index) for each in leak} == {("train", 3), ("test", 1)}


@pytest.mark.parametrize("place", [0, 2])
def test_damaged_pictures_are_listed_and_the_audit_goes_on(place):
    whole = original(5)
    bad = [b"junk", whole[:-900], whole[:-900] + bytes(898) + whole[-2:], b"", b"junk"]
    rows = [{"image": original(0)}, {"image": copy(0)}]
    sound = fasttfr.audit(records(rows, "sound.tfrecord"))
    rows[place:place] = [{"image": data} for data in bad]
    found = fasttfr.audit(records([*rows, {"other": 1}]))
    assert [each.index for each in found.damaged] == [*range(place, place + 5), 7]
    assert all(each.reason and "data.tfrecord" not in each.reason for each in found.damaged)
    assert (len(found.duplicates), found.blank) == (1, [])
    assert (found.mean, found.sizes) == (sound.mean, sound.sizes)
    assert "6 damaged pictures" in str(found)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"age": 3, "name": "a"}], {}, "picture.*'age'"),
        ([{"name": "a"}] * 2, {"image_key": "name"}, "'name' is no image file"),
        ([{"image": original(0)[:900]}] * 2, {}, "no picture can be read in 2 records"),
        ([{"a": original(0), "b": data} for data in (original(1), b"")], {}, "several features"),
        ([], {}, "has no records"),
    ],
)
def test_records_without_pictures_are_refused(rows, options, message):
    with pytest.raises(fasttfr.DatasetError, match=message):
        fasttfr.audit(records(rows), **options)


def test_a_damaged_file_is_an_error():
    flip_byte(records({"image": original(seed)} for seed in range(3)), 5000)
    with pytest.raises(fasttfr.CorruptRecordError):
        fasttfr.audit("data.tfrecord")
    assert not threads()


def test_progress_counts_the_records_of_all_splits(capsys):
    for split, count in (("train", 100), ("test", 30)):
        records([{"image": original(0)}] * count, f"data/{split}.tfrecord.gz")
    calls = []
    fasttfr.audit("data", progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1], sorted(calls)) == ((0, 130), (130, 130), calls)
    assert len(calls) > 3 and not capsys.readouterr().err
    fasttfr.audit("data", progress=True)
    assert "130/130" in capsys.readouterr().err
    with pytest.raises(TypeError, match="progress"):
        fasttfr.audit("data", progress="yes")


def test_a_file_object():
    data = Path(records([{"image": original(0)}, {"image": copy(0)}])).read_bytes()
    found = fasttfr.audit(io.BytesIO(data), progress=lambda done, total: None)
    assert "<img" in found._repr_html_()


@pytest.mark.posix
def test_a_pipe_is_read_once():
    data = Path(records([{"image": original(0)}, {"image": copy(0)}])).read_bytes()
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=(data,), daemon=True).start()
    found = fasttfr.audit("pipe", progress=True)
    assert len(found.duplicates) == 1
    assert "No pictures" in found._repr_html_()
