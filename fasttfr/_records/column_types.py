"""The Arrow types of a table's columns: as a manifest stores them, and as specs imply them."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._errors import DatasetError
from .._specs import FixedLenSequenceFeature, RawFeature, Spec, VarLenFeature


class TypedColumn(NamedTuple):
    """An Arrow field, the `keys` of the features that hold it, and a dictionary's values in
    order."""

    field: Any
    keys: list[str]
    categories: Any = None


def table_to_json(columns: Iterable[TypedColumn], metadata: dict[bytes, bytes]) -> dict[str, Any]:
    texts = {
        key.decode(errors="surrogateescape"): value.decode(errors="surrogateescape")
        for key, value in metadata.items()
    }
    return {"columns": list(map(_column_to_json, columns)), "metadata": texts}


def _column_to_json(column: TypedColumn) -> dict[str, Any]:
    field, sink = column.field, pa.BufferOutputStream()
    fields = [field]
    if column.categories is not None:
        fields.append(pa.field("categories", column.categories.type))
    with pa.ipc.new_stream(sink, pa.schema(fields)) as writer:
        if column.categories is not None:
            arrays = [pa.nulls(len(column.categories), field.type), column.categories]
            writer.write_batch(pa.record_batch(arrays, schema=pa.schema(fields)))
    return {
        "name": field.name,
        "type": str(field.type),
        "nullable": field.nullable,
        "keys": column.keys,
        "arrow": base64.b64encode(sink.getvalue()).decode(),
    }


def column_from_json(stored: dict[str, Any]) -> TypedColumn:
    try:
        streams = map(base64.b64decode, (stored["arrow"], *stored.get("others", ())))
        tables = [pa.ipc.open_stream(each).read_all() for each in streams]
    except (pa.ArrowException, ValueError, OSError) as error:
        raise DatasetError(
            f"pyarrow cannot read the stored type of column {stored['name']!r}, {stored['type']} "
            f"({error}); upgrade pyarrow, or pass a schema"
        ) from error
    field = tables[0].field(0).with_nullable(stored["nullable"])
    known = [each.column(1).combine_chunks() for each in tables if each.num_columns > 1]
    if not known:
        return TypedColumn(field, stored["keys"])
    categories = pa.concat_arrays(known).unique()
    return TypedColumn(with_room_for(categories, field), stored["keys"], categories)


def with_room_for(categories: Any, field: Any) -> Any:
    """Widens a dictionary's indices if the categories need that. None stands for very many.

    Indices that sufficed for each batch or source may not suffice for all of them together.
    """
    kind = field.type
    if not pa.types.is_dictionary(kind) or kind.index_type.bit_width >= 32:
        return field
    if categories is not None and len(categories) <= np.iinfo(str(kind.index_type)).max + 1:
        return field
    return field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))


def metadata_from_json(table: dict[str, Any]) -> dict[bytes, bytes]:
    return {
        key.encode(errors="surrogateescape"): value.encode(errors="surrogateescape")
        for key, value in table.get("metadata", {}).items()
    }


def holds_numbers(spec: Spec) -> bool:
    """Whether the spec is a RawFeature of a type that Arrow has."""
    return isinstance(spec, RawFeature) and spec.dtype.kind in "biuf" and spec.dtype.itemsize <= 8


def type_of_spec(spec: Spec, is_text: bool) -> Any:
    if isinstance(spec, RawFeature) and not holds_numbers(spec):
        return pa.binary()
    if isinstance(spec, RawFeature) or spec.dtype != "string":
        kind = pa.from_numpy_dtype(np.dtype(spec.dtype).newbyteorder("="))
    else:
        kind = pa.string() if is_text else pa.binary()
    for side in reversed(getattr(spec, "shape", ())):
        kind = pa.list_(kind, side)
    return pa.list_(kind) if isinstance(spec, VarLenFeature | FixedLenSequenceFeature) else kind
