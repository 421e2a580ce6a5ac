"""Saves Examples as a Parquet, CSV or JSON Lines file, a batch at a time."""

from __future__ import annotations

import base64
import datetime
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .._catalog.find import Source, SplitChoice, find_one
from .._dataset.progress import showing
from .._messages import arg, counted, safe_text, warn
from .._records.arrow_reading import ArrowReading
from .._records.nested import is_list, is_text, item_type, leaves, storage_of
from .._records.scan import scanning
from .._records.times import arrow_microseconds, is_time
from .._storage.location import PendingFile, locate
from .read_table import column_names

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


class _Sink(io.RawIOBase):
    def __init__(self, file: PendingFile) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._file.write(data)
        return memoryview(data).nbytes


def _as_json(value: Any, wide: bool) -> Any:
    """Unless floats are `wide`, they get the fewest digits that give their float32."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value)  # JSON has no NaN
        return value if wide else float(str(np.float32(value)))
    if isinstance(value, list | tuple):
        return [_as_json(item, wide) for item in value]
    if isinstance(value, dict):
        return {key: _as_json(item, wide) for key, item in value.items()}
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, datetime.timedelta):
        return value // datetime.timedelta(microseconds=1)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)


def _python_value(scalar: Any) -> Any:
    """As `as_py`, but a time that Python cannot hold becomes what JSON gets for it."""
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        kind = scalar.type
    if pa.types.is_struct(kind):
        return {key: _python_value(item) for key, item in scalar.items()}
    if is_list(kind):
        return list(map(_python_value, scalar.values))
    if not is_time(kind):  # Categories and extensions wrap their values.
        return _python_value(scalar.value)
    ticks = arrow_microseconds(pa.repeat(scalar, 1))
    if pa.types.is_duration(kind):
        return int(ticks[0])
    time = ticks.view("M8[us]")[0]
    if pa.types.is_date(kind):
        return str(time.astype("M8[D]"))
    return str(time).removesuffix(".000000") + ("+00:00" if kind.tz else "")


def _json_cells(name: str, column: Any, reading: ArrowReading) -> list[Any]:
    spec = reading.specs.get(name)
    wide = spec is not None and spec.dtype == np.float64
    try:
        cells = column.to_pylist()
    except (OverflowError, ValueError):
        cells = list(map(_python_value, column))
    return [_as_json(cell, wide) for cell in cells]


def _write_json_lines(sink: _Sink, reading: ArrowReading, batches: Iterable[Any]) -> None:
    names = reading.schema.names
    for batch in batches:
        columns = [_json_cells(name, batch.column(name), reading) for name in names]
        rows = (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))
        sink.write("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode())


def _write_parquet(sink: _Sink, reading: ArrowReading, batches: Iterable[Any]) -> None:
    with pyarrow.parquet.ParquetWriter(sink, reading.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _csv_cells(key: str, column: Any, reading: ArrowReading) -> Any:
    """Lists become JSON, and bytes become base64."""
    column, item = getattr(column, "storage", column), item_type(column.type)
    if pa.types.is_nested(storage_of(column.type)):
        cells = _json_cells(key, column, reading)
        texts = (None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells)
        return pa.array(texts, pa.large_string())
    if "binary" in str(item):
        coded = (cell and base64.b64encode(cell) for cell in column.to_pylist())
        return pa.array(coded, pa.large_string())
    if pa.types.is_dictionary(column.type):
        column = pa.array(column.to_pylist(), item)
    if pa.types.is_duration(item):
        return column.cast(pa.duration("us"))
    if pa.types.is_floating(item) and reading.specs[key].dtype != np.float64:
        return column.cast(pa.float32())
    return column.cast(pa.large_string()) if is_text(item) else column


def _write_csv(sink: _Sink, reading: ArrowReading, batches: Iterable[Any]) -> None:
    guarded = 0

    def as_text(cells: Any) -> Any:
        nonlocal guarded
        if not is_text(cells.type):
            return cells
        guarded += pc.sum(pc.match_substring_regex(cells, _FORMULA)).as_py() or 0
        return pc.replace_substring_regex(cells, _FORMULA, r"'\1", max_replacements=1)

    def flat(columns: list[Any]) -> list[tuple[str, Any]]:
        named = zip(reading.schema.names, columns, strict=True)
        return [leaf for name, column in named for leaf in leaves(name, column)]

    keys = [key for key, _ in flat([pa.nulls(0, field.type) for field in reading.schema])]
    names = as_text(pa.array(keys, pa.string())).to_pylist()
    pyarrow.csv.write_csv(pa.table([pa.nulls(0)] * len(names), names), pa.PythonFile(sink, "w"))
    rows_only = pyarrow.csv.WriteOptions(include_header=False)
    for batch in batches:
        columns = [as_text(_csv_cells(*leaf, reading)) for leaf in flat(batch.columns)]
        if len(columns) == 1 and columns[0].null_count:  # readers skip a blank line
            columns = [columns[0].cast(pa.large_string()).fill_null("")]
        pyarrow.csv.write_csv(pa.table(columns, names), pa.PythonFile(sink, "w"), rows_only)
    if guarded:
        warn(
            f"{counted(guarded, 'cell')} began like a formula, and got a ' in front so that no "
            "spreadsheet runs it; for the exact text, export to .parquet or .jsonl"
        )


_WRITERS = {"parquet": _write_parquet, "csv": _write_csv, "jsonl": _write_json_lines}


def export_table(
    source: Source,
    out: str,
    split: SplitChoice,
    columns: list[str] | None,
    overwrite: bool,
    progress: bool | Callable[[int, int], object] | None,
) -> int:
    """Returns the number of rows. The file appears only when it is complete."""
    target = locate(out)
    write = _WRITERS.get(target.name.rpartition(".")[2].lower())
    if write is None:
        raise ValueError(f"OUT must end in .parquet, .csv or .jsonl, got {out!r}")
    if target.exists() and not overwrite:
        raise FileExistsError(
            safe_text(
                f"{out} exists already; choose another name, or pass {arg('overwrite', True)}"
            )
        )
    catalog = find_one(source, split, None)
    reading, rows = ArrowReading(catalog, None, column_names(columns), scanning), 0

    def batches() -> Iterator[Any]:
        nonlocal rows
        with showing(progress, reading.rows, 0, "rows") as report:
            for shard in catalog.shards:
                for batch in reading.batches(shard):
                    yield batch
                    report(rows := rows + len(batch))

    with target.create().publishing() as file:
        write(_Sink(file), reading, batches())
    return rows
