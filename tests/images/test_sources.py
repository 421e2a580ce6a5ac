"""Globs, folders and lists."""

import os
import shutil

import pytest
from image_support import names, photos, reasons, write_leniently

from fasttfr import DatasetError, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TREE = ["a.jpg", "b.JPG", "cat/1.jpg", "cat/deep/2.jpg", "dog/3.jpeg"]
JUNK = [".a.jpg", ".git/a.jpg", "__MACOSX/a.jpg", "cat/._1.jpg", "cat/Thumbs.db"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(source):
    return names(write_images(source, "out", labels=None, shuffle=False, overwrite=True))


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("in", TREE),
        (b"in/", TREE),
        ("in/**", TREE),
        ("in/**/**/*", TREE),
        ("in/*/*", ["cat/1.jpg", "dog/3.jpeg"]),
        ("in/cat/**/?.jpg", ["1.jpg", "deep/2.jpg"]),
        ("in/[c]at/*.jpg", ["cat/1.jpg"]),
        ("in/.*.jpg", [".a.jpg"]),
        ("in/a.jpg", ["a.jpg"]),
        (["in/dog/3.jpeg", b"in/.a.jpg", "./in/a.jpg"], ["dog/3.jpeg", ".a.jpg", "a.jpg"]),
        ({f"in/{name}" for name in TREE}, TREE),
    ],
)
def test_what_a_source_names(source, wanted):
    photos("in", *TREE, *JUNK)
    assert found(source) == wanted


def test_a_generator_of_paths_keeps_its_order(tmp_path):
    root = photos(tmp_path / "in", *TREE)
    assert found(root / name for name in reversed(TREE)) == TREE[::-1]


@pytest.mark.parametrize("source", ["[2020] *", "[2020] */*.jpg"])
@pytest.mark.posix
def test_odd_names_work(source):
    odd = [" a b.jpg", "[1].jpg", "line\nbreak.jpg", "猫.jpg", os.fsdecode(b"\xff.jpg")]
    photos("[2020] *", *odd)
    assert found(source) == odd


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("in/*.png", r"/in/\*\.png'; check the pattern"),
        ("in/*.{jpg,png}", "pass the folder 'in'"),
        ("in/ca*", "matches only folders"),
        ("gone/*.jpg", "there is no folder '.+/gone'"),
        ("gone", "no folder or file '.+/gone'"),
        ("in/notes", "no image under"),
        ([], "empty"),
    ],
)
def test_no_match_says_why_and_creates_nothing(source, message):
    photos("in", *TREE, "notes/a.txt")
    with pytest.raises(FileNotFoundError, match=message):
        found(source)
    assert os.listdir() == ["in"]


def test_a_list_of_pairs_is_told_how_to_give_labels():
    with pytest.raises(TypeError, match=r"tuple.*labels="):
        found([("a.jpg", "cat")])


JPEGS = ["IMG_1.JPG", "IMG_2.jpeg", "IMG_3.JPE", "img_4.jfif", "x.jpg"]


@pytest.mark.parametrize("root", ["in", "in.zip", "*.zip", "memory://spellings"])
@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("*.jpg", JPEGS),
        ("*.JPEG", JPEGS),
        ("IMG_*.jpg", JPEGS[:3]),
        ("IMG_?.jfif", JPEGS[:3]),
        ("*.tif", ["y.TIFF"]),
        ("**/*.png", ["z.PNG"]),
        ("*.[j]pg", ["x.jpg"]),
    ],
)
def test_an_extension_in_a_pattern_stands_for_its_format(root, pattern, wanted):
    folder = photos("in", *JPEGS, "y.TIFF", "deep/z.PNG", "x.jpg.txt")
    shutil.make_archive("in", "zip", folder)
    if "://" in root:
        store = pytest.importorskip("fsspec").filesystem("memory")
        for path in folder.rglob("*.*"):
            store.pipe_file(f"{root}/{path.relative_to(folder).as_posix()}", path.read_bytes())
    assert [os.path.basename(name) for name in found(f"{root}/{pattern}")] == wanted


@pytest.mark.posix
def test_links_are_followed_and_loops_end():
    photos(".", "in/a.jpg", "far/b.jpg")
    for link, target in {"c.jpg": "a.jpg", "near": "../far", "near/back": "../in"}.items():
        os.symlink(target, f"in/{link}")
    assert found("in") == ["a.jpg", "c.jpg", "near/b.jpg"]


@pytest.mark.parametrize("source", ["in", "in/*/*.jpg", "in.tar"])
@pytest.mark.posix
def test_a_link_that_would_give_a_folder_twice_is_refused(source):
    photos("in", "cat/a.jpg", "dog/b.jpg")
    os.symlink("cat", "in/kitten")
    shutil.make_archive("in", "tar", "in")
    with pytest.raises(DatasetError, match=r"cat and .*kitten are one folder"):
        found(source)
    assert not os.path.exists("out")
    assert found(["in/kitten/a.jpg", "in/dog/b.jpg"]) == ["kitten/a.jpg", "dog/b.jpg"]


@pytest.mark.parametrize("options", [{}, {"resize": 8}], ids=str)
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.posix
def test_pipes_and_dead_links_are_skipped(listed, options):
    root = photos("in", "a.jpg")
    os.mkfifo("in/pipe.jpg")
    os.symlink("nowhere", "in/dead.jpg")
    os.symlink("loop.jpg", "in/loop.jpg")
    report = write_leniently(list(root.iterdir()) if listed else root, "out", **options)
    assert names(report) == ["a.jpg"]
    assert "missing" in reasons(report)["dead.jpg"]
    assert "loop" in reasons(report)["loop.jpg"]


@pytest.mark.parametrize("out", ["in", "in/out", "in/all.tfrecord"])
def test_a_wide_pattern_leaves_out_its_own_output(out):
    photos("in", "a.jpg")
    reports = [write_images("in/**", out) for _ in range(2)]
    assert (reports[1].resumed, names(reports[1])) == (1, ["a.jpg"])
