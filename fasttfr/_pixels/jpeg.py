"""libjpeg, for the JPEGs that the core leaves, and which of its complaints mean damage."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._native import Probe
from .formats import Pixels

_DAMAGE = re.compile(
    r"premature end|bad Huffman|bad arithmetic|instead of RST|Inconsistent progression",
    re.IGNORECASE,
)
_STRAY_BYTES = re.compile(r"(\d+) extraneous bytes")
_MOST_HARMLESS_STRAY_BYTES = 32  # more means that the decoder lost its place in the scan
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_START_OF_SCAN, _END_OF_IMAGE, _JFIF = 0xDA, 0xD9, 0xE0
_SEQUENTIAL_FRAMES = (0xC0, 0xC1, 0xC9)
_LOSSLESS_FRAMES = (0xC3, 0xC7, 0xCB, 0xCF)


class DamagedScan(Exception):
    """The markers are in order, but the picture between them is not."""


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each segment's marker and bytes, without junk. A scan keeps its data, but no padding."""
    marker = _MARKER.search(data, 2)
    while marker and (kind := marker.group()[1]) != _END_OF_IMAGE:
        start = marker.start()
        end = start + 2 + max(2, int.from_bytes(data[start + 2 : start + 4], "big"))
        marker = _MARKER.search(data, end)
        scan = data[end : marker.start() if marker else None] if kind == _START_OF_SCAN else b""
        unpadded = len(scan.rstrip(b"\0")) + _MOST_HARMLESS_STRAY_BYTES // 2
        yield kind, data[start:end] + scan[:unpadded]


def is_lossless(data: bytes) -> bool:
    return any(kind in _LOSSLESS_FRAMES for kind, _ in _segments(data))


def _tidied(data: bytes) -> bytes:
    """Without the harmless oddities that would stop a strict decoder before any real damage."""
    parts, sequential = [data[:2]], False
    for kind, segment in _segments(data):
        sequential |= kind in _SEQUENTIAL_FRAMES
        if kind == _START_OF_SCAN and sequential:
            header = 2 + int.from_bytes(segment[2:4], "big")
            segment = segment[: header - 3] + b"\x00\x3f\x00" + segment[header:]
        if kind != _JFIF:
            parts.append(segment)
    return b"".join([*parts, b"\xff\xd9"])


def _check_scans(data: bytes, colours: str) -> None:
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(_tidied(data), colours, min_height=1, min_width=1)
    except ValueError as error:
        stray = _STRAY_BYTES.search(str(error))
        if _DAMAGE.search(str(error)) or (stray and int(stray[1]) > _MOST_HARMLESS_STRAY_BYTES):
            raise DamagedScan(str(error).rpartition(": ")[2]) from None


def decode_jpeg(
    data: bytes, found: Probe, channels: int, halvings: int, strict: bool
) -> Pixels | None:
    """The pixels of a sound JPEG halved so many times, or None if it needs Pillow."""
    import simplejpeg

    if found.cmyk:
        if strict:
            _check_scans(data, "CMYK")
        return None
    colours = {1: "GRAY", 3: "RGB", 4: "RGBA"}[channels]
    size = {}
    if halvings:
        size = {
            "min_height": -(-found.height >> halvings),
            "min_width": -(-found.width >> halvings),
        }
    pixels: Pixels | None
    try:
        pixels = simplejpeg.decode_jpeg(data, colours, **size)
    except ValueError:
        if strict:
            _check_scans(data, colours)
        pixels = None
    return pixels
