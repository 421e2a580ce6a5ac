"""Reads the further pictures of a shard's images, and makes each follow its main picture."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from .._annotations.attachments import LARGEST_FILE, Companion
from .._dataset.items import Hashes
from .._errors import DatasetError
from .._native import CompanionColumn, Packer, Source, content_hash, described_orientation, probe
from .._pixels.beside import Following, naming_extra
from .._pixels.encode import encode_mask
from .._pixels.formats import Size, open_image, orientation_of
from .._pixels.masks import VOID, BadMask, mask_pixels
from .._pixels.transform import Transform, turned_back
from .._records.image_keys import RecordKeys
from .._skips import Skip, UnusableImage
from .._storage.files import NativeFiles
from .recipe import Recipe


class MainPicture(NamedTuple):
    """A main picture. `tag` is its EXIF orientation, whether or not the transform applies it."""

    transform: Transform
    tag: int
    upright: bool

    def described(self, code: str, stated: Size) -> int:
        """Returns the orientation in which annotations or a mask of this size see the picture."""
        stored = self.transform.stored
        described = described_orientation(stated, stored, self.tag, self.upright)
        if not described:
            sizes = {"stated": "{1} x {0}".format(*stated), "real": "{1} x {0}".format(*stored)}
            raise UnusableImage(code, **sizes)
        return described


class AddedEntries(NamedTuple):
    """What some further pictures add to a record."""

    entries: bytes = b""
    converted: bool = False
    losses: tuple[str, ...] = ()


class OpenCompanion:
    """The open files of one companion, which C reads too, through `column`.

    Threads may share it if they read different files.
    """

    def __init__(self, companion: Companion, keys: RecordKeys, recipe: Recipe) -> None:
        self._companion, self._recipe = companion, recipe
        self.is_mask = companion.mask_reading is not None
        self._largest = LARGEST_FILE if self.is_mask else recipe.max_file_size
        self.reader = reader = companion.files.open()
        source = reader.source if isinstance(reader, NativeFiles) else Source(companion.files.names)
        self.column = CompanionColumn(keys.of_picture(companion.name), source)
        self._downloaded: dict[int, bytes | Skip] = {}

    @property
    def hashes(self) -> Hashes:
        """The content hashes of the files that have been read."""
        return self.column.contents

    def _file(self, index: int, stop: int) -> bytes | Skip:
        reader = self.reader
        if isinstance(reader, NativeFiles):
            file = reader.source.read(index, self._largest)
            return (
                reader.read_failed_file(index, file, self._largest)
                if isinstance(file, int)
                else file
            )
        if index not in self._downloaded:
            files = reader.read(index, stop if reader.remote else index + 1, self._largest)
            self._downloaded.update(list(enumerate(files, index)))
        return self._downloaded.pop(index)

    def read(self, index: int, stop: int) -> bytes | Skip:
        """Reads a file. Those up to `stop` will be read next, so they may be downloaded with it."""
        file = self._file(index, stop)
        self.hashes[index] = 0 if isinstance(file, Skip) else content_hash(file)
        return file

    def mask(
        self, index: int, file: bytes | Skip, main: MainPicture, owner: str
    ) -> bytes | memoryview:
        """Returns a mask as a PNG of class indexes. `owner` is the place of the main picture."""
        assert self._companion.mask_reading is not None
        try:
            image = open_image(data := _bytes_of(file))
            size = (image.height, image.width)
            # A mask with its picture's tag has been stored as that has.
            has_its_tag = image.format != "TIFF" and 1 != main.tag == orientation_of(image)
            is_twin = has_its_tag and size == main.transform.stored
            described = 1 if is_twin else main.described("mask_size", size)
            indexes = self._companion.mask_reading.indexes(mask_pixels(image, data))
        except BadMask as problem:
            place = f"{self._companion.files.place(index)}, the mask of {owner}"
            raise DatasetError(f"{place}: {problem}") from None
        except UnusableImage as problem:
            if problem.skip.code == "mask_size":
                raise
            raise UnusableImage("bad_mask", problem=str(problem.skip.message(False))) from None
        return encode_mask(main.transform.mask(turned_back(indexes, described), VOID))

    def picture(
        self, file: bytes | Skip, main: MainPicture, native: Packer, checks: bool
    ) -> AddedEntries:
        """Converts an extra picture. Without `checks`, the scan of one that is kept is not read."""
        with naming_extra(self._companion.name):
            return self._followed(_bytes_of(file), main, native, checks)

    def _followed(
        self, data: bytes, main: MainPicture, native: Packer, checks: bool
    ) -> AddedEntries:
        recipe, image = self._recipe, probe(data)
        following = Following(**vars(recipe.decoding), leader=main.transform, leader_tag=main.tag)
        if native.keeps(image, at_own_size=True):
            own = following.transform((image.height, image.width), image.orientation)
            if not (own.resamples or own.orientation > 1 or following.pads):
                if checks:
                    recipe.check_kept(data, image)
                return AddedEntries(self.column.entries(data, image))
        picture = replace(recipe, decoding=following).decode(data, image)
        pixels = following.padded(picture.pixels, picture.transform)
        encoded = recipe.encode(pixels, 1 if main.upright else main.tag, picture.lossy)
        return AddedEntries(self.column.entries(*encoded), True, picture.losses)


def _bytes_of(file: bytes | Skip) -> bytes:
    if isinstance(file, Skip):
        raise UnusableImage(file.code, **file.facts)
    return file
