"""All that the Python code does differently on Windows.

Inside the package every path uses '/': `with_slashes` makes one so, and `native` gives it back in
the form for a system call. Files are opened so that, as elsewhere, they can be renamed and removed
while they are open.
"""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

if sys.platform != "win32":
    import fcntl
    import resource

    CLOSED_PIPE = errno.EPIPE
    DENIED_ADVICE = "choose a folder that you can write to"

    fsencode, fsdecode = os.fsencode, os.fsdecode

    def with_slashes(path: str) -> str:
        return path

    def native(absolute: str) -> str:
        return absolute

    def absolute_path(path: str) -> str:
        """abspath alone would resolve "link/.." differently from the kernel."""
        return os.path.realpath(path) if ".." in path.split("/") else os.path.abspath(path)

    def path_in_url(rest: str) -> str:
        """Of what follows file://."""
        return rest

    def legal_name(name: str) -> str:
        """For a name that holds no separator or control character."""
        return name

    def open_file(path: str, flags: int) -> int:
        """As os.open. A folder can be opened for reading."""
        return os.open(path, flags, 0o666)

    # For `open`. Ctrl-C inside an opener of ours could leave a descriptor open.
    opener: Callable[[str, int], int] | None = None

    def nameless_file(folder: str) -> io.FileIO:
        """For appending and reading. It goes with the process, however that ends."""
        import tempfile

        return tempfile.TemporaryFile(buffering=0, dir=folder)

    def handle_of(descriptor: int) -> int:
        """What the C core knows an open file by."""
        return descriptor

    def descriptor_limit() -> int:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return sys.maxsize if limit == resource.RLIM_INFINITY else limit

    def copy_permissions(path: str, descriptor: int) -> None:
        os.fchmod(descriptor, os.stat(path).st_mode & 0o7777)

    def sync(descriptor: int) -> None:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # whose fsync leaves the data in the drive's cache
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)

    def sync_path(path: str) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)

    def remove(path: str) -> None:
        os.unlink(path)

    def replace(source: str, target: str, *, in_two_steps: bool) -> None:
        """Only with `in_two_steps` may the target's name be free for a moment."""
        os.replace(source, target)

    def lock(file: io.FileIO, *, shared: bool, wait: bool) -> None:
        """Replaces any lock that the file holds. Unless it waits, it may raise BlockingIOError."""
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB * (not wait))

    def unlock(file: io.FileIO) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)

    def host_name() -> str:
        return os.uname().nodename

    def has_ended(process: int) -> bool:
        try:
            os.kill(process, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        return False

    def after_fork(action: Callable[[], object]) -> None:
        """Runs it in each forked child."""
        os.register_at_fork(after_in_child=action)

    def before_fork(action: Callable[[], object]) -> None:
        os.register_at_fork(before=action)

    def result_of(future: Future[T]) -> T:
        """Ctrl-C ends the wait."""
        return future.result()

else:
    import ctypes
    import msvcrt
    import re
    import time
    from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID

    CLOSED_PIPE = errno.EINVAL
    DENIED_ADVICE = "close any program that has it open, or choose a folder that you can write to"

    _LONGEST_PLAIN_PATH = 247  # of a folder; a file's may have 259 characters
    _RESERVED = re.compile(r"(?=(?:con|prn|aux|nul|con(?:in|out)\$|(?:com|lpt)[0-9¹²³]) *(\.|$))")
    _READ, _WRITE, _WRITE_IN_PLACE, _DELETE, _SYNCHRONIZE = 0x120089, 0x120116, 2, 1 << 16, 1 << 20
    _SHARE_ALL, _MAY_BE_FOLDER, _DELETE_ON_CLOSE = 7, 1 << 25, 1 << 26
    _CREATE_NEW, _CREATE_ALWAYS, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 2, 3, 4
    _FAIL_AT_ONCE, _EXCLUSIVE = 1, 2
    _ACCESS_DENIED, _IN_USE, _LOCKED, _NO_SUCH_PROCESS = 5, 32, 33, 87
    _LOCKS_UNSUPPORTED = (1, 50)
    _PAUSES = (0.001, 0.01, 0.05, 0.2, 0.5, 1.0, 2.0)  # seconds between attempts

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    for _name, _result, *_arguments in (
        ("CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE),
        ("LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID),
        ("UnlockFile", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD),
        ("OpenProcess", HANDLE, DWORD, BOOL, DWORD),
        ("WaitForSingleObject", DWORD, HANDLE, DWORD),
        ("CloseHandle", BOOL, HANDLE),
    ):
        getattr(_kernel, _name).restype, getattr(_kernel, _name).argtypes = _result, _arguments

    # Those of os refuse bytes that are not UTF-8, which a name in an archive may hold.
    def fsencode(name: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> bytes:
        name = os.fspath(name)
        return name if isinstance(name, bytes) else name.encode(errors="surrogateescape")

    def fsdecode(name: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> str:
        name = os.fspath(name)
        return name if isinstance(name, str) else name.decode(errors="surrogateescape")

    def with_slashes(path: str) -> str:
        path = path.replace("\\", "/")
        return "//" + path[8:] if path.startswith("//?/UNC/") else path.removeprefix("//?/")

    def native(absolute: str) -> str:
        path = absolute.replace("/", "\\")
        if len(path.encode("utf-16-le", "surrogatepass")) <= 2 * _LONGEST_PLAIN_PATH:
            return path
        return "\\\\?\\" + ("UNC" + path[1:] if path.startswith("\\\\") else path)

    def absolute_path(path: str) -> str:
        return with_slashes(os.path.abspath(path))

    def path_in_url(rest: str) -> str:
        return rest[1:] if re.match("/[A-Za-z]:", rest) else rest

    def legal_name(name: str) -> str:
        name = re.sub(r'[<>:"|?*\udc80-\udcff]|[. ]$', "_", name)
        return "_" + name if _RESERVED.match(name.lower()) else name

    def _last_error(path: str | None = None) -> OSError:
        code = ctypes.get_last_error()
        return OSError(0, ctypes.FormatError(code), path, code)

    def open_file(path: str, flags: int) -> int:
        writes = flags & (os.O_WRONLY | os.O_RDWR)
        access = (0 if flags & os.O_WRONLY else _READ) | (_WRITE if writes else 0)
        if flags & os.O_APPEND:  # then a read, which moves the position, cannot misplace a write
            access &= ~_WRITE_IN_PLACE
        options = 0 if writes else _MAY_BE_FOLDER
        if flags & os.O_TEMPORARY:
            access, options = access | _DELETE, options | _DELETE_ON_CLOSE
        action = _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
        if flags & (os.O_EXCL | os.O_TRUNC):
            action = _CREATE_NEW if flags & os.O_EXCL else _CREATE_ALWAYS
        handle = _kernel.CreateFileW(path, access, _SHARE_ALL, None, action, options, None)
        if handle == HANDLE(-1).value:
            raise _last_error(path)
        try:
            return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
        except OSError:
            _kernel.CloseHandle(handle)
            raise

    opener = open_file

    def _hidden_file_in(folder: str) -> str:
        return native(with_slashes(os.path.join(folder, f".{os.urandom(6).hex()}.tmp")))

    def nameless_file(folder: str) -> io.FileIO:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND | os.O_TEMPORARY
        return io.FileIO(open_file(_hidden_file_in(folder), flags), "r+")

    def handle_of(descriptor: int) -> int:
        return descriptor if descriptor < 0 else msvcrt.get_osfhandle(descriptor)

    def descriptor_limit() -> int:
        return 8192  # the C runtime's

    def copy_permissions(path: str, descriptor: int) -> None:
        """A new file takes those of its folder."""

    def sync(descriptor: int) -> None:
        os.fsync(descriptor)

    def sync_path(path: str) -> None:
        """A folder cannot be synced. NTFS keeps changes of names in order, in its journal."""
        if not os.path.isdir(path):
            with open(path, "r+b", opener=open_file) as file:
                os.fsync(file)

    def _is_in_use(error: OSError) -> bool:
        return error.winerror in (_ACCESS_DENIED, _IN_USE)

    def _patiently(action: Callable[[], T]) -> T:
        """Virus scanners and indexers hold new files open for a moment."""
        for pause in _PAUSES:
            try:
                return action()
            except OSError as error:
                if not _is_in_use(error):
                    raise
            time.sleep(pause)
        return action()

    def _set_aside(path: str) -> str:
        """Frees the name at once, which removing an open file may not."""
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        aside = _hidden_file_in(os.path.dirname(path))
        _patiently(lambda: os.rename(path, aside))
        return aside

    def remove(path: str) -> None:
        aside = _set_aside(path)
        try:
            _patiently(lambda: os.unlink(aside))
        except OSError:  # it is read-only
            os.rename(aside, path)
            raise

    def replace(source: str, target: str, *, in_two_steps: bool) -> None:
        """Windows renames an open file, but renames nothing onto one."""
        if not in_two_steps:
            return _patiently(lambda: os.replace(source, target))
        try:
            return os.replace(source, target)
        except OSError as error:
            if not _is_in_use(error):
                raise
        if not os.access(target, os.W_OK):  # it is absent or read-only, so not what is in use
            return _patiently(lambda: os.replace(source, target))
        aside = _set_aside(target)
        try:
            _patiently(lambda: os.replace(source, target))
        except BaseException:
            with suppress(FileExistsError):
                os.rename(aside, target)
            raise
        finally:
            if os.path.lexists(target):
                with suppress(OSError):
                    os.unlink(aside)

    def lock(file: io.FileIO, *, shared: bool, wait: bool) -> None:
        """It polls, since Ctrl-C could not end the system's own wait."""
        unlock(file)
        mode, from_start = _FAIL_AT_ONCE | _EXCLUSIVE * (not shared), (ctypes.c_uint64 * 4)()
        while not _kernel.LockFileEx(handle_of(file.fileno()), mode, 0, 1, 0, from_start):
            if ctypes.get_last_error() in _LOCKS_UNSUPPORTED:
                raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
            if ctypes.get_last_error() != _LOCKED:
                raise _last_error()
            if not wait:
                raise BlockingIOError
            time.sleep(_PAUSES[0])

    def unlock(file: io.FileIO) -> None:
        _kernel.UnlockFile(handle_of(file.fileno()), 0, 0, 1, 0)

    def host_name() -> str:
        import socket

        return socket.gethostname()

    def has_ended(process: int) -> bool:
        """os.kill would end it."""
        handle = _kernel.OpenProcess(_SYNCHRONIZE, False, process)
        if not handle:
            return ctypes.get_last_error() == _NO_SUCH_PROCESS
        try:
            return not _kernel.WaitForSingleObject(handle, 0)
        finally:
            _kernel.CloseHandle(handle)

    def after_fork(action: Callable[[], object]) -> None:
        """There is no fork."""

    before_fork = after_fork

    def result_of(future: Future[T]) -> T:
        """Ctrl-C ends no wait for a lock here, so the waits are short."""
        from concurrent.futures import wait

        while not future.done():
            wait([future], 0.1)
        return future.result()


def announce_read(descriptor: int, start: int, size: int) -> None:
    """Asks Linux to fetch a part of a file that will soon be read."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(descriptor, start, size, os.POSIX_FADV_WILLNEED)
