"""Finds the files that a glob, folder or list names, on disk, by URL or in an archive."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numpy as np

from .._messages import without_secrets
from .._native import MEMBER, Strings
from .._storage.archive_path import ArchivePath
from .._storage.local import LocalPath
from .._storage.location import Location, StorageOptions, is_url, is_web_url, locate
from .._storage.remote import RemotePath
from .._storage.search import FileList, Mask, gathered, matching, search
from .._system import fsdecode, fsencode, with_slashes
from .._threads import map_all
from .request import Request
from .source import DOWNLOADS_AT_ONCE

_FORMATS = (
    "jpg,jpeg,jpe,jfif,pjpeg png apng mpo gif bmp,dib webp tif,tiff avif heic,heif jxl "
    "jp2,j2k,jpx,jpf pbm pgm ppm pnm tga pcx ico qoi psd dds sgi"
)
_SPELLINGS = {
    extension: tuple(f".{each}".encode() for each in spellings.split(","))
    for spellings in _FORMATS.split()
    for extension in spellings.split(",")
}
EXTENSIONS = tuple(f".{extension}".encode() for extension in _SPELLINGS)
_MIXED_LIST = "the images must all be local, or all be URLs of one kind"


def with_endings(
    folder: Location,
    endings: tuple[bytes, ...],
    workers: int,
    on_others: Callable[[Strings], None] | None = None,
) -> FileList:
    """At any depth, in any letter case. `on_others` gets the other names of each folder."""

    def choose(names: Strings, part: str) -> Mask:
        chosen = names.ends_with(endings, True)
        if on_others is not None and not chosen.all():
            on_others(names.take(np.flatnonzero(~chosen)))
        return chosen

    return search(folder, ["**", "*"], _listers(folder, workers), choose)


def _listers(folder: Location, workers: int) -> int:
    """Listing an archive may open others, which only one thread can do."""
    return 1 if isinstance(folder, ArchivePath) else workers


def beside(files: FileList) -> FileList:
    """The files that are no images in the folders of these."""
    parts = []
    for name in files.names.folders()[0]:
        folder = files.root / fsdecode(name) if name else files.root
        others = search(folder, ["*"], choose=lambda names, _: ~names.ends_with(EXTENSIONS, True))
        parts.append((name and name + b"/", others))
    return gathered(files.root, parts)


def matching_any_spelling(names: Strings, part: str) -> Mask:
    """An image extension in the pattern stands for its format, in any letter case."""
    stem, dot, extension = part.rpartition(".")
    if not dot or extension.lower() not in _SPELLINGS:
        return matching(names, part)
    chosen = names.ends_with(_SPELLINGS[extension.lower()], True)
    if stem != "*":
        stems = [name.rpartition(b".")[0] for name in names.take(np.flatnonzero(chosen))]
        chosen[np.flatnonzero(chosen)] = matching(Strings.of(stems), stem)
    return chosen


def _why_no_match(root: Location, parts: list[str]) -> str:
    if not root.is_folder():
        return f"there is no folder {root.absolute!r}"
    if any("{" in part for part in parts):
        return f"patterns have no {{a,b}}; to take all images, pass the folder {root.shown!r}"
    folders: list[str] = []
    search(root, parts, matched_folders=folders)
    if folders:
        return f"it matches only folders; to take the images in them, pass {root.shown!r}"
    return "check the pattern (** goes through all subfolders)"


def matched(pattern: Location, root: Location, parts: list[str], request: Request) -> FileList:
    """`root` and `parts` are the pattern's. Raises if nothing matches."""
    found = search(root, parts, _listers(root, request.workers), matching_any_spelling)
    found = _without_output(found, request.out)
    if not len(found.names):
        raise FileNotFoundError(
            f"no file matches {pattern.absolute!r}; {_why_no_match(root, parts)}"
        )
    return found


def _without_output(found: FileList, out: Location) -> FileList:
    """A wide pattern would otherwise match the shards of an earlier call."""
    root, inner = found.root.absolute.rstrip("/") + "/", out.absolute.rstrip("/") + "/"
    if not inner.startswith(root) or isinstance(found.root, ArchivePath):
        return found
    folders, positions = found.names.folders()
    name = fsencode(inner[len(root) : -1])
    inside = positions == (folders.index(name) if name in folders else -1)
    shards = inside & ~found.names.ends_with(EXTENSIONS, True)
    for index in np.flatnonzero(shards):
        base = found.names[index].rpartition(b"/")[2]
        shards[index] = bool(name) or b".tfrec" in base or b".record" in base or b"-of-" in base
    return found.take(np.flatnonzero(~shards)) if shards.any() else found


def _common_folder(paths: list[str]) -> str:
    """With its last slash. os.path.commonpath would merge the slashes of a URL."""
    common = os.path.commonprefix(paths)  # noqa: RUF071 - cut at a / below
    return common[: common.rfind("/") + 1]


def _needs_link(path: str) -> bool:
    """Whether it is more than a folder's URL and a name."""
    return is_url(path) and (is_web_url(path) or "::" in path or without_secrets(path) != path)


def _linked(links: list[Location], options: StorageOptions) -> FileList:
    """Names leave out queries, and so need a number where only those differ, as in image#2."""
    urls = [link.url for link in links if isinstance(link, RemotePath)]
    if len(urls) < len(links) or len({url.start.replace("https:", "http:") for url in urls}) > 1:
        raise ValueError(_MIXED_LIST)
    paths = [without_secrets(url.start + url.path).partition("://")[2] for url in urls]
    common = _common_folder(paths)
    names, seen = [], dict[str, dict[str, int]]()
    for path, link in zip(paths, links, strict=True):
        addresses = seen.setdefault(path, {})
        number = addresses.setdefault(link.address, len(addresses) + 1)
        names.append(fsencode(path[len(common) :] + (f"#{number}" if number > 1 else "")))
    stamps = map_all(lambda link: cast(RemotePath, link).stamp(), links, DOWNLOADS_AT_ONCE)
    root = locate(urls[0].start + common.rstrip("/"), options)
    return FileList(root, Strings.of(names), np.array(stamps, np.int64), links)


def _folder_at(path: str, given: Location | None, options: StorageOptions) -> Location:
    """With the credentials of a `given` file below it."""
    while given is not None and len(given.absolute) >= len(path):
        given = given.parent
    return given or locate(path, options)


def listed(paths: list[str], request: Request) -> FileList:
    options = request.storage_options
    if not paths:
        raise FileNotFoundError("the list of images is empty; check what made it")
    given = None
    if any(map(_needs_link, paths)):
        links = [locate(path, options) for path in paths]
        first = request.archives.through(links[0])
        if not isinstance(first, ArchivePath):
            return _linked(links, options)
        paths, given = list(map(str, links)), links[0]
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
    names = [
        prefixes[path[:cut]][len(common) :] + path[cut:]
        for path, cut in zip(paths, cuts, strict=True)
    ]
    encoded = Strings.of([fsencode(name) for name in names])
    if b"\0" in encoded.data:
        raise ValueError("a path in the list holds a NUL character")
    archive = request.archives.through(_folder_at(common, given, options) / "*").parent
    if isinstance(archive, ArchivePath):
        return FileList(
            archive, encoded, np.array([tuple((archive / name).member()) for name in names], MEMBER)
        )
    if is_url(common):
        remote = cast(RemotePath, locate(common, options))
        stamps = map_all(lambda name: (remote / name).stamp(), names, DOWNLOADS_AT_ONCE)
        return FileList(remote, encoded, np.array(stamps, np.int64))
    root = LocalPath(common)
    absolute = root.absolute
    with suppress(ValueError):  # there is no relative path to another drive
        shown = absolute if os.path.isabs(paths[0]) else with_slashes(os.path.relpath(absolute))
        root = LocalPath(shown, absolute)
    if not root.is_folder():
        raise FileNotFoundError(f"there is no folder {absolute!r}; check the paths in the list")
    return FileList(root, encoded)
