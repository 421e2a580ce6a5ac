"""Finds the shards that our own manifests list, also in the middle of a commit.

A folder is listed before its manifests are read. Then a file that a commit has replaced is never
taken for a shard of the older manifest, and one that is replaced later has another version.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping

from .._dataset.manifest import Manifest, ShardEntry
from .._dataset.naming import ShardNames
from .._dataset.split import META_FOLDER, Split, SplitState, states_in
from .._errors import DatasetError
from .._storage.location import FileVersion, Location
from .contents import Catalog, Flaw, Shard
from .record_files import may_be_a_shard

Versions = Mapping[str, FileVersion]


def _again(manifest: Manifest) -> str:
    how = "" if manifest.inputs else " with overwrite=True"  # a ShardWriter cannot resume
    return f"repeat the call that wrote it{how}, or read the shards that are there through a glob"


def _whereabouts(
    split: Split, state: SplitState, versions: Versions
) -> list[tuple[Location, FileVersion | None]]:
    """Where each shard of a finished split is, and its version there if it is anywhere."""
    names = [entry.name for entry in state.manifest.shards] if state.manifest else []
    if state.commit is None:
        return [(split.folder / name, versions.get(name)) for name in names]
    # Files only move from the staging folder to their places, so this order misses none.
    staged, versions = split.staging.path.versions(), split.folder.versions()
    found = [(split.folder / name, versions.get(name)) for name in names]
    for index in state.commit.staged:
        file = split.staged_files(index)[0]
        if file.name in staged:
            found[index] = (file, staged[file.name])
    return found


def _finished(split: Split, state: SplitState, manifest: Manifest, versions: Versions) -> Catalog:
    catalog = Catalog([], manifest)
    places = _whereabouts(split, state, versions)
    for entry, (file, version) in zip(manifest.shards, places, strict=True):
        if version is None:
            catalog.flaws.append(Flaw(str(file), f"is missing; {_again(manifest)}"))
        elif version.size != entry.size:
            problem = f"has {version.size:,} bytes and its manifest says {entry.size:,}"
            catalog.flaws.append(Flaw(str(file), f"{problem}; {_again(manifest)}"))
            catalog.shards.append(Shard(file, schema=manifest.schema))
        else:
            place = split.folder / entry.name if state.commit else None
            shard = Shard(file, entry, version.lasting(), destination=place, schema=manifest.schema)
            catalog.shards.append(shard)
    return catalog


def _starting_like(manifest: Manifest, names: list[str]) -> set[str]:
    """Those of the sorted names that a job's templates could give, by their start alone."""
    found: set[str] = set()
    for template in (manifest.template, *manifest.replaced_templates):
        start = ShardNames(template, manifest.split).start
        found.update(names[bisect_left(names, start) : bisect_left(names, start + "\U0010ffff")])
    return found


def listed_splits(folder: Location, split_named: bool) -> dict[str, Catalog]:
    """The splits that have a manifest or an unfinished job."""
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
            if state.commit is None:  # else they are the older shards, which it will remove
                catalog.flaws += [Flaw(str(folder / name), problem) for name in own]
        else:
            problem = f"has an unfinished split {stem!r}; {_again(manifest)}"
            shards = [Shard(folder / name, schema=manifest.schema) for name in own]
            catalog = Catalog(shards, manifest, [Flaw(str(folder), problem)])
        short = stem.partition(".")[0] if manifest.single_file else stem
        splits[stem if short in splits or not short else short] = catalog
    if splits and not split_named:
        next(iter(splits.values())).flaws += _passed_over(folder, unlisted)
    return splits


def _passed_over(folder: Location, unlisted: Iterable[str]) -> list[Flaw]:
    problem = "is in no manifest, so it is left out; read it by its name or a glob, or move it"
    names = sorted(filter(may_be_a_shard, unlisted))
    return [Flaw(str(folder / name), problem, fatal=False) for name in names]


class _NamedFiles:
    """What the manifests of one folder say about some files in it that were named one by one."""

    def __init__(self, folder: Location, names: Collection[str]) -> None:
        self.entries: dict[str, tuple[Manifest, ShardEntry]] = {}
        self.committing: dict[str, Catalog] = {}  # the new split for each of its old or new files
        self.versions: Versions = {}
        try:
            if not (folder / META_FOLDER).exists():
                return
            few = len(names) == 1
            self.versions = {n: (folder / n).version() for n in names} if few else folder.versions()
            states = states_in(folder)
        except (DatasetError, OSError):
            return  # the files are complete without a manifest
        for stem, state in states.items():
            manifest = state.manifest
            if manifest is not None and state.commit is not None:
                self._see_through(Split(folder, stem), state, manifest, set(names))
            elif manifest is not None and state.finished:
                self.entries |= {entry.name: (manifest, entry) for entry in manifest.shards}

    def _see_through(
        self, split: Split, state: SplitState, manifest: Manifest, names: set[str]
    ) -> None:
        """All the files of a split stand for its new shards. Only some would mix old and new."""
        own = split.own_files(manifest, {*split.folder.file_names(), *names})
        catalog = _finished(split, state, manifest, self.versions)
        if not names.issuperset(own):
            problem = (
                f"is in the middle of replacing split {split.stem!r}, so some of its files are old "
                "and some new; read the folder itself, or repeat the call that wrote it"
            )
            catalog.flaws.insert(0, Flaw(str(split.folder), problem))
        self.committing |= dict.fromkeys(own, catalog)


def listed_files(files: list[Location]) -> list[Catalog]:
    """A catalog for each of some files named one by one, with the manifest that lists it.

    In the middle of a commit, the first file of the split stands for all of its new shards.
    """
    by_folder: dict[str, list[Location]] = {}
    for file in files:
        by_folder.setdefault(file.parent.absolute, []).append(file)
    folders = {
        path: _NamedFiles(group[0].parent, [file.name for file in group])
        for path, group in by_folder.items()
    }
    catalogs, taken = [], set()
    for file in files:
        known = folders[file.parent.absolute]
        if new := known.committing.get(file.name):
            catalogs.append(Catalog([], new.manifest) if id(new) in taken else new)
            taken.add(id(new))
            continue
        catalog = Catalog([Shard(file)])
        if file.name in known.entries and (version := known.versions.get(file.name)):
            manifest, entry = known.entries[file.name]
            if version.size == entry.size:
                shard = Shard(file, entry, version.lasting(), schema=manifest.schema)
                catalog = Catalog([shard], manifest)
            else:
                problem = f"has {version.size:,} bytes and its manifest says {entry.size:,}"
                catalog.flaws.append(Flaw(str(file), f"{problem}: it was changed", fatal=False))
        catalogs.append(catalog)
    return catalogs
