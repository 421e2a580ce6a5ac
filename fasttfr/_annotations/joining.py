"""Holds the annotations and pictures that have been paired with images, and checks them."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.task import skip_limit
from .._errors import DatasetError
from .._labels.classes import StoredSplits
from .._labels.matching import NONE
from .._labels.split_folders import Splits
from .._messages import arg, counted, warn
from .._native import ANNOTATED_IMAGE
from .._pixels.masks import MaskReading
from .._records.image_keys import CLASS_MASK_NAME, DIFFICULT, KEYPOINT_KEYS, KEYPOINT_TEXT
from .._storage.location import Location
from .annotations import Annotations, malformed
from .attachments import WHY_DROPPED, Attachments, Companion, Objects, dropped_box
from .label_map import class_bytes
from .legend import Legend
from .mask_survey import reading_of
from .numbering import number_classes
from .options import ObjectOptions
from .pictures import Pictures
from .stored_masks import StoredMasks

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class JoinedAnnotations:
    """The images' annotations, masks and extra pictures.

    Each array has an item for each image. `entries` are positions in `annotations.images`.
    """

    chosen: Mask
    annotations: Annotations | None = None
    entries: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    pictures: dict[str, Pictures] = field(default_factory=dict)  # by the names of companions
    legend: Legend | None = None  # the call's mask_values, or else a file beside the masks
    mask_reading: MaskReading | None = None  # with mask_classes, set by with_mask_reading
    mask_classes: dict[int, str] = field(default_factory=dict)
    splits: Splits | None = None
    unused: int = 0  # annotations and further pictures that have no image

    @property
    def absent_keys(self) -> list[str]:
        """The keys that the records do not get, because the annotations lack them."""
        if (annotations := self.annotations) is None:
            return []
        absent = [] if annotations.has_difficult else [DIFFICULT]
        if annotations.keypoints is None:
            absent += KEYPOINT_KEYS
        elif not annotations.keypoint_names:
            absent.append(KEYPOINT_TEXT)
        return absent

    def _written(self) -> tuple[NDArray[np.int64], Mask]:
        """Gives each object's image, and whether that image is written."""
        assert self.annotations is not None
        images = np.full(len(self.annotations.images) + 1, NONE, np.int64)
        mentioned = np.flatnonzero((self.entries != NONE) & self.chosen)
        images[self.entries[mentioned]] = mentioned
        owners = images[self.annotations.owners]
        return owners, owners != NONE

    def check_losses(self, max_skipped: int | float | None, raises: bool) -> None:
        """Refuses annotations of which more would be lost than the call allows."""
        annotations = self.annotations
        if annotations is None:
            return
        boxes, title = annotations.objects["box"], annotations.title
        if raises and (empty := (boxes[:, 2:] <= boxes[:, :2]).any(1) & self._written()[1]).any():
            place = annotations.place(int(np.argmax(empty)))
            raise dropped_box(place, f"the box {WHY_DROPPED['empty']}")
        if strays := int(np.count_nonzero(annotations.owners == NONE)):
            first = annotations.place(int(np.argmin(annotations.owners)))
            problem = (
                f"{title} has {counted(strays, 'object')} of images that it does not list, such "
                f"as {first}"
            )
            if strays > skip_limit(len(boxes), max_skipped):
                raise DatasetError(
                    f"{problem}; list those images, or pass {arg('max_skipped', strays)} to go on "
                    "without them"
                )
            warn(f"{problem}; they are skipped")
        # A misnamed YOLO file leaves its picture as background.
        bare = np.flatnonzero((self.entries == NONE) & self.chosen & annotations.covers_all)
        unpaired = np.setdiff1d(np.arange(len(annotations.images)), self.entries)
        count = min(len(bare), len(unpaired))
        limit = skip_limit(len(self.chosen), max_skipped)
        if max_skipped is None:  # In a small set, ten files may be most of them.
            limit = min(limit, len(annotations.images) - len(unpaired))
        if count > limit:
            raise DatasetError(
                f"{title} has {counted(len(unpaired), 'label file')} without an image, such as "
                f"{annotations.images[unpaired[0]]!r}, beside {counted(len(bare), 'image')} "
                f"without a label file; name them alike, or pass {arg('max_skipped', count)} if "
                "those images have no objects"
            )

    def _objects(
        self, options: ObjectOptions, stored: StoredSplits, folder: Location
    ) -> Objects | None:
        if (annotations := self.annotations) is None:
            return None
        (owners, written), count = self._written(), len(self.chosen)
        classes, positions = number_classes(annotations, written, options, stored, folder)
        order = np.argsort(owners[written], kind="stable")
        chosen = np.flatnonzero(written)[order]
        rows = annotations.objects.take(chosen)
        rows["class"] = positions[order]
        images, mentioned = np.zeros(count, ANNOTATED_IMAGE), self.entries != NONE
        images["source_id"] = np.arange(1, count + 1)
        if annotations.source_ids is not None:
            stated = np.append(annotations.source_ids, 0)[self.entries]
            # Each file of an export may count its images from 0.
            splits = list((self.splits or {"": self.chosen}).values())
            if all(len(np.unique(stated[each])) == each.sum() for each in splits):
                images["source_id"][mentioned] = stated[mentioned]
        if annotations.sizes is not None:
            images["size"][mentioned] = annotations.sizes[self.entries[mentioned]]
        starts = np.searchsorted(owners[chosen], np.arange(count + 1)).astype(np.int64)
        outlines = None if annotations.outlines is None else annotations.outlines.take(chosen)
        objects = Objects(images, starts, rows, annotations.in_pixels, classes, outlines)
        if annotations.keypoints is None:
            return objects
        names = _keypoint_names(annotations, classes.names, chosen, rows["class"])
        return replace(objects, keypoints=annotations.keypoints[chosen], keypoint_names=names)

    def with_mask_reading(self, options: ObjectOptions, stored: StoredMasks) -> JoinedAnnotations:
        """Settles what the values of the masks mean."""
        masks, is_given = self.pictures[CLASS_MASK_NAME], options.mask_values is not None
        files = masks.files.take(masks.rows[self.chosen])
        reading, names = reading_of(files, self.legend, is_given, stored)
        return replace(self, mask_reading=reading, mask_classes=names)

    def targets(
        self, options: ObjectOptions, stored: StoredSplits, folder: Location
    ) -> Attachments:
        """Numbers the classes, and gives what the packer stores. `stored` are `folder`'s splits."""
        companions = (
            Companion(
                name,
                found.files.take(np.maximum(found.rows, 0)),
                self.mask_reading if name == CLASS_MASK_NAME else None,
            )
            for name, found in self.pictures.items()
        )
        return Attachments(self._objects(options, stored, folder), tuple(companions))

    def check_outlines(self) -> None:
        """Refuses objects without an outline, since a mask made from a box would pass for real."""
        annotations = self.annotations
        assert annotations is not None
        if annotations.outlines is None:
            raise malformed(
                annotations.title,
                f"it has no outlines, as COCO and YOLO can; leave {arg('masks', True)} out",
            )
        offsets, written = annotations.outlines.offsets, self._written()[1]
        if (lacking := (np.diff(offsets) == 0) & written).any():
            place, count = annotations.place(int(np.argmax(lacking))), int(lacking.sum())
            raise malformed(
                place,
                f"it has no polygon or RLE (objects without one: {count:,} of "
                f"{int(written.sum()):,}); outline or remove them, or leave {arg('masks', True)} "
                "out",
            )
        starts = np.frombuffer(annotations.outlines.data, np.uint8)[offsets[:-1][written]]
        if (starts == ord("[")).any() and not importlib.util.find_spec("pycocotools"):
            raise ImportError("masks from polygons need pycocotools: pip install pycocotools")


def _keypoint_names(
    annotations: Annotations, classes: Sequence[str], rows: NDArray[np.int64], positions: Any
) -> list[list[bytes]] | None:
    """Gives the points' names for each of the `classes`, which the call may have renamed.

    `positions` are the classes of the objects at `rows`.
    """
    if not annotations.keypoint_names or annotations.keypoints is None:
        return None
    count = annotations.keypoints.shape[1]
    names = [[b""] * count for _ in classes]
    for position, first in zip(*np.unique(positions, return_index=True), strict=True):
        stated = annotations.objects["class"][rows[first]]
        name = annotations.names[stated] if stated < len(annotations.names) else ""
        own = annotations.keypoint_names.get(name, [])[:count]
        names[position][: len(own)] = map(class_bytes, own)
    return names
