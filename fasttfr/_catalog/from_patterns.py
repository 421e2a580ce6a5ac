"""Finds the shards of a source that names files: a path, a glob, name@N or a list."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, partial

from .._file_names import is_partition
from .._messages import safe_text
from .._series import names_of_spec, series_among
from .._split_names import has_split_word, splits_of_files
from .._storage.find import find_files
from .._storage.location import Location
from .._storage.walk import MAGIC, Listings, walk
from .._system import fsdecode
from .from_folders import contents_of, is_work_folder, left_in
from .from_manifests import ListedFiles
from .record_files import is_picture, record_files_among
from .shards import Catalog, Origin, Shard, SourceShards, SplitPiece, by_folder, missing
from .subfolders import splits_of_paths, with_subfolders
from .tfds import TfdsInfo, tfds_info_of

_DEFAULT_SPLIT = "train"  # what a manifest says if its writer was given no split


@dataclass
class MatchedFiles:
    """The files that a name or a pattern stands for, from the folder `root` down."""

    root: Location
    files: list[Location]
    covers: Callable[[str], object] | None = None  # tells the file names that a pattern takes
    rest: SourceShards = field(default_factory=SourceShards)  # of the folders that a glob matches


def no_record_file(source: str) -> FileNotFoundError:
    return FileNotFoundError(
        safe_text(f"{source} holds no TFRecord file; name the folder that does, or a glob")
    )


def _guessed_splits(names: list[str], outer: str) -> dict[str, tuple[str, Origin]]:
    """Returns each file's split by its name, where `outer` is the split of their folder.

    The folder's split counts before a word in the files' names, unless they differ in that word.
    """
    own = splits_of_files(names)
    if not outer:
        return {name: (split, Origin.FILE_NAME) for name, split in own.items()}
    both = len(set(own.values())) > 1 or not has_split_word(outer)
    return {
        name: (f"{outer}/{split}" if both and split else outer, Origin.FOLDER)
        for name, split in own.items()
    }


class _Folder:
    """What is known about the files that a source names in one folder.

    `outer` is the split that the folder's own path speaks of.
    """

    def __init__(self, folder: Location, names: list[str], outer: str, listings: Listings) -> None:
        self._folder, self._outer, self._listings = folder, outer, listings
        self._listed, self.declared = ListedFiles(folder, names), TfdsInfo()
        if not all(map(self._listed.manifest_of, names)):
            with suppress(OSError):  # the files are complete without it
                self.declared = tfds_info_of(folder)

        def is_told_by_name(name: str) -> bool:
            manifest = self._listed.manifest_of(name)
            return manifest.single_file if manifest else not self.declared.split_of(name)

        self._guessed = _guessed_splits(list(filter(is_told_by_name, names)), outer)

    def part(self, file: Location, in_pattern: bool) -> SplitPiece:
        name = file.name
        if manifest := self._listed.manifest_of(name):
            split = manifest.split
            # Datasets that were written as train/ and val/, or as val.tfrecord, are all "train".
            if in_pattern and split == _DEFAULT_SPLIT:
                split = (self._guessed[name][0] if manifest.single_file else self._outer) or split
            return SplitPiece(split, self._listed.catalog(file, in_pattern), Origin.MANIFEST, name)
        if split := self.declared.split_of(name):
            return SplitPiece(
                split, Catalog([self.declared.shard(file, split, name)]), Origin.TFDS, name
            )
        split, origin = self._guessed[name]
        return SplitPiece(split, Catalog([Shard(file)]), origin, name)

    def _lacking(self) -> Iterator[SplitPiece]:
        folder, present = self._folder, set[str]()
        with suppress(FileNotFoundError, NotADirectoryError):
            present.update(map(fsdecode, self._listings.of(folder)[0].names))
        yield from self._listed.lacking(present)
        for split, names in self.declared.splits.items():
            for name in (name for name in names if name not in present and "/" not in name):
                yield SplitPiece(
                    split, Catalog([], None, [missing(folder / name)]), Origin.TFDS, name
                )
        plain = {name for name in self._guessed if not self._listed.manifest_of(name)}
        others = (name for name in present if not is_picture(name)) if plain else ()
        for series in series_among(others, plain, with_total_only=is_partition(folder.name)):
            split, origin = self._guessed[next(name for name in series if name in plain)]
            for name in (name for name in series if name not in present):
                yield SplitPiece(split, Catalog([], None, [missing(folder / name)]), origin, name)

    @cached_property
    def lacking(self) -> list[SplitPiece]:
        """A piece with a problem and no shard, for each file that should be there and is not."""
        return list(self._lacking())


def contents_of_named(sources: list[MatchedFiles], listings: Listings) -> list[SourceShards]:
    """Returns the shards of each source. It looks at each folder and its manifests only once."""
    groups = by_folder((file for each in sources for file in each.files), lambda file: file)
    outer = splits_of_paths([folder.absolute for folder, _ in groups])
    folders = {
        folder.absolute: _Folder(folder, [f.name for f in files], outer[folder.absolute], listings)
        for folder, files in groups
    }

    def contents(named: MatchedFiles) -> SourceShards:
        own = [folders[file.parent.absolute] for file in named.files]
        pairs = zip(own, named.files, strict=True)
        found = SourceShards([folder.part(file, bool(named.covers)) for folder, file in pairs])
        if named.covers is not None:
            for folder in dict.fromkeys(own):
                found.parts += [part for part in folder.lacking if named.covers(part.name)]
                found.problems += folder.declared.problems
        return SourceShards(found.parts + named.rest.parts, found.problems + named.rest.problems)

    return list(map(contents, sources))


def _matches(pattern: Location, split_named: bool, listings: Listings) -> MatchedFiles:
    match = find_files(pattern, listings=listings)
    root, names, folders = match.files.root, map(fsdecode, match.files.names), match.folders
    parts = pattern.absolute.removeprefix(root.absolute).split("/")
    work: set[str] = set()

    def is_finished(folder: str) -> bool:
        """Whether a folder lies in no work folder but those that the pattern names. It notes
        others."""
        steps = folder.split("/")
        ends = (n for n, step in enumerate(steps, 1) if is_work_folder(step) and step not in parts)
        if end := next(ends, 0):
            work.add("/".join(steps[:end]))
        return not end

    rest = SourceShards()
    finished = [root / name for name in names if is_finished(name.rpartition("/")[0])]
    files = record_files_among(finished, rest.problems, one_by_one=False)
    # A pattern that matches files means those files, and one that matches only folders, them.
    by_parent: dict[str, dict[str, SourceShards]] = {}
    for name in filter(is_finished, folders):
        parent, _, last = name.rpartition("/")
        if not files or is_partition(last):
            by_parent.setdefault(parent, {})[last] = contents_of(root / name, split_named, depth=1)
    for found in by_parent.values():
        inner = with_subfolders(SourceShards(), found, one_job=True)
        rest.parts += inner.parts
        rest.problems += inner.problems
    rest.problems += [problem for name in sorted(work) for problem in left_in(root / name)]
    return MatchedFiles(root, files, partial(fnmatchcase, pat=pattern.name), rest)


def expanded(location: Location, split_named: bool, listings: Listings) -> MatchedFiles:
    """Expands a name that no file or folder has, as name@N or as a glob."""
    folder, spec = location.parent, names_of_spec(location.name)
    if spec is not None:
        start = glob.escape(location.name.rpartition("@")[0])
        names = map(fsdecode, walk(folder, [f"{start}-*"], listings=listings).files.names)
        if files := [folder / name for name in names if spec.fullmatch(name)]:
            return MatchedFiles(folder, files, spec.fullmatch)
    if MAGIC.search(location.shown):
        return _matches(location, split_named, listings)
    if spec is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), location.absolute)
    raise FileNotFoundError(
        f"there is no file {location.absolute!r}, and no series of that length; name@2 stands for "
        "name-00000-of-00002 and name-00001-of-00002, so check the name and the number"
    )
