"""tf.io's writer, iterator and file helpers."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass
from types import TracebackType
from typing import Any

from .._records.reader import Reader
from .._records.writer import Writer
from .._storage.local import LocalFile, LocalPath
from .._storage.location import PathLike, locate
from .._storage.remote import RemotePath
from .._system import native


class TFRecordCompressionType:
    """TensorFlow 1's names for the compressions."""

    NONE, ZLIB, GZIP = 0, 1, 2


_COMPRESSIONS = {
    None: None,
    "": None,
    0: None,
    1: "zlib",
    2: "gzip",
    "ZLIB": "zlib",
    "GZIP": "gzip",
}


@dataclass
class TFRecordOptions:
    """TensorFlow's options. The type and the level apply; the rest only tune its own zlib.

    Example::

        from fasttfr import compat as tf

        options = tf.io.TFRecordOptions(compression_type="GZIP")
    """

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        if self.compression_type not in _COMPRESSIONS:
            raise ValueError(
                f"compression_type must be 'GZIP', 'ZLIB' or '', got {self.compression_type!r}"
            )
        if self.compression_level not in (None, *range(-1, 10)):
            raise ValueError(f"compression_level must be -1 to 9, got {self.compression_level!r}")


class _InPlace(Writer):
    """A Writer that writes under the file's final name from the start, as TensorFlow's does."""

    _forked = False

    def __init__(self, path: PathLike, options: TFRecordOptions) -> None:
        target = locate(path)
        file = LocalFile(target, None, None) if isinstance(target, LocalPath) else target.create()
        self._attach(file, _COMPRESSIONS[options.compression_type], options.compression_level)
        self._start(None)

    def flush(self) -> None:
        self._flush(self._file.flush if self._deflater is None else self._deflater.flush)

    def _disown(self) -> None:
        # As in TensorFlow, a script may open a writer for a child process to fill and close.
        self._forked = True
        if not self._closed and self._encoder.rows:
            super()._disown()

    def __del__(self) -> None:
        if not self._closed and not self._forked:
            self.close()


class TFRecordWriter:
    """Writes in place, as TensorFlow's does, and closes itself when it is collected.

    Example::

        from fasttfr import compat as tf

        with tf.io.TFRecordWriter("plain.tfrecord") as writer:
            writer.write(tf.train.Example().SerializeToString())
    """

    def __init__(self, path: PathLike, options: Any = None) -> None:
        if not hasattr(options, "compression_type"):
            options = TFRecordOptions(options)
        self._writer = _InPlace(path, options)

    def write(self, record: bytes | bytearray | str) -> None:
        """Write one serialized record."""
        self._writer.write(record.encode() if isinstance(record, str) else record)

    def flush(self) -> None:
        """Make the records so far readable in a local file."""
        self._writer.flush()

    def close(self) -> None:
        """Finish the file. A second call does nothing."""
        self._writer.close()

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()


def tf_record_iterator(path: PathLike, options: Any = None) -> Iterator[bytes]:
    """Yield the records of a file. The content tells its compression, whatever the options.

    Example::

        from fasttfr import compat as tf

        records = list(tf.python_io.tf_record_iterator("members.tfrecord"))
    """
    return Reader(path).records()


class GFile:
    """Opens a path or URL; without ``b`` in the mode, as UTF-8 text.

    Example::

        from fasttfr import compat as tf

        with tf.io.gfile.GFile("members.tfrecord", "rb") as file:
            data = file.read()
    """

    def __init__(self, name: PathLike, mode: str = "r") -> None:
        location, binary = locate(name), mode.replace("b", "").replace("t", "") + "b"
        if isinstance(location, RemotePath):
            file = location.call("open", binary)
        else:
            file = open(native(location.absolute), binary)  # noqa: SIM115 - closed by close()
        self._file: Any = file if "b" in mode else io.TextIOWrapper(file, "utf-8", newline="")
        self._location, self.name, self.mode = location, str(location), mode

    def write(self, content: str | bytes) -> None:
        """Write text or bytes, in either mode."""
        data = content.encode() if isinstance(content, str) else content
        self._file.write(data if "b" in self.mode else data.decode())

    def size(self) -> int:
        """Return the file's size in bytes."""
        return self._location.size()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_file"), name)

    def __iter__(self) -> Iterator[Any]:
        yield from self._file

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()


def read_file(filename: PathLike, name: str | None = None) -> bytes:
    """Return a file's bytes.

    Example::

        from fasttfr import compat as tf

        data = tf.io.read_file("members.tfrecord")
    """
    with GFile(filename, "rb") as file:
        return bytes(file.read())
