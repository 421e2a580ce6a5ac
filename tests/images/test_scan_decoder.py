"""The core's JPEG decoder against libjpeg-turbo: the same pixels, and the same outcomes."""

import random
import re

import numpy as np
import pytest
from jpeg_support import SAMPLINGS, busy, by_libjpeg, frame_at, generated, sampled
from pictures import draw, encoded
from record_support import run_python

from fasttfr._native import decode_scan, pixel_kernels, probe, scan_is_whole
from fasttfr._pixels import decode as decoding
from fasttfr._pixels.transform import Crop, Transform
from fasttfr._skips import UnusableImage


def by_core(data, channels=3, crop=None, checks_all=True):
    found = probe(data)
    crop = crop or Crop(0, 0, found.height, found.width)
    transform = Transform((found.height, found.width), crop, crop[2:], 1, crop[2:])
    return decode_scan(found, transform, channels, checks_all)


def by_core_if_sound(data):
    return probe(data).sound and by_core(data) is not None


def assert_decodes_as_libjpeg(data, chance):
    assert scan_is_whole(probe(data))
    for channels in (1, 3, 4):
        whole = by_libjpeg(data, channels)
        assert np.array_equal(by_core(data, channels), whole)
        (top, bottom), (left, right) = (
            sorted(chance.sample(range(side + 1), 2)) for side in whole.shape[:2]
        )
        crop = Crop(top, left, bottom - top, right - left)
        pixels = by_core(data, channels, crop, checks_all=chance.random() < 0.5)
        assert np.array_equal(pixels, whole[top:bottom, left:right])


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_generated_jpegs_and_their_crops(sampling):
    chance = random.Random(0)
    for data in generated(sampling, 300):
        assert_decodes_as_libjpeg(data, chance)


def test_real_jpegs_and_their_crops(shared):
    files = {path: path.read_bytes() for path in sorted(shared.rglob("*.jp*g"))}
    taken = {path: data for path, data in files.items() if by_core_if_sound(data)}
    assert taken.keys() >= {*shared.glob("photos/*/*.jpg")} and len(taken) > 220
    for data in taken.values():
        assert_decodes_as_libjpeg(data, random.Random(0))


def test_every_kernel_set_can_be_forced_and_gives_the_same_bytes(tmp_path):
    code = """
        from jpeg_support import SAMPLINGS, generated
        from fasttfr._native import crc32c, pixels_backend
        from fasttfr._pixels.decode import DecodeOptions, decode
        files = [data for sampling in SAMPLINGS for data in generated(sampling, 50)]
        options = [DecodeOptions(), DecodeOptions(4, (41, 35), "crop")]
        pictures = [decode(data, each).pixels for data in files for each in options]
        print(pixels_backend(), crc32c(b"".join(pictures)))
    """
    names = pixel_kernels()
    answers = [run_python(code, tmp_path, FASTTFR_PIXELS=name).stdout.split() for name in names]
    assert answers == [[name, answers[0][1]] for name in names] and names[-1] == "portable"
    with pytest.raises(AssertionError, match=r"FASTTFR_PIXELS=mmx names no kernel.*portable"):
        run_python("import fasttfr._native", tmp_path, FASTTFR_PIXELS="mmx")


def outcome(function, *arguments):
    try:
        picture = function(*arguments)
    except UnusableImage as problem:
        return problem.skip
    return picture and picture.pixels.tobytes()


def outcomes(data):
    options = [decoding.DecodeOptions(1), decoding.DecodeOptions(3, strict=True)]
    checked = outcome(decoding.check, data, options[0], probe(data))
    return [checked, *(outcome(decoding.decode, data, each) for each in options)]


def outcomes_without_the_decoder(files, monkeypatch):
    monkeypatch.setattr(decoding, "decode_scan", lambda *arguments: None)
    return list(map(outcomes, files))


def damaged(data, chance):
    at = chance.randrange(2, len(data) - 2)
    bit = bytes([data[at] ^ 1 << chance.randrange(8)])
    middle = chance.choice([bit, bit, bit, b"", chance.randbytes(2), b"\xff\xd3"])
    return data[:at] + middle + data[at + 1 :]


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_damaged_file_ends_as_it_would_with_libjpeg_decoding(sampling, monkeypatch):
    chance = random.Random(1)
    files = [damaged(data, chance) for data in generated(sampling, 80) for _ in range(5)]
    files = [data for data in files if (found := probe(data)).height * found.width < 1 << 16]
    ours = list(map(outcomes, files))
    assert sum(bool(scan_is_whole(probe(data))) for data in files) > 30
    assert sum(getattr(each[0], "code", "") == "damaged_scan" for each in ours) > 30
    assert ours == outcomes_without_the_decoder(files, monkeypatch)


PLAIN = sampled(busy(1, 40, 56), "4:2:0", restart_marker_blocks=3)
BARE = PLAIN[:2] + PLAIN[20:]  # without its JFIF segment
ADOBE = b"\xff\xd8\xff\xee\0\x0eAdobe\0\x64\0\0\0\0"


def with_byte(data, at, value):
    return data[:at] + bytes([value]) + data[at + 1 :]


def with_ids(data, ids):
    for place, value in enumerate(ids):
        data = with_byte(data, frame_at(data) + 10 + 3 * place, value)
        data = with_byte(data, data.index(b"\xff\xda") + 5 + 2 * place, value)
    return data


def with_profile(*parts):
    segments = (b"\xff\xe2\0" + bytes([14 + len(part)]) + b"ICC_PROFILE\0" + part for part in parts)
    return PLAIN[:20] + b"".join(segments) + PLAIN[20:]


TAKEN = {
    "no JFIF segment": BARE,
    "Adobe's YCbCr": ADOBE + b"\1" + BARE[2:],
    "JFIF before Adobe's RGB": ADOBE + b"\0" + PLAIN[2:],
    "a profile in two parts": with_profile(b"\1\2ab", b"\2\2c"),
    "ids from 0": with_ids(BARE, b"\0\1\2"),
    "extended sequential": with_byte(PLAIN, frame_at(PLAIN) + 1, 0xC1),
    "fill bytes": PLAIN[:-2].replace(b"\xff\xd1", b"\xff\xff\xd1") + b"\xff\xff\xff\xd9",
    "bytes after the end": PLAIN + b"\xff\xd8 more",
    "no Huffman tables": re.sub(rb"(?s)\xff\xc4.*?(?=\xff[\xdd\xda])", b"", PLAIN, count=1),
    "a last restart": PLAIN[:-2] + b"\xff\xd3\xff\xd9",
}
LEFT = {
    "progressive": encoded(draw(), progressive=True),
    "CMYK": encoded(draw().convert("CMYK")),
    "Adobe's RGB": ADOBE + b"\0" + BARE[2:],
    "ids that spell RGB": with_ids(BARE, b"RGB"),
    "half a profile": with_profile(b"\1\2ab"),
    "a profile twice": with_profile(b"\1\1ab", b"\1\1ab"),
    "an empty profile": with_profile(b"\1\1"),
    "a profile from part 0": with_profile(b"\0\1ab"),
    "a later JFIF": with_byte(PLAIN, 11, 2),
    "junk between segments": PLAIN[:20] + b"junk" + PLAIN[20:],
    "a segment after the scan": PLAIN[:-2] + b"\xff\xfe\0\3!\xff\xd9",
    "padding after the scan": PLAIN[:-2] + b"\0\xff\xd9",
    "restarts out of order": PLAIN.replace(b"\xff\xd1", b"\xff\xd2"),
}


@pytest.mark.parametrize("kind", TAKEN | LEFT)
def test_which_files_the_core_decodes(kind, monkeypatch):
    if "restart" in kind and b"\xff\xdd" not in PLAIN:
        pytest.skip("this Pillow cannot write restart markers")
    data = (TAKEN | LEFT)[kind]
    assert probe(data).sound
    assert (by_core(data) is not None) == (kind in TAKEN)
    assert scan_is_whole(probe(data)) is (kind != "restarts out of order")
    assert [outcomes(data)] == outcomes_without_the_decoder([data], monkeypatch)


def test_a_crop_reads_on_to_the_end_only_if_it_is_asked_to():
    whole = sampled(busy(1, 64, 64), "4:4:4")
    cut, top = whole[:-40] + b"\xff\xd9", Crop(0, 0, 16, 64)
    assert by_core(cut, crop=top, checks_all=True) is None
    assert np.array_equal(by_core(cut, crop=top, checks_all=False), by_libjpeg(whole)[:16])
