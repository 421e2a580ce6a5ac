"""write_images: checks the options, finds the images, labels them, plans, writes and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from .._annotations.joining import Joined, find_annotated
from .._annotations.options import ObjectOptions
from .._catalog.split_names import check_one_split
from .._dataset.folder import ClassesTaken, OutputFolder
from .._dataset.manifest import Manifest
from .._dataset.naming import split_name
from .._dataset.progress import showing_bytes
from .._dataset.split import SplitState
from .._dataset.upgrade import earlier_options
from .._labels.labeller import Destination, Labeller
from .._labels.options import LabelOptions
from .._labels.split_tree import named_like_splits, paths_of_parts, top_folders
from .._messages import arg
from .._options import choice, flag
from .._pixels.decode import MAX_PIXELS
from .._records.image_keys import DIFFICULT, RecordKeys
from .._sources.discover import discover
from .._sources.inputs import Inputs
from .._sources.request import Found, Request
from .._storage.archive_path import Archives
from .._storage.location import PathLike, StorageOptions, is_path, locate
from .._storage.spool import Spool
from .._system import fsdecode
from . import presets
from .image_plan import ImagePlanner
from .image_records import ImageRecords
from .options import Options, OutputOptions, RunOptions
from .recipe import DEFAULT_QUALITY, Recipe
from .report import Report
from .run import run


def write_images(
    source: Any,
    out: PathLike,
    *,
    workers: int | None = None,
    split: str | Mapping[str, float] | None = None,
    shards: int | None = None,
    shard_size: int | str = "150MB",
    shuffle: bool = True,
    seed: int = 0,
    compression: str | None = None,
    labels: str | Mapping[Any, Any] | Callable[[Any], Any] | Iterable[Any] | None = "auto",
    classes: Sequence[str] | None = None,
    label_offset: int | None = None,
    table: Any = None,
    id_column: str | None = None,
    columns: str | Sequence[str] | Mapping[str, Any] | None = None,
    split_column: str | None = None,
    features: Mapping[Any, Any] | Callable[[Any], Any] | None = None,
    encoding: Literal["original", "jpeg", "png", "raw"] = "original",
    resize: int | tuple[int, int] | None = None,
    fit: Literal["stretch", "crop", "pad", "shorter", "longer"] = "stretch",
    orientation: Literal["stored", "upright"] | None = None,
    channels: Literal[1, 3, 4] | None = None,
    quality: int = DEFAULT_QUALITY,
    keys: Mapping[str, str | None] | None = None,
    preset: Literal["imagenet", "tfds"] | None = None,
    name: str | None = None,
    check: Literal["structure", "decode"] = "decode",
    on_error: Literal["skip", "raise"] = "skip",
    max_skipped: int | float | None = None,
    max_pixels: int = MAX_PIXELS,
    max_file_size: int | str = "256MB",
    overwrite: bool = False,
    fsync: bool | None = None,
    dry_run: bool = False,
    progress: bool | Callable[[int, int], object] | None = None,
    executor: Any = None,
    part: tuple[int, int] | None = None,
    storage_options: StorageOptions = None,
    sidecars: bool = False,
    image_column: str | None = None,
    scratch: PathLike | None = None,
    annotations: Any = None,
    masks: PathLike | Mapping[Any, Any] | Callable[[Any], Any] | bool | None = None,
    label_separator: str | None = None,
    group_by: str | Mapping[Any, Any] | Callable[[Any], Any] | None = None,
) -> Report:
    """Convert images to shuffled, labelled TFRecord shards.

    Every record decodes in TensorFlow, or its file is reported as skipped. The same input and
    options give the same bytes, and after any interruption the same call finishes the job.

    Args:
        source: A glob (``**`` recurses), a folder or a list of paths, local or URLs. A tar or zip
            counts as a folder. Also Parquet files, a frame or dicts with a picture in each row; or
            an array, or an iterable of encoded bytes, Pillow images or arrays; or the
            ``data.yaml`` of a YOLO dataset.
        out: A folder, or one file if the name ends in ``.tfrecord`` or the like.
        workers: Threads; by default the usable CPUs. Slow storage can use more.
        split: This set's name, or fractions such as ``{"train": 0.9, "validation": 0.1}``.
            By default ``"train"``, or the top folders if all are named like splits.
        shards: The number of shards of each split, instead of ``shard_size``.
        shard_size: The size to aim at, before compression.
        shuffle: Shuffle across all shards.
        seed: Fixes the shuffle and the split.
        compression: ``"gzip"`` or ``"zlib"``.
        labels: ``"folder"``, ``None``, a column, or a mapping, function or sequence that gives
            a class name, an id or a list of them; or a list of one-hot columns. ``"auto"`` takes a
            column that the source declares to be the label, or else folders if that is unambiguous.
        classes: Class names in id order; by default those of another split, or sorted.
        label_offset: Added to every id; by default 0, or 1 for ``preset="imagenet"``.
        table: A CSV, JSON or Parquet path, or a pandas, Polars, DuckDB or Arrow frame, with a
            row for each image.
        id_column: The column that names the images, if more than one could.
        columns: Columns to store as features, or ``"all"``. A dict of name to spec declares their
            types, as in ``{"box": VarLenFeature("int64")}``.
        split_column: The column that names each image's split.
        features: A mapping or function that gives a dict of further features.
        encoding: ``"original"`` keeps JPEG and PNG bytes where it can; the others force one.
        resize: ``(height, width)`` or one integer.
        fit: How the picture meets that size.
        orientation: ``"upright"``, the default, encodes a picture anew if its EXIF tag turns it.
            ``"stored"`` leaves it as it is, and is the default of ``preset="imagenet"`` without
            ``resize``, a forced ``encoding``, annotations or masks.
        channels: 1, 3 or 4; by default the image's own, or 3 for raw pixels.
        quality: Of the JPEGs that are encoded anew.
        keys: Renames features, or drops them with ``None``.
        preset: The keys, labels and file names of classic ImageNet or of TensorFlow Datasets.
        name: A template for shard names, with ``{split}``, ``{index}``, ``{total}``, ``{count}``.
        check: ``"decode"`` reads the picture data of every image. ``"structure"`` reads only the
            layout of those that keep their bytes, which is faster for files that you trust.
        on_error: Skip a bad image, or raise :class:`ImageError`.
        max_skipped: Fail past this count or fraction; by default past ten and 10%, or at all.
        max_pixels: Larger pictures are skipped without being decoded.
        max_file_size: Larger files are skipped without being read.
        overwrite: Replace a split that was written from other pictures or labels, or with other
            options. It stays whole until the new shards are complete.
        fsync: Make the result survive a power cut. By default only if it replaces stored data.
        dry_run: Return the plan's counts and write nothing.
        progress: A bar (by default on a terminal or in a notebook), or ``callback(done, total)``.
        executor: A Dask ``Client`` or a ``concurrent.futures.Executor`` to write the shards.
        part: ``(i, n)`` writes every n-th shard from the i-th, for job arrays.
        storage_options: Passed to fsspec for URLs.
        sidecars: Take the files that share an image's stem as its columns, as in WebDataset.
        image_column: The column of rows that holds the pictures, if more than one could.
        scratch: The folder for a copy of what can only be read in order, such as a gzipped tar;
            by default in ``out``.
        annotations: Boxes: a COCO file, a folder of VOC or YOLO files, or a table with a row for
            each. They choose the images, and ``classes`` and ``label_offset`` then apply to them.
        masks: Masks of classes: a folder, or a mapping or function that gives paths or pictures.
            ``True`` stores a mask for each outline in ``annotations``.
        label_separator: Divides a cell into several labels.
        group_by: A column, mapping or function that names each image's group, such as its
            patient. No group is divided between the fractions of ``split``.

    Example::

        report = fasttfr.write_images("photos/*/*.jpg", "shards", workers=16)
        print(report)
    """
    preset = choice("preset", preset, (None, "imagenet", "tfds"))
    objects = ObjectOptions(
        source,
        annotations=annotations,
        masks=masks,
        classes=classes,
        label_offset=label_offset,
        preset=preset,
    )
    if orientation is None:
        keeps_bytes = resize is None and encoding == "original" and not objects.any
        orientation = "stored" if preset == "imagenet" and keeps_bytes else "upright"
    output = OutputOptions(
        locate(out, storage_options),
        split=split,
        split_column=split_column,
        shards=shards,
        shard_size=shard_size,
        shuffle=shuffle,
        seed=seed,
        compression=compression,
        name=name,
        preset=preset,
    )
    options = Options(
        preset,
        Recipe.checked(
            encoding=encoding,
            resize=resize,
            fit=fit,
            orientation=orientation,
            channels=channels,
            quality=quality,
            check=check,
            max_pixels=max_pixels,
            max_file_size=max_file_size,
            preset=preset,
        ),
        RecordKeys.of(preset, keys, objects.keys),
        LabelOptions(
            labels=labels,
            classes=classes,
            label_offset=label_offset,
            table=table,
            id_column=id_column,
            columns=columns,
            split_column=split_column,
            features=features,
            preset=preset,
            label_separator=label_separator,
            group_by=group_by,
            has_boxes=objects.has_boxes,
        ),
        objects,
        output,
        RunOptions(
            workers=workers,
            on_error=on_error,
            max_skipped=max_skipped,
            overwrite=overwrite,
            fsync=fsync,
            dry_run=dry_run,
            progress=progress,
            executor=executor,
            part=part,
            storage_options=storage_options,
            scratch=scratch,
        ),
        flag("sidecars", sidecars),
        image_column,
    )
    with closing(Spool(options.spool_folder(), shared=executor is not None)) as spool:
        given = _find(source, options, spool, split)
        if split is None and split_column is None:
            if names := _own_splits(given, options):
                output.take_splits(names)
            else:
                check_one_split(given.found.images.root, paths_of_parts(given.found))
        if given.joined and given.joined.annotations and not given.joined.annotations.has_difficult:
            options = replace(options, keys=options.keys.without(DIFFICULT))
        try:
            return _convert(given, options)
        except ClassesTaken:  # this time, the plan takes the other split's classes
            return _convert(given, options)


class _Given(NamedTuple):
    found: Found
    table: Any  # its location or frame
    joined: Joined | None


def _own_splits(given: _Given, options: Options) -> list[str] | None:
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


def _find(source: Any, options: Options, spool: Spool, split: object) -> _Given:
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
    return _Given(found, table, joined)


def _is_own(stem: str, state: SplitState, options: Options) -> bool:
    """Whether the call writes this split. Those that a table names are known by their options."""
    output = options.output
    if options.labels.split_column is not None:
        return any(each.options.get("split_column") for each in state.manifests)
    return stem == output.file_name if output.file_name else stem in output.split_names


def _convert(given: _Given, options: Options) -> Report:
    folder = OutputFolder(options.output, options.run)
    own = {stem: state for stem, state in folder.states.items() if _is_own(stem, state, options)}
    if not options.run.overwrite:
        finished = (each.manifest for each in own.values() if each.finished and each.manifest)
        options = replace(options, earlier=earlier_options(finished))
    records = _labelled(given, options, folder.latest_but(own))
    return run(ImagePlanner(records, folder, own).plan(), folder, options.run)


def _labelled(given: _Given, options: Options, neighbours: dict[str, Manifest]) -> ImageRecords:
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
