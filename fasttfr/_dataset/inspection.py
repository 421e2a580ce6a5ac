"""Looks into stored shards, where their manifest or their size does not tell enough."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable

import numpy as np
from numpy.typing import NDArray

from .._native import Scanner
from .._storage.compression import HEAD_SIZE, Inflater, detect
from .._storage.location import Location
from .manifest import Commit, Manifest
from .split import Split

_TAIL = 48  # bytes: more than a line of an index
_CHECKSUM, _GZIP_ZEROS = 4, 10  # so many last bytes are never all zero, even in an empty gzip file
_NO_LIMIT = 2**62


def _tail(file: Location) -> bytes:
    with file.open() as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL, 0))
        return stream.read()


def is_torn(shard: Location, index: Location | None, size: int) -> bool:
    """Whether a power cut has damaged a shard of the right size, or its index.

    It leaves files short, or with zeros at the end.
    """
    if not size:
        return False
    try:
        if not any(_tail(shard)[-(_GZIP_ZEROS if index is None else _CHECKSUM) :]):
            return True
        return index is not None and sum(map(int, _tail(index).split()[-2:])) != size
    except (FileNotFoundError, ValueError):
        return True


def good_records(file: Location) -> Generator[bytes, None, None]:
    """Yields the file's undamaged records, and passes over any damage between them."""
    with file.open() as stream:
        head = b""
        while len(head) < HEAD_SIZE and (more := stream.read(HEAD_SIZE - len(head))):
            head += more
        compression = detect(head)
        stream.seek(0)
        source = Inflater(stream, compression) if compression else stream
        scanner = Scanner(source, str(file), _NO_LIMIT, lambda start, end, reason: None)
        while records := scanner.records():
            yield from records


def _record_hashes(files: Iterable[Location]) -> NDArray[np.int64]:
    return np.fromiter((hash(record) for file in files for record in good_records(file)), np.int64)


def losing_records(split: Split, commit: Commit, stored: Manifest | None) -> Location | None:
    """Returns a file with a record that the commit would lose, or None.

    Only files that `stored`, the present manifest, does not show to stay the same are read.
    """
    shards = commit.manifest.shards
    before = {each.name: each.content for each in stored.shards} if stored else {}
    changed = {i for i in commit.staged if before.get(shards[i].name) != shards[i].content}
    staying = {each.name for index, each in enumerate(shards) if index not in changed}
    staying.update(commit.renamed.values())
    kept = None
    for name in split.own_files(commit.manifest, set(split.folder.file_names()) - staying):
        if len(held := _record_hashes([split.folder / name])):
            if kept is None:
                kept = np.sort(_record_hashes(split.staged_files(index).shard for index in changed))
            if np.any(kept.searchsorted(held) == kept.searchsorted(held, "right")):
                return split.folder / name
    return None
