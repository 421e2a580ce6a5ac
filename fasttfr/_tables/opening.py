"""open_table: from what the user passes to the reader of its format."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from .._errors import DatasetError
from .._records.data_frames import is_pandas
from .._storage.location import Location, StorageOptions, is_path, locate
from .delimited import CsvReader
from .files import JSON, PARQUET, check_are_one_split, table_files
from .frames import ArrowReader, PandasReader, is_frame
from .json_rows import JsonReader
from .parquet import ParquetReader
from .table import TableReader


def _is_path(source: Any) -> bool:
    return is_path(source) or isinstance(source, Location)


def open_table(
    source: Any,
    names: Collection[str] = (),
    *,
    is_id: Callable[[str], bool] | None = None,
    may_mix: bool = False,
    storage_options: StorageOptions = None,
) -> TableReader:
    """Takes a frame, or a file, a folder, a glob or a list of them.

    `names` are columns that the call uses, which tell a header from a title. `is_id` says whether
    a cell names an image, which no header does. `may_mix` allows the files of several splits.
    """
    if is_frame(source):
        return PandasReader(source) if is_pandas(source) else ArrowReader(source)
    paths = [source] if _is_path(source) else source
    if not isinstance(paths, list | tuple) or not all(map(_is_path, paths)):
        hint = "; call its collect() first" if hasattr(source, "collect") else ""
        raise TypeError(
            "source must be a path, a glob, a list of them, a DataFrame, a dict of columns or an "
            f"Arrow stream, got {type(source).__name__}{hint}"
        )
    if not paths:
        raise FileNotFoundError("the list of files to read is empty")
    locations = (
        path if isinstance(path, Location) else locate(path, storage_options) for path in paths
    )
    files = [file for location in locations for file in table_files(location, may_mix)]
    # A list of Locations comes from a caller that has divided its files by split already.
    if len(paths) > 1 and not may_mix and any(map(is_path, paths)):
        check_are_one_split(files)
    formats = {file.format: file for file in reversed(files)}
    if len(formats) > 1:
        (this, one), (that, other), *_ = formats.items()
        raise DatasetError(f"{one} is {this} and {other} is {that}; choose one kind by a glob")
    if PARQUET in formats:
        return ParquetReader(files)
    return JsonReader(files) if JSON in formats else CsvReader(files, names, is_id)
