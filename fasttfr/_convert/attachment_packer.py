"""Adds objects and further pictures to a shard's records, moved as their pictures are."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.attachments import (
    CLIPPED,
    CUT_BOXES,
    DROPPED,
    MUCH_CLIPPED,
    Attachments,
)
from .._dataset.manifest import ShardEntry
from .._errors import DatasetError
from .._native import Encoder, ObjectColumns, Packer, Run
from .._pixels.encode import encode_mask
from .._pixels.masks import BadMask, instance_mask
from .._pixels.transform import Transform, oriented, turned_back
from .._records.image_keys import CLASS_MASK, CLASS_MASK_FORMAT, INSTANCE_MASKS, RecordKeys
from .._skips import Skip, UnusableImage
from .companions import AddedEntries, MainPicture, OpenCompanion
from .keypoints import keypoint_features
from .recipe import Recipe


class AttachmentPacker:
    """Packs what C cannot: masks, keypoints, and the targets of converted pictures.

    C adds the boxes and extra pictures of the images that it packs. Threads may share it.
    """

    def __init__(
        self,
        targets: Attachments,
        keys: RecordKeys,
        native: Packer,
        recipe: Recipe,
        place: Callable[[int], str],
        opened: ExitStack,
    ) -> None:
        """Opens the companions' files, which `opened` closes."""
        self._objects, self._keys, self._columns = targets.objects, keys, None
        self._native, self._upright, self._place = native, recipe.decoding.upright, place
        self.companions: list[OpenCompanion] = []
        for each in targets.companions:
            self.companions.append(OpenCompanion(each, keys, recipe))
            opened.callback(self.companions[-1].reader.close)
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
        columns = [each.column for each in self.companions]
        native.annotate(self._columns, columns, targets.needs_python)

    def add(
        self,
        run: Run,
        index: int,
        files: Sequence[bytes | Skip],
        transform: Transform,
        tag: int,
        checks: bool,
    ) -> AddedEntries:
        """Gives the run an image's boxes, and returns all else. `files` are its companions'."""
        main = MainPicture(transform, tag, self._upright)
        features: dict[str, Any] = {}
        if self._objects is not None:
            stated = tuple(self._objects.images["size"][index].tolist())
            described = main.described("stated_size", stated)
            if not self._native.place_objects(run, index, transform, described):
                raise UnusableImage("large_record")
            if self._objects.outlines is not None:
                features[INSTANCE_MASKS] = self._instance_masks(index, transform, described)
            if self._objects.keypoints is not None:
                rows = self._kept_rows(index)
                features |= keypoint_features(self._objects, rows, transform, described)
        pictures = []
        for companion, file in zip(self.companions, files, strict=True):
            if companion.is_mask:
                features[CLASS_MASK] = companion.mask(index, file, main, self._place(index))
                features[CLASS_MASK_FORMAT] = b"png"
            else:
                pictures.append(companion.picture(file, main, self._native, checks))
        return AddedEntries(
            b"".join([self._entries(features), *(each.entries for each in pictures)]),
            any(each.converted for each in pictures),
            tuple(code for each in pictures for code in each.losses),
        )

    def _entries(self, features: dict[str, Any]) -> bytes:
        stored = self._keys.stored
        row = {stored[key]: value for key, value in features.items() if key in stored}
        specs = {stored[key]: self._keys.list_spec(key) for key in features if key in stored}
        return Encoder(specs).encode(row, entries_only=True) if row else b""

    def _kept_rows(self, index: int) -> NDArray[np.int64]:
        """Returns the rows of an image's objects that were not dropped."""
        assert self._objects is not None and self._columns is not None
        rows, outcomes = range(*self._objects.splits[index : index + 2]), self._columns.outcomes
        return np.array([row for row in rows if outcomes[row] not in DROPPED], np.int64)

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

    def describe(self, entry: ShardEntry, written: Any, positions: Any) -> None:
        """Adds the clipped and dropped boxes to the shard's entry.

        `written` says which images have records, and `positions` are theirs in the plan.
        """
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
