"""Arrow's nested types as features hold them: a struct's fields are the features `a/b`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import InvalidValue


def storage_of(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def is_list(kind: Any) -> bool:
    """Whether the type is a list of any layout. A map is a list of structs."""
    return hasattr(kind, "value_field") or hasattr(kind, "key_field")


def is_text(kind: Any) -> bool:
    """Whether the type is text or bytes, of any layout."""
    return any(word in str(kind).partition("<")[0] for word in ("string", "binary"))


def item_type(kind: Any) -> Any:
    """Returns what is left of a type without its lists, dictionaries and extensions."""
    kind = storage_of(kind)
    if is_list(kind):
        return item_type(kind.field(0).type)
    return item_type(kind.value_type) if hasattr(kind, "value_type") else kind


def has_structs(kind: Any) -> bool:
    import pyarrow as pa

    return bool(pa.types.is_struct(item_type(kind)))


def has_uneven_lists(kind: Any, in_list: bool = False) -> bool:
    """Whether the type has lists of any length within lists, which flat values cannot give back."""
    kind = storage_of(kind)
    if is_list(kind):
        is_uneven = in_list and not hasattr(kind, "list_size")
        return is_uneven or has_uneven_lists(kind.field(0).type, True)
    fields = map(kind.field, range(kind.num_fields))
    return any(has_uneven_lists(field.type, in_list) for field in fields)


def leaves(key: str, array: Any, marks_structs: bool = False) -> list[tuple[str, Any]]:
    """Splits an array into columns without structs. The fields of a list of structs become lists.

    A null struct has only null fields. With `marks_structs`, a struct that has only null fields and
    is not null itself gets a 1 under its own key.
    """
    import pyarrow as pa

    if not has_structs(array.type):
        return [(key, array)]
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    array = getattr(array, "storage", array)
    if pa.types.is_dictionary(array.type):
        return leaves(key, array.dictionary_decode(), marks_structs)
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    if size := getattr(array.type, "list_size", 0):
        return [
            (name, pa.FixedSizeListArray.from_arrays(items, size, mask=array.is_null()))
            for name, items in leaves(
                key, array.values.slice(array.offset * size, len(array) * size)
            )
        ]
    if is_list(array.type):
        offsets = np.concatenate([[0], np.cumsum(array.value_lengths().fill_null(0).to_numpy())])
        return [
            (name, pa.LargeListArray.from_arrays(offsets, items, mask=array.is_null()))
            for name, items in leaves(key, array.flatten())
        ]
    if not array.type.num_fields and not marks_structs:
        raise InvalidValue("expected a struct with fields, got an empty one", "; drop the column")
    children, found = array.flatten(), []
    for field, child in zip(array.type, children, strict=True):
        found += leaves(f"{key}/{field.name}", child, marks_structs)
    if marks_structs and (marked := ~nulls_of([array], len(array))).any():
        marked &= nulls_of(children, len(array))
        if marked.any():
            found.append((key, pa.array(marked.astype(np.int64), mask=~marked)))
    return found


def nulls_of(columns: list[Any], rows: int) -> Any:
    """Returns a mask of the rows in which all the columns are null."""
    nulls = np.ones(rows, np.bool_)
    for column in columns:
        nulls &= column.is_null().to_numpy(zero_copy_only=False)
    return nulls
