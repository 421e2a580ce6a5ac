"""Scratch files for what can only be read in order, so that it can then be read in any order."""

from __future__ import annotations

import errno
import io
import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from .._messages import arg, safe_text, size_text
from .._native import Output, Run
from .._system import nameless_file, open_file
from .._threads import map_all, usable_cpus
from .local import LocalPath, version_of
from .location import FileVersion
from .lock import SplitLock
from .temporary import Temporaries

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_STEM = "+spool"  # which no split can have
_LARGE = 64 << 20
_NEW_FILE = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND


def _scratch_error(number: int, folder: LocalPath, problem: str) -> OSError:
    error = OSError(
        safe_text(
            f"{folder}: {problem}; free some space there, or name another folder as "
            f"{arg('scratch')}"
        )
    )
    error.errno = number
    return error


class SpoolFile:
    """A scratch file to which one thread appends. `path` is None if it has no name."""

    def __init__(self, spool: Spool, file: io.FileIO, path: LocalPath | None) -> None:
        self._spool, self.file, self.path, self.size = spool, file, path, 0

    def write(self, data: ReadableBuffer) -> int:
        """Appends the data, and returns the offset at which it starts."""
        view, start = memoryview(data).cast("B"), self.size
        self.size += len(view)
        try:
            while view:
                view = view[self.file.write(view) :]
        except OSError as error:
            raise self._spool.explain(error) from None
        self._spool.count(self.size - start)
        return start

    def write_run(self, run: Run) -> int:
        """As `write`, and it empties the run."""
        start = self.size
        self.size += len(run)
        try:
            run.write_to(Output(self.file.fileno()))
        except OSError as error:
            raise self._spool.explain(error) from None
        self._spool.count(self.size - start)
        return start

    def version(self) -> FileVersion:
        return version_of(os.fstat(self.file.fileno()))


class Spool:
    """One call's scratch files, in a folder that is made when it is first needed.

    They have no names, so that they go with the process however it ends. If they are `shared` with
    other processes they need names, and a later call removes those that a killed one left.
    """

    def __init__(self, folder: LocalPath, shared: bool) -> None:
        self._folder, self._shared = folder, shared
        self.on_bytes: Callable[[int], object] = lambda size: None
        self._presence = SplitLock(folder, _STEM)
        self._files: list[SpoolFile] = []
        self._made: list[LocalPath] | None = None
        self._lock = threading.Lock()

    @cached_property
    def _temporaries(self) -> Temporaries:
        return Temporaries(self._folder, _STEM)

    def explain(self, error: OSError) -> OSError:
        problem = f"the input cannot be spooled ({error.strerror})"
        return _scratch_error(error.errno or 0, self._folder, problem)

    def count(self, size: int) -> None:
        with self._lock:
            self.on_bytes(size)

    def _prepare(self) -> None:
        if self._made is not None:
            return
        self._made, folder = [], self._folder
        while not folder.exists():
            self._made.append(folder)
            folder = folder.parent
        self._folder.make_folder()
        self._presence.in_turn(lambda: self._temporaries.remove_orphans(self._presence.alone()))
        if not self._shared:
            self._presence.release()

    def room(self) -> int:
        with self._lock:
            self._prepare()
        return shutil.disk_usage(self._folder.native).free

    def check_room(self, size: int) -> None:
        if size > (free := self.room()):
            problem = f"spooling the input takes {size_text(size)}, and {size_text(free)} are free"
            raise _scratch_error(errno.ENOSPC, self._folder, problem)

    def new_file(self) -> SpoolFile:
        with self._lock:
            self._prepare()
            path = self._folder / self._temporaries.new().name if self._shared else None
            try:
                if path is None:
                    file = nameless_file(self._folder.native)
                else:
                    file = io.FileIO(open_file(path.native, _NEW_FILE), "r+")
            except OSError as error:
                raise self.explain(error) from None
            self._files.append(SpoolFile(self, file, path))
            return self._files[-1]

    def close(self) -> None:
        """Removes the files, and the folders that it made if nothing else is in them."""
        files, self._files = self._files, []
        # Freeing a gigabyte's pages takes the kernel a tenth of a second.
        is_large = sum(each.size for each in files) > _LARGE
        map_all(lambda each: each.file.close(), files, usable_cpus() if is_large else 1)
        if self._made is not None:
            with suppress(OSError):
                self._temporaries.remove_own()
            self._presence.release()
            for folder in self._made:
                folder.remove_empty_folder()
