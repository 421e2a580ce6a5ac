"""Tells the size, the colours and the depth of a stored picture without decoding it.

A picture is an encoded file or raw pixels. A file that cannot be opened raises UnusableImage.
"""

from __future__ import annotations

from .._native import probe
from .._pixels.formats import Pixels, Size, is_deep_grey, open_image
from .._pixels.losses import sample_bits

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"
_PNG_DEPTH = slice(24, 25)  # the byte of its header that holds the bits of a sample


def size_of(picture: bytes | Pixels) -> Size:
    if not isinstance(picture, bytes):
        return picture.shape[0], picture.shape[1]
    found = probe(picture)
    image = found if found.sound else open_image(picture)
    return image.height, image.width


def has_colours(picture: bytes | Pixels) -> bool:
    if not isinstance(picture, bytes):
        return bool(picture.shape[2] > 2)
    if (found := probe(picture)).sound:
        return found.channels > 2
    from PIL.Image import getmodebase

    return getmodebase(open_image(picture).mode) != "L"


def has_16_bits(picture: bytes | Pixels) -> bool:
    if not isinstance(picture, bytes) or picture.startswith(_JPEG):
        return False
    if picture.startswith(_PNG):
        return picture[_PNG_DEPTH] == bytes([16])
    image = open_image(picture)
    return is_deep_grey(image) or sample_bits(image, picture) > 8
