"""Encodes a table's batches as records, and works out the schema and the types to store."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._dataset.schema import Specs
from .._declarations import OneOrBlank, declare_list
from .._errors import DatasetError, FeatureError, InvalidValue, RoundedValue, misfit_of
from .._messages import unknown_column
from .._native import Encoder, Tally
from .._records.arrow_columns import plain_type
from .._records.column_types import TypedColumn, table_to_json, type_of_spec, with_room_for
from .._records.columns import as_column
from .._records.data_frames import distinct
from .._records.nested import has_uneven_lists, is_list, is_text, item_type, leaves, storage_of
from .._records.rounding import Amounts, amounts_of, rounding_advice
from .._records.schema import Usage, join_usages, usages_of
from .._records.times import is_time
from .._specs import FixedLenFeature, InferredFeature, RawFeature, Spec, VarLenFeature
from .arrow_batches import arrow_cells
from .cells import Column
from .declared import declared_values
from .table import Table, TableReader

_MOST_CATEGORIES = 100_000


def _dtype_of(kind: Any) -> str | None:
    """The dtype of the feature for an Arrow type without structs, or None if there is none."""
    item = item_type(kind)
    if pa.types.is_floating(item):
        return "float32"
    if is_text(item):
        return "string"
    is_whole = pa.types.is_integer(item) or (pa.types.is_decimal(item) and not item.scale)
    is_empty_list = pa.types.is_null(item) and is_list(kind)
    return "int64" if is_whole or is_empty_list or item == pa.bool_() or is_time(item) else None


def _fixed_shape(kind: Any) -> list[int] | None:
    shape: list[int] = []
    while is_list(kind := storage_of(kind)):
        if not getattr(kind, "list_size", 0):
            return None
        shape, kind = [*shape, kind.list_size], kind.value_type
    return shape


def _leaves(name: str, array: Any) -> list[tuple[str, Any]]:
    try:
        return leaves(name, array, marks_structs=True)
    except InvalidValue as invalid:
        raise invalid.located("", name, "column") from None


def _refuse_uneven_lists(key: str, kind: Any) -> None:
    flat = declare_list(key, _dtype_of(kind) or "float32", "schema")
    raise FeatureError(
        f"column {key!r} holds lists of lists, and a feature is flat; cast the inner lists to a "
        f"fixed size, as in pyarrow.list_(pyarrow.list_(type, n)), or pass {flat} to join them"
    )


def _check_known(
    table: str, wanted: Collection[str], known: Collection[str], shown: Collection[str]
) -> None:
    for name in wanted:
        if name not in known:
            raise DatasetError(unknown_column(table, name, shown))


def _narrowed(kind: Any) -> Any:
    """Gives the type with float32 in the place of each float64."""
    if kind == pa.float64():
        return pa.float32()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _narrowed(kind.value_type), kind.ordered)
    if isinstance(kind, pa.FixedShapeTensorType):
        return pa.fixed_shape_tensor(
            _narrowed(kind.value_type), kind.shape, kind.dim_names, kind.permutation
        )
    fields = [kind.field(n) for n in range(kind.num_fields)]
    narrow = [field.with_type(_narrowed(field.type)) for field in fields]
    if narrow == fields:
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(narrow)
    if pa.types.is_map(kind):
        return pa.map_(*narrow[0].type, keys_sorted=kind.keys_sorted)
    if hasattr(kind, "list_size"):
        return pa.list_(narrow[0], kind.list_size)
    layout = str(kind).partition("<")[0]
    return (pa.list_ if layout == "list" else getattr(pa, layout))(narrow[0])


class BatchStats(NamedTuple):
    """What a batch held under each key."""

    tallies: dict[str, Tally]
    amounts: dict[str, Amounts]


class TableEncoder:
    """Pass each of `batches` to `encode`, on any thread, and the findings to `note`, in order."""

    def __init__(self, reader: TableReader, columns: list[str] | None, declared: Specs) -> None:
        chosen = set(columns or ())
        schema, self._batches = reader.typed(lambda name: not chosen or name in chosen, declared)
        if columns:
            _check_known(reader.name, columns, set(schema.names), reader.names())
            schema = pa.schema(map(schema.field, columns), schema.metadata)
        self._schema, self._names, self._declared = schema, schema.names, declared
        self._leaves = {
            field.name: [
                (key, each.type) for key, each in _leaves(field.name, pa.nulls(0, field.type))
            ]
            for field in schema
        }
        self._types = distinct(leaf for own in self._leaves.values() for leaf in own)
        _check_known(reader.name, declared, self._types, self._types)
        self._specs: Specs = {}  # for the encoder
        for key, kind in self._types.items():
            spec = declared.get(key)
            if spec is None and has_uneven_lists(kind):
                _refuse_uneven_lists(key, kind)
            if spec is not None and not isinstance(spec, OneOrBlank):
                self._specs[key] = spec
            elif dtype := _dtype_of(kind) if spec is None else spec.dtype:
                self._specs[key] = (InferredFeature if spec is None else VarLenFeature)(dtype)
        self._categories = {
            field.name: pa.array([], plain_type(field.type.value_type))
            for field in schema
            if pa.types.is_dictionary(field.type) and not pa.types.is_nested(field.type.value_type)
        }
        self._usages: dict[str, Usage] = {}
        floats = (key for key, kind in self._types.items() if kind == pa.float64())
        self._amounts = {key: Amounts() for key in floats if key not in declared}
        self._rows = 0

    @property
    def dtypes(self) -> dict[str, str]:
        return {key: str(spec.dtype) for key, spec in self._specs.items()}

    def batches(self) -> Iterator[Table]:
        latest: dict[str, Any] = {}
        for rows in self._batches:
            self._rows += rows.size
            for name, known in list(self._categories.items()):
                own = rows.columns[name].dictionary
                if name not in latest or not own.equals(latest[name]):
                    latest[name], both = own, pa.concat_arrays([known, own.cast(known.type)])
                    self._categories[name] = pc.unique(both).drop_null()
                    if len(self._categories[name]) > _MOST_CATEGORIES:
                        del self._categories[name]
            yield rows

    def _as_declared(self, key: str, array: Any, rows: Table) -> Any:
        """Text that is declared as numbers, and the reverse, is read as in a table of labels."""
        spec = self._declared.get(key)
        if spec is None or isinstance(spec, RawFeature) or isinstance(array, list):
            return array
        item = item_type(array.type)
        if pa.types.is_decimal(item) or is_text(item) == (spec.dtype == "string"):
            return array
        column = Column(key, arrow_cells(rows.name, key, array), "", rows.place, "schema")
        return declared_values(column, spec)

    def encode(self, rows: Table) -> tuple[memoryview, BatchStats]:
        columns = {name: rows.columns[name] for name in self._names}
        parts = distinct(
            leaf
            for name, column in columns.items()
            for leaf in ([(name, column)] if isinstance(column, list) else _leaves(name, column))
        )
        encoder = Encoder(self._specs)
        try:
            columns = {
                key: as_column(key, self._as_declared(key, part, rows), self._specs.get(key))[0]
                for key, part in parts.items()
            }
            records = encoder.encode_records(columns, rows.size)
        except FeatureError as error:
            key, invalid = misfit_of(error)
            if isinstance(invalid, RoundedValue):
                invalid.advice = rounding_advice(key, "schema", not is_list(self._types[key]))
            raise invalid.located(rows.place(invalid.row), key, "column") from None
        amounts = {
            key: amounts_of(np.asarray(parts[key], np.float64), key, "schema", rows.place)
            for key, earlier in list(self._amounts.items())
            if earlier.in_cents
        }
        return records, BatchStats(encoder.tallies(), amounts)

    def note(self, findings: BatchStats) -> None:
        join_usages(self._usages, usages_of(findings.tallies))
        for key, amounts in findings.amounts.items():
            self._amounts[key] = self._amounts[key].followed_by(amounts)

    def _stored_spec(self, key: str) -> Spec:
        spec, usage = self._declared.get(key), self._usages.get(key)
        if spec is not None and not isinstance(spec, OneOrBlank):
            return spec
        dtype, shape = self._specs[key].dtype, _fixed_shape(self._types[key])
        is_full = (usage.present if usage else 0) == self._rows
        if spec is not None and usage and not usage.fewest == usage.most == 1:
            raise FeatureError(
                f"column {key!r} is declared as one value, but has lists; declare a list"
            )
        shape = shape if spec is None else []
        return (
            FixedLenFeature(shape, dtype) if is_full and shape is not None else VarLenFeature(dtype)
        )

    def schema(self) -> Specs:
        """Call it after the last `note`. It includes the keys that mark a struct of only nulls."""
        for amounts in self._amounts.values():
            amounts.check()
        marks = {key: VarLenFeature("int64") for key in self._usages if key not in self._specs}
        return {key: self._stored_spec(key) for key in self._specs} | marks

    def _keeps_type(self, key: str, kind: Any) -> bool:
        spec = self._declared.get(key)
        if spec is None:
            return True
        is_flattened = isinstance(spec, RawFeature) or has_uneven_lists(kind)
        return not is_flattened and _dtype_of(kind) == spec.dtype

    def _whole_column(self, field: Any) -> TypedColumn:
        keys = [key for key, _ in self._leaves[field.name]]
        marks = (key for key in self._usages if key not in self._types)
        keys += [key for key in marks if f"{key}/".startswith(f"{field.name}/")]
        field, categories = field.with_type(_narrowed(field.type)), self._categories.get(field.name)
        if categories is not None and categories.type == pa.float64():
            categories = categories.cast(pa.float32()).unique()
        return TypedColumn(with_room_for(categories, field), keys, categories)

    def types(self) -> dict[str, Any]:
        """The Arrow types, for the manifest. A column that a spec has changed takes the spec's."""
        columns, metadata = [], self._schema.metadata
        for field in self._schema:
            own = self._leaves[field.name]
            if all(self._keeps_type(*leaf) for leaf in own):
                columns.append(self._whole_column(field))
                continue
            metadata = None  # pandas' would describe the old type
            for key, kind in own:
                if self._keeps_type(key, kind):
                    kind = _narrowed(kind)
                else:
                    kind = type_of_spec(self._declared[key], "binary" not in str(kind))
                columns.append(TypedColumn(pa.field(key, kind), [key]))
        return table_to_json(columns, metadata or {})
