"""Adds objects and masks to a shard's records, moved as their pictures are."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.targets import (
    CLIPPED,
    CUT_BOXES,
    DROPPED,
    LARGEST_FILE,
    MUCH_CLIPPED,
    Objects,
    Targets,
)
from .._dataset.items import Hashes, mixed
from .._dataset.manifest import ShardEntry
from .._errors import DatasetError
from .._native import (
    Encoder,
    ObjectColumns,
    Packer,
    Run,
    Strings,
    content_hash,
    described_orientation,
)
from .._pixels.encode import encode_mask
from .._pixels.formats import Size, open_image, orientation_of
from .._pixels.masks import VOID, BadMask, Indexes, instance_mask, mask_pixels
from .._pixels.transform import Transform, oriented, turned_back
from .._records.image_keys import CLASS_MASK, CLASS_MASK_FORMAT, INSTANCE_MASKS, RecordKeys
from .._skips import MISSING, Skip, UnusableImage
from .keypoints import keypoint_features


def object_hashes(objects: Objects) -> Hashes:
    """One for each image, which does not depend on the classes that it lacks."""
    ids = np.array(list(objects.classes.ids), np.int64).view(np.uint64)
    classes = mixed(objects.class_names.hashes(0), ids)[objects.rows["class"]]
    boxes = objects.rows.copy()
    boxes["class"] = 0
    hashes = np.full(len(objects.images), objects.in_pixels, np.uint64)
    one_each = np.arange(len(hashes) + 1)
    for array, splits in (
        (objects.images, one_each),
        (boxes, objects.splits),
        (classes, objects.splits),
    ):
        hashes = mixed(hashes, Strings(array.tobytes(), splits * array.itemsize).hashes(0))
    if (outlines := objects.outlines) is not None:
        hashes = mixed(hashes, Strings(outlines.data, outlines.offsets[objects.splits]).hashes(0))
    if (points := objects.keypoints) is not None:
        row_size = points.shape[1] * points.shape[2] * points.itemsize
        hashes = mixed(hashes, Strings(points.tobytes(), objects.splits * row_size).hashes(0))
    return hashes


class TargetPacker:
    """Threads may share it. C places the objects of the images that it packs by itself."""

    def __init__(
        self,
        targets: Targets,
        keys: RecordKeys,
        native: Packer,
        upright: bool,
        place: Callable[[int], str],
    ) -> None:
        self._objects, self._masks, self._keys = targets.objects, targets.masks, keys
        self._mask_reading = targets.mask_reading
        self._native, self._upright, self._place = native, upright, place
        self._columns, self.mask_hashes = None, np.zeros(len(native.contents), np.uint64)
        if (objects := targets.objects) is not None:
            self._columns = ObjectColumns(
                keys.object_keys,
                objects.images,
                objects.splits,
                objects.rows,
                objects.in_pixels,
                list(objects.classes.ids),
                objects.class_names,
            )
        native.annotate(self._columns, targets.needs_python)

    def add(self, run: Run, index: int, transform: Transform, tag: int) -> bytes:
        """Gives the run an image's objects. Returns the entries of its masks and keypoints.

        `tag` is the picture's EXIF orientation, whether or not the transform applies it.
        """
        features: dict[str, Any] = {}
        if self._objects is not None:
            stated = tuple(self._objects.images["size"][index].tolist())
            described = self._described("stated_size", stated, transform.stored, tag)
            if not self._native.place_objects(run, index, transform, described):
                raise UnusableImage("large_record")
            if self._objects.outlines is not None:
                features[INSTANCE_MASKS] = self._instance_masks(index, transform, described)
            if self._objects.keypoints is not None:
                rows = self._kept_rows(index)
                features |= keypoint_features(self._objects, rows, transform, described)
        if self._masks is not None:
            indexes = self._class_mask(index, transform.stored, tag)
            features[CLASS_MASK] = encode_mask(transform.mask(indexes, VOID))
            features[CLASS_MASK_FORMAT] = b"png"
        stored = self._keys.stored
        row = {stored[key]: value for key, value in features.items() if key in stored}
        specs = {stored[key]: self._keys.list_spec(key) for key in features if key in stored}
        return Encoder(specs).encode(row, entries_only=True) if row else b""

    def _kept_rows(self, index: int) -> NDArray[np.int64]:
        """Those of an image's objects that were not dropped."""
        assert self._objects is not None and self._columns is not None
        rows, outcomes = range(*self._objects.splits[index : index + 2]), self._columns.outcomes
        return np.array([row for row in rows if outcomes[row] not in DROPPED], np.int64)

    def _described(self, code: str, stated: Size, stored: Size, tag: int) -> int:
        described = described_orientation(stated, stored, tag, self._upright)
        if not described:
            sizes = {"stated": "{1} x {0}".format(*stated), "real": "{1} x {0}".format(*stored)}
            raise UnusableImage(code, **sizes)
        return described

    def _instance_masks(self, index: int, transform: Transform, described: int) -> list[bytes]:
        objects, masks = self._objects, []
        assert objects and objects.outlines is not None
        size = oriented(transform.stored, described)
        for row in self._kept_rows(index).tolist():
            try:
                mask = instance_mask(json.loads(objects.outlines[row]), size, objects.in_pixels)
            except BadMask as problem:
                position = row - objects.splits[index]
                place = f"{self._place(index)}, object {position} of its annotations"
                raise DatasetError(f"{place}: {problem}") from None
            masks.append(encode_mask(transform.mask(turned_back(mask, described), 0)))
        return masks

    def _class_mask(self, index: int, stored: Size, tag: int) -> Indexes:
        """In the axes of the stored picture."""
        assert self._masks is not None and self._mask_reading is not None
        try:
            data = self._masks.contents(index, LARGEST_FILE)
        except FileNotFoundError:
            data = Skip.of(MISSING)
        try:
            if isinstance(data, Skip):
                raise UnusableImage(data.code, **data.facts)
            self.mask_hashes[index] = content_hash(data)
            image = open_image(data)
            size = (image.height, image.width)
            # A mask with its picture's tag has been stored as that has.
            is_twin = (
                image.format != "TIFF" and 1 != tag == orientation_of(image) and size == stored
            )
            described = 1 if is_twin else self._described("mask_size", size, stored, tag)
            indexes = self._mask_reading.indexes(mask_pixels(image, data))
        except BadMask as problem:
            place = f"{self._masks.place(index)}, the mask of {self._place(index)}"
            raise DatasetError(f"{place}: {problem}") from None
        except UnusableImage as problem:
            if problem.skip.code == "mask_size":
                raise
            raise UnusableImage("bad_mask", problem=str(problem.skip.message(False))) from None
        return turned_back(indexes, described)

    def describe(self, entry: ShardEntry, written: Any, positions: Any) -> None:
        """`written` says which images have records, and `positions` are theirs in the plan."""
        if self._objects is None or self._columns is None:
            return
        splits = self._objects.splits
        outcomes = self._columns.outcomes * np.repeat(written, np.diff(splits))
        cut = np.flatnonzero(outcomes == MUCH_CLIPPED)
        entry.clipped = int(np.count_nonzero(outcomes == CLIPPED)) + len(cut)
        if len(cut):
            first = np.searchsorted(splits, cut[0], "right") - 1
            entry.losses[CUT_BOXES] = [len(cut), int(positions[first])]
        rows = np.flatnonzero(np.isin(outcomes, list(DROPPED)))
        images = np.searchsorted(splits, rows, "right") - 1
        entry.dropped = [
            [int(positions[image]), int(row - splits[image]), DROPPED[outcomes[row]]]
            for image, row in zip(images, rows, strict=True)
        ]
