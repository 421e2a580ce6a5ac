"""Writes one TFRecord file."""

from __future__ import annotations

import errno
import io
import warnings
import weakref
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any

from .._messages import counted
from .._native import Sink
from .._native.arrow_import import offers_arrow
from .._options import optional_flag
from .._storage.compression import compression_of
from .._storage.deflater import Deflater
from .._storage.location import Location, PathLike, PendingFile, StorageOptions, is_path, locate
from .._system import after_fork
from .._threads import usable_cpus
from .columns import as_column, batch_columns
from .data_frames import distinct_columns
from .examples import as_dict
from .schema import SchemaLike, checked_schema

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_MOST_DEFLATE_THREADS = 8  # one thread cannot encode records for more
NO_RENAMING = (errno.ENOSYS, errno.ENOTSUP, errno.EPERM, errno.EACCES, errno.EBUSY, errno.EXDEV)

_writers: weakref.WeakSet[BaseWriter] = weakref.WeakSet()


def _disown_all() -> None:
    for writer in _writers:
        writer._disown()


after_fork(_disown_all)


def deflate_threads() -> int:
    return min(usable_cpus(), _MOST_DEFLATE_THREADS)


class BaseWriter(Sink):
    """What the writers share. Subclasses store the records that `_emit` hands them."""

    def _start(self, schema: SchemaLike) -> None:
        """Call last in __init__: from here on, the writer has something to lose."""
        self._schema = checked_schema(schema)
        self._open(self._schema)
        _writers.add(self)

    def _emit(self, records: memoryview) -> None:
        raise NotImplementedError

    def _publish(self) -> None:
        raise NotImplementedError

    def _discard(self) -> None:
        raise NotImplementedError

    def _keep(self) -> str | None:
        """Saves what can be saved of a writer that was never closed, and says where."""
        raise NotImplementedError

    def write_batch(self, columns: Any) -> None:
        """Write many rows: a dict of equally long columns, or any table that offers Arrow.

        Such tables are those of pyarrow, pandas, Polars and DuckDB. A column is one of theirs, an
        array whose first axis is the row, a list or a :class:`Ragged`.
        Nulls, masked rows and pandas' NaN are stored without values or type. If any value is
        refused, no row of the batch is written. An Arrow stream is read whole first.

        A table's amounts are refused if float32 would change their cents. Whole floats beside
        blanks stay floats, since a later batch may have fractions: declare the key as int64, or
        use :func:`write_table`, which sees the whole column.

        Example::

            with fasttfr.Writer("batch.tfrecord") as writer:
                writer.write_batch({"id": np.arange(100), "vector": np.ones((100, 8))})
        """
        self._write_columns(*batch_columns(columns, self._schema))

    def write_sequence(
        self, context: Mapping[str, Any] | None, feature_lists: Mapping[str, Any] | Any
    ) -> None:
        """Write one SequenceExample. Each feature list has one value a step.

        The feature lists may be a table, as for :meth:`write_batch`, with one row a step.

        Example::

            with fasttfr.Writer("clips.tfrecord") as writer:
                writer.write_sequence({"title": "intro"}, {"frames": [[0.1, 0.2], [0.3, 0.4]]})
        """
        if offers_arrow(feature_lists):
            feature_lists = distinct_columns(feature_lists)
        lists = [
            (key, *as_column(key, steps, (self._schema or {}).get(key), "step {}"))
            for key, steps in as_dict(feature_lists, "feature lists").items()
        ]
        self._write_sequence({} if context is None else as_dict(context), lists)

    def __del__(self) -> None:
        if self._closed:
            return
        if self._failure is not None:
            self.abort()
            return
        self._emit(self._stop() or memoryview(b""))
        kept = self._keep()
        outcome = f"what it wrote is in {kept}" if kept else "what it wrote is lost"
        warnings.warn(
            f"a {type(self).__name__} with {counted(self._encoder.rows, 'record')} was never "
            f"closed; {outcome}. Use it in a `with` block, or call close()",
            RuntimeWarning,
            stacklevel=2,
        )

    def __reduce__(self) -> Any:
        raise TypeError("a writer cannot be copied to another process; open one in each")


class BorrowedFile(PendingFile):
    """The user's own file object, which is written in place and left open."""

    def __init__(self, file: IO[bytes]) -> None:
        if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
            raise TypeError(
                "target must be a path, a URL or a file opened with 'wb', "
                f"got {type(file).__name__}"
            )
        if isinstance(file, io.BufferedReader | io.FileIO) and not file.writable():
            raise TypeError("the file is open for reading; open it with 'wb'")
        self._file = file

    def write(self, data: ReadableBuffer) -> None:
        if not isinstance(self._file, io.RawIOBase):
            self._file.write(data if isinstance(self._file, io.IOBase) else bytes(data))
            return
        view = memoryview(data)
        while view:
            written = self._file.write(view)
            if not written:
                raise BlockingIOError("the file took no bytes; pass a blocking file")
            view = view[written:]

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()

    def finish(self) -> None:
        self.flush()

    def publish(self, target: Location | None = None) -> None:
        """The bytes are where they belong already."""

    def discard(self) -> None:
        """What has been written cannot be taken back."""

    def keep(self) -> str:
        return "its file object"


class Writer(BaseWriter):
    """Write records to a path, a URL or a binary file object.

    The file appears under its name only when :meth:`close` succeeds, so an exception inside
    the ``with`` block leaves an older file intact. Threads may share a writer; a forked
    process may not.

    Args:
        target: Where to write. A name that ends in ``.gz`` implies gzip.
        schema: Specs that values must fit. Other keys take the kind of their first value.
        compression: ``"gzip"``, ``"zlib"`` or ``None``.
        fsync: Make the file survive a power cut once ``close`` has returned. By default only
            if it replaces an older one.
        storage_options: Passed to fsspec for a URL.

    Example::

        with fasttfr.Writer("members.tfrecord") as writer:
            writer.write({"name": "Ada", "age": 36, "likes": ["maths", "looms"]})
    """

    __module__ = "fasttfr"

    def __init__(
        self,
        target: PathLike | IO[bytes],
        schema: SchemaLike = None,
        *,
        compression: str | None = None,
        fsync: bool | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        schema, fsync = checked_schema(schema), optional_flag("fsync", fsync)
        location = locate(target, storage_options) if is_path(target) else None  # type: ignore[arg-type]
        if location is not None and location.shown.endswith("/"):
            raise IsADirectoryError(f"{location} names a folder; name a file, or use ShardWriter")
        compression = compression_of(compression, location.name if location else "")
        if location is not None:
            self._attach(location.create(fsync=fsync), compression)
        elif fsync:
            raise ValueError("fsync needs a path; for a file object, call os.fsync after close()")
        else:
            self._attach(BorrowedFile(target), compression)  # type: ignore[arg-type]
        self._start(schema)

    def _attach(self, file: PendingFile, compression: str | None, level: int | None = None) -> None:
        self._file = file
        self._deflater = None
        if compression:
            self._deflater = Deflater(file.write, compression, deflate_threads(), level)

    def _emit(self, records: memoryview) -> None:
        (self._deflater or self._file).write(records)

    def _finish(self) -> None:
        if self._deflater is not None:
            self._deflater.finish()
        self._file.finish()

    def _publish(self) -> None:
        self._finish()
        try:
            self._file.publish()
        except OSError as error:
            if error.errno not in NO_RENAMING or not (kept := self._file.keep()):
                raise
            problem = f"{error.strerror}. The finished file could not be renamed, and is {kept}"
            raise OSError(error.errno, problem, error.filename) from None

    def _discard(self) -> None:
        if self._deflater is not None:
            self._deflater.stop()
        self._file.discard()

    def _keep(self) -> str | None:
        self._finish()
        return self._file.keep()
