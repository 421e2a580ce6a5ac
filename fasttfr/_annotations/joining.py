"""Joins annotations and masks to their images, and decides which images they choose."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.task import SkipBudget
from .._errors import DatasetError
from .._labels.classes import StoredSplits
from .._labels.matching import NONE, Matcher
from .._messages import arg
from .._native import ANNOTATED_IMAGE
from .._options import counted, listed, warn
from .._sources.discover import discover
from .._sources.options import SourceImages, SourceOptions
from .._storage.files import Files
from .._storage.location import Location
from .._system import fsdecode
from .annotations import Annotations, malformed
from .class_masks import ClassMasks, find_class_masks
from .formats import read_annotations
from .numbering import number_classes
from .options import ObjectOptions
from .targets import WHY_DROPPED, Objects, Targets
from .yolo_dataset import read_yolo_dataset

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Joined:
    """Each array has an item for each image. `entries` are places in `annotations.images`."""

    chosen: Mask
    annotations: Annotations | None = None
    entries: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    masks: ClassMasks | None = None
    splits: dict[str, Mask] | None = None
    unused: int = 0  # annotations and masks that have no image

    def _written(self) -> tuple[NDArray[np.int64], Mask]:
        """Each object's image, and whether that is one to write."""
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
            if strays > SkipBudget(len(boxes), max_skipped, False).limit:
                raise DatasetError(
                    f"{problem}; list those images, or pass {arg('max_skipped', strays)} to go on "
                    "without them"
                )
            warn(f"{problem}; they are skipped")
        # A misnamed YOLO file leaves its picture as background.
        bare = np.flatnonzero(self.entries == NONE) if annotations.covers_all else ()
        unpaired = np.setdiff1d(np.arange(len(annotations.images)), self.entries)
        count = min(len(bare), len(unpaired))
        if count and count > SkipBudget(len(self.chosen), max_skipped, False).limit:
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
            images["source_id"][mentioned] = annotations.source_ids[self.entries[mentioned]]
        if annotations.sizes is not None:
            images["size"][mentioned] = annotations.sizes[self.entries[mentioned]]
        splits = np.searchsorted(owners[chosen], np.arange(count + 1)).astype(np.int64)
        outlines = None if annotations.outlines is None else annotations.outlines.take(chosen)
        return Objects(images, splits, rows, annotations.in_pixels, classes, outlines)

    def targets(self, options: ObjectOptions, stored: StoredSplits, folder: Location) -> Targets:
        """`stored` are the splits that the output's `folder` has."""
        found = self.masks
        masks = None if found is None else found.files.take(np.maximum(found.rows, 0))
        return Targets(self._objects(options, stored, folder), masks)

    def check_outlines(self) -> None:
        """A mask that was made up from a box would pass for a real one."""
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


def dropped_box(place: str, reason: str) -> DatasetError:
    return DatasetError(
        f"{place}: {reason}; correct it ({arg('on_error', 'skip')} drops such boxes)"
    )


def _with_annotations(annotations: Annotations, matcher: Matcher) -> Joined:
    entries, unused = matcher.join(
        annotations.images, annotations.title, annotations.image_place, "annotated file"
    )
    strays = int(np.count_nonzero(annotations.owners == NONE))
    if not len(annotations.objects):
        warn(
            f"{annotations.title} has no objects, so no record gets any; check that it is the one "
            "meant"
        )
    return Joined(
        (entries != NONE) | annotations.covers_all, annotations, entries, unused=unused + strays
    )


def _check_no_folder_is_bare(images: Files, entries: NDArray[np.int64], title: str) -> None:
    """YOLO's images need no label file, but a whole folder without one is likely another split."""
    folders, positions = images.names.folders()
    if len(bare := np.setdiff1d(positions, positions[entries != NONE])):
        names = listed([fsdecode(folders[number]) or "." for number in bare], 3)
        raise DatasetError(
            f"{title} has no label file for any image in {names}; check {arg('annotations')}, or "
            "leave those images out of the source. If they have no objects, give one of them an "
            "empty label file"
        )


def find_annotated(
    source: Any,
    options: ObjectOptions,
    split: object,
    id_column: str | None,
    sources: SourceOptions,
) -> tuple[SourceImages, Joined]:
    """The images of a call that has annotations or masks, with those."""
    annotations = splits = None
    if options.is_dataset:
        sources.expect_columns(False)
        file = sources.locate(source)
        found, annotations, splits = read_yolo_dataset(file, split, options.instance_masks, sources)
    else:
        found = discover(source, sources)
    matcher = Matcher(found.images)
    if options.annotations is not None:
        annotations = read_annotations(options, id_column, matcher, sources)
    joined = Joined(np.ones(len(found.images), np.bool_))
    if annotations is not None:
        joined = replace(_with_annotations(annotations, matcher), splits=splits)
        if annotations.covers_all and not options.is_dataset:
            _check_no_folder_is_bare(found.images, joined.entries, annotations.title)
    if options.instance_masks:
        joined.check_outlines()
    if options.class_masks is not None:
        masks = find_class_masks(options.class_masks, found.images, joined.chosen, matcher, sources)
        chosen = joined.chosen & (masks.rows != NONE)
        if not chosen.any():
            raise DatasetError(
                f"no image has both {arg('annotations')} and one of the {arg('masks')}; check them"
            )
        joined = replace(joined, chosen=chosen, masks=masks, unused=joined.unused + masks.unused)
    return found, joined
