"""What rows with a picture each have in common, whether they come from Parquet or from memory."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import DatasetError
from .._messages import arg, arg_value, safe_text, without_secrets
from .._native import MEMBER, Strings
from .._options import listed
from .._storage.files import Files
from .._storage.local import LocalPath
from .._storage.member_files import MemberAccess
from .._storage.spool import SpoolFile
from .._storage.volumes import BARE, NO_BYTES, MemberArray
from .._system import fsencode
from .._tables.table import Table, TableReader, check_distinct
from .._text import tidy
from .options import SourceImages, SourceOptions


class Origins(NamedTuple):
    """What rows come from, such as files, and the number of each one's first row."""

    names: Sequence[str]
    starts: Sequence[int]
    word: str = "row"

    def place(self, row: int) -> str:
        which = bisect_right(self.starts, row) - 1
        return f"{self.names[which]}, {self.word} {row - self.starts[which]}"


def choose_image_column(
    place: str, columns: Sequence[str], pictures: Sequence[str], options: SourceOptions
) -> str:
    """`pictures` are the columns that can hold them."""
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
    options.expect_columns(bool(others))
    if others and options.takes_label_column and label is None:
        raise ValueError(
            safe_text(
                f"{place} has the columns {listed(others, 20)}; say where labels come from: pass a "
                f"column's name or {arg_value(None)} as {arg('labels')}"
            )
        )
    if options.columns is None:
        return list(others)
    header = Table(place, {tidy(name): () for name in others}, 0, str)
    wanted = {*map(header.column, options.columns), tidy(label or "")}
    return [name for name in others if tidy(name) in wanted]


def declared_features(schema: Any) -> dict[str, Any]:
    """What Hugging Face's `datasets` says of each column of an Arrow schema."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {key: value for key, value in features.items() if isinstance(value, dict)}
    except (KeyError, ValueError, TypeError, AttributeError):
        return {}


class RowColumns(NamedTuple):
    """Which columns of rows are read, and what is declared of them."""

    image: str
    others: list[str]
    label: str | None = None
    class_names: dict[str, list[str]] = {}  # noqa: RUF012 - never changed


def arrow_columns(place: str, schema: Any, options: SourceOptions) -> RowColumns:
    features = declared_features(schema)
    pictures = [field.name for field in schema if holds_bytes(field.type)]
    declared = [name for name in pictures if features.get(name, {}).get("_type") == "Image"]
    image = choose_image_column(
        place, schema.names, pictures if options.image_column else declared or pictures, options
    )
    classes = {
        tidy(name): list(map(str, feature["names"]))
        for name, feature in features.items()
        if feature.get("_type") == "ClassLabel" and feature.get("names") and name in schema.names
    }
    label = next(iter(classes)) if len(classes) == 1 and options.takes_label_column else None
    others = [name for name in schema.names if name != image]
    return RowColumns(image, wanted_columns(place, others, label, options), label, classes)


def holds_bytes(kind: Any) -> bool:
    if str(kind).startswith("struct") and (at := kind.get_field_index("bytes")) >= 0:
        return holds_bytes(kind.field(at).type) or str(kind.field(at).type) == "null"
    return str(kind) in ("binary", "large_binary", "binary_view")


def spooled_members(starts: Any, sizes: Any, volume: int) -> MemberArray:
    """A size of -1 is a row without bytes."""
    members = np.zeros(len(sizes), MEMBER)
    members["offset"], members["volume"], members["method"] = starts, volume, BARE
    members["size"] = members["packed_size"] = np.maximum(sizes, 0)
    members["kind"][np.less(sizes, 0)] = NO_BYTES
    return members


def spool_column(column: Any, file: SpoolFile, volume: int) -> tuple[MemberArray, list[str | None]]:
    """Writes an Arrow array of pictures in one piece. Returns their places, and any paths."""
    import pyarrow

    paths: list[str | None] = [None] * len(column)
    if pyarrow.types.is_struct(column.type):
        fields = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        column = fields["bytes"]
        if "path" in fields:
            paths = [path and without_secrets(str(path)) for path in fields["path"].to_pylist()]
    column = column.cast(pyarrow.large_binary())
    _, offset_bytes, data = column.buffers()
    offsets = np.frombuffer(offset_bytes, np.int64, len(column) + 1, 8 * column.offset)
    start = file.write(data[offsets[0] : offsets[-1]] if data else b"")
    sizes = np.diff(offsets)
    if column.null_count:
        sizes[np.array(column.is_null().to_pylist())] = -1
    return spooled_members(start + offsets[:-1] - offsets[0], sizes, volume), paths


def images_of_rows(
    members: list[MemberArray],
    names: list[str],
    columns: Mapping[str, Sequence[Any]],
    used: RowColumns,
    origins: Origins,
    options: SourceOptions,
) -> SourceImages:
    title = origins.names[0] if len(origins.names) == 1 else f"{origins.names[0]} with its siblings"
    if not names:
        raise DatasetError(f"{title} is empty; check what made it")
    images = Files(
        LocalPath(title, "/"),
        Strings.of([fsencode(name.replace("\0", "")) for name in names]),
        MemberAccess(options.archives.volumes, row_place=origins.place),
        np.concatenate(members, dtype=MEMBER),
        rows=np.arange(len(names)),
    )
    check_distinct(title, [tidy(str(name)) for name in columns])
    cells = {tidy(str(name)): column for name, column in columns.items()}
    table = Table(title, cells, len(names), origins.place)
    return SourceImages(images, table, used.label, used.class_names, ordered=True, is_rows=True)


def read_columns(reader: TableReader, names: Sequence[str], rows: int) -> dict[str, Any]:
    """Reads the columns that are used beside the pictures."""
    if not names or not rows:
        return {}
    columns = reader.read(set(names).__contains__).columns
    return {name: columns[tidy(name)] for name in names}
