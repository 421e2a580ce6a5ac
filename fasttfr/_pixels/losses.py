"""What an image file holds beyond one picture of 8-bit grey or colour: depth, bands and pages."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from .._native import describe_png
from .._skips import UnusableImage
from .formats import open_image
from .loading import load_whole
from .tiff import BITS, SAMPLES, SUBFILE, has_unspecified_band, tags_of, with_band_as_alpha

if TYPE_CHECKING:
    from PIL.Image import Image

# Manifests store these codes, so they may not change.
DEPTH, BANDS, PAGES = "depth", "bands", "pages"

_PREVIEW_OR_MASK = 0b101
PPM_HEADER = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*[\r\n])+(\d+)){3}")
_FURTHER_FITS_AXIS = re.compile(rb"NAXIS[3-9] += *(\d+)")
_JPEG_2000_START, _JPEG_2000_DEPTH_AT = b"\xff\x4f\xff\x51", 42
_AV1_HIGH_DEPTH, _AV1_TWELVE_BITS = 0x40, 0x20
# A colour box of HEIF or AVIF whose matrix is the identity, as lossless coding needs.
_CODED_AS_RGB = re.compile(rb"colrnclx....\0\0", re.DOTALL)
_JPEG_XL_START = re.compile(rb"(?:\A|jxlc|jxlp....)\xff\x0a", re.DOTALL)


class _Bits:
    """Reads the fields of a JPEG XL header, which start at the lowest bit."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def take_one_of(self, *counts: int) -> int:
        """A field whose first two bits say which of four lengths it has."""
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
        return int(max(tags_of(image).get(BITS, (1,))))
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


def is_ten_bit_photograph(image: Image, data: bytes) -> bool:
    """Phones and websites store ordinary pictures as lossy HEIC or AVIF of 10 bits."""
    is_ten_bits = image.format in ("HEIF", "AVIF") and sample_bits(image, data) == 10
    return is_ten_bits and not _CODED_AS_RGB.search(data)


def _stored_bands(image: Image, data: bytes) -> int:
    if image.format == "PSD":
        return int.from_bytes(data[12:14], "big")
    return int(tags_of(image).get(SAMPLES, 1))


def _is_animation(image: Image, data: bytes) -> bool:
    # Further frames of these are layers, previews or gain maps. refuse_stack sees to TIFF's pages.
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


def _has_second_netpbm(image: Image, data: bytes) -> bool:
    """A binary PGM or PPM may go on with another one, straight after its pixels."""
    if data[:2] not in (b"P5", b"P6") or not (header := PPM_HEADER.match(data)):
        return False
    samples = image.width * image.height * len(image.getbands())
    end = header.end() + 1 + samples * (1 if int(header[1]) < 256 else 2)
    return PPM_HEADER.match(data, end) is not None


def _has_more_pages(image: Image, data: bytes) -> bool:
    if image.format == "PPM":
        return _has_second_netpbm(image, data)
    if image.format == "FITS":
        header = data[: image.tile[0][2]]  # type: ignore[attr-defined]
        return any(int(length) > 1 for length in _FURTHER_FITS_AXIS.findall(header))
    if image.format not in ("TIFF", "DCX") or not getattr(image, "is_animated", False):
        return False
    pages = open_image(data)
    try:
        for page in itertools.count(1):
            pages.seek(page)
            if not tags_of(pages).get(SUBFILE, 0) & _PREVIEW_OR_MASK:
                break
    except Exception as error:  # a page that Pillow cannot open counts too
        return not isinstance(error, EOFError)
    return True


def refuse_stack(image: Image, data: bytes) -> None:
    """Refuses a file of several pages or of more than four bands, which no one picture holds."""
    if (bands := _stored_bands(image, data)) > 4:
        raise UnusableImage("bands", bands=bands)
    if _has_more_pages(image, data):
        raise UnusableImage("pages")


def _loses_a_band(image: Image, data: bytes) -> bool:
    if not has_unspecified_band(image):
        return _stored_bands(image, data) > len(image.getbands())
    # Programs write opaque alpha without its tag, and then nothing is lost.
    with_alpha = open_image(data := with_band_as_alpha(data))
    load_whole(with_alpha, data)
    return with_alpha.getchannel("A").getextrema() != (255, 255)


def losses_of(image: Image, data: bytes, bits: int) -> tuple[str, ...]:
    """What the file of a loaded image holds beyond its pixels, which were given so many bits."""
    found = {
        DEPTH: sample_bits(image, data) > bits and not is_ten_bit_photograph(image, data),
        BANDS: _loses_a_band(image, data),
        PAGES: _is_animation(image, data),
    }
    return tuple(code for code, lost in found.items() if lost)
