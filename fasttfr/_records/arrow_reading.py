"""Reads Examples as Arrow record batches, with no Python work for each row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from .._catalog.contents import Catalog, Shard
from .._dataset.schema import Specs
from .._errors import DatasetError, InvalidValue
from .._native import Batch, Scanner
from .._options import unknown_column
from .._specs import RawFeature, VarLenFeature
from .arrow_columns import ColumnBuilder, Flat, flat_of
from .column_types import TypedColumn, column_from_json, metadata_from_json, type_of_spec
from .inference import Opener, inferred_specs, stored_schemas, surveyed
from .merging import merged_specs, merged_table
from .record import place_of
from .sequences import warn_of_lists
from .survey import summarise

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 32 << 20


def _check_names(wanted: Sequence[str], known: list[str]) -> None:
    for name in set(wanted).difference(known):
        raise DatasetError(unknown_column("the source", name, known))


class ArrowReading:
    """The columns of some shards. Threads may share it.

    Types come from the user's schema if there is one, and otherwise from the manifests. What
    neither says, such as which bytes are text, takes a pass over the records first.
    """

    def __init__(
        self, catalog: Catalog, given: Specs | None, wanted: Sequence[str] | None, opened: Opener
    ) -> None:
        self._opened, self._given = opened, given is not None
        stored = None if self._given else stored_schemas(catalog)
        table = merged_table(stored or {}) or {"columns": []}
        typed = {each["name"]: each for each in table["columns"]}
        specs = given if stored is None else merged_specs(stored)
        survey = surveyed(catalog.shards, opened) if specs is None else None
        found = {} if survey is None else summarise(survey.features)
        keys = list(found if specs is None else specs)
        covered = {key for each in typed.values() for key in each["keys"]}
        _check_names(wanted or (), list(dict.fromkeys([*typed, *keys])))
        names = wanted or [*typed, *(key for key in keys if key not in covered)]
        untyped = [name for name in names if name not in typed]
        if specs is None:
            assert survey is not None
            specs = inferred_specs({key: found[key] for key in untyped}, survey.records)
        elif any(self._needs_a_look(specs, key) for key in untyped):
            survey = surveyed(catalog.shards, opened)
            found = summarise(survey.features)
        binary = set() if survey is None else survey.binary_keys

        def implied(key: str) -> TypedColumn:
            kind = type_of_spec(specs[key], key not in binary) if key in specs else pa.null()
            single = key in found and found[key].min_length == found[key].max_length == 1
            if single and self._may_be_scalar(specs, key):
                kind = kind.value_type
            return TypedColumn(pa.field(key, kind), [key])

        self._columns = [column_from_json(typed[n]) if n in typed else implied(n) for n in names]
        self._untyped = set(untyped)
        self.specs = {key: specs[key] for c in self._columns for key in c.keys if key in specs}
        self.schema = pa.schema([each.field for each in self._columns], metadata_from_json(table))
        self._warned_of_lists = False
        counts = (s.entry.records if s.entry else s.declared_records or 0 for s in catalog.shards)
        self.rows = sum(counts) if survey is None else survey.records  # as far as that is known

    def _may_be_scalar(self, specs: Specs, key: str) -> bool:
        """A stored VarLenFeature may stand for single values with blanks."""
        is_open = isinstance(specs[key], VarLenFeature) and not self._given
        return is_open and not key.startswith("image/object/")

    def _needs_a_look(self, specs: Specs, key: str) -> bool:
        may_be_text = not isinstance(specs[key], RawFeature) and specs[key].dtype == "string"
        return may_be_text or self._may_be_scalar(specs, key)

    def _record_batch(self, batch: Batch, scanner: Scanner) -> Any:
        rows, key, arrays = batch.rows, "", []
        flats: dict[str, Flat] = {}
        try:
            for key, (values, counts) in batch.take().items():
                flats[key] = flat_of(values, counts, self.specs[key], key in self._untyped)
            builder = ColumnBuilder(flats, rows)
            for field, _, categories in self._columns:
                arrays.append(builder.column(key := field.name, field.type, categories))
        except InvalidValue as invalid:
            place = place_of(scanner.path, scanner.index - rows + invalid.row)
            raise invalid.located(place, key) from None
        except pa.ArrowInvalid as error:
            problem = f"a value does not fit the column's type ({error})"
            raise InvalidValue(problem, "; pass a schema").located(scanner.path, key) from None
        if not arrays:  # a batch without columns can still have rows
            return pa.record_batch([pa.nulls(rows)], [""]).select([])
        return pa.record_batch(arrays, schema=self.schema)

    def batches(self, shard: Shard) -> Iterator[Any]:
        batch = Batch({key: spec._rule().dtype for key, spec in self.specs.items()}, packed=True)
        with self._opened(shard) as scanner:
            start = scanner.offset
            while batch.fill(scanner, _BATCH_ROWS - batch.rows):
                if batch.passed_over_lists and not self._warned_of_lists:
                    self._warned_of_lists = True
                    warn_of_lists(scanner.path)
                if batch.rows == _BATCH_ROWS or scanner.offset - start > _BATCH_BYTES:
                    yield self._record_batch(batch, scanner)
                    start = scanner.offset
            if batch.rows:
                yield self._record_batch(batch, scanner)
