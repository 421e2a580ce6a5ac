"""Finds each image's mask of classes, and tells masks from pictures where one tree holds both."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._labels.twins import named_like_masks, without_mask_suffix
from .._pixels.arrays import is_pillow_image
from .._pixels.masks import BadMask, checked_indexes
from .._storage.files import Files
from .image_sets import voc_splits
from .pictures import Finder, Pictures

_OF_INSTANCES = re.compile(rb"(^|/)SegmentationObject/")
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


class MaskFinder(Finder):
    argument, noun = "masks", "mask"

    def _named_so(self, files: Files) -> NDArray[np.bool_]:
        named = named_like_masks(files)
        of_classes = named & [not _OF_INSTANCES.search(name) for name in files.names]
        return of_classes if of_classes.any() else named

    def _without_suffix(self, stem: str) -> str:
        return without_mask_suffix(stem)

    def _storable(self, value: Any, place: str) -> Any:
        """Gives a mask as a PNG or 8-bit pixels. What its values mean is decided later."""
        if is_pillow_image(value) and value.mode in _PNG_MODES:
            value.save(file := io.BytesIO(), "PNG", compress_level=1, exif=b"")
            return file.getvalue()
        values = np.asarray(value)
        if values.dtype == np.uint8 and values.shape[2:] == (3,):
            return values
        try:
            return checked_indexes(values)
        except BadMask as problem:
            raise DatasetError(f"the mask of {place}: {problem}") from None

    def _in_files(self, files: Files, images: Files, split: object) -> Pictures:
        pictures = super()._in_files(files, images, split)
        listed = voc_splits(files, "Segmentation", images, split, self._sources)
        return replace(pictures, splits=listed or pictures.splits)
