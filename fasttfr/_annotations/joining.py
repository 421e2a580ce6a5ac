"""Joins annotations and further pictures to their images, and decides which images they choose."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.task import SkipBudget
from .._errors import DatasetError
from .._labels.classes import StoredSplits
from .._labels.matching import NONE, Matcher
from .._labels.pairing import PartIds, join_parts
from .._labels.split_files import Part, splits_of_parts, wanted_parts
from .._labels.split_folders import Splits, among_chosen, members_of
from .._labels.twins import mask_twins
from .._messages import arg
from .._native import ANNOTATED_IMAGE
from .._options import counted, listed, warn
from .._pixels.masks import MaskReading
from .._records.image_keys import CLASS_MASK_NAME, DIFFICULT, KEYPOINT_KEYS, KEYPOINT_TEXT
from .._sources.discover import discover
from .._sources.options import SourceImages, SourceOptions
from .._storage.files import Files, Indexes
from .._storage.location import Location, is_path
from .._system import fsdecode
from .._text import tidy
from .annotations import Annotations, malformed
from .class_masks import MaskFinder
from .formats import Found, find_annotations
from .label_map import class_bytes
from .legend import Legend, legend_beside, read_legend
from .mask_survey import reading_of
from .merging import merged
from .numbering import number_classes, only_of_classes
from .options import ObjectOptions
from .pictures import ExtraFinder, Finder, Pictures, among
from .stored_masks import StoredMasks
from .targets import WHY_DROPPED, Companion, Objects, Targets, dropped_box
from .yolo_dataset import read_yolo_dataset

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Joined:
    """Each array has an item for each image. `entries` are places in `annotations.images`."""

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
        """Those that the records get only if the annotations have them."""
        if (annotations := self.annotations) is None:
            return []
        absent = [DIFFICULT] * (not annotations.has_difficult)
        if annotations.keypoints is None:
            return [*absent, *KEYPOINT_KEYS]
        return absent + [KEYPOINT_TEXT] * (not annotations.keypoint_names)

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
        bare = np.flatnonzero((self.entries == NONE) & self.chosen & annotations.covers_all)
        unpaired = np.setdiff1d(np.arange(len(annotations.images)), self.entries)
        count = min(len(bare), len(unpaired))
        limit = SkipBudget(len(self.chosen), max_skipped, False).limit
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

    def with_mask_reading(self, options: ObjectOptions, stored: StoredMasks) -> Joined:
        """Settles what the values of the masks mean."""
        masks, is_given = self.pictures[CLASS_MASK_NAME], options.mask_values is not None
        files = masks.files.take(masks.rows[self.chosen])
        reading, names = reading_of(files, self.legend, is_given, stored)
        return replace(self, mask_reading=reading, mask_classes=names)

    def targets(self, options: ObjectOptions, stored: StoredSplits, folder: Location) -> Targets:
        """`stored` are the splits that the output's `folder` has."""
        companions = (
            Companion(
                name,
                found.files.take(np.maximum(found.rows, 0)),
                self.mask_reading if name == CLASS_MASK_NAME else None,
            )
            for name, found in self.pictures.items()
        )
        return Targets(self._objects(options, stored, folder), tuple(companions))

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


def _keypoint_names(
    annotations: Annotations, classes: Sequence[str], rows: NDArray[np.int64], positions: Any
) -> list[list[bytes]] | None:
    """For each class, which the call may have renamed. `positions` are those of the `rows`."""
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


def _check_no_folder_is_bare(images: Files, scope: Indexes, labelled: Indexes, title: str) -> None:
    """YOLO's images need no label file, but a whole folder without one is likely another split."""
    folders, positions = images.names.folders()
    if len(bare := np.setdiff1d(positions[scope], positions[labelled])):
        names = listed([fsdecode(folders[number]) or "." for number in bare], 3)
        raise DatasetError(
            f"{title} has no label file for any image in {names}; check {arg('annotations')}, or "
            "leave those images out of the source. If they have no objects, give one of them an "
            "empty label file"
        )


def _joined(found: Found, images: Files, title: str, checks_folders: bool = True) -> Joined:
    """Reads each part, and matches its ids among its own images."""
    parts, read = found.parts, list[Annotations]()

    def ids_of(number: int, matcher: Matcher) -> PartIds:
        read.append(own := found.read(parts[number].files, matcher))
        return PartIds(own.images, own.title, own.image_place)

    scopes = [part.images for part in parts]
    entries, described, unused = join_parts(scopes, images, ids_of, "annotated file")
    for number, (part, own) in enumerate(zip(parts, read, strict=True)):
        unused += int(np.count_nonzero(own.owners == NONE))
        if own.covers_all and part.is_sole:
            if checks_folders:
                _check_no_folder_is_bare(images, part.images, described[number], own.title)
            described[number] = part.images
    chosen = np.zeros(len(images), np.bool_)
    chosen[np.concatenate(described)] = True
    splits = found.listed or splits_of_parts(parts, described, len(images))
    return Joined(chosen, merged(title, read), entries, splits=splits, unused=unused)


def _whole(annotations: Annotations, images: Files) -> Found:
    """For annotations that have been read already."""
    return Found(lambda files, matcher: annotations, [Part("", images, np.arange(len(images)))])


def _with_annotations(
    found: SourceImages,
    options: ObjectOptions,
    split: object,
    id_column: str | None,
    sources: SourceOptions,
) -> Joined:
    given, images = options.annotations, found.images
    if isinstance(given, str) and found.table is not None and tidy(given) in found.table.columns:
        from .box_table import read_box_column

        annotations = read_box_column(found, tidy(given), options)
        return Joined(np.ones(len(images), np.bool_), annotations, np.arange(len(images)))
    if not is_path(given):
        from .box_table import read_box_table

        return _joined(_whole(read_box_table(given, id_column, options), images), images, "")
    location = sources.locate(given)
    files = find_annotations(location, images, options, id_column, split, sources)
    parts = wanted_parts(files.parts, images, split, str(location), files.is_root)
    return _joined(files._replace(parts=parts), images, str(location))


def _legend(files: Files | None, values: Any, sources: SourceOptions) -> Legend | None:
    """`files` are the masks if they lie in folders, and `values` is the call's mask_values."""
    if is_path(values):
        return read_legend(sources.locate(values))
    if values is not None:
        return Legend(values, {}, arg("mask_values"))
    return None if files is None else legend_beside(files)


def _finders(
    found: SourceImages, options: ObjectOptions, sources: SourceOptions
) -> dict[str, Finder]:
    finders: dict[str, Finder] = {}
    if options.class_masks is not None:
        finders[CLASS_MASK_NAME] = MaskFinder(options.class_masks, found, sources)
    for name, given in options.extra_images.items():
        finders[name] = ExtraFinder(name, given, found, sources)
    return finders


def _with_pictures(
    joined: Joined, name: str, finder: Finder, images: Files, split: object
) -> Joined:
    pictures = finder.find(images, joined.chosen, split)
    chosen = joined.chosen & (pictures.rows != NONE)
    if not chosen.any():
        others = "annotations" if joined.annotations else "other pictures"
        raise DatasetError(
            f"no image has both its {others} and its {finder.noun}; check {arg(finder.argument)}"
        )
    # The lists of a VOC tree count before the folders of extra pictures.
    is_mask = name == CLASS_MASK_NAME
    return replace(
        joined,
        chosen=chosen,
        pictures=joined.pictures | {name: pictures},
        splits=(pictures.splits or joined.splits) if is_mask else joined.splits or pictures.splits,
        unused=joined.unused + pictures.unused,
    )


def _without_companions(found: SourceImages, finders: dict[str, Finder]) -> SourceImages:
    """A dataset's root holds its masks and extra pictures too."""
    if found.table is not None or found.ordered or found.is_rows:
        return found
    images = found.images
    for finder in finders.values():
        if finder.files is not None and not (is_own := among(images, finder.files)).all():
            images = images.where(~is_own)
    twins = among(images, found.images.where(mask_twins(found.images)))
    return replace(found, images=images if twins.all() else images.where(~twins))


def _in_splits(joined: Joined) -> Joined:
    """Where the annotations or masks declare splits, it keeps only the images that are in one."""
    chosen, splits = joined.chosen, joined.splits
    if splits is None:
        return joined
    if not (chosen := chosen & members_of(splits)).any():
        raise DatasetError(
            f"no image of the splits {listed(splits)} has annotations or a mask; check their lists"
        )
    return replace(joined, chosen=chosen, splits=among_chosen(splits, chosen))


def find_annotated(
    source: Any,
    options: ObjectOptions,
    split: object,
    id_column: str | None,
    sources: SourceOptions,
) -> tuple[SourceImages, Joined]:
    """The images of a call that has annotations or further pictures, with those."""
    if options.is_dataset:
        sources.check_without_columns()
        file = sources.locate(source)
        found, labels, splits = read_yolo_dataset(file, split, options.instance_masks, sources)
        finders = _finders(found, options, sources)
        joined = _joined(_whole(labels, found.images), found.images, "", checks_folders=False)
        joined = replace(joined, splits=splits)
    else:
        found = discover(source, sources)
        finders = _finders(found, options, sources)
        found = _without_companions(found, finders)
        joined = Joined(np.ones(len(found.images), np.bool_))
        if options.annotations is not None:
            joined = _with_annotations(found, options, split, id_column, sources)
    if (annotations := joined.annotations) is not None:
        if not len(annotations.objects):
            warn(
                f"{annotations.title} has no objects, so no record gets any; check that it is the "
                "one meant"
            )
        elif options.other_classes == "drop":
            joined = replace(
                joined, annotations=only_of_classes(annotations, options.classes or [])
            )
    for name, finder in finders.items():
        joined = _with_pictures(joined, name, finder, found.images, split)
    if (masks := finders.get(CLASS_MASK_NAME)) is not None:
        joined = replace(joined, legend=_legend(masks.files, options.mask_values, sources))
    joined = _in_splits(joined)
    if options.instance_masks:
        joined.check_outlines()
    return found, joined
