"""Gives each image its label, its further features and, from a table, its split."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.manifest import Manifest
from .._declarations import declare_one
from .._errors import DatasetError
from .._messages import arg, arg_value
from .._native import Strings
from .._options import listed, warn
from .._records.image_keys import RecordKeys
from .._records.schema import Schema
from .._skips import MISSING, Skip
from .._sources.inputs import Inputs
from .._sources.request import Found
from .._sources.source import spread
from .._storage.location import Location
from .._system import fsdecode
from .._text import text_of, tidy
from .classes import (
    UNLABELLED,
    Labels,
    as_tuple,
    distinct_labels,
    label_value,
    numbered,
    positions_of,
)
from .features import ExtraFeatures, call_for_image, mapping_ids
from .folders import folder_labels
from .label_sets import numbered_sets
from .matching import NONE, Matcher
from .options import LabelOptions

if TYPE_CHECKING:
    from .._tables.table import Table

_FEATURE_SAMPLE = 32
_UNANNOTATED = Skip.of("unannotated")  # only while labelling, since it is no skip


@dataclass
class Labelling:
    """Everything that is known of the images before one of them is opened."""

    labels: Labels
    schema: Schema  # of all but the user's own features
    extras: ExtraFeatures | None = None
    splits: dict[str, NDArray[np.bool_]] | None = None
    left_out: dict[int, Skip] = field(default_factory=dict)
    unused_rows: int = 0
    unlabelled_splits: set[str] = field(default_factory=set)  # beside some that have labels
    function_labels: list[Any] | None = None  # as a function gave them, for a resume
    unannotated: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    groups: tuple[Strings, NDArray[np.int64]] | None = None  # their names, and each image's place


@dataclass(frozen=True)
class Destination:
    """What labelling must know of the output."""

    out: Location
    single_file: bool
    neighbours: dict[str, Manifest]  # the other splits there, whose classes are shared
    keys: RecordKeys
    split_folders: list[str] | None  # the top folders, if they are the splits
    check_split: Callable[[str], object]  # raises ValueError for a name that it cannot have


class Labeller:
    """Joins the images to their table, mappings and functions. Call `run` once."""

    def __init__(
        self,
        inputs: Inputs,
        found: Found,
        options: LabelOptions,
        destination: Destination,
        table_source: Any,
    ) -> None:
        """`table_source` is the location or the frame that `options.table` names."""
        self._inputs, self._source, self._count = inputs, inputs.source, len(inputs.source)
        self._options, self._destination = options, destination
        self._found, self._table_source = replace(found, images=inputs.source), table_source
        self._label_column = options.label_column
        self._result = Labelling(Labels(np.zeros(self._count, np.int32)), {})
        self._table: Table | None = None
        self._rows = np.zeros(0, np.int64)
        self._id_column = ""
        self._unnamed_columns: Collection[str] = ()

    def run(self, annotated: NDArray[np.bool_] | None = None) -> Labelling:
        """If annotations choose the images, the others need no labels."""
        options, result = self._options, self._result
        if annotated is not None:
            self._leave_out(~annotated, _UNANNOTATED)
            result.unannotated = np.flatnonzero(~annotated)
        if options.table is not None:
            self._join_table()
        elif self._found.table is not None:
            self._take_own_table(self._found.table)
        if self._destination.split_folders:
            self._split_by_folders(self._destination.split_folders)
        self._label()
        labels = result.labels
        result.schema = self._destination.keys.schema(
            labels.ids is not None, labels.classes is not None, labels.sets is not None
        )
        if self._table is not None and options.split_column is not None:
            self._split_by(self._table, options.split_column)
        if options.group_by is not None:
            self._group(options.group_by)
        from_table = self._table_entries(self._table) if self._table and options.columns else None
        if from_table is not None or options.features is not None:
            self._add_extras(from_table)
        if annotated is not None:
            result.left_out = {i: skip for i, skip in result.left_out.items() if annotated[i]}
        return result

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._source)

    def _image(self, index: int) -> str:
        return self._source.place(index)

    def _leave_out(self, images: NDArray[np.bool_], skip: Skip) -> None:
        for index in np.flatnonzero(images).tolist():
            self._result.left_out.setdefault(index, skip)

    def _by_image(self, cells: Sequence[Any], rows: NDArray[np.int64]) -> list[Any]:
        return list(map([*cells, None].__getitem__, rows.tolist()))  # row -1, no row, gives None

    def _used_rows(self) -> list[int]:
        """The table's rows whose images have not been left out."""
        return list(np.sort(np.delete(self._rows, list(self._result.left_out))).tolist())

    def _join_table(self) -> None:
        from .._tables.opening import open_table

        options = self._options
        one_hot = options.one_hot_candidates
        named = [options.split_column, options.id_column, options.group_column]
        wanted = [*filter(None, named), *options.named_columns]
        labelled = [*one_hot, *filter(None, [options.label_column])]
        names = set(map(tidy, wanted + labelled))
        reader = open_table(self._table_source, names, is_id=self._matcher.names_an_image)
        takes_label = options.labels == "auto" or options.label_column is not None
        if takes_label and not reader.has_header and len(reader.names()) == 2:
            self._label_column, one_hot = reader.names()[1], []
            names.add(self._label_column)
        elif options.labels == "auto":
            raise ValueError(
                f"with a table, say where labels come from: a column's name, {arg_value('folder')} "
                f"or {arg_value(None)}"
            )

        def is_used(name: str) -> bool:
            may_be_id = options.id_column is None and reader.may_hold_ids(name)
            return options.stores_all_columns or tidy(name) in names or may_be_id

        self._table = table = reader.read(is_used)
        self._unnamed_columns = reader.unnamed
        for name in filter(None, [None if one_hot else self._label_column, *wanted]):
            table.column(name)
        used = [*one_hot, *filter(None, [self._label_column, options.split_column])]
        if options.id_column is None:
            self._id_column = self._matcher.id_column(table, list(map(tidy, used)))
        else:
            self._id_column = table.column(options.id_column)
        ids = table.texts(self._id_column)
        self._rows, self._result.unused_rows = self._matcher.join(ids, table.name, table.place)
        self._leave_out(self._rows == NONE, Skip.of("no_row"))
        if options.labels == "folder" and "folder" in table.columns:
            warn(
                "the labels are the names of the images' own folders, and not the column 'folder' "
                f"of {table.name}; to use that column, rename it"
            )

    def _take_own_table(self, table: Table) -> None:
        self._table, self._rows = table, np.arange(self._count)
        self._label_column = self._label_column or self._found.label_column
        if self._inputs.vanished:  # the table has rows for the images that are still there
            self._rows = np.full(self._count, NONE)
            self._rows[np.setdiff1d(np.arange(self._count), list(self._inputs.vanished))] = range(
                table.size
            )
            self._leave_out(self._rows == NONE, Skip.of(MISSING))
        images = np.flatnonzero(self._rows != NONE)
        for row, skip in self._found.bad_rows.items():
            self._result.left_out.setdefault(int(images[row]), skip)

    def _split_by_folders(self, names: list[str]) -> None:
        folders, positions = self._source.names.folders()
        tops = np.array([fsdecode(folder).partition("/")[0] for folder in folders])
        self._result.splits = {name: (tops == name)[positions] for name in names}

    def _in_order(self, labels: list[Any]) -> list[Any]:
        if not self._found.ordered:
            raise TypeError(
                "a sequence of labels needs a source in an order of your own, such as a list of "
                "paths or an array; otherwise pass dict(zip(paths, labels))"
            )
        if len(labels) != self._count:
            raise ValueError(
                f"there are {len(labels):,} labels for {self._count:,} images; give each image one"
            )
        return list(labels)

    @property
    def _declared_classes(self) -> list[str] | None:
        own = self._options.table is None and self._label_column is not None
        return self._found.class_names.get(tidy(self._label_column or "")) if own else None

    def _declared_labels(self, table: Table, column: str, names: list[str]) -> list[Any] | None:
        """Hugging Face's ids, where -1 is no label. They become names if classes are given."""
        ids = [None if cell == -1 else cell for cell in table.cells(column).cells]
        if not any(each is not None for each in ids):
            warn(
                f"writing without labels, because no row of {table.name} has a {column!r}; "
                f"{arg('labels', None)} silences this"
            )
            return None
        by_id: dict[Any, str] = dict(enumerate(names)) if self._options.classes else {}
        return [by_id.get(each, each) for each in ids]

    def _join_mapping(self, mapping: Mapping[Any, Any], name: str) -> list[Any]:
        ids = mapping_ids(mapping)
        rows, unused = self._matcher.join(ids, name, lambda row: f"{name}[{ids[row]!r}]")
        self._result.unused_rows = max(self._result.unused_rows, unused)
        return self._by_image(list(mapping.values()), rows)

    def _label_from_function(self, function: Callable[[Any], Any], index: int) -> Any:
        if index in self._result.left_out:
            return None
        if index in self._inputs.vanished:
            return self._inputs.vanished[index]
        value = call_for_image(function, self._source, index)
        if isinstance(value := as_tuple(value), tuple):
            return [label_value(item, partial(self._image, index)) for item in value]
        return label_value(value, partial(self._image, index))

    def _known(self) -> list[str]:
        """The classes that were given, or else those of the splits beside this one."""
        one_file = self._destination.single_file
        alike = [
            other
            for other in self._destination.neighbours.values()
            if other.single_file == one_file
        ]
        return self._options.classes or [name for other in alike for name in other.classes or ()]

    @cached_property
    def _one_hot_columns(self) -> list[str]:
        """A list may instead hold a label for each image, and a column's name a comma."""
        table, names = self._table, self._options.one_hot_candidates
        if table is None or not names or tidy(self._label_column or ",") in table.columns:
            return []
        is_sequence = self._found.ordered and isinstance(self._options.labels, list)
        if is_sequence and len(names) == self._count and not set(names) <= table.columns.keys():
            return []
        return list(map(table.column, names))

    def _raw_labels(self) -> tuple[Sequence[Any], NDArray[np.int64]] | None:
        labels, column = self._options.labels, self._label_column
        if labels is None:
            return None
        separator = self._options.label_separator
        if self._table is not None and self._one_hot_columns:
            from .label_column import one_hot_labels

            by_row = one_hot_labels(self._table, self._one_hot_columns, self._used_rows())
            values = self._by_image(by_row, self._rows)
        elif isinstance(labels, Mapping):
            values = self._join_mapping(labels, "labels")
        elif isinstance(labels, list):
            values = self._in_order(labels)
        elif callable(labels):
            values = [self._label_from_function(labels, index) for index in range(self._count)]
            self._result.function_labels = values
        elif self._table is not None and column is not None and self._declared_classes:
            if (
                declared := self._declared_labels(self._table, column, self._declared_classes)
            ) is None:
                return None
            values = declared
        elif self._table is not None and column is not None and separator is not None:
            values = self._by_image(self._table.texts(column), self._rows)
        elif self._table is not None and column is not None:
            from .label_column import column_labels

            spec = self._options.column_specs.get(tidy(column))
            by_row = column_labels(self._table, column, self._known(), spec, self._used_rows())
            values = self._by_image(by_row, self._rows)
        else:
            out, in_splits = self._destination.out, bool(self._destination.split_folders)
            return folder_labels(self._found, out, labels == "auto", self._known(), in_splits)
        for index in self._result.unannotated.tolist():
            values[index] = None
        distinct, positions = distinct_labels(values, self._image)
        if not separator:
            return list(map(as_tuple, distinct)), positions
        from .label_column import divided

        return [divided(each, separator) for each in distinct], positions

    def _label(self) -> None:
        options, raw = self._options, self._raw_labels()
        if raw is None:
            return
        number = partial(
            numbered,
            offset=options.label_offset,
            neighbours=self._destination.neighbours,
            single_file=self._destination.single_file,
        )
        given = options.classes or self._declared_classes
        if any(isinstance(value, tuple) for value in raw[0]):
            given = given or (None if self._known() else self._one_hot_columns) or None
            labels = numbered_sets(*raw, given, given or self._known(), number, self._image)
        else:
            labels = number(*raw, given, place=self._image)
        for name, members in (self._result.splits or {}).items():
            is_unlabelled = labels.sets is None and (labels.positions[members] == UNLABELLED).all()
            if is_unlabelled and np.delete(members, list(self._result.left_out)).any():
                labels.positions[members] = len(labels.ids or ())
                self._result.unlabelled_splits.add(name)
                warn(
                    f"split {name!r} is written without labels, because none of its images has one"
                )
        self._leave_out(labels.positions == UNLABELLED, Skip.of("no_label"))
        self._result.labels = labels

    def _group(self, group_by: Any) -> None:
        if isinstance(group_by, str):
            assert self._table is not None
            values = self._by_image(self._table.texts(group_by), self._rows)
        elif isinstance(group_by, Mapping):
            values = self._join_mapping(group_by, "group_by")
        else:
            absent = self._result.left_out.keys() | self._inputs.vanished.keys()
            values = [
                None if index in absent else call_for_image(group_by, self._source, index)
                for index in range(self._count)
            ]
        names, positions = positions_of(list(map(text_of, values)))
        if "" in names:
            self._leave_out(positions == names.index(""), Skip.of("no_group"))
        encoded = [name.encode(errors="backslashreplace") for name in names]
        self._result.groups = Strings.of(encoded), positions

    def _split_by(self, table: Table, column: str) -> None:
        from .label_column import check_no_missing_marks

        texts = table.texts(column)
        if tidy(column) not in self._options.column_specs:
            cells = table.cells(column)._replace(cells=texts).take(self._used_rows())
            check_no_missing_marks(cells, (), "split", declare_one(column, "string", "" in texts))
        names, positions = positions_of(self._by_image(texts, self._rows))
        self._result.splits = {}
        for number, name in sorted(enumerate(names), key=lambda pair: pair[1] or ""):
            if not name:
                self._leave_out(positions == number, Skip.of("no_split", column=column))
                continue
            try:
                self._destination.check_split(name)
                self._result.splits[name] = positions == number
            except ValueError as error:
                raise DatasetError(f"{table.place(texts.index(name))}: {error}") from None
        if not self._result.splits:
            raise DatasetError(f"{table.name} has no {column!r} for any image; fill it in")
        spellings = [name.lower() for name in self._result.splits]
        if len(set(spellings)) < len(spellings):
            warn(
                f"some splits in {table.name} differ only in letter case: "
                f"{listed(self._result.splits)}; spell them alike if they are one"
            )

    def _table_entries(self, table: Table) -> Strings:
        from .table_features import table_features

        options, schema = self._options, self._result.schema
        declared, label = options.column_specs, tidy(self._label_column or "")
        names = [table.column(name) for name in options.named_columns]
        if options.stores_all_columns:
            names = [name for name in table.columns if name not in self._unnamed_columns]
        # Under the label's own key, the label column is stored already.
        if label in schema and (options.stores_all_columns or label in declared):
            names = [name for name in names if name != label]
        rows = self._used_rows()
        if not rows:  # The skips are reported later.
            return Strings.of([b""] * self._count)
        specs = {name: declared.get(name) for name in names}
        entries, found = table_features(table, specs, self._id_column, rows, schema)
        schema |= found
        # An image that is left out gets another's entries, which are never written.
        return entries.take(np.searchsorted(rows, self._rows).clip(max=len(rows) - 1))

    def _features_from_function(self, function: Callable[[Any], Any], index: int) -> Any:
        try:
            return call_for_image(function, self._source, index)
        except Exception:
            if self._source.exists(index):
                raise
            return None  # the packer reports the missing file

    def _add_extras(self, from_table: Strings | None) -> None:
        features, result = self._options.features, self._result
        images = np.setdiff1d(np.arange(self._count), list(result.left_out), assume_unique=True)
        features_of: Callable[[int], Any] | None = None
        if isinstance(features, Mapping):
            values = self._join_mapping(features, "features")
            features_of = values.__getitem__
            if missing := [index for index in images.tolist() if values[index] is None]:
                warn(
                    f"features has no entry for {len(missing):,} of the images, such as "
                    f"{self._image(missing[0])!r}; they are written without"
                )
        elif features is not None:
            features_of = partial(self._features_from_function, features)
            images = spread(images, _FEATURE_SAMPLE)
        result.extras = ExtraFeatures(self._source, from_table, features_of, set(result.schema))
        if features_of is not None:
            result.extras.learn_kinds(images.tolist(), remember=not isinstance(features, Mapping))
