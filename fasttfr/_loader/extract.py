"""Restores the pictures in records as files."""

from __future__ import annotations

import itertools
import os
import re
from pathlib import Path

from .._catalog.find import Source, SplitChoice, find_one
from .._file_names import PICTURE_ENDINGS, SPELLINGS
from .._options import checked_int
from .._pixels.encode import encode_png
from .._pixels.formats import open_image
from .._records.epochs import Epochs
from .._skips import UnusableImage
from .._storage.local import LocalPath
from .._storage.location import PathLike, StorageOptions, locate
from .._system import fsdecode, legal_name
from .._threads import map_ahead, worker_count
from .records import ImageRecord, ImageRecords

# The formats of `SPELLINGS` whose endings fit a file with this signature, the usual one first.
_FORMATS = {b"\xff\xd8": ("jpg", "mpo"), b"\x89P": ("png", "apng")}
_LONGEST_NAME, _DEEPEST_PATH = 230, 8  # bytes, with room for numbers and a suffix


def _safe(part: str) -> str:
    """Makes a stored name into one legal file name that is not hidden."""
    part = re.sub(r"[/\\\x00-\x1f\x7f]", "_", part)
    part = "_" + part if part.startswith(".") else part
    encoded = part.encode(errors="surrogateescape")
    if len(encoded) > _LONGEST_NAME:
        encoded = encoded[:_LONGEST_NAME].decode(errors="ignore").encode() or b"_"
    return legal_name(fsdecode(encoded))


def _suffixes(data: bytes) -> tuple[str, ...]:
    """Returns the endings that fit a file's content, the usual one first."""
    names: tuple[str, ...] | None = _FORMATS.get(data[:2])
    if names is None:
        try:
            name = str(open_image(data).format).lower()
        except UnusableImage:
            return ()
        names = ("jp2" if name == "jpeg2000" else name,)
    if names[0] not in SPELLINGS:
        return (f".{names[0]}",)
    return tuple(ending.decode() for name in names for ending in SPELLINGS[name])


def _file(item: ImageRecord) -> tuple[list[str], str, str, bytes, ImageRecord]:
    """Returns a picture's folders as stored, a safe stem, its suffix, its bytes and the item."""
    picture = item.picture()
    data = picture if isinstance(picture, bytes) else encode_png(picture)
    stored = item.fields.file_name(item.row) or ""
    parts = [part for part in re.split(r"[/\\]", stored) if part.strip(".")]
    stem, suffix = os.path.splitext(parts.pop() if parts else "")
    if suffix.lower().encode(errors="replace") not in PICTURE_ENDINGS:
        stem, suffix = stem + suffix, ""
    fitting = _suffixes(data)
    if fitting and suffix.lower() not in fitting:
        suffix = fitting[0]
    name = item.fields.class_name(item.row)
    folders = parts[-_DEEPEST_PATH:] if name is None else [name]
    return folders, _safe(stem), suffix or ".bin", data, item


class _Folder:
    """The output folder. Saving never follows a link out of it, replaces a file or merges two
    classes."""

    def __init__(self, root: LocalPath) -> None:
        self._root = root
        self._folders: dict[tuple[str, ...], LocalPath] = {(): root}
        self._next_copy: dict[str, int] = {}
        self._taken: set[object] = set()  # not names, of which a disk may ignore the case

    def _subfolder(self, parts: tuple[str, ...]) -> LocalPath:
        if parts not in self._folders:
            parent, name = self._subfolder(parts[:-1]), _safe(parts[-1])
            for copy in itertools.count():
                folder = parent / (f"{name}-{copy}" if copy else name)
                real = folder.is_folder() and not os.path.islink(folder.native)
                if (real and folder.identity() not in self._taken) or not folder.exists():
                    break
            folder.make_folder()
            self._taken.add(folder.identity())
            self._folders[parts] = folder
        return self._folders[parts]

    def save(self, folders: list[str], stem: str, suffix: str, data: bytes) -> Path:
        folder = self._subfolder(tuple(folders))
        wanted = (folder / (stem + suffix)).absolute
        for copy in itertools.count(self._next_copy.get(wanted, 0)):
            file = folder / (f"{stem}-{copy}{suffix}" if copy else stem + suffix)
            if not file.exists():
                file.write(data)
                break
            # An earlier call may have written it, so that repeating the call adds nothing.
            if _holds(file, data) and file.identity() not in self._taken:
                break
        if copy:
            self._next_copy[wanted] = copy + 1
        self._taken.add(file.identity())
        return Path(file.shown)


def _holds(file: LocalPath, data: bytes) -> bool:
    regular = os.path.isfile(file.native) and not os.path.islink(file.native)
    return regular and file.size() == len(data) and file.read() == data


def _save_masks(target: _Folder, item: ImageRecord, folders: list[str], stem: str) -> None:
    def save(folders: list[str], stem: str, data: bytes) -> None:
        target.save(folders, stem, (*_suffixes(data), ".bin")[0], data)

    of_classes, of_instances = item.objects.mask_files()
    if of_classes is not None:
        save(["_masks", *folders], stem, of_classes)
    for number, data in enumerate(of_instances):
        save(["_instances", *folders], f"{stem}_{number:03d}", data)


def extract_images(
    source: Source,
    folder: PathLike,
    *,
    limit: int | None = None,
    split: SplitChoice = None,
    workers: int | None = None,
    image_key: str | None = None,
    label_key: str | None = None,
    shape: tuple[int, ...] | None = None,
    storage_options: StorageOptions = None,
) -> list[Path]:
    """Save the pictures as files, in a folder for each class, and return their paths.

    Encoded pictures keep their bytes, and raw pixels become PNG. A file takes its stored name,
    or else its number, with a suffix that fits its content. No name leads outside ``folder``
    or replaces a file: a second ``x.jpg`` becomes ``x-1.jpg``. Frames add their number, as in
    ``x_00000.jpg``. Masks are saved too, as ``_masks/x.png`` and ``_instances/x_000.png``, but are
    not among the paths. ``limit`` stops after that many pictures; the other arguments are those
    of :func:`read_images`.

    Example::

        paths = fasttfr.extract_images("out", "restored")
    """
    root, threads = locate(folder), worker_count(workers)
    if not isinstance(root, LocalPath):
        raise ValueError(f"folder must be local, got {str(root)!r}; extract, then upload")
    epochs = Epochs(find_one(source, split, storage_options))
    pictures = ImageRecords(epochs, image_key, label_key, shape)
    items = itertools.islice(
        pictures.items(), None if limit is None else checked_int("limit", limit)
    )
    target, paths, record = _Folder(root), list[Path](), -1
    for folders, stem, suffix, data, item in map_ahead(_file, items, threads, 4 * threads):
        if not paths:
            root.make_folder()
        if not (frame := item.frame):
            record += 1
        name = (stem or f"{record:06d}") + ("" if frame is None else f"_{frame:05d}")
        paths.append(target.save(folders, name, suffix, data))
        _save_masks(target, item, folders, paths[-1].stem)
    return paths
