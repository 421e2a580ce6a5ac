"""Finds the images of write_images, and joins their labels, boxes and masks to them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dataset.folder import mixes_splits
from .._dataset.manifest import Manifest
from .._dataset.naming import split_name
from .._dataset.progress import showing_bytes
from .._dataset.split import SplitState, recent_states_in
from .._labels.classes import StoredSplits
from .._labels.labeller import Destination, label_images
from .._labels.split_folders import Splits, chosen_split, source_splits
from .._labels.twins import check_no_mask_twins
from .._messages import arg
from .._sources.discover import discover
from .._sources.options import SourceImages, SourceOptions
from .._split_names import are_one_split, stored_spelling
from .._storage.archive_path import Archives
from .._storage.location import is_path, locate
from .._storage.spool import Spool
from . import presets
from .image_records import PlannedImages
from .options import ImageOptions

if TYPE_CHECKING:
    from .._annotations.joining import JoinedAnnotations


class ImageInputs(NamedTuple):
    """The images of a call with their table and annotations, before they get labels."""

    found: SourceImages
    table: Any  # its location or frame, or the files of each split
    joined: JoinedAnnotations | None
    chosen: NDArray[np.bool_]  # all images, unless annotations or masks choose some
    splits: Splits | None = None  # the source's own, unless the call mixes them
    of_undescribed_splits: int = 0  # images of the splits whose annotations the call does not read


def _splits_by_folder(
    given: ImageInputs, options: ImageOptions, split: str | None
) -> Splits | None:
    """Gives the splits that the source's folders are named like."""
    found, labels = given.found, options.labels
    if found.label_column and not options.sidecars:  # The paths of rows are only names.
        return None
    if split is not None and found.ordered:  # A list has just the images that its split is to get.
        return None
    classes, out = labels.classes or (), options.output.location
    return source_splits(found, given.chosen, classes, labels.labels == "folder", out, not split)


def _output_names(names: dict[str, str], splits: Splits, options: ImageOptions) -> dict[str, str]:
    """Respells the `names` under which some of the source's `splits` are written.

    A split that the output has as valid must not be stored once more as val, unless the source
    has both.
    """
    output = options.output
    if output.file_name:
        return names
    states = recent_states_in(output.folder, damaged_ok=True)
    if options.run.overwrite and not output.is_named:  # An earlier division is replaced as a whole.
        manifests = {stem: state.latest for stem, state in states.items() if state.latest}
        states = {s: states[s] for s, m in manifests.items() if m.options.get("split") == s}

    def has_twin(own: str) -> bool:
        return any(are_one_split(own, other) for other in splits if other != own)

    return {
        own: name if has_twin(own) else stored_spelling(name, own, states)
        for own, name in names.items()
    }


def _with_source_splits(
    given: ImageInputs, options: ImageOptions, split: str | None
) -> ImageInputs:
    """Takes the source's own splits, or of those the one that `split` names.

    It gives their names to `options.output`.
    """
    declared = given.joined and given.joined.splits  # by annotations or masks
    if not (splits := declared or _splits_by_folder(given, options, split)):
        return given
    if split is None:
        names = _output_names({name: name for name in splits}, splits, options)
        options.output.take_splits(list(names.values()))
        return given._replace(splits={names[name]: own for name, own in splits.items()})
    if len(splits) == 1:  # The annotations have chosen it, and it may get any name.
        name = min(splits)
    elif declared or not (name := chosen_split(split, splits, given.found.images.root) or ""):
        return given
    options.output.split = split = _output_names({name: split}, splits, options)[name]
    if declared:
        return given
    renamed = {split if each == name else each: own for each, own in splits.items()}
    return given._replace(chosen=splits[name], splits=renamed)


def find_inputs(source: Any, options: ImageOptions, spool: Spool, split: Any) -> ImageInputs:
    """Finds the images that the call writes, with their table, annotations and splits.

    A call that names no split takes the source's own, and gives their names to `options.output`.
    """
    labels, job, recipe = options.labels, options.run, options.recipe
    archives = Archives(spool, options.sidecars)
    if options.sidecars and labels.table is not None:
        raise ValueError(f"{arg('sidecars')} makes the table, so leave {arg('table')} out")
    is_mixing = labels.split_column is not None or mixes_splits(split, options.output, job)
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
        names_split=is_mixing or (split is not None and not is_path(source)),
        keeps_png=recipe.native.png and not recipe.decoding.size,
        linked_columns=options.objects.columns,
        mask_column=masks if isinstance(masks := options.objects.class_masks, str) else None,
    )
    with showing_bytes(job.progress) as spool.on_bytes:
        table, joined, others = labels.table, None, 0
        if options.objects.any:
            from .._annotations.finding import find_annotated

            id_column = labels.id_column if table is None else None
            found, joined, others = find_annotated(
                source, options.objects, split, id_column, sources
            )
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
    chosen = np.ones(len(found.images), np.bool_) if joined is None else joined.chosen
    chosen[list(found.null_rows)] = False
    given = ImageInputs(found, table, joined, chosen, of_undescribed_splits=others)
    if not is_mixing:
        given = _with_source_splits(given, options, split)
    if is_path(labels.table) and isinstance(table, list) and (split is None or is_mixing):
        from .._labels.split_files import check_no_split_lacks_files

        check_no_split_lacks_files(table, found.images, labels.table)
    if joined is not None:
        splits = (given.splits or joined.splits) if split is None else None
        joined = replace(joined, chosen=given.chosen, splits=splits)
        joined.check_losses(job.max_skipped, job.raises)
    return given._replace(joined=joined)


def labelled(
    given: ImageInputs,
    options: ImageOptions,
    neighbours: dict[str, Manifest],
    own: dict[str, SplitState],
) -> PlannedImages:
    """Labels the images, and numbers their classes so that they fit the output's folder.

    `own` are the folder's splits that the call writes, and `neighbours` the others.
    """
    found, joined, output = given.found, given.joined, options.output
    if joined is not None and options.objects.class_masks is not None:
        from .._annotations.stored_masks import StoredMasks

        masks = StoredMasks.of(own, neighbours, output, options.run)
        joined = joined.with_mask_reading(options.objects, masks)
    options = options.settled_by(joined)
    single_file, for_tfds = output.file_name is not None, options.preset == "tfds"
    stored = StoredSplits.of(
        own.values(), neighbours, options.stored(), single_file, options.run.overwrite
    )
    check_split = presets.check_tfds_split if for_tfds else split_name
    destination = Destination(stored, options.keys, check_split)
    labelling = label_images(
        found, given.chosen, given.splits, given.table, options.labels, destination
    )
    if for_tfds:
        presets.check_tfds_labels(labelling.labels, found.images)
    if joined is None:
        return PlannedImages(found.images, labelling, options, None)
    labelling = replace(
        labelling,
        unused_rows=labelling.unused_rows + joined.unused,
        of_other_splits=labelling.of_other_splits + given.of_undescribed_splits,
    )
    targets = joined.targets(options.objects, stored, output.folder)
    return PlannedImages(found.images, labelling, options, targets)
