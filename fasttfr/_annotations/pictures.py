"""Finds a further picture for each image, such as its mask: in files, a column or a lookup."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._labels.columns import call_for_image
from .._labels.matching import NONE, Matcher
from .._labels.split_files import Splits, parts_by_folder, splits_of_parts
from .._labels.twins import without_mask_suffix
from .._messages import arg, safe_text
from .._sources.options import SourceImages, SourceOptions
from .._storage.files import Files
from .._storage.location import is_path, path_text
from .._system import fsdecode
from .._text import tidy
from .pairing import Paired, entries_of, wanted_parts
from .small_files import files_in, is_collection, stems_of


@dataclass(frozen=True)
class Pictures:
    """Image i has files[rows[i]], or none if that is NONE."""

    files: Files
    rows: NDArray[np.int64]
    unused: int = 0
    splits: Splits | None = None  # that the files' folders give


def paths_of(files: Files) -> list[str]:
    root = files.root.absolute.rstrip("/")
    return [f"{root}/{fsdecode(name)}" for name in files.names]


def among(files: Files, others: Files) -> NDArray[np.bool_]:
    """Which of the files are also among the others."""
    known = set(paths_of(others))
    return np.array([path in known for path in paths_of(files)], np.bool_)


def in_column(given: Any, found: SourceImages) -> Pictures | None:
    """None unless `given` names a column of pictures."""
    if not isinstance(given, str) or (column := found.pictures.get(tidy(given))) is None:
        return None
    return Pictures(column.files, np.where(column.present, np.arange(len(column.files)), NONE))


def picture_files(path: Any, argument: str, sources: SourceOptions) -> Files:
    """Of a folder or a glob."""
    location = sources.locate(path)
    files = files_in(location, PICTURE_ENDINGS, sources) if is_collection(location) else None
    if files is None or not len(files):
        raise FileNotFoundError(
            f"{location.absolute!r} is no folder with pictures in it; check {arg(argument)}"
        )
    return files


def _ids(files: Files, matcher: Matcher) -> list[str]:
    """a_mask.png is that of a.jpg, unless more images are named so themselves."""
    stems = stems_of(files)
    plain = list(map(without_mask_suffix, stems))
    if plain == stems:
        return stems
    return min(stems, plain, key=lambda ids: matcher.images_of(ids)[0].count(NONE))


def in_files(files: Files, images: Files, split: object, noun: str, is_root: bool) -> Pictures:
    """Each file belongs to the image with its stem, in its own split."""
    title, paired, unused = str(files.root), list[Paired](), 0
    parts = wanted_parts(parts_by_folder(files, images), images, split, title, is_root)
    for part in parts:
        matcher = Matcher(images.take(part.images))
        rows, strays = matcher.join(_ids(part.files, matcher), title, part.files.place, noun)
        paired.append(Paired(rows, len(part.files), part.files.place))
        unused += strays
    entries = entries_of(parts, paired, images)
    numbers = {name: number for number, name in enumerate(files.names)}
    order = np.array([*(numbers[name] for part in parts for name in part.files.names), NONE])
    named = [part.images[own.entries != NONE] for part, own in zip(parts, paired, strict=True)]
    splits = splits_of_parts(parts, named, len(images))
    return Pictures(files.prepared(), order[entries], unused, splits)


def _is_path(value: Any) -> bool:
    return is_path(value) and not isinstance(value, bytes)


def other_kind(value: Any, place: str, argument: str, noun: str) -> TypeError:
    return TypeError(
        safe_text(
            f"the {noun} of {place} is of type {type(value).__name__}; {arg(argument)} must give "
            "paths for all images, or for all either encoded bytes, Pillow images or arrays"
        )
    )


def in_lookup(
    lookup: Any,
    images: Files,
    wanted: NDArray[np.bool_],
    argument: str,
    noun: str,
    storable: Callable[[Any, str], Any],
    sources: SourceOptions,
) -> Pictures:
    """Those that are in memory go to the spool, so that a function is called once for each.

    `storable` gets each of those with its image's place, and gives a file's bytes or pixels.
    """
    rows, unused = np.full(len(images), NONE, np.int64), 0
    if isinstance(lookup, Mapping):
        values, unused = Matcher(images).join_mapping(lookup, argument, noun)

    def given() -> Iterator[tuple[int, Any]]:
        count = 0
        for index in np.flatnonzero(wanted).tolist():
            is_mapping = isinstance(lookup, Mapping)
            value = values[index] if is_mapping else call_for_image(lookup, images, index)
            if value is not None:
                rows[index], count = count, count + 1
                yield index, value

    rest = given()
    if (first := next(rest, None)) is None:
        raise DatasetError(f"{arg(argument)} gives no {noun} for any image; check it")
    pairs = chain([first], rest)
    if not _is_path(first[1]):
        from .._sources.memory import spooled_pictures

        pictures = (storable(value, images.place(index)) for index, value in pairs)
        return Pictures(spooled_pictures(pictures, argument, sources), rows, unused)
    paths = []
    for index, value in pairs:
        if not _is_path(value):
            raise other_kind(value, images.place(index), argument, noun)
        paths.append(path_text(value))
    return Pictures(sources.find(paths).files.prepared(), rows, unused)
