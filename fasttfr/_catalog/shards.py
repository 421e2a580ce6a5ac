"""The shards that a reader is to read, and what is known about them beforehand."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import IO, NamedTuple, TypeVar, cast

from .._dataset.index import Offsets
from .._dataset.manifest import Manifest, ShardEntry
from .._dataset.schema import Schema
from .._errors import DatasetError
from .._messages import counted, printable, warn
from .._storage.local import LocalPath
from .._storage.location import FileVersion, Location
from .file_object import SharedFile

T = TypeVar("T")


class _ShardGone(DatasetError, FileNotFoundError):
    """A shard has gone since it was found. Programs may catch that as either kind of error."""


@dataclass
class Shard:
    """A file to read, and what a manifest promises about it."""

    source: Location | IO[bytes]
    entry: ShardEntry | None = None
    version: FileVersion | None = None  # of the file when it was found, if it must not change
    declared_records: int | None = None  # for a file that has no entry
    declared_by: str = ""
    destination: Location | None = None  # where a commit will move a staged file
    schema: Schema | None = None  # as a manifest or another tool's metadata declares it
    renumbering: dict[str, dict[int, int]] = field(default_factory=dict)  # new ids, by key and id
    partition: dict[str, int | bytes] = field(default_factory=dict)  # from folders like label=3
    # Offsets are kept only for a remote file without an index, which is slow to scan again.
    offsets: Offsets | None = field(default=None, repr=False, compare=False)
    _shared: SharedFile | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.source, Location):
            self._shared = SharedFile(self.source)

    def open(self, sparingly: bool = False) -> IO[bytes]:
        """Opens the file for one pass. Closing it leaves a user's file object open."""
        if self._shared is not None:
            return self._shared.new_pass(self.path)
        return self.following(lambda file: file.open_sparingly() if sparingly else file.open())

    def following(self, action: Callable[[Location], T]) -> T:
        """Returns `action(file)`, also if a commit has moved the file since it was found."""
        file = cast(Location, self.source)
        try:
            return action(file)
        except FileNotFoundError:
            if self.destination is not None and file is not self.destination:
                self.source = self.destination
                return self.following(action)
            if self.version is None:
                raise
            raise _ShardGone(self.replaced()) from None

    def size(self) -> int:
        """Returns the number of stored bytes, or 0 for a pipe or a file object."""
        if known := self.entry or self.version:
            return known.size
        return self.following(lambda file: file.size()) if isinstance(self.source, Location) else 0

    def is_local_file(self) -> bool:
        return isinstance(self.source, LocalPath) and self.size() > 0

    def can_read_again(self) -> bool:
        """False for a pipe, whose records come only once, and for a file that may be one."""
        if isinstance(self.source, Location):
            return self.entry is not None or self.size() > 0
        return getattr(self.source, "seekable", bool)()

    def replaced(self) -> str:
        """Returns the message for a file that is no longer the one that was found."""
        problem = (
            "has been replaced, changed or removed since the dataset was opened, and going on "
            "could mix two versions; open the dataset again"
        )
        return f"{self.path} {problem}"

    @property
    def is_amended(self) -> bool:
        """Whether readers get other features than the file holds."""
        return bool(self.renumbering or self.partition)

    @property
    def name(self) -> str:
        return cast(Location, self.source).name

    @property
    def path(self) -> str:
        if isinstance(self.source, Location):
            return str(self.source)
        name = getattr(self.source, "name", None)
        return name if isinstance(name, str) else "<file object>"


def by_folder(
    items: Iterable[T], file_of: Callable[[T], Location]
) -> list[tuple[Location, list[T]]]:
    """Groups the items by the folders of their files."""
    groups: dict[str, tuple[Location, list[T]]] = {}
    for item in items:
        folder = file_of(item).parent
        groups.setdefault(folder.absolute, (folder, []))[1].append(item)
    return list(groups.values())


@dataclass(frozen=True)
class Problem:
    """Something wrong with the file at ``path``; ``offset`` says where, if it has a place."""

    path: str
    reason: str
    offset: int | None = None

    def __str__(self) -> str:
        where = "" if self.offset is None else f" at offset {self.offset}"
        return printable(f"{self.path}{where}: {self.reason}")


class Leftover(Problem):
    """A backup or a temporary file, which is no part of the data. It stops no reader."""


def missing(file: Location) -> Problem:
    reason = "is missing from its series; restore it, or name the files that are there in a list"
    return Problem(str(file), reason)


def leftover(place: Location) -> Leftover:
    reason = "is named like a backup or a temporary copy, so it is left out; remove it or move it"
    return Leftover(str(place), reason)


@dataclass
class Catalog:
    """The shards of one split in reading order, and the manifest that lists them all, if any."""

    shards: list[Shard]
    manifest: Manifest | None = None
    problems: list[Problem] = field(default_factory=list)

    @property
    def schemas(self) -> dict[str, Schema | None]:
        """Each distinct schema, under the path of its first file. It is None for files without
        one."""
        if self.manifest and not self.shards:
            return {f"split {self.manifest.split!r}": self.manifest.schema}
        firsts: dict[int, Shard] = {}
        for shard in self.shards:
            firsts.setdefault(id(shard.schema), shard)
        return {shard.path: shard.schema for shard in firsts.values()}

    def checked(self) -> Catalog:
        """Raises for the first problem, or only warns if all are leftovers."""
        errors = [each for each in self.problems if not isinstance(each, Leftover)]
        if told := errors or self.problems:
            more = f" ({counted(len(told) - 1, 'more problem')})" if len(told) > 1 else ""
            if errors:
                raise DatasetError(f"{told[0].path} {told[0].reason}{more}")
            warn(f"{told[0].path} {told[0].reason}{more}")
        return self

    @classmethod
    def joined(cls, catalogs: Iterable[Catalog]) -> Catalog:
        catalogs = list(catalogs)
        manifests = {id(each.manifest): each.manifest for each in catalogs}
        return cls(
            [shard for each in catalogs for shard in each.shards],
            manifests.popitem()[1] if len(manifests) == 1 else None,
            [problem for each in catalogs for problem in each.problems],
        )


class Origin(Enum):
    """Where the name of a split comes from."""

    MANIFEST = auto()
    TFDS = auto()
    FOLDER = auto()
    FILE_NAME = auto()


class SplitPiece(NamedTuple):
    """Some shards of one split. The split is "" for files that belong to none."""

    split: str
    catalog: Catalog
    origin: Origin
    name: str = ""  # of its file, if it is one


@dataclass
class SourceShards:
    """All that a source holds, in reading order, and the problems that belong to no one split."""

    parts: list[SplitPiece] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
