"""Decodes every picture in some records, and lists those that fail."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from .._errors import DatasetError, FeatureError
from .._native import Decoder, probe
from .._records.scan import scanning
from .._records.stream import Record
from .._records.verify import Problem
from .._shards.catalog import Catalog
from .._threads import map_ahead
from .decode import Request, Unusable, decode
from .read import chunks
from .recognise import Lens, recognise

_CHUNK = 8


def _good_records(catalog: Catalog) -> Iterator[Record]:
    for shard in catalog.shards:
        # Damage to the files themselves is for verify() to report.
        with suppress(DatasetError, OSError), scanning(shard, on_lost=lambda lost: None) as scanner:
            while payloads := scanner.records():
                for number, payload in enumerate(payloads, scanner.index - len(payloads)):
                    yield Record(payload, scanner.path, number)


def bad_pictures(
    catalog: Catalog, workers: int, image_key: str | None, shape: tuple[int, ...] | None
) -> list[Problem]:
    decoder = Decoder()
    first = next(_good_records(catalog), None)
    if first is None:
        return []
    lens = recognise(
        decoder.decode(first.payload, first.place), catalog.manifest, image_key, None, shape
    )

    def check(records: list[Record]) -> list[Problem]:
        return [problem for record in records if (problem := _check(record, decoder, lens))]

    results = map_ahead(check, chunks(_good_records(catalog), _CHUNK), workers, 4 * workers)
    return [problem for problems in results for problem in problems]


def _check(record: Record, decoder: Decoder, lens: Lens) -> Problem | None:
    try:
        row = decoder.decode(record.payload)
    except FeatureError:
        return Problem(record.path, f"record {record.number} is not an Example")
    try:
        picture = lens.picture(row)
        if isinstance(picture, bytes):
            found = probe(picture)
            if found.format and not found.sound:  # Pillow may read it, but TensorFlow does not
                raise Unusable(found.reason)
            decode(picture, Request(strict=True), found)
    except Unusable as problem:
        name = lens.file_name(row)
        return Problem(
            record.path, f"record {record.number}{f' ({name})' if name else ''}: {problem}"
        )
    return None
