"""Writes the fuzzers' first inputs: python tests/fuzz_seeds.py FOLDER"""

import io
import random
import struct
import sys

from archive_support import KINDS, deflate_streams, link, tar_of, zip_of
from jpeg_support import SAMPLINGS, generated, sampled
from pictures import draw, encoded, save_files
from PIL import Image
from png_support import PNG_KINDS, random_png
from scan_support import varied

import fasttfr

ROWS = [
    {},
    {"name": "李雷", "age": 20, "height": 1.83, "likes": ["a", "", "b"], "none": None},
    {"name": b"\xff", "age": [-1, 0, 2**40], "ключ": [0.5] * 40},
    {f"key-{number}": number for number in range(20)},
    {"name": b"x" * 2500},
]
UNUSUAL_EXAMPLES = [
    b"\n\x0d\n\x0b\n\x01a\x12\x06\x1a\x04\x08\x01\x08\x02",  # integers that are not packed
    b"\n\x0e\n\x0c\x12\x07\x12\x05\x0d\0\0\x80?\n\x01a",  # a float, and then its key
    b"\x1b\x08\x01\x1c\n\0",  # an unknown group
]


def record_file(rows):
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        for row in rows:
            writer.write(fasttfr.encode_example(row))
    return file.getvalue()


def sequence_example():
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        writer.write_sequence(ROWS[1], {"frames": [[0.1, 0.2], []], "words": [["a"], ["b", "c"]]})
    return next(iter(fasttfr.Reader(io.BytesIO(file.getvalue())).records()))


def pictures(format, modes, variants):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = draw(0, 9, 17)
    return [
        encoded(picture.convert(mode), format, **options)
        for mode in modes
        for options in [{}, {"exif": exif}, *variants]
    ]


def scans():
    """Each ends in bytes that choose its options. The flat ones are large enough to be halved."""
    small = [data for each in SAMPLINGS for data in generated(each, 70) if len(data) < 2000]
    flat = [sampled(Image.new("RGB", (530, 520), "red"), each, optimize=True) for each in SAMPLINGS]
    return [data + random.Random(number).randbytes(48) for number, data in enumerate(small + flat)]


def unfiltered_pngs():
    """The rows follow the file as they are, and then come the bytes that choose the options."""
    pngs = [random_png(seed, *kind, height=5, width=7) for seed, kind in enumerate(PNG_KINDS)]
    return [
        png.file() + png.rows + struct.pack("<H", len(png.rows)) + bytes([n, 9 * n % 256])
        for n, png in enumerate(pngs)
    ]


def archives():
    files = {"a/1.jpg": b"one", "./长/" + "x" * 120 + "/2.jpg": bytes(600), "b/../3": b"3"}
    links = {"hard": link("a/1.jpg", hard=True), "soft": link("../" + "y" * 90)}
    tars = [tar_of(files | links, format) for format in range(3)]
    return {
        "tar": [data[: len(data.rstrip(b"\0")) // 512 * 512 + 1536] for data in tars],
        "zip": [zip_of({}), *(KINDS[kind][1](files) for kind in KINDS if "zip" in kind.split())],
    }


def seeds():
    examples = [*map(fasttfr.encode_example, ROWS), *UNUSUAL_EXAMPLES, sequence_example()]
    jpeg_variants = [{"progressive": True}, {"optimize": True}, {"restart_marker_blocks": 1}]
    transparent = encoded(draw().convert("P"), "PNG", transparency=0)
    return {
        "framing": [record_file(ROWS[:count]) for count in range(len(ROWS) + 1)],
        "example": examples,
        "jpeg": pictures("JPEG", ["L", "RGB", "CMYK"], jpeg_variants),
        **archives(),
        "inflate": [
            struct.pack("<H", len(data)) + each for data, each in deflate_streams(60, 2000)
        ],
        "decode": scans(),
        "lanes": [data for data in varied(300, 100, progressive=False) if len(data) < 8000],
        "progressive": [data for data in varied(300, 100, progressive=True) if len(data) < 8000],
        "resize": [random.Random(seed).randbytes(200) for seed in range(64)],
        "png": [*pictures("PNG", ["1", "L", "LA", "P", "RGB", "RGBA"], []), transparent],
        "unfilter": unfiltered_pngs(),
    }


if __name__ == "__main__":
    for target, inputs in seeds().items():
        save_files(sys.argv[1], {f"{target}/seed-{n}": data for n, data in enumerate(inputs)})
