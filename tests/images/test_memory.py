"""Pictures in memory, and labels as a sequence."""

import io
import os

import numpy as np
import pytest
from image_support import ENCODED, LABEL, TEXT, column, exif, photos, pixels_of, rows
from pictures import draw, jpeg
from PIL import Image

import fasttfr

STACK = np.random.default_rng(0).integers(0, 256, (300, 6, 5, 4), np.uint8)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(source, **options):
    return rows(fasttfr.write_images(source, "out", shuffle=False, overwrite=True, **options))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "stack", [STACK[..., 0], *(STACK[..., :c] for c in range(1, 5))], ids=lambda s: str(s.shape)
)
def test_an_array_becomes_pngs_of_the_same_pixels(stack):
    records = written(stack, labels=np.arange(300, dtype=np.uint8)[:, None] % 7)
    assert {row["image/format"] for row in records} == {b"png"}
    assert np.array_equal([pixels_of(row) for row in records], stack.reshape(300, 6, 5, -1))
    assert [row[LABEL] for row in records] == [n % 256 % 7 for n in range(300)]


@pytest.mark.parametrize(("encoding", "stored"), [("raw", b"raw"), ("jpeg", b"jpeg")])
def test_another_encoding_can_be_asked_for(encoding, stored):
    records = written(STACK[:3, ..., :3].astype(np.int64), encoding=encoding)
    assert {row["image/format"] for row in records} == {stored}
    assert encoding == "jpeg" or records[2][ENCODED] == STACK[2, ..., :3].tobytes()


def test_sixteen_bits_are_kept():
    deep = STACK[:2, ..., 0].astype(">u2") * 257
    assert np.array_equal(pixels_of(written(deep)[1])[..., 0], deep[1])


def test_bytes_pillow_images_and_arrays_may_come_from_one_generator():
    def made():
        yield from (b"", jpeg(1), bytearray(jpeg(2)), draw(3).convert("P"))
        yield Image.open(io.BytesIO(jpeg(4, exif=exif(6))))
        buffer = np.zeros((4, 4), np.uint8)
        for level in (10, 20):
            buffer[:] = level
            yield buffer

    with pytest.warns(UserWarning, match="the source, item 0: file is empty"):
        report = fasttfr.write_images(
            made(), "out", shuffle=False, labels=iter("bbcdefg"), orientation="stored"
        )
    records = rows(report)
    assert [row[ENCODED] for row in records[:2]] == [jpeg(1), jpeg(2)]
    assert np.array_equal(pixels_of(records[2]), draw(3).convert("P").convert("RGB"))
    assert [pixels_of(row).max() for row in records[4:]] == [10, 20]
    assert (b"".join(row[TEXT] for row in records), report.rotated) == (b"bcdefg", 1)


def test_other_pixels_are_not_taken_for_those_already_written():
    fasttfr.write_images([jpeg(1).ljust(2000, b"\0")], "out")
    other = [jpeg(2).ljust(2000, b"\0")]
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fasttfr.write_images(other, "out")
    report = fasttfr.write_images(other, "out", overwrite=True)
    assert rows(report)[0][ENCODED].startswith(jpeg(2))


def test_an_iterator_that_is_half_used_up_does_not_finish_the_job():
    pictures = [jpeg(n) for n in range(8)]
    fasttfr.write_images(pictures, "out", shards=2, part=(0, 2))
    with pytest.raises(FileExistsError):
        fasttfr.write_images(pictures[:7], "out", shards=2)


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        (STACK / 255, fasttfr.ImageError, "item 0: float64 values .* cast them to uint8"),
        (STACK.astype(int) - 1, fasttfr.ImageError, "int64 values are not levels"),
        (STACK.transpose(0, 3, 1, 2), fasttfr.ImageError, "move the channels to the last axis"),
        (STACK[0], ValueError, r"pass \[array\] for one picture"),
        (STACK.reshape(300, -1), ValueError, r"reshape it to \[n, height, width\]"),
        (STACK[:0], fasttfr.DatasetError, "is empty"),
        ([(jpeg(), 1)], TypeError, "item 0 is of type tuple.*labels="),
        (["a.jpg", jpeg()], TypeError, "do not mix paths and pictures"),
        ({jpeg(1), jpeg(2)}, TypeError, "no lasting order"),
        ([Image.open(io.BytesIO(jpeg(0, 90, 90)[:800]))], fasttfr.ImageError, "item 0: JPEG that"),
    ],
    ids=range(10),
)
def test_what_is_no_picture_is_refused(source, error, words):
    with pytest.raises(error, match=words):
        fasttfr.write_images(source, "out")
    assert not os.path.exists("out")


def test_a_sequence_of_labels_needs_an_order_and_the_right_length():
    folder = photos("in", "b.jpg", "a.jpg")
    report = fasttfr.write_images([folder / "b.jpg", folder / "a.jpg"], "out", labels=("x", "y"))
    assert column(report, TEXT) == {"b.jpg": b"x", "a.jpg": b"y"}
    with pytest.raises(TypeError, match=r"dict\(zip\(paths, labels\)\)"):
        fasttfr.write_images(folder, "sorted", labels=["x", "y"])
    with pytest.raises(ValueError, match="299 labels for 300 images"):
        fasttfr.write_images(STACK, "short", labels=range(299))
    with pytest.raises(ValueError, match="may be one-hot"):
        fasttfr.write_images(STACK[:3], "one-hot", labels=np.eye(3))


def test_labels_from_any_kind_of_pandas_column(tmp_path):
    pandas = pytest.importorskip("pandas")
    pictures, series = np.zeros((2, 8, 8), np.uint8), pandas.Series(["b", "a"])
    for labels in (series.values, series.astype("category").values, pandas.Index(series)):
        report = fasttfr.write_images(pictures, tmp_path, labels=labels, shuffle=False)
        assert [row["image/class/text"] for row in rows(report)] == [b"b", b"a"]
    frame = pandas.DataFrame([[b"", 1, 2]], columns=["image", "n", "n"])
    with pytest.raises(fasttfr.DatasetError, match="several columns named 'n'"):
        fasttfr.write_images(frame, tmp_path, labels=None)
