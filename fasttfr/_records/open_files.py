"""Shards that are read by offset, and the one budget of descriptors for all those of a process.

There is no lock for a fork to inherit: each step is one atomic operation on a deque or a list.
A file that is dropped here stays open until the reads that are using it have ended.
"""

from __future__ import annotations

import errno
import os
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial

from .._catalog.shards import Shard
from .._dataset.index import Offsets
from .._native import Decoder, Descriptor, RandomAccess
from .._storage.local import version_of
from .._storage.location import Location
from .._storage.remote import RangeReader, RemotePath
from .._system import announce_read, descriptor_limit, native, open_file
from .amending import amender_of
from .scan import check_unchanged, record_offsets

_MOST_OPEN_FILES = 512  # leaves the program descriptors below 1024, which select() needs

_kept: deque[tuple[weakref.ref[RandomAccess], int]] = deque()  # oldest first


def descriptor_budget() -> int:
    return max(1, min(_MOST_OPEN_FILES, descriptor_limit() // 4))


def _close_oldest(keeping: int) -> None:
    while len(_kept) > keeping:
        try:
            reference, number = _kept.popleft()
        except IndexError:  # another thread took the last one
            return
        dataset = reference()
        if dataset is not None:
            dataset._open_files[number] = None


def _open_for_reading(path: str) -> int:
    """Opens a file. If the process has run out of descriptors, the shards give theirs back
    first."""
    try:
        return open_file(path, os.O_RDONLY)
    except OSError as error:
        if error.errno not in (errno.EMFILE, errno.ENFILE):
            raise
    _close_oldest(0)
    return open_file(path, os.O_RDONLY)


def pinned_offsets(shard: Shard) -> Offsets:
    """Returns the shard's offsets, and notes the file's version, since they fit only that one."""
    if shard.version is None and isinstance(shard.source, Location):
        shard.version = shard.source.version().lasting()
    return record_offsets(shard)


def _remote_reader(shard: Shard) -> Callable[[int, int], bytes]:
    reader = cache(lambda file: RangeReader(file, partial(check_unchanged, shard)))
    return lambda start, end: shard.following(lambda file: reader(file)(start, end))


class OpenShards(RandomAccess):
    """Reads records by number. It opens a file at its first use, and checks that it is
    unchanged."""

    def _prepare(self, shards: list[Shard], offsets: Sequence[Offsets], decoder: Decoder) -> None:
        self._shards = shards
        self._load([each.path for each in shards], offsets, decoder, list(map(amender_of, shards)))

    def _open(self, number: int) -> Descriptor | Callable[[int, int], bytes]:
        shard = self._shards[number]
        if isinstance(shard.source, RemotePath):
            reader = self._open_files[number] = _remote_reader(shard)
            return reader
        handle = shard.following(lambda file: _open_for_reading(native(file.absolute)))
        descriptor = Descriptor(handle)
        check_unchanged(shard, version_of(os.fstat(handle)))
        self._open_files[number] = descriptor
        _kept.append((weakref.ref(self), number))
        _close_oldest(descriptor_budget())
        return descriptor

    def _announce(self, files: list[int], numbers: list[int]) -> None:
        """Lets the system fetch these records of open files all at once, instead of one by one."""
        for file, number in zip(files, numbers, strict=True):
            descriptor = self._open_files[file]
            if isinstance(descriptor, Descriptor):
                start, end = self._record_offsets[file][number : number + 2].tolist()
                announce_read(descriptor.fd, start, end - start)
