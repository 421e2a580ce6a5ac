"""Finds a call's images with their annotations, masks and extra pictures, and pairs them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import DatasetError
from .._labels.matching import NONE, Matcher
from .._labels.pairing import PartIds, join_parts
from .._labels.split_files import SplitFiles, splits_of_parts, wanted_parts
from .._labels.split_folders import among_chosen, members_of, splits_by_folder
from .._labels.twins import mask_twins
from .._messages import arg, listed, warn
from .._records.image_keys import CLASS_MASK_NAME
from .._sources.discover import discover
from .._sources.options import SourceImages, SourceOptions
from .._split_names import same_split
from .._storage.files import Files, Indexes
from .._storage.location import is_path
from .._system import fsdecode
from .._text import tidy
from .annotations import Annotations
from .class_masks import MaskFinder
from .formats import AnnotationFiles, find_annotations
from .joining import JoinedAnnotations
from .legend import Legend, legend_beside, read_legend
from .merging import merged
from .numbering import only_of_classes
from .options import ObjectOptions
from .pictures import ExtraFinder, Finder, among
from .yolo_dataset import read_yolo_dataset


def _check_no_folder_is_bare(images: Files, scope: Indexes, labelled: Indexes, title: str) -> None:
    """Refuses a folder of `scope` without any label file, which is likely another split."""
    folders, positions = images.names.folders()
    if len(bare := np.setdiff1d(positions[scope], positions[labelled])):
        names = listed([fsdecode(folders[number]) or "." for number in bare], 3)
        raise DatasetError(
            f"{title} has no label file for any image in {names}; check {arg('annotations')}, or "
            "leave those images out of the source. If they have no objects, give one of them an "
            "empty label file"
        )


def _joined(
    found: AnnotationFiles, images: Files, title: str, checks_folders: bool = True
) -> JoinedAnnotations:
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
    return JoinedAnnotations(chosen, merged(title, read), entries, splits=splits, unused=unused)


def _whole(annotations: Annotations, images: Files) -> AnnotationFiles:
    """Wraps annotations that have been read already as one part for all the images."""
    return AnnotationFiles(
        lambda files, matcher: annotations, [SplitFiles("", images, np.arange(len(images)))]
    )


def _with_annotations(
    found: SourceImages,
    options: ObjectOptions,
    split: object,
    id_column: str | None,
    sources: SourceOptions,
) -> JoinedAnnotations:
    given, images = options.annotations, found.images
    if isinstance(given, str) and found.table is not None and tidy(given) in found.table.columns:
        from .box_table import read_box_column

        annotations = read_box_column(found, tidy(given), options)
        return JoinedAnnotations(
            np.ones(len(images), np.bool_), annotations, np.arange(len(images))
        )
    if not is_path(given):
        from .box_table import read_box_table

        return _joined(_whole(read_box_table(given, id_column, options), images), images, "")
    location = sources.locate(given)
    files = find_annotations(location, images, options, id_column, split, sources)
    parts = wanted_parts(files.parts, images, split, str(location), files.is_root)
    return _joined(files._replace(parts=parts), images, str(location))


def _legend(files: Files | None, values: Any, sources: SourceOptions) -> Legend | None:
    """Gives the call's mask_values, or else reads a legend beside the masks' `files`."""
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
    joined: JoinedAnnotations, name: str, finder: Finder, images: Files, split: object
) -> JoinedAnnotations:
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
    """Takes masks and extra pictures out of the images, since a dataset's root holds them too."""
    if found.table is not None or found.ordered or found.is_rows:
        return found
    images = found.images
    for finder in finders.values():
        if finder.files is not None and not (is_own := among(images, finder.files)).all():
            images = images.where(~is_own)
    twins = among(images, found.images.where(mask_twins(found.images)))
    return replace(found, images=images if twins.all() else images.where(~twins))


def _in_splits(joined: JoinedAnnotations) -> JoinedAnnotations:
    """Keeps only the images that are in a split, if the annotations or masks declare any."""
    chosen, splits = joined.chosen, joined.splits
    if splits is None:
        return joined
    if not (chosen := chosen & members_of(splits)).any():
        raise DatasetError(
            f"no image of the splits {listed(splits)} has annotations or a mask; check their lists"
        )
    return replace(joined, chosen=chosen, splits=among_chosen(splits, chosen))


def _of_other_splits(joined: JoinedAnnotations, images: Files, split: object) -> int:
    """Counts the images outside the list and the folder of the declared split that is chosen."""
    splits = joined.splits or {}
    if not isinstance(split, str) or len(splits) != 1 or not (name := same_split(split, splits)):
        return 0
    in_folder = splits_by_folder(images).get(name, False)
    return int(np.count_nonzero(~(splits[name] | in_folder)))


def find_annotated(
    source: Any,
    options: ObjectOptions,
    split: object,
    id_column: str | None,
    sources: SourceOptions,
) -> tuple[SourceImages, JoinedAnnotations, int]:
    """Finds the images of a call that has annotations or further pictures, and pairs them.

    It also counts the images that are left out because `split` chooses another split than theirs.
    """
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
        joined = JoinedAnnotations(np.ones(len(found.images), np.bool_))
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
    others = _of_other_splits(joined, found.images, split)
    joined = _in_splits(joined)
    if options.instance_masks:
        joined.check_outlines()
    return found, joined, others
