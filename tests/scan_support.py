"""Seeded JPEGs for the check of scans, sound and damaged, and libjpeg-turbo's verdicts on them.

To see how much damage the check finds in your own JPEGs: python tests/scan_support.py FOLDER
"""

import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from jpeg_support import SAMPLINGS, busy, sampled
from pictures import encoded
from PIL import Image

from fasttfr._native import probe, scan_is_whole

END = b"\xff\xd9"
_COMPLAINT = re.compile(r"premature end|bad Huffman|instead of RST")


def with_margin(seed, height, width):
    """Under tables made for it, the plain lower part is a run of zero bytes."""
    page = Image.new("RGB", (width, height), "white")
    page.paste(busy(seed, 1 + height // 4, width))
    return page


def tiled(seed, height, width):
    """Its data repeats exactly, so lanes may never fall into step."""
    tile = np.asarray(busy(seed, 16, 16))
    return Image.fromarray(np.tile(tile, (height // 16 + 1, width // 16 + 1, 1))[:height, :width])


def varied(count, largest=260, **fixed):
    """Of every sampling and quality, CMYK too, with each kind of tables and restart intervals."""
    chance = random.Random(0)
    for seed in range(count):
        make = chance.choice([busy, busy, busy, with_margin, tiled])
        picture = make(seed, *(chance.randint(1, largest) for _ in range(2)))
        options = {
            "quality": chance.choice([chance.randint(1, 100), 90, 100]),
            "optimize": chance.random() < 0.5,
            "progressive": chance.random() < 0.5,
            "restart_marker_blocks": chance.choice([0, 0, 0, 1, 5, 40, 300]),
        } | fixed
        sampling = chance.choice([*SAMPLINGS, "CMYK"])
        if sampling == "4:4:0" and options["progressive"]:
            sampling = "4:2:2"  # relabelling would change how many blocks its scans have
        try:
            if sampling == "CMYK":
                yield encoded(picture.convert("CMYK"), **options)
            else:
                yield sampled(picture, sampling, **options)
        except OSError:  # Pillow's buffer is too small for noise at the best qualities
            continue


def large():
    """Shared out in several pieces, in long intervals, and with more steps than checkpoints."""
    noisy, plain = busy(2, 900, 1100), Image.new("RGB", (6000, 6000), "grey")
    yield encoded(noisy, quality=95)
    yield encoded(noisy, quality=95, restart_marker_blocks=400)
    yield encoded(plain, subsampling="4:4:4", optimize=True)


def damages(data, chance):
    """As disks and downloads do it, from a place in the scans."""
    at = chance.randrange(data.index(b"\xff\xda") + 14, max(len(data) - 2, 16))
    head, rest = data[:at], data[at:-2]
    size = min(chance.choice([512, 4096]), len(rest))
    return {
        "a flipped bit": head + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :],
        "a few bytes lost": head + rest[chance.randint(1, 8) :] + END,
        "zeroed": head + bytes(size) + rest[size:] + END,
        "zeroed to the end": head + bytes(len(rest)) + END,
        "overwritten": head + bytes(chance.choices(range(255), k=size)) + rest[size:] + END,
        "lost": head + rest[size:] + END,
        "repeated": head + rest[:size] + rest + END,
        "cut": head + END,
    }


def complaint_of(data):
    """libjpeg's first, or an empty text."""
    simplejpeg = pytest.importorskip("simplejpeg")
    try:
        simplejpeg.decode_jpeg(data, "CMYK" if probe(data).cmyk else "GRAY")
    except ValueError as error:
        return str(error)
    return ""


def judged():
    """Files, and whether they are sound. Of the damaged ones, only those that libjpeg notices."""
    chance = random.Random(1)
    for data in [*varied(300), *large()]:
        assert not complaint_of(data)
        yield data, True
        for copy in damages(data, chance).values() if len(data) > 1000 else ():
            complaint = complaint_of(copy) if probe(copy).sound else ""
            if _COMPLAINT.search(complaint):
                yield copy, False


def share_found(pictures, places):
    """For each kind of damage. What passes may leave libjpeg nothing but padding to tell of."""
    chance, found = random.Random(0), {}
    for data in pictures:
        assert scan_is_whole(probe(data))
        for kind, copy in (each for _ in range(places) for each in damages(data, chance).items()):
            passes = probe(copy).sound and scan_is_whole(probe(copy))
            assert not passes or not _COMPLAINT.search(complaint_of(copy))
            found.setdefault(kind, []).append(not passes)
    return {kind: np.mean(each) for kind, each in found.items()}


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).rglob("*.jpg"))
    for kind, share in share_found(map(Path.read_bytes, paths), 10).items():
        print(f"{kind}: {share:.1%}")
