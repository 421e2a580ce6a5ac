"""Finds the shards that our own manifests list, also in the middle of a commit.

A folder is listed before its manifests are read. Then a file that a commit has replaced is never
taken for a shard of the older manifest, and one that is replaced later has another version.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from .._dataset.manifest import Manifest, ShardEntry
from .._dataset.naming import ShardNames
from .._dataset.split import META_FOLDER, Split, SplitState, states_in
from .._errors import DatasetError
from .._messages import arg
from .._storage.local import LocalPath
from .._storage.location import FileVersion, Location
from .record_files import may_be_a_shard
from .shards import Catalog, Origin, Problem, Shard, SplitPiece

Versions = Mapping[str, FileVersion]


def _with_advice(place: Location, problem: str, manifest: Manifest) -> Problem:
    how = "" if manifest.inputs else " with overwrite=True"  # a ShardWriter cannot resume
    advice = f"repeat the call that wrote it{how}, or name the files that are there in a list"
    return Problem(str(place), f"{problem}; {advice}")


def _unfinished(split: Split, job: Manifest) -> Problem:
    return _with_advice(split.folder, f"has an unfinished split {split.stem!r}", job)


def _listed(
    file: Location, version: FileVersion | None, entry: ShardEntry, manifest: Manifest
) -> Catalog:
    """Returns a catalog of one listed shard, with a problem if it is missing or has another
    size."""
    if version is None:
        return Catalog([], manifest, [_with_advice(file, "is missing", manifest)])
    if version.size != entry.size:
        problem = f"has {version.size:,} bytes and its manifest says {entry.size:,}"
        shard = Shard(file, schema=manifest.schema)
        return Catalog([shard], manifest, [_with_advice(file, problem, manifest)])
    return Catalog([Shard(file, entry, version.lasting(), schema=manifest.schema)], manifest)


def versions_of(folder: Location, names: Collection[str]) -> Versions:
    """Returns the versions of at least those of these files that exist.

    A remote folder is listed whole, since one listing costs less than many requests.
    """
    if len(names) > 1 and not isinstance(folder, LocalPath):
        return folder.versions()
    versions = {}
    for name in names:
        with suppress(FileNotFoundError):
            versions[name] = (folder / name).version()
    return versions


def _whereabouts(
    split: Split, state: SplitState, versions: Versions
) -> list[tuple[Location, FileVersion | None]]:
    """Returns the file of each shard of a finished split, and its version or None if it is
    missing."""
    names = [entry.name for entry in state.manifest.shards] if state.manifest else []
    if state.commit is None:
        return [(split.folder / name, versions.get(name)) for name in names]
    # Files only move from the staging folder to their places, so this order misses none.
    staged, versions = split.staging.path.versions(), split.folder.versions()
    found = [(split.folder / name, versions.get(name)) for name in names]
    for index, name in enumerate(names):
        if (old := state.commit.renamed.get(name)) in versions:
            found[index] = (split.folder / old, versions[old])
    for index in state.commit.staged:
        file = split.staged_files(index)[0]
        if file.name in staged:
            found[index] = (file, staged[file.name])
    return found


def _finished(split: Split, state: SplitState, manifest: Manifest, versions: Versions) -> Catalog:
    catalog = Catalog([], manifest)
    places = _whereabouts(split, state, versions)
    for entry, (file, version) in zip(manifest.shards, places, strict=True):
        own = _listed(file, version, entry, manifest)
        if state.commit:
            for shard in own.shards:
                shard.destination = split.folder / entry.name
        catalog.shards += own.shards
        catalog.problems += own.problems
    return catalog


def _starting_like(manifest: Manifest, names: list[str]) -> set[str]:
    """Returns those of the sorted names that start as one of the manifest's templates does."""
    found: set[str] = set()
    for template in (manifest.template, *manifest.replaced_templates):
        start = ShardNames(template, manifest.split).start
        found.update(names[bisect_left(names, start) : bisect_left(names, start + "\U0010ffff")])
    return found


def listed_splits(folder: Location, split_named: bool) -> dict[str, Catalog]:
    """Returns a catalog for each split that has a manifest or an unfinished job."""
    if not (folder / META_FOLDER).exists():
        return {}
    versions, states = folder.versions(), states_in(folder)
    listed = {
        entry.name for state in states.values() if state.manifest for entry in state.manifest.shards
    }
    unlisted, splits = versions.keys() - listed, {}
    in_order = sorted(unlisted)
    for stem, state in states.items():
        split, manifest = Split(folder, stem), state.manifest
        if manifest is None:
            continue
        candidates = _starting_like(manifest, in_order) & unlisted
        own = split.own_files(manifest, candidates) if candidates else []
        unlisted.difference_update(own)
        if state.finished:
            catalog = _finished(split, state, manifest, versions)
            problem = "is named like a shard but is not in the manifest; move it out of the folder"
            if state.commit is None:  # During a commit they are the old shards, soon to go.
                catalog.problems += [Problem(str(folder / name), problem) for name in own]
        else:
            shards = [Shard(folder / name, schema=manifest.schema) for name in own]
            catalog = Catalog(shards, manifest, [_unfinished(split, manifest)])
        short = stem.partition(".")[0] if manifest.single_file else stem
        splits[stem if short in splits or not short else short] = catalog
    if splits and not split_named:
        problem = f"is in no manifest; move it, or pass {arg('split')} to read what is"
        for name in sorted(filter(may_be_a_shard, unlisted)):
            next(iter(splits.values())).problems.append(Problem(str(folder / name), problem))
    return splits


class _Manifests(NamedTuple):
    """The splits of a folder, and the stem and the entry of each finished shard by its name."""

    states: dict[str, SplitState]
    entries: dict[str, tuple[str, ShardEntry]]


def _manifests_in(folder: Location) -> _Manifests:
    states = states_in(folder)
    settled = {stem: s.manifest for stem, s in states.items() if s.finished and not s.commit}
    entries = {e.name: (stem, e) for stem, each in settled.items() if each for e in each.shards}
    return _Manifests(states, entries)


@lru_cache(maxsize=2)
def _remembered(folder: str, version: FileVersion) -> list[tuple[_Manifests, Versions]]:
    """Returns the cache for this version of a folder of manifests: a list that the caller fills."""
    return []


def _recent_manifests(folder: Location, names: Collection[str]) -> _Manifests:
    """Returns a folder's manifests, from a cache if one local file is asked about.

    A program that opens each shard by its name would otherwise parse them once for each.
    """
    if not isinstance(folder, LocalPath) or len(names) > 1:
        return _manifests_in(folder)

    def version_of(stem: str) -> FileVersion:
        return Split(folder, stem).manifest_file.version()

    memory, (name,) = _remembered(folder.absolute, (folder / META_FOLDER).version()), names
    for known, versions in memory:
        stem = known.entries[name][0] if name in known.entries else None
        with suppress(FileNotFoundError):
            if stem is not None and versions[stem] == version_of(stem):
                return known
    known = _manifests_in(folder)
    # A commit is stored in a folder that exists already, which `version` would not show.
    if all(s.finished and not s.replacement and not s.commit for s in known.states.values()):
        with suppress(FileNotFoundError):
            memory[:] = [(known, {stem: version_of(stem) for stem in known.states})]
    return known


class ListedFiles:
    """What the manifests of one folder say about some files in it that a source names."""

    def __init__(self, folder: Location, names: Collection[str]) -> None:
        self._folder, self._names, self._known = folder, set(names), _Manifests({}, {})
        self._versions: Versions = {}
        self._jobs: dict[str, tuple[Split, Manifest]] = {}  # for each file of an unfinished split
        self._committing: dict[str, Catalog] = {}  # the new split, for each of its files
        self._given: set[int] = set()
        with suppress(DatasetError, OSError):  # the files are complete without a manifest
            if (folder / META_FOLDER).exists():
                self._versions = versions_of(folder, self._names)
                self._known = _recent_manifests(folder, self._names)
        for stem, state in self._known.states.items():
            if state.manifest is not None and state.commit is not None:
                self._see_through(Split(folder, stem), state, state.manifest)
            elif state.manifest is not None and not state.finished:
                split = Split(folder, stem)
                own = split.own_files(state.manifest, self._names)
                self._jobs |= dict.fromkeys(own, (split, state.manifest))

    def _see_through(self, split: Split, state: SplitState, manifest: Manifest) -> None:
        """Notes that the files of a split that is being committed stand for its new shards.

        The source must name all of them, since some are old and some new.
        """
        own = split.own_files(manifest, {*split.folder.file_names(), *self._names})
        catalog = _finished(split, state, manifest, self._versions)
        if not self._names.issuperset(own):
            problem = (
                f"is in the middle of replacing split {split.stem!r}, so some of its files are old "
                "and some new; read the folder itself, or repeat the call that wrote it"
            )
            catalog.problems.insert(0, Problem(str(split.folder), problem))
        self._committing |= dict.fromkeys(own, catalog)

    def manifest_of(self, name: str) -> Manifest | None:
        if name in self._committing:
            return self._committing[name].manifest
        if name in self._known.entries:
            return self._known.states[self._known.entries[name][0]].manifest
        return self._jobs[name][1] if name in self._jobs else None

    def catalog(self, file: Location, in_pattern: bool) -> Catalog:
        """Returns the catalog of a file that has a manifest.

        A file that is named by itself need not be complete. In the middle of a commit, the first
        file of the split stands for all of its new shards.
        """
        name, manifest = file.name, self.manifest_of(file.name)
        assert manifest is not None
        if new := self._committing.get(name):
            is_given = id(new) in self._given
            self._given.add(id(new))
            return Catalog([], manifest) if is_given else new
        if name not in self._known.entries:
            problems = [_unfinished(*self._jobs[name])] if in_pattern else []
            # The job's specs lack the features that are known only once all is written.
            shard = Shard(file, schema=replace(manifest.schema, specs=None))
            return Catalog([shard], None, problems)
        entry = self._known.entries[name][1]
        catalog = _listed(file, self._versions.get(name), entry, manifest)
        if in_pattern or not catalog.problems:
            return catalog
        # Reading it gives the good records first, and says where it is cut.
        return Catalog([Shard(file, declared_records=entry.records, declared_by="its manifest")])

    def lacking(self, present: Collection[str]) -> Iterator[SplitPiece]:
        """Yields a problem for each missing shard, and each unfinished split without a file yet."""
        begun = {split.stem for split, _ in self._jobs.values()}
        for stem, state in self._known.states.items():
            if (manifest := state.manifest) is None or state.commit or stem in begun:
                continue
            if not state.finished:
                catalog = Catalog([], None, [_unfinished(Split(self._folder, stem), manifest)])
                yield SplitPiece(
                    manifest.split, catalog, Origin.MANIFEST, manifest.shard_name(0, 0)
                )
            for entry in (entry for entry in manifest.shards if entry.name not in present):
                catalog = _listed(self._folder / entry.name, None, entry, manifest)
                yield SplitPiece(manifest.split, catalog, Origin.MANIFEST, entry.name)
