"""Finding the picture and its label in records, with a manifest and without."""

import base64

import numpy as np
import pytest
from pictures import collection, draw, encoded, jpeg
from reading_support import difference, files_in, opened, pixels, records

import fasttfr

RAW, PNG = pixels().tobytes(), encoded(draw(), "PNG")
SIDES = {"height": 24, "width": 32}


def only(row, **options):
    ((image, label),) = fasttfr.read_images(records([row]), **options)
    return image, label


@pytest.mark.parametrize(
    "row",
    [
        {"anything": PNG, "comment": "a cat"},
        {"image/encoded": encoded(draw(), "BMP"), "image/format": "bmp"},
        {"image": encoded(draw(), "TIFF"), **SIDES},
        {"image_raw": RAW, "depth": 3, **SIDES},
        {"image_raw": RAW, "depth": 8, **SIDES},
        {"img": RAW, "img_rows": 24, "img_cols": 32},
        {"pixels": RAW, "shape": [24, 32, 3]},
        {"image/encoded": RAW, "image/format": "raw", "image/height": 24, "image/width": 32},
        {"data": RAW, "image/height": 24, "image/width": 32, "original_height": 480},
        {"image": base64.urlsafe_b64encode(RAW), "image_channels": 3, **SIDES},
        {"image/encoded": PNG, "image/object/mask": [PNG]},
    ],
    ids=" ".join,
)
def test_layouts_of_other_tools(row):
    assert np.array_equal(only(row)[0], pixels())


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_pixels_stored_as_numbers(dtype):
    row = {"x": pixels().astype(dtype), **SIDES}
    assert np.array_equal(only(row, image_key="x")[0], pixels())


@pytest.mark.parametrize("start", [b"\xff\xd8\xff", b"BM", b"\x89PNG", b"GIF89a", b"P5 1 1 9 "])
@pytest.mark.parametrize("sides", [SIDES, {}])
def test_raw_pixels_that_start_like_a_file(start, sides):
    data = start + RAW[len(start) :]
    assert only({"image": data, **sides}, shape=None if sides else (24, 32))[0].tobytes() == data


def test_a_raw_mask_has_the_sides_of_its_picture():
    row = {"image": RAW, "mask": RAW[::3], "depth": 3, **SIDES}
    assert only(row, image_key="mask", channels=1)[0].tobytes() == RAW[::3]


@pytest.mark.parametrize(
    ("features", "label"),
    [
        ({}, None),
        ({"label": 3}, 3),
        ({"class_id": 3, "class_name": "cat"}, 3),
        ({"image/class/label": 3, "coarse_label": 1}, 3),
        ({"label": 3, "one_hot_label": [0, 0, 0, 1]}, 3),
        ({"label": "cat"}, b"cat"),
        ({"target": 0.5}, 0.5),
        ({"labels": [1, 4]}, [1, 4]),
        ({"image/object/class/label": [1]}, None),
    ],
    ids=str,
)
def test_labels(features, label):
    assert np.array_equal(only({"image": PNG, **features})[1], label)


def test_any_feature_can_be_the_label():
    source = records({"image": PNG, "label": 0, "tags": ["a", tag]} for tag in "bc")
    ((_, labels),) = fasttfr.read_images(source, label_key="tags", batch_size=2)
    assert labels.tolist() == [[b"a", b"b"], [b"a", b"c"]]


def test_a_mask_called_label_is_no_class_name():
    fasttfr.extract_images(records([{"image": jpeg(), "label": PNG}]), "x", image_key="image")
    assert files_in("x") == {"000000.jpg": jpeg()}


@pytest.mark.parametrize("source", ["out", "out/*.tfrecord"])
def test_the_manifest_gives_keys_shape_and_class_names(source):
    keys = dict.fromkeys(["image/height", "image/width", "image/channels", "image/class/text"])
    keys |= {"image/encoded": "x", "image/class/label": "y"}
    options = {"encoding": "raw", "label_offset": 1, "shuffle": False}
    fasttfr.write_images(collection("photos", 1), "out", keys=keys, **options)
    ((images, labels),) = fasttfr.read_images(source, batch_size=3)
    assert labels.tolist() == [1, 2, 3]
    assert difference(images[2], opened(jpeg(2))) < 1
    fasttfr.extract_images(source, "x")
    assert list(files_in("x")) == ["cat/0.png", "dog/0.png", "horse/0.png"]


@pytest.mark.parametrize("encoding", ["original", "raw"])
@pytest.mark.parametrize(
    "mask", [RAW[::3], encoded(draw().getchannel(0), "PNG")], ids=["raw", "png"]
)
def test_another_picture_than_the_manifest_names(encoding, mask):
    photos = collection("photos", 1)
    fasttfr.write_images(photos, "out", encoding=encoding, features=lambda path: {"mask": mask})
    image, _ = next(fasttfr.read_images("out", image_key="mask", channels=1))
    assert image.tobytes() == RAW[::3]


@pytest.mark.parametrize("preset", ["imagenet", "tfds"])
def test_presets(preset):
    fasttfr.write_images(collection("photos"), "out", preset=preset)
    fasttfr.extract_images("out", "x")
    assert files_in("x") == files_in("photos")


def test_folders_of_different_encodings_and_sizes_can_be_read_together():
    photos = collection("photos", 1, ["cat"])
    fasttfr.write_images(photos, "tall", encoding="raw", resize=(32, 24))
    fasttfr.write_images(photos, "wide", encoding="raw")
    fasttfr.write_images(photos, "files")
    shapes = [image.shape[:2] for image, _ in fasttfr.read_images(["tall", "wide", "files"])]
    assert shapes == [(32, 24), (24, 32), (24, 32)]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 2), ("float32", 4)])
def test_wide_samples_are_not_silently_taken_for_channels(dtype, channels):
    row = {"image_raw": np.ones((24, 32), dtype).tobytes(), **SIDES}
    for rows in ([row], [{"image_raw": RAW, **SIDES}, row]):
        with pytest.raises(fasttfr.ImageError, match=rf"pass shape=\(24, 32, {channels}\)"):
            list(fasttfr.read_images(records(rows)))
    assert only(row, shape=(24, 32, channels), channels=None)[0].shape == (24, 32, channels)

    with fasttfr.ShardWriter("out", {"image_raw": fasttfr.RawFeature([24, 32], dtype)}) as writer:
        writer.write(row)
    with pytest.raises(fasttfr.DatasetError, match=f"holds {dtype} values"):
        list(fasttfr.read_images("out"))


def test_our_own_raw_pixels_are_uint8_even_without_a_key_for_the_channels():
    options = {"encoding": "raw", "channels": 4, "keys": {"image/channels": None}}
    fasttfr.write_images(collection("photos", 1), "out", **options)
    assert next(fasttfr.read_images("out", channels=None))[0].shape == (24, 32, 4)


def test_a_raw_feature_in_the_manifest_gives_the_shape():
    with fasttfr.ShardWriter("out", {"image": fasttfr.RawFeature([24, 32, 3], "uint8")}) as writer:
        writer.write({"image": pixels()})
    ((image, _),) = fasttfr.read_images("out")
    assert np.array_equal(image, pixels())


@pytest.mark.parametrize("blank", [{}, {"label": None}])
def test_labels_that_start_after_the_first_record_are_not_lost(blank):
    path = records([{"image": PNG, **blank}, {"image": PNG, "label": 7}])
    with pytest.raises(fasttfr.FeatureError, match="record 0 has no label under 'label'"):
        list(fasttfr.read_images(path))
    fasttfr.extract_images(path, "restored")
    assert len(files_in("restored")) == 2 and len(files_in("restored/7")) == 1
