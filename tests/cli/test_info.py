"""fasttfr info and count"""

import json
import os
import re

import pytest
from pictures import collection
from reading_support import as_json, command, failure, records

import fasttfr


def parsed_with_the_printed_spec(tf, path):
    code = as_json("info", path)["tensorflow_spec"]
    assert code in command("info", path).out
    names = {"tf": tf, "files": [str(path)]}
    exec(code, names)
    opening = re.search("# Open .* with (.*)", code)
    dataset = eval(opening[1], names) if opening else tf.data.TFRecordDataset(str(path))
    use = re.search("# For (.*)", code)[1]
    return [eval(use, names | {"record": record}) for record in dataset.take(200)]


def test_splits_features_and_balance(shards):
    fasttfr.write_images(collection("more", 2, ["dog"]), "out", split="test")
    text = command("info", "out").out
    assert text.startswith("14 records in 4 files") and "  test: 2 records" in text
    assert re.search(r"image/height +int64 +1 +always", text)
    assert re.search(r"dog +6 +42.9%  #{30}\ncat +4 +28.6%  #{20}\nhorse", text)
    found = as_json("info", "out", "--split", "test")
    assert (found["splits"], found["class_counts"]) == ({"test": 2}, {"dog": 2})
    assert found["bytes"] == os.path.getsize("out/test-00000-of-00001.tfrecord")


def test_wide_letters_line_up_and_control_characters_are_escaped():
    text = command("info", records({"label": name} for name in ("猫猫猫", "dog", "\x1b"))).out
    assert "\n猫猫猫          1" in text and "\ndog             1" in text
    assert "\x1b" not in text


def test_of_many_classes_the_largest_and_smallest_show():
    text = command("info", records({"label": n} for n in range(25) for _ in range(n + 1))).out
    names = [line.split()[0] for line in text.splitlines() if "%" in line]
    assert names == [str(n) for n in [*range(24, 14, -1), *range(9, -1, -1)]]
    assert "(5 more)" in text


def test_an_unclear_label_asks_for_the_flag():
    source = records([{"label": 1, "fine_label": 2}])
    assert "as in --label-key fine_label" in command("info", source).out
    assert as_json("info", source, "--label-key", "label")["class_counts"] == {"1": 1}


@pytest.mark.parametrize("name", ["data.tfrecord", "data.tfrecord.gz"])
def test_the_spec_parses_in_tensorflow(tf, name):
    rows = [
        {"id": 1, "it's": "猫", "pair": [0.5, 1.5], "some": [1, 2], "rare": 7, "never": None},
        {"id": 2, "it's": "", "pair": [2.5, 3.5], "some": []},
    ]
    first, second = parsed_with_the_printed_spec(tf, records(rows, name))
    assert (first["id"].numpy(), first["it's"].numpy().decode()) == (1, "猫")
    assert second["pair"].numpy().tolist() == [2.5, 3.5]
    assert [row["some"].values.numpy().tolist() for row in (first, second)] == [[1, 2], []]
    assert [row["rare"].values.numpy().tolist() for row in (first, second)] == [[7], []]


def test_the_spec_of_sequences_parses_in_tensorflow(tf):
    with fasttfr.Writer("data.tfrecord") as writer:
        writer.write_sequence({"id": 1}, {"steps": [[1, 2], [3]]})
    ((context, lists),) = parsed_with_the_printed_spec(tf, "data.tfrecord")
    assert (context["id"].numpy(), lists["steps"].values.numpy().tolist()) == (1, [1, 2, 3])


def test_real_files(tf, shared):
    for entry in json.loads((shared / "tfrecords" / "manifest.json").read_text()):
        path = shared / "tfrecords" / entry["file"]
        found = as_json("info", path)
        assert found["records"] == as_json("count", path)["records"] == entry["records"]
        assert command("head", path).status == command("head", path, "--json").status == 0
        if "# For" in found["tensorflow_spec"]:
            assert len(parsed_with_the_printed_spec(tf, path)) == min(200, entry["records"])


def test_kinds_that_no_spec_can_parse():
    source = records(map(fasttfr.encode_example, [{"x": 1}, {"x": 0.5}]))
    assert "no TensorFlow spec can parse" in command("info", source).out


def test_no_records():
    assert command("info", records([])).out == "0 records in 1 file, 0 bytes\n"


def test_count(shards):
    fasttfr.write_images(collection("more", 1), "out", split="test")
    assert command("count", "out").out == "15\n"
    assert command("count", "out", "--split", "test").out == "3\n"
    assert command("count", *shards[:2]).out == "8\n"
    assert as_json("count", "out") == {"records": 15, "splits": {"train": 12, "test": 3}}


@pytest.mark.parametrize("name", ["count", "info", "head", "index"])
def test_a_missing_shard_is_not_passed_over(shards, name):
    os.remove(shards[1])
    assert f"{shards[1]} is missing" in failure(1, name, "out")
