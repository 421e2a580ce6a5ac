"""Checks and decodes the JPEGs that the core does not, with libjpeg-turbo.

simplejpeg and Pillow both hold that library and give the same pixels. simplejpeg is faster and is
alone in reporting the library's warnings, but it is not installed on every version of Python.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from .._native import Probe, scan_is_whole
from .._skips import UnusableImage
from .formats import UNUSUAL_JPEG, Pixels, eight_bit_pixels, no_decoder, open_image, simplejpeg
from .loading import blaming_file, load_whole

_DAMAGE = re.compile(
    r"premature end|bad Huffman|bad arithmetic|instead of RST|Inconsistent progression",
    re.IGNORECASE,
)
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes")
# Cameras leave a few bytes after a scan, or many zeros. More mean that the decoder lost its place.
_MOST_HARMLESS_STRAY_BYTES = 32
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
_METADATA = (*range(0xE0, 0xF0), 0xFE)
_COLOUR_SPACE = re.compile(rb"\xff(\xe0..JFIF\0.{9}|\xee..Adobe.{7})", re.DOTALL)
_LOSSLESS_FRAMES = (0xC3, 0xC7, 0xCB, 0xCF)


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each segment's marker and bytes, without what lies between them. A scan includes its data."""
    marker = _MARKER.search(data, 2)
    while marker and (kind := marker.group()[1]) != _END_OF_IMAGE:
        start = marker.start()
        end = start + 2 + max(2, int.from_bytes(data[start + 2 : start + 4], "big"))
        marker = _MARKER.search(data, end)
        if kind == _START_OF_SCAN:
            end = marker.start() if marker else len(data)
        yield kind, data[start:end]


def is_lossless(data: bytes) -> bool:
    return any(kind in _LOSSLESS_FRAMES for kind, _ in _segments(data))


def without_metadata(data: bytes, keeps_colours: bool = True) -> bytes:
    """Pillow fails on mangled metadata that TensorFlow skips. `keeps_colours` keeps the JFIF and
    Adobe segments, which say whether the components are YCbCr."""
    needed = (
        segment
        for kind, segment in _segments(data)
        if kind not in _METADATA or (keeps_colours and _COLOUR_SPACE.match(segment))
    )
    return b"".join([data[:2], *needed, b"\xff\xd9"])


def _damage_seen_by_libjpeg(data: bytes, found: Probe) -> str | None:
    """libjpeg reports only a file's first oddity, so it gets no metadata to find one in."""
    if (library := simplejpeg()) is None:
        raise no_decoder(UNUSUAL_JPEG)
    colours = "CMYK" if found.cmyk else "GRAY"
    try:
        library.decode_jpeg(without_metadata(data, False), colours, min_height=1, min_width=1)
    except ValueError as error:
        stray = _STRAY_BYTES.search(str(error))
        padding = bytes(max(int(stray[1]) - _MOST_HARMLESS_STRAY_BYTES, 0) if stray else 0)
        if _DAMAGE.search(str(error)) or padding + b"\xff" not in data:
            return str(error).rpartition(": ")[2]
    return None


def check_scans(data: bytes, found: Probe) -> None:
    """The core judges, except for arithmetic coding and scans that are many or irregular."""
    whole = scan_is_whole(found)
    if whole is None:
        damage = _damage_seen_by_libjpeg(data, found)
    else:
        damage = None if whole else "its data does not add up to the picture"
    if damage:
        raise UnusableImage("damaged_scan", detail=damage)


def decode_jpeg(data: bytes, found: Probe, channels: int, halvings: int) -> Pixels:
    """The pixels of a JPEG whose structure is sound, halved so many times."""
    if (library := simplejpeg()) and not found.cmyk:
        colours = {1: "GRAY", 3: "RGB", 4: "RGBA"}[channels]
        height, width = -(-found.height >> halvings), -(-found.width >> halvings)
        size = {"min_height": height, "min_width": width} if halvings else {}
        with suppress(ValueError):  # an unusual sampling, or any warning of libjpeg's
            pixels: Pixels = library.decode_jpeg(data, colours, **size)
            return pixels
    image = open_image(without_metadata(data))
    with blaming_file(image):
        least = (found.width >> halvings, found.height >> halvings)
        image.draft("L" if channels == 1 else None, least)
        load_whole(image, data)
        return eight_bit_pixels(image, channels)
