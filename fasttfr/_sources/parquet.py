"""Takes Parquet files as rows that have a picture each."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from .._errors import DatasetError
from .._file_names import PARQUET_ENDINGS
from .._options import require_pyarrow
from .._storage.find import FoundFiles, SourceKind
from .._storage.location import Location
from .._system import fsdecode
from .._tables.files import HIDDEN, parts_of
from .._tables.parquet import ParquetReader, opened_parquet
from .options import SourceImages, SourceOptions
from .row_groups import read_pictures
from .rows import (
    Origins,
    RowColumns,
    arrow_columns,
    holds_bytes,
    images_of_rows,
    read_columns,
)


def _common_columns(
    files: list[Location], schemas: list[Any], options: SourceOptions
) -> RowColumns:
    of_files = [
        arrow_columns(str(file), each, options) for file, each in zip(files, schemas, strict=True)
    ]
    for file, used in zip(files, of_files, strict=True):
        if used != of_files[0]:
            raise DatasetError(
                f"{file} has other columns or class names than {files[0]}; convert each with its "
                "own call"
            )
    return of_files[0]


def may_hold_pictures(file: Location) -> bool:
    """Whether it has a column of bytes. True also if it cannot be read, or pyarrow is missing."""
    try:
        require_pyarrow("Parquet files")
        with opened_parquet(file) as opened:
            return any(holds_bytes(field.type) for field in opened.schema_arrow)
    except (ImportError, DatasetError):
        return True


def _as_table(
    source: Location | list[str], match: FoundFiles, options: SourceOptions
) -> FoundFiles:
    """Searches a folder or a glob again by the rule for tables, which hides names with a _ too."""
    if match.form is SourceKind.NAMED:
        return match
    try:
        again = options.find(source, PARQUET_ENDINGS, hidden=HIDDEN)
    except FileNotFoundError:
        again = FoundFiles(match.form, match.files.take(np.arange(0)))
    if not len(files := again.files.ending_with(PARQUET_ENDINGS)):
        raise FileNotFoundError(
            f"{files.root} has Parquet files only under names that begin with _, such as "
            f"{fsdecode(match.files.names[0])!r}; if they are data, pass a list of them"
        )
    return again._replace(files=files)


def parquet_rows(
    source: Location | list[str], match: FoundFiles, options: SourceOptions
) -> SourceImages:
    """A row without a path is named by its number, after its file's stem if there are several."""
    match = _as_table(source, match, options)
    reader = ParquetReader(parts_of(match, options.names_split), options.workers)
    files, footers = [each.location for each in reader.files], [f.footer for f in reader.files]
    used = _common_columns(files, [each.schema for each in reader.files], options)
    pictures = read_pictures(reader.files, used, options)
    starts = [0, *accumulate(each.num_rows for each in footers)][:-1]
    stems = [fsdecode(name).rpartition(".")[0] + "/" for name in match.files.names]
    origins = Origins(list(map(str, files)), starts, "row", stems if len(files) > 1 else [""])
    columns = read_columns(reader, used.others, len(pictures[0].paths))
    return images_of_rows(pictures, columns, used, origins, options)
