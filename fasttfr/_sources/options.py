"""What a call says about its source, and the images that the source gives."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._file_names import ANY_ARCHIVE_ENDINGS, PARQUET_ENDINGS, PICTURE_ENDINGS, archive_stem
from .._skips import Skip
from .._storage.archive_path import ArchivePath, Archives
from .._storage.files import Files
from .._storage.find import FoundFiles, find_files
from .._storage.location import Location, PathLike, StorageOptions, locate
from .._system import fsencode

if TYPE_CHECKING:
    from .._tables.table import Table

SOURCE_ENDINGS = PICTURE_ENDINGS + ANY_ARCHIVE_ENDINGS + PARQUET_ENDINGS  # sought in a folder


@dataclass(frozen=True)
class SourceOptions:
    """What finding a source's images needs to know of the call.

    `columns` are the source's columns that the call uses; None stands for all.

    `linked_columns` are names that annotations, masks or further pictures may be found under. Rows
    that have such a column give it too, and a name that is no column is passed over.

    `without_columns` is why the call cannot use a source that has no columns of its own, if so.
    """

    out: Location
    workers: int
    storage_options: StorageOptions
    archives: Archives
    sidecars: bool
    image_column: str | None
    columns: list[str] | None
    without_columns: str | None
    takes_label_column: bool  # labels="auto": a column that the source declares is the label
    names_split: bool  # The call says where images go, so files of several splits may be mixed.
    keeps_png: bool  # PNGs are stored as they are, so pixels in memory are worth compressing well.
    linked_columns: Collection[str] = ()
    mask_column: str | None = None  # the one of them that `masks` names

    def check_without_columns(self) -> None:
        """Call it for a source without columns, before any long work. Raises if they are needed."""
        if self.without_columns is not None:
            raise ValueError(self.without_columns)

    def locate(self, path: PathLike) -> Location:
        """Locates a path. An archive counts as a folder, and the path may go on through one."""
        location = self.archives.through(locate(path, self.storage_options))
        is_archive = archive_stem(fsencode(location.name)) and not isinstance(location, ArchivePath)
        if is_archive and location.exists() and not location.is_folder():
            return self.archives.root_of(location)
        return location

    def find(
        self,
        source: Location | list[str],
        endings: tuple[bytes, ...] = (),
        *,
        hidden: str = ".",
        once: bool = True,
    ) -> FoundFiles:
        """Calls find_files with the call's threads, archives and credentials."""
        return find_files(
            source,
            endings,
            workers=self.workers,
            hidden=hidden,
            once=once,
            archives=self.archives,
            storage_options=self.storage_options,
        )


class PictureColumn(NamedTuple):
    """A mask or an extra picture for each image, in the images' order."""

    files: Files
    present: NDArray[np.bool_]  # False for a null cell, whose file cannot be read


@dataclass(frozen=True)
class SourceImages:
    """The images, and what their source says of them.

    `class_names` go by column, and within a struct by `column/field`.
    """

    images: Files
    table: Table | None = None  # with a row for each image, in their order
    label_column: str | None = None  # the one that the source's format declares to be the label
    class_names: Mapping[str, list[str]] = field(default_factory=dict)
    bad_rows: Mapping[int, Skip] = field(default_factory=dict)  # whose sidecars could not be read
    archive_stems: frozenset[str] = frozenset()  # the names of folders that are archives
    ordered: bool = False  # the user has given the order, so a list of labels can follow it
    is_rows: bool = False  # The images' names are no paths in real folders.
    pictures: Mapping[str, PictureColumn] = field(default_factory=dict)  # of the linked columns
    null_rows: Sequence[int] = ()  # without a picture; they are left out, but not as bad files
