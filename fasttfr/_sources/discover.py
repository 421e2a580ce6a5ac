"""Tells what kind of source a call names, and finds its images."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._catalog.split_names import check_one_split
from .._errors import DatasetError
from .._messages import arg
from .._native import Strings
from .._options import counted, warn
from .._storage.archive import archive_stem, one_stem
from .._storage.archive_path import ArchivePath
from .._storage.local import LocalPath
from .._storage.location import Location, PathLike, is_path, locate, path_text
from .._storage.search import FileList, gathered, has_magic, search, split_pattern
from .._storage.unpacking import ARCHIVE_ENDINGS, UNREAD_ENDINGS
from .._storage.volumes import check_methods
from .._system import fsdecode, fsencode
from .files import ImageFiles
from .matches import EXTENSIONS, beside, listed, matched, matching_any_spelling, with_endings
from .members import ImageMembers
from .request import Found, Request
from .source import ImageSource
from .urls import ImageLinks, ImageUrls

_PARQUET = (b".parquet", b".pq")
_ANY_ARCHIVE = ARCHIVE_ENDINGS + UNREAD_ENDINGS
_COUNTER = re.compile(rb"(?<![0-9])0[0-9]+[^/]*$")


class _Named(NamedTuple):
    """Files that a source names. If they are archives, `inside` may be a pattern within each."""

    files: FileList
    inside: list[str] | None = None
    is_listed: bool = False  # The user has named each file, so none is added or missed.


def discover(source: Any, request: Request) -> Found:
    if is_path(source):
        return _of_files(_named(folder_or_file(source, request), request), request)
    from .memory import in_memory, is_collection

    if is_collection(source):
        return in_memory(source, request)
    if not isinstance(source, Iterable):
        raise TypeError(
            f"source must be a glob, a folder, an archive, a list of paths, or pictures or rows in "
            f"memory; got {source!r}"
        )
    paths, items = list[Any](), iter(source)
    for item in items:
        # No path holds a NUL, and every encoded picture does.
        if not is_path(item) or (isinstance(item, bytes) and b"\0" in item):
            return in_memory(chain(paths, [item], items), request, source)
        paths.append(item)
    texts = list(map(path_text, paths))
    unordered = isinstance(source, set | frozenset)  # and differently so in each process
    files = listed(sorted(texts) if unordered else texts, request)
    found = _of_files(_Named(files, is_listed=True), request)
    as_given = not unordered and found.images.names is files.names
    return replace(found, ordered=True) if as_given else found


def folder_or_file(path: PathLike, request: Request) -> Location:
    """An archive is a folder, and the path may go on through one."""
    location = request.archives.through(locate(path, request.storage_options))
    is_archive = archive_stem(fsencode(location.name)) and not isinstance(location, ArchivePath)
    if is_archive and location.exists() and not location.is_folder():
        return request.archives.root_of(location)
    return location


def _images_in(folder: Location, workers: int) -> FileList:
    """On a disk, a stray archive among pictures is usual, but not the other way round."""
    packed: list[bytes] = []

    def note(others: Strings) -> None:
        packed.extend(others.take(np.flatnonzero(others.ends_with(_ANY_ARCHIVE + _PARQUET, True))))

    files = with_endings(folder, EXTENSIONS, workers, note)
    if packed and (isinstance(folder, ArchivePath) or len(packed) > len(files.names) > 0):
        advice = "unpack them" if isinstance(folder, ArchivePath) else "name them with a glob"
        count, name = counted(len(packed), "file"), fsdecode(min(packed))
        warn(
            f"{folder} has {count} that may hold images but will not be opened, such as {name!r}; "
            f"to convert those, {advice}"
        )
    return files


def _named(location: Location, request: Request) -> _Named:
    if location.is_folder():
        if len((files := _images_in(location, request.workers)).names):
            return _Named(files)
        for endings in () if isinstance(location, ArchivePath) else (_ANY_ARCHIVE, _PARQUET):
            if len((files := with_endings(location, endings, request.workers)).names):
                return _Named(files)
        shown = location.shown if isinstance(location, ArchivePath) else location.absolute
        raise FileNotFoundError(
            f"no image under {shown!r} (looked for .jpg, .png and the like); for "
            f"other names, pass a glob such as {str(location / '**/*')!r}"
        )
    if location.exists():
        return _Named(listed([location.address], request), is_listed=True)
    if has_magic(location):
        return _by_pattern(location, request)
    if isinstance(location, ArchivePath):
        raise location.not_found()
    advice = (
        "patterns have no {a,b} or {0..9}, so use *" if "{" in location.name else "check the path"
    )
    raise FileNotFoundError(f"no folder or file {location.absolute!r}; {advice}")


def _by_pattern(pattern: Location, request: Request) -> _Named:
    root, parts = split_pattern(pattern)
    if isinstance(root, ArchivePath):
        if archive_stem(fsencode(pattern.shown)):
            parts += ["**", "*"]
            return _Named(_only_images(matched(pattern, root, parts, request)))
        return _Named(matched(pattern, root, parts, request))
    for place, part in enumerate(parts[:-1], 1):
        if archive_stem(fsencode(part)):
            archives = search(root, parts[:place], request.workers)
            if len(archives.names):
                return _Named(archives, parts[place:])
    return _Named(matched(pattern, root, parts, request))


def _only_images(files: FileList) -> FileList:
    chosen = files.names.ends_with(EXTENSIONS, True)
    return files if chosen.all() else files.take(np.flatnonzero(chosen))


def _of_parquet(named: _Named, request: Request) -> Found:
    from .._tables.files import TableFile, check_no_part_is_missing, data_files
    from .parquet import parquet_rows

    root, names = named.files.root, list(map(fsdecode, named.files.names))
    files = [(name, TableFile(named.files.location(n))) for n, name in enumerate(names)]
    if not named.is_listed:
        files = list(data_files(root, names).items())
        if not files:
            raise FileNotFoundError(
                f"{root} has Parquet files only under names that begin with _, such as "
                f"{names[0]!r}; if they are data, pass a list of them"
            )
        names = [name for name, _ in files]
        check_no_part_is_missing(root, names)
    check_one_split(root, () if request.names_split else names)
    return parquet_rows(files, request)


def _of_files(named: _Named, request: Request) -> Found:
    files = named.files
    on_disk = not isinstance(files.root, ArchivePath)

    def all_end_with(endings: tuple[bytes, ...]) -> bool:
        first = files.names[0].lower().endswith(endings)
        return on_disk and first and bool(files.names.ends_with(endings, True).all())

    if all_end_with(_ANY_ARCHIVE) and (unread := files.names.ends_with(UNREAD_ENDINGS, True)).any():
        file = files.location(int(np.argmax(unread)))
        raise DatasetError(
            f"{file} is a kind of archive that is not read, which are zip and tar, plain or under "
            "gzip, bzip2 or xz; unpack it, and pass the folder"
        )
    if all_end_with(_PARQUET):
        return _of_parquet(named, request)
    if request.image_column is not None:
        raise ValueError(
            f"{arg('image_column')} is for rows, such as those of Parquet files, but these are not"
        )
    request.expect_columns(request.sidecars)

    archives: dict[bytes, bytes] = {}
    if all_end_with(ARCHIVE_ENDINGS):
        if not request.names_split:  # what is plain from the names need not wait for the spool
            names = (name.rpartition(b"/")[2] for name in files.names)
            check_one_split(files.root, map(fsdecode, filter(_COUNTER.search, names)))
        if not named.is_listed:
            from .._tables.files import check_no_part_is_missing

            parts = map(fsdecode, filter(_COUNTER.search, files.names))
            check_no_part_is_missing(files.root, parts, counted=True)
        archives, files, others = _inside(named, request)
    else:
        files = _only_images(files) if request.sidecars else files
        others = beside(files) if request.sidecars else None
    if not len(files.names):
        raise FileNotFoundError(
            f"no image in {str(named.files.location(0))!r} or the other files of the source "
            "(looked for .jpg, .png and the like); check the source"
        )
    stems = {fsdecode(stem.rpartition(b"/")[2]) for stem in archives}
    found = Found(
        source_of(files, request, archives),
        archive_stems=frozenset(stems | request.archives.inner_stems),
    )
    if others is None:
        return found
    from .sidecars import with_sidecars

    return with_sidecars(found, source_of(others, request, archives), request)


def _inside(
    named: _Named, request: Request
) -> tuple[dict[bytes, bytes], FileList, FileList | None]:
    """The archives' names by their stems, the images in them, and any files beside those."""
    files, archives = named.files, dict[bytes, bytes]()
    images: list[tuple[bytes, FileList]] = []
    others: list[tuple[bytes, FileList]] = []
    for index, name in enumerate(files.names):
        stem = archive_stem(name) or name
        if archives.setdefault(stem, name) != name:
            raise one_stem(str(files.root), archives[stem], name)
        root = request.archives.root_of(files.location(index))
        if named.inside is None:
            found = _images_in(root, 1)
        else:
            found = search(root, named.inside, choose=matching_any_spelling)
            found = _only_images(found) if request.sidecars else found
        images.append((stem + b"/", found))
        others += [(stem + b"/", beside(found))] if request.sidecars else []
        request.archives.forget()
    return (
        archives,
        gathered(files.root, images),
        gathered(files.root, others) if request.sidecars else None,
    )


def source_of(
    files: FileList, request: Request, archives: dict[bytes, bytes] | None = None
) -> ImageSource:
    """`archives` are the names of those that are folders among the files, by their stems."""
    root, details = files.root, files.details
    if details is None:
        return ImageFiles(root, files.names)
    if files.links:
        return ImageLinks(root, files.names, details, files.links)
    if details.dtype.names is None:
        return ImageUrls(root, files.names, details)
    naming = LocalPath(root.shown, root.absolute)
    source = ImageMembers(naming, files.names, details, request.archives.volumes, archives or {})
    check_methods(details, source.place)
    return source
