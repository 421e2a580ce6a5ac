"""Finds a further picture for each image, such as its mask: in files, a column or a lookup."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._labels.columns import call_for_image
from .._labels.matching import NONE, SEVERAL, Matcher
from .._labels.pairing import PartIds, join_parts
from .._labels.split_files import parts_by_folder, splits_of_parts, wanted_parts
from .._labels.split_folders import Splits
from .._messages import arg, safe_text
from .._pixels.arrays import is_pillow_image
from .._sources.options import SourceImages, SourceOptions
from .._storage.files import Files
from .._storage.location import is_path, path_text
from .._system import fsdecode
from .._text import tidy
from .small_files import files_in, is_collection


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
    """Tells which of the files are also among the others."""
    roots = [each.root.absolute.rstrip("/") + "/" for each in (files, others)]
    if not len(others) or not max(roots).startswith(min(roots)):
        return np.zeros(len(files), np.bool_)
    known = set(paths_of(others))
    return np.array([path in known for path in paths_of(files)], np.bool_)


def _last_folder(files: Files) -> str | None:
    """Gives the name that the files' own folders share, if there are several folders."""
    folders = files.names.folders()[0]
    names = {fsdecode(folder).rpartition("/")[2] for folder in folders}
    return names.pop() if len(names) == 1 < len(folders) else None


def _is_path(value: Any) -> bool:
    return is_path(value) and not isinstance(value, bytes)


class Finder(ABC):
    """Finds one kind of further picture.

    `given` is the call's argument for them. If it is a folder or a glob, `files` are those in it.
    """

    argument: str
    noun: str

    def __init__(self, given: Any, found: SourceImages, sources: SourceOptions) -> None:
        self._given, self._sources = given, sources
        self._column = found.pictures.get(tidy(given)) if isinstance(given, str) else None
        is_folder = is_path(given) and self._column is None
        self.files = self._apart_from(found.images, self._listed()) if is_folder else None

    @abstractmethod
    def _named_so(self, files: Files) -> NDArray[np.bool_]:
        """Tells which files are named like this kind, in a tree that has the images too."""

    @abstractmethod
    def _without_suffix(self, stem: str) -> str: ...

    @abstractmethod
    def _storable(self, value: Any, place: str) -> Any:
        """Turns a Pillow image or an array into a file's bytes, or into pixels."""

    def _listed(self) -> Files:
        location = self._sources.locate(self._given)
        is_many = is_collection(location)
        files = files_in(location, PICTURE_ENDINGS, self._sources) if is_many else None
        if files is None or not len(files):
            raise FileNotFoundError(
                f"{location.absolute!r} is no folder with pictures in it; check "
                f"{arg(self.argument)}"
            )
        return files

    def _apart_from(self, images: Files, files: Files) -> Files:
        """Takes the images out of the `files`, since one tree may hold both."""
        if not (is_image := among(files, images)).any():
            return files
        if (named := self._named_so(files)).any() and not named.all():
            return files.where(named)
        if not is_image.all():
            return files.where(~is_image)
        if len(files) < len(images):
            return files
        is_png = files.names.ends_with((b".png",), True)
        others = set(files.where(~is_png).stems())
        if is_png.any() and others.issuperset(files.where(is_png).stems()):
            return files.where(is_png)
        raise DatasetError(
            f"{files.place(0)} would be its own {self.noun}; name the images alone as the source, "
            f"and their {self.noun}s alone as {arg(self.argument)}"
        )

    def find(self, images: Files, wanted: NDArray[np.bool_], split: object) -> Pictures:
        """Finds each image's picture. A lookup is asked only for the `wanted` images."""
        if (column := self._column) is not None:
            rows = np.where(column.present, np.arange(len(column.files)), NONE)
            return Pictures(column.files, rows)
        if self.files is None:
            return self._in_lookup(images, wanted)
        return self._in_files(self.files, images, split)

    def _ids(self, files: Files, matcher: Matcher) -> list[str]:
        """Gives for each file the id of its image.

        a_mask.png belongs to a.jpg, unless more images have that suffix themselves. Where names
        recur, scene/sharp/1.png belongs to scene/blurred/1.png.
        """
        stems = files.stems()
        plain = list(map(self._without_suffix, stems))
        if plain != stems:
            stems = min(stems, plain, key=lambda ids: matcher.images_of(ids)[0].count(NONE))
        folder = _last_folder(files) and _last_folder(matcher.images)
        if not folder or SEVERAL not in matcher.images_of(stems)[0]:
            return stems
        paths = (stem.split("/") for stem in stems)
        return ["/".join([*path[:-2], folder, path[-1]]) for path in paths]

    def _in_files(self, files: Files, images: Files, split: object) -> Pictures:
        """Each file belongs to the image with its stem, in its own split."""
        title = str(files.root)
        is_root = self._sources.locate(self._given).is_folder()
        parts = wanted_parts(parts_by_folder(files, images), images, split, title, is_root)

        def ids_of(number: int, matcher: Matcher) -> PartIds:
            own = parts[number].files
            return PartIds(self._ids(own, matcher), title, own.place)

        scopes = [part.images for part in parts]
        entries, named, unused = join_parts(scopes, images, ids_of, self.noun)
        numbers = {name: number for number, name in enumerate(files.names)}
        order = np.array([*(numbers[name] for part in parts for name in part.files.names), NONE])
        splits = splits_of_parts(parts, named, len(images))
        return Pictures(files.prepared(), order[entries], unused, splits)

    def _other_kind(self, value: Any, place: str) -> TypeError:
        return TypeError(
            safe_text(
                f"the {self.noun} of {place} is of type {type(value).__name__}; "
                f"{arg(self.argument)} must give paths for all images, or for all either encoded "
                "bytes, Pillow images or arrays"
            )
        )

    def _in_memory(self, value: Any, place: str) -> Any:
        if isinstance(value, bytes | bytearray | memoryview):
            return value
        if not is_pillow_image(value) and not hasattr(value, "__array__"):
            raise self._other_kind(value, place)
        return self._storable(value, place)

    def _in_lookup(self, images: Files, wanted: NDArray[np.bool_]) -> Pictures:
        """Asks a mapping or function once for each image, and spools pictures in memory."""
        lookup, rows, unused = self._given, np.full(len(images), NONE, np.int64), 0
        if is_mapping := isinstance(lookup, Mapping):
            values, unused = Matcher(images).join_mapping(lookup, self.argument, self.noun)

        def given() -> Iterator[tuple[int, Any]]:
            count = 0
            for index in np.flatnonzero(wanted).tolist():
                value = values[index] if is_mapping else call_for_image(lookup, images, index)
                if value is not None:
                    rows[index], count = count, count + 1
                    yield index, value

        rest = given()
        if (first := next(rest, None)) is None:
            raise DatasetError(f"{arg(self.argument)} gives no {self.noun} for any image; check it")
        pairs = chain([first], rest)
        if not _is_path(first[1]):
            from .._sources.memory import spooled_pictures

            pictures = (self._in_memory(value, images.place(index)) for index, value in pairs)
            return Pictures(spooled_pictures(pictures, self.argument, self._sources), rows, unused)
        paths = []
        for index, value in pairs:
            if not _is_path(value):
                raise self._other_kind(value, images.place(index))
            paths.append(path_text(value))
        return Pictures(self._sources.find(paths).files.prepared(), rows, unused)


class ExtraFinder(Finder):
    """Finds extra pictures. Among the images, those of `name` are name/a.png or a_name.png."""

    argument = "extra_images"

    def __init__(self, name: str, given: Any, found: SourceImages, sources: SourceOptions) -> None:
        self.noun, word = f"{name!r} picture", re.escape(name)
        self._suffix = re.compile(rf"[-_.]{word}$", re.I)
        self._in_path = re.compile(rf"(^|/){word}/|[-_.]{word}$", re.I)
        super().__init__(given, found, sources)

    def _named_so(self, files: Files) -> NDArray[np.bool_]:
        return np.array([bool(self._in_path.search(stem)) for stem in files.stems()], np.bool_)

    def _without_suffix(self, stem: str) -> str:
        return self._suffix.sub("", stem)

    def _storable(self, value: Any, place: str) -> Any:
        return value
