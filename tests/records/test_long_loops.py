"""Long native loops answer Ctrl-C on the way."""

import signal
from _thread import interrupt_main
from collections import deque
from functools import partial
from itertools import repeat
from operator import methodcaller

import numpy as np
import pytest
from record_support import header

import fasttfr
from fasttfr._native import Encoder, Scanner, Strings, index_lines, list_folder, permutation
from fasttfr._records.columns import FlatColumn

COUNT = 1_000_000


def assert_stops(call):
    """No Python code runs between the interrupt and the call, so only the call can answer it."""
    finished = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            finished.extend(map(methodcaller("__call__"), [interrupt_main, call]))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(finished) == 1


def names():
    return Strings(bytes(8 * COUNT), np.arange(COUNT + 1) * 8)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda: partial(permutation, COUNT, 1),
        lambda: partial(index_lines, np.full(COUNT, 20), 0),
        lambda: partial(fasttfr.crc32c, bytes(64 << 20)),
        lambda: partial(names().hashes, 1),
        lambda: names().folders,
        lambda: partial(names().take, np.arange(COUNT)),
        lambda: partial(Strings.join, [(b"folder/", names())]),
        lambda: partial(Encoder().encode, {"k": range(COUNT)}),
        lambda: partial(Encoder().encode, {"k": [0.5] * COUNT}),
        lambda: partial(Encoder().encode, {"k": [[0.5] * 1000] * (COUNT // 1000)}),
        lambda: partial(Encoder().encode, {"k": np.zeros(8 * COUNT, np.int8)}),
        lambda: partial(Encoder().encode_entries, {"k": [1] * COUNT}, COUNT),
        lambda: partial(
            Encoder().encode_entries, {"k": FlatColumn(np.zeros(COUNT, np.float32))}, COUNT
        ),
    ],
)
def test_a_long_call_stops(prepare):
    assert_stops(prepare())


@pytest.mark.parametrize("start", [b"", header(1 << 40), header(2 << 20)])
def test_skipping_damage_stops(tmp_path, start):
    with open(tmp_path / "a", "w+b", buffering=0) as file:
        file.write(start)
        file.truncate(4 << 20)
        file.seek(0)
        scanner = Scanner(file, "a", 1 << 30, slice)  # a callback that runs no Python code
        assert_stops(scanner.records)


def test_listing_stops(tmp_path):
    """It looks for signals by the clock, so the folder is listed until it has looked once."""
    for number in range(200):
        (tmp_path / str(number)).touch()
    listings = map(list_folder, repeat(bytes(tmp_path), 100_000), repeat(False))
    assert_stops(partial(deque, listings, 0))
