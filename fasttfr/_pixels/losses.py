"""What an image file holds beyond one picture of 8-bit grey or colour: depth, bands and pages."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from .._native import describe_png
from .._skips import UnusableImage
from .formats import BITS_TAG, has_unspecified_band, open_image

if TYPE_CHECKING:
    from PIL.Image import Image

# Manifests store these codes, so they may not change.
DEPTH, SCALED, BANDS, PAGES = "depth", "scaled", "bands", "pages"

_SUBFILE_TAG, _SAMPLES_TAG = 0x00FE, 0x0115
_PREVIEW_OR_MASK = 0b101
PPM_HEADER = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*[\r\n])+(\d+)){3}")
_JPEG_2000_START, _JPEG_2000_DEPTH_AT = b"\xff\x4f\xff\x51", 42
_AV1_HIGH_DEPTH, _AV1_TWELVE_BITS = 0x40, 0x20
_JPEG_XL_START = re.compile(rb"(?:\A|jxlc|jxlp....)\xff\x0a", re.DOTALL)


class _Bits:
    """Reads the fields of a JPEG XL header, which start at the lowest bit."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def take_one_of(self, *counts: int) -> int:
        return self.take(counts[self.take(2) if len(counts) > 1 else 0])

    def skip_size(self, small: tuple[int, ...], large: tuple[int, ...]) -> None:
        counts = small if self.take(1) else large
        self.take_one_of(*counts)
        if not self.take(3):  # an aspect ratio can stand for the width
            self.take_one_of(*counts)


def _jpeg_xl_header(data: bytes) -> tuple[int, bool]:
    """The bits of a sample, and whether it is an animation. Pillow's plugin tells neither."""
    start = _JPEG_XL_START.search(data)
    if start is None:
        return 8, False
    bits, animated = _Bits(data[start.end() : start.end() + 64]), False
    bits.skip_size((5,), (9, 13, 18, 30))
    if bits.take(1):  # everything is at its default
        return 8, False
    if bits.take(1):
        bits.take(3)  # the orientation
        if bits.take(1):  # a size to show it at
            bits.skip_size((5,), (9, 13, 18, 30))
        if bits.take(1):  # a preview
            bits.skip_size((0, 0, 5, 9), (6, 8, 10, 12))
        if animated := bool(bits.take(1)):
            for counts in ((0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32)):  # its rate and loops
                bits.take_one_of(*counts)
            bits.take(1)
    usual = (32, 16, 24) if bits.take(1) else (8, 10, 12)  # floats, or integers
    choice = bits.take(2)
    return usual[choice] if choice < 3 else 1 + bits.take(6), animated


def sample_bits(image: Image, data: bytes) -> int:
    """As the file states them. Pillow brings deep colour down to 8 bits without a trace."""
    if image.format == "PNG":
        return data[24]
    if image.format == "TIFF":
        return int(max(getattr(image, "tag_v2", {}).get(BITS_TAG, (1,))))
    if image.format == "PPM" and (header := PPM_HEADER.match(data)):
        return int(header[1]).bit_length()
    if image.format == "JPEG2000" and (start := data.find(_JPEG_2000_START)) >= 0:
        return (data[start + _JPEG_2000_DEPTH_AT] & 0x7F) + 1
    if image.format == "AVIF" and (start := data.find(b"av1C")) >= 0:
        flags = data[start + 6]
        return 8 if not flags & _AV1_HIGH_DEPTH else 12 if flags & _AV1_TWELVE_BITS else 10
    if image.format == "SGI":
        return 8 * data[3]
    if image.format == "JXL":
        return _jpeg_xl_header(data)[0]
    return int(image.info.get("bit_depth", 16 if image.mode.startswith("I") else 8))


def _stored_bands(image: Image, data: bytes) -> int:
    if image.format == "PSD":
        return int.from_bytes(data[12:14], "big")
    return int(getattr(image, "tag_v2", {}).get(_SAMPLES_TAG, 1))


def _is_animation(image: Image, data: bytes) -> bool:
    # The frames of these are layers of the one picture, or its previews and gain maps.
    if image.format in ("PSD", "MPO", "TIFF"):
        return False
    if image.format == "JXL":
        return _jpeg_xl_header(data)[1]
    if png := describe_png(data):
        return png.animated
    try:
        return bool(getattr(image, "is_animated", False))
    except Exception:  # a second frame that Pillow cannot open is lost too
        return True


def _has_more_pages(image: Image, data: bytes) -> bool:
    if image.format not in ("TIFF", "DCX") or not getattr(image, "is_animated", False):
        return False
    pages = open_image(data)
    try:
        for page in itertools.count(1):
            pages.seek(page)
            if not getattr(pages, "tag_v2", {}).get(_SUBFILE_TAG, 0) & _PREVIEW_OR_MASK:
                break
    except Exception as error:  # a page that Pillow cannot open counts too
        return not isinstance(error, EOFError)
    return True


def refuse_stack(image: Image, data: bytes) -> None:
    """No one page, and no three bands, can stand for a stack of them."""
    if (bands := _stored_bands(image, data)) > 4:
        raise UnusableImage("bands", bands=bands)
    if _has_more_pages(image, data):
        raise UnusableImage("pages")


def losses_of(image: Image, data: bytes, channels: int, deep: bool) -> tuple[str, ...]:
    """What pixels of so many channels, of 16 bits if `deep`, lack of a loaded image's file."""
    bits = sample_bits(image, data)
    bands = len(set(image.getbands()) - {"X"})  # X is padding
    bands -= channels < 4 and has_unspecified_band(image)
    found = {
        DEPTH: bits > (16 if deep else 8),
        SCALED: deep and bits < 16,
        BANDS: _stored_bands(image, data) > bands,
        PAGES: _is_animation(image, data),
    }
    return tuple(code for code, lost in found.items() if lost)
