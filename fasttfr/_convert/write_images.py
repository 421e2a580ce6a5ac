"""write_images: checks the options, finds the images, labels them, plans, writes and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

from .._dataset.folder import ClassesTaken, OutputFolder
from .._dataset.split import SplitState
from .._dataset.upgrade import earlier_options
from .._pixels.decode import MAX_PIXELS
from .._storage.location import PathLike, StorageOptions
from .._storage.spool import Spool
from .image_inputs import ImageInputs, find_inputs, labelled
from .image_plan import ImagePlanner
from .options import ImageOptions
from .recipe import DEFAULT_QUALITY
from .report import Report
from .run import run


def write_images(
    source: Any,
    out: PathLike,
    *,
    labels: str | Mapping[Any, Any] | Callable[[Any], Any] | Iterable[Any] | None = "auto",
    split: str | Mapping[str, float] | None = None,
    resize: int | tuple[int, int] | None = None,
    fit: Literal["stretch", "crop", "pad", "shorter", "longer"] = "stretch",
    append: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    classes: Sequence[str] | None = None,
    label_offset: int | None = None,
    other_classes: Literal["error", "drop"] = "error",
    label_separator: str | None = None,
    features: Mapping[Any, Any] | Callable[[Any], Any] | None = None,
    split_column: str | None = None,
    group_by: str | Mapping[Any, Any] | Callable[[Any], Any] | None = None,
    table: Any = None,
    id_column: str | None = None,
    columns: str | Sequence[str] | Mapping[str, Any] | None = None,
    annotations: Any = None,
    box_format: str | None = None,
    masks: PathLike | Mapping[Any, Any] | Callable[[Any], Any] | bool | None = None,
    mask_values: Mapping[Any, int] | PathLike | None = None,
    extra_images: Mapping[str, PathLike | Mapping[Any, Any] | Callable[[Any], Any]] | None = None,
    sidecars: bool = False,
    image_column: str | None = None,
    encoding: Literal["original", "jpeg", "png", "raw"] = "original",
    quality: int = DEFAULT_QUALITY,
    channels: Literal[1, 3, 4] | None = None,
    orientation: Literal["stored", "upright"] | None = None,
    shards: int | None = None,
    shard_size: int | str = "150MB",
    shuffle: bool = True,
    seed: int = 0,
    compression: str | None = None,
    name: str | None = None,
    keys: Mapping[str, str | None] | None = None,
    preset: Literal["imagenet", "tfds"] | None = None,
    check: Literal["structure", "decode"] = "decode",
    on_error: Literal["skip", "raise"] = "skip",
    max_skipped: int | float | None = None,
    max_pixels: int = MAX_PIXELS,
    max_file_size: int | str = "256MB",
    dry_run: bool = False,
    part: tuple[int, int] | None = None,
    scratch: PathLike | None = None,
    fsync: bool | None = None,
    progress: bool | Callable[[int, int], object] | None = None,
    executor: Any = None,
    storage_options: StorageOptions = None,
) -> Report:
    """Convert images to shuffled, labelled TFRecord shards.

    Every record decodes in TensorFlow, or its file is reported as skipped. The same input and
    options give the same bytes, and after any interruption the same call finishes the job.

    Example::

        report = fasttfr.write_images("photos/*/*.jpg", "shards", workers=16)
        print(report)

    Args:
        source: A glob (``**`` recurses), a folder or a list of paths, local or URLs. A tar or zip
            counts as a folder. Also Parquet files, a frame or dicts with a picture in each row; or
            an array, or an iterable of encoded bytes, Pillow images or arrays; or the
            ``data.yaml`` of a YOLO dataset. URLs that differ only in their queries are named with
            ``#2``, ``#3`` and so on.
        out: A folder, or one file if the name ends in ``.tfrecord`` or the like.

    Most used:
        labels: ``"folder"``, ``None``, a column, or a mapping, function or sequence that gives
            a class name, an id or a list of them; or a list of one-hot columns. ``"auto"`` takes a
            column that the source declares to be the label, or else folders if that is unambiguous.
        split: This set's name, or fractions such as ``{"train": 0.9, "validation": 0.1}``.
            By default the source's own splits, of which a name chooses one, or else ``"train"``.
        resize: ``(height, width)`` or one integer.
        fit: How the picture meets that size.
        append: Add the images that ``out`` lacks as new shards, and change no stored record.
        overwrite: Replace a split that was written from other pictures or labels, or with other
            options. It stays whole until the new shards are complete.
        workers: Threads; by default the usable CPUs. Slow storage can use more.

    Labels:
        classes: Class names in id order; by default those of another split, or sorted.
        label_offset: Added to every id; by default 0, or 1 for ``preset="imagenet"``.
        other_classes: ``"drop"`` keeps only the objects, or else the pictures, of ``classes``.
        label_separator: Divides a cell into several labels.
        features: A mapping or function that gives a dict of further features.

    Splits:
        split_column: The column that names each image's split.
        group_by: A column, mapping or function that names each image's group, such as its
            patient. No group is divided between the fractions of ``split``.

    Tables:
        table: A CSV, JSON or Parquet path, or a pandas, Polars, DuckDB or Arrow frame, with a
            row for each image; or a dataset's folder in which each split has its own.
        id_column: The column that names the images, if more than one could.
        columns: Columns to store as features, or ``"all"``. A dict of name to spec declares their
            types, as in ``{"box": VarLenFeature("int64")}``.

    Boxes and masks:
        annotations: Boxes and keypoints: a COCO file, a table with a row for each box, a column of
            the source's rows, or a folder or glob with such files or VOC, YOLO or LabelMe ones.
            They choose the images, and ``classes`` and ``label_offset`` then apply to them.
        box_format: How a table of boxes gives them: ``"xyxy"``, ``"xywh"`` or ``"cxcywh"``, with
            ``"_fraction"`` or ``"_percent"`` after it unless they are in pixels. Columns whose
            names end in ``_pixels`` or ``_fraction`` state their unit themselves.
        masks: Masks of classes: a folder or glob, a column, or a mapping or function that gives
            paths or pictures. ``True`` stores a mask for each outline in ``annotations``.
        mask_values: A mapping from each grey level or colour of the masks to a class index, or
            the path of a legend.
        extra_images: A mapping from a name to further pictures, given as ``masks`` are. Each is
            checked and converted as the main picture is, moves with it at its own scale, and is
            stored under ``<name>/encoded``.

    Sources:
        sidecars: Take the files that share an image's stem as its columns, as in WebDataset.
            A key that recurs in an archive gives an image named like ``a~2.jpg``.
        image_column: The column of rows that holds the pictures, if more than one could.

    Pictures:
        encoding: ``"original"`` keeps JPEG and PNG bytes where it can; the others force one.
        quality: Of the JPEGs that are encoded anew.
        channels: 1, 3 or 4; by default the image's own, or 3 for raw pixels.
        orientation: ``"upright"``, the default, encodes a picture anew if its EXIF tag turns it.
            ``"stored"`` leaves it as it is, and is the default of ``preset="imagenet"`` without
            ``resize``, a forced ``encoding``, annotations or masks.

    Shards:
        shards: The number of shards of each split, instead of ``shard_size``.
        shard_size: The size to aim at, before compression.
        shuffle: Shuffle across all shards.
        seed: Fixes the shuffle and the split.
        compression: ``"gzip"`` or ``"zlib"``.
        name: A template for shard names, with ``{split}``, ``{index}``, ``{total}``, ``{count}``.
        keys: Renames features, or drops them with ``None``.
        preset: The keys, labels and file names of classic ImageNet or of TensorFlow Datasets.
            ImageNet's stores file names without their folders.

    Bad files:
        check: ``"decode"`` reads the picture data of every image. ``"structure"`` reads only the
            layout of those that keep their bytes, which is faster for files that you trust.
        on_error: Skip a bad image, or raise :class:`ImageError`.
        max_skipped: Fail past this count or fraction; by default past ten and 10%, or at all.
        max_pixels: Larger pictures are skipped without being decoded.
        max_file_size: Larger files are skipped without being read.

    Running:
        dry_run: Return the plan's counts and write nothing.
        part: ``(i, n)`` writes every n-th shard from the i-th, for job arrays.
        scratch: The folder for a copy of what can only be read in order, such as a gzipped tar;
            by default in ``out``.
        fsync: Make the result survive a power cut. By default only if it replaces stored data.
        progress: A bar (by default on a terminal or in a notebook), or ``callback(done, total)``.
        executor: A Dask ``Client`` or a ``concurrent.futures.Executor`` to write the shards.
        storage_options: Passed to fsspec for URLs.
    """
    options = ImageOptions.of(source, out, locals())
    with closing(Spool(options.spool_folder(), shared=executor is not None)) as spool:
        given = find_inputs(source, options, spool, split)
        try:
            return _convert(given, options)
        except ClassesTaken:  # this time, the plan takes the other split's classes
            return _convert(given, options)


def _is_own(stem: str, state: SplitState, options: ImageOptions) -> bool:
    """Whether the call writes this split. Those that a table names are known by their options."""
    output = options.output
    if options.labels.split_column is not None:
        return any("split_column" in (each.division or ()) for each in state.manifests)
    return stem == output.file_name if output.file_name else stem in output.split_names


def _convert(given: ImageInputs, options: ImageOptions) -> Report:
    folder = OutputFolder(options.output, options.run)
    own = {stem: state for stem, state in folder.states.items() if _is_own(stem, state, options)}
    if not options.run.overwrite:
        finished = (each.manifest for each in own.values() if each.finished and each.manifest)
        options = replace(options, earlier=earlier_options(finished))
    records = labelled(given, options, folder.latest_but(own), own)
    return run(ImagePlanner(records, folder, own).plan(), folder, options.run)
