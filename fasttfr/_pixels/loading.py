"""Loads a Pillow image whole or fails, whatever ImageFile.LOAD_TRUNCATED_IMAGES says.

That switch belongs to the program, whose other threads may rely on it, so it is never set here.
With it, Pillow ignores a decoder that fails or runs out of data. So each decoder gets a wrapper
that raises by itself.
"""

from __future__ import annotations

import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from .._skips import UnusableImage
from .formats import BITS_TAG

if TYPE_CHECKING:
    from PIL.Image import Image

_TRUNCATED = "image file is truncated"
_DEEP_LAYOUT = re.compile(r"([RGBA]|RGB[AX]?);16([BLN])")
_PLANAR_TAG, _SEPARATE_PLANES = 0x011C, 2


@contextmanager
def blaming_file(image: Image) -> Iterator[None]:
    """Pillow's plugins raise errors of any type for a bad file."""
    try:
        yield
    except (UnusableImage, MemoryError):
        raise
    except Exception as error:
        raise UnusableImage("undecodable", format=image.format, detail=str(error)) from None


class _CheckedDecoder:
    def __init__(self, name: str, mode: str, *arguments: Any) -> None:
        from PIL import Image

        self._decoder: Any = Image._getdecoder(mode, name, arguments)
        self._wants_data = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decoder, name)

    def setimage(self, *arguments: Any) -> None:
        self._decoder.setimage(*arguments)
        self._wants_data = True

    def decode(self, data: bytes) -> tuple[int, int]:
        from PIL import ImageFile

        self._wants_data = False
        used, status = self._decoder.decode(data)
        self._wants_data = used >= 0 and not self._decoder.pulls_fd
        if status < 0 and not self._wants_data:
            raise OSError(ImageFile.ERRORS.get(status, f"decoder error {status}"))
        return used, status

    def cleanup(self) -> None:
        self._decoder.cleanup()
        if self._wants_data:
            raise OSError(_TRUNCATED)


def _like(tile: Any, *fields: Any) -> Any:
    """Older versions of Pillow have plain tuples for tiles."""
    return getattr(tile, "_make", tuple)(fields)


def _checked(tile: Any) -> Any:
    from PIL import Image

    if tile[0] == "libtiff":  # TIFF's own loader ignores the switch
        return tile
    name = f"fasttfr.{tile[0]}"
    if name not in Image.DECODERS:
        factory: Any = partial(_CheckedDecoder, tile[0])
        Image.register_decoder(name, factory)
    return _like(tile, name, *tile[1:])


def _with_plane_depth(tile: Any, tags: Any) -> Any:
    """Pillow takes the separate planes of an uncompressed TIFF for 8-bit ones."""
    name, extents, offset, (layout, *more) = tile
    if name != "raw" or layout not in tuple("RGBACMYK") or tags.get(BITS_TAG, (1,))[0] != 16:
        return tile
    layout += ";16L" if tags.prefix == b"II" else ";16B"
    return _like(tile, name, extents, offset, (layout, *more))


def _stated_size(icon_format: str, data: bytes) -> int:
    if icon_format == "ICNS":
        return int.from_bytes(data[4:8], "big")
    entries = data[6 : 6 + 16 * int.from_bytes(data[4:6], "little")]
    return int(max(size + offset for size, offset in struct.iter_unpack("<8xII", entries)))


def load_whole(image: Image, data: bytes) -> None:
    """Loads an image that was just opened from `data`."""
    from PIL import ImageFile

    file: Any = image
    if image.format in ("JPEG", "MPO"):
        # Pillow's own reader makes up a missing end, and gives pieces, between which libjpeg
        # cannot pause arithmetic decoding.
        read = file.fp.read
        file.load_read = lambda _size: read()
    elif image.format == "HEIF" and getattr(file, "_heif_file", None):
        file._heif_file[image.tell()].load()  # the plugin would hide a failure behind black pixels
    elif image.format == "TIFF":
        file.tile = [_with_plane_depth(tile, file.tag_v2) for tile in file.tile]
    # An icon holds further files, whose decoders are out of reach.
    lenient_icon = image.format in ("ICO", "ICNS") and ImageFile.LOAD_TRUNCATED_IMAGES
    if lenient_icon and len(data) < _stated_size(str(image.format), data):
        raise OSError(_TRUNCATED)
    if getattr(file, "tile", None):
        file.tile = [_checked(tile) for tile in file.tile]
    image.load()


def _with_low_bytes(tile: Any) -> Any:
    """Pillow keeps the byte that the layout calls high, so this states the other byte order."""
    layout, *more = (tile[3],) if isinstance(tile[3], str) else tile[3]
    if layout == "LA;16B":  # which has no counterpart
        return _like(tile, *tile[:3], ("RGBA", *more))
    if not (match := _DEEP_LAYOUT.fullmatch(layout)):
        return None
    is_big = match[2] == "B" or (match[2] == "N" and sys.byteorder == "big")
    return _like(tile, *tile[:3], (f"{match[1]};16{'L' if is_big else 'B'}", *more))


def load_low_bytes(image: Image, data: bytes) -> bool:
    """As load_whole, for a PNG or TIFF of 16-bit colours. False if Pillow cannot get at them."""
    file: Any = image
    tiles = file.tile
    if image.format == "TIFF":
        if tiles[0][0] == "libtiff" and file.tag_v2.get(_PLANAR_TAG) == _SEPARATE_PLANES:
            return False  # that decoder chooses the planes' layout by itself
        tiles = [_with_plane_depth(tile, file.tag_v2) for tile in tiles]
    file.tile = list(map(_with_low_bytes, tiles))
    if None in file.tile:
        return False
    load_whole(image, data)
    return True
