"""Shows Pillow only what libpng takes from a PNG.

Pillow refuses large or malformed metadata that libpng passes over, by limits that belong to the
whole process, and it applies a tRNS chunk that libpng drops.
"""

from __future__ import annotations

import io
import struct
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from .._native import Png

if TYPE_CHECKING:
    from PIL.Image import Image

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY = 0


def png_chunk(kind: bytes, body: bytes) -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)])


class _Joined(io.RawIOBase):
    """Reads as its parts one after another, so that the picture data is not copied."""

    def __init__(self, *parts: bytes | memoryview) -> None:
        self._parts, self._at = parts, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, sum(map(len, self._parts)))[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        start, pieces = self._at, []
        for part in self._parts:
            pieces.append(part[max(start, 0) : None if size < 0 else max(start + size, 0)])
            start -= len(part)
        self._at += sum(map(len, pieces))
        return b"".join(pieces)


def clear_colour(png: Png) -> list[int]:
    """The samples of the colour that tRNS makes clear. Empty without one, or for a palette."""
    samples = np.frombuffer(b"" if png.palette else png.transparency, ">u2")
    return [int(sample) % 2**png.depth for sample in samples]


def open_png(png: Png) -> Image:
    from PIL.PngImagePlugin import PngImageFile

    fields = (png.width, png.height, png.depth, png.colour_type, png.interlaced)
    chunks = {
        b"IHDR": struct.pack(">IIBB2xB", *fields),
        b"PLTE": png.palette,
        b"tRNS": png.transparency if png.palette else b"",
        b"eXIf": png.exif,
    }
    head = b"".join([SIGNATURE, *(png_chunk(kind, body) for kind, body in chunks.items() if body)])
    file: Any = _Joined(head, png.data_chunks(), png_chunk(b"IEND", b""))
    image = PngImageFile(file)
    if clear := clear_colour(png):
        # Pillow scales packed grey up to 8 bits, but would leave the clear level as it is.
        grey = clear[0] * max(255 // (2**png.depth - 1), 1)
        image.info["transparency"] = grey if png.colour_type == _GREY else tuple(clear)
    return image
