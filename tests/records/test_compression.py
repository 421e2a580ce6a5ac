"""GZIP and ZLIB, both ways."""

import gzip
import io
import zlib

import numpy as np
import pytest
from record_support import framed, write_rows

import fasttfr
from fasttfr._storage.deflater import Deflater

RANDOM = np.random.default_rng(0)
RECORDS = [RANDOM.integers(0, 16, size, np.uint8).tobytes() for size in [50_000, 7, 0] * 70]
DATA = framed(*RECORDS)
KINDS = {"gzip": 31, "zlib": 15}


class Trickle:
    """A stream that has only read(), and gives little at a time."""

    def __init__(self, data, most):
        self.file, self.most = io.BytesIO(data), most

    def read(self, size):
        return self.file.read(min(size, self.most))


def records(data, **options):
    return list(fasttfr.Reader(io.BytesIO(data), **options).records())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("written", [RECORDS, [], [bytes(2**20 - 16)]], ids=len)
def test_a_file_is_one_stream(tmp_path, kind, written):
    packed = write_rows(tmp_path / "a", written, compression=kind.upper()).read_bytes()
    stream = zlib.decompressobj(KINDS[kind])
    assert stream.decompress(packed) == framed(*written)
    assert (stream.eof, stream.unused_data) == (True, b"")
    assert records(packed) == records(packed, compression=kind) == written


@pytest.mark.parametrize("kind", KINDS)
def test_bytes_depend_on_neither_threads_nor_calls(kind):
    results = set()
    for threads, step in [(1, len(DATA)), (1, 999), (2, 2**20), (3, 2**20 + 1), (8, 70_001)]:
        pieces = []
        deflater = Deflater(pieces.append, kind, threads)
        for start in range(0, len(DATA), step):
            deflater.write(DATA[start : start + step])
        deflater.finish()
        results.add(b"".join(pieces))
    assert len(results) == 1


def test_rows_and_batches_give_the_same_file(tmp_path):
    by_row = write_rows(tmp_path / "a.gz", ({"k": record} for record in RECORDS))
    with fasttfr.Writer(tmp_path / "b.GZ") as writer:
        writer.write_batch({"k": RECORDS})
    assert by_row.read_bytes() == (tmp_path / "b.GZ").read_bytes()
    assert by_row.read_bytes().startswith(b"\x1f\x8b")


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress])
def test_members_may_end_anywhere(pack):
    data = framed(b"one", b"", b"three")
    for cut in range(len(data) + 1):
        packed = pack(data[:cut]) + pack(b"") + pack(data[cut:]) + pack(b"")
        assert records(packed) == [b"one", b"", b"three"]


@pytest.mark.parametrize("past", range(-12, 13))
def test_a_member_that_ends_near_a_read_boundary(past):
    overhead = len(gzip.compress(DATA[: 2**18], 0)) - 2**18
    cut = 2**18 - overhead + past
    data = framed(*RECORDS[:18])
    assert records(gzip.compress(data[:cut], 0) + gzip.compress(data[cut:], 0)) == RECORDS[:18]


@pytest.mark.parametrize("most", [1, 2, 3, 7, 13])
@pytest.mark.parametrize("kind", [None, *KINDS])
def test_a_stream_that_trickles(kind, most):
    data = framed(b"one", b"two" * 50)
    if kind == "gzip":
        out = io.BytesIO()
        with gzip.GzipFile("a long name.tfrecord", "wb", fileobj=out) as file:
            file.write(data)
        data = out.getvalue()
    elif kind:
        data = zlib.compress(data)
    assert list(fasttfr.Reader(Trickle(data * 2, most)).records()) == [b"one", b"two" * 50] * 2


def test_a_late_cut_saves_every_record_before_it():
    packed = zlib.compress(DATA, 1)[:-30_000]
    size, good = len(zlib.decompressobj().decompress(packed)), []
    with pytest.raises(fasttfr.CorruptRecordError, match="cut short"):
        good.extend(fasttfr.Reader(io.BytesIO(packed)).records())
    assert good == RECORDS[: len(good)]
    assert len(framed(*good)) <= size < len(framed(*RECORDS[: len(good) + 1]))


@pytest.mark.parametrize("size", [35_615, 40_056, 0x088B1F])
def test_a_plain_file_may_start_like_a_compressed_one(size):
    assert records(framed(bytes(size))) == [bytes(size)]


@pytest.mark.parametrize("kind", ["auto", None, *KINDS])
def test_an_empty_file_has_no_records(kind):
    assert records(b"", compression=kind) == []


def test_a_named_compression_must_be_the_true_one():
    with pytest.raises(fasttfr.CorruptRecordError, match="the file is gzip; leave compression out"):
        records(gzip.compress(framed(b"")), compression=None)
    with pytest.raises(fasttfr.CorruptRecordError, match="the file is not compressed"):
        records(framed(b""), compression="zlib")


@pytest.mark.parametrize(("name", "kind"), [("a", "snappy"), ("a", True), ("a.gz", "zlib")])
def test_a_wrong_compression_creates_nothing(tmp_path, name, kind):
    with pytest.raises(ValueError, match="compression"):
        fasttfr.Writer(tmp_path / name, compression=kind)
    assert not list(tmp_path.iterdir())
