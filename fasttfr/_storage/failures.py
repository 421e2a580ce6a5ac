"""Turns what the storage back ends raise into OSErrors that name the URL and the real cause."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from .._errors import StorageError
from .._messages import safe_text, without_secrets

_GONE, _REFUSED = (404, 410), (401, 403)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status_of(error: BaseException) -> int | None:
    """The HTTP status, where aiohttp, gcsfs and botocore keep it."""
    response = getattr(error, "response", None)
    boto = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
    # aiohttp has both, and warns if its `code` is read.
    own = getattr(error, "status" if hasattr(error, "status") else "code", None)
    found = own, boto.get("HTTPStatusCode")
    if str(error).startswith("Forbidden: "):  # gcsfs keeps no number for this one
        return 403
    return next((each for each in found if isinstance(each, int) and each >= 400), None)


def _explained(error: Exception, url: str) -> OSError:
    status = next(filter(None, map(_status_of, _causes(error))), None)
    if isinstance(error, FileNotFoundError) and url.startswith("http") and error.__cause__:
        error = error.__cause__  # type: ignore[assignment]  # any failure is reported as absence
    cause = without_secrets(getattr(error, "message", None) or str(error)) or type(error).__name__
    if status in _GONE or (isinstance(error, FileNotFoundError) and status is None):
        detail = "" if cause in url or status else f" ({cause})"
        return FileNotFoundError(errno.ENOENT, f"No such file or bucket{detail}", url)
    advice = "check the connection, the credentials and storage_options, then run it again"
    if status in _REFUSED:
        advice = "check the credentials, what they permit and storage_options, then run it again"
    elif status is not None and (status >= 500 or status == 429):
        advice = "the server is failing or busy, so run it again later"
    status_text = f"status {status}, " if status else ""
    problem = f"{status_text}{cause}; {advice}"
    refused = status in _REFUSED or isinstance(error, PermissionError)
    return (PermissionError if refused else StorageError)(safe_text(f"{url}: {problem}"))


@contextmanager
def naming(url: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        texts = [f"{each} {each!r}" for each in _causes(error)]
        # A traceback would print the causes, with the URL as it was sent.
        is_safe = all(without_secrets(text) == text for text in texts)
        raise _explained(error, url) from error if is_safe else None
