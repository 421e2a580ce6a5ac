"""Tells what kind of source a call names, and finds its images."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from types import GeneratorType
from typing import Any

import numpy as np

from .._file_names import (
    ANY_ARCHIVE_ENDINGS,
    PARQUET_ENDINGS,
    PICTURE_ENDINGS,
)
from .._messages import arg
from .._storage.archive_path import ArchivePath
from .._storage.files import Files
from .._storage.find import FoundFiles, SourceKind
from .._storage.location import Location, is_path, path_text
from .._system import fsdecode, fsencode
from .options import SOURCE_ENDINGS, SourceImages, SourceOptions

_PLAIN_COLLECTIONS = (list, tuple, set, frozenset, GeneratorType, map, filter)


def discover(source: Any, options: SourceOptions) -> SourceImages:
    if is_path(source):
        return _of_files(options.locate(source), options)
    if not isinstance(source, _PLAIN_COLLECTIONS):
        from .hugging_face import refuse_dataset_dict
        from .memory import in_memory, is_table_or_array

        refuse_dataset_dict(source)
        if is_table_or_array(source):
            return in_memory(source, options)
    if not isinstance(source, Iterable):
        raise TypeError(
            f"source must be a glob, a folder, an archive, a list of paths, or pictures or rows in "
            f"memory; got {source!r}"
        )
    paths, items = list[Any](), iter(source)
    for item in items:
        # No path holds a NUL, and every encoded picture does.
        if not is_path(item) or (isinstance(item, bytes) and b"\0" in item):
            from .memory import in_memory

            return in_memory(chain(paths, [item], items), options, source)
        paths.append(item)
    texts = list(map(path_text, paths))
    # A set's order differs from one process to the next.
    unordered = isinstance(source, set | frozenset)
    return _of_files(sorted(texts) if unordered else texts, options, ordered=not unordered)


def _of_files(
    source: Location | list[str], options: SourceOptions, ordered: bool = False
) -> SourceImages:
    match = _matched(source, options)
    files = match.files
    if _are_all(files, PARQUET_ENDINGS):
        from .parquet import parquet_rows

        return parquet_rows(source, match, options)
    if options.image_column is not None:
        raise ValueError(
            f"{arg('image_column')} is for rows, such as those of Parquet files, but these are not"
        )
    if not options.sidecars:
        options.check_without_columns()
    stems, others = set[str](), None
    if _are_all(files, ANY_ARCHIVE_ENDINGS):
        from .archives import in_archives

        images, others, stems = in_archives(match, options)
    elif options.sidecars:
        from .sidecars import images_and_sidecars

        images, others = images_and_sidecars(files, options)
    else:
        images = files
    if not len(images):
        raise FileNotFoundError(
            f"no image in {files.place(0)!r} or the other files of the source (looked for .jpg, "
            ".png and the like); check the source"
        )
    found = SourceImages(
        images.prepared(),
        archive_stems=frozenset(stems | options.archives.inner_stems),
        ordered=ordered and images is files,
    )
    if others is None:
        return found
    from .sidecars import with_sidecars

    return with_sidecars(found, others.prepared(), options)


def _are_all(files: Files, endings: tuple[bytes, ...]) -> bool:
    """Whether all the names end so. Never within an archive, whose files count as pictures."""
    if isinstance(files.root, ArchivePath) or not files.names[0].lower().endswith(endings):
        return False
    return bool(files.names.ends_with(endings, True).all())


def _matched(source: Location | list[str], options: SourceOptions) -> FoundFiles:
    """The files that the source stands for. Raises if there are none."""
    match = options.find(source, SOURCE_ENDINGS)
    if isinstance(source, list) or match.form is SourceKind.NAMED:
        return match
    root, is_folder = match.files.root, match.form is SourceKind.FOLDER
    files = _of_folder(match.files) if is_folder else _without_output(match.files, options.out)
    if len(files):
        return match._replace(files=files)
    if is_folder:
        shown = source.shown if isinstance(source, ArchivePath) else source.absolute
        raise FileNotFoundError(
            f"no image under {shown!r} (looked for .jpg, .png and the like); for other names, "
            f"pass a glob such as {str(root / '**/*')!r}"
        )
    advice = f"it matches only folders; to take the images in them, pass {root.shown!r}"
    advice = advice if match.folders else "check the pattern"
    raise FileNotFoundError(f"no file matches {source.absolute!r}; {advice}")


def _of_folder(files: Files) -> Files:
    if files.names.ends_with(PICTURE_ENDINGS, True).all():
        return files
    from .archives import one_kind

    return one_kind(files)


def _without_output(files: Files, out: Location) -> Files:
    """Leaves out what an earlier call wrote to `out`, which a wide glob would match."""
    root, inner = files.root.absolute.rstrip("/") + "/", out.absolute.rstrip("/") + "/"
    if not inner.startswith(root) or isinstance(files.root, ArchivePath):
        return files
    folders, positions = files.names.folders()
    name = fsencode(inner[len(root) : -1])
    inside = positions == (folders.index(name) if name in folders else -1)
    shards = inside & ~files.names.ends_with(PICTURE_ENDINGS, True)
    for index in np.flatnonzero(shards):
        base = fsdecode(files.names[index]).rpartition("/")[2]
        shards[index] = bool(name) or ".tfrec" in base or ".record" in base or "-of-" in base
    return files.where(~shards)
