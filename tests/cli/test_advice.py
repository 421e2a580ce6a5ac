"""Advice is worded in flags, and users' paths and data stay as they are."""

import re
import shlex
from pathlib import Path

import pytest
from pictures import collection, jpeg, save_files
from reading_support import command, failure, pixels, records

import fasttfr
from fasttfr._cli import cli
from fasttfr._cli.flags import Flags
from fasttfr._messages import arg, spelled_as

LIKE_ADVICE = ["split=train", "max_skipped", "a shape=(1, 2) b", "it's labels=None", "x_shard_size"]


def assert_in_flags(message, name, words):
    assert words in message
    flags = {
        flag for option in cli.commands[name].params for flag in option.opts + option.secondary_opts
    }
    assert set(re.findall(r"--[\w-]+", message)) <= flags
    assert not re.search(r"\b(?!train|validation)[a-z_]+=|write_images|\bNone\b", message)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--fit crop", "--fit crop needs a size; pass --resize too"),
        ("--labels kind", "pass --table too"),
        ("--encoding jpeg --channels 4", "--channels 4"),
        ("--preset tfds --label-offset 1", "--label-offset must be 0"),
        ("--split a=0.5,b=0.6", "as in train=0.9,validation=0.1"),
        ("--classes cat,dog", "--classes A,B,C"),
        ("--table t.csv", "folder or none"),
        ("--table t.csv --labels kind", "--id-column a"),
        ("--max-skipped 0", "a higher --max-skipped"),
        ("--on-error raise", "(--on-error skip leaves"),
        ("--max-file-size 10", "raise --max-file-size"),
    ],
)
def test_advice_about_writing(photos, flags, words):
    save_files(".", {"photos/cat/bad.jpg": b"", "t.csv": b"a,b,kind\ncat/0.jpg,dog/0.jpg,x\n"})
    status, _, message = command("images", photos, "out", *flags.split())
    assert status in (1, 2)
    assert_in_flags(message, "images", words)


def test_advice_to_overwrite(shards):
    assert_in_flags(
        failure(1, "images", "photos", "out", "--seed", 1), "images", "pass --overwrite"
    )


def test_a_changed_switch_is_named_by_its_flags(shards):
    message = failure(1, "images", "photos", "out", "--shards", 3, "--no-shuffle")
    assert_in_flags(message, "images", "with --shuffle, not --no-shuffle")


def test_a_warning():
    collection("photos")
    save_files("flat", {"a.jpg": jpeg()})
    command("images", "photos", "out")
    status, _, message = command("images", "flat", "out", "--split", "test")
    assert status == 0 and message.startswith("warning: ")
    assert_in_flags(message, "images", "--labels none silences this")


@pytest.mark.parametrize("root", ["photos", "Bo's (split=1) $HOME \\n"])
@pytest.mark.posix
def test_the_commands_offered_for_split_folders_work(root):
    collection(f"{root}/train", 2)
    collection(f"{root}/test", 1)
    collection(f"{root}/more", 1)
    for line in failure(1, "images", root, "out").splitlines()[1:]:
        assert command(*shlex.split(line)[1:]).status == 0
    assert fasttfr.info("out").splits == {"train": 6, "test": 3}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"image": pixels(0, 8, 8).tobytes()}, "pass --shape HxWxC, with the channels"),
        ({"my left": jpeg(), "right": jpeg()}, "as in --image-key 'my left'"),
        ({"image": jpeg(), "label": 1, "fine_label": 2}, "as in --label-key fine_label"),
        ({"age": 3}, "name one with --image-key"),
    ],
)
def test_advice_about_reading(row, words):
    assert_in_flags(failure(1, "show", records([row])), "show", words)


def test_advice_to_choose_a_split(shards):
    fasttfr.write_images("photos", "out", split="test")
    assert_in_flags(failure(1, "extract", "out", "x"), "extract", "as in --split test")


@pytest.mark.parametrize("name", [*LIKE_ADVICE, "a; pass split=1 b"])
def test_typed_paths_stay(name):
    assert f"/{name}: No such file" in failure(1, "count", name)
    assert f"/{name}" in failure(1, "images", name, "out")


@pytest.mark.parametrize("name", LIKE_ADVICE)
def test_found_paths_and_stored_names_stay(name):
    save_files("photos", {f"{name}/{name}.jpg": b""})
    assert f"photos/{name}/{name}.jpg: " in failure(
        1, "images", "photos", "out", "--labels", "folder"
    )
    source = records([{"image": jpeg()[:-50], "filename": name}])
    assert f"record 0 ({name}): " in failure(1, "show", source)


@pytest.mark.parametrize("text", [*LIKE_ADVICE, "so pass split='a' or features= too"])
def test_quoted_values_stay(photos, text):
    assert repr(text) in failure(1, "show", records([{text: 1}]))
    assert repr(text) in failure(2, "images", photos, "out", "--shard-size", text)


def test_only_flags_of_the_command_are_offered():
    for name, spelling in {"images": "--overwrite", "info": "overwrite=True"}.items():
        with spelled_as(Flags(cli.commands[name])):
            assert arg("overwrite", True) == spelling


def test_skips_are_shown_in_flags_and_stored_as_a_program_stores_them(photos):
    flags = ["--max-file-size", 10, "--max-skipped", "1.0"]
    assert "raise --max-file-size" in command("images", photos, "one", *flags)[1]
    with pytest.warns(UserWarning, match="raise max_file_size"):
        fasttfr.write_images(photos, "other", max_file_size=10, max_skipped=1.0)
    for name in ("train.json", "train.skipped.csv"):
        assert Path("one/_fasttfr", name).read_bytes() == Path("other/_fasttfr", name).read_bytes()
