"""Restoring pictures as files."""

import os
from pathlib import Path

import numpy as np
import pytest
from pictures import collection, draw, encoded, jpeg, save_files
from reading_support import files_in, opened, pixels, records

import fasttfr


def extracted(rows, **options):
    paths = fasttfr.extract_images(records(rows), "x", **options)
    return [path.relative_to("x").as_posix() for path in paths]


def test_real_photographs_come_back_byte_for_byte(shared):
    fasttfr.write_images(shared / "photos", "out", shards=3)
    assert len(fasttfr.extract_images("out", "x")) == 160
    originals = files_in(shared / "photos")
    assert files_in("x") == {name: data for name, data in originals.items() if "/" in name}


@pytest.mark.parametrize("labels", ["folder", None])
@pytest.mark.posix
def test_odd_names_come_back(labels):
    names = ["猫/小 [1].JPG", "a b/c.d.jpeg", os.fsdecode(b"a b/caf\xe9.jpg")]
    files = {name: jpeg(seed) for seed, name in enumerate(names)}
    files["猫/x.png"] = encoded(draw(), "PNG")
    fasttfr.write_images(save_files("photos", files), "out", labels=labels)
    fasttfr.extract_images("out", "x")
    assert files_in("x") == files


def test_raw_pixels_become_png():
    row = {"image": pixels().tobytes(), "height": 24, "width": 32, "filename": "a.jpg"}
    assert extracted([row]) == ["a.png"]
    assert np.array_equal(opened("x/a.png"), pixels())


@pytest.mark.parametrize(
    ("stored", "data", "name"),
    [
        ("../x.jpg", jpeg(), "x.jpg"),
        ("/etc/../x.jpg", jpeg(), "etc/x.jpg"),
        ("..\\..\\x.jpg", jpeg(), "x.jpg"),
        ("..", jpeg(), "000000.jpg"),
        ("", jpeg(), "000000.jpg"),
        (".git/.profile", jpeg(), "_.git/_.profile.jpg"),
        ("a\nb\x1b.jpg", jpeg(), "a_b_.jpg"),
        ("run.sh", jpeg(), "run.sh.jpg"),
        ("猫" * 300 + ".jpg", jpeg(), "猫" * 76 + ".jpg"),
        ("a/" * 900 + "x.jpg", jpeg(), "a/" * 8 + "x.jpg"),
        ("x.jpg", encoded(draw(), "PNG"), "x.png"),
        ("x", encoded(draw(), "GIF"), "x.gif"),
    ],
    ids=range(12),
)
def test_stored_names_stay_inside_and_fit_the_content(stored, data, name):
    assert extracted([{"image": data, "filename": stored}]) == [name]
    assert set(files_in(".")) == {"data.tfrecord", f"x/{name}"}


def test_class_names_stay_inside_and_apart():
    classes = ["../up", "a/b", "a_b", "a\\b", "c" * 300 + "1", "c" * 300 + "2", "a/b", "a\0"]
    names = extracted({"image": jpeg(), "class": name} for name in classes)
    folders = ["_.._up", "a_b", "a_b-1", "a_b-2", "c" * 230, "c" * 230 + "-1", "a_b", "a_"]
    assert [os.path.dirname(name) for name in names] == folders


def test_equal_names_never_overwrite_and_a_second_call_adds_nothing():
    save_files("x", {"a.jpg": b"mine"})
    names = ["a.jpg", "a.jpg", "a-1.jpg", "a.jpg"]
    rows = [{"image": jpeg(n // 2), "filename": name} for n, name in enumerate(names)]
    expected = ["a-1.jpg", "a-2.jpg", "a-1-1.jpg", "a-3.jpg"]
    assert extracted(rows) == extracted(rows) == expected
    assert files_in("x") == {"a.jpg": b"mine"} | {n: jpeg(i // 2) for i, n in enumerate(expected)}


@pytest.mark.posix
def test_links_in_the_folder_are_not_followed():
    os.mkdir("x")
    os.mkdir("outside")
    os.symlink("../outside", "x/cat")
    os.symlink("../outside/a.jpg", "x/a.jpg")
    rows = [{"image": jpeg(), "filename": name} for name in ("cat/a.jpg", "a.jpg")]
    assert extracted(rows) == ["cat-1/a.jpg", "a-1.jpg"]
    assert os.listdir("outside") == []


def test_a_damaged_picture_is_restored_as_it_is():
    assert extracted([{"image": jpeg()[:-50]}, {"image": b"junk"}]) == ["000000.jpg", "000001.bin"]
    assert Path("x/000000.jpg").read_bytes() == jpeg()[:-50]


def test_limit():
    fasttfr.write_images(collection("photos"), "out", shuffle=False)
    assert fasttfr.extract_images(b"out", b"x", limit=2) == [Path(f"x/cat/{n}.jpg") for n in (0, 1)]
    assert len(files_in("x")) == 2


def test_a_failure_to_recognise_creates_nothing():
    with pytest.raises(fasttfr.DatasetError):
        extracted([{"age": 3}])
    assert not os.path.exists("x")


def test_a_file_is_no_folder():
    with pytest.raises(NotADirectoryError, match="choose another output"):
        fasttfr.extract_images(records([{"image": jpeg()}]), "data.tfrecord")
