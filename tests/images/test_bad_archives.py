"""A cut, damaged or unreadable archive is an error that names it, and never a shorter dataset."""

import bz2
import gzip
import lzma
import os
import random
import shutil
import struct
import tracemalloc
import zipfile
import zlib

import pytest
from archive_support import KINDS, link, stored_zip_of, tar_of, zip_of
from image_support import ENCODED, column
from pictures import jpeg, save_files

import fasttfr
from fasttfr import DatasetError
from fasttfr._storage import unpacking

FILES = {f"{kind}/{n}.jpg": jpeg(n) for kind in ("cat", "dog") for n in range(3)}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(data, name="set.tar", **options):
    save_files(".", {name: data})
    shutil.rmtree("out", ignore_errors=True)
    return fasttfr.write_images(name, "out", **options)


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_that_is_cut_anywhere(kind):
    ending, pack = KINDS[kind]
    data = pack(FILES)
    # A plain tar is whole once a block of zeros follows its last member.
    size = len(data.rstrip(b"\0")) if ending.lower() == ".tar" else len(data)
    for cut in {*range(0, size, 512), *random.Random(0).sample(range(size), 30), size - 1}:
        with pytest.raises(DatasetError, match=rf"^set{ending}.*at offset \d+.*again"):
            write(data[:cut], f"set{ending}")
        assert not os.path.exists("out")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["pax tar", "gzip tar", "xz tar", "stored zip", "ZIP64 zip"])
@pytest.mark.slow
def test_a_flipped_bit_is_an_error_or_costs_no_record_in_silence(kind):
    ending, pack = KINDS[kind]
    data, chance, errors = pack(FILES), random.Random(0), 0
    for _ in range(120):
        at = chance.randrange(len(data))
        flipped = data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
        try:
            report = write(flipped, f"set{ending}", labels=None)
        except DatasetError as error:
            errors += 1
            assert str(error).startswith(f"set{ending}")
            continue
        assert report.records + len(report.skipped) == len(FILES), at
        if kind != "pax tar":  # the only one without a checksum of its data
            assert sorted(column(report, ENCODED).values()) == sorted(FILES.values())
    assert errors > 10


def test_the_offset_is_that_of_the_damage():
    data = bytearray(tar_of(FILES))
    second = data.index(b"cat/1.jpg")
    data[second] ^= 1
    with pytest.raises(DatasetError, match=f"header fails its checksum, at offset {second};"):
        write(bytes(data))
    with pytest.raises(DatasetError, match=rf"^set\.tar/in\.tar is damaged.* offset {second};"):
        write(tar_of({"in.tar": bytes(data)}))


@pytest.mark.parametrize("pack", [zip_of, stored_zip_of])
def test_a_zips_member_that_fails_its_checksum(pack):
    data = bytearray(pack(FILES))
    header = data.index(b"dog/1.jpg") - 30
    data[header + 300] ^= 1
    with pytest.raises(
        DatasetError, match=rf"set\.zip[/\\]dog[/\\]1\.jpg is damaged.*offset {header};"
    ):
        write(bytes(data), "set.zip")


PICTURE = jpeg(9)
EMPTY_BLOCK = b"\0\0\0\xff\xff"


def deflated(data, end=zlib.Z_FINISH):
    deflater = zlib.compressobj(wbits=-15)
    return deflater.compress(data) + deflater.flush(end)


def zip_with_stream(stream, declared=PICTURE):
    """Its last member has this deflate stream, and the size and checksum of `declared`."""
    data = bytearray(stored_zip_of(FILES | {"dog/odd.jpg": stream}))
    entry = data.rindex(b"PK\1\2")
    struct.pack_into("<H", data, entry + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<III", data, entry + 16, zlib.crc32(declared), len(stream), len(declared))
    return bytes(data)


BAD_STREAMS = {
    "empty": b"",
    "cut": deflated(PICTURE)[:-20],
    "no deflate": b"\xff" * 100,
    "a byte less": deflated(PICTURE[:-1]),
    "a byte more": deflated(PICTURE + b"\0"),
    "other bytes": deflated(PICTURE[::-1]),
}


@pytest.mark.parametrize("options", [{}, {"split": {"train": 0.5, "test": 0.5}}])
@pytest.mark.parametrize("kind", BAD_STREAMS)
def test_a_deflated_member_that_is_not_as_declared(kind, options):
    with pytest.raises(DatasetError, match=r"odd\.jpg is damaged.*fail their checksum"):
        write(zip_with_stream(BAD_STREAMS[kind]), "set.zip", **options)


@pytest.mark.parametrize(
    "stream",
    [
        EMPTY_BLOCK * 5000 + deflated(PICTURE),
        deflated(PICTURE) + b"padding",
        deflated(PICTURE, zlib.Z_SYNC_FLUSH),
    ],
    ids=["far longer than its file", "padded", "without a last block"],
)
def test_an_odd_stream_that_gives_the_declared_bytes(stream):
    stored = column(write(zip_with_stream(stream), "set.zip"), ENCODED)
    assert stored == FILES | {"dog/odd.jpg": PICTURE}


def test_a_member_is_not_inflated_past_its_declared_size():
    declared = PICTURE.ljust(100_000, b"\0")
    data = zip_with_stream(deflated(declared + bytes(64 << 20)), declared)
    tracemalloc.start()
    try:
        with pytest.raises(DatasetError, match=r"odd\.jpg is damaged"):
            write(data, "set.zip")
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:.*skipped")
@pytest.mark.parametrize("content", [b"", PICTURE + bytes(1 << 20)], ids=["empty", "too large"])
def test_a_deflated_member_is_skipped_as_a_stored_one_is(content):
    files = FILES | {"dog/odd.jpg": content}
    stored, inflated = (
        write(pack(files), "set.zip", max_file_size=1 << 20).skipped
        for pack in (stored_zip_of, zip_of)
    )
    assert len(inflated) == 1
    assert inflated == stored


@pytest.mark.parametrize("options", [{}, {"split": {"train": 0.5, "test": 0.5}}])
def test_sound_deflated_members_are_read_by_the_core(monkeypatch, options):
    monkeypatch.delattr("fasttfr._storage.volumes.Volumes.read")
    assert write(zip_of(FILES), "set.zip", **options).records == len(FILES)


@pytest.mark.parametrize("zeros", [512, 20 << 10, 2 << 20])
def test_zeros_in_place_of_members(zeros):
    data = tar_of(FILES)
    at = data.index(b"dog/0.jpg")
    with pytest.raises(DatasetError, match=f"zeros in place of members, at offset {at};"):
        write(data[:at] + bytes(zeros) + data[at:] * (zeros < 1 << 20))


def test_a_download_that_stopped_in_a_file_of_its_full_size():
    data = tar_of({f"{number}.jpg": jpeg(number) for number in range(40)})
    at = data.index(b"20.jpg")
    with pytest.raises(DatasetError, match=f"zeros in place of members, at offset {at};"):
        write(data[:at].ljust(len(data), b"\0"))
    with pytest.raises(DatasetError, match="zeros in place of members, at offset 0;"):
        write(bytes(1 << 16))
    with pytest.warns(UserWarning, match="joined or padded"):
        assert write(data.ljust(1 << 20, b"\0")).records == 40


@pytest.mark.filterwarnings("ignore:.*joined or padded")
@pytest.mark.parametrize("blocks", [1, 50, 100, 126, 2048])
def test_a_tar_of_any_usual_blocking_factor(monkeypatch, blocks):
    monkeypatch.setattr("tarfile.RECORDSIZE", 512 * blocks)
    assert write(tar_of(FILES)).records == len(FILES)


def test_a_download_that_stopped_within_a_member_is_not_taken_for_padding(monkeypatch):
    monkeypatch.setattr("tarfile.RECORDSIZE", 512 * 100)
    data = tar_of(FILES)
    with pytest.raises(DatasetError, match="zeros in place of members"):
        write(data[: data.index(b"dog/0.jpg") + 600].ljust(len(data), b"\0"))


@pytest.mark.parametrize("kind", ["xz tar", "bzip2 tar"])
@pytest.mark.parametrize("size", [10, 200_000])
def test_a_second_stream_that_starts_badly(kind, size):
    ending, pack = KINDS[kind]
    second = pack({"b.jpg": random.Random(0).randbytes(size)})
    with pytest.raises(DatasetError, match="cannot be decompressed"):
        write(pack(FILES) + b"x" + second[1:], f"set{ending}")


@pytest.mark.parametrize("kind", ["xz tar", "bzip2 tar"])
def test_several_streams_with_zeros_between_them(kind):
    compress, tar = lzma.compress if kind == "xz tar" else bz2.compress, tar_of(FILES)
    data = compress(tar[:700]) + bytes(20_000) + compress(tar[700:]) + bytes(4)
    assert write(data, f"set{KINDS[kind][0]}").records == len(FILES)


@pytest.mark.parametrize("name", ["cat.tar", "more.7z", "rows.parquet"])
def test_a_member_that_would_stay_closed_is_refused(name):
    with pytest.raises(DatasetError, match=f"1 file that may hold images.*'{name}'.*unpack"):
        write(tar_of({"cat/1.jpg": jpeg(), name: tar_of({"2.jpg": jpeg()})}))
    assert fasttfr.write_images("set.tar/**/*.jpg", "loose").records == 1


def test_shards_are_not_passed_over_in_silence():
    save_files("shards", {"0.tar": tar_of(FILES), "1.tar.zst": b"?"})
    with pytest.raises(DatasetError, match=r"1\.tar\.zst is a kind of archive that is not read"):
        fasttfr.write_images("shards", "out")
    save_files("shards", {"preview.jpg": jpeg()})
    with pytest.raises(DatasetError, match="2 files that may hold images"):
        fasttfr.write_images("shards", "out")


def test_numbered_parts_of_several_splits():
    part = tar_of({"cat/1.jpg": jpeg()})
    names = ["train_part1.tar", "train_part2.tar", "test_part1.tar"]
    with pytest.raises(DatasetError, match="named like the splits 'test', 'train'"):
        write(tar_of(dict.fromkeys(names, part)))
    save_files("tree", {"train/000000.tar": part, "test/000000.tar": part})
    assert fasttfr.write_images("tree", "out").splits == {"test": 1, "train": 1}
    assert fasttfr.write_images("tree", "bare", labels=None).splits == {"test": 1, "train": 1}


def test_joined_tars_are_all_read_with_a_warning():
    with pytest.warns(UserWarning, match="seems to end at offset 1536, but goes on"):
        assert write(tar_of({"a.jpg": jpeg()}) + tar_of({"b.jpg": jpeg()})).records == 2


def patched(data, offset, value):
    """With two bytes changed in each entry of the zip's directory."""
    head, *entries = data.split(b"PK\1\2")
    value = value.to_bytes(2, "little")
    return b"PK\1\2".join([head, *(e[: offset - 4] + value + e[offset - 2 :] for e in entries)])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (
            patched(zip_of(FILES), 8, 1),
            r"set\.zip[/\\]cat[/\\]0\.jpg is encrypted; unpack .* password",
        ),
        (patched(zip_of(FILES), 10, 9), r"cat[/\\]0\.jpg is compressed with Deflate64.*7z x"),
        (zip_of(FILES, zipfile.ZIP_LZMA), "compressed with LZMA"),
        (patched(zip_of({"in.tar": tar_of(FILES)}), 8, 1), r"in\.tar is encrypted"),
        (b"<!DOCTYPE html>" + bytes(600), "neither a zip nor a tar.*DOCTYPE"),
        (gzip.compress(b"id,label\n" * 100), "neither a zip nor a tar.*id,label"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_says_what_it_is(data, words):
    with pytest.raises(DatasetError, match=words):
        write(data, "set.zip")


def test_other_kinds_of_archive_are_named():
    with pytest.raises(DatasetError, match=r"set\.7z is a kind of archive that is not read"):
        write(b"7z\xbc\xaf", "set.7z")


def test_two_archives_cannot_be_one_folder():
    both = {"a.tar": tar_of(FILES), "a.zip": zip_of(FILES)}
    for source in (
        save_files("both", both),
        save_files(".", {"all.tar": tar_of(both)}) / "all.tar",
    ):
        with pytest.raises(DatasetError, match=r"'a\.tar' and 'a\.zip' .* would be one folder"):
            fasttfr.write_images(source, "out")


def test_archives_nest_four_deep():
    data = tar_of({"1.jpg": jpeg()})
    for _ in range(3):
        data = zip_of({"in.zip": data})
    assert write(data, labels=None).records == 1
    with pytest.raises(DatasetError, match="inside 4 other archives, which is too deep"):
        write(tar_of({"in.zip": data}))


@pytest.mark.parametrize("kind", ["gzip", "zip", "links"])
def test_a_bomb_is_refused_and_leaves_nothing(monkeypatch, kind):
    monkeypatch.setattr(unpacking, "_FREE_EXPANSION", 1 << 20)
    flat = tar_of({"1.jpg": bytes(20 << 20 if kind != "links" else 1 << 20)})
    copies = {f"{n}.tar": link("0.tar", hard=True) for n in range(1, 300)}
    data = {
        "gzip": lambda: gzip.compress(flat),
        "zip": lambda: zip_of({"in.tar": flat}),
        "links": lambda: tar_of({"0.tar": flat} | copies),
    }[kind]()
    with pytest.raises(DatasetError, match=r"expands to more than .* 100 times"):
        write(data)
    assert not os.path.exists("out")


def test_members_of_a_zip_may_not_share_their_bytes():
    data = zip_of({"1.jpg": random.Random(0).randbytes(5000)})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    counts = b"\2\0\2\0" + (2 * (end - start)).to_bytes(4, "little")
    twice = data[:end] + data[start:end] + data[end : end + 8] + counts + data[end + 16 :]
    assert len(zipfile.ZipFile(save_files(".", {"z": twice}) / "z").namelist()) == 2
    with pytest.raises(DatasetError, match="list of members is garbled"):
        write(twice, "set.zip")


@pytest.mark.parametrize("pack", [tar_of, zip_of])
@pytest.mark.parametrize("change", ["cut", "overwritten"])
def test_an_archive_that_changes_during_the_job(pack, change):
    def spoil(path):
        with open("set.tar", "r+b") as file:
            file.truncate(900) if change == "cut" else file.write(pack(FILES))
        os.utime("set.tar", (5, 5))
        return "cat"

    with pytest.raises(OSError, match=r"changed while it was being read.*set\.tar"):
        write(pack(FILES), labels=spoil, shards=1)
