"""Fills a batch from scanners, while other threads parse the records that come next."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

from .._native import Batch, Piece, Scanner, parse_pieces
from .._threads import map_ahead, usable_cpus

_GROUP_BYTES = 512 << 10
_MOST_THREADS = 3  # the caller's own share of the work keeps no more busy
# Larger records cost copying and not parsing, and smaller batches cost Python's time.
_LARGEST_RECORD, _SMALLEST_BATCH = 2048, 256

Scanners = Iterable[AbstractContextManager[Scanner]]


class Added(NamedTuple):
    """Rows that have just joined the batch: so many, from this record of this file."""

    rows: int
    path: str
    first: int


def _add_groups(batch: Batch, scanner: Scanner, size: int, threads: int) -> Iterator[Added]:
    def groups() -> Iterator[list[Piece]]:
        group, group_bytes, rows = list[Piece](), 0, batch.rows
        try:
            while (piece := batch.borrow(scanner, size - rows % size)).count:
                group.append(piece)
                group_bytes, rows = group_bytes + piece.size, rows + piece.count
                if group_bytes >= _GROUP_BYTES:
                    yield group
                    group, group_bytes = [], 0
        except Exception:  # the records before damage still count
            yield group
            raise
        yield group

    with closing(map_ahead(parse_pieces, groups(), threads, 2 + threads)) as parsed:
        for group in parsed:
            for piece in group:
                batch.add_piece(piece)
                yield Added(piece.count, piece.path, piece.index)


def filling(batch: Batch, scanners: Scanners, size: int) -> Generator[Added, None, None]:
    """Adds every record, in order. The caller empties the batch whenever it has `size` rows.

    The start of each file is parsed here, which shows its records' size and spares small files
    the threads. A pipe is never read ahead, since its next records may be long in coming.
    """
    threads = min(usable_cpus() - 1, _MOST_THREADS) if size >= _SMALLEST_BATCH else 0
    for opened in scanners:
        with opened as scanner:
            while added := batch.fill(scanner, size - batch.rows):
                yield Added(added, scanner.path, scanner.index - added)
                is_small = _GROUP_BYTES <= scanner.offset <= _LARGEST_RECORD * scanner.index
                if threads and is_small and not scanner.may_wait:
                    yield from _add_groups(batch, scanner, size, threads)
                    break
