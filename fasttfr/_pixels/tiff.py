"""Gets at samples of a TIFF that Pillow would drop, by showing it the file with other tags."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

SUBFILE, BITS, PHOTOMETRIC, SAMPLES, PLANAR, EXTRA_SAMPLES = 254, 258, 262, 277, 284, 338
_PLACES_OF_DATA = (273, 279, 324, 325)  # the offsets and sizes of strips, and those of tiles
_ONE_FOR_EACH_SAMPLE = (280, 281, 301, EXTRA_SAMPLES, 339, 340, 341)
_BLACK_IS_ZERO, _RGB = 1, 2
_SEPARATE_PLANES = 2
_PREMULTIPLIED_ALPHA, _ALPHA = 1, 2
_LONG, _LONG_8 = 4, 16
_BIG_TIFF = 43


def tags_of(image: Image) -> Any:
    """Empty for other formats."""
    return getattr(image, "tag_v2", {})


def _with_tags(data: bytes, changes: Mapping[int, Sequence[int]]) -> bytes:
    """Appends a changed copy of the first directory, and points the header at it. A tag without
    values is removed."""
    order = "<" if data.startswith(b"II") else ">"
    is_big = struct.unpack_from(f"{order}H", data, 2) == (_BIG_TIFF,)
    count_code, word_code, kind = ("Q", "Q", _LONG_8) if is_big else ("H", "I", _LONG)
    count, word = struct.Struct(order + count_code), struct.Struct(order + word_code)
    entry = struct.Struct(f"{order}HH{word_code}{word.size}s")

    (start,) = word.unpack_from(data, word.size)
    end = start + count.size + count.unpack_from(data, start)[0] * entry.size
    entries = [e for e in entry.iter_unpack(data[start + count.size : end]) if e[0] not in changes]
    file = bytearray(data) + bytes(len(data) % 2)
    for tag, values in changes.items():
        packed = b"".join(map(word.pack, values))
        if len(values) == 1:
            entries.append((tag, kind, 1, packed))
        elif values:
            entries.append((tag, kind, len(values), word.pack(len(file))))
            file += packed
    word.pack_into(file, word.size, len(file))
    directory = (entry.pack(*each) for each in sorted(entries))
    return b"".join([file, count.pack(len(entries)), *directory, word.pack(0)])


def has_unspecified_band(image: Image) -> bool:
    """Whether it is RGB with a fourth band that no tag calls alpha, such as infrared."""
    tags = tags_of(image)
    is_four_bands = tags.get(PHOTOMETRIC) == _RGB and tags.get(SAMPLES) == 4
    return is_four_bands and not any(tags.get(EXTRA_SAMPLES, ()))


def with_band_as_alpha(data: bytes) -> bytes:
    return _with_tags(data, {EXTRA_SAMPLES: [_ALPHA]})


def has_colour_planes(image: Image) -> bool:
    """Whether red, green, blue and any alpha are stored one after another, each as it shows."""
    tags = tags_of(image)
    is_planar_rgb = tags.get(PLANAR) == _SEPARATE_PLANES and tags.get(PHOTOMETRIC) == _RGB
    return is_planar_rgb and _PREMULTIPLIED_ALPHA not in tags.get(EXTRA_SAMPLES, ())


def plane_as_grey(image: Image, data: bytes, plane: int) -> bytes:
    tags = tags_of(image)
    changes: dict[int, Sequence[int]] = dict.fromkeys((PLANAR, *_ONE_FOR_EACH_SAMPLE), ())
    changes |= {BITS: tags[BITS][:1], PHOTOMETRIC: [_BLACK_IS_ZERO], SAMPLES: [1]}
    for tag in _PLACES_OF_DATA:
        values = tags.get(tag, ())
        share = len(values) // tags[SAMPLES]
        changes[tag] = values[plane * share : (plane + 1) * share]
    return _with_tags(data, changes)
