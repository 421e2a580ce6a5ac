"""Reads Examples as Arrow record batches, with no Python work for a row unless it has lists."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from .._catalog.shards import Catalog, Shard
from .._dataset.schema import Specs
from .._errors import DatasetError, FeatureError, InvalidValue
from .._messages import arg, unknown_column
from .._native import Batch, Decoder, Scanner, Survey
from .._specs import RawFeature, VarLenFeature
from .amending import amending
from .arrow_columns import ColumnBuilder, Flat, flat_of
from .column_types import TypedColumn, column_from_json, metadata_from_json, type_of_spec
from .inference import inferred_specs, starts_with_lists, stored_schemas, surveyed
from .info import summarise
from .merging import merged_specs, merged_table
from .record import place_of
from .renumbering import join_classes
from .scan import Opener
from .sequences import list_name, lists_in_columns, shape_lists

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 32 << 20
_EMPTY_CONTEXT = b"\x0a\x00"  # lets a SequenceExample that has none pass for an Example


def _check_names(wanted: Sequence[str], known: list[str]) -> None:
    if unknown := set(wanted).difference(known):
        raise DatasetError(unknown_column("the source", min(unknown), known))


class _FeatureLists:
    """The columns of the feature lists, in which a cell is a list of steps."""

    def __init__(
        self, survey: Survey, taken: Collection[str], wanted: Sequence[str] | None
    ) -> None:
        self.keys: dict[str, str] = {}  # by the column's name
        self.fields: dict[str, Any] = {}
        self._specs: Specs = {}
        binary = survey.binary_lists
        for key, found in summarise(survey.feature_lists, of_lists=True).items():
            name = list_name(key, taken)
            if wanted is not None and name not in wanted:
                continue
            if "|" in (found.kind or ""):
                raise FeatureError(
                    f"feature list {key!r} has the kinds {found.kind}, and a column has one; leave "
                    "it out of the columns, or iterate over the rows of a Reader"
                )
            self.keys[name], self._specs[key] = key, VarLenFeature(found.kind or "string")
            step = type_of_spec(self._specs[key], key not in binary)
            self.fields[name] = pa.field(name, pa.list_(step))

    def fill(self, batch: Batch, scanner: Scanner, cells: dict[str, list[Any]]) -> int:
        """Adds some records' contexts to the batch, and their lists to the cells."""
        payloads, decoder = scanner.records(), Decoder({})
        for number, payload in enumerate(payloads, scanner.index - len(payloads)):
            place = partial(place_of, scanner.path, number)
            lists = decoder.decode_sequence(payload, place)[1]
            steps = shape_lists(lists, self._specs, place)
            batch.add(_EMPTY_CONTEXT + payload)
            for name, key in self.keys.items():
                cells.setdefault(name, []).append(steps[key] if key in lists else None)
        return len(payloads)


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
        names_others = not {*typed, *(specs or ())}.issuperset(wanted or ())
        needs_survey = specs is None or (stored and (names_others or starts_with_lists(catalog)))
        survey = surveyed(catalog.shards, opened) if needs_survey else None
        found = {} if survey is None else summarise(survey.features)
        keys = list(found if specs is None else specs)
        covered = {key for each in typed.values() for key in each["keys"]}
        self._lists = _FeatureLists(survey or Survey(), {*typed, *keys}, wanted)
        self._wants_all = given is None and wanted is None
        _check_names(wanted or (), list(dict.fromkeys([*typed, *keys, *self._lists.keys])))
        order = wanted or [*typed, *(key for key in keys if key not in covered), *self._lists.keys]
        names = [name for name in order if name not in self._lists.keys]
        untyped = [name for name in names if name not in typed]
        if specs is None:
            assert survey is not None
            specs = inferred_specs({key: found[key] for key in untyped}, survey.records)
        elif survey is None and any(self._needs_a_look(specs, key) for key in untyped):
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
        fields = {each.field.name: each.field for each in self._columns} | self._lists.fields
        self.schema = pa.schema([fields[name] for name in order], metadata_from_json(table))
        join_classes(catalog, self.specs, opened)
        counts = (s.entry.records if s.entry else s.declared_records or 0 for s in catalog.shards)
        self.rows = sum(counts) if survey is None else survey.records  # as far as that is known

    def _may_be_scalar(self, specs: Specs, key: str) -> bool:
        """Whether a key's stored VarLenFeature may stand for single values with blanks."""
        is_open = isinstance(specs[key], VarLenFeature) and not self._given
        return is_open and not key.startswith("image/object/")

    def _needs_a_look(self, specs: Specs, key: str) -> bool:
        """Whether only a pass over the records can tell the type of a key's column."""
        may_be_text = not isinstance(specs[key], RawFeature) and specs[key].dtype == "string"
        return may_be_text or self._may_be_scalar(specs, key)

    def _record_batch(self, batch: Batch, scanner: Scanner, cells: dict[str, list[Any]]) -> Any:
        """Returns the rows that were gathered as Arrow, and empties the batch and the cells."""
        rows, key, arrays = batch.rows, "", {}
        flats: dict[str, Flat] = {}
        try:
            for key, (values, counts) in batch.take().items():
                flats[key] = flat_of(values, counts, self.specs[key], key in self._untyped)
            builder = ColumnBuilder(flats, rows)
            for field, _, categories in self._columns:
                arrays[field.name] = builder.column(key := field.name, field.type, categories)
            for key, field in self._lists.fields.items():
                arrays[key] = pa.array(cells.pop(key), field.type)
        except InvalidValue as invalid:
            place = place_of(scanner.path, scanner.index - rows + invalid.row)
            raise invalid.located(place, key) from None
        except pa.ArrowInvalid as error:
            problem = f"a value does not fit the column's type ({error})"
            raise InvalidValue(problem, "; pass a schema").located(scanner.path, key) from None
        if not arrays:  # a batch without columns can still have rows
            return pa.record_batch([pa.nulls(rows)], [""]).select([])
        return pa.record_batch([arrays[name] for name in self.schema.names], schema=self.schema)

    def batches(self, shard: Shard) -> Iterator[Any]:
        batch = Batch({key: spec._rule().dtype for key, spec in self.specs.items()}, packed=True)
        cells: dict[str, list[Any]] = {}
        with amending(self._opened(shard), shard) as scanner:
            start = scanner.offset
            while self._fill(batch, scanner, cells):
                if batch.rows >= _BATCH_ROWS or scanner.offset - start > _BATCH_BYTES:
                    yield self._record_batch(batch, scanner, cells)
                    start = scanner.offset
            if batch.rows:
                yield self._record_batch(batch, scanner, cells)

    def _fill(self, batch: Batch, scanner: Scanner, cells: dict[str, list[Any]]) -> int:
        if self._lists.keys:
            return self._lists.fill(batch, scanner, cells)
        added = batch.fill(scanner, _BATCH_ROWS - batch.rows)
        if batch.passed_over_lists and self._wants_all:
            advice = f"name the features and feature lists that you want in {arg('columns')}"
            raise lists_in_columns(scanner.path, advice)
        return added
