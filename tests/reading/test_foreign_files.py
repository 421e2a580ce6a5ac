"""Files that TensorFlow and other tools wrote."""

import base64

import numpy as np
import pytest
from pictures import jpeg
from reading_support import cell, command, difference, files_in, opened, pixels, records

import fasttfr


def written_by_tensorflow(tf, rows):
    def feature(value):
        if isinstance(value, bytes):
            return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))

    with tf.io.TFRecordWriter("data.tfrecord") as writer:
        for row in rows:
            features = tf.train.Features(feature={key: feature(row[key]) for key in row})
            writer.write(tf.train.Example(features=features).SerializeToString())
    return "data.tfrecord"


@pytest.mark.parametrize(("key", "side"), [("image_raw", 256), ("data", 224)])
def test_animals_and_flowers(tf, key, side):
    pictures = np.stack([pixels(seed, side, side) for seed in range(4)])
    rows = [{key: each.tobytes(), "label": seed % 3} for seed, each in enumerate(pictures)]
    source, shape = written_by_tensorflow(tf, rows), (side, side, 3)
    with pytest.raises(fasttfr.DatasetError, match=r"pass shape=\(height, width, channels\)"):
        next(fasttfr.read_images(source))

    ((images, labels),) = fasttfr.read_images(source, batch_size=4, shape=shape)
    assert np.array_equal(images, pictures) and labels.tolist() == [0, 1, 2, 0]

    assert command("show", source, "--shape", f"{side}x{side}x3", "--size", side).status == 0
    assert np.array_equal(cell(opened("sheet.png"), 3, size=shape[:2])[0], pictures[3])

    assert command("extract", source, "x", "--shape", f"{side},{side},3").status == 0
    names = ["0/000000.png", "1/000001.png", "2/000002.png", "0/000003.png"]
    assert np.array_equal([opened(f"x/{name}") for name in names], pictures)


def test_jpegs(tf):
    files = [jpeg(seed) for seed in range(4)]
    rows = [{"raw_image": data, "height": 24, "width": 32, "mode": 3} for data in files]
    source = written_by_tensorflow(tf, rows)
    ((images, labels),) = fasttfr.read_images(source, batch_size=4)
    expected = [tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE") for data in files]
    assert difference(images, expected) < 1 and labels is None
    assert difference(cell(fasttfr.contact_sheet(source, size=(24, 32)), 2)[0], images[2]) < 1
    assert [path.read_bytes() for path in fasttfr.extract_images(source, "x")] == files


def check_object_detection(source):
    rows = list(fasttfr.Reader(source))
    files = {row["image/filename"][0].decode(): row["image/encoded"][0] for row in rows}
    for (image, label), row in zip(fasttfr.read_images(source), rows, strict=True):
        assert difference(image, opened(row["image/encoded"][0])) < 1 and label is None
    fasttfr.extract_images(source, "x")
    assert files_in("x") == files

    first, text = rows[0]["image/encoded"], rows[0]["image/object/class/text"][0]
    plain = records([{"image": first, "label": text}], "plain.tfrecord")
    sheets = [fasttfr.contact_sheet(each, rows=1, columns=1) for each in (source, plain)]
    boxed, bare = map(np.asarray, sheets)
    assert np.array_equal(boxed[134:], bare[134:]) and not np.array_equal(boxed, bare)
    assert command("verify", source, "--images").status == 0


def test_the_real_object_detection_file(shared):
    check_object_detection(shared / "tfrecords" / "windturbine__test.record")


def test_its_twin():
    rows = [
        {
            "image/encoded": jpeg(boxes),
            "image/filename": f"{boxes}.jpg",
            "image/source_id": f"{boxes}.jpg",
            "image/format": "jpg",
            "image/height": 24,
            "image/width": 32,
            **{f"image/object/bbox/{axis}min": [0.25] * boxes for axis in "xy"},
            **{f"image/object/bbox/{axis}max": [0.75] * boxes for axis in "xy"},
            "image/object/class/label": [1] * boxes,
            "image/object/class/text": ["wind turbine"] * boxes,
        }
        for boxes in (2, 1, 0)
    ]
    check_object_detection(records(rows))


def test_the_real_tfrecorder_file(shared):
    source = shared / "tfrecords" / "tfrecorder__validation-00000-of-00001.tfrecord.gz"
    rows, paths = list(fasttfr.Reader(source)), fasttfr.extract_images(source, "x")
    for (image, label), row, path in zip(fasttfr.read_images(source), rows, paths, strict=True):
        assert image.tobytes() == base64.urlsafe_b64decode(row["image"][0])
        assert np.array_equal(opened(path), image) and label == row["label"][0]
    assert paths[0].as_posix() == "x/1/cat-800x600-2.png"
