"""From what the user passes to a stream of typed batches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..._native.arrow_import import offers_arrow
from ..._storage.location import StorageOptions, is_path
from ..frames import is_pandas
from .arrow_table import frame_table, parquet_table
from .csv_table import csv_table
from .files import DELIMITED, JSON_LINES, PARQUET, TableFile, table_files
from .json_lines import json_table
from .rows import Request, Rows, TableStream
from .text_columns import text_column

_READERS = {PARQUET: parquet_table, JSON_LINES: json_table, DELIMITED: csv_table}


def _with_partitions(kind: str, files: list[TableFile], request: Request) -> TableStream:
    """A folder such as year=2024 gives a column, unless the files have one of that name."""
    keys = list(dict.fromkeys(key for file in files for key in file.partitions))
    inner = request.columns and [name for name in request.columns if name not in keys]
    table = _READERS[kind](files, request._replace(columns=inner or None))
    fields = {field.name: field for field in table.schema}
    values: dict[str, Any] = {}
    for key in keys:
        if key not in fields and key in (request.columns or keys):
            cells = pa.array([file.partitions.get(key, "") for file in files])
            column = text_column(key, request.specs.get(key))
            column.look(cells, ",", lambda row: str(files[row]))
            values[key] = column.read(cells, ",", lambda row: str(files[row]))
            fields[key] = pa.field(key, column.type)
    names, numbers = request.columns or list(fields), {id(f): n for n, f in enumerate(files)}

    def batches() -> Iterator[Rows]:
        for rows in table.batches:
            columns = dict(rows.columns)
            for key, each in values.items():
                value = each[numbers[id(rows.file)]]
                is_listed = isinstance(each, list)
                columns[key] = [value] * rows.size if is_listed else pa.repeat(value, rows.size)
            yield rows._replace(columns={name: columns[name] for name in names})

    return TableStream(pa.schema([fields[n] for n in names], table.schema.metadata), batches())


def open_table(source: Any, request: Request, storage_options: StorageOptions) -> TableStream:
    if is_pandas(source) or offers_arrow(source) or isinstance(source, Mapping):
        return frame_table(source, request)
    paths = [source] if is_path(source) else source
    if not isinstance(paths, list | tuple) or not all(map(is_path, paths)):
        hint = "; call its collect() first" if hasattr(source, "collect") else ""
        raise TypeError(
            "source must be a path, a glob, a list of them, a DataFrame, a dict of columns or an "
            f"Arrow stream, got {type(source).__name__}{hint}"
        )
    return _with_partitions(*table_files(paths, storage_options, request.names_split), request)
