"""Opens a shard for reading: its compression, its scanner and its place in a manifest."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, BinaryIO, cast

from .._catalog.shards import Shard
from .._dataset.index import Offsets, scanned_offsets, stored_offsets
from .._errors import CorruptRecordError, DatasetError
from .._messages import counted, warn
from .._native import Scanner
from .._storage.compression import HEAD_SIZE, Inflater, detect, holds_records, unreadable_codec
from .._storage.local import LocalPath, version_of
from .._storage.location import FileVersion, Location
from .._storage.remote import RemotePath
from .._storage.transfers import Download, no_ranges

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Opener = Callable[[Shard], AbstractContextManager[Scanner]]

MAX_RECORD_SIZE = 2 << 30
# As the limit of `scanning`, this lets a record pass MAX_RECORD_SIZE if its file is as large.
ANY_RECORD_SIZE = 2**62

_FEW_RECORDS = 100
_RIEGELI = bytes.fromhex("83af70d10d884a3f")  # how every such file starts

_OTHER_FILES = {
    b"\xff\xd8\xff": "a JPEG image; write_images converts those",
    b"\x89PNG": "a PNG image; write_images converts those",
    b"PK\x03\x04": "a ZIP archive",
    b"PAR1": "a Parquet file",
    b"version http": "a Git LFS pointer; run `git lfs pull`",
}


@dataclass(frozen=True)
class LostRange:
    """Bytes that a reader passed over. ``end`` is None if the rest of the file is lost."""

    path: str
    start: int
    end: int | None
    reason: str

    def __str__(self) -> str:
        extent = "to the end" if self.end is None else f"to {self.end:,}"
        return f"{self.path}: bytes {self.start:,} {extent}: {self.reason}"


class _Peeked(io.RawIOBase):
    """A stream whose first bytes have been read into `head`, and which gives them again."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.head = file, b""
        self.origin = file.tell() if file.seekable() else None
        self._readinto = cast(io.RawIOBase, file).readinto
        while len(self.head) < HEAD_SIZE and (more := file.read(HEAD_SIZE - len(self.head))):
            self.head += more
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.origin is not None

    def tell(self) -> int:
        return self._file.tell() - len(self._unread) - (self.origin or 0)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._unread = b""
        self._file.seek((self.origin or 0) + offset)
        return offset

    def readinto(self, buffer: WriteableBuffer) -> int:
        if not self._unread:
            return cast(int, self._readinto(cast(memoryview, buffer)))
        view = memoryview(buffer)
        taken, self._unread = self._unread[: len(view)], self._unread[len(view) :]
        view[: len(taken)] = taken
        return len(taken)


class CodecProblem(str):
    """The reason for losing a whole file in which no place is damaged."""


def _codec_problem(head: bytes, path: str) -> CodecProblem | None:
    is_named_so = ".array_record" in os.path.basename(path).replace("arrayrecord", "array_record")
    if head.startswith(_RIEGELI) or (
        head and is_named_so and not (detect(head) or holds_records(head))
    ):
        return CodecProblem(
            "the file is in the format of ArrayRecord or Riegeli, and fasttfr reads only "
            "TFRecords; with TensorFlow Datasets, build it again with file_format='tfrecord'"
        )
    codec = unreadable_codec(head, path)
    if codec is None:
        return None
    return CodecProblem(
        f"the file is compressed with {codec}, and fasttfr reads only gzip and zlib; decompress it "
        "first, or write it again with gzip"
    )


def _first_problem(path: str, head: bytes, compression: str | None, advising: bool = True) -> str:
    """Returns the reason to give if the file does not start with a record."""
    if path.lower().endswith((".tar", ".tar.gz", ".tgz")):  # a tar has no signature at its start
        return (
            "this is not a TFRecord file, and it is named like a tar archive; unpack any shards "
            "in it, or convert its pictures with write_images"
        )
    if compression:
        return f"this {compression} file does not hold TFRecords"
    what = next((text for magic, text in _OTHER_FILES.items() if head.startswith(magic)), None)
    if what:
        return f"this is not a TFRecord file: it is {what}"
    advice = " (try `fasttfr repair`)" if advising else ""
    return f"this is not a TFRecord file, or its first header is damaged{advice}"


@contextmanager
def scanning(
    shard: Shard,
    compression: str | None = "auto",
    limit: int = MAX_RECORD_SIZE,
    on_lost: Callable[[LostRange], None] | None = None,
    start: int = 0,
    count: int | None = None,
) -> Iterator[Scanner]:
    """Gives a scanner of `count` records from `start`, or of all.

    Leave the block only by reading to the end or by an exception, since it then compares what was
    read with the manifest. With `on_lost`, damage is passed over and reported there.
    """
    lost = []

    def on_skip(first: int, end: int | None, reason: str) -> None:
        lost.append(first)
        if on_lost is not None:
            on_lost(LostRange(shard.path, first, end, reason))

    with shard.open(sparingly=bool(start or count)) as file:
        if shard.version is not None and isinstance(shard.source, Location):
            now = (
                file.version if isinstance(file, Download) else version_of(os.fstat(file.fileno()))
            )
            check_unchanged(shard, now)
        stream = _Peeked(file)
        if codec_problem := _codec_problem(stream.head, shard.path):
            if on_lost is None:
                raise CorruptRecordError(shard.path, 0, 0, codec_problem)
            on_skip(0, None, codec_problem)
            yield Scanner(io.BytesIO(), shard.path, limit, None, None, 0, 0)
            return
        found = detect(stream.head)
        if compression not in ("auto", found) and stream.head and (found or on_lost is None):
            problem = f"the file is {found or 'not compressed'}; leave compression out"
            raise CorruptRecordError(shard.path, 0, 0, f"expected {compression=}, but {problem}")
        index, offset, end = 0, 0, math.inf
        is_download = isinstance(file, Download)
        jumps = (start or (count and is_download)) and stream.seekable() and not found
        if jumps and isinstance(shard.source, Location) and shard.source.can_seek():
            offsets = record_offsets(shard)
            index = min(start, len(offsets) - 1)
            offset = stream.seek(int(offsets[index]))
            end = end if count is None else int(offsets[: start + count + 1][-1])
        if is_download:
            cast(Download, file).ahead_until = end
        is_direct = not found and isinstance(shard.source, LocalPath) and stream.origin == 0
        if limit == ANY_RECORD_SIZE:
            limit = max(MAX_RECORD_SIZE, os.fstat(file.fileno()).st_size if is_direct else 0)
        source: Any = Inflater(cast(BinaryIO, stream), found) if found else stream
        scanner = Scanner(
            source,
            shard.path,
            limit,
            None if on_lost is None else on_skip,
            _first_problem(shard.path, stream.head, found, advising=on_lost is None),
            index,
            offset,
            None if count is None else start - index + count,
        )
        if is_direct:
            scanner.read_directly(file.fileno())
        while scanner.index < start and scanner.skip(start - scanner.index):
            pass
        yield scanner
    if count is not None and scanner.index != start + count:
        raise DatasetError(
            f"{shard.path} has fewer records than when it was counted; open it again"
        )
    if count is None and not lost:
        _compare(shard, scanner.index, scanner.crc)


def _compare(shard: Shard, records: int, crc: int | None = None) -> None:
    """Raises unless the records that were found are those that were declared."""
    if shard.declared_records not in (None, records):
        problem = (
            f"has {counted(records, 'record')} and {shard.declared_by} says "
            f"{shard.declared_records:,}; copy it or build the dataset again, or move it to "
            "another folder to read it as it is"
        )
        raise DatasetError(f"{shard.path} {problem}")
    entry = shard.entry
    if entry is not None and (records != entry.records or crc not in (None, entry.crc32c)):
        detail = "other records than its manifest says"
        if records != entry.records:
            detail = f"{records:,} records and its manifest says {entry.records:,}"
        problem = (
            f"has {detail}. If it was replaced on purpose, move it away from the _fasttfr folder "
            "beside it; otherwise delete it, and repeat the call that wrote it"
        )
        raise DatasetError(f"{shard.path} {problem}")


def check_unchanged(shard: Shard, now: FileVersion) -> None:
    """Raises unless the file is the one that was found, or has the checksum listed for it."""
    if shard.version is None or shard.version.is_still(now):
        return
    if shard.entry is None or shard.entry.size != now.size:
        raise DatasetError(shard.replaced())
    try:
        count_checked(Shard(shard.source, shard.entry), ANY_RECORD_SIZE)
    except DatasetError:
        raise DatasetError(shard.replaced()) from None
    shard.version = now.lasting()


def compression_in(file: Location) -> str | None:
    """Returns the file's compression. It refuses a pipe, since callers open the file again."""
    with file.open_sparingly() as stream:
        if not stream.seekable() and isinstance(file, LocalPath):
            raise DatasetError(f"{file} is a pipe, which can be read only once; save it to a file")
        return detect(stream.read(HEAD_SIZE))


def refuse_pipe(shard: Shard) -> None:
    """Raises if the shard is a named pipe. Readers that make several passes call it first."""
    if isinstance(shard.source, LocalPath) and not shard.size():
        compression_in(shard.source)  # Only opening it tells a pipe from an empty file.


def has_offsets(file: Location) -> bool:
    """Whether the file's records can be read by their positions."""
    return not compression_in(file) and file.can_seek()


def record_offsets(shard: Shard, trust_index: bool = True) -> Offsets:
    """Returns the offsets of an uncompressed file's records, from its index or else its headers."""
    if not isinstance(shard.source, Location):
        raise TypeError("random access needs a path or URL, not a file object")
    if shard.offsets is not None:
        return shard.offsets
    size = shard.following(lambda file: file.size())
    file = shard.source
    if not file.can_seek():
        raise DatasetError(no_ranges(str(file)))
    expected = shard.entry.records if shard.entry else 0
    offsets = stored_offsets(file, size, expected) if trust_index and size else None
    scanned = offsets is None
    if offsets is None:
        if kind := compression_in(file):
            raise DatasetError(
                f"{file} is compressed with {kind}, so it has no random access; read it with "
                "Reader or Stream, or write it without compression"
            )
        if remote := isinstance(file, RemotePath):
            shard.version = shard.version or file.version()  # the one that the offsets fit
        with file.open_sparingly() as stream:
            offsets, whole = scanned_offsets(stream, size, expected, remote)
            if not whole:  # the scanner says what is wrong there
                stream.seek(0)
                head = stream.read(HEAD_SIZE)
                if codec_problem := _codec_problem(head, shard.path):
                    raise CorruptRecordError(shard.path, 0, 0, codec_problem)
                problem = _first_problem(shard.path, head, None)
                index, offset = len(offsets) - 1, stream.seek(int(offsets[-1]))
                Scanner(stream, shard.path, 2**63, None, problem, index, offset).skip()
                raise DatasetError(f"{file} changed while it was read")
    _compare(shard, len(offsets) - 1)
    if scanned and isinstance(file, RemotePath):
        shard.offsets = offsets
        if trust_index and len(offsets) > _FEW_RECORDS:
            warn(
                f"files in {file.parent} have no index, so each process that opens them must find "
                "their records again; run `fasttfr index` on them once"
            )
    return offsets


def count_checked(shard: Shard, limit: int = MAX_RECORD_SIZE) -> int:
    """Counts the records by reading and checking all of them."""
    with scanning(shard, limit=limit) as scanner:
        while scanner.skip():
            pass
    return scanner.index


def count_quickly(shard: Shard) -> int:
    """Counts the records by the cheapest means: the manifest, the offsets, or else by reading."""
    if shard.entry is not None:
        return shard.entry.records
    if isinstance(shard.source, Location) and has_offsets(shard.source):
        return len(record_offsets(shard)) - 1
    return count_checked(shard)
