"""The image workflows in examples/."""

from pathlib import Path

import numpy as np
import pytest
from pictures import collection
from PIL import Image
from reading_support import files_in, opened, run_example

import fasttfr


def test_animals(monkeypatch):
    lines = run_example("animals", monkeypatch)
    rows = list(fasttfr.Reader("animals.tfrecord", "auto"))
    assert len(rows) == 24
    labels = {row["image/filename"].partition(b"/")[0]: row["label"] for row in rows}
    assert labels == {b"dog": 0, b"cat": 1, b"horse": 2}
    classes = {row["image_raw"]: row["image/class/text"].decode() for row in rows}
    shown = np.hsplit(opened("animals-batch-2.png"), 4)
    names = " ".join(classes[picture.tobytes()] for picture in shown)
    assert lines[-1] == f"animals-batch-2.png: (4, 256, 256, 3) {names}"


def test_jpegs(monkeypatch):
    lines = run_example("jpegs", monkeypatch)
    rows = list(fasttfr.Reader("jpegs.tfrecord", "auto"))
    assert {row["image/filename"].decode(): row["raw_image"] for row in rows} == files_in("shapes")
    first = rows[0]
    assert opened(first["raw_image"]).shape == (first["height"], first["width"], first["mode"])
    assert "80 batches in two epochs, of shape (3, 64, 64, 3)" in lines
    with Image.open("jpegs-sheet.png") as sheet:
        assert sheet.size == (706, 876)


def test_flowers(monkeypatch):
    lines = run_example("flowers", monkeypatch)
    for row in fasttfr.Reader("flowers.tfrecord", "auto"):
        restored = Path("flowers-restored", row["image/filename"].decode()).with_suffix(".png")
        assert opened(restored).tobytes() == row["data"]
    assert len(files_in("flowers-restored")) == 40
    assert lines[-4].startswith("(16, 224, 224, 3) float32 from -0.")


def test_each_takes_a_folder_and_can_be_run_again(monkeypatch):
    folder = collection("my [photos]")
    for name in ("animals", "jpegs", "flowers") * 2:
        run_example(name, monkeypatch, folder)
        assert fasttfr.count(f"{name}.tfrecord") == 12
    assert len(files_in("flowers-restored")) == 12


def test_detection(monkeypatch):
    pytest.importorskip("pycocotools")
    run_example("detection", monkeypatch)
    for row in fasttfr.Reader("demo/detection", "auto"):
        assert len(row["image/object/mask"]) == len(row["image/object/class/label"]) >= 2
    assert opened("demo/objects.png").shape == (452, 830, 3)


def test_evaluate_detector(monkeypatch):
    last = run_example("evaluate_detector", monkeypatch)[-1]
    found, _, objects, *_ = last.split()
    assert int(found) > int(objects) / 2 > 5  # shapes that touch are taken for one
