"""Finds the shards of a source that names files: a path, a glob, name@N or a list."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from .._messages import safe_text
from .._storage.location import Location
from .._storage.search import has_magic, search, split_pattern
from .._system import fsdecode
from .contents import Catalog, Contents, Flaw, Origin, Part
from .foreign import (
    contents_of,
    gaps_by_file,
    is_work_folder,
    leftover,
    missing,
    passed_over,
)
from .listed import listed_files
from .listings import Listings
from .record_files import Kind, kinds_of, may_be_a_shard
from .series import files_of_spec, gaps
from .split_names import has_split_word, splits_of_files
from .subfolders import is_partition, splits_of_paths, with_subfolders
from .tfds import INFO_FILE, declaration_of

# Patterns that start otherwise may match hidden files or junk, which `search` knows about.
_PLAIN_START = re.compile(r"[^._*?[][^*?[]*")


class Expansion(NamedTuple):
    """What one name stands for."""

    files: list[Location]
    rest: Contents  # the folders that a glob matches, and the flaws that were seen
    whole: bool = False  # whether a gap among the files is an error


def no_record_file(source: str) -> FileNotFoundError:
    return FileNotFoundError(
        safe_text(f"{source} holds no TFRecord file; name the folder that does, or a glob")
    )


def _declare(folder: Location, catalogs: dict[str, Catalog]) -> Iterator[tuple[str, list[str]]]:
    """Gives the files what dataset_info.json says of them, and yields each split's files."""
    with suppress(OSError):  # the files are complete without it
        declaration = declaration_of(folder)
        next(iter(catalogs.values())).flaws += declaration.flaws
        for split, counts in declaration.splits.items():
            for name in counts.keys() & catalogs.keys():
                catalogs[name].shards[0].schema = declaration.schema
                catalogs[name].shards[0].declared_records = counts[name]
            yield split, list(counts)


def _report_gaps(
    folder: Location,
    catalogs: dict[str, Catalog],
    declared: list[list[str]],
    whole: Collection[str],
) -> None:
    present: set[str] = set()
    with suppress(OSError):
        present = set(folder.file_names())
    if not present.issuperset(catalogs):
        return  # the folder cannot be listed, as on most web servers
    absent = {}
    for series in declared:
        first, names = gaps(series, present, catalogs)
        absent[first] = [folder / name for name in names]
    undeclared = present.difference(*declared)
    for first, files in (absent | gaps_by_file(folder, undeclared, catalogs)).items():
        if files:
            fatal = (folder / first).absolute in whole
            catalogs[first].flaws += [missing(file, fatal) for file in files]


def absent_splits(files: list[Location]) -> list[Flaw]:
    """Whoever names dataset_info.json too, as folder/* does, means all that it declares."""
    flaws = []
    for folder in (file.parent for file in files if file.name == INFO_FILE):
        with suppress(OSError):
            splits = [[folder / n for n in each] for each in declaration_of(folder).splits.values()]
            absent = [split for split in splits if not any(file.exists() for file in split)]
            if len(absent) < len(splits):
                flaws += [missing(file) for split in absent for file in split]
    return flaws


def _guessed_splits(names: list[str], outer: str) -> dict[str, tuple[str, Origin]]:
    """A folder's split beats a word in the names of its files, unless they differ in that word."""
    own = splits_of_files(names)
    if not outer:
        return {name: (split, Origin.FILE_NAME) for name, split in own.items()}
    both = len(set(own.values())) > 1 or not has_split_word(outer)
    return {
        name: (f"{outer}/{split}" if both and split else outer, Origin.FOLDER)
        for name, split in own.items()
    }


def parts_of(
    files: list[Location], with_gaps: bool = True, whole: Collection[str] = ()
) -> list[Part]:
    """A part for each file, in their order. Each folder is looked at once.

    A gap is an error in the series of the files whose absolute paths are in `whole`.
    """
    catalogs = listed_files(files)
    folders: dict[str, tuple[Location, dict[str, Catalog]]] = {}
    firsts, by_key = [], dict[str, Catalog]()
    for file, catalog in zip(files, catalogs, strict=True):
        group = folders.setdefault(file.parent.absolute, (file.parent, {}))[1]
        if len(catalog.shards) == 1 and catalog.shards[0].source is file:
            catalog = by_key.setdefault(file.key, catalog)
            group.setdefault(file.name, catalog)
        firsts.append(catalog)
    by_folder = splits_of_paths(folders)
    guessed = {}
    for path, (folder, group) in folders.items():
        ours = {id(each.manifest): each.manifest for each in group.values() if each.manifest}
        declared = [[entry.name for entry in each.shards] for each in ours.values()]
        of_tfds = {}
        if unlisted := {name: each for name, each in group.items() if not each.manifest}:
            of_tfds = dict(_declare(folder, unlisted))
            declared += of_tfds.values()
        if with_gaps and group:
            _report_gaps(folder, group, declared, whole)
        names = [name for name, each in group.items() if not each.shards[0].schema]
        guessed[path] = _guessed_splits(names, by_folder[path])
        guessed[path] |= {n: (s, Origin.MANIFEST) for s, own in of_tfds.items() for n in own}
    parts = []
    for file, each in zip(files, firsts, strict=True):
        split, origin = guessed[file.parent.absolute].get(file.name, ("", Origin.FILE_NAME))
        if each.manifest:
            split, origin = each.manifest.split, Origin.MANIFEST
        parts.append(Part(split, each, origin))
    return parts


def record_files_among(
    files: list[Location], one_by_one: bool
) -> tuple[list[Location], list[Flaw]]:
    """Leaves out only what is known to be something else, since the user has chosen these."""
    kinds = list(zip(files, kinds_of(files), strict=True))
    flaws = [leftover(file) for file, kind in kinds if kind is Kind.LEFTOVER]
    kept = {Kind.RECORDS, Kind.UNKNOWN} | ({Kind.TEXT} if one_by_one else set())
    return [file for file, kind in kinds if kind in kept], flaws


def _search(root: Location, parts: list[str], listings: Listings) -> tuple[list[str], list[str]]:
    """The files and the folders that match."""
    if len(parts) == 1 and (start := _PLAIN_START.match(parts[0])) and root.is_folder():
        files, folders = (
            [name for name in names if fnmatchcase(name, parts[0])]
            for names in listings.starting_with(root, start[0])
        )
        return files, folders
    folders = []
    matched = search(root, parts, matched_folders=folders)
    return list(map(fsdecode, matched.names)), folders


def _matches(pattern: Location, split_named: bool, listings: Listings) -> Expansion:
    root, parts = split_pattern(pattern)
    names, folders = _search(root, parts, listings)
    if not names and not folders:
        raise FileNotFoundError(f"no file matches {pattern.absolute!r}; check the pattern")

    def is_unfinished(name: str) -> bool:
        return any(is_work_folder(part) and part not in parts for part in name.split("/")[:-1])

    finished = [root / name for name in names if not is_unfinished(name)]
    files, flaws = record_files_among(finished, one_by_one=False)
    unfinished = [root / name for name in names if is_unfinished(name)]
    flaws += [leftover(file) for file in unfinished if may_be_a_shard(file.name)]
    own = Contents([], flaws if split_named else flaws + absent_splits(finished))
    if "**" in parts:
        folders = folders if parts[-2:] != ["**", "*"] else []  # else their files are matched
    own.flaws += [
        leftover(root / n) for n in folders if is_unfinished(f"{n}/") and any((root / n).names())
    ]
    folders = [name for name in folders if not is_unfinished(f"{name}/")]
    # A pattern that matches files means those files, and one that matches only folders, them.
    read = {name for name in folders if not files or is_partition((root / name).name)}
    own.flaws += passed_over(root / name for name in folders if name not in read)
    by_parent: dict[str, dict[str, Contents]] = {}
    for name in sorted(read):
        parent, _, last = name.rpartition("/")
        by_parent.setdefault(parent, {})[last] = contents_of(root / name, split_named, depth=1)
    for found in by_parent.values():
        inner = with_subfolders(Contents(), found, one_job=True)
        own.parts += inner.parts
        own.flaws += inner.flaws
    if not files and not own.parts:
        raise no_record_file(pattern.absolute)
    return Expansion(files, own)


def joined(expansions: list[Expansion]) -> list[Contents]:
    """The contents of each, for one look at each folder and its manifests."""
    whole = {file.absolute for each in expansions if each.whole for file in each.files}
    parts = iter(parts_of([file for each in expansions for file in each.files], whole=whole))
    return [
        Contents([next(parts) for _ in each.files] + each.rest.parts, each.rest.flaws)
        for each in expansions
    ]


def expanded(location: Location, split_named: bool, listings: Listings) -> Expansion:
    """For a name that no file or folder has: the shards of name@N, or the matches of a glob."""
    files = files_of_spec(location, listings)
    if files:
        return Expansion(files, Contents(), whole=True)
    if has_magic(location):
        return _matches(location, split_named, listings)
    if files is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), location.absolute)
    raise FileNotFoundError(
        f"there is no file {location.absolute!r}, and no series of that length; name@2 stands for "
        "name-00000-of-00002 and name-00001-of-00002, so check the name and the number"
    )
