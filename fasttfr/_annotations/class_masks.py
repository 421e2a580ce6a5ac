"""Finds each image's mask of classes, and tells masks from pictures where one tree holds both."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._labels.twins import named_like_masks
from .._messages import arg
from .._pixels.arrays import is_pillow_image
from .._pixels.masks import BadMask, checked_indexes
from .._sources.options import SourceImages, SourceOptions
from .._storage.files import Files
from .._storage.location import is_path
from .image_sets import listed_splits
from .pictures import Pictures, among, in_column, in_files, in_lookup, other_kind, picture_files
from .small_files import stems_of

_OF_INSTANCES = re.compile(rb"(^|/)SegmentationObject/")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def mask_files(masks: Any, found: SourceImages, sources: SourceOptions) -> Files | None:
    """Those in the folder or glob that `masks` names, if it names one."""
    if not is_path(masks) or in_column(masks, found):
        return None
    files, images = picture_files(masks, "masks", sources), found.images
    if not (is_image := among(files, images)).any():
        return files
    if (named := named_like_masks(files)).any() and not named.all():
        of_classes = named & [not _OF_INSTANCES.search(name) for name in files.names]
        return files.where(of_classes if of_classes.any() else named)
    if not is_image.all():
        return files.where(~is_image)
    if len(files) < len(images):
        return files
    is_png = files.names.ends_with((b".png",), True)
    others = set(stems_of(files.where(~is_png)))
    if is_png.any() and others.issuperset(stems_of(files.where(is_png))):
        return files.where(is_png)
    raise DatasetError(
        f"{files.place(0)} would be its own mask; name the images alone as the source, and their "
        f"masks alone as {arg('masks')}"
    )


def _storable(value: Any, place: str) -> Any:
    """A file's bytes, or 8-bit pixels. What their values mean is decided for all masks at once."""
    if isinstance(value, bytes | bytearray | memoryview):
        return value
    if is_pillow_image(value) and value.mode in _PNG_MODES:
        value.save(file := io.BytesIO(), "PNG", compress_level=1, exif=b"")
        return file.getvalue()
    if not is_pillow_image(value) and not hasattr(value, "__array__"):
        raise other_kind(value, place, "masks", "mask")
    values = np.asarray(value)
    if values.dtype == np.uint8 and values.shape[2:] == (3,):
        return values
    try:
        return checked_indexes(values)
    except BadMask as problem:
        raise DatasetError(f"the mask of {place}: {problem}") from None


def find_class_masks(
    masks: Any,
    files: Files | None,
    found: SourceImages,
    wanted: NDArray[np.bool_],
    split: object,
    sources: SourceOptions,
) -> Pictures:
    """`files` are what mask_files gave."""
    if files is None:
        return in_column(masks, found) or in_lookup(
            masks, found.images, wanted, "masks", "mask", _storable, sources
        )
    pictures = in_files(files, found.images, split, "mask", sources.locate(masks).is_folder())
    listed = listed_splits(files, "Segmentation", found.images, split, sources)
    return replace(pictures, splits=listed or pictures.splits)
