"""Finds the images of write_images, and joins their labels, boxes and masks to them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._annotations.joining import Joined, find_annotated
from .._catalog.split_names import check_one_split
from .._dataset.manifest import Manifest
from .._dataset.naming import split_name
from .._dataset.progress import showing_bytes
from .._dataset.split import SplitState
from .._labels.labeller import Destination, Labeller
from .._labels.split_tree import named_like_splits, paths_of_parts, top_folders
from .._messages import arg
from .._sources.discover import discover
from .._sources.inputs import Inputs
from .._sources.request import Found, Request
from .._storage.archive_path import Archives
from .._storage.location import is_path, locate
from .._storage.spool import Spool
from .._system import fsdecode
from . import presets
from .image_records import ImageRecords
from .options import Options


class Given(NamedTuple):
    found: Found
    table: Any  # its location or frame
    joined: Joined | None


def settle_splits(given: Given, options: Options) -> None:
    """For a call that names no split: it takes the source's own, and never mixes them."""
    if names := _own_splits(given, options):
        options.output.take_splits(names)
    else:
        check_one_split(given.found.images.root, paths_of_parts(given.found))


def _own_splits(given: Given, options: Options) -> list[str] | None:
    """Those that the source has: as a YOLO dataset, or as its top folders."""
    images, joined = given.found.images, given.joined
    if joined is not None and joined.splits is not None:
        return list(joined.splits)
    if given.found.label_column and not options.sidecars:  # rows, whose paths are only names
        return None
    images = images if joined is None else images.take(np.flatnonzero(joined.chosen))
    labels, tops = options.labels, top_folders(images)
    if labels.labels == "folder" and tops == sorted(map(fsdecode, images.names.folders()[0])):
        return None  # the call declares these very folders to be classes
    splits = named_like_splits(tops, labels.classes or ())
    if len(splits) > 1 and splits == tops and not options.output.file_name:
        return splits
    has_table = labels.table is not None or given.found.table is not None
    if labels.labels != "auto" or has_table:  # folder labels refuse with a call for each folder
        check_one_split(images.root, splits)
    return None


def find_inputs(source: Any, options: Options, spool: Spool, split: object) -> Given:
    labels, job, recipe, archives = options.labels, options.run, options.recipe, Archives(spool)
    if options.sidecars and labels.table is not None:
        raise ValueError(f"{arg('sidecars')} makes the table, so leave {arg('table')} out")
    request = Request(
        options.output.folder,
        job.workers,
        job.storage_options,
        archives,
        options.sidecars,
        options.image_column,
        labels.used_columns,
        labels.check_table,
        takes_label_column=labels.labels == "auto",
        names_split=split is not None or labels.split_column is not None,
        keeps_png=recipe.native.png and not recipe.decoding.size,
    )
    with showing_bytes(job.progress) as spool.on_bytes:
        table, joined = labels.table, None
        if options.objects.any:
            id_column = labels.id_column if table is None else None
            found, joined = find_annotated(source, options.objects, split, id_column, request)
        else:
            found = discover(source, request)
        if is_path(table):
            table = archives.through(locate(table, job.storage_options))
            table.exists()  # which finds it while the list of its archive is at hand
    archives.forget()
    if joined is not None and job.raises:
        joined.refuse_empty_boxes()
    return Given(found, table, joined)


def labelled(
    given: Given, options: Options, neighbours: dict[str, Manifest], own: dict[str, SplitState]
) -> ImageRecords:
    """`own` are the folder's splits that the call writes, and `neighbours` the others."""
    inputs = Inputs(given.found.images)
    output, for_tfds = options.output, options.preset == "tfds"
    joined, single_file = given.joined, output.file_name is not None
    declared_splits = joined.splits if joined and output.split_folders else None
    destination = Destination(
        output.location,
        single_file,
        neighbours,
        options.keys,
        None if declared_splits else output.split_folders,
        presets.check_tfds_split if for_tfds else split_name,
    )
    labeller = Labeller(inputs, given.found, options.labels, destination, given.table)
    labelling = labeller.run(None if joined is None else joined.chosen)
    if for_tfds:
        presets.check_tfds_labels(labelling.labels, inputs.source)
    if joined is None:
        return ImageRecords(inputs.source, labelling, options, None)
    labelling.splits = declared_splits or labelling.splits
    labelling.unused_rows += joined.unused
    targets = joined.targets(options.objects, neighbours, single_file)
    return ImageRecords(inputs.source, labelling, options, targets)
