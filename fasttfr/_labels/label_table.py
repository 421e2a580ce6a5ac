"""Joins a table to the images, and takes their labels, splits and features from it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.schema import Specs
from .._declarations import declare_one
from .._errors import DatasetError
from .._messages import arg, arg_value, chained_places, warn
from .._native import Strings
from .._skips import Skip
from .._sources.options import SourceImages, SourceOptions
from .._storage.files import Files
from .._storage.find import SourceKind, form_of
from .._storage.location import Location
from .._tables.table import Table
from .._text import tidy
from .columns import ImageRows
from .label_column import check_no_missing_marks, column_labels, one_hot_labels
from .matching import NONE, Matcher
from .numbering import positions_of
from .options import LabelOptions
from .pairing import PartIds, join_parts
from .split_files import SplitFiles, parts_by_name

_TABLES = (b".csv", b".tsv", b".jsonl", b".json", b".parquet")
_OF_A_FOLDER = (b"metadata.csv", b"metadata.jsonl", b"metadata.parquet", b"_classes.csv")


@dataclass(frozen=True)
class LabelTable:
    """Image i has the row rows[i] of `table`, or none if that is NONE."""

    table: Table
    rows: NDArray[np.int64]
    images: ImageRows
    options: LabelOptions
    label_column: str | None
    class_names: Sequence[str] = ()  # those that the source declares for the label column
    id_column: str = ""
    unnamed_columns: Collection[str] = ()

    def _by_image(self, cells: Sequence[Any]) -> list[Any]:
        return list(map([*cells, None].__getitem__, self.rows.tolist()))  # NONE is the last.

    def _used_rows(self) -> list[int]:
        return list(np.sort(self.rows[self.images.usable]).tolist())

    def texts(self, column: str) -> list[Any]:
        return self._by_image(self.table.texts(column))

    def one_hot_columns(self, is_ordered: bool) -> list[str]:
        """Gives the one-hot columns that `labels` names, if that is what it does.

        A list may instead hold a label for each image, and one column's name may hold a comma.
        """
        columns, names = self.table.columns, self.options.one_hot_candidates
        if not names or tidy(self.label_column or ",") in columns:
            return []
        is_sequence = is_ordered and isinstance(self.options.labels, list)
        if is_sequence and len(names) == len(self.rows) and not set(names) <= columns.keys():
            return []
        return list(map(self.table.column, names))

    def one_hot_labels(self, columns: list[str]) -> list[Any]:
        return self._by_image(one_hot_labels(self.table, columns, self._used_rows()))

    def labels(self, column: str, known: Collection[str]) -> list[Any] | None:
        """Gives each image's label, or None if all are -1, which is Hugging Face's "no label"."""
        if self.class_names:
            ids = [None if cell == -1 else cell for cell in self.table.cells(column).cells]
            if any(each is not None for each in ids):
                return ids
            warn(
                f"writing without labels, because no row of {self.table.name} has a {column!r}; "
                f"{arg('labels', None)} silences this"
            )
            return None
        if self.options.label_separator is not None:
            return self.texts(column)
        spec = self.options.column_specs.get(tidy(column))
        return self._by_image(column_labels(self.table, column, known, spec, self._used_rows()))

    def splits(
        self, column: str, check_name: Callable[[str], object]
    ) -> dict[str, NDArray[np.bool_]]:
        """Divides the images by a column. `check_name` raises ValueError for a bad split name."""
        table, texts = self.table, self.table.texts(column)
        if tidy(column) not in self.options.column_specs:
            cells = table.cells(column)._replace(cells=texts).take(self._used_rows())
            check_no_missing_marks(cells, (), "split", declare_one(column, "string", "" in texts))
        names, positions = positions_of(self._by_image(texts))
        splits, spellings = {}, dict[str, str]()
        for number, name in sorted(enumerate(names), key=lambda pair: pair[1] or ""):
            if not name:
                self.images.leave_out(positions == number, Skip.of("no_split", column=column))
                continue
            try:
                check_name(name)
            except ValueError as error:
                raise DatasetError(f"{table.place(texts.index(name))}: {error}") from None
            if (other := spellings.setdefault(name.lower(), name)) != name:
                raise DatasetError(
                    f"{table.place(texts.index(other))} has the split {other!r}, and "
                    f"{table.place(texts.index(name))} has {name!r}; spell them alike if they are "
                    "one, and otherwise rename one"
                )
            splits[name] = positions == number
        if not splits:
            raise DatasetError(f"{table.name} has no {column!r} for any image; fill it in")
        return splits

    def features(self, taken: Specs) -> tuple[Strings, Specs]:
        """Gives each image's encoded columns and their specs. `taken` are the other keys."""
        from .table_features import table_features

        table, options = self.table, self.options
        declared, label = options.column_specs, tidy(self.label_column or "")
        names = [table.column(name) for name in options.named_columns]
        if options.stores_all_columns:
            names = [name for name in table.columns if name not in self.unnamed_columns]
        # Under the label's own key, the label column is stored already.
        if label in taken and (options.stores_all_columns or label in declared):
            names = [name for name in names if name != label]
        rows = self._used_rows()
        if not rows:  # The skips are reported later.
            return Strings.of([b""] * len(self.rows)), {}
        specs = {name: declared.get(name) for name in names}
        entries, found = table_features(table, specs, self.id_column, rows, taken)
        # An image that is left out gets another's entries, which are never written.
        return entries.take(np.searchsorted(rows, self.rows).clip(max=len(rows) - 1)), found


def own_table(found: SourceImages, options: LabelOptions, images: ImageRows) -> LabelTable:
    """Takes the columns of the source itself, which have a row for each image."""
    assert found.table is not None
    bad = {row: skip for row, skip in found.bad_rows.items() if images.usable[row]}
    images.left_out |= bad
    images.usable[list(bad)] = False
    column = options.label_column or found.label_column
    names = found.class_names.get(tidy(column), ()) if column else ()
    return LabelTable(found.table, np.arange(len(found.images)), images, options, column, names)


def tables_of_splits(
    location: Location, images: Files, sources: SourceOptions
) -> list[SplitFiles] | None:
    """Finds each split's table in a dataset's root or a glob.

    It gives None if the location is one table, even one of several parts.
    """
    if (form := form_of(location)) not in (SourceKind.FOLDER, SourceKind.PATTERN):
        return None
    files = sources.find(location, _TABLES).files.ending_with(_TABLES)
    known = files.ending_with(_OF_A_FOLDER)
    if form is SourceKind.FOLDER and len(known):
        files = known
    parts = parts_by_name(files, images) if len(files) else []
    is_divided = any(
        len(part.images) < len(images) or len(part.files) < len(files) for part in parts
    )
    is_among_images = form is SourceKind.FOLDER and files.root.absolute == images.root.absolute
    is_sole = all(part.is_sole for part in parts)
    return (
        parts if parts and is_sole and (is_divided or is_among_images or files is known) else None
    )


def _concatenated(tables: list[Table], blanks: int) -> Table:
    """Makes one table of several, and adds `blanks` empty rows at its end."""
    first = tables[0]
    if len(tables) == 1 and not blanks:
        return first
    for table in tables:
        if table.delimiter != first.delimiter:
            raise DatasetError(f"{table.name} and {first.name} differ in format; save them alike")

    sizes = [*(table.size for table in tables), blanks]
    place = chained_places([*(table.place for table in tables), lambda row: first.name], sizes)
    blank = "" if first.delimiter else None
    columns: dict[str, list[Any]] = {name: [] for table in tables for name in table.columns}
    for name, cells in columns.items():
        if any(len(table.columns.get(name, ())) for table in tables):  # It has been read.
            for table in tables:
                cells += table.columns.get(name) or [blank] * table.size
            cells += [blank] * blanks
    return Table(first.name, columns, sum(sizes), place, first.delimiter)


def join_table(source: Any, options: LabelOptions, images: ImageRows) -> LabelTable:
    """Reads the call's table, and finds each image's row.

    `source` is the location or the frame that `options.table` names, or each split's files.
    """
    from .._tables.opening import open_table

    everything = np.arange(len(images.images))
    scopes, sources = [everything], [source]
    if isinstance(source, list):
        scopes = [part.images for part in source]
        sources = [list(map(part.files.location, range(len(part.files)))) for part in source]
    label_column, one_hot = options.label_column, options.one_hot_candidates
    named = [options.split_column, options.id_column, options.group_column]
    wanted = [*filter(None, named), *options.named_columns]
    names = set(map(tidy, [*wanted, *one_hot, *filter(None, [label_column])]))
    readers = [open_table(each, names, is_id=images.matcher.names_an_image) for each in sources]
    reader = readers[0]
    takes_label = options.labels == "auto" or label_column is not None
    if takes_label and not reader.has_header and len(reader.names()) == 2:
        label_column, one_hot = reader.names()[1], []
        names.add(label_column)
    elif options.labels == "auto":
        raise ValueError(
            f"with a table, say where labels come from: a column's name, {arg_value('folder')} "
            f"or {arg_value(None)}"
        )

    def is_used(name: str) -> bool:
        may_be_id = options.id_column is None and reader.may_hold_ids(name)
        return options.stores_all_columns or tidy(name) in names or may_be_id

    tables = [each.read(is_used) for each in readers]
    # A split that has no table gets blank rows, and so no labels.
    bare = np.setdiff1d(everything, np.hstack(scopes))
    table = _concatenated(tables, len(bare))
    for name in filter(None, [None if one_hot else label_column, *wanted]):
        table.column(name)
    if options.labels == "folder" and "folder" in table.columns:
        raise DatasetError(
            f"{arg('labels', 'folder')} could mean the images' own folders, or the column 'folder' "
            f"of {table.name}; rename that column, and then pass the one that you mean"
        )
    used = list(map(tidy, [*one_hot, *filter(None, [label_column, options.split_column])]))
    id_columns: list[str] = []

    def ids_of(number: int, matcher: Matcher) -> PartIds:
        own = tables[number]
        id_columns.append(own.column(options.id_column or matcher.id_column(own, used)))
        return PartIds(own.texts(id_columns[-1]), own.name, own.place)

    rows, _, unused = join_parts(scopes, images.images, ids_of, "row", images.matcher)
    images.unused_rows += unused
    rows[bare] = np.arange(table.size - len(bare), table.size)
    images.leave_out(rows == NONE, Skip.of("no_row"))
    return LabelTable(
        table, rows, images, options, label_column, (), id_columns[-1], reader.unnamed
    )
