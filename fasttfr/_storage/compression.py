"""Tells GZIP and ZLIB around a stream of records, and reads them."""

from __future__ import annotations

import re
import struct
import zlib
from typing import Any, BinaryIO

from .._file_names import UNREAD_CODECS
from .._messages import arg
from .._native import walk_frames
from .pieces import PieceReader

HEAD_SIZE = 12  # enough to tell the compression

_ISAL_LEVEL = 2
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
HEADERS = {"gzip": b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03", "zlib": b"\x78\x9c"}
LAST_BLOCK = b"\x03\x00"
_STORED_BYTE = b"\x00\x01\x00\xfe\xff"  # the header of a block that holds one byte as it is

_OTHER_MAGIC = {
    "bzip2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
    "lz4": re.compile(rb"\x04\x22\x4d\x18"),
    "lzo": re.compile(rb"\x89LZO"),
    "snappy": re.compile(rb"\xff\x06\0\0sNaPpY|\x82SNAPPY"),
}


def compression_of(value: object, name: str = "") -> str | None:
    """Returns the user's choice once it is checked. A name that ends in .gz implies gzip."""
    implied = "gzip" if name.lower().endswith(".gz") else None
    if value is None or value == "":
        return implied
    if not isinstance(value, str) or value.lower() not in HEADERS:
        raise ValueError(f"compression must be 'gzip', 'zlib' or None, got {value!r}")
    if implied not in (None, value.lower()):
        raise ValueError(
            f"{name!r} ends in .gz, so {arg('compression')} cannot be {value!r}; rename it"
        )
    return value.lower()


def starts_with_record(head: bytes) -> bool:
    return len(walk_frames(head[:HEAD_SIZE])[0]) == 1


def detect(head: bytes) -> str | None:
    """Returns "gzip", "zlib" or None for a file with these first bytes."""
    # A plain file can start like a compressed one, so a good record header decides first.
    if len(head) < 2 or starts_with_record(head):
        return None
    for kind, bits in _WINDOW_BITS.items():
        try:
            zlib.decompressobj(bits).decompress(head[: 4 if kind == "gzip" else HEAD_SIZE], 1)
        except zlib.error:
            continue
        return kind
    return None


def unreadable_codec(head: bytes, name: str) -> str | None:
    """Returns the codec of a file that is compressed otherwise than with gzip or zlib."""
    if not head or starts_with_record(head) or detect(head):
        return None
    signed = (codec for codec, magic in _OTHER_MAGIC.items() if magic.match(head))
    # Hadoop's snappy and lz4 have no signature, so only a name can tell them.
    # Spark puts the codec before the format in some names, as in c000.snappy.tfrecord.
    endings = name.rpartition("/")[2].lower().split(".")[1:][-2:]
    named = (UNREAD_CODECS[ending] for ending in endings if ending in UNREAD_CODECS)
    return next(signed, None) or next(named, None)


def holds_records(head: bytes) -> bool:
    """Whether a file starts with a record, once inflated. That can take 1 KiB of it."""
    if kind := detect(head):
        try:
            head = zlib.decompressobj(_WINDOW_BITS[kind]).decompress(head, HEAD_SIZE)
        except zlib.error:
            return False
    return starts_with_record(head)


def isal_blocks(isal_zlib: Any, data: memoryview) -> bytes:
    """Returns deflate blocks that end on a byte, and do not end the stream. `data` is not empty.

    At a start without history, ISA-L 2.32 hashes its own address in place of the data, so equal
    inputs can give different bytes. The first byte is therefore stored, and serves as history.
    """
    first = bytes(data[:1])
    compressor = isal_zlib.compressobj(_ISAL_LEVEL, zlib.DEFLATED, -15, zdict=first)
    rest = compressor.compress(data[1:]), compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join([_STORED_BYTE, first, *rest])


def zlib_stream(data: memoryview) -> bytes:
    """Compresses quickly, and to the same bytes each time. `data` is not empty."""
    from isal import isal_zlib

    blocks, checksum = isal_blocks(isal_zlib, data.cast("B")), isal_zlib.adler32(data)
    return b"".join([HEADERS["zlib"], blocks, LAST_BLOCK, struct.pack(">I", checksum)])


class Inflater(PieceReader):
    """Reads every member to the true end. A cut, a bad checksum or junk is StreamDamage."""

    def __init__(self, file: BinaryIO, kind: str) -> None:
        from .inflation import Inflation

        super().__init__(Inflation(file, kind, _WINDOW_BITS[kind]).chunks())
