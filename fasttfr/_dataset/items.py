"""A shard's item list: which inputs it was made from. docs/format.md describes the file."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import Strings, crc32c
from .._storage.location import Bytes, Location
from .manifest import ShardEntry

Hashes = NDArray[np.uint64]

# `size` and `version` are the input's stamp. A hash of 0 is unknown. `features` covers all else
# that shapes the record, and `source_id` is the id that a record with boxes has.
ITEM = np.dtype(
    [
        ("size", "<i8"),
        ("version", "<i8"),
        ("content", "<u8"),
        ("mask", "<u8"),
        ("label", "<u8"),
        ("features", "<u8"),
        ("group", "<u8"),
        ("source_id", "<i8"),
        ("stored", "?"),
    ]
)
# An item that was read from its record has no `features`. It has this version if the stored
# picture may have been converted, so that its size and content need not be those of its file.
CONVERTED = -2


def mixed(first: Hashes, second: Hashes | int) -> Hashes:
    """Mixes two hashes by SplitMix64's last step. Item lists and cuts depend on its values."""
    hashes = first * np.uint64(0x9E3779B97F4A7C15)
    hashes += np.asarray(second, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    hashes ^= hashes >> np.uint64(31)
    return hashes


def keys_of(names: Strings) -> Strings:
    """Makes names unique: one that comes again gets a zero byte and its count."""
    hashes = np.sort(names.hashes(0))
    if not (hashes[1:] == hashes[:-1]).any():
        return names
    seen, keys = Counter[bytes](), []
    for name in names:
        keys.append(name + b"\0%d" % seen[name] if seen[name] else name)
        seen[name] += 1
    return Strings.of(keys)


def name_of(key: bytes) -> bytes:
    return key.partition(b"\0")[0]


def positions_among(known: Hashes, wanted: Hashes) -> NDArray[np.int64]:
    """Returns the first position of each wanted hash among the known ones, or -1."""
    if not len(known):
        return np.full(len(wanted), -1, np.int64)
    order = np.argsort(known, kind="stable")
    found = order[np.minimum(known[order].searchsorted(wanted), len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


@dataclass(frozen=True)
class Items:
    """A row of the type ITEM for each key, in the order of the shard."""

    keys: Strings
    rows: NDArray[np.void]

    @classmethod
    def of_keys(cls, keys: Strings) -> Items:
        return cls(keys, np.zeros(len(keys), ITEM))

    @classmethod
    def joined(cls, parts: Sequence[Items]) -> Items:
        keys = Strings.join([(b"", part.keys) for part in parts])
        return cls(keys, np.concatenate([np.zeros(0, ITEM), *(part.rows for part in parts)]))

    def take(self, positions: NDArray[np.int64]) -> Items:
        return Items(self.keys.take(positions), self.rows.take(positions))

    def file_parts(self, entry: ShardEntry) -> list[Bytes]:
        return file_parts(self.keys, {"crc32c": entry.crc32c}, self.rows.view(np.uint8).data)


def file_parts(keys: Strings, head: dict[str, Any], tail: Bytes = b"") -> list[Bytes]:
    """Returns a file for `read_keys`. Its parts are not joined, which would double the memory."""
    line = json.dumps({"count": len(keys), **head}).encode() + b"\n"
    parts: list[Bytes] = [line, keys.offsets.view(np.uint8).data, keys.data, tail]
    checksum = 0
    for part in parts:
        checksum = crc32c(part, checksum)
    return [*parts, checksum.to_bytes(4, "little")]


def read_keys(file: Location) -> tuple[Strings, dict[str, Any], memoryview] | None:
    """Returns the keys, the head and the tail, or None if the file is missing or torn."""
    data = file.read() or b""
    checked, start = memoryview(data)[:-4], data.find(b"\n") + 1
    if not 0 < start < len(checked) or crc32c(checked) != int.from_bytes(data[-4:], "little"):
        return None
    head, body = json.loads(data[:start]), checked[start:]
    offsets = np.frombuffer(body, np.int64, head["count"] + 1)
    end = offsets.nbytes + int(offsets[-1])
    return Strings(bytes(body[offsets.nbytes : end]), offsets), head, body[end:]


def read_items(file: Location, entry: ShardEntry) -> Items | None:
    """Returns None unless the file is whole, and describes this very shard of pictures."""
    is_of_pictures = entry.has_items or entry.check is not None
    if not is_of_pictures or (found := read_keys(file)) is None:
        return None
    keys, head, tail = found
    rows = np.frombuffer(tail, ITEM)
    skipped = np.flatnonzero(~rows["stored"]).tolist()
    fits = head["crc32c"] == entry.crc32c and skipped == [item for item, _ in entry.skipped]
    return Items(keys, rows) if fits and len(keys) == entry.planned else None
