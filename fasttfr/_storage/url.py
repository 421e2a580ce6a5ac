"""The parts of a URL as fsspec reads it."""

from __future__ import annotations

from typing import NamedTuple


class Url(NamedTuple):
    """`start` + `path` + `rest`. Only the path changes from a folder to what is in it.

    In simplecache::zip://cat/1.jpg::s3://b/pets.zip the path is cat/1.jpg, and the rest names the
    zip. In https://host/cat/1.jpg?signature=x it is host/cat/1.jpg, and the rest is the query.
    """

    start: str
    path: str
    rest: str

    @classmethod
    def of(cls, text: str) -> Url:
        protocols, _, path = text.partition("://")
        is_web = protocols.rpartition("::")[2] in ("http", "https")
        path, mark, rest = path.partition("?" if is_web else "::")
        return cls(protocols + "://", path, mark + rest)

    def __str__(self) -> str:
        return "".join(self)

    @property
    def protocol(self) -> str:
        """That of the path, without the caches in front of it."""
        return self.start.removesuffix("://").rpartition("::")[2]

    @property
    def parent(self) -> Url:
        return self._replace(path=self.path.rstrip("/").rpartition("/")[0])

    def __truediv__(self, name: str) -> Url:
        separator = "/" if self.path and not self.path.endswith("/") else ""
        return self._replace(path=self.path + separator + name)
