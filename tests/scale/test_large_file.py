"""Offsets past 32 bits. This writes 4.4 GB, so it runs only on request."""

import os

import pytest
from pictures import jpeg, save_files

import fasttfr

COPIES, PADDING = 260, 16 << 20


@pytest.mark.skipif(not os.environ.get("FASTTFR_TEST_LARGE"), reason="set FASTTFR_TEST_LARGE=1")
def test_one_file_past_4_gib_is_written_indexed_and_read(tmp_path):
    picture = jpeg()[:-2] + bytes(PADDING) + b"\xff\xd9"
    photos, file = save_files(tmp_path / "photos", {"000.jpg": picture}), tmp_path / "a.tfrecord"
    for number in range(1, COPIES):
        os.link(photos / "000.jpg", photos / f"{number:03}.jpg")
    try:
        assert fasttfr.write_images(photos, file, shuffle=False).bytes == file.stat().st_size
        index = tmp_path / "_fasttfr/a.tfrecord.idx"
        offset, size = map(int, index.read_text().splitlines()[-1].split())
        assert 2**32 < offset == file.stat().st_size - size
        result = fasttfr.verify(file)
        assert (result.ok, result.records) == (True, COPIES)
        for _ in ("with the index", "by scanning"):
            last = fasttfr.Dataset(file)[COPIES - 1]
            assert (last["image/filename"], last["image/encoded"]) == ([b"259.jpg"], [picture])
            index.unlink(missing_ok=True)
    finally:
        file.unlink(missing_ok=True)
