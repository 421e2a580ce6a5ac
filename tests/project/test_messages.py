"""Messages name arguments as their reader writes them, and users' text in them stays text."""

import ast
import os
import pickle
import traceback
from pathlib import Path

import pytest
from pictures import collection, save_files

import fasttfr
from fasttfr._cli import cli
from fasttfr._cli.flags import Flags
from fasttfr._messages import arg, arg_value, spelled_as

ERRORS = [
    fasttfr.DatasetError,
    fasttfr.FeatureError,
    fasttfr.ImageError,
    fasttfr.CorruptRecordError,
]
ODD, ESCAPED = "\x1b[2J\nx", r"\x1b[2J\nx"


@pytest.mark.parametrize(
    ("words", "python", "command"),
    [
        (lambda: arg("resize"), "resize", "--resize"),
        (lambda: arg("shuffle", False), "shuffle=False", "--no-shuffle"),
        (lambda: arg("split", "a b"), "split='a b'", "--split 'a b'"),
        (lambda: arg("resize", (2, 3)), "resize=(2, 3)", "--resize 2x3"),
        (lambda: arg("classes", ...), "classes=[...]", "--classes A,B,C"),
        (lambda: arg_value(None), "None", "none"),
    ],
)
def test_the_two_spellings(words, python, command):
    with spelled_as(Flags(cli.commands["images"])):
        assert words() == command
    assert words() == python


def run_while_loading(node):
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(node, ast.FunctionDef) or child not in node.body:
            yield from run_while_loading(child)


def test_no_argument_is_spelled_before_its_reader_is_known():
    early = [
        f"{file.name}:{node.lineno}"
        for file in Path(fasttfr.__file__).parent.rglob("*.py")
        for node in run_while_loading(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("arg", "arg_value")
    ]
    assert early == []


@pytest.mark.parametrize("kind", ERRORS)
def test_an_error_hides_secrets_and_escapes_controls(kind):
    error = kind(f"""{ODD}: 'https://me:word@host/a b' and "https://host/men's?key=a b" fail""")
    assert str(error) == f"""{ESCAPED}: 'https://host/a b' and "https://host/men's" fail"""
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize("kind", ERRORS)
def test_an_error_that_is_rebuilt_from_a_traceback_keeps_its_lines(kind):
    """As PyTorch does with a worker's."""
    try:
        raise kind("first")
    except kind:
        text = f"Caught in a worker.\nOriginal {traceback.format_exc()}"
    assert str(kind(text)) == text


@pytest.mark.posix
def test_only_its_own_line_breaks_stay_in_an_error(tmp_path):
    save_files(tmp_path / "in", {f"{ODD}{number}.jpg": b"" for number in range(2)})
    with pytest.raises(fasttfr.ImageError) as caught:
        fasttfr.write_images(tmp_path / "in", tmp_path / "out")
    lines = str(pickle.loads(pickle.dumps(caught.value))).split("\n")
    assert [ESCAPED in line for line in lines] == [False, True, True, False]


@pytest.mark.posix
def test_a_damaged_files_name_is_escaped_in_errors_and_warnings(tmp_path):
    path = tmp_path / f"{ODD}.tfrecord"
    with fasttfr.Writer(path) as writer:
        writer.write_batch({"id": [1, 2]})
    os.truncate(path, path.stat().st_size - 3)
    with pytest.warns(UserWarning) as warned:
        list(fasttfr.Reader(path, on_corrupt="skip"))
    with pytest.raises(fasttfr.CorruptRecordError) as caught:
        list(fasttfr.Reader(path))
    assert ESCAPED in str(warned[0].message) and ESCAPED in str(caught.value)
    assert caught.value.path == str(path)


@pytest.mark.posix
def test_a_folders_name_is_escaped_in_a_builtin_error(tmp_path):
    source = collection(tmp_path / "in")
    fasttfr.write_images(source, tmp_path / ODD)
    with pytest.raises(FileExistsError) as caught:
        fasttfr.write_images(source, tmp_path / ODD, seed=1)
    assert ESCAPED in str(caught.value)
