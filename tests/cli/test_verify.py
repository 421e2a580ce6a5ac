"""fasttfr verify"""

import os

import pytest
from pictures import collection, jpeg
from reading_support import as_json, command, failure, flip_byte, pixels, records

import fasttfr


def test_a_sound_dataset(shards):
    assert command("verify", "out", "--images") == (0, "OK: 12 good records in 3 files\n", "")
    assert as_json("verify", "out") == {"ok": True, "records": 12, "files": 3, "problems": []}


@pytest.mark.parametrize("flags", [["-j", 1], ["-j", 8, "--images"]])
def test_every_bad_or_missing_shard_is_named(photos, flags):
    shards = fasttfr.write_images(photos, "out", shards=6).shards
    shards += fasttfr.write_images(collection("more"), "out", split="test").shards
    flip_byte(shards[0], 40)
    os.remove(shards[1])
    os.truncate(shards[2], 100)
    os.remove(shards[4])
    flip_byte(shards[6], -1)
    status, out, _ = command("verify", "out", *flags)
    assert status == 1
    assert [number for number, shard in enumerate(shards) if shard in out] == [0, 1, 2, 4, 6]
    assert as_json("verify", "out", *flags, status=1)["records"] == 1 + 2 + 2 + 11


def test_a_gap_in_another_tool_s_series():
    for number in (0, 2):
        records([{"id": 1}], f"out/train-0000{number}-of-00003")
    assert "out/train-00001-of-00003: is missing" in command("verify", "out").out


@pytest.mark.parametrize("first", [b"\xff\xff", {"image": b"junk" * 20}, {"image": b""}], ids=str)
def test_images_lists_every_bad_picture_even_the_first(first):
    rows = [first, {"image": jpeg(), "path": "a.jpg"}, {"image": jpeg()[:-50], "path": "b.jpg"}]
    source = records(rows)
    assert command("verify", source).status == 0
    found = as_json("verify", source, "--images", status=1)
    assert [each["reason"][:8] for each in found["problems"]] == ["record 0", "record 2"]
    assert found["records"] == 1


def test_images_notices_a_damaged_scan_and_gives_the_stored_name():
    data = jpeg(0, 96, 96)
    source = records([{"image": data[:-600] + data[-2:], "filename": "b.jpg"}])
    assert command("verify", source, "--images").out.startswith("data.tfrecord: record 0 (b.jpg): ")


def test_images_of_raw_pixels():
    source = records([{"image": pixels().tobytes()}, {"image": b"short"}])
    assert "pass --shape" in failure(1, "verify", source, "--images")
    status, out, _ = command("verify", source, "--images", "--shape", "24x32x3")
    assert status == 1 and "record 1: the 5 bytes" in out and "pass --shape" in out
    assert "go with --images" in failure(2, "verify", source, "--shape", "24x32")


def test_a_file_that_no_manifest_lists_is_not_passed_over(shards):
    records([{"id": 1}], "out/more.tfrecord")
    outcome = command("verify", "out")
    assert outcome.status == 1 and "more.tfrecord: is in no manifest" in outcome.out
    with pytest.raises(fasttfr.DatasetError, match=r"more\.tfrecord is in no manifest.* split"):
        fasttfr.count("out")
    assert fasttfr.count("out", split="train") == 12
    assert command("verify", "out", "--split", "train").status == 0


def test_what_a_shell_makes_of_a_star(shards):
    assert command("verify", "out/_fasttfr", *shards).out == "OK: 12 good records in 3 files\n"


def test_damage_comes_with_a_next_step(shards):
    flip_byte(shards[0], 100)
    assert "delete it and repeat the command" in command("verify", "out").out
