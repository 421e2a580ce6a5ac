"""Where the files of one split are, and what state they are in. Nothing here changes them."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from .._errors import DatasetError
from .._messages import arg
from .._storage.local import LocalPath, version_of
from .._storage.location import FileVersion, Location
from .._system import native
from .items import Items, read_items
from .manifest import Commit, DamagedManifest, Manifest, ShardEntry, read_commit, read_manifest
from .naming import named_by

META_FOLDER = "_fasttfr"
JOB_FILE, COMMIT_FILE, PLAN_FILE = "job.json", "commit.json", "plan"
INDEX_ENDING, ITEMS_ENDING = ".idx", ".items"

_WORK, _STAGING, _MANIFEST = ".work", ".staged", ".json"


def index_of(shard: Location) -> Location:
    return shard.parent / META_FOLDER / (shard.name + INDEX_ENDING)


class ShardFiles(NamedTuple):
    """The files of a shard. A compressed one has no index, and only pictures have an item list."""

    shard: Location
    offsets: Location
    items: Location


class Receipt(NamedTuple):
    """Says that a shard is complete, which job vouches for it, and where it is."""

    entry: ShardEntry
    job: str
    features_digest: str | None = None
    staged: bool = False  # in the staging folder, and not under its name
    outdated: bool = False  # its job has since seen that its sources changed

    def counts_for(self, job: Manifest) -> bool:
        return not self.outdated and (self.job, self.features_digest) == job.identity

    def to_bytes(self) -> bytes:
        own = {name: value for name, value in self._asdict().items() if value and name != "entry"}
        return json.dumps(own | self.entry.to_json()).encode()


@dataclass(frozen=True)
class WorkFolder:
    """Holds an unfinished job: its description, its planned keys and a receipt for each shard."""

    path: Location

    def __truediv__(self, name: str) -> Location:
        return self.path / name

    def job(self) -> Manifest | None:
        with suppress(DatasetError):  # torn by a power cut
            return read_manifest(self.path / JOB_FILE)
        return None

    def receipt_file(self, index: int) -> Location:
        return self.path / f"{index}.json"

    def receipt_indexes(self) -> list[int]:
        stems = (name.removesuffix(".json") for name in self.path.file_names())
        return sorted(int(stem) for stem in stems if stem.isdecimal())

    def receipt(self, index: int) -> Receipt | None:
        try:
            stored = json.loads(self.receipt_file(index).read() or b"")
            own = {name: stored[name] for name in Receipt._fields[1:] if name in stored}
            return Receipt(ShardEntry.from_json(stored), **own)
        except (ValueError, KeyError, TypeError, AttributeError):
            return None  # missing, or torn by a power cut: the shard is written again


class SplitState(NamedTuple):
    """What a split is at one moment. docs/architecture.md lists the states."""

    manifest: Manifest | None = None  # what readers get, or else the unfinished job
    finished: bool = False
    replacement: Manifest | None = None  # a job whose shards are being staged
    commit: Commit | None = None  # decided but not yet carried out; `manifest` is then its own
    damaged: bool = False  # its manifest, job or commit cannot be read

    @property
    def latest(self) -> Manifest | None:
        return self.replacement or self.manifest

    @property
    def manifests(self) -> list[Manifest]:
        return [each for each in (self.manifest, self.replacement) if each is not None]


_NOTHING = SplitState()


@dataclass(frozen=True)
class Split:
    """A split of a dataset folder. `stem` is its name, or the file's for a dataset of one file."""

    folder: Location
    stem: str

    @property
    def meta(self) -> Location:
        return self.folder / META_FOLDER

    @property
    def work(self) -> WorkFolder:
        """The folder of a job that has nothing to replace, and so writes shards under their
        names."""
        return WorkFolder(self.meta / (self.stem + _WORK))

    @property
    def staging(self) -> WorkFolder:
        """The folder of a job that replaces something. It holds the new shards too."""
        return WorkFolder(self.meta / (self.stem + _STAGING))

    @property
    def manifest_file(self) -> Location:
        return self.meta / (self.stem + _MANIFEST)

    @property
    def skip_list(self) -> Location:
        return self.meta / f"{self.stem}.skipped.csv"

    def staged_files(self, index: int) -> ShardFiles:
        """Returns the files of a staged shard, which no glob for shards matches."""
        endings = ("", INDEX_ENDING, ITEMS_ENDING)
        return ShardFiles(*(self.staging / f"{index}.shard{ending}" for ending in endings))

    def named_files(self, name: str) -> ShardFiles:
        meta = self.meta
        return ShardFiles(
            self.folder / name, meta / (name + INDEX_ENDING), meta / (name + ITEMS_ENDING)
        )

    def files_of(self, index: int, name: str, staged: bool) -> ShardFiles:
        return self.staged_files(index) if staged else self.named_files(name)

    def items(self, index: int, entry: ShardEntry, staged: bool) -> Items | None:
        return read_items(self.files_of(index, entry.name, staged).items, entry)

    def state(self, damaged_ok: bool = False, has_folders: bool = True) -> SplitState:
        """Reads the split's state. Pass `has_folders=False` if a listing has just shown no job."""
        try:
            return self._state(has_folders)
        except DamagedManifest:
            if not damaged_ok:
                raise
            return SplitState(replacement=self.staging.job(), damaged=True)

    def has_sound_manifest(self) -> bool:
        with suppress(DatasetError):
            return read_manifest(self.manifest_file) is not None
        return False

    def _state(self, has_folders: bool) -> SplitState:
        # A writer stores the manifest before it removes the commit or the job, so reading in
        # the opposite order always finds one of them.
        job = replacement = None
        if has_folders:
            if commit := self._commit():
                return SplitState(commit.manifest, True, commit=commit)
            replacement = self.staging.job()
            try:
                job = read_manifest(self.work / JOB_FILE)
            except DatasetError:
                # A torn job does no harm once its split has a manifest.
                if not self.manifest_file.exists():
                    raise
        manifest = read_manifest(self.manifest_file)
        return SplitState(manifest or job, manifest is not None, replacement)

    def _commit(self) -> Commit | None:
        try:
            commit = read_commit(self.staging / COMMIT_FILE)
            if commit is None or commit.leader is None:
                return commit
            decision = read_commit(Split(self.folder, commit.leader).staging / COMMIT_FILE)
            is_decided = decision and decision.followers.get(self.stem) == commit.manifest.digest
            return commit if is_decided else None
        except DamagedManifest as error:
            raise DamagedManifest(
                f"the commit in {self.staging.path} is damaged, so some of the split's shards may "
                f"be old and some new; write it again with {arg('overwrite', True)}"
            ) from error

    def neighbours(
        self, but: Collection[str] = (), damaged_ok: bool = True
    ) -> dict[str, SplitState]:
        """Returns the states of the other splits in the folder."""
        return recent_states_in(self.folder, damaged_ok, but=[self.stem, *but])

    def own_files(self, job: Manifest, present: Iterable[str]) -> list[str]:
        """Returns those of the files that have this job's names, or those of one it replaces."""
        return self.unclaimed(named_by([job.template, *job.replaced_templates], job.split, present))

    def unclaimed(self, names: Collection[str]) -> list[str]:
        """Returns those of the files that belong to no other split."""
        for state in self.neighbours().values() if names else ():
            for other in state.manifests:
                names = set(names).difference(other.names.among(names))
        return sorted(names)

    def is_replaced_by(self, job: Manifest) -> bool:
        """Whether the job takes the place of stored data: of this split, or of its own sources."""
        if self.manifest_file.exists() or (job.merged is not None and not job.single_file):
            return True
        return bool(self.own_files(job, self.folder.file_names()))


def _stems(folder: Location) -> tuple[set[str], set[str]]:
    """Returns the splits that have a work or staging folder, and those with a manifest."""
    meta = folder / META_FOLDER
    # A job's folder goes only once its manifest is there, so folders are listed first.
    busy = {name.rpartition(".")[0] for name in meta.folders() if name.endswith((_WORK, _STAGING))}
    return busy, {name.rpartition(".")[0] for name in meta.file_names() if name.endswith(_MANIFEST)}


def states_in(folder: Location) -> dict[str, SplitState]:
    """Returns the state of each split in a folder, by its stem."""
    busy, done = _stems(folder)
    return {stem: Split(folder, stem).state(False, stem in busy) for stem in sorted(busy | done)}


@lru_cache(maxsize=2)
def _remembered(folder: str) -> dict[str, tuple[FileVersion, SplitState]]:
    return {}


def recent_states_in(
    folder: Location, damaged_ok: bool = False, but: Collection[str] = ()
) -> dict[str, SplitState]:
    """As `states_in`, for writers, who look at every other split several times in each call.

    A local manifest is parsed again only once its file has changed. So change none of them.
    """
    (busy, done), meta = _stems(folder), folder / META_FOLDER
    known = _remembered(folder.absolute)
    states = {}
    for stem in sorted((busy | done) - set(but)):
        version = None
        if stem not in busy and isinstance(folder, LocalPath):
            with suppress(FileNotFoundError):
                version = version_of(os.stat(native(f"{meta.absolute}/{stem}{_MANIFEST}")))
        last_version, states[stem] = known.get(stem, (None, _NOTHING))
        if version is None or version != last_version:
            states[stem] = Split(folder, stem).state(damaged_ok, stem in busy)
            if version is not None and states[stem].finished:
                known[stem] = version, states[stem]
    return states
