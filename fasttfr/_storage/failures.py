"""Turns what the storage back ends raise into OSErrors that name the URL and the real cause."""

from __future__ import annotations

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import StorageError
from .._messages import safe_text

_GONE, _REFUSED = (404, 410), (401, 403, 407)
_LOGIN = re.compile(r"://.*@|:[^\s:]*@")


class BadReply(Exception):
    """A reply that cannot be used. `pause` is the seconds that its server asks to be left alone."""

    def __init__(self, problem: str, status: int | None = None, pause: float = 0) -> None:
        super().__init__(problem)
        self.status, self.pause = status, pause


class FileChanged(Exception):
    """Two replies are of different versions of a file."""


def changed(url: str) -> StorageError:
    advice = "it changed while it was being read; run it again once it stays as it is"
    return StorageError(errno.ESTALE, advice, url)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _own_status(error: BaseException) -> int | None:
    """Looks for an HTTP status where aiohttp, gcsfs and botocore keep it."""
    response = getattr(error, "response", None)
    boto = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
    # aiohttp has both, and warns if its `code` is read.
    own = getattr(error, "status" if hasattr(error, "status") else "code", None)
    found = own, boto.get("HTTPStatusCode")
    if str(error).startswith("Forbidden: "):  # gcsfs keeps no number for this one
        return 403
    return next((each for each in found if isinstance(each, int) and each >= 400), None)


def status_of(error: BaseException) -> int | None:
    """Returns the HTTP status of the error or of its cause, if either has one."""
    return _own_status(error) or (error.__cause__ and status_of(error.__cause__)) or None


def _may_hold_secret(text: str) -> bool:
    """Whether a library's message may quote a query, a login or a letter of a password."""
    return "?" in text or bool(_LOGIN.search(text)) or "can't encode" in text


def cause_of(error: BaseException) -> str:
    """Returns the error's message, without the lines that may hold a secret."""
    lines = str(getattr(error, "message", None) or error).splitlines()
    cause = " ".join(line for line in lines if not _may_hold_secret(line)) or type(error).__name__
    return f"status {status}, {cause}" if (status := status_of(error)) else cause


def _explained(error: Exception, url: str) -> OSError:
    if isinstance(error, FileChanged):
        return changed(url)
    if isinstance(error, FileNotFoundError) and "::" in url and error.__cause__:
        error = error.__cause__  # type: ignore[assignment]  # fsspec calls any web failure absence
    status, cause = status_of(error), cause_of(error)
    if status in _GONE or (isinstance(error, FileNotFoundError) and status is None):
        says_nothing_new = cause in url or cause == type(error).__name__
        detail = "" if status or says_nothing_new else f" ({cause})"
        return FileNotFoundError(errno.ENOENT, f"No such file or bucket{detail}", url)
    advice = "check the connection, the credentials and storage_options, then run it again"
    if status in _REFUSED:
        advice = "check the credentials, what they permit and storage_options, then run it again"
    elif status is not None and (status >= 500 or status == 429):
        advice = "the server is failing or busy, so run it again later"
    refused = status in _REFUSED or isinstance(error, PermissionError)
    return (PermissionError if refused else StorageError)(safe_text(f"{url}: {cause}; {advice}"))


@contextmanager
def explaining_errors(url: str) -> Iterator[None]:
    """Turns a back end's failure into an OSError that names the URL and gives advice."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        # A traceback prints the causes, so they are dropped if one may hold a secret.
        is_safe = not any(_may_hold_secret(f"{each} {each!r}") for each in _causes(error))
        raise _explained(error, url) from error if is_safe else None
