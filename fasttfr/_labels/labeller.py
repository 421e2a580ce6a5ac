"""Gives each image its label, its split, its group and its further features."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.classes import ClassList
from .._dataset.manifest import Manifest
from .._dataset.schema import Specs
from .._messages import warn
from .._native import Strings
from .._records.image_keys import LABEL, RecordKeys
from .._skips import Skip
from .._sources.options import SourceImages
from .._system import fsdecode
from .._text import text_of, tidy
from .classes import ClassChoice, StoredSplits, check_chosen
from .columns import ImageRows, PartialGroups
from .folders import FolderTree
from .numbering import (
    UNLABELLED,
    Labels,
    as_tuple,
    distinct_labels,
    label_value,
    number_labels,
    positions_of,
)
from .options import LabelOptions, Lookup
from .split_folders import Splits, among_chosen, members_of

if TYPE_CHECKING:
    from .features import ExtraFeatures
    from .label_table import LabelTable


@dataclass(frozen=True)
class Labelling:
    """Everything that is known of the images before one of them is opened."""

    labels: Labels
    schema: Specs  # of all but the user's own features
    extras: ExtraFeatures | None
    splits: Splits | None
    unlabelled_splits: set[str]  # the splits without labels, where others have them
    groups: tuple[Strings, NDArray[np.int64]] | None  # their names, and each image's position
    left_out: dict[int, Skip]
    unannotated: NDArray[np.int64]  # all the images that the call does not choose
    of_other_splits: int  # how many of those lie in a split that it does not write
    unused_rows: int


@dataclass(frozen=True)
class Destination:
    """What labelling must know of the output."""

    stored: StoredSplits
    keys: RecordKeys
    check_split: Callable[[str], object]  # raises ValueError for a name that it cannot have


def _stored_classes(manifest: Manifest) -> ClassList | None:
    schema = manifest.schema
    return schema.classes if schema.classes or LABEL in schema.keys else None


def _in_order(labels: list[Any], found: SourceImages) -> list[Any]:
    if not found.ordered:
        raise TypeError(
            "a sequence of labels needs a source in an order of your own, such as a list of "
            "paths or an array; otherwise pass dict(zip(paths, labels))"
        )
    if len(labels) != len(found.images):
        raise ValueError(
            f"there are {len(labels):,} labels for {len(found.images):,} images; give each image "
            "one"
        )
    return list(labels)


def _looked_up(labels: Lookup, rows: ImageRows) -> list[Any]:
    def checked(value: Any, index: int) -> Any:
        place = partial(rows.images.place, index)
        if isinstance(value := as_tuple(value), tuple):
            return tuple(label_value(item, place) for item in value)
        return label_value(value, place)

    return rows.column(labels, "labels", checked)


def _of_classes(
    values: list[Any],
    positions: NDArray[np.int64],
    declared: Sequence[str],
    classes: list[str],
    rows: ImageRows,
) -> list[Any]:
    """Takes the labels of other classes out, and drops an image that loses its only label."""
    given, names = list(map(tidy, classes)), declared or classes

    def name_of(label: Any) -> str:
        is_id = isinstance(label, numbers.Real) and label in range(len(names))
        return tidy(names[int(label)]) if is_id else text_of(label)

    def kept(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(label for label in value if name_of(label) in given)
        return value if name_of(value) in given else None

    labels = (each if isinstance(each, tuple) else [each] for each in values)
    check_chosen(given, {name_of(label) for each in labels for label in each}, "the source")
    result = list(map(kept, values))
    pairs = zip(values, result, strict=True)
    rows.drop(np.array([new is None and bool(text_of(old)) for old, new in pairs])[positions])
    return result


def _labels(
    found: SourceImages,
    rows: ImageRows,
    table: LabelTable | None,
    options: LabelOptions,
    destination: Destination,
    splits: Splits | None,
) -> Labels | None:
    if (labels := options.labels) is None:
        return None
    choice = ClassChoice(
        options.classes, options.fixed_offset, 0, destination.stored, _stored_classes
    )
    declared: Sequence[str] = table.one_hot_columns(found.ordered) if table else ()
    place, values = found.images.place, None
    if table and declared:
        values = table.one_hot_labels(list(declared))
    elif isinstance(labels, list):
        values = _in_order(labels, found)
    elif not isinstance(labels, str):
        values = _looked_up(labels, rows)
    elif table and table.label_column is not None:
        declared, values = table.class_names, table.labels(table.label_column, choice.known)
    elif labels == "folder" or not found.is_rows:  # The names of rows have no real folders.
        # A call that writes one of the source's splits numbers the classes of all of them.
        tree = FolderTree(found, members_of(splits) if splits else rows.chosen, choice.known)
        in_splits = splits is not None
        names: list[Any] | None = (
            tree.own_names(in_splits)
            if labels == "folder"
            else tree.classes(in_splits, options.has_masks)
        )
        if names is not None and options.drops_others:
            names = _of_classes(names, tree.positions, (), options.classes or [], rows)
        return None if names is None else number_labels(names, tree.positions, (), choice, place)
    if values is None:
        return None
    for index in np.flatnonzero(~rows.chosen).tolist():
        values[index] = None
    distinct, positions = distinct_labels(values, place)
    if options.label_separator:
        from .label_column import divided

        distinct = [divided(each, options.label_separator) for each in distinct]
    if options.drops_others:
        distinct = _of_classes(distinct, positions, declared, options.classes or [], rows)
    return number_labels(distinct, positions, declared, choice, place)


def _unlabelled_splits(labels: Labels, splits: Splits, rows: ImageRows) -> Collection[str]:
    """Finds the splits without any label, such as a test set, whose images are then no skips."""
    names = [
        name
        for name, members in splits.items()
        if (labels.positions[members] == UNLABELLED).all() and (members & rows.usable).any()
    ]
    for name in names:
        labels.positions[splits[name]] = len(labels.ids or ())
        warn(f"split {name!r} is written without labels, because none of its images has one")
    return names


def _groups(values: list[Any], rows: ImageRows) -> tuple[Strings, NDArray[np.int64]]:
    names, positions = positions_of(list(map(text_of, values)))
    if "" in names:
        rows.leave_out(positions == names.index(""), Skip.of("no_group"))
    return Strings.of([name.encode(errors="backslashreplace") for name in names]), positions


def _table(
    found: SourceImages, source: Any, options: LabelOptions, rows: ImageRows
) -> LabelTable | None:
    if source is None and found.table is None:
        return None
    from .label_table import join_table, own_table

    return own_table(found, options, rows) if source is None else join_table(source, options, rows)


def label_images(
    found: SourceImages,
    chosen: NDArray[np.bool_],
    splits: Splits | None,
    table_source: Any,
    options: LabelOptions,
    destination: Destination,
) -> Labelling:
    """Labels the `chosen` images.

    `splits` are the source's own, with those that the call does not write. `table_source` is what
    `options.table` names.
    """
    rows = ImageRows(found.images, chosen)
    table = _table(found, table_source, options, rows)
    labels = _labels(found, rows, table, options, destination, splits)
    of_other_splits = int(np.count_nonzero(members_of(splits) & ~chosen)) if splits else 0
    splits = splits and among_chosen(splits, chosen)
    unlabelled: set[str] = set()
    if labels is None:
        labels = Labels(np.zeros(len(chosen), np.int32), ClassList(offset=options.label_offset))
    elif splits and labels.sets is None:
        unlabelled.update(_unlabelled_splits(labels, splits, rows))
    rows.leave_out(labels.positions == UNLABELLED, Skip.of("no_label"))

    groups = extras = from_table = None
    if table and options.split_column is not None:
        splits = table.splits(options.split_column, destination.check_split)
    if isinstance(options.group_by, str):
        assert table is not None
        groups = _groups(table.texts(options.group_by), rows)
    elif options.group_by is not None:
        names = rows.column(options.group_by, "group_by")
        if isinstance(options.group_by, PartialGroups):
            pairs = zip(names, found.images.names, strict=True)
            names = [name or fsdecode(own) for name, own in pairs]
        groups = _groups(names, rows)

    features: Any = options.features
    if isinstance(features, Mapping):
        features = rows.column(features, "features")
        rows.leave_out(np.array([each is None for each in features]), Skip.of("no_features"))
    schema = destination.keys.schema(
        labels.ids is not None, labels.names is not None, labels.sets is not None
    )
    if table and options.columns:
        from_table, specs = table.features(schema)
        schema |= specs
    if from_table is not None or features is not None:
        from .features import extra_features

        extras = extra_features(rows, from_table, features, set(schema))
    return Labelling(
        labels=labels,
        schema=schema,
        extras=extras,
        splits=splits,
        unlabelled_splits=unlabelled,
        groups=groups,
        left_out=rows.left_out,
        unannotated=np.flatnonzero(~rows.chosen),
        of_other_splits=of_other_splits,
        unused_rows=rows.unused_rows,
    )
