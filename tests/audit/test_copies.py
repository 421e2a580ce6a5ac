"""What counts as a copy."""

import io
import random
import string

import numpy as np
import pytest
from audit_support import COPIES, copy, original, scene
from pictures import encoded, jpeg
from PIL import Image, ImageDraw
from reading_support import records

import fasttfr
from fasttfr._audit import matching
from fasttfr._audit.fingerprints import LENGTH
from fasttfr._dataset.disjoint_sets import DisjointSets


def groups_among(files):
    found = fasttfr.audit(records({"image": data} for data in files))
    return [[member.index for member in group] for group in found.duplicates]


@pytest.fixture(params=["generated", "real"])
def originals(request):
    if request.param == "generated":
        return [original(seed) for seed in range(100)]
    return [
        path.read_bytes() for path in sorted(request.getfixturevalue("shared").glob("photos/*/*"))
    ]


@pytest.mark.parametrize("kind", COPIES)
def test_copies_are_found_and_nothing_else(originals, kind):
    copies = [COPIES[kind](Image.open(io.BytesIO(data))) for data in originals]
    groups = groups_among(originals + copies)
    assert all(group == [group[0], group[0] + len(originals)] for group in groups)
    assert len(groups) >= 0.97 * len(originals)


def test_smooth_and_symmetric_pictures_have_copies_too():
    halves = [np.asarray(scene(seed)) for seed in range(20)]
    images = [Image.fromarray(np.hstack([half, half[:, ::-1]])) for half in halves]
    images += [Image.open(io.BytesIO(jpeg(seed, 96, 96))) for seed in range(20)]
    files = [encoded(image, quality=quality) for image in images for quality in (95, 60)]
    assert groups_among(files) == [[number, number + 1] for number in range(0, 80, 2)]


def test_pages_of_text_in_one_layout_differ():
    def page(seed):
        chance, image = random.Random(seed), Image.new("RGB", (200, 260), "white")
        for top in range(20, 240, 14):
            text = "".join(chance.choices(string.ascii_lowercase + " " * 5, k=30))
            ImageDraw.Draw(image).text((20, top), text, "black")
        return image

    assert groups_among([*(encoded(page(n)) for n in range(20)), encoded(page(3), "PNG")]) == [
        [3, 20]
    ]


def test_one_shape_in_other_colours_is_no_copy():
    def disc(colour, quality=90):
        image = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(image).ellipse((10, 15, 50, 55), colour)
        return encoded(image, quality=quality)

    assert groups_among([disc("red"), disc("blue"), disc("green"), disc("blue", 60)]) == [[1, 3]]


def test_crops_and_turns_are_not_found_as_the_manual_says():
    others = [scene(0).crop((10, 10, 86, 62)), scene(0).rotate(90), scene(0).rotate(180)]
    assert groups_among([original(0), *map(encoded, others)]) == []


def test_all_copies_of_a_picture_are_one_group():
    files = [original(1), *(copy(0, kind) for kind in COPIES), *[original(0)] * 300]
    assert groups_among(files) == [list(range(1, len(files)))]


def test_blank_pictures_are_listed_and_not_matched():
    noise = np.random.default_rng(0).integers(0, 6, (200, 200, 3), np.uint8)
    blank = [Image.new("RGB", (50, 40), colour) for colour in ("white", "white", "teal")]
    files = [original(0), *map(encoded, [*blank, Image.fromarray(noise)])]
    found = fasttfr.audit(records({"image": data} for data in files))
    assert ([each.index for each in found.blank], found.duplicates) == ([1, 2, 3, 4], [])
    assert "4 blank pictures" in str(found)


def test_dim_pictures_of_16_bits_are_not_blank():
    levels = [np.asarray(scene(seed).convert("L"), np.uint16) * 2 for seed in (0, 1, 0)]
    levels[2] = levels[2][:, ::-1]
    assert groups_among(encoded(Image.fromarray(each), "PNG") for each in levels) == [[0, 2]]


def joined(fingerprints):
    partition = DisjointSets(len(fingerprints))
    matching.join_copies(partition, fingerprints, np.arange(len(fingerprints)))
    return partition


def strangers_and_copies(strangers, copies, noise):
    """`copies` has the row of each copy's original."""
    chance = np.random.default_rng(0)
    terms = chance.normal(0, 30, (strangers, LENGTH))
    terms = np.vstack([terms, terms[copies] + chance.normal(0, noise, (len(copies), LENGTH))])
    terms[:, 256:] = 0
    return terms.clip(-127, 127).astype(np.int8)


@pytest.mark.parametrize("counts_bits", [True, False])
def test_the_search_finds_faint_copies_in_a_crowd(monkeypatch, counts_bits):
    if not counts_bits:
        monkeypatch.delattr(np, "bitwise_count", raising=False)
    leaders = joined(strangers_and_copies(5000, np.arange(500), noise=8)).leaders
    assert leaders.tolist() == [*range(5000), *range(500)]


def test_thousands_of_copies_take_few_comparisons(monkeypatch):
    compared, are_near = [], matching._are_near
    monkeypatch.setattr(
        matching, "_are_near", lambda a, b: compared.append(len(a)) or are_near(a, b)
    )
    [group] = joined(strangers_and_copies(10, np.zeros(5000, int), noise=2)).groups()
    assert len(group) == 5001
    assert sum(compared) < 200 * 5000  # of 12 million pairs
