"""What rows with a picture each have in common, whether they come from Parquet or from memory."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import DatasetError
from .._messages import arg, arg_value, listed, safe_text, without_secrets
from .._native import MEMBER, Strings
from .._storage.files import Files
from .._storage.local import LocalPath
from .._storage.member_files import MemberAccess
from .._storage.volumes import BARE, NO_BYTES, MemberArray
from .._system import fsencode
from .._tables.table import Table, TableReader, check_distinct
from .._text import tidy
from .hugging_face import class_names, declared_features, is_image
from .options import PictureColumn, SourceImages, SourceOptions


class Origins(NamedTuple):
    """Where rows come from, such as files, and the number of each one's first row."""

    names: Sequence[str]
    starts: Sequence[int]
    word: str = "row"  # what messages call one
    prefixes: Sequence[str] = ("",)  # A row without a path is named by one and its number.

    @property
    def title(self) -> str:
        return self.names[0] if len(self.names) == 1 else f"{self.names[0]} with its siblings"

    def place(self, row: int) -> str:
        which = bisect_right(self.starts, row) - 1
        return f"{self.names[which]}, {self.word} {row - self.starts[which]}"

    def name(self, row: int) -> str:
        which = bisect_right(self.starts, row) - 1
        return f"{self.prefixes[which]}{row - self.starts[which]}"


def _image_column(
    place: str, columns: Sequence[str], pictures: Sequence[str], options: SourceOptions
) -> str:
    """Chooses the column of the main pictures among `pictures`, which all can hold some."""
    chosen = options.image_column
    if chosen in pictures or (chosen is None and len(pictures) == 1):
        return chosen or pictures[0]
    if chosen is None and pictures:
        raise DatasetError(
            f"in {place}, the columns {listed(pictures)} can all hold pictures; choose one, as in "
            f"{arg('image_column', pictures[0])}"
        )
    if pictures:
        raise DatasetError(
            f"{place} has no column {chosen!r} of pictures; choose from {listed(pictures)}"
        )
    raise DatasetError(
        f"no column of {place} holds pictures (bytes, Pillow images or arrays); it has "
        f"{listed(columns, 20)}. If one holds their paths, pass their folder as the source, and "
        f"this as {arg('table')}"
    )


def wanted_columns(
    place: str, others: Sequence[str], label: str | None, options: SourceOptions
) -> list[str]:
    """The columns beside the pictures that the call uses. Raises for one that is not there."""
    if options.sidecars:
        raise ValueError(f"{arg('sidecars')} is for files, but these are rows")
    if not others:
        options.check_without_columns()
    unlinked = [name for name in others if not is_linked(name, options)]
    if unlinked and options.takes_label_column and label is None:
        raise ValueError(
            safe_text(
                f"{place} has the columns {listed(unlinked, 20)}; say where labels come from: pass "
                f"a column's name or {arg_value(None)} as {arg('labels')}"
            )
        )
    if options.columns is None:
        return list(others)
    header = Table(place, {tidy(name): () for name in others}, 0, str)
    wanted = {*map(header.column, options.columns), tidy(label or "")}
    return [name for name in others if tidy(name) in wanted or is_linked(name, options)]


def is_linked(column: str, options: SourceOptions) -> bool:
    """Whether the call names the column for annotations, masks or extra pictures."""
    return tidy(column) in map(tidy, options.linked_columns)


class RowColumns(NamedTuple):
    """Which columns of rows are read, and what is declared of them."""

    pictures: list[str]  # the main one first
    others: list[str]
    label: str | None = None
    class_names: dict[str, list[str]] = {}  # noqa: RUF012 - never changed


def row_columns(
    place: str,
    columns: Sequence[str],
    pictures: Sequence[str],
    options: SourceOptions,
    features: Mapping[str, Any] | None = None,
) -> RowColumns:
    """Decides which columns to read. `pictures` can hold some; `features` are Hugging Face's."""
    features = {name: each for name, each in (features or {}).items() if name in columns}
    candidates = pictures
    if options.image_column is None:
        candidates = [name for name in pictures if not is_linked(name, options)] or pictures
        candidates = [name for name in candidates if is_image(features.get(name))] or candidates
    image = _image_column(place, columns, candidates, options)
    further = [name for name in pictures if name != image and is_linked(name, options)]
    others = [name for name in columns if name != image and name not in further]
    classes = class_names(features)
    labels = [tidy(name) for name in others if tidy(name) in classes]
    label = labels[0] if len(labels) == 1 and options.takes_label_column else None
    others = wanted_columns(place, others, label, options)
    return RowColumns([image, *further], others, label, classes)


def arrow_columns(place: str, schema: Any, options: SourceOptions) -> RowColumns:
    pictures = [field.name for field in schema if holds_bytes(field.type)]
    return row_columns(place, schema.names, pictures, options, declared_features(schema))


def holds_bytes(kind: Any) -> bool:
    """Whether an Arrow type is binary, or a struct with `bytes` as Hugging Face's images are."""
    if str(kind).startswith("struct") and (at := kind.get_field_index("bytes")) >= 0:
        return holds_bytes(kind.field(at).type) or str(kind.field(at).type) == "null"
    return str(kind) in ("binary", "large_binary", "binary_view")


def row_members(starts: Any, sizes: Any, volume: int) -> MemberArray:
    """The pictures at these offsets of a volume. A size of -1 is a row without bytes."""
    members = np.zeros(len(sizes), MEMBER)
    members["offset"], members["volume"], members["method"] = starts, volume, BARE
    members["size"] = members["packed_size"] = np.maximum(sizes, 0)
    members["kind"][np.less(sizes, 0)] = NO_BYTES
    return members


class RowPictures(NamedTuple):
    """Where the pictures of one column lie. A row may have a path, with or without bytes."""

    members: MemberArray
    paths: list[str | None]

    @staticmethod
    def join(parts: Sequence[RowPictures]) -> RowPictures:
        members = [np.zeros(0, MEMBER), *(part.members for part in parts)]
        paths = [path for part in parts for path in part.paths]
        return RowPictures(np.concatenate(members, dtype=MEMBER), paths)

    def null_rows(self) -> list[int]:
        empty = np.flatnonzero(self.members["kind"] == NO_BYTES).tolist()
        return [row for row in empty if not self.paths[row]]

    def files(self, origins: Origins, options: SourceOptions) -> Files:
        names = [
            without_secrets(path).replace("\0", "") if path else origins.name(row)
            for row, path in enumerate(self.paths)
        ]
        return Files(
            LocalPath(origins.title, "/"),
            Strings.of(list(map(fsencode, names))),
            MemberAccess(options.archives.volumes, row_place=origins.place),
            self.members,
            rows=np.arange(len(names)),
        )


def images_of_rows(
    pictures: Sequence[RowPictures],
    columns: Mapping[str, Sequence[Any]],
    used: RowColumns,
    origins: Origins,
    options: SourceOptions,
) -> SourceImages:
    """Joins the columns that were read. `pictures` are in the order of `used.pictures`."""
    main, title = pictures[0], origins.title
    size, null_rows = len(main.paths), main.null_rows()
    if not size:
        raise DatasetError(f"{title} is empty; check what made it")
    if len(null_rows) == size:
        raise DatasetError(f"no row of {title} holds a picture; check what made it")
    check_distinct(title, [tidy(str(name)) for name in columns])
    cells = {tidy(str(name)): column for name, column in columns.items()}
    further = {}
    for name, column in zip(used.pictures[1:], pictures[1:], strict=True):
        present = np.ones(size, np.bool_)
        present[column.null_rows()] = False
        further[tidy(name)] = PictureColumn(column.files(origins, options), present)
    return SourceImages(
        main.files(origins, options),
        Table(title, cells, size, origins.place),
        used.label,
        used.class_names,
        ordered=True,
        is_rows=True,
        pictures=further,
        null_rows=null_rows,
    )


def read_columns(reader: TableReader, names: Sequence[str], rows: int) -> dict[str, Any]:
    """Reads the columns that are used beside the pictures."""
    if not names or not rows:
        return {}
    columns = reader.read(set(names).__contains__).columns
    return {name: columns[tidy(name)] for name in names}
