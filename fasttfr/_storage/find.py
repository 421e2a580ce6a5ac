"""find_files: from a file, a folder, a glob or a list to the files that it names."""

from __future__ import annotations

import errno
from collections.abc import Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from .._errors import DatasetError
from .._file_names import archive_stem
from .._messages import listed
from .._series import gaps, series_among
from .._system import fsdecode, fsencode
from .archive_path import ArchivePath, Archives
from .files import Files
from .location import Location, StorageOptions
from .walk import MAGIC, Listings, walk

_EVERYTHING = ["**", "*"]


class SourceKind(Enum):
    FOLDER = auto()
    PATTERN = auto()
    NAMED = auto()  # The user has named each file, so none is added or missed.


class FoundFiles(NamedTuple):
    """What a source names. The folders are paths below the root of the files."""

    form: SourceKind
    files: Files
    folders: Sequence[str] = ()  # which a pattern matches
    hidden_folders: Sequence[str] = ()  # which were passed over, if `_` hides names too
    inside: Sequence[str] = ()  # the rest of a pattern that goes on into each of the files


def form_of(location: Location) -> SourceKind | None:
    """Returns None for a plain name that does not exist. What exists as written is no pattern."""
    if location.is_folder():
        return SourceKind.FOLDER
    if location.exists():
        return SourceKind.NAMED
    return SourceKind.PATTERN if MAGIC.search(location.shown) else None


def find_files(
    source: Location | list[str],
    endings: tuple[bytes, ...] = (),
    *,
    workers: int = 1,
    hidden: str = ".",
    once: bool = True,
    listings: Listings | None = None,
    archives: Archives | None = None,
    storage_options: StorageOptions = None,
) -> FoundFiles:
    """Returns the files that the source names, and raises if it names nothing.

    A list keeps its order, and all else comes sorted.

    A folder gives its files at any depth, or those with one of any `endings`. A name that begins
    with a letter of `hidden` is matched only by a part of a pattern that begins so too. Links are
    followed, and loops end; with `once`, a link that would give a folder's files again is refused.
    With `archives`, a list or a pattern may go on through archives.
    """
    if isinstance(source, list):
        from .file_lists import listed_files

        return FoundFiles(SourceKind.NAMED, listed_files(source, archives, storage_options))
    form = form_of(source)
    if form is None:
        raise _not_found(source)
    if form is SourceKind.NAMED:
        return FoundFiles(form, source.alone())
    in_archive = isinstance(source, ArchivePath)
    # Listing an archive may open others, which only one thread can do.
    search = partial(
        walk, workers=1 if in_archive else workers, hidden=hidden, once=once, listings=listings
    )
    if form is SourceKind.FOLDER:
        return FoundFiles(form, *search(source, _EVERYTHING, endings))
    root, parts = _split_pattern(source)
    if in_archive and archive_stem(fsencode(source.shown)):  # Inner archives are folders.
        return FoundFiles(SourceKind.FOLDER, *search(root, parts + _EVERYTHING, endings))
    if archives and not in_archive:
        for end, part in enumerate(parts[:-1], 1):
            if archive_stem(fsencode(part)) and len(matched := search(root, parts[:end]).files):
                return FoundFiles(form, matched, inside=parts[end:])
    match = FoundFiles(form, *search(root, parts))
    if not len(match.files) and not match.folders:
        raise FileNotFoundError(f"no file matches {source.absolute!r}; {_advice(root, parts)}")
    return match._replace(folders=()) if parts[-2:] == _EVERYTHING else match


def _split_pattern(pattern: Location) -> tuple[Location, list[str]]:
    """Returns the pattern's fixed folder, and the parts that follow it."""
    root, parts = pattern.parent, [pattern.name]
    while MAGIC.search(root.absolute) and not root.is_folder():
        root, parts = root.parent, [root.name, *parts]
        if root.absolute == root.parent.absolute:
            break
    return root, [*parts, "*"] if parts[-1] == "**" else parts


def _not_found(location: Location) -> FileNotFoundError:
    if isinstance(location, ArchivePath):
        return location.not_found()
    has_braces = "{" in location.name
    advice = "patterns have no {a,b} or {0..9}, so use *" if has_braces else "check the path"
    error = FileNotFoundError(f"no folder or file {location.absolute!r}; {advice}")
    error.errno = errno.ENOENT
    return error


def _advice(root: Location, parts: list[str]) -> str:
    if not root.is_folder():
        return f"there is no folder {root.absolute!r}"
    if any("{" in part for part in parts):
        return f"patterns have no {{a,b}}; to take all files, pass the folder {root.shown!r}"
    return "check the pattern (** goes through all subfolders)"


def check_no_part_is_missing(files: Files, counted: bool = False) -> None:
    """Raises if the files that a folder or glob has found lack a part of a series.

    Names with `-of-N` declare their siblings. If the files are `counted`, so do the numbers on
    either side of a gap.
    """
    by_folder: dict[str, set[str]] = {}
    for path in map(fsdecode, files.names):
        parent, _, name = path.rpartition("/")
        by_folder.setdefault(parent, set()).add(name)
    for parent, chosen in by_folder.items():
        folder = files.root / parent if parent else files.root
        for series in series_among(chosen, chosen, with_total_only=not counted):
            first, missing = gaps(series, set(folder.file_names()), chosen)
            if missing:
                raise DatasetError(
                    f"{folder / first} is one of a series that lacks {listed(missing, 3)}; fetch "
                    "what is missing, or to convert only what is there, pass a list of the files"
                )
