"""Finds the files of a table, and opens them."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from ..._catalog.split_names import check_one_split
from ..._catalog.subfolders import is_partition
from ..._errors import DatasetError
from ..._options import listed, warn
from ..._records.scan import compression_in
from ..._storage.local import LocalPath
from ..._storage.location import Location, PathLike, StorageOptions, locate
from ..._storage.search import has_magic, search, split_pattern
from ..._system import fsdecode

PARQUET, JSON_LINES, DELIMITED = "Parquet", "JSON Lines", "CSV"

_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_FORMATS = {
    **dict.fromkeys(("parquet", "pq"), PARQUET),
    **dict.fromkeys(("jsonl", "ndjson", "json"), JSON_LINES),
    **dict.fromkeys(("csv", "tsv"), DELIMITED),
}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = ("_delta_log", ".hoodie")


class TableFile(NamedTuple):
    """`partitions` are the values that folders such as year=2024 give all of its rows."""

    location: Location
    partitions: dict[str, str]

    def __str__(self) -> str:
        return str(self.location)

    @property
    def _codec(self) -> str | None:
        return _CODECS.get(self.location.name.lower().rpartition(".")[2])

    @property
    def ending(self) -> str:
        return ["", "", *self.location.name.lower().split(".")[1:]][-2 if self._codec else -1]

    def open(self) -> Any:
        file = self.location
        raw = pa.OSFile(file.native) if isinstance(file, LocalPath) else file.open()
        return pa.input_stream(raw, self._codec)

    def head(self, size: int) -> bytes:
        try:
            with self.open() as stream:
                return bytes(stream.read(size))
        except OSError as error:
            raise self.explained(error) from None

    def explained(self, error: OSError) -> OSError:
        """Arrow's errors about a cut or damaged stream name no file."""
        if error.errno:
            return error
        return OSError(f"{self} cannot be read ({error}); check it, or copy it again")

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open(), json.detect_encoding(self.head(4)), newline="")


def _below(root: Location, parts: list[str]) -> list[TableFile]:
    """Spark and Hadoop begin the names of their own files and folders with `_`."""
    found = []
    for name in map(fsdecode, search(root, parts).names):
        steps = name.split("/")
        if not any(step.startswith("_") and not is_partition(step) for step in steps):
            pairs = (step.partition("=") for step in steps[:-1] if is_partition(step))
            values = {unquote(k): unquote(v) * (v != _NULL_PARTITION) for k, _, v in pairs}
            found.append(TableFile(root / name, values))
    return found


def _is_table(file: TableFile) -> bool:
    """Hive and Trino give Parquet files no ending."""
    return file.ending in _FORMATS or (not file.ending and _format_of(file) == PARQUET)


def _named_by(location: Location, may_mix: bool) -> list[TableFile]:
    if location.is_folder():
        if any((location / name).exists() for name in _TABLE_LOGS):
            raise DatasetError(
                f"{location} is a Delta or Hudi table, whose files include old versions; open it "
                "with its own library, and pass the result"
            )
        found, others = list[TableFile](), list[str]()
        for file in _below(location, ["**", "*"]):
            if _is_table(file):
                found.append(file)
            else:
                others.append(str(file))
        if found and others:
            warn(
                f"files that are not named like tables are left out: {listed(others, 3)}; to "
                "choose the files yourself, pass a glob"
            )
    elif location.exists() or not has_magic(location):
        compression_in(location)  # which refuses a pipe, and a file that is not there
        return [TableFile(location, {})]
    else:
        found = _below(*split_pattern(location))
    if not found:
        raise FileNotFoundError(f"{location.absolute} has no CSV, TSV, JSON Lines or Parquet file")
    if not may_mix:
        root = location if location.is_folder() else split_pattern(location)[0]
        paths = (file.location.absolute.removeprefix(root.absolute) for file in found)
        check_one_split(root, (path.lstrip("/") for path in paths))
    return found


def _format_of(file: TableFile) -> str:
    if file.location.head(4) == b"PAR1":
        return PARQUET
    return _FORMATS.get(file.ending, DELIMITED)


def table_files(
    paths: Iterable[PathLike], storage_options: StorageOptions, may_mix: bool
) -> tuple[str, list[TableFile]]:
    """Their one format, and the files in order. `may_mix` allows those of several splits."""
    files = [file for path in paths for file in _named_by(locate(path, storage_options), may_mix)]
    if not files:
        raise FileNotFoundError("the list of files to read is empty")
    formats = {_format_of(file): file for file in reversed(files)}
    if len(formats) > 1:
        (this, one), (that, other), *_ = formats.items()
        raise DatasetError(f"{one} is {this} and {other} is {that}; choose one kind by a glob")
    return formats.popitem()[0], files
