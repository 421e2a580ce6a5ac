"""Finds each image's mask of classes, in a folder or through a mapping or a function."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._labels.columns import call_for_image
from .._labels.matching import NONE, Matcher
from .._messages import arg, safe_text
from .._pixels.arrays import is_pillow_image
from .._pixels.masks import BadMask, checked_indexes, indexes_of
from .._sources.options import SourceOptions
from .._storage.files import Files
from .._storage.location import is_path, path_text
from .small_files import files_in, is_collection, stems_of


@dataclass(frozen=True)
class ClassMasks:
    """Image i has files[rows[i]], or none if that is NONE."""

    files: Files
    rows: NDArray[np.int64]
    unused: int = 0


def _in_folder(path: Any, images: Files, matcher: Matcher, sources: SourceOptions) -> ClassMasks:
    location = sources.locate(path)
    found = files_in(location, PICTURE_ENDINGS, sources) if is_collection(location) else None
    if found is None or not len(found.names):
        raise FileNotFoundError(
            f"{location.absolute!r} is no folder with pictures in it; check {arg('masks')}"
        )
    files = found.prepared()
    rows, unused = matcher.join(stems_of(files), str(location), files.place, "mask")
    first = int(np.argmax(rows != NONE))
    if files.location(rows[first]).absolute == images.location(first).absolute:
        raise DatasetError(
            f"{images.place(first)} would be its own mask; name the images alone as the source"
        )
    return ClassMasks(files, rows, unused)


def _is_path(value: Any) -> bool:
    return is_path(value) and not isinstance(value, bytes)


def _in_memory(value: Any, place: str) -> Any:
    """A file's bytes, or class indexes."""
    try:
        if isinstance(value, bytes | bytearray | memoryview):
            return value
        if is_pillow_image(value):
            return indexes_of(value)[0]
        if hasattr(value, "__array__"):
            return checked_indexes(np.asarray(value))
    except BadMask as problem:
        raise DatasetError(f"the mask of {place}: {problem}") from None
    raise _other_kind(value, place)


def _other_kind(value: Any, place: str) -> TypeError:
    return TypeError(
        safe_text(
            f"the mask of {place} is of type {type(value).__name__}; {arg('masks')} must give "
            "paths for all images, or for all either encoded bytes, Pillow images or arrays"
        )
    )


def find_class_masks(
    masks: Any, images: Files, wanted: NDArray[np.bool_], matcher: Matcher, sources: SourceOptions
) -> ClassMasks:
    """Masks that are in memory go to the spool, so that a function is called once for each."""
    if is_path(masks):
        return _in_folder(masks, images, matcher, sources)
    rows, unused = np.full(len(images), NONE, np.int64), 0
    if isinstance(masks, Mapping):
        values, unused = matcher.join_mapping(masks, "masks", "mask")

    def given() -> Iterator[tuple[int, Any]]:
        count = 0
        for index in np.flatnonzero(wanted).tolist():
            is_mapping = isinstance(masks, Mapping)
            value = values[index] if is_mapping else call_for_image(masks, images, index)
            if value is not None:
                rows[index], count = count, count + 1
                yield index, value

    rest = given()
    if (first := next(rest, None)) is None:
        raise DatasetError(f"{arg('masks')} gives no mask for any image; check it")
    pairs = chain([first], rest)
    if not _is_path(first[1]):
        from .._sources.memory import spooled_pictures

        pictures = (_in_memory(value, images.place(index)) for index, value in pairs)
        return ClassMasks(spooled_pictures(pictures, "masks", sources), rows, unused)
    paths = []
    for index, value in pairs:
        if not _is_path(value):
            raise _other_kind(value, images.place(index))
        paths.append(path_text(value))
    return ClassMasks(sources.find(paths).files.prepared(), rows, unused)
