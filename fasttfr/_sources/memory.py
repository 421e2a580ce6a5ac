"""Spools pictures that are in memory: an array, an iterable of pictures or dicts, or a frame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from .._errors import DatasetError, ImageError
from .._messages import arg
from .._native import MEMBER, crc32c
from .._options import require_pyarrow
from .._pixels.arrays import is_pillow_image, pixels_of
from .._pixels.encode import encode_png
from .._pixels.masks import storable_mask
from .._records.data_frames import index_names, is_pandas
from .._skips import UnusableImage
from .._storage.files import Files
from .._storage.location import is_path
from .._tables.arrow_batches import storable
from .._tables.frames import polars_object_columns
from .._tables.opening import open_table
from .._text import tidy
from .._threads import map_ahead, usable_cpus
from . import hugging_face
from .options import SourceImages, SourceOptions
from .rows import (
    Origins,
    RowColumns,
    RowPictures,
    arrow_columns,
    images_of_rows,
    is_linked,
    read_columns,
    row_columns,
    row_members,
    wanted_columns,
)

_NAME = "the source"
_ROWS = Origins([_NAME], [0])
_CHUNK_ITEMS, _CHUNK_BYTES = 256, 1 << 20
_MOST_HEAD_ROWS = 1000  # that are searched for a first picture, to tell which column has them


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) >= 2


def _has_arrow_rows(source: Any) -> bool:
    """Whether it is an Arrow table or stream. A single column has a stream too, but no names."""
    has_names = hasattr(source, "columns") or hasattr(source, "schema")
    return has_names and (hasattr(source, "__arrow_c_stream__") or hasattr(source, "to_batches"))


def is_table_or_array(source: Any) -> bool:
    """Such a source is no list of paths, whatever iterating over it gives."""
    is_table = is_pandas(source) or hugging_face.has_stored_rows(source) or _has_arrow_rows(source)
    return is_table or _is_array(source)


def _is_picture(value: Any) -> bool:
    is_struct = isinstance(value, Mapping) and "bytes" in value
    is_bytes = isinstance(value, bytes | bytearray | memoryview)
    return is_struct or is_bytes or is_pillow_image(value) or _is_array(value)


def in_memory(source: Any, options: SourceOptions, original: Any = None) -> SourceImages:
    """Spools the pictures. `source` is a table, an array, or an iterator over `original`."""
    if isinstance(original, set | frozenset):
        raise TypeError("a set of pictures has no lasting order; pass a list")
    if is_pandas(source):
        return _of_pandas(source, options)
    if hugging_face.has_stored_rows(source):
        return _of_arrow(*hugging_face.stored_rows(source), options)
    if polars_object_columns(source):
        return _of_dicts(source.iter_rows(named=True), options)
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
    (spooled,) = _spool_rows(([each] for each in pictures), [""], origins, options)
    return images_of_rows([spooled], {}, RowColumns([""], []), origins, options).images


def _check_stack(shape: tuple[int, ...]) -> None:
    if len(shape) not in (3, 4):
        advice = "reshape it to [n, height, width] or [n, height, width, channels]"
    elif len(shape) == 3 and shape[2] <= 4:
        advice = "pass [array] for one picture, or array[..., None] for so many grey ones"
    else:
        return
    raise ValueError(f"the source is an array of shape {tuple(shape)}; {advice}")


def _picture_and_path(picture: Any, place: str) -> tuple[Any, str | None]:
    """Gives the picture and any path. The picture is bytes, None, or pixels and their orientation.

    It is a copy, since the user's iterator may reuse its buffer.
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


def _spool_rows(
    rows: Iterable[Sequence[Any]], names: list[str], origins: Origins, options: SourceOptions
) -> list[RowPictures]:
    """Each row has a picture for each of `names`, the main one first. Gives their columns."""
    width = len(names)
    masks = {name for name in names[1:] if tidy(str(name)) == tidy(options.mask_column or "")}
    paths: list[str | None] = []
    quick = width == 1 and not options.keeps_png

    def chunks() -> Iterator[list[Any]]:
        chunk, size = [], 0
        for row, pictures in enumerate(rows):
            for name, picture in zip(names, pictures, strict=True):
                if name in masks and (is_pillow_image(picture) or _is_array(picture)):
                    picture = storable_mask(picture, origins.place(row))
                taken, path = _picture_and_path(picture, origins.place(row))
                paths.append(str(path) if path else None)
                chunk.append(taken)
                size += taken[0].nbytes if isinstance(taken, tuple) else len(taken or b"")
            if len(chunk) >= _CHUNK_ITEMS or size >= _CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
        yield chunk

    def encode(chunk: list[Any]) -> list[bytes | None]:
        return [
            encode_png(each[0], each[1], quick) if isinstance(each, tuple) else each
            for each in chunk
        ]

    file = options.archives.spool.new_file()
    volume, members = options.archives.volumes.add_spool(file, 0), []
    threads = min(options.workers, usable_cpus())
    for files in map_ahead(encode, chunks(), threads, 2 * threads):
        start = file.write(b"".join(filter(None, files)))
        sizes = np.array([-1 if each is None else len(each) for each in files], np.int64)
        ends = np.cumsum(np.maximum(sizes, 0))
        members.append(row_members(start + ends - np.maximum(sizes, 0), sizes, volume))
        members[-1]["crc"] = [crc32c(each or b"") for each in files]  # to tell changed pictures
    joined = np.concatenate(members, dtype=MEMBER)
    return [RowPictures(joined[n::width].copy(), paths[n::width]) for n in range(width)]


def _of_dicts(rows: Iterator[Any], options: SourceOptions) -> SourceImages:
    """Spools rows that are dicts. The first ones show the columns. A missing key is a blank."""

    def checked(row: Any, number: int) -> Mapping[str, Any]:
        if not isinstance(row, Mapping):
            raise TypeError(f"{_ROWS.place(number)} is of type {type(row).__name__}, among dicts")
        return row

    head: list[Mapping[str, Any]] = []
    firsts: dict[str, Any] = {}  # each key's first cell that is not blank
    for row in islice(rows, _MOST_HEAD_ROWS):
        head.append({key: _held(cell) for key, cell in checked(row, len(head)).items()})
        firsts |= {key: cell for key, cell in head[-1].items() if firsts.get(key) is None}
        awaited = [key for key, cell in firsts.items() if cell is None and is_linked(key, options)]
        unlinked = [cell for key, cell in firsts.items() if not is_linked(key, options)]
        if not awaited and any(map(_is_picture, unlinked)):
            break
    pictures = [
        key for key, cell in firsts.items() if _is_picture(cell) or key == options.image_column
    ]
    used = row_columns(_NAME, list(firsts), pictures, options)
    cells: dict[str, list[Any]] = {key: [] for key in used.others}

    def pictures_of_rows() -> Iterator[list[Any]]:
        for number, row in enumerate(chain(head, rows)):
            row = checked(row, number)
            if options.columns is None:
                new = [key for key in row if key not in cells and key not in used.pictures]
                cells.update({key: [None] * number for key in new})
            for key, column in cells.items():
                column.append(_table_cell(row.get(key)))
            yield [row.get(key) for key in used.pictures]

    spooled = _spool_rows(pictures_of_rows(), used.pictures, _ROWS, options)
    return images_of_rows(spooled, cells, used, _ROWS, options)


def _held(cell: Any) -> Any:
    """Copies a buffer that the user's iterator may reuse while the first rows are held."""
    return cell.copy() if isinstance(cell, np.ndarray | bytearray) else cell


def _table_cell(cell: Any) -> Any:
    """Gives the cell as a table holds it, sharing no memory with the user's."""
    if hasattr(cell, "__array__"):
        array = np.array(np.asarray(cell))
        return array if array.ndim else array.item()
    return storable(cell)


def _of_pandas(frame: Any, options: SourceOptions) -> SourceImages:
    """A named index is a column too, if the call names it."""
    levels = [name for name in index_names(frame) if tidy(str(name)) in (options.columns or ())]
    if levels:
        frame = frame.reset_index(levels)
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise DatasetError(f"the source has several columns named {name!r}; rename or drop one")
    firsts = {key: next(iter(series.dropna()[:1].tolist()), None) for key, series in frame.items()}
    names = list(map(str, firsts))
    pictures = [str(key) for key, first in firsts.items() if _is_picture(first)]
    used = row_columns(_NAME, names, pictures, options)
    frame = frame.set_axis(names, axis=1)
    cells = [frame[name].astype(object).where(frame[name].notna(), None) for name in used.pictures]
    spooled = _spool_rows(zip(*cells, strict=True), used.pictures, _ROWS, options)
    columns = read_columns(open_table(frame.reset_index(drop=True)), used.others, len(frame))
    return images_of_rows(spooled, columns, used, _ROWS, options)


def _of_arrow(schema: Any, batches: Iterable[Any], options: SourceOptions) -> SourceImages:
    """`batches` are Arrow's batches or tables."""
    import pyarrow

    used, others = arrow_columns(_NAME, schema, options), []

    def rows() -> Iterator[Sequence[Any]]:
        for batch in batches:
            if used.others:
                others.append(pyarrow.table(batch.select(used.others)))
            for start in range(0, len(batch), 16):
                cells = (batch.column(name).slice(start, 16).to_pylist() for name in used.pictures)
                yield from zip(*cells, strict=True)

    spooled = _spool_rows(rows(), used.pictures, _ROWS, options)
    table = pyarrow.concat_tables(others) if others else {}
    columns = read_columns(open_table(table), used.others, len(spooled[0].paths))
    return images_of_rows(spooled, columns, used, _ROWS, options)
