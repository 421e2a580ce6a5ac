"""Makes a table of the files that share an image's stem, as WebDataset has them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._messages import arg, listed
from .._skips import Skip
from .._storage.files import DOWNLOADS_AT_ONCE, Files
from .._storage.walk import walk
from .._storage.webdataset_keys import sample_key
from .._system import fsdecode, fsencode
from .._tables.numerals import INTEGER
from .._tables.table import Table
from .._text import decoded, tidy
from .._threads import map_ahead
from .options import PictureColumn, SourceImages, SourceOptions

# What WebDataset declares these extensions to hold. Any other holds bytes.
_CLASS = "cls"
_INTEGERS = ("cls", "cls2", "index", "inx", "id")
_TEXTS = ("txt", "text", "transcript")
_JSON = "json"
_LARGEST, _AT_ONCE = 1 << 30, 64


class _Sidecar(NamedTuple):
    number: int  # among the files beside the images
    column: str
    image: int


def _picture_columns(options: SourceOptions) -> list[str]:
    """The masks and extra pictures that the call names by their ending, such as seg.png."""
    names = (tidy(name).lower() for name in options.linked_columns)
    return [name for name in names if fsencode(f".{name}").endswith(PICTURE_ENDINGS)]


def images_and_sidecars(files: Files, options: SourceOptions) -> tuple[Files, Files]:
    """The images among the files, and the files in their folders that may be their sidecars."""
    endings = tuple(fsencode(f".{column}") for column in _picture_columns(options))

    def are_images(files: Files) -> NDArray[np.bool_]:
        return files.names.ends_with(PICTURE_ENDINGS, True) & ~files.names.ends_with(endings, True)

    images, folders = files.where(are_images(files)), []
    for name in images.names.folders()[0]:
        beside = walk(images.root / fsdecode(name) if name else images.root, ["*"]).files
        folders.append((name and name + b"/", beside.where(~are_images(beside))))
    return images, Files.gather(images.root, folders)


def _grouped(keys: Iterable[bytes]) -> dict[bytes, list[int]]:
    groups: dict[bytes, list[int]] = {}
    for number, key in enumerate(keys):
        groups.setdefault(key, []).append(number)
    return groups


def _second_picture(images: Files, first: int, second: int) -> DatasetError:
    """The error for two pictures of one sample, such as a.jpg and a.seg.png."""
    names = [fsdecode(images.names[number]) for number in (first, second)]
    parts = [name.split(".") for name in names]
    shared = sum(takewhile(bool, map(eq, *(each[:-1] for each in parts))))
    own, other = (".".join(each[shared:]) for each in parts)
    return DatasetError(
        f"{images.place(second)} could be an image of its own, or belong to {names[0]!r}; if it "
        f"belongs there, pass {arg('masks', other)} or name it in {arg('extra_images')}, or take "
        f"the images alone with a glob that ends in {f'/*.{own}'!r}; otherwise rename it"
    )


def _sidecars(images: Files, others: Files) -> list[_Sidecar]:
    """Pairs files with images: a.txt, a.en.txt and a.jpg.txt belong to a.jpg.

    A file that fits no image's stem goes by its name up to the first dot, as a.cls with a.rgb.jpg.
    """

    def sidecar(number: int, stem: bytes, owners: list[int]) -> _Sidecar:
        if len(owners) > 1:
            raise _second_picture(images, *owners[:2])
        column = fsdecode(others.names[number][len(stem) + 1 :])
        return _Sidecar(number, tidy(column).lower(), owners[0])

    by_stem = _grouped(name.rpartition(b".")[0] for name in images.names)
    found, left = [], []
    for number, name in enumerate(others.names):
        stem, key = name, sample_key(name)
        while stem != key and (stem := stem.rpartition(b".")[0]) not in by_stem:
            pass
        if stem in by_stem and stem != name:
            named = [i for i in by_stem[stem] if name.startswith(images.names[i] + b".")]
            found.append(
                sidecar(number, images.names[named[0]] if named else stem, named or by_stem[stem])
            )
        elif key != name:
            left.append((number, key, name.count(b".", len(key)) == 1))
    if not left:
        return found
    # Beside cat.1.jpg and cat.1.txt, cat.2.txt lacks its image and is no sidecar of cat.1.jpg.
    by_key = _grouped(map(sample_key, images.names))
    are_samples = not found or len(by_key) == len(images)
    return found + [
        sidecar(number, key, by_key[key])
        for number, key, has_one_dot in left
        if key in by_key and (are_samples or has_one_dot)
    ]


def _extension(column: str) -> str:
    return column.rpartition(".")[2]


def _cells(column: str, data: bytes) -> dict[str, Any]:
    """A sidecar's cells by column. Raises ValueError for invalid text or JSON."""
    kind = _extension(column)
    if kind in _INTEGERS or kind in _TEXTS:
        return {column: decoded(data).strip() or None}
    if kind != _JSON:
        return {column: data}
    value = json.loads(decoded(data)) if data.strip() else {}
    fields = value if isinstance(value, dict) else {column: value}
    return {tidy(key): _flat(each) for key, each in fields.items()}


def _flat(value: Any) -> Any:
    """Gives a nested value as JSON text, which is how datasets have always stored it."""
    items = value if isinstance(value, list) else ()
    nested = isinstance(value, dict) or any(isinstance(each, dict | list) for each in items)
    return json.dumps(value, ensure_ascii=False) if nested else value


def _read(others: Files, number: int, column: str) -> dict[str, Any] | Skip:
    data = others.contents(number, _LARGEST)
    if isinstance(data, Skip):
        return Skip.of(
            "bad_sidecar", column=column, problem=f"cannot be read: {data.message(False)}"
        )
    try:
        return _cells(column, data)
    except (ValueError, RecursionError) as error:
        kind = "JSON" if _extension(column) == _JSON else "text"
        problem = f"is not {kind} in UTF-8 or UTF-16 ({error})"
        return Skip.of("bad_sidecar", column=column, problem=problem)


def _check_one_picture_each(images: Files, with_sidecars: set[int]) -> None:
    """Refuses a.seg.png beside a.jpg, whose mask it may be, unless it has sidecars of its own."""
    stems = {name.rpartition(b".")[0]: number for number, name in enumerate(images.names)}
    for number, name in enumerate(images.names):
        stem, dot, field = name.rpartition(b".")[0].rpartition(b".")
        if dot and stem in stems and b"/" not in field and number not in with_sidecars:
            raise _second_picture(images, stems[stem], number)


def _picture_column(others: Files, owners: list[_Sidecar], column: str, size: int) -> PictureColumn:
    numbers = np.full(size, -1, np.int64)
    for each in owners:
        if each.column == column:
            numbers[each.image] = each.number
    return PictureColumn(others.take(numbers.clip(0)), numbers >= 0)


def with_sidecars(found: SourceImages, others: Files, options: SourceOptions) -> SourceImages:
    """Adds the table of sidecars to the images. Only the files that the call needs are read."""
    images, owners = found.images, _sidecars(found.images, others)
    if not owners:
        example = images.place(0).rpartition(".")[0] + ".txt"
        raise DatasetError(
            f"no file shares its stem with an image, as {example} would; check the source, or "
            f"leave {arg('sidecars')} out"
        )
    _check_one_picture_each(images, {each.image for each in owners})
    present = {each.column for each in owners}
    pictures = {
        name: _picture_column(others, owners, name.lower(), len(images))
        for name in map(tidy, options.linked_columns)
        if name.lower() in present.intersection(_picture_columns(options))
    }
    present.difference_update(_picture_columns(options))
    label_column = _CLASS if options.takes_label_column and _CLASS in present else None
    wanted = None if options.columns is None else {*options.columns, *filter(None, [label_column])}
    if wanted == set() and not pictures:
        raise DatasetError(
            f"{arg('sidecars')} would use none of the {listed(sorted(present))} files; store them "
            f"with {arg('columns', 'all')}, or name a column as {arg('labels')}"
        )
    reads_json = (
        wanted is None or bool(wanted - present) or any(_extension(w) == _JSON for w in wanted)
    )
    chosen = present if wanted is None else wanted & present
    needed = [
        each
        for each in owners
        if each.column in chosen or (reads_json and _extension(each.column) == _JSON)
    ]

    columns: dict[str, list[Any]] = {}
    origins: dict[str, str] = {}
    bad_rows: dict[int, Skip] = {}
    groups = (needed[start : start + _AT_ONCE] for start in range(0, len(needed), _AT_ONCE))
    threads = DOWNLOADS_AT_ONCE if others.is_remote else 1
    read = map_ahead(
        lambda group: [(each, _read(others, *each[:2])) for each in group],
        groups,
        threads,
        2 * threads,
    )
    for (number, origin, row), cells in (each for group in read for each in group):
        if isinstance(cells, Skip):
            bad_rows[row] = cells
            continue
        for key, cell in cells.items():
            if key != origin and key in present and _extension(key) != _JSON:
                continue  # a.cls wins over the field "cls" in a.json
            if wanted is not None and key not in wanted:
                origins.setdefault(key, origin)
                continue
            if origins.setdefault(key, origin) != origin:
                place = others.place(number)
                raise DatasetError(
                    f"{place} gives the column {key!r}, and so do the .{origins[key]} files; "
                    "rename one"
                )
            if key not in columns:
                columns[key] = [None] * len(images)
            columns[key][row] = cell
    for key, column in columns.items():
        if _extension(origins[key]) in _INTEGERS and all(
            map(INTEGER.fullmatch, filter(None, column))
        ):
            columns[key] = [cell and int(cell) for cell in column]
    unread = origins.keys() | {each for each in present if _extension(each) != _JSON}
    named: dict[str, Sequence[Any]] = {key: columns.get(key, ()) for key in sorted(unread)}
    table = Table(
        "the table of sidecars", named, len(images), lambda n: f"the sidecars of {images.place(n)}"
    )
    return replace(
        found, table=table, label_column=label_column, bad_rows=bad_rows, pictures=pictures
    )
