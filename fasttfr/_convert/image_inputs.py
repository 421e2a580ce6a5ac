"""Finds the images of write_images, and joins their labels, boxes and masks to them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dataset.manifest import Manifest
from .._dataset.naming import split_name
from .._dataset.progress import showing_bytes
from .._dataset.split import SplitState
from .._labels.classes import StoredSplits
from .._labels.folders import FolderTree
from .._labels.labeller import Destination, Splits, label_images
from .._labels.twins import check_no_mask_twins
from .._messages import arg
from .._sources.discover import discover
from .._sources.options import SourceImages, SourceOptions
from .._storage.archive_path import Archives
from .._storage.location import is_path, locate
from .._storage.spool import Spool
from . import presets
from .image_records import ImageRecords
from .options import Options

if TYPE_CHECKING:
    from .._annotations.joining import Joined
    from .._labels.split_files import Part
    from .._storage.files import Files


class Given(NamedTuple):
    """The images of a call with their table and annotations, before they get labels."""

    found: SourceImages
    table: Any  # its location or frame, or the files of each split
    joined: Joined | None
    chosen: NDArray[np.bool_]  # all images, unless annotations or masks choose some
    splits: Splits | None = None  # those that the source declares or shows
    tree: FolderTree | None = None  # the images' folders, if they were searched for splits


def _with_source_splits(given: Given, options: Options) -> Given:
    """The splits that annotations or masks declare, or that the top folders are named like."""
    if given.joined is not None and given.joined.splits is not None:
        return given._replace(splits=given.joined.splits)
    if given.found.label_column and not options.sidecars:  # The paths of rows are only names.
        return given
    labels = options.labels
    tree = FolderTree(given.found, given.chosen, labels.classes or (), options.output.location)
    return given._replace(splits=tree.splits(are_labels=labels.labels == "folder"), tree=tree)


def _of_named_split(images: Files, parts: list[Part], split: object, title: object) -> Any:
    """Where each split has its own table, a `split` that names one of them chooses its images."""
    from .._annotations.pairing import chosen_split
    from .._labels.split_files import splits_by_folder

    splits = splits_by_folder(images) if any(part.split for part in parts) else {}
    name = chosen_split(split, splits, title)
    return splits[name] if name else True


def find_inputs(source: Any, options: Options, spool: Spool, split: object) -> Given:
    """A call that names no split takes the source's own, which `options.output` is told."""
    labels, job, recipe = options.labels, options.run, options.recipe
    archives = Archives(spool, options.sidecars)
    if options.sidecars and labels.table is not None:
        raise ValueError(f"{arg('sidecars')} makes the table, so leave {arg('table')} out")
    sources = SourceOptions(
        options.output.folder,
        job.workers,
        job.storage_options,
        archives,
        options.sidecars,
        options.image_column,
        labels.used_columns,
        labels.table_problem(),
        takes_label_column=labels.labels == "auto",
        names_split=split is not None or labels.split_column is not None,
        keeps_png=recipe.native.png and not recipe.decoding.size,
        linked_columns=options.objects.columns,
    )
    with showing_bytes(job.progress) as spool.on_bytes:
        table, joined = labels.table, None
        if options.objects.any:
            from .._annotations.joining import find_annotated

            id_column = labels.id_column if table is None else None
            found, joined = find_annotated(source, options.objects, split, id_column, sources)
        else:
            found = discover(source, sources)
            if table is None and not (found.ordered or found.is_rows or options.sidecars):
                check_no_mask_twins(found.images, labels.labels == "folder" or bool(labels.classes))
        if is_path(table):
            table = archives.through(locate(table, job.storage_options))
            if (root := sources.locate(labels.table)).absolute == found.images.root.absolute:
                table = root  # The source's own archive is a dataset's root.
            table.exists()  # which finds it while the list of its archive is at hand
            if not found.is_rows:
                from .._labels.label_table import tables_of_splits

                table = tables_of_splits(table, found.images, sources) or table
    archives.forget()
    if joined is not None:
        joined.check_losses(job.max_skipped, job.raises)
    chosen = np.ones(len(found.images), np.bool_) if joined is None else joined.chosen
    chosen[list(found.null_rows)] = False
    if is_path(labels.table) and isinstance(table, list):
        chosen &= _of_named_split(found.images, table, split, labels.table)
    given = Given(found, table, joined, chosen)
    if not sources.names_split and (given := _with_source_splits(given, options)).splits:
        options.output.take_splits(list(given.splits))
    return given


def labelled(
    given: Given, options: Options, neighbours: dict[str, Manifest], own: dict[str, SplitState]
) -> ImageRecords:
    """`own` are the folder's splits that the call writes, and `neighbours` the others."""
    found, joined, output = given.found, given.joined, options.output
    single_file, for_tfds = output.file_name is not None, options.preset == "tfds"
    stored = StoredSplits.of(
        own.values(), neighbours, options.stored(), single_file, options.run.overwrite
    )
    check_split = presets.check_tfds_split if for_tfds else split_name
    destination = Destination(output.location, stored, options.keys, check_split)
    labelling = label_images(
        found, given.chosen, given.splits, given.tree, given.table, options.labels, destination
    )
    if for_tfds:
        presets.check_tfds_labels(labelling.labels, found.images)
    if joined is None:
        return ImageRecords(found.images, labelling, options, None)
    labelling = replace(labelling, unused_rows=labelling.unused_rows + joined.unused)
    targets = joined.targets(options.objects, stored, output.folder)
    return ImageRecords(found.images, labelling, options, targets)
