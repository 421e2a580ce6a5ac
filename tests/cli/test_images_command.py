"""fasttfr images"""

import contextlib
import inspect
import os
import re
import shlex
import struct
import subprocess

import pytest
from pictures import collection, jpeg, save_files, shard_bytes
from reading_support import COMMAND, as_json, command, failure

import fasttfr
from fasttfr._cli import cli
from fasttfr._convert.option_table import IMAGES

FLAGS = {
    "-j 3": {"workers": 3},
    "--split test": {"split": "test"},
    "--split 'train=90%, test=0.1'": {"split": {"train": 0.9, "test": 0.1}},
    "--shards 2 --shard-size 1MB": {"shards": 2, "shard_size": "1MB"},
    "--no-shuffle --seed 0": {"shuffle": False, "seed": 0},
    "--compression GZIP": {"compression": "GZIP"},
    "--labels None": {"labels": None},
    "--classes 'b, a' --label-offset 0": {"classes": ["b", "a"], "label_offset": 0},
    "--table t.csv --labels kind": {"table": "t.csv", "labels": "kind"},
    "--id-column id --split-column s": {"id_column": "id", "split_column": "s"},
    "--columns a,b": {"columns": ["a", "b"]},
    "--columns all": {"columns": "all"},
    "--encoding raw --resize 64": {"encoding": "raw", "resize": 64},
    "--resize 64X48 --fit pad": {"resize": (64, 48), "fit": "pad"},
    "--orientation upright --channels 1": {"orientation": "upright", "channels": 1},
    "--quality 80 --preset tfds": {"quality": 80, "preset": "tfds"},
    "--key a=b --key c=": {"keys": {"a": "b", "c": None}},
    "--name 'x-{index}' --check decode": {"name": "x-{index}", "check": "decode"},
    "--on-error raise --max-skipped 1": {"on_error": "raise", "max_skipped": 1},
    "--max-skipped 1.0": {"max_skipped": 1.0},
    "--max-skipped 7%": {"max_skipped": 0.07},
    "--max-pixels 9 --max-file-size 1MB": {"max_pixels": 9, "max_file_size": "1MB"},
    "--overwrite --fsync --dry-run": {"overwrite": True, "fsync": True, "dry_run": True},
    "--append": {"append": True},
    "--sidecars --scratch tmp": {"sidecars": True, "scratch": "tmp"},
    "--annotations a.json --masks": {"annotations": "a.json", "masks": True},
    "--annotations b.csv --box-format xywh": {"annotations": "b.csv", "box_format": "xywh"},
    "--masks folder": {"masks": "folder"},
    "--masks m --mask-values 0=0,255=1": {"masks": "m", "mask_values": "0=0,255=1"},
    "--extra-images a=x,y,b=z": {"extra_images": {"a": "x,y", "b": "z"}},
    "--extra-images a=x --extra-images b=z": {"extra_images": {"a": "x", "b": "z"}},
    "--classes a --other-classes drop": {"classes": ["a"], "other_classes": "drop"},
    "--label-separator '|' --group-by who": {"label_separator": "|", "group_by": "who"},
    "--image-column photo": {"image_column": "photo"},
    "--no-progress --part 1/4": {"progress": False, "part": (1, 4)},
}
DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(fasttfr.write_images).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}


@pytest.mark.parametrize("flags", ["", *FLAGS])
def test_flags_reach_write_images(flags, monkeypatch):
    seen = {}

    def spy(source, out, **options):
        seen.update(options)
        raise fasttfr.DatasetError(f"{source} to {out}")

    monkeypatch.setattr(fasttfr, "write_images", spy)
    assert failure(1, "images", "a", "b", *shlex.split(flags)) == "error: a to b\n"
    assert repr(DEFAULTS | seen) == repr(DEFAULTS | FLAGS.get(flags, {}))  # 1 is not 1.0


def test_every_option_that_text_can_give_has_a_flag():
    tested = {name for options in FLAGS.values() for name in options}
    assert DEFAULTS.keys() - tested == {"features", "executor", "storage_options"}
    flags = {option.name for option in cli.commands["images"].params}
    assert flags - tested == {"paths", "scheduler", "as_json"}


def test_the_summary_and_the_shards(photos):
    status, out, err = command("images", photos, "out", "--shards", 2)
    assert (status, err) == (0, "")
    assert out.startswith("Wrote 12 images to 2 shards in out (")
    assert "classes: cat 4, dog 4, horse 4" in out
    fasttfr.write_images(photos, "same", shards=2)
    assert shard_bytes("out") == shard_bytes("same")
    assert command("images", photos, "out", "--shards", 2).out.startswith("Up to date")


def test_json_lists_the_skips(photos):
    save_files(photos, {"cat/bad.jpg": b""})
    found = as_json("images", photos, "out")
    assert (found["records"], found["class_counts"]["cat"], found["finished"]) == (12, 4, True)
    assert found["shards"] == ["out/train-00000-of-00001.tfrecord"]
    assert [each["path"] for each in found["skipped"]] == ["photos/cat/bad.jpg"]


def test_a_skip_is_told_once_and_in_flags(photos):
    save_files(photos, {"cat/big.jpg": jpeg(0, 50, 50)})
    status, out, err = command("images", photos, "out", "--max-pixels", 1000)
    assert (status, err) == (0, "")
    assert "photos/cat/big.jpg" in out and "raise --max-pixels" in out


def test_a_glob_that_the_shell_has_expanded(photos):
    files = sorted(photos.glob("*/*.jpg"))
    assert as_json("images", *files, "out")["class_counts"] == {"cat": 4, "dog": 4, "horse": 4}
    assert "OUT is missing" in failure(2, "images", *files)


def test_a_class_folder_is_not_taken_for_the_output(photos):
    assert "name the one folder" in failure(2, "images", *sorted(photos.iterdir()))
    (photos / "ABOUT.txt").touch()
    assert "name the one folder" in failure(2, "images", *sorted(photos.iterdir(), key=str))
    assert len(os.listdir("photos/horse")) == 4
    assert "folder of images beside the source" in failure(2, "images", "photos/cat", "photos/dog")


def test_a_glob_of_class_folders_points_to_their_parent(photos):
    assert "only folders; to take the images in them, pass 'photos'" in failure(
        1, "images", "photos/*", "out"
    )


def test_a_refused_call_names_only_the_keys_that_differ(photos):
    command("images", "photos", "out", "--key", "image/encoded=data")
    said = failure(1, "images", "photos", "out")
    assert "--key image/encoded=data, not image/encoded=image/encoded;" in said


def test_a_refused_call_does_not_advise_deleting_a_split(photos):
    command("images", "photos", "out", "--split", "train=0.5,val=0.5")
    status, _, said = command("images", "photos", "out")
    assert status == 1 and "delete its shards" not in said


@pytest.mark.parametrize(
    "flags",
    [
        "--workers 0",
        "--shards x",
        "--shard-size big",
        "--resize 0",
        "--resize 3x",
        "--resize 1x2x3",
        "--quality 500",
        "--split a=0.5,a=0.5",
        "--split a=0.5,b=0.6",
        "--split a=x",
        "--key image/encoded",
        "--key a=b",
        "--classes a,a",
        "--labels kind",
        "--columns a",
        "--fit crop",
        "--max-skipped nan",
        "--max-skipped 150%",
        "--seed -1",
        "--name a/b",
    ],
)
def test_a_bad_flag_is_named_before_any_work(photos, flags):
    assert flags.split()[0] in failure(2, "images", photos, "out", *flags.split())
    assert not os.path.exists("out")


@pytest.mark.posix
def test_a_terminal_gets_a_bar_with_the_rate_and_the_time_left():
    import fcntl
    import pty
    import termios

    collection("photos")
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    arguments = [*COMMAND, "images", "photos", "out"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux ends a terminal
            while more := os.read(screen, 4096):
                shown += more
        assert process.stdout.read().startswith(b"Wrote 12 images")
    os.close(screen)
    assert re.search(rb"100%.* 12/12 \[\d\d:\d\d<00:00, +[\d.]+( images/s|s/ images)", shown)


def test_a_bare_fraction_is_no_name_for_a_split(photos):
    assert "train=0.9,validation=0.1" in failure(2, "images", photos, "out", "--split", "0.8")


def test_the_help_lists_each_flag_once_under_a_topic():
    sections = re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", command("images", "-h").out, re.MULTILINE)
    flags = {
        title: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        for title, text in sections
    }
    assert flags["Boxes and masks"] == [
        "--annotations",
        "--box-format",
        "--masks",
        "--mask-values",
        "--extra-images",
    ]
    assert next(iter(flags)) == "Most used" and flags["Most used"][:2] == ["--labels", "--split"]
    assert flags["Other options"] == ["--json", "--help"]
    every = [each.opts[0] for each in cli.commands["images"].params if each.name != "paths"]
    assert sorted(flag for each in flags.values() for flag in each) == sorted([*every, "--help"])


def test_the_docstring_has_the_commands_topics_in_the_signatures_order():
    pattern = r"^(\w[\w ]+):\n((?:    .*\n?)+)"
    sections = re.findall(pattern, inspect.getdoc(fasttfr.write_images), re.MULTILINE)
    topics = {title: re.findall(r"^    (\w+):", text, re.MULTILINE) for title, text in sections}
    described = [name for names in topics.values() for name in names]
    assert described == list(inspect.signature(fasttfr.write_images).parameters)
    assert topics.pop("Args") == ["source", "out"]
    assert topics == {title: [each.name for each in rows] for title, rows in IMAGES.items()}
