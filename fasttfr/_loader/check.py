"""Checks every picture in some records, with all that goes with it, and lists those that fail."""

from __future__ import annotations

from .._catalog.shards import Catalog, Problem
from .._errors import FeatureError
from .._native import Decoder, probe
from .._pixels.beside import naming_extra
from .._pixels.decode import DecodeOptions, check
from .._pixels.formats import Size
from .._records.merging import schema_for_pictures
from .._records.record import Record
from .._skips import UnusableImage
from .._threads import map_ahead
from .extras import extra_pictures
from .fields import ImageFields
from .frame_lists import RecordFeatures
from .headers import size_of
from .objects import RecordObjects, bad_objects
from .recognise import recognise, warn_of_other_frames
from .records import ImageRecord, chunks, first_recognised, pictures_in, readable_records

_CHUNK = 8
_ROUNDING = 1e-6


def _checked_size(item: ImageRecord) -> Size:
    """Returns the picture's height and width, or raises UnusableImage if it is bad."""
    picture = item.fields.picture(item.row)
    if isinstance(picture, bytes):
        found = probe(picture)
        if found.format and not found.sound:  # Pillow may read it, but TensorFlow does not
            raise UnusableImage("structure", finding=found.reason)
        check(picture, DecodeOptions(), found)
    return size_of(picture)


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
    """Returns one problem at most, since callers count the bad records by their problems."""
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
    """Returns a problem for each bad record. Damage to the files is left to `verify`."""
    schema = schema_for_pictures(catalog.schemas)
    found = first_recognised(
        catalog.shards, lambda features: recognise(features, schema, image_key, None, shape)
    )
    if found is None:
        return []
    first, fields = found
    if image_key is None:
        warn_of_other_frames(first, fields)

    def check_all(records: list[Record]) -> list[Problem]:
        decoder = Decoder()
        return [problem for record in records if (problem := _check(record, decoder, fields))]

    records = readable_records(catalog.shards)
    results = map_ahead(check_all, chunks(records, _CHUNK), workers, 4 * workers)
    return [problem for problems in results for problem in problems]
