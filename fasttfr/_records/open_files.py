"""The one budget of file descriptors that all Datasets of a process share.

There is no lock for a fork to inherit: each step is one atomic operation on a deque or a list.
A file that is dropped here stays open until the reads that are using it have ended.
"""

from __future__ import annotations

import errno
import os
import weakref
from collections import deque

from .._native import Descriptor, RandomAccess
from .._system import descriptor_limit, open_file

_MOST_OPEN_FILES = 512  # leaves the program descriptors below 1024, which select() needs

_kept: deque[tuple[weakref.ref[RandomAccess], int]] = deque()  # oldest first


def _budget() -> int:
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


def open_for_reading(path: str) -> int:
    """If the process has run out of descriptors, the Datasets give theirs back."""
    try:
        return open_file(path, os.O_RDONLY)
    except OSError as error:
        if error.errno not in (errno.EMFILE, errno.ENFILE):
            raise
    _close_oldest(0)
    return open_file(path, os.O_RDONLY)


def keep_open(dataset: RandomAccess, number: int, descriptor: Descriptor) -> None:
    dataset._open_files[number] = descriptor
    _kept.append((weakref.ref(dataset), number))
    _close_oldest(_budget())
