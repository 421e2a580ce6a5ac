"""The shards that a reader is to read, and what is known about them beforehand."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import IO, NamedTuple, TypeVar, cast

from .._dataset.index import Offsets
from .._dataset.manifest import Manifest, ShardEntry
from .._errors import DatasetError
from .._options import warn
from .._storage.location import FileVersion, Location
from .file_object import SharedFile

T = TypeVar("T")


class _ShardGone(DatasetError, FileNotFoundError):
    """Programs catch a file that has gone as either."""


@dataclass
class Shard:
    """A file to read, and what a manifest promises about it."""

    source: Location | IO[bytes]
    entry: ShardEntry | None = None
    version: FileVersion | None = None  # of the file when it was found, if it must not change
    declared_records: int | None = None  # by another tool's metadata
    destination: Location | None = None  # where a commit will move a staged file
    offsets: Offsets | None = field(default=None, repr=False, compare=False)  # if dearly found
    _shared: SharedFile | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.source, Location):
            self._shared = SharedFile(self.source)

    def open(self, sparingly: bool = False) -> IO[bytes]:
        """For one pass. Closing it leaves a user's file object open."""
        if self._shared is not None:
            return self._shared.new_pass(self.path)
        return self.following(lambda file: file.open_sparingly() if sparingly else file.open())

    def following(self, action: Callable[[Location], T]) -> T:
        """Acts on the file, also if a commit has moved it since it was found."""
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

    def replaced(self) -> str:
        problem = (
            "has been replaced, changed or removed since the dataset was opened, and going on "
            "could mix two versions; open the dataset again"
        )
        return f"{self.path} {problem}"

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

    def message(self, more: str) -> str:
        return f"{self.path} {self.problem}{more}"


@dataclass
class Catalog:
    """The shards of one split in reading order, and the manifests of the jobs that wrote them.

    None among the `manifests` stands for files that have none.
    """

    shards: list[Shard]
    manifests: list[Manifest | None] = field(default_factory=lambda: [None])
    flaws: list[Flaw] = field(default_factory=list)

    @property
    def manifest(self) -> Manifest | None:
        """One whose description fits all the files, if there is one."""
        distinct = list({id(each): each for each in self.manifests}.values())
        if len(distinct) <= 1:
            return distinct[0] if distinct else None
        meanings = [each and _meaning(each) for each in distinct]
        return distinct[0] if all(each == meanings[0] for each in meanings) else None

    def checked(self) -> Catalog:
        for flaw in self.flaws:
            if flaw.fatal:
                more = f" ({len(self.flaws) - 1} more problems)" if len(self.flaws) > 1 else ""
                raise DatasetError(flaw.message(more))
        if self.flaws:
            more = f" ({len(self.flaws) - 1} more like it)" if len(self.flaws) > 1 else ""
            warn(self.flaws[0].message(more))
        return self

    @classmethod
    def joined(cls, catalogs: Iterable[Catalog]) -> Catalog:
        whole = cls([], [])
        for catalog in catalogs:
            whole.shards += catalog.shards
            whole.flaws += catalog.flaws
            whole.manifests += catalog.manifests
        return whole


def _meaning(manifest: Manifest) -> tuple[object, ...]:
    shapes = {tuple(shape) for shard in manifest.shards for shape in shard.shapes}
    labels = (manifest.classes, manifest.label_offset)
    raw = manifest.options.get("encoding") == "raw"
    return manifest.schema, labels, manifest.image_keys, raw, shapes


class Origin(Enum):
    """Where the name of a split comes from."""

    MANIFEST = auto()
    TFDS = auto()
    FOLDER = auto()
    FILE_NAME = auto()


class Part(NamedTuple):
    """Shards of one split, or of none (""). A part with the origin FILE_NAME is one file."""

    split: str
    catalog: Catalog
    origin: Origin = Origin.FILE_NAME


@dataclass
class Contents:
    """All that a source holds, in reading order, and the flaws that belong to no one split."""

    parts: list[Part] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
