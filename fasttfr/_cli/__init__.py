"""The fasttfr command."""

from __future__ import annotations

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from .. import __version__
from .._errors import Error
from .._messages import spelled_as
from .._system import fsdecode
from . import audit, describe, head, images, index, pictures, repair, tables, verify
from .common import tell
from .flags import Flags

_BAD_DATA, _BAD_USAGE, _SIGNALLED = 1, 2, 128


class _Signalled(BaseException):
    """Raised on SIGINT or SIGTERM. click would turn a KeyboardInterrupt into its own message."""


def _on_signal(number: int, frame: object) -> NoReturn:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_DFL)  # a second one ends the clearing up too
    raise _Signalled(number)


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: fasttfr images 'photos/*/*.jpg' out",
)
@click.version_option(__version__, prog_name="fasttfr")
def cli() -> None:
    """Write, read and check TFRecord files without TensorFlow."""


for _command in (
    images.images,
    tables.table,
    tables.rewrite,
    tables.export,
    describe.info,
    head.head,
    describe.count,
    verify.verify,
    audit.audit,
    index.index,
    repair.repair,
    pictures.show,
    pictures.extract,
):
    cli.add_command(_command)


def run(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    command = cli.commands.get(arguments[0], cli) if arguments else cli

    def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
        tell(f"warning: {message}")

    try:
        with warnings.catch_warnings(), spelled_as(Flags(command)):
            warnings.showwarning = show_warning
            status = cli.main(list(arguments), "fasttfr", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (Error, OSError, ImportError, MemoryError) as error:
        tell(f"error: {_explained(error)}")
        return _BAD_DATA
    except (ValueError, TypeError) as error:
        tell(f"error: {error}")
        return _BAD_USAGE


def _explained(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{fsdecode(error.filename)}: {error.strerror}"
    return str(error) or "out of memory; use fewer workers"


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _on_signal)
    try:
        sys.exit(run(sys.argv[1:]))
    except _Signalled as signalled:
        message = "\nStopped."
        if sys.argv[1:2] in (["images"], ["rewrite"], ["table"]):
            message += " Finished shards are kept: run the same command again to go on."
        tell(message)
        os._exit(_SIGNALLED + signalled.args[0])  # without waiting for threads in slow storage
