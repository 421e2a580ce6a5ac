"""Checks every picture in some records, with all that goes with it, and lists those that fail."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress

from .._catalog.contents import Catalog, Problem
from .._errors import DatasetError, FeatureError
from .._native import Decoder, probe
from .._pixels.beside import naming_extra
from .._pixels.decode import DecodeOptions, check
from .._pixels.formats import Pixels, Size, open_image
from .._records.record import Record, records_of
from .._records.scan import scanning
from .._skips import UnusableImage
from .._threads import map_ahead
from .extra_fields import extra_pictures
from .fields import ImageFields
from .frames import RecordFeatures
from .objects import RecordObjects, bad_objects
from .recognise import recognise, warn_of_other_frames
from .records import ImageRecord, chunks, pictures_in

_CHUNK, _RECORDS_TRIED = 8, 100
_ROUNDING = 1e-6


def _good_records(catalog: Catalog) -> Iterator[Record]:
    for shard in catalog.shards:
        with suppress(DatasetError, OSError):  # verify() reports damage to the files themselves
            yield from records_of(scanning(shard, on_lost=lambda lost: None))


def _fields(
    catalog: Catalog, image_key: str | None, shape: tuple[int, ...] | None
) -> ImageFields | None:
    """The first records may be the bad ones. None means that there is no record."""
    failures = []
    for record in itertools.islice(_good_records(catalog), _RECORDS_TRIED):
        try:
            features = RecordFeatures.of(Decoder(), record.payload, record.place)
            fields = recognise(features, catalog.schema, image_key, None, shape)
            if image_key is None:
                warn_of_other_frames(features, fields)
            return fields
        except FeatureError as error:
            failures.append(str(error))
        except DatasetError as error:
            failures.append(f"{record.place()}: {error}")
    if failures:
        raise DatasetError(failures[0])
    return None


def _size_of(picture: bytes | Pixels) -> Size:
    if not isinstance(picture, bytes):
        return picture.shape[0], picture.shape[1]
    found = probe(picture)
    image = found if found.format else open_image(picture)
    return image.height, image.width


def _checked_size(item: ImageRecord) -> Size:
    picture = item.fields.picture(item.row)
    if isinstance(picture, bytes):
        found = probe(picture)
        if found.format and not found.sound:  # Pillow may read it, but TensorFlow does not
            raise UnusableImage("structure", finding=found.reason)
        check(picture, DecodeOptions(), found)
    return _size_of(picture)


def _check_keypoints(objects: RecordObjects) -> None:
    for number, (y, x, visibility) in enumerate(objects.keypoints().points.tolist()):
        if visibility not in (0, 1, 2):
            raise bad_objects(f"keypoint {number} has the visibility {visibility:g}, not 0, 1 or 2")
        if visibility and max(abs(y - 0.5), abs(x - 0.5)) > 0.5 + _ROUNDING:
            point = f"keypoint {number} (x {x:g}, y {y:g})"
            raise bad_objects(f"{point} is out of range, which is 0 to 1")


def _fault(item: ImageRecord) -> str | None:
    try:
        item.objects.check(_checked_size(item))
        _check_keypoints(item.objects)
        for name, extra in extra_pictures(item).items():
            with naming_extra(name):
                _checked_size(extra)
    except UnusableImage as problem:
        return item.fault(problem)
    return None


def _check(record: Record, decoder: Decoder, fields: ImageFields) -> Problem | None:
    """One problem at most, since callers count the bad records by them."""
    try:
        features = RecordFeatures.of(decoder, record.payload)
    except FeatureError:
        return Problem(record.path, f"record {record.number} is not an Example")
    items = pictures_in(features, fields, record)
    faults = [fault for item in items if (fault := _fault(item))]
    if len(faults) > 1:
        return Problem(
            record.path, f"{faults[0]} ({len(faults):,} of its {len(items):,} frames are bad)"
        )
    return Problem(record.path, faults[0]) if faults else None


def bad_pictures(
    catalog: Catalog, workers: int, image_key: str | None, shape: tuple[int, ...] | None
) -> list[Problem]:
    fields = _fields(catalog, image_key, shape)
    if fields is None:
        return []

    def check_all(records: list[Record]) -> list[Problem]:
        decoder = Decoder()
        return [problem for record in records if (problem := _check(record, decoder, fields))]

    results = map_ahead(check_all, chunks(_good_records(catalog), _CHUNK), workers, 4 * workers)
    return [problem for problems in results for problem in problems]
