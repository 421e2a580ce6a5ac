"""Makes a table of the files that share an image's stem, as WebDataset has them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._messages import arg
from .._options import listed
from .._skips import Skip
from .._storage.files import DOWNLOADS_AT_ONCE, Files
from .._storage.walk import walk
from .._system import fsdecode
from .._tables.numerals import INTEGER
from .._tables.table import Table
from .._text import decoded, tidy
from .._threads import map_ahead
from .options import SourceImages, SourceOptions

# What WebDataset declares these extensions to hold. Any other holds bytes.
_CLASS, _INTEGERS, _TEXTS = (
    "cls",
    ("cls", "cls2", "index", "inx", "id"),
    ("txt", "text", "transcript"),
)
_JSON = "json"
_LARGEST, _AT_ONCE = 1 << 30, 64


def files_beside(images: Files) -> Files:
    """The files that are no pictures in the folders of these images."""
    folders = []
    for name in images.names.folders()[0]:
        files = walk(images.root / fsdecode(name) if name else images.root, ["*"]).files
        others = files.where(~files.names.ends_with(PICTURE_ENDINGS, True))
        folders.append((name and name + b"/", others))
    return Files.gather(images.root, folders)


def _owners(images: Files, others: Files) -> list[tuple[int, str, list[int]]]:
    """Each sidecar's number, column and images. a.jpg has a.txt, a.en.txt and a.jpg.txt."""
    by_stem: dict[bytes, list[int]] = {}
    for image, name in enumerate(images.names):
        by_stem.setdefault(name.rpartition(b".")[0], []).append(image)
    found = []
    for number, name in enumerate(others.names):
        stem = name
        while (
            b"." in stem.rpartition(b"/")[2] and (stem := stem.rpartition(b".")[0]) not in by_stem
        ):
            pass
        if stem in by_stem and stem != name:
            named = [i for i in by_stem[stem] if name.startswith(images.names[i] + b".")]
            start = len(images.names[named[0]] if named else stem) + 1
            found.append((number, tidy(fsdecode(name[start:])).lower(), named or by_stem[stem]))
    return found


def _extension(column: str) -> str:
    return column.rpartition(".")[2]


def _cells(column: str, data: bytes) -> dict[str, Any]:
    """Raises ValueError for text or JSON that is not."""
    kind = _extension(column)
    if kind in _INTEGERS or kind in _TEXTS:
        return {column: decoded(data).strip() or None}
    if kind != _JSON:
        return {column: data}
    value = json.loads(decoded(data)) if data.strip() else {}
    fields = value if isinstance(value, dict) else {column: value}
    return {tidy(key): _flat(each) for key, each in fields.items()}


def _flat(value: Any) -> Any:
    """What is nested stays JSON, since a Feature is one flat list."""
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
    """a.seg.png may be a part of a.jpg's sample, unless it has sidecars of its own."""
    stems = {name.rpartition(b".")[0] for name in images.names}
    for number, name in enumerate(images.names):
        stem, dot, field = name.rpartition(b".")[0].rpartition(b".")
        if dot and stem in stems and b"/" not in field and number not in with_sidecars:
            raise DatasetError(
                f"{images.place(number)} could be an image of its own, or belong to the image "
                f"{fsdecode(stem)!r}; rename it, or name the images alone with a glob, and pass "
                f"any masks as {arg('masks')}"
            )


def with_sidecars(found: SourceImages, others: Files, options: SourceOptions) -> SourceImages:
    """Only the files that the call's columns need are read."""
    images, owners = found.images, _owners(found.images, others)
    if not owners:
        example = images.place(0).rpartition(".")[0] + ".txt"
        raise DatasetError(
            f"no file shares its stem with an image, as {example} would; check the source, or "
            f"leave {arg('sidecars')} out"
        )
    _check_one_picture_each(images, {row for _, _, rows in owners for row in rows})
    present = {column for _, column, _ in owners}
    label_column = _CLASS if options.takes_label_column and _CLASS in present else None
    wanted = None if options.columns is None else {*options.columns, *filter(None, [label_column])}
    if wanted == set():
        raise DatasetError(
            f"{arg('sidecars')} would use none of the {listed(sorted(present))} files; store them "
            f"with {arg('columns', 'all')}, or name a column as {arg('labels')}"
        )
    reads_json = (
        wanted is None or bool(wanted - present) or any(_extension(w) == _JSON for w in wanted)
    )
    needed = [
        each
        for each in owners
        if wanted is None or each[1] in wanted or (reads_json and _extension(each[1]) == _JSON)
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
    for (number, origin, rows), cells in (each for group in read for each in group):
        if isinstance(cells, Skip):
            bad_rows |= dict.fromkeys(rows, cells)
            continue
        for key, cell in cells.items():
            if key != origin and key in present and _extension(key) != _JSON:
                continue  # a file of its own counts before a field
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
            for row in rows:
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
    return replace(found, table=table, label_column=label_column, bad_rows=bad_rows)
