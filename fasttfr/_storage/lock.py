"""The locks of a local dataset folder. URLs, and file systems without locks, go unlocked.

The kernel drops a lock when its file is closed or its process dies, so none goes stale. A turn is
held by a plain `with` on the open file, which no KeyboardInterrupt can get past.
"""

from __future__ import annotations

import errno
import io
import itertools
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from .. import _system as system
from .base import Location, temporary_prefix
from .local import LocalPath, write_error

T = TypeVar("T")

TURN_FILE = ".turn"

_KERNEL_NOT_SUPPORTED = 524  # Linux's own ENOTSUPP, which Cray's DVS lets out
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, _KERNEL_NOT_SUPPORTED)
_MOST_STALE_FILES = 1000

_files: weakref.WeakSet[io.FileIO] = weakref.WeakSet()
_turns: weakref.WeakValueDictionary[tuple[str, int], io.FileIO] = weakref.WeakValueDictionary()


def _after_fork() -> None:
    """Closes the locks in a forked child, which may outlive a killed writer."""
    for file in _files:
        file.close()


system.after_fork(_after_fork)


def _lock(file: io.FileIO, *, shared: bool = False, wait: bool = True) -> bool | None:
    """Returns whether the lock was taken, or None where the file system has no locks."""
    try:
        system.lock(file, shared=shared, wait=wait)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return None
    return True


def _is_at(file: io.FileIO, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


class SplitLock:
    """One writer's locks: its presence at a split, and its turns at changing the folder.

    All the writers of a split share the presence lock, from `alone` until `release`. A turn
    excludes every other writer of the folder, whatever its split, and must be short.
    """

    def __init__(self, folder: Location, stem: str) -> None:
        self._folder = folder
        self._turn_path = system.native((folder / TURN_FILE).absolute)
        self._presence_path = system.native((folder / f"{temporary_prefix(stem)}lock").absolute)
        self._presence: io.FileIO | None = None

    def _open(self, path: str) -> io.FileIO:
        try:
            file = io.FileIO(path, "a+", opener=system.opener)
        except OSError as error:
            raise write_error(error, self._folder) from None
        _files.add(file)
        return file

    def in_turn(self, action: Callable[[], T]) -> T:
        """Runs the action while no other writer changes the folder.

        Turns can nest, since the garbage collector may close another writer during one.
        """
        owner = (self._turn_path, threading.get_ident())
        outer = _turns.get(owner)
        if not isinstance(self._folder, LocalPath) or (outer is not None and not outer.closed):
            return action()
        stale = itertools.count()
        while True:
            began = False
            try:
                with self._open(self._turn_path) as file:
                    _lock(file)
                    # Each holder removes the file at the end, so a lock on an older one is void.
                    if began := _is_at(file, self._turn_path):
                        try:
                            _turns[owner] = file
                            return action()
                        finally:
                            with suppress(OSError):
                                system.remove(self._turn_path)
            except OSError as error:
                if began:
                    raise
                self._raise_unless_stale(error, next(stale))

    def _raise_unless_stale(self, error: OSError, earlier: int) -> None:
        """Raises, unless NFS calls the file stale, as it does once another node has removed it."""
        if error.errno != errno.ESTALE or earlier >= _MOST_STALE_FILES:
            raise write_error(error, self._folder) from None

    def alone(self) -> bool | None:
        """Whether no other writer holds the split, or None without locks. Call it in a turn.

        Where locks are local to a node, True says nothing of the other nodes.
        """
        if not isinstance(self._folder, LocalPath):
            return None
        stale = itertools.count()
        while True:
            try:
                if self._presence is None or self._presence.closed:
                    self._presence = self._open(self._presence_path)
                alone = _lock(self._presence, wait=False)
                _lock(self._presence, shared=True)
                return alone
            except OSError as error:
                if self._presence is not None:
                    self._presence.close()
                self._raise_unless_stale(error, next(stale))

    def release(self) -> None:
        """Gives up the presence lock, if it is held. The last writer to leave removes its file."""
        presence = self._presence
        if presence is None or presence.closed:
            return

        def leave() -> None:
            alone = self.alone()
            with self._presence or presence as file:  # `alone` may have opened it again
                if alone is not False:
                    system.remove(self._presence_path)
                system.unlock(file)  # a child that was just forked may share the file

        with presence, suppress(OSError):
            self.in_turn(leave)
