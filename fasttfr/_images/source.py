"""The pictures in some records, for all that read them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._errors import ImageError
from .._native import Decoder
from .._options import printable
from .._records.stream import Record, Stream
from .._shards.catalog import Source
from .._shards.location import StorageOptions
from .decode import Request, Unusable, decode
from .formats import as_image, eight_bit_pixels
from .geometry import Pixels, reshaped
from .recognise import Lens, Row, checked_shape, recognise


class Item(NamedTuple):
    """One record's features, and how to see a picture in them."""

    row: Row
    lens: Lens
    path: str
    number: int

    def place(self) -> str:
        name = self.lens.file_name(self.row)
        return printable(f"{self.path}: record {self.number}" + (f" ({name})" if name else ""))

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except Unusable as problem:
            raise ImageError(
                f"{self.place()}: {problem}. `fasttfr verify --images` lists all such records"
            ) from None

    def picture(self) -> bytes | Pixels:
        with self._naming_faults():
            return self.lens.picture(self.row)

    def pixels(self, request: Request) -> Pixels:
        with self._naming_faults():
            return decoded(self.lens.picture(self.row), request)


def decoded(picture: bytes | Pixels, request: Request) -> Pixels:
    if isinstance(picture, bytes):
        return decode(picture, request).pixels
    if request.channels not in (None, picture.shape[2]):
        picture = eight_bit_pixels(as_image(picture), request.channels or 0)
    stored = (picture.shape[0], picture.shape[1])
    return reshaped(picture, stored, 1, request.geometry(stored, 1), 1)


class Pictures:
    """The keys are recognised in the first record that comes."""

    def __init__(
        self,
        source: Source,
        *,
        split: str | None,
        image_key: str | None,
        label_key: str | None,
        shape: Any,
        storage_options: StorageOptions,
        shuffle: bool | int = False,
        seed: int = 0,
    ) -> None:
        self._choices = (image_key, label_key, checked_shape(shape))
        self._stream = Stream(
            source, split=split, shuffle=shuffle, seed=seed, storage_options=storage_options
        )
        self._lens: Lens | None = None
        self._decoder = Decoder()

    def _item(self, record: Record) -> Item:
        row = self._decoder.decode(record.payload, record.place)
        if self._lens is None:
            lens = recognise(row, self._stream._catalog.manifest, *self._choices)
            lens.require_clear_label()
            self._lens = lens
        return Item(row, self._lens, record.path, record.number)

    def items(self, epoch: int = 0) -> Iterator[Item]:
        return map(self._item, self._stream._records(epoch))
