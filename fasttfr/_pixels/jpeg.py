"""libjpeg, for the JPEGs that the core leaves, and which of its complaints mean damage."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._native import Probe, scan_is_whole
from .formats import Pixels

_DAMAGE = re.compile(
    r"premature end|bad Huffman|bad arithmetic|instead of RST|Inconsistent progression",
    re.IGNORECASE,
)
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes")
_MOST_HARMLESS_STRAY_BYTES = 32  # beside zeros; more means that the decoder lost its place
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
_METADATA = (*range(0xE0, 0xF0), 0xFE)
_COLOUR_SPACE = re.compile(rb"\xff(\xe0..JFIF\0.{9}|\xee..Adobe.{7})", re.DOTALL)
_LOSSLESS_FRAMES = (0xC3, 0xC7, 0xCB, 0xCF)


class DamagedScan(Exception):
    """The markers are in order, but the picture between them is not."""


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each segment's marker and bytes, without junk. A scan keeps its data."""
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
    """Only what decides the pixels. Pillow stumbles over mangled metadata that TensorFlow skips."""
    needed = (
        segment
        for kind, segment in _segments(data)
        if kind not in _METADATA or (keeps_colours and _COLOUR_SPACE.match(segment))
    )
    return b"".join([data[:2], *needed, b"\xff\xd9"])


def _ask_libjpeg(data: bytes, colours: str) -> None:
    """It tells only of the first oddity, so it gets no metadata to find one in."""
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(without_metadata(data, False), colours, min_height=1, min_width=1)
    except ValueError as error:
        stray = _STRAY_BYTES.search(str(error))
        padding = bytes(max(int(stray[1]) - _MOST_HARMLESS_STRAY_BYTES, 0) if stray else 0)
        if _DAMAGE.search(str(error)) or padding + b"\xff" not in data:
            raise DamagedScan(str(error).rpartition(": ")[2]) from None


def _check_scans(data: bytes, found: Probe) -> None:
    whole = scan_is_whole(found)
    if whole is None:
        _ask_libjpeg(data, "CMYK" if found.cmyk else "GRAY")
    elif not whole:
        raise DamagedScan("its data does not add up to the picture")


def decode_jpeg(
    data: bytes, found: Probe, channels: int, halvings: int, strict: bool
) -> Pixels | None:
    """The pixels of a sound JPEG halved so many times, or None if it needs Pillow."""
    import simplejpeg

    if strict:
        _check_scans(data, found)
    if found.cmyk:
        return None
    colours = {1: "GRAY", 3: "RGB", 4: "RGBA"}[channels]
    size = {}
    if halvings:
        size = {
            "min_height": -(-found.height >> halvings),
            "min_width": -(-found.width >> halvings),
        }
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, colours, **size)
    except ValueError:
        return None
    return pixels
