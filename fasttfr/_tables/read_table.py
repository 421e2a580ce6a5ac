"""read_table: any Examples as one Arrow table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from .._catalog.find import Source, SplitChoice, find_one
from .._options import distinct_names, require_pyarrow
from .._records.inference import is_automatic
from .._records.scan import scanning
from .._records.schema import SchemaLike, example_schema
from .._storage.location import StorageOptions
from .._threads import map_all, worker_count


def column_names(columns: object) -> list[str] | None:
    if columns is None:
        return None
    return distinct_names("columns", [columns] if isinstance(columns, str) else columns)


def read_table(
    source: Source,
    schema: SchemaLike | Literal["auto"] = None,
    *,
    columns: str | Sequence[str] | None = None,
    split: SplitChoice = None,
    storage_options: StorageOptions = None,
) -> Any:
    """Return the Examples of a source as a ``pyarrow.Table``.

    What :func:`write_table` stored comes back with its types. Otherwise a feature that always has
    one value is a scalar, UTF-8 is text, and a missing feature is a null. Features under
    ``image/object/`` stay lists, and a SequenceExample's feature lists are columns too.

    Args:
        source: A file, glob, list, dataset folder, URL or binary file object.
        schema: A dict of specs, which then gives the columns and their shapes.
        columns: Read only these, in this order.
        split: Which split of a folder that has several, or a list of them.
        storage_options: Passed to fsspec for a URL.

    Example::

        table = fasttfr.read_table("out", columns=["image/filename", "image/class/text"])
        print(table.to_pylist()[0])
    """
    pyarrow = require_pyarrow("Arrow tables")
    from .._records.arrow_reading import ArrowReading

    given, wanted = None if is_automatic(schema) else example_schema(schema), column_names(columns)
    catalog = find_one(source, split, storage_options)
    reading = ArrowReading(catalog, given, wanted, scanning)
    parts = map_all(lambda shard: list(reading.batches(shard)), catalog.shards, worker_count(None))
    return pyarrow.Table.from_batches([batch for part in parts for batch in part], reading.schema)
