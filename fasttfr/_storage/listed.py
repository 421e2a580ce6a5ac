"""Names the files of a list relative to the folder that they share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from .._messages import without_secrets
from .._native import Strings
from .._system import fsencode, with_slashes
from .archive_path import ArchivePath, Archives
from .files import Files
from .local import LocalPath
from .location import Location, StorageOptions, is_url, is_web_url, locate

if TYPE_CHECKING:
    from .remote import RemotePath

_MIXED_LIST = "the images must all be local, or all be URLs of one kind"


def _common_folder(paths: list[str]) -> str:
    """With its last slash. os.path.commonpath would merge the slashes of a URL."""
    common = os.path.commonprefix(paths)  # noqa: RUF071 - cut at a / below
    return common[: common.rfind("/") + 1]


def _needs_link(path: str) -> bool:
    """Whether it is more than a folder's URL and a name."""
    return is_url(path) and (is_web_url(path) or "::" in path or without_secrets(path) != path)


def linked_files(links: Sequence[RemotePath], options: StorageOptions) -> Files:
    """Names leave out queries, and so need a number where only those differ, as in image#2."""
    from .remote import stamps_of
    from .url_files import UrlAccess

    urls = [link.url for link in links]
    if len({url.start.replace("https:", "http:") for url in urls}) > 1:
        raise ValueError(_MIXED_LIST)
    paths = [without_secrets(url.start + url.path).partition("://")[2] for url in urls]
    common = _common_folder(paths)
    names, seen = [], dict[str, dict[str, int]]()
    for path, link in zip(paths, links, strict=True):
        addresses = seen.setdefault(path, {})
        number = addresses.setdefault(link.address, len(addresses) + 1)
        names.append(fsencode(path[len(common) :] + (f"#{number}" if number > 1 else "")))
    root = locate(urls[0].start + common.rstrip("/"), options)
    return Files(root, Strings.of(names), UrlAccess(), stamps_of(links), links)


def _folder_at(path: str, given: Location | None, options: StorageOptions) -> Location:
    """With the credentials of a `given` file below it."""
    while given is not None and len(given.absolute) >= len(path):
        given = given.parent
    return given or locate(path, options)


def _below_common_folder(paths: list[str], options: StorageOptions) -> tuple[str, Strings]:
    """The absolute folder that holds all the paths, and their names below it."""
    folders: dict[str, Location] = {}
    for path in paths:
        folder = path[: path.rfind("/") + 1]
        if folder not in folders:
            folders[folder] = locate(folder or ".", options)
    prefixes = {text: folder.absolute.rstrip("/") + "/" for text, folder in folders.items()}
    common = _common_folder(list(prefixes.values()))
    if any(map(is_url, prefixes.values())) and not is_url(common):
        raise ValueError(_MIXED_LIST)
    cuts = (path.rfind("/") + 1 for path in paths)
    pairs = zip(paths, cuts, strict=True)
    names = Strings.of([fsencode(prefixes[p[:cut]][len(common) :] + p[cut:]) for p, cut in pairs])
    if b"\0" in names.data:
        raise ValueError("a path in the list holds a NUL character")
    return common, names


def listed_files(paths: list[str], archives: Archives | None, options: StorageOptions) -> Files:
    def through(location: Location) -> Location:
        return archives.through(location) if archives else location

    if not paths:
        raise FileNotFoundError("the list of images is empty; check what made it")
    given = None
    if any(map(_needs_link, paths)):
        links = [locate(path, options) for path in paths]
        if not isinstance(through(links[0]), ArchivePath):
            if any(isinstance(link, LocalPath) for link in links):
                raise ValueError(_MIXED_LIST)
            return linked_files(cast("list[RemotePath]", links), options)
        paths, given = list(map(str, links)), links[0]
    common, names = _below_common_folder(paths, options)
    root = through(_folder_at(common, given, options) / "*").parent
    if isinstance(root, ArchivePath):
        return root.files(names)
    if is_url(common):
        return locate(common, options).files(names)
    absolute = shown = LocalPath(common).absolute
    with suppress(ValueError):  # There is no relative path to another drive.
        shown = absolute if os.path.isabs(paths[0]) else with_slashes(os.path.relpath(absolute))
    if not (root := LocalPath(shown, absolute)).is_folder():
        raise FileNotFoundError(f"there is no folder {absolute!r}; check the paths in the list")
    return root.files(names)
