"""Parses a URL into what may be shown and what may not."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss")
WEB = ("http", "https")

_START = re.compile(r"[A-Za-z][\w+.-]+(::[\w+.-]+)*://")  # one letter is a drive
_KEPT_ESCAPE = re.compile(r"%(?=2[Ff]|00)")  # no name can hold a slash or a NUL
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SAFE_IN_PATH = "/!$&'()*+,;=:@[]"


def is_url(text: str) -> bool:
    return _START.match(text) is not None


def unquoted_path(path: str) -> str:
    """Decodes the escapes in a web URL's path, unless they are not UTF-8."""
    try:
        return unquote(_KEPT_ESCAPE.sub("%25", path), errors="strict")
    except UnicodeDecodeError:
        return path


def _before(marks: str, text: str) -> str:
    """Returns the text up to the first of these letters."""
    for mark in marks:
        text = text.partition(mark)[0]
    return text


def _login_of(text: str) -> str:
    """Takes the text after ://, and returns the user and password with their @, if it has any."""
    if "@" not in text:
        return ""
    authority = _before("/?#", text)
    onward = text[len(authority) :]
    try:
        parts = urlsplit("//" + authority)
        is_plain = parts.port is not None or not authority.endswith(":")
        is_plain = is_plain and not (parts.password and "@" in (_before("?#", onward) or onward))
    except ValueError:
        is_plain = authority.startswith("arn:")  # an access point of S3
    if not is_plain and "@" in onward:
        raise ValueError(
            "a URL has an @ that may end a password with /, ? or # in it, so it is not shown here; "
            "write those as %2F, %3F and %23 in a password, and an @ in a path as %40"
        )
    return authority[: authority.rfind("@") + 1]


class Url(NamedTuple):
    """A URL in four parts, which together are its text. A folder's files differ only in the path.

    In simplecache::zip://cat/1.jpg::s3://b/pets.zip the path is cat/1.jpg, and the rest names the
    zip. In https://me:word@host/1.jpg?signature=x it is host/1.jpg, and the rest is the query.
    The login and the rest may hold secrets.
    """

    start: str
    login: str
    path: str
    rest: str

    @classmethod
    def of(cls, text: str) -> Url:
        """Raises ValueError if it is unclear where a password ends."""
        protocols, _, onward = text.partition("://")
        protocol = protocols.rpartition("::")[2].lower()
        if protocol in WEB:
            login = _login_of(onward := onward.strip())
            end = len(_before("?#", onward))
            return cls(protocols.lower() + "://", login, onward[len(login) : end], onward[end:])
        path, mark, inner = onward.partition("::")
        if mark and protocol not in OBJECT_STORES:  # their keys may hold ::
            if is_url(inner):
                cls.of(inner)
            return cls(protocols + "://", "", path, mark + inner)
        login = _login_of(onward)
        return cls(protocols + "://", login, onward[len(login) :], "")

    def __str__(self) -> str:
        return "".join(self)

    def __repr__(self) -> str:
        return f"Url({self.shown!r})"

    @property
    def protocol(self) -> str:
        """The protocol of the path, without the caches that are chained in front of it."""
        return self.start.removesuffix("://").rpartition("::")[2]

    @property
    def is_web(self) -> bool:
        return self.protocol in WEB

    @property
    def inner(self) -> str:
        """The path or URL of the archive that holds the path, if one does."""
        return self.rest[2:] if self.rest.startswith("::") else ""

    @property
    def shown(self) -> str:
        """The URL without its secrets.

        A user's name is left out on the web, where it may be a token. Elsewhere it stays, since it
        may name a container.
        """
        user = self.login[:-1].partition(":")[0] + "@" if self.login and not self.is_web else ""
        inner = "::" + without_secrets(self.inner) if self.inner else ""
        return self.start + user + self.path + inner

    @property
    def plain_path(self) -> str:
        return unquoted_path(self.path) if self.is_web else self.path

    @property
    def sent(self) -> str:
        """The URL that is requested, without the rest of a chain.

        A web URL keeps its escapes, since a signature may cover them.
        """
        if not self.is_web:
            return f"{self.protocol}://{self.login}{self.path}"
        host, slash, path = self.path.partition("/")
        target = _LONE_PERCENT.sub("%25", slash + path + self.rest.partition("#")[0])
        target = quote(target, _SAFE_IN_PATH + "%?", errors="surrogateescape")
        login = self.login and quote(self.login[:-1], ":%", errors="surrogateescape") + "@"
        return f"{self.protocol}://{login}{host}{target}"

    @property
    def parent(self) -> Url:
        return self._replace(path=self.path.rstrip("/").rpartition("/")[0])

    def __truediv__(self, name: str) -> Url:
        separator = "/" if self.path and not self.path.endswith("/") else ""
        name = quote(name, _SAFE_IN_PATH, errors="surrogateescape") if self.is_web else name
        return self._replace(path=self.path + separator + name)


def without_secrets(value: str) -> str:
    """Returns a value as it may be shown. It finds no URL in the middle of a sentence."""
    if not is_url(value):
        return value
    try:
        return Url.of(value).shown
    except ValueError:
        return value.partition("://")[0] + "://..."
