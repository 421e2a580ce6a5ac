"""Seeded JPEGs of every kind that the core decodes, and what libjpeg-turbo makes of them."""

import io

import numpy as np
from pictures import draw, encoded
from PIL import Image

SAMPLINGS = ["grey", "grey 2x2", "4:4:4", "4:2:2", "4:2:0", "4:4:0"]
_LUMA_SAMPLING_AT = 11  # in a frame header, from its marker


def busy(seed, height, width):
    """Smooth, noisy or of saturated specks, so that short, long and rare codes all occur."""
    chance = np.random.default_rng(seed)
    if seed % 4 == 3:
        return Image.fromarray(chance.integers(0, 2, (height, width, 3), np.uint8) * 255)
    noise = chance.normal(0, (0, 6, 60)[seed % 4], (height, width, 3))
    return Image.fromarray((draw(seed, height, width) + noise).clip(0, 255).astype(np.uint8))


def frame_at(data):
    at = 2
    while data[at + 1] not in (0xC0, 0xC1, 0xC2):
        at += 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return at


def sampled(picture, sampling, **options):
    """Pillow writes neither 4:4:0 nor subsampled grey, so those are other files relabelled."""
    if sampling in ("4:4:4", "4:2:2", "4:2:0"):
        return encoded(picture, subsampling=sampling, **options)
    if sampling == "4:4:0":
        # The transposed picture has as many units of as many blocks.
        data = bytearray(sampled(picture.transpose(Image.Transpose.TRANSPOSE), "4:2:2", **options))
        at = frame_at(data)
        data[at + 5 : at + 9] = data[at + 7 : at + 9] + data[at + 5 : at + 7]
        data[at + _LUMA_SAMPLING_AT] = 0x12
    else:
        data = bytearray(encoded(picture.convert("L"), **options))
        data[frame_at(data) + _LUMA_SAMPLING_AT] = 0x11 if sampling == "grey" else 0x22
    return bytes(data)


def with_wide_steps(data):
    """The first quantisation table in values of two bytes, the coarsest of them past 255."""
    at = data.index(b"\xff\xdb\x00\x43\x00")
    steps = np.frombuffer(data, np.uint8, 64, at + 5).astype(">u2")
    steps[steps == 255] = 300
    return data[:at] + b"\xff\xdb\x00\x83\x10" + steps.tobytes() + data[at + 69 :]


def generated(sampling, count):
    """Sides from 1 up, each quality in turn, and all kinds of tables and restart intervals."""
    chance = np.random.default_rng(SAMPLINGS.index(sampling))
    for number in range(count):
        tiny = (number % 6 + 1, number // 6 + 1)
        height, width = tiny if number < 36 else chance.integers(1, (70, 170)).tolist()
        options = {"quality": 100 - number * 37 % 100, "optimize": bool(chance.integers(2))}
        if number % 3 == 2:
            options["restart_marker_blocks"] = int(chance.choice([1, 2, 7, 8, 30]))
        data = sampled(busy(int(chance.integers(1 << 30)), height, width), sampling, **options)
        yield with_wide_steps(data) if number % 11 == 10 else data


def by_libjpeg(data, channels=3, size=None):
    """Through Pillow. `size` is the stored one, halved up to three times."""
    image = Image.open(io.BytesIO(data))
    image.draft("L" if channels == 1 else None, size)
    return np.atleast_3d(image.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels]))
