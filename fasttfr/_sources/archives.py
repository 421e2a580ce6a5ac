"""Opens the archives that a source matches, and chooses between them and loose pictures."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from .._errors import DatasetError
from .._file_names import (
    ANY_ARCHIVE_ENDINGS,
    PARQUET_ENDINGS,
    PICTURE_ENDINGS,
    SPELLINGS,
    UNREAD_ARCHIVE_ENDINGS,
    archive_stem,
)
from .._messages import counted
from .._split_names import check_one_split
from .._storage.archive import one_stem
from .._storage.archive_path import ArchivePath
from .._storage.files import Files, even_sample
from .._storage.find import FoundFiles, SourceKind, check_no_part_is_missing
from .._storage.member_files import MemberAccess
from .._storage.walk import walk
from .._system import fsdecode
from .options import SOURCE_ENDINGS, SourceOptions

_COUNTER = re.compile(rb"(?<![0-9])0[0-9]+[^/]*$")
_PICTURES_WEIGHED = 64


def _check_names(match: FoundFiles, options: SourceOptions) -> None:
    """Refuses unknown formats, mixed splits and missing parts, before any archive is spooled."""
    files = match.files
    if len(unread := files.ending_with(UNREAD_ARCHIVE_ENDINGS)):
        raise DatasetError(
            f"{unread.place(0)} is a kind of archive that is not read, which are zip and tar, "
            "plain or under gzip, bzip2 or xz; unpack it, and pass the folder"
        )
    parts = files.where(np.array([bool(_COUNTER.search(name)) for name in files.names]))
    if not options.names_split:
        check_one_split(files.root, (fsdecode(name.rpartition(b"/")[2]) for name in parts.names))
    if match.form is not SourceKind.NAMED:
        check_no_part_is_missing(files)
        check_no_part_is_missing(parts, counted=True)


def in_archives(match: FoundFiles, options: SourceOptions) -> tuple[Files, Files | None, set[str]]:
    """The images, any files beside them that may be sidecars, and the archives' stems.

    Each archive counts as a folder that is named by its stem.
    """
    _check_names(match, options)
    files, archives = match.files, dict[bytes, bytes]()
    images: list[tuple[bytes, Files]] = []
    others: list[tuple[bytes, Files]] = []
    for index, name in enumerate(files.names):
        stem = archive_stem(name) or name
        if archives.setdefault(stem, name) != name:
            raise one_stem(str(files.root), archives[stem], name)
        root = options.archives.root_of(files.location(index))
        if match.inside:
            found = walk(root, match.inside).files
        else:
            found = one_kind(options.find(root, SOURCE_ENDINGS).files)
        if options.sidecars:
            from .sidecars import images_and_sidecars

            found, beside = images_and_sidecars(found, options)
            if len(found):
                others.append((stem + b"/", beside))
        images.append((stem + b"/", found))
        options.archives.forget()
    access = MemberAccess(options.archives.volumes, archives)
    return (
        replace(Files.gather(files.root, images), access=access),
        replace(Files.gather(files.root, others), access=access) if options.sidecars else None,
        {fsdecode(stem.rpartition(b"/")[2]) for stem in archives},
    )


def _are_strays(packed: Files, pictures: Files) -> bool:
    """Whether to ignore `packed`: they are fewer than the pictures, and under half their size.

    The bytes of train.zip do not count beside the folder train, which is what unpacking it gives.
    """
    if not len(packed) or len(packed) >= len(pictures):
        return not len(packed)
    folders = [folder.split(b"/") for folder in pictures.names.folders()[0]]
    trees = {b"/".join(steps[:end]) for steps in folders for end in range(1, len(steps) + 1)}
    sizes = packed.stamps()[[archive_stem(name) not in trees for name in packed.names], 0]
    sample = pictures.take(even_sample(np.arange(len(pictures)), _PICTURES_WEIGHED))
    return bool(2 * sizes.sum() <= sample.stamps()[:, 0].clip(0).mean() * len(pictures))


def _without_label_tables(packed: Files) -> Files:
    """Leaves out the Parquet files if the largest has no column of bytes, and so no pictures."""
    is_parquet = packed.names.ends_with(PARQUET_ENDINGS, True)
    if not is_parquet.any():
        return packed
    from .parquet import may_hold_pictures

    largest = packed.location(int(np.argmax(np.where(is_parquet, packed.stamps()[:, 0], -2))))
    return packed if may_hold_pictures(largest) else packed.where(~is_parquet)


def _source_for(pictures: Files) -> str:
    """How to pass just these pictures, for a message. A glob serves only if they share a format."""
    extension = fsdecode(pictures.names[0]).rpartition(".")[2].lower()
    of_one_format = pictures.names.ends_with(SPELLINGS[extension], True).all()
    return repr(str(pictures.root / f"**/*.{extension}")) if of_one_format else "a list of them"


def _two_readings(pictures: Files, packed: Files) -> DatasetError:
    root, name = packed.root, packed.names[0]
    stem = archive_stem(name) or name.rpartition(b".")[0]
    if isinstance(root, ArchivePath) or name.lower().endswith(UNREAD_ARCHIVE_ENDINGS):
        advice = "to convert those, unpack them"
    else:
        advice = f"to convert those, pass {str(root / ('**/*' + fsdecode(name[len(stem) :])))!r}"
    if len(pictures):
        advice += f"; to convert the loose pictures, pass {_source_for(pictures)}"
    return DatasetError(
        f"{root} has {counted(len(pictures), 'loose picture')}, and {counted(len(packed), 'file')} "
        f"that may hold images, such as {fsdecode(name)!r}; {advice}"
    )


def one_kind(files: Files) -> Files:
    """Gives a folder's pictures, or else its archives, or else its Parquet files."""
    pictures = files.ending_with(PICTURE_ENDINGS)
    if not len(pictures) and not isinstance(files.root, ArchivePath):
        archives = files.ending_with(ANY_ARCHIVE_ENDINGS)
        return archives if len(archives) else files
    packed = files.ending_with(ANY_ARCHIVE_ENDINGS + PARQUET_ENDINGS)
    # A Parquet file is opened only if it would otherwise be the cause of a refusal.
    if _are_strays(packed, pictures):
        return pictures
    packed = _without_label_tables(packed)
    if _are_strays(packed, pictures):
        return pictures
    raise _two_readings(pictures, packed)
