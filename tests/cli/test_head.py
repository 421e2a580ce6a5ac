"""fasttfr head"""

import json
import os

from pictures import jpeg
from reading_support import as_json, command, flip_byte, records

import fasttfr


def test_values_are_readable_short_and_escaped():
    row = {
        "a\x1b": "猫\n\x1b[2J\u202e",
        "float": 1.83,
        "image": jpeg(),
        "many": list(range(100)),
        "none": None,
        "raw": b"\xff" * 1000,
        "text": "x" * 1000,
    }
    assert command("head", records([row])).out.splitlines() == [
        "data.tfrecord: record 0",
        "  a\\x1b  '猫\\n\\x1b[2J\\u202e'",
        "  float  1.83",
        f"  image  <JPEG 32x24, {len(jpeg()):,} bytes>",
        "  many   [0, 1, 2, 3, 4, 5, 6, 7, ... (100 values)]",
        "  none   (none)",
        "  raw    b'" + "\\xff" * 15 + "'... (1,000 bytes)",
        "  text   '" + "x" * 60 + "'... (1,000 bytes)",
    ]


def test_json_has_whole_values():
    row = {"text": "猫" * 99, "raw": b"\xff", "floats": [1.83, float("nan")], "id": 2**63 - 1}
    assert as_json("head", records([row]))["features"] == {
        "text": ["猫" * 99],
        "raw": [{"base64": "/w=="}],
        "floats": [1.83, "nan"],
        "id": [2**63 - 1],
    }


def test_the_count_runs_across_shards(shards):
    lines = command("head", "out", "-n", 5, "--json").out.splitlines()
    places = [(row["path"], row["index"]) for row in map(json.loads, lines)]
    assert places == [*((shards[0], index) for index in range(4)), (shards[1], 0)]
    assert command("head", "out").out.count(": record ") == 3
    assert command("head", "out", "-n", 0) == (0, "", "")


def test_sequences_and_other_records():
    with fasttfr.Writer("data.tfrecord") as writer:
        writer.write_sequence({"id": 1}, {"steps": [[1, 2], [3], [4], [5]]})
        writer.write(b"hello world")
    text = command("head", "data.tfrecord").out
    assert "steps (list)  [[1, 2], 3, 4, ... (4 steps)]" in text
    assert "(not an Example)  'hello world'" in text


def test_the_records_before_damage_are_shown():
    flip_byte(records({"id": number} for number in range(3)), -1)
    status, out, err = command("head", "data.tfrecord")
    assert (status, out.count(": record ")) == (1, 2)
    assert err.startswith("error: data.tfrecord: record 2 at offset ")


def test_it_shows_the_features_of_partitions():
    for year in (2023, 2024):
        os.makedirs(f"parts/year={year}")
        with fasttfr.Writer(f"parts/year={year}/part-00000.tfrecord") as writer:
            writer.write({"a": 1})
    rows = map(json.loads, command("head", "parts", "--json").out.splitlines())
    assert [row["features"] for row in rows] == [{"a": [1], "year": [y]} for y in (2023, 2024)]
