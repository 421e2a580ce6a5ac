"""Turns a source (file, glob, list, folder, URL or file object) into the shards to read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import groupby
from typing import IO, Any, TypeAlias, cast

from .._dataset.schema import Schema
from .._dataset.split import META_FOLDER
from .._errors import DatasetError
from .._messages import arg
from .._options import bad_argument, listed, warn
from .._storage.location import Location, PathLike, StorageOptions, is_path, locate
from .contents import Catalog, Contents, Flaw, Origin, Part, Shard
from .foreign import contents_of, is_work_folder, leftover
from .listings import Listings
from .named import (
    Expansion,
    absent_splits,
    expanded,
    joined,
    no_record_file,
    parts_of,
    record_files_among,
)
from .separate_sets import separate_sets
from .split_names import answers_to, is_variant_of

Source: TypeAlias = "PathLike | IO[bytes] | Iterable[PathLike]"
SplitChoice: TypeAlias = "str | Sequence[str] | None"

_UNNAMED = "other"  # files without a split, beside files with one


class _Form(Enum):
    """How a source names its files, which says how surely the user means them all together."""

    FOLDER = auto()
    PATTERN = auto()
    FILES = auto()


def find_one(source: Source, split: SplitChoice, storage_options: StorageOptions) -> Catalog:
    """The shards of the split that is meant, or of those that are named, in that order."""
    catalog = find_together(source, split, storage_options).checked()
    _warn_of_shared_ids(catalog.schemas.values())
    return catalog


def find_together(source: Source, split: SplitChoice, storage_options: StorageOptions) -> Catalog:
    """As find_one, but leaves the flaws to the caller."""
    wanted = _split_names(split)
    contents, form = _find(source, wanted, storage_options, as_one=True)
    if wanted is None:
        _check_one_set(str(source), contents.parts, form)
    return _catalog(contents.parts, contents.flaws)


def find_splits(
    source: Source, split: SplitChoice, storage_options: StorageOptions
) -> dict[str, Catalog]:
    """Every split, or those named. Files that belong to no split come under ""."""
    wanted = _split_names(split)
    contents, form = _find(source, wanted, storage_options)
    groups = _by_split(contents.parts)
    if form is _Form.FILES and wanted is None:
        declared = len(groups) == 1 and contents.parts[0].origin is not Origin.FILE_NAME
        groups = groups if declared else {"": contents.parts}
    return {
        name: _catalog(parts, [] if number else contents.flaws)
        for number, (name, parts) in enumerate(groups.items())
    }


def is_list_of_sources(source: Source) -> bool:
    return isinstance(source, Iterable) and not is_path(source) and not hasattr(source, "read")


def find_parts(
    source: Source, split: SplitChoice, storage_options: StorageOptions
) -> dict[str, list[Catalog]]:
    """For merging: each split's files, by the manifests that describe them. They are checked.

    The folders of a list may each have several splits. Files without a split join the only one,
    or take the one name that is asked for, or else come under "".
    """
    wanted, items = _split_names(split), list[Any]([source])
    if is_list_of_sources(source):

        def is_dataset(path: Any) -> bool:
            place = locate(path, storage_options)
            return place.is_folder() and not is_work_folder(place.name)

        # A shell puts the folder of manifests among the files of out/*.
        paths = (
            each
            for each in cast("Iterable[PathLike]", source)
            if locate(each, storage_options).name != META_FOLDER
        )
        runs = groupby(paths, is_dataset)
        items = [item for each, run in runs for item in (run if each else [list(run)])] or [[]]
    named, flaws = list[tuple[str, Part]](), []
    for item in items:
        contents, form = _find(item, None, storage_options)
        if wanted is not None and (len(wanted) > 1 or any(part.split for part in contents.parts)):
            unnamed = [part for part in contents.parts if not part.split and form is _Form.FILES]
            contents = _find(item, wanted, storage_options)[0]
            contents.parts += unnamed
        flaws += contents.flaws
        if form is _Form.FILES:
            named += ((part.split, part) for part in contents.parts)
        else:
            named += ((n, part) for n, parts in _by_split(contents.parts).items() for part in parts)
    _catalog([part for _, part in named], flaws).checked()
    splits, groups = wanted or list({name for name, _ in named} - {""}), dict[str, list[Catalog]]()
    for name, part in named:
        groups.setdefault(name or (splits[0] if len(splits) == 1 else ""), []).append(part.catalog)
    return groups


def _catalog(parts: list[Part], flaws: list[Flaw]) -> Catalog:
    catalog = Catalog.joined(part.catalog for part in parts)
    catalog.flaws += flaws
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


def _by_split(parts: Iterable[Part]) -> dict[str, list[Part]]:
    groups: dict[str, list[Part]] = {}
    for part in parts:
        groups.setdefault(part.split, []).append(part)
    if "" in groups and len(groups) > 1:
        groups[_UNNAMED] = groups.pop("") + groups.get(_UNNAMED, [])
    return groups


def _find(
    source: Source, wanted: list[str] | None, options: StorageOptions, as_one: bool = False
) -> tuple[Contents, _Form]:
    if hasattr(source, "read"):
        file = Shard(cast("IO[bytes]", source))
        contents, form = Contents([Part("", Catalog([file]), Origin.FOLDER)]), _Form.FILES
    elif isinstance(source, bytes) and b"\0" in source:
        raise TypeError("source is a file's content, not a path; wrap it in io.BytesIO")
    elif is_path(source):
        location = locate(cast(PathLike, source), options)
        if location.is_folder():
            contents, form = _folder(location, wanted), _Form.FOLDER
        elif location.exists():
            contents, form = Contents(parts_of([location], with_gaps=False)), _Form.FILES
        else:
            expansion = expanded(location, wanted is not None, Listings())
            contents, form = joined([expansion])[0], _Form.PATTERN
    elif isinstance(source, Iterable):
        locations = [locate(path, options) for path in cast("Iterable[PathLike]", source)]
        return _list(locations, wanted, as_one), _Form.FILES
    else:
        raise TypeError(
            f"source must be a path, glob, list, URL or binary file, got {type(source).__name__}"
        )
    return _chosen(str(source), contents, wanted), form


def _folder(folder: Location, wanted: list[str] | None) -> Contents:
    contents = contents_of(folder, wanted is not None)
    if not contents.parts:
        raise no_record_file(folder.absolute)
    return contents


def _listed_folder(folder: Location, wanted: list[str] | None, alone: bool) -> Contents:
    if is_work_folder(folder.name) and not alone:
        return Contents(flaws=[leftover(folder)] if any(folder.names()) else [])
    found = _chosen(str(folder), _folder(folder, wanted), wanted)
    if wanted is None:
        _check_one_set(str(folder), found.parts, _Form.FOLDER)
    return found


def _choose_beside_folders(source: str, items: list[Contents], wanted: list[str]) -> None:
    """Takes other splits out of the files and globs of a list. Those that have no split stay."""
    items = [item for item in items if any(part.split for part in item.parts)]
    if items:
        parts = [part for item in items for part in item.parts]
        chosen = {id(part.catalog): part for part in _chosen(source, Contents(parts), wanted).parts}
        for item in items:
            item.parts = [chosen[id(p.catalog)] for p in item.parts if id(p.catalog) in chosen]


def _list(locations: list[Location], wanted: list[str] | None, as_one: bool) -> Contents:
    """`wanted` chooses within each folder of the list, and among all its files and globs."""
    # A shell puts it among the files of out/*.
    locations = [each for each in locations if each.name != META_FOLDER] or locations
    if not locations:
        raise FileNotFoundError("the list of files to read is empty")
    folders = {id(each) for each in locations if each.is_folder()}
    files = [each for each in locations if id(each) not in folders and each.exists()]
    kept, flaws = record_files_among(files, one_by_one=True) if len(locations) > 1 else (files, [])
    existing, shards, listings = set(map(id, files)), set(map(id, kept)), Listings()
    named = [each for each in locations if id(each) not in folders]
    items = joined(
        [
            Expansion([each] if id(each) in shards else [], Contents())
            if id(each) in existing
            else expanded(each, wanted is not None, listings)
            for each in named
        ]
    )
    shown = f"the list {listed([str(each) for each in locations], 3)}"
    if wanted is None:
        flaws += absent_splits(files)
    elif folders:
        _choose_beside_folders(shown, items, wanted)
    whole, following = Contents(flaws=flaws), iter(items)
    for location in locations:
        if id(location) in folders:
            found = _listed_folder(location, wanted, alone=len(locations) == 1)
        else:
            found = next(following)
            if as_one and wanted is None and len(found.parts) > 1:
                _check_one_set(str(location), found.parts, _Form.PATTERN)
        whole.parts += found.parts
        whole.flaws += found.flaws
    if not whole.parts:
        raise no_record_file(shown)
    return whole if folders else _chosen(shown, whole, wanted)


def _file_of(part: Part) -> Location:
    return cast(Location, part.catalog.shards[0].source)


def _is_declared(part: Part) -> bool:
    return not part.catalog.shards or part.catalog.shards[0].schema is not None


def _parts_named(name: str, groups: dict[str, list[Part]]) -> list[Part]:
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
        and answers_to(
            name, part.split, _file_of(part).name if part.origin is Origin.FILE_NAME else ""
        )
    ]


def _chosen(source: str, contents: Contents, wanted: list[str] | None) -> Contents:
    """The parts that are wanted, under the names that they were asked for."""
    parts = contents.parts
    if wanted is not None:
        groups, chosen = _by_split(parts), dict[int, Part]()
        for name in wanted:
            found = _parts_named(name, groups)
            folders = {part.split for part in found if part.origin is Origin.FOLDER}
            if not found or len(folders) > 1:
                raise DatasetError(_unknown_split(source, name, list(groups)))
            _warn_of_separate_sets(source, found, name)
            for part in found:
                chosen.setdefault(id(part), part._replace(split=name))
        _warn_of_similar_splits(source, wanted, [p for p in parts if id(p) not in chosen])
        parts = list(chosen.values())
    if not any(part.catalog.shards for part in parts):
        for part in parts:
            part.catalog.flaws[:] = [replace(flaw, fatal=True) for flaw in part.catalog.flaws]
    return Contents(parts, contents.flaws)


def _unknown_split(source: str, split: str, splits: list[str]) -> str:
    known: str = (
        f"name a dataset folder to choose from, or leave {arg('split')} out to read all these files"
    )
    known = f"it has {listed(splits)}" if any(splits) else known
    return f"{source} has no split {split!r}; {known}"


def _check_one_set(source: str, parts: list[Part], form: _Form) -> None:
    splits = list(_by_split(parts))
    choose = f"{listed(splits)}; choose one, as in {arg('split', splits[0])}"
    if form is _Form.FOLDER and len(splits) > 1:
        raise DatasetError(f"{source} has several splits: {choose}")
    if form is _Form.FOLDER:
        _warn_of_separate_sets(source, parts, splits[0])
    elif form is _Form.PATTERN and len(splits) > 1:
        warn(
            f"{source} matches several splits, which are read as one: {choose}, or give "
            f"{arg('split')} all that you mean"
        )
    elif form is _Form.PATTERN:
        _warn_of_separate_sets(source, parts, splits[0], by_glob=True)


def _warn_of_separate_sets(
    source: str, parts: list[Part], split: str, by_glob: bool = False
) -> None:
    by_folder: dict[tuple[str, Origin], dict[str, None]] = {}
    for part in parts:
        if not _is_declared(part) and isinstance(file := _file_of(part), Location):
            by_folder.setdefault((file.parent.absolute, part.origin), {})[file.name] = None
    for (_, origin), names in by_folder.items():
        if examples := separate_sets(names, split if origin is Origin.FILE_NAME else "", by_glob):
            warn(
                f"{source} has files of what look like several sets, which are read as one: "
                f"{listed(examples, 4)}; choose one by a glob or by giving {arg('split')} a longer "
                "part of its name, or name them all in a list"
            )
            return


def _warn_of_similar_splits(source: str, wanted: list[str], others: list[Part]) -> None:
    """Beside train.tfrecord, train_b.tfrecord may be a set of its own or the rest of that one."""
    splits = dict.fromkeys(part.split for part in others if not _is_declared(part))
    for name in wanted:
        if similar := [split for split in splits if split != name and is_variant_of(name, split)]:
            warn(
                f"{source} also has {listed(similar)}, which {arg('split', name)} leaves out; give "
                f"{arg('split')} all that you mean, or choose the files by a glob"
            )


def _warn_of_shared_ids(schemas: Iterable[Schema | None]) -> None:
    names: dict[int, str] = {}
    for schema in filter(None, schemas):
        for id_, name in schema.classes.names_by_id.items():
            if names.setdefault(id_, name) != name:
                warn(
                    f"label {id_} is {names[id_]!r} in some of these files and {name!r} in others; "
                    f"to train on them together, write all with the same {arg('classes', ...)}"
                )
                return
