"""Finds the files of a table, and opens them."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np

from .._errors import DatasetError, StorageError
from .._file_names import (
    NULL_PARTITION,
    PARTITION_INTEGER,
    archive_stem,
    is_partition,
    without_codec,
)
from .._messages import listed, warn
from .._options import require_pyarrow
from .._records.scan import compression_in
from .._split_names import check_one_split
from .._storage.decompression import CODECS, decompressing
from .._storage.files import Files, common_folder
from .._storage.find import FoundFiles, SourceKind, check_no_part_is_missing, find_files
from .._storage.local import LocalPath
from .._storage.location import Location
from .._system import fsdecode, fsencode
from .._text import open_text

PARQUET, JSON, DELIMITED = "Parquet", "JSON", "CSV"
HIDDEN = "._"  # Spark and Hadoop keep their own files under names that begin with either.

_ZSTD = "zst"
_FORMATS = {
    **dict.fromkeys(("parquet", "pq"), PARQUET),
    **dict.fromkeys(("jsonl", "ndjson", "json"), JSON),
    **dict.fromkeys(("csv", "tsv"), DELIMITED),
}
_TABLE_LOGS = ("_delta_log", ".hoodie")


@dataclass(eq=False)
class TableFile:
    """One file of a table. `partitions` are the cells that folders like year=2024 give its rows."""

    location: Location
    partitions: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.location)

    @property
    def _codec(self) -> str:
        last = self.location.name.lower().rpartition(".")[2]
        return last if last in CODECS or last == _ZSTD else ""

    @property
    def ending(self) -> str:
        """The name's last ending before that of any codec, in lower case and without its dot."""
        endings = self.location.name.lower().split(".")[1:]
        if self._codec:
            endings = endings[:-1]
        return endings[-1] if endings else ""

    def _decompressed(self, raw: Any) -> Any:
        if self._codec == _ZSTD:
            return require_pyarrow("tables under zstd").input_stream(raw, "zstd")
        return decompressing(raw, self._codec) if self._codec else raw

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self.location.open_repeatedly() as raw:
            try:
                yield self._decompressed(raw)
            except (OSError, EOFError) as error:
                if getattr(error, "errno", None) or isinstance(error, StorageError):
                    raise
                raise OSError(
                    f"{self} cannot be read ({error}); check it, or copy it again"
                ) from None

    @cached_property
    def head(self) -> bytes:
        """The first four bytes, after any decompression."""
        may_be_parquet = not (self.ending or self._codec)  # which is not worth downloading whole
        if may_be_parquet and not isinstance(self.location, LocalPath):
            return self.location.head(4)
        with self._opened() as stream:
            return bytes(stream.read(4))

    @property
    def format(self) -> str:
        named = _FORMATS.get(self.ending, DELIMITED)
        return PARQUET if named == PARQUET or self.head == b"PAR1" else named

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        head = self.head
        with self._opened() as stream, open_text(stream, head) as text:
            yield text


def partition_columns(files: Sequence[TableFile]) -> dict[str, list[Any]]:
    """Gives each key's value for each file: integers if all are, and otherwise text."""
    columns: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for file in files for key in file.partitions):
        texts = [file.partitions.get(key, "") for file in files]
        is_whole = all(PARTITION_INTEGER.fullmatch(text) for text in texts if text)
        columns[key] = [(int(text) if is_whole else text) if text else None for text in texts]
    return columns


def _check_no_log(match: FoundFiles) -> None:
    """Refuses a Delta or Hudi table, where only the log tells old files from current ones."""
    for parent, slash, name in (folder.rpartition("/") for folder in match.hidden_folders):
        start, root = fsencode(parent + slash), match.files.root
        if name in _TABLE_LOGS and any(file.startswith(start) for file in match.files.names):
            raise DatasetError(
                f"{root / parent if parent else root} is a Delta or Hudi table, whose files "
                "include old versions; open it with its own library, and pass the result"
            )


def _partitions(name: str) -> dict[str, str]:
    pairs = (step.partition("=") for step in name.split("/")[:-1] if is_partition(step))
    return {unquote(key): "" if text == NULL_PARTITION else unquote(text) for key, _, text in pairs}


def parts_of(match: FoundFiles, may_mix: bool) -> list[TableFile]:
    """Checks that the files make one whole table. `may_mix` allows those of several splits."""
    files, names = match.files, list(map(fsdecode, match.files.names))
    if not may_mix:
        check_one_split(files.root, names)
    if match.form is SourceKind.NAMED:
        return [TableFile(files.location(index)) for index in range(len(files))]
    _check_no_log(match)
    check_no_part_is_missing(files)
    return [TableFile(files.location(n), _partitions(name)) for n, name in enumerate(names)]


def _is_table(file: TableFile) -> bool:
    """Goes by the ending, or by the first bytes if there is none, as from Hive and Trino."""
    if file.ending in _FORMATS or not file.ending:
        return bool(file.ending) or file.format == PARQUET
    name = file.location.name
    inner = fsdecode(archive_stem(fsencode(name)) or b"") or without_codec(name)
    if "." in inner and inner.lower().rpartition(".")[2] in _FORMATS:
        raise DatasetError(
            f"{file} is a table packed with something other than gzip, bzip2, xz or zstd; unpack "
            "it, or choose the other files by a glob"
        )
    return False


def _only_tables(files: Files) -> Files:
    chosen = np.array([_is_table(TableFile(files.location(n))) for n in range(len(files))], bool)
    if chosen.any() and (others := list(map(files.place, np.flatnonzero(~chosen).tolist()))):
        warn(
            f"files that are not named like tables are left out: {listed(others, 3)}; to choose "
            "the files yourself, pass a glob"
        )
    return files.where(chosen)


def table_files(location: Location, may_mix: bool) -> list[TableFile]:
    """The files of the table that a file, a folder or a glob stands for."""
    match = find_files(location, hidden=HIDDEN)
    if match.form is SourceKind.FOLDER:
        match = match._replace(files=_only_tables(match.files))
    elif match.form is SourceKind.NAMED and isinstance(location, LocalPath):
        compression_in(location)  # This refuses a pipe, which can be read only once.
    if not len(match.files):
        raise FileNotFoundError(f"{location.absolute} has no CSV, TSV, JSON Lines or Parquet file")
    return parts_of(match, may_mix)


def check_are_one_split(files: Sequence[TableFile]) -> None:
    """Refuses files that are named like several splits, below the folder that they share."""
    paths = [file.location.absolute for file in files]
    folder = common_folder(paths)
    check_one_split(folder.rstrip("/") or folder, [path[len(folder) :] for path in paths])
