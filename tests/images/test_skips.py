"""How bad files are reported, and how many are too many."""

import csv

import pytest
from image_support import names, photos, write_leniently
from pictures import save_files

from fasttfr import ImageError, write_images


def folder(root, good, bad):
    photos(root, *(f"good{n}.jpg" for n in range(good)))
    return save_files(root, {f"={n}.jpg": b"" for n in range(bad)})


def test_skips_cost_only_themselves_and_are_listed(tmp_path):
    source = folder(tmp_path / "in", 9, 2)
    with pytest.warns(UserWarning, match="skipped 2 images.*train.skipped.csv") as caught:
        report = write_images(source, tmp_path / "out", shards=2)
    assert len(caught) == 1
    assert sorted(names(report)) == [f"good{n}.jpg" for n in range(9)]
    assert [each.path for each in report.skipped] == [str(source / f"={n}.jpg") for n in (0, 1)]
    assert "skipped: 2" in str(report)
    text = (tmp_path / "out/_fasttfr/train.skipped.csv").read_text("utf-8-sig")
    header, *lines = csv.reader(text.splitlines())
    assert header == ["path", "reason"]
    assert sorted(lines) == [[f"'={n}.jpg", report.skipped[n].reason] for n in (0, 1)]


def test_raise_names_the_file_and_publishes_nothing(tmp_path):
    with pytest.raises(ImageError, match=r"=0\.jpg: file is empty"):
        write_images(folder(tmp_path / "in", 3, 1), tmp_path / "out", on_error="raise")
    assert not list(tmp_path.glob("out/train-*"))


@pytest.mark.parametrize(
    ("limit", "total", "most"),
    [(None, 3, 2), (None, 20, 10), (None, 120, 12), (0, 5, 0), (1, 5, 1), (0.29, 100, 29)],
)
def test_the_limit_is_exact(tmp_path, limit, total, most):
    source = folder(tmp_path / "a", total - most, most)
    assert len(write_leniently(source, tmp_path / "out-a", max_skipped=limit).skipped) == most
    source = folder(tmp_path / "b", total - most - 1, most + 1)
    with pytest.raises(
        ImageError, match="check the source" if most + 1 == total else "max_skipped"
    ):
        write_images(source, tmp_path / "out-b", max_skipped=limit)
