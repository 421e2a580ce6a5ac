"""Cuts, flipped bytes, false lengths and files of other kinds."""

import gzip
import io
import itertools
import pickle
import tarfile
import tracemalloc
import zlib

import numpy as np
import pytest
from record_support import framed, header, ids

import fasttfr
from fasttfr import CorruptRecordError

RECORDS = [fasttfr.encode_example({"id": 0}), b"", fasttfr.encode_example({"id": [2] * 30})]
DATA = framed(*RECORDS)
STARTS = [0, *itertools.accumulate(len(record) + 16 for record in RECORDS)]
PACKERS = [gzip.compress, zlib.compress]

pytestmark = pytest.mark.filterwarnings("ignore:skipped")


def until_error(items):
    good = []
    with pytest.raises(CorruptRecordError) as caught:
        good.extend(items)
    return good, caught.value


def read(data, **options):
    return fasttfr.Reader(io.BytesIO(data), **options)


def skipping(data, **options):
    reader = read(data, on_corrupt="skip", **options)
    return list(reader.records()), [(lost.start, lost.end) for lost in reader.skipped]


def record_at(position):
    return sum(start <= position for start in STARTS) - 1


def flipped(data, position, bits=0xFF):
    return data[:position] + bytes([data[position] ^ bits]) + data[position + 1 :]


def test_every_cut():
    for size in range(len(DATA)):
        index = record_at(size)
        if size in STARTS:
            assert list(read(DATA[:size]).records()) == RECORDS[:index]
            continue
        good, error = until_error(read(DATA[:size]).records())
        assert (good, error.index, error.offset) == (RECORDS[:index], index, STARTS[index])
        assert skipping(DATA[:size]) == (good, [(STARTS[index], size)])


@pytest.mark.parametrize("bits", [0x01, 0x80, 0xFF])
def test_every_flipped_byte(bits):
    for position in range(len(DATA)):
        index, data = record_at(position), flipped(DATA, position, bits)
        good, error = until_error(read(data).records())
        assert (good, error.index, error.offset) == (RECORDS[:index], index, STARTS[index])
        others = RECORDS[:index] + RECORDS[index + 1 :]
        assert skipping(data) == (others, [(STARTS[index], STARTS[index + 1])])


@pytest.mark.parametrize("pack", PACKERS)
def test_every_cut_of_a_compressed_file(pack):
    packed = pack(DATA)
    for size in range(1, len(packed)):
        inflated = len(zlib.decompressobj(47).decompress(packed[:size]))
        good, error = until_error(read(packed[:size]).records())
        assert good == RECORDS[: record_at(inflated)]
        assert error.index == len(good)
        assert "cut" in str(error)
        saved, lost = skipping(packed[:size])
        assert (saved, len(lost)) == (good, 1)


@pytest.mark.parametrize("pack", PACKERS)
def test_every_flipped_byte_of_a_compressed_file(pack):
    packed = pack(DATA)
    unchecked = range(4, 10) if pack is gzip.compress else ()  # the time and the system
    for position in set(range(len(packed))).difference(unchecked):
        good, _ = until_error(read(flipped(packed, position)).records())
        assert good == RECORDS[: len(good)]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_bad_stream_checksum_comes_after_all_records(pack):
    packed = pack(DATA)
    good, error = until_error(read(flipped(packed, len(packed) - 1)).records())
    assert good == RECORDS
    assert "stream is damaged" in str(error)


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
@pytest.mark.parametrize("junk", [b"\0", b"\x1f", bytes(5), bytes(100), b"junk" * 9])
def test_junk_after_the_end(pack, junk):
    assert until_error(read(pack(DATA) + junk).records())[0] == RECORDS


def test_the_error_says_where_what_and_what_to_do(tmp_path):
    path = tmp_path / "a.tfrecord"
    path.write_bytes(flipped(DATA, len(DATA) - 5))
    error = pickle.loads(pickle.dumps(until_error(fasttfr.Reader(path))[1]))
    assert (error.path, error.index, error.offset) == (str(path), 2, STARTS[2])
    assert str(error).startswith(f"{path}: record 2 at offset {STARTS[2]}: its payload fails")
    assert "fasttfr repair" in str(error)
    assert isinstance(error, fasttfr.Error)


def test_every_way_of_reading_gives_the_good_records_first():
    reader = read(DATA[:-1])
    assert len(until_error(reader)[0]) == len(until_error(reader.sequences())[0]) == 2
    assert [len(batch["id"]) for batch in until_error(reader.batches(10))[0]] == [2]
    assert until_error(reader.batches(10, drop_remainder=True))[0] == []
    assert len(until_error(fasttfr.Stream(io.BytesIO(DATA[:-1])))[0]) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"name,age\nAda,36\n", "not a TFRecord file"),
        (b"hi", "not a TFRecord file"),
        (bytes(64), "not a TFRecord file"),
        (b"\xff\xd8\xff\xe0" + bytes(20), "it is a JPEG image"),
        (b"version https://git-lfs", "git lfs pull"),
        (gzip.compress(b"name,age\nAda,36\n"), "gzip file does not hold TFRecords"),
    ],
    ids=range(6),
)
def test_other_files_say_so(data, message):
    assert message in str(until_error(read(data))[1])


@pytest.mark.parametrize("name", ["photos.tar", "photos.tgz"])
def test_a_tar_is_named_and_not_sent_to_repair(tmp_path, name):
    with tarfile.open(tmp_path / name, "w:gz" if name.endswith("gz") else "w") as tar:
        tar.addfile(tarfile.TarInfo("a.jpg"))
    with pytest.raises(CorruptRecordError, match=r"tar archive.*write_images$"):
        fasttfr.info(tmp_path / name)
    (tmp_path / name).write_bytes(DATA)
    assert fasttfr.count(tmp_path / name) == len(RECORDS)


def test_skipping_warns_and_lists_the_latest_pass(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(DATA + b"junk" + DATA + DATA[:5])
    reader = fasttfr.Reader(path, on_corrupt="skip")
    for _ in range(2):
        with pytest.warns(UserWarning, match="reader.skipped") as caught:
            assert list(reader.records()) == RECORDS * 2
        assert [warning.filename for warning in caught] == [__file__]
        assert [(lost.path, lost.end - lost.start) for lost in reader.skipped] == [
            (str(path), 4),
            (str(path), 5),
        ]


def test_skipping_does_not_take_records_from_inside_a_payload():
    data = flipped(framed(b"x" + DATA, b"next"), 12)
    assert skipping(data) == ([b"next"], [(0, len(DATA) + 17)])


def test_skipping_finds_a_file_appended_to_a_cut_one():
    assert skipping(DATA[:-20] + DATA * 2)[0] == RECORDS[:2] + RECORDS * 2


@pytest.mark.parametrize("gap", [*range(2**18 - 14, 2**18 + 2), 700_000])
def test_skipping_across_reads(gap):
    assert skipping(bytes(gap) + DATA) == (RECORDS, [(0, gap)])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_skipping_in_rows_and_batches(pack):
    records = [fasttfr.encode_example({"id": i, "pad": bytes(i % 7 * 9000)}) for i in range(60)]
    parts = [framed(record) for record in records]
    bad = {3: 0, 4: 20, 20: 9, 41: 30_000, 59: 13}
    data = b"".join(flipped(part, bad[i]) if i in bad else part for i, part in enumerate(parts))
    reader, expected = read(pack(data), on_corrupt="skip"), sorted(set(range(60)) - set(bad))
    assert ids(reader) == expected
    assert np.concatenate([batch["id"].values for batch in reader.batches(8)]).tolist() == expected
    assert sum(lost.end - lost.start for lost in reader.skipped) == sum(len(parts[i]) for i in bad)


def peak_until_error(items):
    tracemalloc.start()
    try:
        return until_error(items)[1], tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("length", [2**31, 2**62, 2**63 - 1])
def test_a_false_length_allocates_only_what_is_there(pack, length):
    reader = read(pack(header(length) + bytes(1000)), max_record_size=2**63 - 1)
    error, peak = peak_until_error(reader.records())
    assert "ends inside this record" in str(error)
    assert peak < 2**21


@pytest.mark.parametrize("length", [2**31 + 1, 2**64 - 16, 2**64 - 1])
def test_a_length_past_the_limit_is_refused_at_once(tmp_path, length):
    error, peak = peak_until_error(read(gzip.compress(header(length) + bytes(2**24), 1)).records())
    assert "larger max_record_size" in str(error)
    assert peak < 2**21
    path = tmp_path / "a"
    path.write_bytes(DATA + header(length) + bytes(50))
    assert (fasttfr.verify(path).records, fasttfr.verify(path).ok) == (3, False)
    with pytest.raises(CorruptRecordError, match="record 3"):
        fasttfr.Dataset(path)


def test_verify_does_not_keep_what_follows_a_length_past_the_limit(tmp_path):
    path = tmp_path / "a.gz"
    path.write_bytes(gzip.compress(header(2**40) + bytes(2**25), 1))
    tracemalloc.start()
    (problem,) = fasttfr.verify(path).problems
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "past the limit of 2,147,483,648" in problem.reason and peak < 2**23


def test_the_limit_is_adjustable():
    data = framed(bytes(1000), bytes(1001), b"last")
    good, error = until_error(read(data, max_record_size="1kB").records())
    assert good == [bytes(1000)]
    assert "1,001 bytes is past the limit of 1,000" in str(error)
    assert skipping(data, max_record_size=1000) == ([bytes(1000), b"last"], [(1016, 2033)])
