"""Finds the files of a table, and opens them."""

from __future__ import annotations

import bz2
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from .._catalog.series import gaps, series_among
from .._catalog.split_names import check_one_split
from .._catalog.subfolders import is_partition
from .._errors import DatasetError, StorageError
from .._options import listed, require_pyarrow, warn
from .._records.scan import compression_in
from .._storage.local import LocalPath
from .._storage.location import Location
from .._storage.search import has_magic, search, split_pattern
from .._system import fsdecode
from .._text import open_text
from .numerals import INTEGER

PARQUET, JSON, DELIMITED = "Parquet", "JSON", "CSV"

_CODECS: dict[str, Any] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "zst": lambda raw: require_pyarrow("tables under zstd").input_stream(raw, "zstd"),
}
_FORMATS = {
    **dict.fromkeys(("parquet", "pq"), PARQUET),
    **dict.fromkeys(("jsonl", "ndjson", "json"), JSON),
    **dict.fromkeys(("csv", "tsv"), DELIMITED),
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = ("_delta_log", ".hoodie")


@dataclass(eq=False)
class TableFile:
    """`partitions` are the cells that folders such as year=2024 give all of its rows."""

    location: Location
    partitions: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.location)

    @property
    def _codec(self) -> Any:
        return _CODECS.get(self.location.name.lower().rpartition(".")[2])

    @property
    def ending(self) -> str:
        return ["", "", *self.location.name.lower().split(".")[1:]][-2 if self._codec else -1]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self.location.open() as raw:
            try:
                yield self._codec(raw) if self._codec else raw
            except (OSError, EOFError, zlib.error) as error:
                if getattr(error, "errno", None) or isinstance(error, StorageError):
                    raise
                raise OSError(
                    f"{self} cannot be read ({error}); check it, or copy it again"
                ) from None

    @cached_property
    def head(self) -> bytes:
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
        is_whole = all(INTEGER.fullmatch(text) and len(text) < 19 for text in texts if text)
        columns[key] = [(int(text) if is_whole else text) if text else None for text in texts]
    return columns


def data_files(root: Location, names: Iterable[str]) -> dict[str, TableFile]:
    """Leaves out what Spark and Hadoop keep for themselves, under names that begin with `_`."""
    found = {}
    for name in names:
        steps = name.split("/")
        if not any(step.startswith("_") and not is_partition(step) for step in steps):
            pairs = (step.partition("=") for step in steps[:-1] if is_partition(step))
            values = {unquote(k): unquote(v) * (v != _NULL_PARTITION) for k, _, v in pairs}
            found[name] = TableFile(root / name, values)
    return found


def check_no_part_is_missing(root: Location, names: Iterable[str], counted: bool = False) -> None:
    """Takes what a folder or glob has found. Names with `-of-N` declare their siblings, and if
    they are `counted`, so do the numbers on either side of a gap."""
    by_folder: dict[str, set[str]] = {}
    for path in names:
        parent, _, name = path.rpartition("/")
        by_folder.setdefault(parent, set()).add(name)
    for parent, chosen in by_folder.items():
        folder = root / parent if parent else root
        for series in series_among(chosen, chosen, with_total_only=not counted):
            first, missing = gaps(series, set(map(fsdecode, folder.list()[0])), chosen)
            if missing:
                raise DatasetError(
                    f"{folder / first} is one of a series that lacks {listed(missing, 3)}; fetch "
                    "what is missing, or to convert only what is there, pass a list of the files"
                )


def _in_folder(folder: Location) -> dict[str, TableFile]:
    if any((folder / name).exists() for name in _TABLE_LOGS):
        raise DatasetError(
            f"{folder} is a Delta or Hudi table, whose files include old versions; open it with "
            "its own library, and pass the result"
        )
    files = data_files(folder, map(fsdecode, search(folder, ["**", "*"]).names))
    # Hive and Trino give Parquet files no ending.
    found = {
        name: file
        for name, file in files.items()
        if file.ending in _FORMATS or (not file.ending and file.format == PARQUET)
    }
    if found and (others := [str(file) for name, file in files.items() if name not in found]):
        warn(
            f"files that are not named like tables are left out: {listed(others, 3)}; to choose "
            "the files yourself, pass a glob"
        )
    return found


def table_files(location: Location, may_mix: bool) -> list[TableFile]:
    """Takes a file, a folder or a glob. `may_mix` allows the files of several splits."""
    if location.is_folder():
        root, found = location, _in_folder(location)
    elif location.exists() or not has_magic(location):
        if isinstance(location, LocalPath):
            compression_in(location)  # This refuses a pipe, which can be read only once.
        return [TableFile(location)]
    else:
        root, parts = split_pattern(location)
        found = data_files(root, map(fsdecode, search(root, parts).names))
    if not found:
        raise FileNotFoundError(f"{location.absolute} has no CSV, TSV, JSON Lines or Parquet file")
    check_one_split(root, () if may_mix else found)
    check_no_part_is_missing(root, found)
    return list(found.values())
