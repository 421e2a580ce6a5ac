"""Paths as each system spells them give the shards that plain ones do."""

import os
import sys
from pathlib import Path

import pytest
from pictures import collection, jpeg, save_files, shard_bytes

import fasttfr

windows = pytest.mark.skipif(sys.platform != "win32", reason="Windows spells paths so")


@pytest.fixture
def photos(tmp_path):
    return collection(tmp_path / "data", per_class=2)


def written(source, out, **options):
    report = fasttfr.write_images(source, out, **options)
    assert fasttfr.verify(out).ok
    return [row["image/filename"][0] for row in fasttfr.Reader(report.shards)]


@windows
@pytest.mark.parametrize(
    "spelling",
    [
        r"{drive}{folder}\*\*.jpg",
        r"{drive}{folder}\**\*.jpg",
        r"{drive}{folder}/*\?.jpg",
        r"{drive}\{folder}" "\\",
        r"\\?\{drive}{folder}",
        r"{folder}",
        r".\data\cat\..\*\*.jpg",
        r"{drive}data",
        "file:///{drive}{folder}",
    ],
)
def test_drives_and_backslashes(photos, tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    drive, folder = os.path.splitdrive(photos)
    names = written(spelling.format(drive=drive, folder=folder), r"made\here")
    assert names == written(photos, "plain")
    assert b"cat/0.jpg" in names
    assert shard_bytes(tmp_path / "made/here") == shard_bytes(tmp_path / "plain")
    assert fasttfr.count(r"made\here\train-*") == 6


@windows
def test_a_list_and_a_table_with_backslashes(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [str(path.relative_to(tmp_path)) for path in sorted(photos.glob("*/*.jpg"))]
    Path("t.csv").write_text("file,kind\n" + "".join(f"{p},{p.split(os.sep)[1]}\n" for p in paths))
    assert written(paths, "listed", table=r".\t.csv", labels="kind") == written(photos, "plain")
    assert shard_bytes(tmp_path / "listed") == shard_bytes(tmp_path / "plain")


def test_names_in_any_script(tmp_path):
    names = ["猫/写真.jpg", "собака/é 😀.jpg"]
    source = save_files(tmp_path / "données 数据", dict.fromkeys(names, jpeg()))
    out = tmp_path / "出力 😀"
    assert sorted(written(source, out)) == sorted(name.encode() for name in names)
    restored = fasttfr.extract_images(out, out / "again")
    assert sorted(path.relative_to(out / "again").as_posix() for path in restored) == sorted(names)


def test_paths_longer_than_260_characters(tmp_path):
    deep = tmp_path.joinpath(*["d" * 60] * 5)
    name = f"{'c' * 200}/{'n' * 200}.jpg"
    save_files(Path(rf"\\?\{deep}") if sys.platform == "win32" else deep, {name: jpeg()})
    for seed in range(2):
        assert written(deep / "*/*.jpg", deep / "out", seed=seed, overwrite=True) == [name.encode()]
    assert fasttfr.Dataset(deep / "out")[0]["image/encoded"][0] == jpeg()
    assert len(fasttfr.extract_images(deep / "out", deep / "again")) == 1


@windows
def test_what_the_system_is_given_for_a_long_path():
    """Wine opens long paths without the prefix, so the test above cannot tell."""
    from fasttfr._system import native

    assert native("E:/a/b") == r"E:\a\b"
    assert native("E:/" + "x" * 250) == "\\\\?\\E:\\" + "x" * 250
    assert native("//host/share/" + "x" * 250) == "\\\\?\\UNC\\host\\share\\" + "x" * 250


def test_a_file_url_with_escapes(photos, tmp_path):
    spaced = photos.rename(tmp_path / "my photos é")
    assert len(written(spaced.as_uri(), (tmp_path / "my out").as_uri())) == 6
    assert (tmp_path / "my out").is_dir()
    literal = spaced.rename(tmp_path / "100%25")
    assert len(written(f"file://{literal.as_posix()}/*/*.jpg", tmp_path / "other")) == 6


def extracted(tmp_path, pairs):
    with fasttfr.Writer(tmp_path / "a.tfrecord") as writer:
        for number, (label, name) in enumerate(pairs):
            writer.write(
                {"image/encoded": jpeg(number), "image/class/text": label, "image/filename": name}
            )
    paths = fasttfr.extract_images(tmp_path / "a.tfrecord", tmp_path / "out")
    assert [path.read_bytes() for path in paths] == [jpeg(number) for number in range(len(pairs))]
    assert fasttfr.extract_images(tmp_path / "a.tfrecord", tmp_path / "out") == paths
    return [path.relative_to(tmp_path / "out").as_posix() for path in paths]


@windows
def test_extract_avoids_the_names_that_windows_reserves(tmp_path):
    cases = {
        ("con", "NUL.jpg"): "_con/_NUL.jpg",
        ("COM1.x", "aux .tar.jpg"): "_COM1.x/_aux .tar.jpg",
        ("C:", "a:stream.jpg"): "C_/a_stream.jpg",
        ("what?", 'a<b>"|*.jpg'): "what_/a_b____.jpg",
        ("etc.", "console.jpg"): "etc_/console.jpg",
        ("etc ", "x.jpg"): "etc_-1/x.jpg",
    }
    assert extracted(tmp_path, list(cases)) == list(cases.values())


def test_extract_keeps_classes_apart_that_differ_in_case(tmp_path):
    names = extracted(tmp_path, [("Cat", "a.jpg"), ("cat", "a.jpg"), ("cat", "A.jpg")])
    assert not os.path.samefile(*[(tmp_path / "out" / name).parent for name in names[:2]])
