"""Reads records in order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain
from types import TracebackType
from typing import Any, Literal

from .._catalog.find import Source, SplitChoice, find_one
from .._catalog.shards import Shard
from .._errors import CorruptRecordError
from .._messages import warn
from .._native import Decoder, Scanner
from .._options import byte_size, checked_int, choice, flag, require_pyarrow
from .._storage.compression import compression_of
from .._storage.location import StorageOptions
from .amending import amending
from .batches import filler_of, filling_from, new_batch, take_batch
from .inference import is_automatic, specs_for
from .record import place_of, records_of
from .renumbering import join_classes
from .scan import MAX_RECORD_SIZE, LostRange, scanning
from .schema import SchemaLike, checked_schema, example_schema
from .sequences import lists_in_columns, shape_lists

_ROWS_INSTEAD = "iterate over the rows, or pass a schema of the context features that you want"


class Reader:
    """Read a file, glob, list, dataset folder, URL or binary file object.

    Iterating gives one dict a record. Without a schema, a value is a 1-D array, a list of
    ``bytes``, or ``None`` if it is kind-less, and a feature list is a list of such values.
    Checksums are always checked. Each loop is a pass of its own, from the start. pandas, Polars
    and DuckDB read it as an Arrow stream, with the columns of :func:`read_table`.

    Args:
        source: What to read.
        schema: A dict of specs, or ``"auto"`` for the one in the manifest or TFDS's metadata,
            or else one that a first pass finds.
        split: Which split of a folder that has several, or a list of splits to read in turn.
        compression: Detected from the content. Any other value must agree with it.
        on_corrupt: ``"skip"`` goes on at the next good record, warns, and lists what was
            lost in :attr:`skipped`.
        max_record_size: Longer records are refused without being read.
        storage_options: Passed to fsspec for a URL.

    Attributes:
        skipped: The ranges lost in the latest pass, each with ``path``, ``start``, ``end``
            and ``reason``.

    Example::

        for row in fasttfr.Reader("members.tfrecord"):
            print(row["name"], row["age"])
    """

    __module__ = "fasttfr"

    def __init__(
        self,
        source: Source,
        schema: SchemaLike | Literal["auto"] = None,
        *,
        split: SplitChoice = None,
        compression: str | None = "auto",
        on_corrupt: Literal["raise", "skip"] = "raise",
        max_record_size: int | str = MAX_RECORD_SIZE,
        storage_options: StorageOptions = None,
    ) -> None:
        automatic = isinstance(compression, str) and compression.lower() == "auto"
        self._compression = "auto" if automatic else compression_of(compression)
        self._skips = choice("on_corrupt", on_corrupt, ("raise", "skip")) == "skip"
        self._limit = byte_size("max_record_size", max_record_size)
        self._catalog = find_one(source, split, storage_options)
        self._closed = self._has_joint_classes = False
        self.skipped: list[LostRange] = []
        self._schema = specs_for(schema, self._catalog, self._scanning)
        self._given_schema = None if is_automatic(schema) else self._schema

    def _check_open(self) -> bool:
        """Raises if the reader is closed. It returns True, so that a loop's condition can call
        it."""
        if self._closed:
            raise ValueError("this Reader is closed; open a new one")
        return True

    def _pass(self) -> Iterator[AbstractContextManager[Scanner]]:
        self._check_open()
        self.skipped = []
        return map(self._scanning, self._catalog.shards)

    def _amended_pass(self) -> Iterator[AbstractContextManager[Scanner]]:
        self._check_open()
        if not self._has_joint_classes:
            join_classes(self._catalog, self._schema, self._scanning)
            self._has_joint_classes = True
        return map(amending, self._pass(), self._catalog.shards)

    def _scanning(self, shard: Shard) -> AbstractContextManager[Scanner]:
        return scanning(shard, self._compression, self._limit, self._lose if self._skips else None)

    def _lose(self, lost: LostRange) -> None:
        if not self.skipped or self.skipped[-1].path != lost.path:
            warn(f"skipped {lost}; reader.skipped lists all that is lost")
        self.skipped.append(lost)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        decoder = Decoder(self._schema, lists=self._given_schema is None)
        for opened in self._amended_pass():
            with opened as scanner:
                while self._check_open() and (rows := scanner.rows(decoder)):
                    yield from rows

    def records(self) -> Iterator[bytes]:
        """Yield each record's stored bytes, whatever they hold.

        Example::

            sizes = [len(record) for record in fasttfr.Reader("members.tfrecord").records()]
        """
        for opened in self._pass():
            with opened as scanner:
                while self._check_open() and (records := scanner.records()):
                    yield from records

    def batches(self, size: int, drop_remainder: bool = False) -> Iterator[dict[str, Any]]:
        """Yield dicts of columns of ``size`` rows, across file boundaries.

        Fixed features are arrays ``[rows, *shape]`` and variable ones are :class:`Ragged`.
        Without a schema every column is Ragged, or ``None`` while it has only been kind-less.

        Example::

            schema = {"age": fasttfr.FixedLenFeature([], "int64")}
            for batch in fasttfr.Reader("members.tfrecord", schema).batches(4096):
                print(batch["age"].mean())
        """
        return self._batches(checked_int("size", size), flag("drop_remainder", drop_remainder))

    def _batches(self, size: int, drop_remainder: bool) -> Iterator[dict[str, Any]]:
        batch = new_batch(self._schema)
        filler = filler_of(batch)
        stretches: list[tuple[int, str, int]] = []  # first row, its file and its index there

        def place(row: int) -> str:
            first, path, index = max(stretch for stretch in stretches if stretch[0] <= row)
            return place_of(path, index + row - first)

        try:
            for opened in self._amended_pass():
                with opened as scanner, filling_from(scanner, filler):
                    while self._check_open() and (added := filler.fill(size - batch.rows)):
                        stretches.append((batch.rows - added, scanner.path, filler.index - added))
                        if batch.passed_over_lists and self._given_schema is None:
                            raise lists_in_columns(scanner.path, _ROWS_INSTEAD)
                        if batch.rows == size:
                            yield take_batch(batch, self._schema, place)
                            stretches.clear()
        except CorruptRecordError:
            if batch.rows and not drop_remainder:
                yield take_batch(batch, self._schema, place)
            raise
        if batch.rows and not drop_remainder:
            yield take_batch(batch, self._schema, place)

    @cached_property
    def _arrow(self) -> Any:
        from .arrow_reading import ArrowReading

        return ArrowReading(self._catalog, self._given_schema, None, self._scanning)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        self._check_open()
        pyarrow, reading = require_pyarrow("Arrow streams"), self._arrow
        self.skipped = []
        batches = chain.from_iterable(map(reading.batches, self._catalog.shards))
        stream = pyarrow.RecordBatchReader.from_batches(reading.schema, batches)
        return stream.__arrow_c_stream__(requested_schema)

    def sequences(
        self, context: SchemaLike = None, feature_lists: SchemaLike = None
    ) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Yield the context and the feature lists of each SequenceExample.

        A feature list has one value a step. Both schemas are optional; ``context`` defaults
        to the reader's.

        Example::

            for context, lists in fasttfr.Reader("clips.tfrecord").sequences():
                print(context["title"], len(lists["frames"]))
        """
        decoder = Decoder(self._schema if context is None else example_schema(context))
        lists_schema = checked_schema(feature_lists)
        for opened in self._amended_pass():
            for record in records_of(opened):
                self._check_open()
                row, lists = decoder.decode_sequence(record.payload, record.place)
                if lists_schema is not None:
                    lists = shape_lists(lists, lists_schema, record.place)
                yield row, lists

    def close(self) -> None:
        """Refuse further reading. Files are open only during a pass, so this is optional."""
        self._closed = True

    def __enter__(self) -> Reader:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
