"""Names the files of a list relative to the folder that they share."""

from __future__ import annotations

import os
from contextlib import suppress

from .._native import Strings
from .._system import fsdecode, fsencode, with_slashes
from .._url import Url, is_url, unquoted_path
from .archive_path import ArchivePath, Archives
from .files import Files, common_folder
from .local import LocalPath
from .location import Location, StorageOptions, locate, remote_paths

_MIXED_LIST = "the images must all be local, or all be URLs of one kind"


def _urls(paths: list[str]) -> list[Url]:
    """Parses a list of URLs. It returns nothing for local paths, and refuses a mixture."""
    urls = []
    for number, path in enumerate(paths):
        if not is_url(path) or path.startswith("file://"):
            continue
        try:
            urls.append(Url.of(path))
        except ValueError as error:
            raise ValueError(f"item {number} of the list: {error}") from None
    kinds = {url.start.replace("https:", "http:") for url in urls}
    if urls and (len(urls) < len(paths) or len(kinds) > 1):
        raise ValueError(_MIXED_LIST)
    return urls


def _folder_at(path: str, given: Location | None, options: StorageOptions) -> Location:
    """Returns the folder at `path`, with the credentials of any `given` file below it."""
    while given is not None and len(given.absolute) >= len(path):
        given = given.parent
    return given or locate(path, options)


def _below_common_folder(paths: list[str], options: StorageOptions) -> tuple[str, Strings]:
    """Returns the absolute folder that holds all the paths, and their names below it."""
    folders: dict[str, Location] = {}
    for path in paths:
        folder = path[: path.rfind("/") + 1]
        if folder not in folders:
            folders[folder] = locate(folder or ".", options)
    prefixes = {text: folder.absolute.rstrip("/") + "/" for text, folder in folders.items()}
    common = common_folder(list(prefixes.values()))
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
    if urls := _urls(paths):
        given = locate(paths[0], options)
        if not isinstance(through(given), ArchivePath):
            from .url_files import linked_files

            return linked_files(remote_paths(urls, dict(options or {})))
        paths = [url.shown for url in urls]
    common, names = _below_common_folder(paths, options)
    root = through(_folder_at(common, given, options) / "*").parent
    if isinstance(root, ArchivePath):
        if urls and urls[0].is_web:
            names = Strings.of([fsencode(unquoted_path(fsdecode(name))) for name in names])
        return root.files(names)
    absolute = shown = LocalPath(common).absolute
    with suppress(ValueError):  # There is no relative path to another drive.
        shown = absolute if os.path.isabs(paths[0]) else with_slashes(os.path.relpath(absolute))
    if not (root := LocalPath(shown, absolute)).is_folder():
        raise FileNotFoundError(f"there is no folder {absolute!r}; check the paths in the list")
    return root.files(names)
