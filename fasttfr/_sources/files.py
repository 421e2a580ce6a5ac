"""Images that are files on this machine."""

from __future__ import annotations

import errno
import os
from contextlib import closing
from pathlib import Path

import numpy as np

from .._native import Source, stamp_files
from .._skips import MISSING, Skip
from .._system import fsdecode, native, open_file
from .source import ImageSource, Indexes, NativeImages, Stamps, no_stamps, too_large

_IMAGE_FAULTS = {
    errno.ENOENT: MISSING,
    errno.ENOTDIR: MISSING,
    errno.ELOOP: "link_loop",
    errno.EISDIR: "folder",
    errno.ENXIO: "special_file",
    errno.ENAMETOOLONG: "long_name",
}


class ImageFiles(ImageSource):
    """A stamp is a file's size and its time of modification in nanoseconds."""

    def argument(self, index: int) -> Path:
        return Path(self.location(index).shown)

    def take(self, indexes: Indexes) -> ImageFiles:
        return ImageFiles(self.root, self.names.take(indexes))

    def has_lost(self, name: bytes) -> bool:
        return not (self.root / fsdecode(name)).exists()

    def stamps(self) -> Stamps:
        with closing(self.open()) as folder:
            stamp_files(folder.descriptor, self.names, folder.stamps)
            for index in np.flatnonzero(folder.stamps[:, 0] < 0).tolist():
                try:
                    os.stat(native(self.location(index).absolute))
                except OSError as error:
                    _image_fault(self, index, error.errno or 0)
        return folder.stamps

    def open(self) -> _OpenFolder:
        return _OpenFolder(self)


def _image_fault(source: ImageFiles, index: int, error: int) -> Skip:
    if error not in _IMAGE_FAULTS:
        raise OSError(
            error,
            f"{os.strerror(error)} (no fault of the image, so it is not skipped; mend the cause "
            "and run it again)",
            str(source.location(index)),
        ) from None
    return Skip.of(_IMAGE_FAULTS[error])


class _OpenFolder(NativeImages):
    def __init__(self, source: ImageFiles) -> None:
        self._files, self.stamps = source, no_stamps(len(source))
        self.descriptor = open_file(native(source.root.absolute), os.O_RDONLY)
        self.source = Source.of_folder(source.names, self.descriptor, self.stamps)

    def instead(self, index: int, error: int, largest: int) -> Skip:
        if error == errno.EFBIG:
            return too_large(self.stamps[index, 0], largest)
        return _image_fault(self._files, index, error)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)
