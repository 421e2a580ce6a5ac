"""The summary, the sheet, the notebook's view and the command."""

import base64
import re
from pathlib import Path

import numpy as np
import pytest
from audit_support import copy, original, written
from PIL import Image, ImageDraw
from reading_support import as_json, command, difference, failure, opened, records

import fasttfr


@pytest.fixture
def leaky():
    train = {"cat/a.jpg": original(0), "cat/b.jpg": original(1), "cat/c.jpg": copy(1)}
    return written(
        train=train | {"dog/d.jpg": original(2)}, test={"dog/x.jpg": copy(0, "mirrored")}
    )


@pytest.fixture
def lettered(monkeypatch):
    """The texts that are drawn."""
    texts, draw = [], ImageDraw.ImageDraw.text

    def text(pen, place, words, *more):
        texts.append(words)
        draw(pen, place, words, *more)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", text)
    return texts


def test_the_summary_starts_with_leaks_and_ends_with_the_call(leaky):
    lines = str(fasttfr.audit(leaky)).splitlines()
    assert lines[0] == "1 leak between splits (1 of the 1 pictures in test):"
    assert set(lines[1].strip().split(" = ")) == {"train cat/a.jpg (cat)", "test dog/x.jpg (dog)"}
    assert lines[-1].startswith("  fasttfr.rewrite(['out'], 'clean', split={")


def test_the_summary_of_a_clean_dataset():
    found = fasttfr.audit(written(train={"a.jpg": original(0)}, test={"b.jpg": original(1)}))
    assert str(found).startswith("No leaks.\nNo copies.\n2 pictures")
    assert "rewrite" not in str(found) and "<img" not in found._repr_html_()
    assert str(fasttfr.audit("out", split="test")).startswith("One split, so no leaks to look for.")
    assert command("audit", "out", "--sheet", "none.png").status == 0
    assert opened("none.png").any()


def test_the_summary_and_the_sheet_stay_small():
    for split in ("train", "test"):
        rows = ({"image": original(n % 30), "label": n, "filename": "n" * 5000} for n in range(300))
        records(rows, f"data/{split}.tfrecord")
    status, out, _ = command("audit", "data", "--sheet", "pairs.png")
    assert status == 1 and len(out.splitlines()) < 20 and len(out) < 3000
    assert "train" in out.splitlines()[1] and "test" in out.splitlines()[1]
    assert opened("pairs.png").shape[0] < 5200


def test_the_sheet_shows_groups_side_by_side_with_leaks_first(leaky, lettered):
    assert command("audit", leaky, "--sheet", "pairs.png").status == 1
    assert lettered[:2] == ["2 of 2 groups of copies", "Leak, Conflict"]
    assert set(lettered[2:8]) == {"train", "cat", "cat/a.jpg", "test", "dog", "dog/x.jpg"}
    sheet, expected = opened("pairs.png"), Image.fromarray(opened(original(0)))
    expected = np.asarray(expected.resize((128, 96)))
    cells = {lettered[2 + 3 * n]: sheet[58:154, 6 + 134 * n :][:, :128] for n in range(2)}
    assert difference(cells["train"], expected) < 5
    assert difference(cells["test"], expected[:, ::-1]) < 8


def test_a_notebook_shows_the_summary_and_the_sheet(leaky):
    page = fasttfr.audit(leaky)._repr_html_()
    command("audit", leaky, "--sheet", "pairs.png")
    assert "1 leak between splits" in page
    assert base64.b64decode(re.search('base64,(.*)"', page)[1]) == Path("pairs.png").read_bytes()


def test_a_sheet_never_shows_other_pictures_than_were_audited():
    found = fasttfr.audit(records([{"image": original(0)}] * 2))
    records([{"image": original(1)}] * 2)
    assert re.search("No pictures: .* has changed since the audit", found._repr_html_())


def test_names_stay_text(lettered):
    row = {"filename": b"\x1b[2J<script>\n\xff{0}", "label": "<b>\r\x07"}
    source = records({"image": data, **row} for data in (original(0), copy(0), b"junk"))
    found = fasttfr.audit(source)
    assert found.damaged[0].filename == "\x1b[2J<script>\n\udcff{0}"
    for text in (str(found), command("audit", source).out, str(found.damaged[0])):
        assert r"\x1b[2J<script>\n\xff{0} (<b>\r\x07)" in text
        assert text.replace("\n", "").isprintable()
    assert set(re.findall(r"<(\w+)", found._repr_html_())) == {"pre", "img"}
    assert r"<b>\r\x07" in lettered and all(map(str.isprintable, lettered))
    assert as_json("audit", source)["damaged"][0]["filename"] == found.damaged[0].filename


def test_json_has_every_field(leaky):
    data = as_json("audit", leaky, status=1)
    fields = "duplicates leaks conflicts groups damaged blank mean std classes sizes"
    assert list(data) == fields.split()
    assert {"split": "test", "index": 0, "filename": "dog/x.jpg", "label": "dog"} in data["leaks"][
        0
    ]
    assert data["groups"]["dog/x.jpg"] == "cat/a.jpg"


def test_copies_within_a_split_are_no_failure(leaky):
    assert command("audit", leaky, "--split", "train").status == 0


def test_a_sheet_cannot_replace_a_shard_by_mistake(leaky):
    assert "must end in .png" in failure(2, "audit", "--sheet", *sorted(Path(leaky).glob("t*")))
