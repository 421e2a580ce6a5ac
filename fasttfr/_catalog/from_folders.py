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
from .from_manifests import listed_splits
from .record_files import EVENT_FILE, has_a_shard, record_files_in
from .shards import Catalog, Origin, Problem, Shard, SourceShards, SplitPiece, leftover, missing
from .subfolders import with_subfolders
from .tfds import INFO_FILE, TfdsInfo, tfds_info_of

# Where Hadoop, Spark, Beam and TFDS keep the files of a job until it has succeeded.
_WORK_FOLDER = re.compile(r"_temporary|beam-temp-.*|incomplete\..*|.*\.incomplete\w+")
_IGNORED_FOLDERS = (META_FOLDER, "__MACOSX", "__pycache__", "lost+found")
_DEEPEST = 3  # levels of plain subfolders, which is enough for dataset/config/version
# The limits of a look into folders that are not read, which may hold millions of pictures.
_DEEPER_FOLDERS, _NAMES_IN_A_FOLDER = 32, 1000


def is_work_folder(name: str) -> bool:
    return _WORK_FOLDER.fullmatch(name) is not None


def left_in(work_folder: Location) -> list[Problem]:
    """Returns the problem that another tool's work folder stands for, unless it is empty.

    Hadoop moves a job's files out of it one by one, and only _SUCCESS says that all have come.
    """
    if not any(work_folder.names()):
        return []
    if work_folder.name != "_temporary" or (work_folder.parent / "_SUCCESS").exists():
        return [leftover(work_folder)]
    reason = "belongs to an unfinished job, so files may be missing; finish the job, or remove it"
    return [Problem(str(work_folder), reason)]


def _unread_records(folders: Iterable[Location]) -> list[Problem]:
    """Returns a problem if these folders, or the nearest below them, hold record files.

    A dataset with manifests of its own is no part of the source, and is passed over.
    """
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


def _by_names(folder: Location, names: Iterable[str], in_job: bool = False) -> SourceShards:
    """Finds a folder's shards, splits and gaps from the names of its files."""
    contents = SourceShards()
    files = record_files_in(folder, names, contents.problems)
    splits = splits_of_files(file.name for file in files)
    catalogs = {file.name: Catalog([Shard(file)]) for file in files}
    # A task writes a file only into the partitions that it has rows for.
    for series in series_among(splits, splits, in_job or is_partition(folder.name)):
        first, absent = gaps(series, splits, splits)
        catalogs[first].problems += [missing(folder / name) for name in absent]
    contents.parts = [
        SplitPiece(splits[n], each, Origin.FILE_NAME, n) for n, each in catalogs.items()
    ]
    return contents


def _as_declared(
    folder: Location, names: Collection[str], declared: TfdsInfo, split_named: bool
) -> SourceShards:
    """Finds a folder's shards and splits from the metadata of TFDS."""
    expected = {name for counts in declared.splits.values() for name in counts}
    present, contents = set(names), SourceShards()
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
            return SourceShards(renamed.parts, [Problem(str(folder / INFO_FILE), reason)])
    for split, counts in declared.splits.items():
        shards = [declared.shard(folder / name, split, name) for name in counts if name in present]
        absent = [missing(folder / name) for name in counts if name not in present]
        contents.parts.append(SplitPiece(split, Catalog(shards, None, absent), Origin.TFDS))
    if split_named:
        return contents
    # TFDS may keep the same records in a second format.
    others = (name for name in names if name not in expected and ".array_record" not in name)
    for file in record_files_in(folder, others, contents.problems):
        reason = f"is not in {INFO_FILE}; move it, or pass {arg('split')} to read what is"
        contents.problems.append(Problem(str(file), reason))
    return contents


def contents_of(
    folder: Location,
    split_named: bool,
    depth: int = 0,
    ancestors: tuple[object, ...] = (),
    in_job: bool = False,
) -> SourceShards:
    """Returns all the shards in a folder and its subfolders. There may be none.

    `split_named` says that the user has chosen splits, so that stray files do not matter. `in_job`
    says that a folder above has Hadoop's _SUCCESS, which makes all below it one output.
    """
    if listed := listed_splits(folder, split_named):
        parts = [SplitPiece(name, catalog, Origin.MANIFEST) for name, catalog in listed.items()]
        return SourceShards(parts)
    if (identity := folder.identity()) in ancestors:
        return SourceShards()
    names, subfolders = folder.names()
    if ancestors:
        names = [name for name in names if not name.startswith(EVENT_FILE)]
    declared = tfds_info_of(folder) if INFO_FILE in names else TfdsInfo()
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
    if own.parts and (depth or ancestors):
        # Unread records in a subfolder matter only to those who read that subfolder's split.
        own.parts[0].catalog.problems += _unread_records(unread)
    elif not split_named:
        own.problems += _unread_records(unread)
    return with_subfolders(own, found, one_job)
