"""Turns a source (file, glob, list, folder, URL or file object) into the shards to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, TypeAlias, TypeVar, cast

from .._dataset.split import META_FOLDER
from .._errors import DatasetError
from .._messages import arg, listed
from .._options import bad_argument
from .._split_names import answers_to
from .._storage.find import SourceKind, form_of
from .._storage.location import Location, PathLike, StorageOptions, is_path, is_web_url, locate
from .._storage.walk import Listings
from .from_folders import contents_of, is_work_folder, left_in
from .from_manifests import Versions, versions_of
from .from_patterns import MatchedFiles, contents_of_named, expanded, no_record_file
from .record_files import record_files_among
from .separate_sets import separate_sets, twin_files
from .shards import Catalog, Origin, Problem, Shard, SplitPiece, by_folder
from .subfolders import partitions_of

T = TypeVar("T")

Source: TypeAlias = "PathLike | IO[bytes] | Iterable[PathLike]"
SplitChoice: TypeAlias = "str | Sequence[str] | None"

_UNNAMED = "other"


@dataclass
class _SourceItem:
    """A source, or one item of a list of sources. `root` is the folder that it starts from.

    Its `form` decides how much is checked. A folder must hold one series of files for each split. A
    pattern's files must lie within one split, with none missing or there twice. A file that is
    named by itself is read as it is.
    """

    name: str
    form: SourceKind
    parts: list[SplitPiece]
    root: str = ""


def find_one(source: Source, split: SplitChoice, storage_options: StorageOptions) -> Catalog:
    """Returns the shards that a reader reads as one, and raises if they have a problem.

    They are those of the source's only split, or of the named splits in that order.
    """
    catalog = find_together(source, split, storage_options).checked()
    if len(catalog.shards) > 1:
        _note_versions(shard for shard in catalog.shards if shard.version is None)
    return catalog


def find_together(source: Source, split: SplitChoice, storage_options: StorageOptions) -> Catalog:
    """Returns what `find_one` does, but leaves the catalog's problems to the caller."""
    wanted = _split_names(split)
    items, problems = _find(source, wanted, storage_options)
    for item in items:
        if wanted is None and item.form is not SourceKind.NAMED:
            _check_one_split(item)
        _check_one_series(item)
    parts = [part for item in items for part in item.parts]
    if wanted is not None and all(item.form is not SourceKind.FOLDER for item in items):
        parts.sort(key=lambda part: wanted.index(part.split))
    return _catalog(parts, problems)


def find_splits(
    source: Source, split: SplitChoice, storage_options: StorageOptions
) -> dict[str, Catalog]:
    """Returns a catalog for every split, or for those that are named, with its problems unchecked.

    Files that belong to no split come under "". Unlike `find_one`, it takes a folder that holds
    several series of files, so that they can be listed and verified.
    """
    wanted = _split_names(split)
    items, problems = _find(source, wanted, storage_options)
    parts = [part for item in items for part in item.parts]
    groups = _by_split(parts)
    if wanted is None and (is_list_of_sources(source) or items[0].form is SourceKind.NAMED):
        is_declared = len(groups) == 1 and parts[0].origin is not Origin.FILE_NAME
        groups = groups if is_declared else {"": parts}
    return {
        name: _catalog(parts, [] if number else problems)
        for number, (name, parts) in enumerate(groups.items())
    }


def find_parts(
    source: Source, split: SplitChoice, storage_options: StorageOptions
) -> dict[str, list[Catalog]]:
    """Returns each split's checked shards for a merge, in one catalog for each origin.

    The folders of a list may each have several splits. Files without a split join the only split
    there is, or take the one name that is asked for, or else come under "".
    """
    wanted = _split_names(split)
    items, problems = _find(source, wanted, storage_options, merging=True)
    named = []
    for item in items:
        _check_one_series(item)
        named += [(name, part) for name, parts in _by_split(item.parts).items() for part in parts]
    _catalog([part for _, part in named], problems).checked()
    splits, groups = wanted or list({name for name, _ in named} - {""}), dict[str, list[Catalog]]()
    for name, part in named:
        groups.setdefault(name or (splits[0] if len(splits) == 1 else ""), []).append(part.catalog)
    return groups


def is_list_of_sources(source: Source) -> bool:
    return isinstance(source, Iterable) and not is_path(source) and not hasattr(source, "read")


def _catalog(parts: list[SplitPiece], problems: list[Problem]) -> Catalog:
    catalog = Catalog.joined(part.catalog for part in parts)
    catalog.problems += problems
    return catalog


def _split_names(split: object) -> list[str] | None:
    if split is None:
        return None
    names: list[Any] = (
        [split] if isinstance(split, str) or not isinstance(split, Iterable) else list(split)
    )
    if not names or not all(isinstance(name, str) for name in names):
        kind = TypeError if names else ValueError
        raise kind(bad_argument("split", "a split's name or a list of names", split))
    # A set's order differs from one process to the next.
    return sorted(names) if isinstance(split, set | frozenset) else list(dict.fromkeys(names))


def with_unnamed_as_other(groups: dict[str, list[T]]) -> dict[str, list[T]]:
    """Beside named splits, what belongs to no split becomes the split "other"."""
    if "" in groups and len(groups) > 1:
        groups[_UNNAMED] = groups.pop("") + groups.get(_UNNAMED, [])
    return groups


def _by_split(parts: Iterable[SplitPiece]) -> dict[str, list[SplitPiece]]:
    groups: dict[str, list[SplitPiece]] = {}
    for part in parts:
        groups.setdefault(part.split, []).append(part)
    return with_unnamed_as_other(groups)


def _find(
    source: Source, wanted: list[str] | None, options: StorageOptions, merging: bool = False
) -> tuple[list[_SourceItem], list[Problem]]:
    """Returns the source's items with their wanted shards, and the problems of no one split."""
    name, problems = str(source) if not isinstance(source, list) else "", list[Problem]()
    if hasattr(source, "read"):
        part = SplitPiece("", Catalog([Shard(cast("IO[bytes]", source))]), Origin.FOLDER)
        items = [_SourceItem(name, SourceKind.NAMED, [part])]
    elif isinstance(source, bytes) and b"\0" in source:
        raise TypeError("source is a file's content, not a path; wrap it in io.BytesIO")
    elif is_path(source) or isinstance(source, Iterable):
        paths: Any = [source] if is_path(source) else source
        locations = [locate(path, options) for path in paths]
        if not is_path(source):
            name = f"the list {listed([str(each) for each in locations], 3)}"
        items = list(_items(locations, wanted is not None, problems))
        if not items:
            raise no_record_file(name)
        _add_partitions(items)
    else:
        raise TypeError(
            f"source must be a path, glob, list, URL or binary file, got {type(source).__name__}"
        )
    if wanted is not None:
        _choose(name, items, wanted, merging)
    for item in items:
        _note_copies(item)
    return items, problems


def _items(
    locations: list[Location], split_named: bool, problems: list[Problem]
) -> Iterator[_SourceItem]:
    """Yields an item for each location that holds records. It adds to `problems`."""
    # A shell puts the folder of manifests among the files of out/*.
    locations = [each for each in locations if each.name != META_FOLDER] or locations
    if not locations:
        raise FileNotFoundError("the list of files to read is empty")
    forms, listings = {each: form_of(each) for each in locations}, Listings()
    files = [each for each in locations if forms[each] is SourceKind.NAMED]
    if len(locations) > 1:
        files = record_files_among(files, problems, one_by_one=True)
    named = {each: MatchedFiles(each.parent, [each]) for each in files}
    patterns = (each for each in locations if forms[each] in (SourceKind.PATTERN, None))
    named |= {each: expanded(each, split_named, listings) for each in patterns}
    found = dict(zip(named, contents_of_named(list(named.values()), listings), strict=True))
    for location in locations:
        form = forms[location] or SourceKind.PATTERN  # as name@N is
        if location in named:
            contents, root = found[location], named[location].root
        elif form is SourceKind.NAMED:
            continue
        elif is_work_folder(location.name) and len(locations) > 1:
            problems += left_in(location)
            continue
        else:
            contents, root = contents_of(location, split_named), location
        if not contents.parts:
            raise no_record_file(location.absolute)
        problems += contents.problems
        yield _SourceItem(str(location), form, contents.parts, root.absolute)


def _add_partitions(items: list[_SourceItem]) -> None:
    """Gives each shard without a schema the values of folders such as year=2024 above it."""
    plain = [
        (shard, cast(Location, shard.source).parent.absolute, item.root)
        for item in items
        for part in item.parts
        for shard in part.catalog.shards
        if shard.schema is None
    ]
    partitions = partitions_of({folder: root for _, folder, root in plain})
    for shard, folder, _ in plain:
        shard.partition = partitions[folder]


def _note_versions(shards: Iterable[Shard]) -> None:
    """Notes each file's version, so that a pass notices if one is replaced before its turn."""
    for folder, own in by_folder(shards, lambda shard: cast(Location, shard.source)):
        versions: Versions = {}
        with suppress(OSError):
            if not is_web_url(folder.absolute):  # few web servers list their files
                versions = versions_of(folder, [shard.name for shard in own])
        for shard in own:
            if (version := versions.get(shard.name)) and version.size:  # a pipe has no size
                shard.version = version.lasting()


def _choose(source: str, items: list[_SourceItem], wanted: list[str], merging: bool) -> None:
    """Leaves only the wanted splits in the items.

    Each folder must have all of those splits, while the files and globs need only have them
    together. Files without a split are kept beside a folder, and in a merge.
    """
    has_folder = any(item.form is SourceKind.FOLDER for item in items)
    has_splits = any(part.split for item in items for part in item.parts)
    loose = []
    for item in items:
        is_unnamed = not any(part.split for part in item.parts)
        is_loose = item.form is not SourceKind.FOLDER
        if is_unnamed and merging and (len(wanted) == 1 or (is_loose and has_splits)):
            continue
        if not is_loose:
            item.parts = list(_chosen(item.name, item.parts, wanted).values())
        elif not (is_unnamed and has_folder):
            loose.append(item)
    if loose:
        chosen = _chosen(source, [part for item in loose for part in item.parts], wanted)
        for item in loose:
            item.parts = [chosen[id(part)] for part in item.parts if id(part) in chosen]


def _parts_named(name: str, groups: dict[str, list[SplitPiece]]) -> list[SplitPiece]:
    """Returns the split of this name: spelled exactly, or in another case, or as `answers_to`
    allows."""
    if name in groups:
        return groups[name]
    alike = [split for split in groups if split.casefold() == name.casefold()]
    if len(alike) == 1:
        return groups[alike[0]]
    return [
        part
        for parts in groups.values()
        for part in parts
        if name
        and part.origin in (Origin.FILE_NAME, Origin.FOLDER)
        and answers_to(name, part.split, part.name if part.origin is Origin.FILE_NAME else "")
    ]


def _chosen(source: str, parts: list[SplitPiece], wanted: list[str]) -> dict[int, SplitPiece]:
    """Returns the wanted pieces by `id()`, each renamed to the split that it was asked for as."""
    groups, chosen = _by_split(parts), dict[int, SplitPiece]()
    for name in wanted:
        found = _parts_named(name, groups)
        if not found or len({part.split for part in found if part.origin is Origin.FOLDER}) > 1:
            advice = f"name a dataset folder, or leave {arg('split')} out to read all these files"
            advice = f"it has {listed(groups)}" if any(groups) else advice
            raise DatasetError(f"{source} has no split {name!r}; {advice}")
        for part in found:
            chosen.setdefault(id(part), part._replace(split=name))
    return chosen


def _check_one_split(item: _SourceItem) -> None:
    if len(splits := list(_by_split(item.parts))) > 1:
        raise DatasetError(
            f"{item.name} has several splits: {listed(splits)}; choose one, as in "
            f"{arg('split', splits[0])}, or name all that you mean"
        )


def _neighbours(item: _SourceItem) -> Iterator[tuple[list[SplitPiece], list[Shard]]]:
    """Yields the files of one split in one folder, for each split that has a file without a
    schema."""
    for parts in _by_split(item.parts).values():
        pairs = [(part, shard) for part in parts for shard in part.catalog.shards]
        if any(shard.schema is None for _, shard in pairs):
            for _, own in by_folder(pairs, lambda pair: cast(Location, pair[1].source)):
                yield [part for part, _ in own], [shard for _, shard in own]


def _note_copies(item: _SourceItem) -> None:
    """Adds a problem if a folder or a pattern seems to hold the same records twice."""
    if item.form is SourceKind.NAMED:
        return
    for parts, shards in _neighbours(item):
        paths = {shard.name: shard.path for shard in shards}
        if names := twin_files(paths):
            reason = (
                f"and {names[1]!r} look like copies of one set, whose records would come twice; "
                "move one away, or name the files that you mean in a list"
            )
            parts[0].catalog.problems.append(Problem(paths[names[0]], reason))


def _check_one_series(item: _SourceItem) -> None:
    """Refuses a folder in which the files of one split look like several sets."""
    if item.form is not SourceKind.FOLDER:
        return
    for parts, shards in _neighbours(item):
        split = parts[0].split if parts[0].origin is Origin.FILE_NAME else ""
        if examples := separate_sets([shard.name for shard in shards], split):
            raise DatasetError(
                f"{item.name} has files of what look like several sets: {listed(examples, 4)}; "
                f"choose one by giving {arg('split')} a longer part of its name, or name the files "
                "that you mean in a list"
            )
