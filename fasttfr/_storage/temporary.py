"""Temporary files whose names say who writes them, so that only a dead writer's are removed.

A free lock alone proves nothing: on NFS with nolock, Lustre with localflock and FUSE mounts, each
node has locks of its own.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import os
import re

from .._system import fsdecode, fsencode, has_ended, host_name, open_file
from .base import Location, temporary_prefix
from .local import LocalPath

_ENDING = re.compile(r"([0-9a-f]{12})-([0-9]{1,9})-[0-9a-f]{8}-[0-9]+\.tmp")
_UNSHARED = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}


def _text_of(path: str) -> str:
    return fsdecode(LocalPath(path).read() or b"")


def _process_table() -> str:
    """Returns a digest that is equal for processes of one boot and container, which share ids."""
    try:
        table = _text_of("/proc/sys/kernel/random/boot_id") + os.readlink("/proc/self/ns/pid")
    except OSError:
        table = host_name()
    return hashlib.sha256(fsencode(table)).hexdigest()[:12]


def _is_unshared(folder: Location) -> bool:
    """Whether only this kernel mounts the folder, so that its locks reach every writer."""
    if not isinstance(folder, LocalPath):
        return False
    descriptor = open_file(folder.native, os.O_RDONLY)
    try:
        mount = re.search(r"^mnt_id:\s*(\d+)", _text_of(f"/proc/self/fdinfo/{descriptor}"), re.M)
    finally:
        os.close(descriptor)
    kind = mount and re.search(rf"^{mount[1]} .* - (\S+)", _text_of("/proc/self/mountinfo"), re.M)
    return bool(kind and kind[1] in _UNSHARED)


class Temporaries:
    """One writer's temporary files in a folder. Their names start with that of their split."""

    def __init__(self, folder: Location, stem: str) -> None:
        self._folder, self._prefix = folder, temporary_prefix(stem)
        self._table = _process_table()
        self._own = f"{self._prefix}{self._table}-{os.getpid()}-{os.urandom(4).hex()}-"
        self._numbers = itertools.count()

    def new(self) -> Location:
        return self._folder / f"{self._own}{next(self._numbers)}.tmp"

    def remove_own(self) -> None:
        for name in self._folder.file_names(hidden=True):
            if name.startswith(self._own):
                (self._folder / name).remove()

    def remove_orphans(self, alone: bool | None) -> None:
        """Removes the split's files whose writers are provably dead.

        `alone` says whether the split's lock shows no other writer.
        """
        lock_is_proof = functools.cache(lambda: bool(alone) and _is_unshared(self._folder))
        for name in self._folder.file_names(hidden=True):
            ending = name.startswith(self._prefix) and _ENDING.fullmatch(name, len(self._prefix))
            if ending and (
                has_ended(int(ending[2])) if ending[1] == self._table else lock_is_proof()
            ):
                (self._folder / name).remove()
