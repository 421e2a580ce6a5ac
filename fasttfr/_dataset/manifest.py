"""What is stored about a split and its shards. docs/format.md describes the JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._skips import Skip
from .._storage.location import Location
from .naming import ShardNames
from .schema import Schema
from .upgrade import fill_in_checks

FORMAT_VERSION = 1
RELEASE = 3


class DamagedManifest(DatasetError):
    """A manifest is not JSON, or not the JSON that its version has."""


def _known_fields(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Leaves out unknown fields, which later releases may add without a new format version."""
    return {item.name: stored[item.name] for item in fields(kind) if item.name in stored}


def cut_of(options: Mapping[str, Any]) -> dict[str, Any] | None:
    """Returns the fractions and the seed of a call's cut, or None if it makes none."""
    if not isinstance(options.get("split"), dict):
        return None
    return {name: options.get(name) for name in ("split", "seed")}


def _division_of(options: Mapping[str, Any]) -> dict[str, Any] | None:
    """Returns the options by which a call divides its source: a column, folders or fractions."""
    if options.get("split_column"):
        return {"split_column": options["split_column"]}
    if isinstance(options.get("split"), list) and "writer" not in options:
        return {"split": options["split"]}
    return cut_of(options)


def _is_stored(key: str, value: object) -> bool:
    """Whether a manifest's JSON has this field. Those that few splits use are left out if unset."""
    if key in ("features_digest", "object_classes", "table", "merged", "mask_classes", "keypoints"):
        return value is not None
    return bool(value) or not (key in ("tables", "totals", "kept") or key.startswith("source_"))


def _stored_skip(sentence: str, coded: list[Any] | None) -> Skip:
    if coded is not None and Skip(*coded).is_known:
        return Skip(*coded)
    return Skip.of("stored", reason=sentence)


class StoredTable(NamedTuple):
    """A file or a frame whose rows write_table has stored."""

    content: str  # the sum of its records' hashes, in hexadecimal
    rows: int
    name: str | None  # a digest of a file's name, without its folders
    sample: str = ""  # the low 4 bytes of each of a file's smallest hashes, in hexadecimal


@dataclass
class ShardEntry:
    """What one shard holds. Equal entries stand for equal files."""

    name: str
    records: int
    size: int
    crc32c: int  # of the records, before any compression
    fingerprint: str | None = None  # of its sources, if it has no item list
    skipped: list[tuple[int, Skip]] = field(default_factory=list)  # by place in the shard's plan
    converted: int = 0
    rotated: int = 0
    shapes: list[list[int]] = field(default_factory=list)  # of raw pixels, two at most
    features: dict[str, list[Any]] = field(default_factory=dict)
    # For each kind of loss in conversion: how many images, and the first one's place in the plan.
    losses: dict[str, list[int]] = field(default_factory=dict)
    check: str | None = None  # how deeply its pictures were checked
    clipped: int = 0  # boxes
    # For each box that was dropped: its image's place in the plan, its own there, and why.
    dropped: list[list[Any]] = field(default_factory=list)
    has_items: bool = False

    def __post_init__(self) -> None:
        if "/" in self.name or self.name in ("", ".", ".."):
            raise ValueError(f"{self.name!r} is no file name")
        self.records, self.size = int(self.records), int(self.size)

    @property
    def content(self) -> tuple[int, int]:
        """Equal for shards with the same records."""
        return self.records, self.crc32c

    @property
    def planned(self) -> int:
        """The number of its items."""
        return self.records + len(self.skipped)

    def to_json(self) -> dict[str, Any]:
        stored = vars(self) | {"skipped": [(at, skip.stored_message) for at, skip in self.skipped]}
        for optional in ("losses", "check", "clipped", "dropped", "has_items"):
            if not stored[optional]:
                del stored[optional]
        return stored | ({"skip_codes": [skip for _, skip in self.skipped]} if self.skipped else {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> ShardEntry:
        pairs = stored.get("skipped", ())
        coded = zip(pairs, stored.get("skip_codes") or [None] * len(pairs), strict=True)
        skipped = [(at, _stored_skip(sentence, code)) for (at, sentence), code in coded]
        return cls(**_known_fields(cls, stored | {"skipped": skipped}))


@dataclass
class Manifest:
    """Describes a finished split or, without shards, a job that is under way."""

    split: str
    template: str
    single_file: bool = False
    compression: str | None = None
    schema: Schema = field(default_factory=Schema)
    options: dict[str, Any] = field(default_factory=dict)
    inputs: str | None = None  # a digest of the file list; None for a job that cannot resume
    digest: str = ""  # of the plan; it is stored as "job"
    shard_count: int = 0
    replaced_templates: list[str] = field(default_factory=list)
    features_digest: str | None = None  # of the user's features; only while the job is under way
    merged: list[str] | None = None  # digests of the files that a rewrite has merged in place
    tables: list[StoredTable] = field(default_factory=list)  # of all the splits of its call
    source_division: dict[str, Any] | None = None  # see `division`
    source_inputs: list[str] = field(default_factory=list)  # `inputs` before each rewrite
    source_options: dict[str, Any] | None = None  # see `record_options`
    totals: list[int] = field(default_factory=list)  # the shard count at first, and after appends
    kept: int = 0  # the shards that an append leaves as they are; only while it is under way
    release: int = RELEASE  # whose rules made the plan
    shards: list[ShardEntry] = field(default_factory=list)

    @property
    def names(self) -> ShardNames:
        return ShardNames(self.template, self.split)

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)

    @property
    def identity(self) -> tuple[str, str | None]:
        """Equal for the calls, parts and tasks whose shards may make up one split."""
        return self.digest, self.features_digest

    @property
    def division(self) -> dict[str, Any] | None:
        """The options that chose the split's records, which outlast a rewrite that makes no cut."""
        return _division_of(self.options) or self.source_division

    @property
    def cut(self) -> dict[str, Any] | None:
        """The `division`, if it is a cut by fractions."""
        return cut_of(self.division or {})

    @property
    def record_options(self) -> dict[str, Any]:
        """The options of the call that made the records, which outlast a rewrite that keeps their
        bytes. An append must share these."""
        return self.source_options or self.options

    def shard_name(self, index: int, records: int) -> str:
        """Returns a shard's name, which keeps the total that the split had when it was added."""
        total = next((total for total in self.totals if index < total), self.shard_count)
        return self.names.name(index, total, records)

    def repeats(self, older: Manifest) -> bool:
        """Whether this job comes from the same call as that one, and may take its work over."""
        if not self.inputs or self.inputs != older.inputs:
            return self.digest == older.digest or self.kept > 0  # as for a ShardWriter's append
        # An unfinished job may go on with another orientation, as a refusal of its boxes advises.
        free = dict.fromkeys(("check", "upright") if len(older.shards) < older.shard_count else ())
        return self.options | free == older.options | free

    def to_bytes(self, **more: Any) -> bytes:
        """Returns JSON with a line for each field and shard, which is readable and quick to
        make."""
        head: dict[str, Any] = {"format_version": FORMAT_VERSION, "records": self.records}
        head |= vars(self) | self.schema.to_json() | more
        del head["shards"]
        head["job"] = head.pop("digest")
        head = {key: value for key, value in head.items() if _is_stored(key, value)}
        lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in head.items()]
        shards = ",\n".join(f"  {json.dumps(shard.to_json())}" for shard in self.shards)
        return "\n".join(["{", *lines, ' "shards": [', shards, " ]", "}", ""]).encode()


@dataclass(frozen=True)
class Commit:
    """All that it takes to turn a job's complete shards into the finished split.

    The commit of a split with a `leader` counts only while that split's commit lists it among its
    `followers`, so storing the leader's changes all of them at once.
    """

    manifest: Manifest
    staged: list[int] = field(default_factory=list)  # the shards that are not yet in their places
    skip_list: str | None = None
    renamed: dict[str, str] = field(default_factory=dict)  # kept shards' old names, by the new ones
    removes: bool = False  # the split goes, and its manifest lists no shard
    leader: str | None = None
    followers: dict[str, str] = field(default_factory=dict)  # each one's job, by its stem

    def to_bytes(self) -> bytes:
        more = {name: value for name, value in vars(self).items() if name != "manifest"}
        return self.manifest.to_bytes(**more)


def read_manifest(location: Location) -> Manifest | None:
    commit = read_commit(location)
    return None if commit is None else commit.manifest


def read_commit(location: Location) -> Commit | None:
    """Reads a commit, which is stored as its manifest with further fields."""
    data = location.read()
    if data is None:
        return None
    try:
        stored = json.loads(data)
        version = stored["format_version"]
        if version == FORMAT_VERSION:
            shards = [ShardEntry.from_json(shard) for shard in stored["shards"]]
            parsed = {"schema": Schema.from_json(stored), "shards": shards}
            parsed["tables"] = [StoredTable(*each) for each in stored.get("tables", ())]
            parsed["digest"] = stored.get("job", "")
            manifest = Manifest(**_known_fields(Manifest, {"release": 2} | stored | parsed))
            manifest.names.pattern()
            fill_in_checks(manifest)
            return Commit(**_known_fields(Commit, stored | {"manifest": manifest}))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedManifest(
            f"{location} is damaged ({error}), and after a power cut the shards may be too. Repeat "
            "the call that wrote them; or delete it, and read what they hold through a glob"
        ) from error
    raise DatasetError(
        f"{location} has format_version {version!r}, and this fasttfr reads {FORMAT_VERSION}; "
        "upgrade fasttfr, or read the shards through a glob"
    )
