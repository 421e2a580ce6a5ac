"""Gives records the ids of a joint class list, and the features that their folders' names hold."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial

import numpy as np

from .._catalog.shards import Shard
from .._errors import FeatureError
from .._native import Decoder, Encoder, Scanner, framed
from .._storage.pieces import PieceReader
from .record import Record, place_of
from .scan import ANY_RECORD_SIZE
from .sequences import context_and_lists, encoded, storable


class Amender:
    """Changes the payloads of one shard. Threads may share it."""

    def __init__(self, shard: Shard) -> None:
        self._renumbering = shard.renumbering
        self._partition = Encoder().encode(shard.partition) if shard.partition else b""
        self._checker, self._decoder = Decoder({}, lists=True), Decoder()

    def __call__(self, payload: bytes, place: Callable[[], str]) -> bytes:
        if self._partition:
            try:
                self._checker.decode(payload)
            except FeatureError:
                return payload  # its reader says that it is no Example
            # Protobuf merges two joined messages, and a key of the second one wins.
            payload = self._partition + payload
        return self._renumbered(payload, place) if self._renumbering else payload

    def _renumbered(self, payload: bytes, place: Callable[[], str]) -> bytes:
        """Gives the record its new class ids. A negative id without a name means no label, and
        stays."""
        context, lists = context_and_lists(self._decoder, payload, place)
        for key, ids in self._renumbering.items():
            if isinstance(values := context.get(key), np.ndarray):
                old = values.tolist()
                if unknown := [id_ for id_ in old if id_ >= 0 and id_ not in ids]:
                    raise FeatureError(
                        f"{place()}: {key!r} is {unknown[0]}, which has no class name to go by"
                    )
                context[key] = np.array([ids.get(id_, id_) for id_ in old], np.int64)
        return encoded(Encoder(), {key: storable(each) for key, each in context.items()}, lists)


def amender_of(shard: Shard) -> Amender | None:
    return Amender(shard) if shard.is_amended else None


def amended(records: Iterator[Record], shards: Sequence[Shard]) -> Generator[Record, None, None]:
    """Yields the records, each changed as its shard requires."""
    amenders = cache(lambda number: amender_of(shards[number]))
    for record in records:
        amend = amenders(record.shard)
        yield record._replace(payload=amend(record.payload, record.place)) if amend else record


def _amended_records(scanner: Scanner, amend: Amender) -> Iterator[memoryview]:
    """Gives a scanner's records amended and framed again, for a second scanner to read."""
    while payloads := scanner.records():
        numbered = enumerate(payloads, scanner.index - len(payloads))
        yield framed([amend(each, partial(place_of, scanner.path, n)) for n, each in numbered])


@contextmanager
def amending(opened: AbstractContextManager[Scanner], shard: Shard) -> Iterator[Scanner]:
    """Gives a scanner of the shard's amended records, for the readers that parse natively."""
    with opened as scanner:
        if amend := amender_of(shard):
            # The inner scanner has applied the limit on a record's size already.
            amended = PieceReader(_amended_records(scanner, amend))
            yield Scanner(amended, scanner.path, ANY_RECORD_SIZE)
        else:
            yield scanner
