"""Records, commands and examples for the tests of the image readers and the command line."""

import contextlib
import io
import json
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pictures import draw
from PIL import Image

import fasttfr
from fasttfr._cli import run

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
COMMAND = [sys.executable, "-m", "fasttfr"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    return Outcome(status, out.getvalue(), err.getvalue())


def as_json(*arguments, status=0):
    outcome = command(*arguments, "--json")
    assert outcome.status == status, outcome.err
    return json.loads(outcome.out)


def failure(status, *arguments):
    """The message of a command that must fail."""
    outcome = command(*arguments)
    assert (outcome.status, outcome.out) == (status, ""), outcome
    return outcome.err


def run_example(name, monkeypatch, *arguments):
    monkeypatch.syspath_prepend(str(EXAMPLES))
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    with contextlib.redirect_stdout(io.StringIO()) as out:
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    return out.getvalue().splitlines()


def records(rows, path="data.tfrecord"):
    """Writes a file with no manifest, as another tool would."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with fasttfr.Writer(path) as writer:
        for row in rows:
            writer.write(row)
    return path


def pixels(seed=0, height=24, width=32):
    return np.asarray(draw(seed, height, width))


def opened(file):
    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
        return np.asarray(image.convert("RGB"))


def difference(first, second):
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def files_in(folder):
    """{relative path: bytes} at any depth."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def flip_byte(path, offset):
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 0xFF
    Path(path).write_bytes(data)


def cell(sheet, number, columns=8, size=(24, 32)):
    """The picture and the caption strip at that place in a contact sheet."""
    height, width = size
    top, left = 6 + number // columns * (height + 23), 6 + number % columns * (width + 6)
    whole = np.asarray(sheet)[top : top + height + 23, left : left + width]
    return whole[:height], whole[height:]
