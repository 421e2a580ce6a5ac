"""From what a user passes as a path to its Location."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .._system import fsdecode, path_in_url, with_slashes
from .._url import Url, without_secrets
from .._url import is_url as is_url
from .base import Bytes as Bytes
from .base import FileVersion as FileVersion
from .base import Location as Location
from .base import PendingFile as PendingFile
from .base import temporary_name as temporary_name
from .base import temporary_prefix as temporary_prefix
from .local import LocalPath

if TYPE_CHECKING:
    from .remote import RemotePath

PathLike: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
StorageOptions: TypeAlias = "Mapping[str, Any] | None"

# pathlib and os.path make gs:/bucket of gs://bucket, and may put a folder in front.
_COLLAPSED_URL = re.compile(r"(?:^|/)(?P<scheme>[A-Za-z][\w+.-]+(::[\w+.-]+)*):/")
_COMMON_SCHEMES = re.compile(r"(.*::)?(s3a?|gc?s|az|abfss?|hdfs|dbfs|hf|https?|file|memory)")


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def is_web_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def path_text(path: PathLike) -> str:
    """Returns a path or URL as text, with '/' as its separator."""
    # A cloud path's os.fspath is a local cache or an error, so its str comes first.
    if isinstance(path, os.PathLike) and is_url(str(path)):
        return str(path)
    text = fsdecode(path)
    if is_web_url(line := text.strip(" \t\r\n\ufeff")):  # as it comes from a file of links
        return line
    return text if is_url(text) else with_slashes(text)


def _path_of_file_url(url: str) -> str:
    """Decodes escapes such as %20, unless a file or folder has the name just as it is written."""
    from urllib.parse import unquote

    written = with_slashes(path_in_url(url.removeprefix("file://")))
    escaped = re.match(r".*%[0-9A-Fa-f]{2}[^/]*", written)
    if escaped is None or os.path.lexists(escaped[0]):
        return written
    return unquote(written, errors="surrogateescape")


def _refuse_collapsed_url(text: str) -> None:
    """Refuses gs:/bucket. It cannot be mended, since hdfs://x and hdfs:///x collapse alike."""
    match = _COLLAPSED_URL.search(text)
    if match is None:
        return
    common, first = bool(_COMMON_SCHEMES.fullmatch(match["scheme"])), match.start("scheme") == 0
    if (common and first) or ((common or first) and not os.path.isdir(text[: match.end()])):
        slashes = ":///" if match["scheme"] == "file" else "://"
        url = match["scheme"] + slashes + text[match.end() :]
        url, folder = without_secrets(url), match["scheme"] + ":"
        text = text[: match.start("scheme")] + url.replace("//", "/", 1).replace("://", ":/", 1)
        raise ValueError(
            f"{text!r} looks like a URL that has lost a slash, as it does in a pathlib.Path; pass "
            f"it as a string, such as {url!r}. If you mean a local folder named {folder!r}, create "
            "it and give its absolute path"
        )


def remote_paths(urls: Sequence[Url], options: dict[str, Any]) -> list[RemotePath]:
    """Locates URLs. Those of one host or archive share a back end, as do all those of the web."""
    from .back_end import BackEnd
    from .remote import RemotePath
    from .web_path import WebPath

    back_ends: dict[object, BackEnd] = {}
    paths = []
    for url in urls:
        host = "" if url.inner else url.path.partition("/")[0]
        root = url.start if url.is_web else url._replace(path=host)
        if root not in back_ends:
            back_ends[root] = BackEnd(url, options)
        paths.append((WebPath if back_ends[root].is_web else RemotePath)(url, back_ends[root]))
    return paths


def locate(path: PathLike, storage_options: StorageOptions = None) -> Location:
    if not is_path(path):
        raise TypeError(f"expected a path or URL, got {type(path).__name__}")
    text = path_text(path)
    text = _path_of_file_url(text) if text.startswith("file://") else text
    if not text:
        raise ValueError("the path is empty; use '.' for the current folder")
    if is_url(text):
        return remote_paths([Url.of(text)], dict(storage_options or {}))[0]
    _refuse_collapsed_url(text)
    if text.startswith("~") and not os.path.lexists(text.partition("/")[0]):
        text = with_slashes(os.path.expanduser(text))
    return LocalPath(text)
