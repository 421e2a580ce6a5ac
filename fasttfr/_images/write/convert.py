"""write_images: checks the options, finds the images, labels them, plans, writes and reports."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

from ..._messages import Message
from ..._options import choice, flag
from ..._pixels.decode import MAX_PIXELS
from ..._shards.naming import split_name
from ..._shards.progress import showing_bytes
from ..._storage.archive_path import Archives
from ..._storage.location import PathLike, StorageOptions, is_path, locate
from ..._storage.spool import Spool
from ..keys import RecordKeys
from ..labels.labeller import Destination, Labeller, Labelling
from ..labels.options import LabelOptions
from ..labels.split_tree import split_folders
from ..sources.discover import discover
from ..sources.inputs import Inputs
from ..sources.request import Found, Request
from . import presets
from .estimate import record_size
from .folder import ClassesTaken, OutputFolder
from .job import Job
from .options import Options, OutputOptions, RunOptions
from .plan import Plan
from .recipe import DEFAULT_QUALITY, Recipe
from .report import Report
from .summary import report_of, warn_of_outcome, warn_of_splits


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
    check: Literal["structure", "decode"] = "structure",
    on_error: Literal["skip", "raise"] = "skip",
    max_skipped: int | float | None = None,
    max_pixels: int = MAX_PIXELS,
    max_file_size: int | str = "256MB",
    overwrite: bool = False,
    fsync: bool = False,
    dry_run: bool = False,
    progress: bool | Callable[[int, int], object] | None = None,
    executor: Any = None,
    part: tuple[int, int] | None = None,
    storage_options: StorageOptions = None,
    sidecars: bool = False,
    image_column: str | None = None,
    scratch: PathLike | None = None,
) -> Report:
    """Convert images to shuffled, labelled TFRecord shards.

    Every record decodes in TensorFlow, or its file is reported as skipped. The same input and
    options give the same bytes, and after any interruption the same call finishes the job.

    Args:
        source: A glob (``**`` recurses), a folder or a list of paths, local or URLs. A tar or zip
            counts as a folder. Also Parquet files, a frame or dicts with a picture in each row; or
            an array, or an iterable of encoded bytes, Pillow images or arrays.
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
            a class name or an id. ``"auto"`` takes a column that the source declares to be the
            label, or else folders if that is unambiguous.
        classes: Class names in id order; by default those of another split, or sorted.
        label_offset: Added to every id; by default 0, or 1 for ``preset="imagenet"``.
        table: A CSV, TSV or Parquet path, or a pandas, Polars, DuckDB or Arrow frame, with a
            row for each image.
        id_column: The column that names the images, if more than one could.
        columns: Columns to store as features, or ``"all"``. A dict of name to spec declares their
            types, as in ``{"box": VarLenFeature("int64")}``.
        split_column: The column that names each image's split.
        features: A mapping or function that gives a dict of further features.
        encoding: ``"original"`` keeps JPEG and PNG bytes where it can; the others force one.
        resize: ``(height, width)`` or one integer.
        fit: How the picture meets that size.
        orientation: Whether to apply EXIF orientation; by default only with ``resize`` or a
            forced ``encoding``.
        channels: 1, 3 or 4; by default the image's own, or 3 for raw pixels.
        quality: Of the JPEGs that are encoded anew.
        keys: Renames features, or drops them with ``None``.
        preset: The keys, labels and file names of classic ImageNet or of TensorFlow Datasets.
        name: A template for shard names, with ``{split}``, ``{index}``, ``{total}``, ``{count}``.
        check: ``"decode"`` also reads the picture data of the images that keep their bytes.
        on_error: Skip a bad image, or raise :class:`ImageError`.
        max_skipped: Fail past this count or fraction; by default past ten and 10%, or at all.
        max_pixels: Larger pictures are skipped without being decoded.
        max_file_size: Larger files are skipped without being read.
        overwrite: Replace a split that was written from other files or with other options. It
            stays whole until the new shards are complete.
        fsync: Make the result survive a power cut.
        dry_run: Return the plan's counts and write nothing.
        progress: A bar (by default on a terminal or in a notebook), or ``callback(done, total)``.
        executor: A Dask ``Client`` or a ``concurrent.futures.Executor`` to write the shards.
        part: ``(i, n)`` writes every n-th shard from the i-th, for job arrays.
        storage_options: Passed to fsspec for URLs.
        sidecars: Take the files that share an image's stem as its columns, as in WebDataset.
        image_column: The column of rows that holds the pictures, if more than one could.
        scratch: The folder for a copy of what can only be read in order, such as a gzipped tar;
            by default in ``out``.

    Example::

        report = fasttfr.write_images("photos/*/*.jpg", "shards", workers=16)
        print(report)
    """
    started = time.perf_counter()
    preset = choice("preset", preset, (None, "imagenet", "tfds"))
    output = partial(
        OutputOptions,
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
        RecordKeys.of(preset, keys),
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
        ),
        output(),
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
        found, table_source = _find(source, options, spool, split is not None)
        auto = options.labels.labels == "auto" and found.label_column is None
        if auto and split is None and split_column is None and not options.output.file_name:
            tops = split_folders(found.images, options.labels.classes or ())
            options = replace(options, output=output(split_folders=tops)) if tops else options
        try:
            return _convert(found, table_source, options, started)
        except ClassesTaken:  # this time, the plan takes the other split's classes
            return _convert(found, table_source, options, started)


def _find(source: Any, options: Options, spool: Spool, names_split: bool) -> tuple[Found, Any]:
    """The images, and the table's location or frame."""
    labels, run, recipe, archives = options.labels, options.run, options.recipe, Archives(spool)
    if options.sidecars and labels.table is not None:
        raise ValueError(
            Message("two_tables", "{@sidecars} makes the table, so leave {@table} out")
        )
    request = Request(
        options.output.folder,
        run.workers,
        run.storage_options,
        archives,
        options.sidecars,
        options.image_column,
        labels.used_columns,
        labels.check_table,
        takes_label_column=labels.labels == "auto",
        names_split=names_split or labels.split_column is not None,
        keeps_png=recipe.native.png and not recipe.decoding.size,
    )
    with showing_bytes(run.progress) as spool.on_bytes:
        found, table = discover(source, request), labels.table
        if is_path(table):
            table = archives.through(locate(table, run.storage_options))
            table.exists()  # which finds it while the list of its archive is at hand
    archives.forget()
    return found, table


def _convert(found: Found, table_source: Any, options: Options, started: float) -> Report:
    folder = OutputFolder(options)
    if not options.run.dry_run:
        folder.finish_commits()
    inputs = folder.restore_vanished(Inputs(found.images))
    plan = Plan(inputs, _labelled(inputs, found, table_source, options, folder), options)
    estimate = cache(partial(record_size, plan))
    splits = plan.splits(folder.shard_counts(inputs), estimate)
    job = Job(plan, splits, folder)
    warn_of_splits(splits, folder)
    if options.run.dry_run:
        job.rehearse(estimate())
        return report_of(job, plan, time.perf_counter() - started)
    job.run()
    report = report_of(job, plan, time.perf_counter() - started)
    warn_of_outcome(job, plan, report)
    return report


def _labelled(
    inputs: Inputs, found: Found, table_source: Any, options: Options, folder: OutputFolder
) -> Labelling:
    output, for_tfds = options.output, options.preset == "tfds"
    destination = Destination(
        output.location,
        output.file_name is not None,
        folder.neighbours,
        options.keys,
        output.split_folders,
        presets.check_tfds_split if for_tfds else split_name,
    )
    labelling = Labeller(inputs, found, options.labels, destination, table_source).run()
    if for_tfds:
        presets.check_tfds_labels(labelling.labels, inputs.source)
    return labelling
