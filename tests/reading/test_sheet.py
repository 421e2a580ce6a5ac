"""Contact sheets, and a Report in a notebook."""

import base64
import re
import shutil

import numpy as np
import pytest
from pictures import collection, draw, encoded, jpeg
from PIL import Image
from reading_support import cell, opened, pixels, records

import fasttfr
from fasttfr._loader import lettering


def caption(**features):
    source = records([{"image": jpeg(), **features}])
    return cell(fasttfr.contact_sheet(source, size=(24, 128)), 0, size=(24, 128))[1].tobytes()


def test_pictures_fill_the_rows_in_order():
    source = records({"image": encoded(draw(seed), "PNG")} for seed in range(7))
    sheet = fasttfr.contact_sheet(source, rows=2, columns=3, size=(24, 32))
    assert (sheet.mode, sheet.size) == ("RGB", (120, 100))
    assert np.array_equal([cell(sheet, n, 3)[0] for n in range(6)], [pixels(n) for n in range(6)])


def test_a_sheet_is_no_larger_than_its_pictures_need():
    assert fasttfr.contact_sheet(records([{"image": jpeg()}] * 2), size=32).size == (82, 61)


def test_the_aspect_is_kept_and_transparency_is_white():
    picture = Image.new("RGBA", (32, 16), "red")
    picture.paste((0, 0, 0, 0), (0, 0, 16, 16))
    sheet = fasttfr.contact_sheet(records([{"image": encoded(picture, "PNG")}]), size=32)
    expected = np.full((32, 32, 3), 238)
    expected[8:24, :16] = 255
    expected[8:24, 16:] = (255, 0, 0)
    assert np.array_equal(cell(sheet, 0, size=(32, 32))[0], expected)


def test_a_seed_fixes_the_sample():
    source = records({"image": jpeg(seed)} for seed in range(20))
    sheets = [fasttfr.contact_sheet(source, size=8, shuffle=True, seed=seed) for seed in (1, 1, 2)]
    assert sheets[0] == sheets[1] != sheets[2]


def test_captions_prefer_the_class_then_the_label_then_the_file_name():
    assert caption(label=7, class_name="cat", filename="a") == caption(filename="cat") != caption()
    assert caption(label=7, class_name="", filename="a") == caption(filename="7")
    assert caption(label=0.5) == caption(filename="0.5")
    assert caption(labels=[1, 4]) == caption(filename="1, 4")
    assert caption(label="a\nb") == caption(label="a\\nb")


def test_long_names_that_differ_at_either_end_look_different():
    names = [f"{start} {'very ' * 60}long {end}" for start, end in ("ax", "bx", "ay")]
    assert len({caption(label=name) for name in names}) == 3


def test_a_long_caption_stays_under_its_picture():
    sheet = np.asarray(fasttfr.contact_sheet(records([{"image": jpeg(), "label": "W" * 99}])))
    assert (sheet[:, :5] == 255).all() and (sheet[:, -5:] == 255).all()
    assert (sheet[134:] != 255).any()


def test_letters_without_a_font_are_escaped_with_a_warning(monkeypatch):
    monkeypatch.setattr(lettering, "_SYSTEM_FONTS", ())
    with pytest.warns(UserWarning, match="no font for '猫'.*install Noto Sans CJK"):
        assert caption(label="猫") == caption(label="\\u732b")


def test_no_records():
    with pytest.raises(fasttfr.DatasetError, match=r"^data\.tfrecord has no records"):
        fasttfr.contact_sheet(records([]))


@pytest.mark.posix
def test_a_report_shows_its_escaped_summary_and_a_sheet():
    report = fasttfr.write_images(collection("photos", classes=["<script>", "a&b"]), "<out>")
    page = report._repr_html_()
    assert "&lt;script&gt; 4, a&amp;b 4" in page and "&lt;out&gt;" in page
    assert re.findall(r"<(\w+)", page) == ["pre", "img"]
    picture = opened(base64.b64decode(re.search('base64,([^"]*)', page)[1]))
    assert np.array_equal(picture, fasttfr.contact_sheet("<out>", rows=2))


def test_a_report_of_several_splits_of_bare_pixels_has_a_sheet():
    keys = {"image/height": None, "image/width": None}
    options = {"split": {"train": 0.5, "test": 0.5}, "encoding": "raw", "keys": keys}
    assert "<img" in fasttfr.write_images(collection("photos"), "out", **options)._repr_html_()


@pytest.mark.posix
def test_a_report_without_shards_still_shows():
    photos = collection("photos")
    assert "<img" not in fasttfr.write_images(photos, "out", dry_run=True)._repr_html_()
    report = fasttfr.write_images(photos, "<out>")
    shutil.rmtree("<out>")
    page = report._repr_html_()
    assert "No pictures" in page and re.findall(r"<(\w+)", page) == ["pre", "pre"]
