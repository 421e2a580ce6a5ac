"""Opens a Parquet file to be read a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._errors import StorageError
from .._storage.local import LocalPath
from .._storage.location import Location
from .frames import damaged_parquet

_READ_BYTES = 1 << 20


@contextmanager
def opened_parquet(file: Location, metadata: Any = None) -> Iterator[Any]:
    import pyarrow
    from pyarrow import parquet

    opened = pyarrow.OSFile(file.native) if isinstance(file, LocalPath) else file.open()
    with opened as stream:
        try:
            yield parquet.ParquetFile(
                stream,
                metadata=metadata,
                buffer_size=_READ_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
        except (pyarrow.ArrowException, OSError) as error:
            is_explained = isinstance(error, StorageError | PermissionError | MemoryError)
            if is_explained or getattr(error, "errno", None):
                raise
            raise damaged_parquet(str(file), error) from error
