"""Paths and URLs behind one interface."""

from __future__ import annotations

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias

from .._native import Strings
from .._system import fsdecode, fsencode, path_in_url, with_slashes

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from .files import Files

PathLike: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
StorageOptions: TypeAlias = "Mapping[str, Any] | None"

_URL = re.compile(r"[A-Za-z][\w+.-]+(::[\w+.-]+)*://")  # one letter is a drive
# pathlib and os.path make gs:/bucket of gs://bucket, and may put a folder in front.
_COLLAPSED_URL = re.compile(r"(?:^|/)(?P<scheme>[A-Za-z][\w+.-]+(::[\w+.-]+)*):/")
_COMMON_SCHEMES = re.compile(r"(.*::)?(s3a?|gc?s|az|abfss?|hdfs|dbfs|hf|https?|file|memory)")
_COARSEST_CLOCK_NS = 2 * 10**9


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def is_web_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def path_text(path: PathLike) -> str:
    """A cloud path's os.fspath is a local cache or an error, so its str comes first."""
    if isinstance(path, os.PathLike) and is_url(str(path)):
        return str(path)
    text = fsdecode(path)
    return text if is_url(text) else with_slashes(text)


def _path_of_file_url(url: str) -> str:
    """%20 is a space, unless a file or folder has the name just as it is written."""
    from urllib.parse import unquote

    written = with_slashes(path_in_url(url.removeprefix("file://")))
    escaped = re.match(r".*%[0-9A-Fa-f]{2}[^/]*", written)
    if escaped is None or os.path.lexists(escaped[0]):
        return written
    return unquote(written, errors="surrogateescape")


def _refuse_collapsed_url(text: str) -> None:
    """The slashes are not put back, since hdfs://x and hdfs:///x collapse alike."""
    match = _COLLAPSED_URL.search(text)
    if match is None:
        return
    common, first = bool(_COMMON_SCHEMES.fullmatch(match["scheme"])), match.start("scheme") == 0
    if (common and first) or ((common or first) and not os.path.isdir(text[: match.end()])):
        url = f"{match['scheme']}://{'/' * (match['scheme'] == 'file')}{text[match.end() :]}"
        folder = match["scheme"] + ":"
        raise ValueError(
            f"{text!r} looks like a URL that has lost a slash, as it does in a pathlib.Path; pass "
            f"it as a string, such as {url!r}. If you mean a local folder named {folder!r}, create "
            "it and give its absolute path"
        )


def locate(path: PathLike, storage_options: StorageOptions = None) -> Location:
    from .local import LocalPath

    if not is_path(path):
        raise TypeError(f"expected a path or URL, got {type(path).__name__}")
    text = path_text(path)
    text = _path_of_file_url(text) if text.startswith("file://") else text
    if not text:
        raise ValueError("the path is empty; use '.' for the current folder")
    if is_url(text):
        from .remote import RemotePath
        from .url import Url
        from .web import WebPath

        url = Url.of(text)
        return (WebPath if is_web_url(text) else RemotePath)(url, dict(storage_options or {}))
    _refuse_collapsed_url(text)
    if text.startswith("~") and not os.path.lexists(text.partition("/")[0]):
        text = with_slashes(os.path.expanduser(text))
    return LocalPath(text)


class FileVersion(NamedTuple):
    """Tells a file from one that has taken its name."""

    size: int
    mark: int  # its time of modification, or a digest of its ETag
    inode: int = 0  # 0 where it is not compared

    def lasting(self) -> FileVersion:
        """To compare with much later. FUSE file systems renumber their inodes, so one is kept
        only for a file so new that its successor could get the same time."""
        settled = time.time_ns() - self.mark > _COARSEST_CLOCK_NS
        return self._replace(inode=0) if settled else self

    def is_still(self, now: FileVersion) -> bool:
        return self[:2] == now[:2] and self.inode in (0, now.inode)


class PendingFile(ABC):
    """A file being written, which nobody sees until it is published."""

    descriptor = -1  # for native writes, if it has one

    @abstractmethod
    def write(self, data: ReadableBuffer) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Ends the writing. Errors that were held back surface here."""

    @abstractmethod
    def publish(self, target: Location | None = None) -> None:
        """Makes the finished file visible at once; a renamable one under another name."""

    @abstractmethod
    def discard(self) -> None:
        """Leaves nothing behind, and never raises."""

    def keep(self) -> str | None:
        """Gives up on a finished file, and says where it stays if it can be kept."""
        self.discard()
        return None

    def flush(self) -> None:  # noqa: B027 - most files hold nothing back, or cannot flush
        """Passes on what has been written so far, where that is possible."""


class Location(ABC):
    """A file or folder. It pickles, and str() gives it as the user wrote it.

    `shown` and `absolute` use '/' on every system.
    """

    shown: str
    absolute: str

    def __str__(self) -> str:
        return self.shown

    @property
    def address(self) -> str:
        """What `locate` finds it by. It may hold credentials, so it is never shown or stored."""
        return self.shown

    @property
    def key(self) -> str:
        """As `absolute`, but it tells URLs apart by their queries. It is never shown or stored."""
        return self.absolute

    @property
    def name(self) -> str:
        return self.absolute.rstrip("/").rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Location: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def identity(self) -> object:
        """Equal for two names of one file or folder."""

    @abstractmethod
    def list(self, hidden: bool = False) -> tuple[Strings, Strings]:
        """The sorted names of the folder's files and of its folders."""

    @abstractmethod
    def listing(self, hidden: bool) -> tuple[Files, Strings]:
        """As `list`, but the files can be read."""

    @abstractmethod
    def files(self, names: Strings) -> Files:
        """These files below the folder, without listing it."""

    def alone(self) -> Files:
        """This one file."""
        return self.parent.files(Strings.of([fsencode(self.name)]))

    @abstractmethod
    def version(self) -> FileVersion: ...

    @abstractmethod
    def versions(self) -> dict[str, FileVersion]:
        """The files in the folder; none if it does not exist."""

    def sizes(self) -> dict[str, int]:
        return {name: version.size for name, version in self.versions().items()}

    @abstractmethod
    def open(self) -> BinaryIO: ...

    def open_sparingly(self) -> BinaryIO:
        """For a few small reads, of which a download then fetches no more."""
        return self.open()

    def can_seek(self) -> bool:
        """False for a file on a server that sends only whole ones."""
        return True

    @abstractmethod
    def create(
        self,
        *,
        fsync: bool | None = None,
        temporary: Location | None = None,
        renamable: bool = False,
    ) -> PendingFile:
        """With `fsync` None, the file is synced if it takes the place of another."""

    @abstractmethod
    def remove(self) -> None:
        """Removes the file if it is there."""

    @abstractmethod
    def move(self, target: Location) -> None:
        """Replaces `target`, on the same storage, by this file.

        On Windows the name of a target that is open is free for a moment.
        """

    @abstractmethod
    def make_folder(self, fsync: bool = False) -> None: ...

    @abstractmethod
    def remove_empty_folder(self) -> None: ...

    @abstractmethod
    def sync(self) -> None:
        """Makes a file, or a folder's names, survive a power cut."""

    def _names(self, which: int, hidden: bool) -> tuple[str, ...]:
        try:
            return tuple(map(fsdecode, self.list(hidden)[which]))
        except (FileNotFoundError, NotADirectoryError):
            return ()

    def file_names(self, hidden: bool = False) -> tuple[str, ...]:
        return self._names(0, hidden)

    def folders(self) -> tuple[str, ...]:
        return self._names(1, False)

    def names(self) -> tuple[Sequence[str], Sequence[str]]:
        """The visible files and folders, from one listing."""
        files, folders = self.list()
        return tuple(map(fsdecode, files)), tuple(map(fsdecode, folders))

    def head(self, size: int) -> bytes:
        """The first bytes. A pipe has no size, so it gives none and loses none."""
        if not self.size():
            return b""
        with self.open() as file:
            return file.read(size)

    def read(self) -> bytes | None:
        try:
            with self.open() as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(
        self, data: bytes, *, fsync: bool | None = None, temporary: Location | None = None
    ) -> None:
        """Replaces the file at once."""
        file = self.create(fsync=fsync, temporary=temporary)
        try:
            file.write(data)
            file.finish()
            file.publish()
        except BaseException:
            file.discard()
            raise


def temporary_name(stem: str) -> str:
    """Hidden, unique, and with an ending that no glob for shards matches."""
    return f"{temporary_prefix(stem)}{os.urandom(6).hex()}.tmp"


def temporary_prefix(stem: str) -> str:
    return "." + fsencode(stem)[:200].decode(errors="ignore") + "."
