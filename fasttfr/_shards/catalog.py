"""Turns a source (file, glob, list, folder, URL or file object) into the shards to read."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, TypeAlias, cast

from .._errors import DatasetError
from .._options import listed, warn
from .compression import HEAD_SIZE, detect, starts_with_record
from .location import Location, PathLike, StorageOptions, is_path, locate
from .manifest import Manifest, ShardEntry
from .naming import SPLIT_WORDS
from .search import has_magic, search, split_pattern
from .split import Split

Source: TypeAlias = "PathLike | IO[bytes] | Iterable[PathLike]"

_SIDE_FILES = (".idx", ".index", ".tfindex", ".json", ".txt", ".csv", ".md", ".pbtxt", ".crc")
_SHARD_LIKE = re.compile(r"tfrec|\.tfr\b|\.records?\b|\d-of-\d", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)(\d+)-of-(\d+)(.*)")
_AGAIN = "repeat the call that wrote it, or read the shards that are there through a glob"


@dataclass
class Shard:
    """A file to read, and what a manifest promises about it."""

    source: Location | IO[bytes]
    entry: ShardEntry | None = None
    _origin: int | None = None

    def rewind(self) -> None:
        """Brings a file object back to where its first pass began."""
        file = cast("IO[bytes]", self.source)
        seekable = getattr(file, "seekable", bool)()
        if self._origin is None:
            self._origin = file.tell() if seekable else 0
        elif seekable:
            file.seek(self._origin)
        else:
            raise ValueError(f"{self.path} cannot seek, so it can be read only once")

    @property
    def path(self) -> str:
        if isinstance(self.source, Location):
            return str(self.source)
        name = getattr(self.source, "name", None)
        return name if isinstance(name, str) else "<file object>"


@dataclass(frozen=True)
class Flaw:
    """Something wrong with a set of files, seen without reading them."""

    path: str
    problem: str
    fatal: bool = True


@dataclass
class Catalog:
    shards: list[Shard]
    manifest: Manifest | None = None
    flaws: list[Flaw] = field(default_factory=list)

    def checked(self) -> Catalog:
        for flaw in self.flaws:
            if flaw.fatal:
                more = f" ({len(self.flaws) - 1} more problems)" if len(self.flaws) > 1 else ""
                raise DatasetError(f"{flaw.path} {flaw.problem}{more}")
        if self.flaws:
            more = f" ({len(self.flaws) - 1} more like it)" if len(self.flaws) > 1 else ""
            warn(f"{self.flaws[0].path} {self.flaws[0].problem}{more}")
        return self


def find_one(source: Source, split: str | None, storage_options: StorageOptions) -> Catalog:
    """The shards of the one split that is meant."""
    return _only(source, split, storage_options).checked()


def _only(source: Source, split: str | None, storage_options: StorageOptions) -> Catalog:
    splits = find_splits(source, split, storage_options)
    if len(splits) > 1:
        raise DatasetError(
            f"{source!s} has several splits: {listed(splits)}; choose one, as in "
            f"split={next(iter(splits))!r}"
        )
    return next(iter(splits.values()))


def find_splits(
    source: Source, split: str | None, storage_options: StorageOptions
) -> dict[str, Catalog]:
    """Every split, or the one named. Files that belong to no split come under ""."""
    if hasattr(source, "read"):
        splits = {"": Catalog([Shard(source)])}  # type: ignore[arg-type]
    elif isinstance(source, bytes) and b"\0" in source:
        raise TypeError("source is a file's content, not a path; wrap it in io.BytesIO")
    elif is_path(source):
        location = locate(source, storage_options)  # type: ignore[arg-type]
        if location.is_folder():
            splits = _own_splits(location) or _foreign_splits(location, split)
        else:
            splits = _loose(_files(location))
    elif isinstance(source, Iterable):
        locations = [locate(path, storage_options) for path in cast("Iterable[PathLike]", source)]
        if not locations:
            raise FileNotFoundError("the list of files to read is empty")
        if any(location.is_folder() for location in locations):
            return {"": _joined(locations, split, storage_options)}
        splits = _loose([file for location in locations for file in _files(location)])
    else:
        raise TypeError(
            f"source must be a path, glob, list, URL or binary file, got {type(source).__name__}"
        )
    if split is None:
        return splits
    if split not in splits:
        known = "name a dataset folder to choose from, or leave split out to read all these files"
        if any(splits):
            known = f"it has {listed(splits)}"
        raise DatasetError(f"{source!s} has no split {split!r}; {known}")
    return {split: splits[split]}


def _joined(locations: list[Location], split: str | None, options: StorageOptions) -> Catalog:
    parts = [
        _only(str(location), split if location.is_folder() else None, options)
        for location in locations
    ]
    shards = [shard for part in parts for shard in part.shards]
    flaws = [flaw for part in parts for flaw in part.flaws]
    return Catalog(shards, _common([part.manifest for part in parts]), flaws)


def _common(manifests: list[Manifest | None]) -> Manifest | None:
    """A manifest whose description fits all the files, if there is one."""

    def meaning(manifest: Manifest) -> tuple[object, ...]:
        shapes = {tuple(shape) for shard in manifest.shards for shape in shard.shapes}
        labels = (manifest.classes, manifest.label_offset)
        return (
            manifest.schema,
            labels,
            manifest.image_keys,
            manifest.options.get("encoding") == "raw",
            shapes,
        )

    distinct = {id(manifest): manifest for manifest in manifests}.values()
    meanings = [manifest and meaning(manifest) for manifest in distinct]
    return manifests[0] if all(each == meanings[0] for each in meanings) else None


def _files(location: Location) -> list[Location]:
    if location.exists():
        return [location]
    if not has_magic(location):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), location.absolute)
    found = search(*split_pattern(location))
    if not len(found.names):
        raise FileNotFoundError(f"no file matches {location.absolute!r}; check the pattern")
    return [found.location(index) for index in range(len(found.names))]


def _described(folder: Location) -> dict[str, tuple[Manifest, ShardEntry]]:
    try:
        states = [split.state() for split in Split.all_in(folder)]
    except (DatasetError, OSError):
        return {}  # files named one by one are complete without a manifest
    manifests = [state.manifest for state in states if state.manifest and state.finished]
    return {entry.name: (manifest, entry) for manifest in manifests for entry in manifest.shards}


def _loose(files: list[Location]) -> dict[str, Catalog]:
    """Files named one by one still get the manifest that lists them."""
    parents = {file.parent.absolute: file.parent for file in files}
    described = {path: _described(parent) for path, parent in parents.items()}
    catalog, manifests = Catalog([]), []
    for file in files:
        manifest, entry = described[file.parent.absolute].get(file.name, (None, None))
        if entry is not None and (size := file.size()) != entry.size:
            problem = f"has {size:,} bytes and its manifest says {entry.size:,}: it was changed"
            catalog.flaws.append(Flaw(str(file), problem, fatal=False))
            manifest = entry = None
        catalog.shards.append(Shard(file, entry))
        manifests.append(manifest)
    catalog.manifest = _common(manifests)
    names = {manifest.split if manifest else "" for manifest in manifests}
    return {names.pop() if len(names) == 1 else "": catalog}


def _own_splits(folder: Location) -> dict[str, Catalog]:
    splits = {}
    sizes: dict[str, int] | None = None
    for split in Split.all_in(folder):
        state = split.state()
        if state.manifest is None:
            continue
        sizes = folder.sizes() if sizes is None else sizes
        catalog = Catalog([], state.manifest)
        if state.finished:
            _compare(catalog, split, state.manifest, sizes)
        else:
            problem = f"has an unfinished split {split.stem!r}; {_AGAIN}"
            catalog.flaws.append(Flaw(str(folder), problem))
            published = sorted(split.own_files(state.manifest, sizes))
            catalog.shards = [Shard(folder / name) for name in published]
        short = split.stem.partition(".")[0] if state.manifest.single_file else split.stem
        splits[split.stem if short in splits or not short else short] = catalog
    return splits


def _compare(catalog: Catalog, split: Split, manifest: Manifest, sizes: dict[str, int]) -> None:
    for entry in manifest.shards:
        file = split.folder / entry.name
        if entry.name not in sizes:
            catalog.flaws.append(Flaw(str(file), f"is missing; {_AGAIN}"))
        elif sizes[entry.name] != entry.size:
            problem = f"has {sizes[entry.name]:,} bytes and its manifest says {entry.size:,}"
            catalog.flaws.append(Flaw(str(file), f"{problem}; {_AGAIN}"))
            catalog.shards.append(Shard(file))
        else:
            catalog.shards.append(Shard(file, entry))
    unlisted = sizes.keys() - {entry.name for entry in manifest.shards}
    for name in sorted(split.own_files(manifest, unlisted)):
        problem = "is named like a shard but is not in the manifest; move it out of the folder"
        catalog.flaws.append(Flaw(str(split.folder / name), problem))


def _holds_records(file: Location) -> bool:
    if file.name.lower().endswith(_SIDE_FILES):
        return False
    if _SHARD_LIKE.search(file.name):
        return True
    with file.open() as stream:
        head = stream.read(HEAD_SIZE)
    return starts_with_record(head) or detect(head) is not None


def _foreign_splits(folder: Location, wanted: str | None) -> dict[str, Catalog]:
    """Without a manifest, a word such as "train" in a file's name gives its split."""
    names = [name for name in sorted(folder.sizes()) if not name.startswith(".")]
    splits: dict[str, list[str]] = {}
    for name in names:
        if _holds_records(folder / name):
            words = re.split(r"[\W_]+", name)
            split = next((word for word in words if word in SPLIT_WORDS or word == "eval"), "")
            if wanted and re.search(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", name):
                split = wanted
            splits.setdefault(split, []).append(name)
    if not splits:
        raise FileNotFoundError(
            f"{folder.absolute} holds no TFRecord file; name the folder that does, or a glob"
        )
    if "" in splits and len(splits) > 1:
        splits["other"] = splits.pop("") + splits.get("other", [])
    return {
        split: Catalog([Shard(folder / name) for name in files], flaws=_gaps(folder, files))
        for split, files in splits.items()
    }


def _gaps(folder: Location, names: list[str]) -> list[Flaw]:
    """The shards that names such as x-00001-of-00004 promise and the folder lacks."""
    series: dict[tuple[str, int, str, str], set[int]] = {}
    for match in filter(None, map(_NUMBERED.fullmatch, names)):
        start, index, total, end = match.groups()
        series.setdefault((start, len(index), total, end), set()).add(int(index))
    flaws = []
    for (start, width, total, end), present in series.items():
        first = int(0 not in present and int(total) in present)  # some tools count from 1
        for missing in range(first, first + min(int(total), 100_000)):
            if missing not in present:
                name = f"{start}{missing:0{width}d}-of-{total}{end}"
                flaws.append(Flaw(str(folder / name), "is missing from its series", fatal=False))
    return flaws
