"""Finds the record files and the splits of a folder, whoever wrote it, and of its subfolders."""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress

from .._dataset.split import META_FOLDER
from .._errors import DatasetError
from .._storage.location import Location
from .._system import fsdecode
from .contents import Catalog, Contents, Flaw, Origin, Part, Shard
from .listed import listed_splits
from .record_files import EVENT_FILE, Kind, has_a_shard, is_picture, kinds_of
from .series import gaps, series_among
from .split_names import splits_of_files, splits_of_folders
from .subfolders import is_partition, with_subfolders
from .tfds import INFO_FILE, Declaration, declaration_of

# Where Hadoop, Spark, Beam and TFDS keep the files of a job until it has succeeded.
_WORK_FOLDER = re.compile(r"_temporary|beam-temp-.*|incomplete\..*|.*\.incomplete\w+")
_IGNORED_FOLDERS = (META_FOLDER, "__MACOSX", "__pycache__", "lost+found")
_DEEPEST = 3  # levels of plain subfolders, which is enough for dataset/config/version
# The limits of a look into folders that are not read, which may hold millions of pictures.
_DEEPER_FOLDERS, _NAMES_IN_A_FOLDER = 32, 1000


def is_work_folder(name: str) -> bool:
    return _WORK_FOLDER.fullmatch(name) is not None


def missing(file: Location, fatal: bool = False) -> Flaw:
    problem = "is missing from its series; restore it, or copy it again"
    return Flaw(str(file), problem, fatal)


def leftover(place: Location) -> Flaw:
    problem = (
        "is named like a backup or like the work of an unfinished job, so it is left out; check "
        "that the other files are complete, then remove it or read it by its name"
    )
    return Flaw(str(place), problem, fatal=False)


def passed_over(folders: Iterable[Location], deeper: int = _DEEPER_FOLDERS) -> list[Flaw]:
    """For those of these folders, and of the nearest below them, that hold shards."""
    problem = "holds record files too, which are left out; to read them, name both in a list"
    flaws, waiting, seen = [], deque(folders), set[object]()
    while waiting:
        folder = waiting.popleft()
        with suppress(OSError):
            if (identity := folder.identity()) in seen:
                continue
            seen |= {identity, folder.parent.identity()}
            files, subfolders = (
                list(map(fsdecode, itertools.islice(names, _NAMES_IN_A_FOLDER)))
                for names in folder.list()
            )
            if has_a_shard(folder, files):
                flaws.append(Flaw(str(folder), problem, fatal=False))
                continue
            below = [name for name in subfolders if name not in _IGNORED_FOLDERS][:deeper]
            waiting += (folder / name for name in below)
            deeper -= len(below)
    return flaws


def _splits_without_manifest(folder: Location) -> list[Flaw]:
    """Our own folder may lie above pictures and other datasets, so little is looked at."""
    named = (folder / name for name, split in splits_of_folders(folder.folders()).items() if split)
    return passed_over((each for each in named if not (each / META_FOLDER).exists()), deeper=0)


def gaps_by_file(
    folder: Location, present: Collection[str], chosen: Collection[str], partition: bool = False
) -> dict[str, list[Location]]:
    """What each series lacks, under its first chosen file."""
    # A task writes a file only into the partitions that it has rows for.
    incomplete = series_among(
        present, chosen, with_total_only=partition or is_partition(folder.name)
    )
    found = (gaps(series, present, chosen) for series in incomplete)
    return {first: [folder / name for name in absent] for first, absent in found}


def _record_files(folder: Location, names: Iterable[str]) -> tuple[list[Location], list[Flaw]]:
    files = [folder / name for name in names if not is_picture(name)]
    kinds = list(zip(files, kinds_of(files), strict=True))
    flaws = [leftover(file) for file, kind in kinds if kind is Kind.LEFTOVER]
    return [file for file, kind in kinds if kind is Kind.RECORDS], flaws


def _by_names(folder: Location, names: Iterable[str], partition: bool = False) -> Contents:
    files, flaws = _record_files(folder, names)
    splits = splits_of_files(file.name for file in files)
    absent = gaps_by_file(folder, splits, splits, partition)
    catalogs = (
        Catalog([Shard(file)], flaws=list(map(missing, absent.get(file.name, ()))))
        for file in files
    )
    parts = [Part(split, each) for split, each in zip(splits.values(), catalogs, strict=True)]
    return Contents(parts, flaws)


def _as_declared(folder: Location, names: Collection[str], declared: Declaration) -> Contents:
    expected = {name for counts in declared.splits.values() for name in counts}
    present = set(names)
    for inner in {name.rpartition("/")[0] for name in expected} - {""}:
        present |= {f"{inner}/{name}" for name in (folder / inner).file_names()}
    if present.isdisjoint(expected):
        if declared.file_format != "tfrecord":
            raise DatasetError(
                f"{folder} holds {declared.file_format} files, not TFRecords; build it again with "
                "TensorFlow Datasets and file_format='tfrecord'"
            )
        if (renamed := _by_names(folder, names)).parts:
            problem = (
                "lists none of the record files beside it, so what it declares is not used; give "
                "them their names back, or remove it"
            )
            renamed.flaws.append(Flaw(str(folder / INFO_FILE), problem, fatal=False))
            return renamed
    parts = []
    for split, counts in declared.splits.items():
        catalog = Catalog([])
        for name, count in counts.items():
            if name in present:
                shard = Shard(folder / name, declared_records=count, schema=declared.schema)
                catalog.shards.append(shard)
            else:
                catalog.flaws.append(missing(folder / name))
        parts.append(Part(split, catalog, Origin.TFDS))
    # TFDS may keep the same records in a second format.
    others = (name for name in names if name not in expected and ".array_record" not in name)
    undeclared, flaws = _record_files(folder, others)
    problem = "is not in dataset_info.json, so it is left out; read it by its name, or move it"
    return Contents(parts, flaws + [Flaw(str(file), problem, fatal=False) for file in undeclared])


def contents_of(
    folder: Location,
    split_named: bool,
    depth: int = 0,
    ancestors: tuple[object, ...] = (),
    in_job: bool = False,
) -> Contents:
    """It has no parts if the folder holds no record file.

    `in_job` says that a folder above has Hadoop's _SUCCESS, which makes all below it one output.
    """
    if listed := listed_splits(folder, split_named):
        parts = [Part(name, catalog, Origin.MANIFEST) for name, catalog in listed.items()]
        return Contents(parts, [] if split_named else _splits_without_manifest(folder))
    if (identity := folder.identity()) in ancestors:
        return Contents()
    names, subfolders = folder.names()
    if ancestors:
        names = [name for name in names if not name.startswith(EVENT_FILE)]
    declared = declaration_of(folder) if INFO_FILE in names else Declaration()
    own = (
        _as_declared(folder, names, declared)
        if declared.splits
        else _by_names(folder, names, in_job)
    )
    own.flaws += declared.flaws
    if declared.splits:
        return own
    work = [folder / name for name in subfolders if is_work_folder(name)]
    own.flaws += [leftover(each) for each in work if any(each.names())]
    subfolders = [n for n in subfolders if n not in _IGNORED_FOLDERS and not is_work_folder(n)]
    splits, found = splits_of_folders(subfolders), {}
    one_job, above = in_job or "_SUCCESS" in names, (*ancestors, identity)
    for name in subfolders:
        if is_partition(name) or (one_job and not own.parts):
            found[name] = contents_of(folder / name, split_named, depth, above, one_job)
        elif depth < _DEEPEST and (splits[name] or not own.parts):
            found[name] = contents_of(folder / name, split_named, depth + 1, above)
    own.flaws += passed_over(folder / name for name in subfolders if name not in found)
    return with_subfolders(own, found, one_job)
