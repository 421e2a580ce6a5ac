"""The ImageNet and TensorFlow Datasets layouts."""

from pathlib import Path

import numpy as np
import pytest
from image_support import ENCODED, by_name, pixels_of, png, psnr, with_alpha
from pictures import draw, encoded, jpeg, save_files
from png_support import on_white

from fasttfr import DatasetError, write_images

FILES = {
    "n01/rgb.JPEG": jpeg(),
    "n01/grey.JPEG": encoded(draw().convert("L")),
    "n02/cmyk.JPEG": encoded(draw().convert("CMYK"), quality=100),
    "n02/png.JPEG": png(),
    "n02/alpha.png": encoded(with_alpha(draw()), "PNG"),
}


@pytest.fixture
def source(tmp_path):
    return save_files(tmp_path / "in", FILES)


@pytest.fixture
def tfds(tf, monkeypatch):
    module = pytest.importorskip("tensorflow_datasets")
    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)
    return module


def test_imagenet(source, tmp_path):
    report = write_images(source, tmp_path / "out", preset="imagenet")
    assert (Path(report.shards[0]).name, report.converted) == ("train-00000-of-00001", 3)
    found = by_name(report)
    for path, data in FILES.items():
        synset, name = path.split("/")
        row = found[name]
        if synset == "n02":
            shown = on_white(np.asarray(with_alpha(draw()))) if name == "alpha.png" else draw()
            assert row[ENCODED].startswith(b"\xff\xd8") and psnr(pixels_of(row), shown) > 35
        assert row == {
            ENCODED: data if synset == "n01" else row[ENCODED],
            "image/format": b"JPEG",
            "image/height": 24,
            "image/width": 32,
            "image/channels": 3,
            "image/colorspace": b"RGB",
            "image/filename": name.encode(),
            "image/class/label": int(synset[-1]),
            "image/class/synset": synset.encode(),
            "image/class/text": synset.encode(),
        }


@pytest.mark.parametrize(
    ("out", "options", "shape"),
    [("My Pets", {}, (24, 32, 3)), ("pets/2.0.0", {"resize": (8, 9), "channels": 1}, (8, 9, 1))],
)
def test_tfds_reads_its_preset(tfds, source, tmp_path, out, options, shape):
    options = {"preset": "tfds", **options, "features": lambda path: {"xs": [0.5] * len(path.stem)}}
    write_images(source, tmp_path / out, shards=2, **options)
    write_images(source / "n02", tmp_path / out, split="held-out", **options)
    builder = tfds.builder_from_directory(tmp_path / out)
    assert builder.info.features["label"].names == ["n01", "n02"]
    assert {
        row["file_name"].decode(): (row["label"], row["image"].shape, len(row["xs"]))
        for row in tfds.as_numpy(builder.as_dataset("train"))
    } == {name: (int(name[2]) - 1, shape, len(Path(name).stem)) for name in FILES}
    assert [row["label"] for row in tfds.as_numpy(builder.as_dataset("held-out"))] == [1] * 3
    pairs = tfds.as_numpy(builder.as_dataset("held-out", as_supervised=True))
    assert [(image.shape, label) for image, label in pairs] == [(shape, 1)] * 3


def test_tfds_reads_ids_and_columns_with_blanks(tfds, source, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("id,label,age,note\nrgb,0,1,\ngrey,4,,\ncmyk,0,3,\npng,0,4,\nalpha,0,5,\n")
    write_images(source, tmp_path / "o", preset="tfds", table=table, labels="label", columns="all")
    builder = tfds.builder_from_directory(tmp_path / "o")
    found = {row["id"]: row for row in tfds.as_numpy(builder.as_dataset("train"))}
    assert (builder.info.features["label"].num_classes, found[b"grey"]["label"]) == (5, 4)
    assert (list(found[b"rgb"]["age"]), list(found[b"grey"]["age"])) == ([1], [])


def test_tfds_has_no_negative_labels(source, tmp_path):
    with pytest.raises(DatasetError, match=r"rgb\.JPEG has -1"):
        write_images(source, tmp_path / "o", preset="tfds", labels=lambda p: -(p.stem == "rgb"))
