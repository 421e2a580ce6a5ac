"""What all commands share: help, JSON, exit codes, pipes and untouched inputs."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from reading_support import COMMAND, command, failure, files_in, flip_byte, records

import fasttfr
from fasttfr._cli import cli

TABLES = ("export", "table")
OUTPUTS = {"images": ["new"], "extract": ["new"], "repair": ["new.tfrecord"]}
OUTPUTS |= {"export": ["new.csv"], "rewrite": ["new"], "table": ["new"]}
NAMES = sorted(["audit", "count", "head", "index", "info", "show", "verify", *OUTPUTS])


@pytest.fixture(autouse=True)
def _table_commands_need_pyarrow(request):
    if getattr(request.node, "callspec", None) and request.node.callspec.params["name"] in TABLES:
        pytest.importorskip("pyarrow")


def test_the_commands_and_the_version():
    assert sorted(cli.commands) == NAMES
    assert fasttfr.__version__ in command("--version").out
    assert "..." not in command("--help").out.partition("Commands:")[2]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("as_json", [False, True])
def test_the_example_in_the_help_works_and_alters_no_input(shards, name, as_json):
    shutil.copy(shards[0], "damaged.tfrecord")
    flip_byte("damaged.tfrecord", 40)
    Path("trips.csv").write_text("zip,km\n01234,5\n")
    if name in ("images", "table"):
        shutil.rmtree("out")
    before = files_in(".")
    program, *arguments = shlex.split(command(name, "--help").out.partition("Example:")[2])
    assert (program, arguments[0]) == ("fasttfr", name)
    status, out, err = command(*arguments, *["--json"] * as_json)
    assert (status, err) == (0, "") and out
    assert before.items() <= files_in(".").items()
    if as_json:
        assert all(isinstance(json.loads(line), dict) for line in out.splitlines())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("source", ["absent", "absent/*.x"])
def test_a_missing_source_is_named_and_nothing_is_made(name, source):
    assert os.path.abspath(source).replace(os.sep, "/") in failure(
        1, name, source, *OUTPUTS.get(name, [])
    )
    assert os.listdir() == []


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"images", "verify"}))
def test_a_file_that_holds_no_records(photos, name):
    assert "photos/cat/0.jpg" in failure(1, name, "photos/cat/0.jpg", *OUTPUTS.get(name, []))
    assert os.listdir() == ["photos"]


@pytest.mark.parametrize("name", NAMES)
def test_bad_usage(name):
    assert "Missing argument 'SOURCE'" in failure(2, name)
    assert "--nonsense" in failure(2, name, "a", "b", "--nonsense")
    assert "the path is empty" in failure(2, name, "", *OUTPUTS.get(name, []))


@pytest.mark.parametrize(("name", "missing"), [("images", "OUT"), ("extract", "FOLDER")])
def test_a_missing_output_is_called_so(name, missing):
    assert f"Missing argument '{missing}'" in failure(2, name, "source")


def test_head_ends_quietly_when_its_reader_has_had_enough():
    source = records({"text": "x" * 50} for _ in range(20_000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "head", source, "-n", "20000"], **pipes) as process:
        assert process.stdout.readline().rstrip() == b"data.tfrecord: record 0"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_closed_pipe_does_not_hide_a_failed_verify(shards):
    flip_byte(shards[0], 40)
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "verify", "out"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_terminal_that_knows_only_ascii():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    arguments = [*COMMAND, "head", records([{"name": "猫"}])]
    assert b"'\\u732b'" in subprocess.check_output(arguments, env=environment)
