"""Finds each image's mask of classes, and tells masks from pictures where one tree holds both."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._labels.twins import named_like_masks, without_mask_suffix
from .._pixels.masks import storable_mask
from .._storage.files import Files
from .image_sets import voc_splits
from .pictures import Finder, Pictures

_OF_INSTANCES = re.compile(rb"(^|/)SegmentationObject/")


class MaskFinder(Finder):
    argument, noun = "masks", "mask"

    def _named_so(self, files: Files) -> NDArray[np.bool_]:
        named = named_like_masks(files)
        of_classes = named & [not _OF_INSTANCES.search(name) for name in files.names]
        return of_classes if of_classes.any() else named

    def _without_suffix(self, stem: str) -> str:
        return without_mask_suffix(stem)

    def _storable(self, value: Any, place: str) -> Any:
        return storable_mask(value, place)

    def _in_files(self, files: Files, images: Files, split: object) -> Pictures:
        pictures = super()._in_files(files, images, split)
        listed = voc_splits(files, "Segmentation", images, split, self._sources)
        return replace(pictures, splits=listed or pictures.splits)
