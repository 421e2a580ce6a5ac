"""Finds the record files and the splits of a folder, whoever wrote it, and of its subfolders."""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress

from .._dataset.split import META_FOLDER
from .._errors import DatasetError
from .._file_names import is_partition
from .._messages import arg
from .._series import gaps, series_among
from .._split_names import splits_of_files, splits_of_folders
from .._storage.location import Location
from .._system import fsdecode
from .contents import Catalog, Contents, Origin, Part, Problem, Shard, leftover, missing
from .listed import listed_splits
from .record_files import EVENT_FILE, has_a_shard, record_files_in
from .subfolders import with_subfolders
from .tfds import INFO_FILE, Declaration, declaration_of

# Where Hadoop, Spark, Beam and TFDS keep the files of a job until it has succeeded.
_WORK_FOLDER = re.compile(r"_temporary|beam-temp-.*|incomplete\..*|.*\.incomplete\w+")
_IGNORED_FOLDERS = (META_FOLDER, "__MACOSX", "__pycache__", "lost+found")
_DEEPEST = 3  # levels of plain subfolders, which is enough for dataset/config/version
# The limits of a look into folders that are not read, which may hold millions of pictures.
_DEEPER_FOLDERS, _NAMES_IN_A_FOLDER = 32, 1000


def is_work_folder(name: str) -> bool:
    return _WORK_FOLDER.fullmatch(name) is not None


def left_in(work_folder: Location) -> list[Problem]:
    """Hadoop moves a job's files out one by one, and only _SUCCESS says that all have come."""
    if not any(work_folder.names()):
        return []
    if work_folder.name != "_temporary" or (work_folder.parent / "_SUCCESS").exists():
        return [leftover(work_folder)]
    reason = "belongs to an unfinished job, so files may be missing; finish the job, or remove it"
    return [Problem(str(work_folder), reason)]


def _unread_records(folders: Iterable[Location]) -> list[Problem]:
    """Looks into these folders and the nearest below them. A dataset of ours stands by itself."""
    waiting, seen, deeper = deque(folders), set[object](), _DEEPER_FOLDERS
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
            if META_FOLDER in subfolders:
                continue
            if has_a_shard(folder, files):
                reason = "holds record files too; move it, or choose the files by a glob"
                return [Problem(str(folder), reason)]
            below = [name for name in subfolders if name not in _IGNORED_FOLDERS][:deeper]
            waiting += (folder / name for name in below)
            deeper -= len(below)
    return []


def _by_names(folder: Location, names: Iterable[str], in_job: bool = False) -> Contents:
    contents = Contents()
    files = record_files_in(folder, names, contents.problems)
    splits = splits_of_files(file.name for file in files)
    catalogs = {file.name: Catalog([Shard(file)]) for file in files}
    # A task writes a file only into the partitions that it has rows for.
    for series in series_among(splits, splits, in_job or is_partition(folder.name)):
        first, absent = gaps(series, splits, splits)
        catalogs[first].problems += [missing(folder / name) for name in absent]
    contents.parts = [Part(splits[n], each, Origin.FILE_NAME, n) for n, each in catalogs.items()]
    return contents


def _as_declared(
    folder: Location, names: Collection[str], declared: Declaration, split_named: bool
) -> Contents:
    expected = {name for counts in declared.splits.values() for name in counts}
    present, contents = set(names), Contents()
    for inner in {name.rpartition("/")[0] for name in expected} - {""}:
        present |= {f"{inner}/{name}" for name in (folder / inner).file_names()}
    if present.isdisjoint(expected):
        if declared.file_format != "tfrecord":
            raise DatasetError(
                f"{folder} holds {declared.file_format} files, not TFRecords; build it again with "
                "TensorFlow Datasets and file_format='tfrecord'"
            )
        if (renamed := _by_names(folder, names)).parts:
            reason = "lists none of the record files beside it; restore their names, or remove it"
            return Contents(renamed.parts, [Problem(str(folder / INFO_FILE), reason)])
    for split, counts in declared.splits.items():
        shards = [declared.shard(folder / name, split, name) for name in counts if name in present]
        absent = [missing(folder / name) for name in counts if name not in present]
        contents.parts.append(Part(split, Catalog(shards, None, absent), Origin.TFDS))
    # TFDS may keep the same records in a second format.
    others = (name for name in names if name not in expected and ".array_record" not in name)
    for file in () if split_named else record_files_in(folder, others, contents.problems):
        reason = f"is not in {INFO_FILE}; move it, or pass {arg('split')} to read what is"
        contents.problems.append(Problem(str(file), reason))
    return contents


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
        return Contents(parts)
    if (identity := folder.identity()) in ancestors:
        return Contents()
    names, subfolders = folder.names()
    if ancestors:
        names = [name for name in names if not name.startswith(EVENT_FILE)]
    declared = declaration_of(folder) if INFO_FILE in names else Declaration()
    own = (
        _as_declared(folder, names, declared, split_named)
        if declared.splits
        else _by_names(folder, names, in_job)
    )
    own.problems += declared.problems
    if declared.splits:
        return own
    work = [folder / name for name in subfolders if is_work_folder(name)]
    own.problems += [problem for each in work for problem in left_in(each)]
    subfolders = [n for n in subfolders if n not in _IGNORED_FOLDERS and not is_work_folder(n)]
    splits, found = splits_of_folders(subfolders), {}
    one_job, above = in_job or "_SUCCESS" in names, (*ancestors, identity)
    for name in subfolders:
        if is_partition(name) or (one_job and not own.parts):
            found[name] = contents_of(folder / name, split_named, depth, above, one_job)
        elif depth < _DEEPEST and (splits[name] or not own.parts):
            found[name] = contents_of(folder / name, split_named, depth + 1, above)
    unread = (folder / name for name in subfolders if name not in found)
    if own.parts and (depth or ancestors):  # they matter only if this subfolder's split is read
        own.parts[0].catalog.problems += _unread_records(unread)
    elif not split_named:
        own.problems += _unread_records(unread)
    return with_subfolders(own, found, one_job)
