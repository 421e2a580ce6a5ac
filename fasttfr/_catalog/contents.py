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
    schema: Schema | None = None  # as a manifest or another tool's metadata declares it
    renumbering: dict[str, dict[int, int]] = field(default_factory=dict)  # new ids, by key and id
    # Offsets are kept only for a remote file without an index, which is slow to scan again.
    offsets: Offsets | None = field(default=None, repr=False, compare=False)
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
    """The shards of one split in reading order, and the manifest that lists them all, if any."""

    shards: list[Shard]
    manifest: Manifest | None = None
    flaws: list[Flaw] = field(default_factory=list)

    @property
    def schemas(self) -> dict[str, Schema | None]:
        """Each schema under its first file's path. None stands for the files that have none."""
        if self.manifest and not self.shards:
            return {f"split {self.manifest.split!r}": self.manifest.schema}
        firsts: dict[int, Shard] = {}
        for shard in self.shards:
            firsts.setdefault(id(shard.schema), shard)
        return {shard.path: shard.schema for shard in firsts.values()}

    @property
    def schema(self) -> Schema:
        """The one that fits all the files. It declares nothing if they differ."""
        first, *others = [each or Schema() for each in self.schemas.values()] or [Schema()]
        return first if all(_features(each) == _features(first) for each in others) else Schema()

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
        catalogs = list(catalogs)
        manifests = {id(each.manifest): each.manifest for each in catalogs}
        return cls(
            [shard for each in catalogs for shard in each.shards],
            manifests.popitem()[1] if len(manifests) == 1 else None,
            [flaw for each in catalogs for flaw in each.flaws],
        )


def _features(schema: Schema) -> tuple[object, ...]:
    """All of a schema that decides how one record is read."""
    is_raw = schema.layout.encoding == "raw"
    return schema.specs, schema.class_lists, schema.keys, is_raw, schema.layout.shapes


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
