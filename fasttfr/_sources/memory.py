"""Spools pictures that are in memory: an array, an iterable of pictures or dicts, or a frame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from .._errors import DatasetError, ImageError
from .._messages import arg, without_secrets
from .._native import crc32c
from .._options import require_pyarrow
from .._pixels.arrays import is_pillow_image, pixels_of
from .._pixels.encode import encode_png
from .._records.frames import is_pandas
from .._skips import UnusableImage
from .._storage.files import Files
from .._storage.location import is_path
from .._storage.volumes import MemberArray
from .._tables.frames import storable
from .._tables.opening import open_table
from .._threads import map_ahead, usable_cpus
from .options import SourceImages, SourceOptions
from .rows import (
    Origins,
    RowColumns,
    arrow_columns,
    choose_image_column,
    images_of_rows,
    read_columns,
    spooled_members,
    wanted_columns,
)

_NAME = "the source"
_ROWS = Origins([_NAME], [0])
_CHUNK_ITEMS, _CHUNK_BYTES = 256, 1 << 20
_LONGEST_WAIT = 1000  # rows without a picture, before one shows which column has them


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) >= 2


def _has_arrow_rows(source: Any) -> bool:
    """A series or a column has an Arrow stream too, but no names."""
    has_names = hasattr(source, "columns") or hasattr(source, "schema")
    return has_names and (hasattr(source, "__arrow_c_stream__") or hasattr(source, "to_batches"))


def is_collection(source: Any) -> bool:
    """Whether it holds pictures whatever its items are."""
    return is_pandas(source) or _has_arrow_rows(source) or _is_array(source)


def _is_picture(value: Any) -> bool:
    is_struct = isinstance(value, Mapping) and "bytes" in value
    is_bytes = isinstance(value, bytes | bytearray | memoryview)
    return is_struct or is_bytes or is_pillow_image(value) or _is_array(value)


def in_memory(source: Any, options: SourceOptions, original: Any = None) -> SourceImages:
    """`source` is a collection, or an iterator over `original`."""
    if isinstance(original, set | frozenset):
        raise TypeError("a set of pictures has no lasting order; pass a list")
    if is_pandas(source):
        return _of_pandas(source, options)
    if _has_arrow_rows(source):
        pyarrow = require_pyarrow(f"rows of type {type(source).__name__}")
        if hasattr(source, "to_batches"):
            return _of_arrow(source.schema, source.to_batches(), options)
        reader = pyarrow.ipc.RecordBatchReader.from_stream(source)
        return _of_arrow(reader.schema, reader, options)
    if _is_array(source):
        _check_stack(source.shape)
    items = iter(source)
    head = list(islice(items, 1))
    if head and isinstance(head[0], Mapping) and head[0].keys() != {"bytes", "path"}:
        return _of_dicts(chain(head, items), options)
    wanted_columns(_NAME, [], None, options)
    if options.image_column is not None:
        raise ValueError(f"{arg('image_column')} is for rows, but the source holds pictures alone")
    return SourceImages(spooled_pictures(chain(head, items), _NAME, options), ordered=True)


def spooled_pictures(pictures: Iterable[Any], name: str, options: SourceOptions) -> Files:
    origins = Origins([name], [0], "item")
    members, names = _spool_pictures(pictures, origins, options)
    return images_of_rows(members, names, {}, RowColumns("", []), origins, options).images


def _check_stack(shape: tuple[int, ...]) -> None:
    if len(shape) not in (3, 4):
        advice = "reshape it to [n, height, width] or [n, height, width, channels]"
    elif len(shape) == 3 and shape[2] <= 4:
        advice = "pass [array] for one picture, or array[..., None] for so many grey ones"
    else:
        return
    raise ValueError(f"the source is an array of shape {tuple(shape)}; {advice}")


def _taken(picture: Any, place: str) -> tuple[Any, str | None]:
    """Bytes, None, or a copy of the pixels with their orientation, and any path.

    An iterator may fill one buffer again, so nothing of the user's is kept.
    """
    path = None
    if isinstance(picture, Mapping):
        picture, path = picture.get("bytes"), picture.get("path")
    if picture is None or (isinstance(picture, float) and picture != picture):
        return None, path
    if isinstance(picture, bytes | bytearray | memoryview):
        return bytes(picture), path
    if not is_pillow_image(picture) and not _is_array(picture):
        hint = "pass pictures alone, and their labels as labels=[...] or in dicts"
        raise TypeError(
            f"{place} is of type {type(picture).__name__}, where the source must hold paths, "
            f"encoded bytes, Pillow images, arrays or dicts, all of one kind; "
            + ("do not mix paths and pictures" if is_path(picture) else hint)
        )
    try:
        return pixels_of(picture), path
    except UnusableImage as problem:
        raise ImageError(f"{place}: {problem.skip.message()}") from None


def _spool_pictures(
    pictures: Iterable[Any], origins: Origins, options: SourceOptions
) -> tuple[list[MemberArray], list[str]]:
    names: list[str] = []

    def chunks() -> Iterator[list[Any]]:
        chunk, size = [], 0
        for row, picture in enumerate(pictures):
            taken, path = _taken(picture, origins.place(row))
            names.append(without_secrets(str(path or row)))
            chunk.append(taken)
            size += taken[0].nbytes if isinstance(taken, tuple) else len(taken or b"")
            if len(chunk) == _CHUNK_ITEMS or size >= _CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
        yield chunk

    def encode(chunk: list[Any]) -> list[bytes | None]:
        return [
            encode_png(each[0], each[1], not options.keeps_png) if isinstance(each, tuple) else each
            for each in chunk
        ]

    file = options.archives.spool.new_file()
    volume, members = options.archives.volumes.add_spool(file, 0), []
    threads = min(options.workers, usable_cpus())
    for files in map_ahead(encode, chunks(), threads, 2 * threads):
        start = file.write(b"".join(filter(None, files)))
        sizes = np.array([-1 if each is None else len(each) for each in files], np.int64)
        ends = np.cumsum(np.maximum(sizes, 0))
        members.append(spooled_members(start + ends - np.maximum(sizes, 0), sizes, volume))
        members[-1]["crc"] = [crc32c(each or b"") for each in files]  # there is no file's time
    return members, names


def _of_dicts(rows: Iterator[Any], options: SourceOptions) -> SourceImages:
    """The first row with a picture shows the columns. A key that a later row lacks is a blank."""

    def checked(row: Any, number: int) -> Mapping[str, Any]:
        if not isinstance(row, Mapping):
            raise TypeError(f"{_ROWS.place(number)} is of type {type(row).__name__}, among dicts")
        return row

    head: list[Mapping[str, Any]] = []
    for row in islice(rows, _LONGEST_WAIT):
        head.append(dict(checked(row, len(head))))
        if any(map(_is_picture, head[-1].values())):
            break
    keys = list(dict.fromkeys(key for row in head for key in row))
    pictures = [
        key for key in keys if _is_picture(head[-1].get(key)) or key == options.image_column
    ]
    image = choose_image_column(_NAME, keys, pictures, options)
    others = wanted_columns(_NAME, [key for key in keys if key != image], None, options)
    cells: dict[str, list[Any]] = {key: [] for key in others}

    def pictures_of_rows() -> Iterator[Any]:
        for number, row in enumerate(chain(head, rows)):
            row = checked(row, number)
            if options.columns is None and not cells.keys() >= row.keys() - {image}:
                cells.update(
                    {key: [None] * number for key in row if key != image and key not in cells}
                )
            for key, column in cells.items():
                column.append(_copied(row.get(key)))
            yield row.get(image)

    members, names = _spool_pictures(pictures_of_rows(), _ROWS, options)
    return images_of_rows(members, names, cells, RowColumns(image, others), _ROWS, options)


def _copied(cell: Any) -> Any:
    if hasattr(cell, "__array__"):
        array = np.array(np.asarray(cell))
        return array if array.ndim else array.item()
    return storable(cell)


def _of_pandas(frame: Any, options: SourceOptions) -> SourceImages:
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise DatasetError(f"the source has several columns named {name!r}; rename or drop one")
    firsts = {key: next(iter(series.dropna()[:1].tolist()), None) for key, series in frame.items()}
    names = list(map(str, firsts))
    pictures = [str(key) for key, first in firsts.items() if _is_picture(first)]
    image = choose_image_column(_NAME, names, pictures, options)
    others = wanted_columns(_NAME, [name for name in names if name != image], None, options)
    frame = frame.set_axis(names, axis=1)
    series = frame[image].astype(object)
    members, paths = _spool_pictures(series.where(series.notna(), None), _ROWS, options)
    columns = read_columns(open_table(frame.reset_index(drop=True)), others, len(paths))
    return images_of_rows(members, paths, columns, RowColumns(image, others), _ROWS, options)


def _of_arrow(schema: Any, batches: Iterable[Any], options: SourceOptions) -> SourceImages:
    import pyarrow

    used, others = arrow_columns(_NAME, schema, options), []

    def pictures() -> Iterator[Any]:
        for batch in batches:
            if used.others:
                others.append(batch.select(used.others))
            column = batch.column(used.image)
            for start in range(0, len(column), 16):
                yield from column.slice(start, 16).to_pylist()

    members, names = _spool_pictures(pictures(), _ROWS, options)
    table = pyarrow.Table.from_batches(others) if others else {}
    columns = read_columns(open_table(table), used.others, len(names))
    return images_of_rows(members, names, columns, used, _ROWS, options)
