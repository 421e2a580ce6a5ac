"""The core's inflater against zlib. Python would hide its faults by reading the member again."""

import errno
import os
import random
import zlib

import numpy as np
import pytest
from archive_support import deflate_streams
from isal import isal_zlib

from fasttfr._native import MEMBER, Source, Strings
from fasttfr._storage.volumes import DEFLATED, FILE
from fasttfr._system import fsencode

HEADER = b"PK\3\4".ljust(30, b"\0")


@pytest.fixture
def read(tmp_path):
    """What the core makes of pairs of declared bytes and a stream: bytes, or an errno."""

    def read(pairs):
        path, members = tmp_path / "members", []
        with open(path, "wb") as file:
            for data, stream in pairs:
                sizes = len(stream), len(data)
                members.append((file.tell(), *sizes, zlib.crc32(data), 0, DEFLATED, FILE, False))
                file.write(HEADER + stream)
        names, paths = Strings.of([b""] * len(members)), Strings.of([fsencode(str(path))])
        with open(path, "rb") as file:
            volume = os.path.getsize(path), 0, file.fileno()
            source = Source.of_members(names, np.array(members, MEMBER), paths, [volume])
            return [source.read(index, 1 << 30) for index in range(len(members))]

    return read


def test_every_kind_of_block(read):
    pairs = list(deflate_streams(60, 80_000))
    pairs += [(data, isal_zlib.compress(data, n % 4, -15)) for n, (data, _) in enumerate(pairs)]
    assert read(pairs) == [data for data, _ in pairs]


def test_a_stream_that_is_cut_anywhere(read):
    pairs = deflate_streams(60, 300)
    cut = [(data, stream[:size]) for data, stream in pairs for size in range(len(stream))]
    assert set(read(cut)) == {errno.EBADMSG}


def test_a_stream_of_another_size_than_declared(read):
    pairs = list(deflate_streams(60, 300))
    wrong = [(data[:-less], stream) for data, stream in pairs[9:] for less in range(1, 10)]
    wrong += [(data + b"\0", stream) for data, stream in pairs]
    assert set(read(wrong)) == {errno.EBADMSG}


def test_a_flipped_bit_gives_what_zlib_gives(read):
    chance, pairs = random.Random(0), []
    for _, stream in deflate_streams(100, 1000):
        for _ in range(40):
            flipped = bytearray(stream)
            flipped[chance.randrange(len(stream))] ^= 1 << chance.randrange(8)
            inflater = zlib.decompressobj(-15)
            try:
                data = inflater.decompress(flipped)
            except zlib.error:
                continue
            if inflater.eof and len(stream) < 2 * len(data):
                pairs.append((data, flipped))
    assert len(pairs) > 1000
    assert read(pairs) == [data for data, _ in pairs]
