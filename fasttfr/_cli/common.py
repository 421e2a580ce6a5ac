"""Options and output that the commands share."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from .._messages import printable, safe_text
from .._system import CLOSED_PIPE

Command = TypeVar("Command", bound=Callable[..., Any])

_WIDEST_COLUMN = 40


def tell(message: str) -> None:
    click.echo("\n".join(map(safe_text, message.split("\n"))), err=True)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {key: item for key, item in vars(value).items() if not key.startswith("_")}
    raise TypeError(f"{type(value).__name__} has no JSON form")


def emit(text: object, data: object, as_json: bool) -> bool:
    """Prints a result. False means that the reader has had enough, as `head -1` soon has."""
    try:
        print(json.dumps(data, default=_plain) if as_json else text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        if error.errno == CLOSED_PIPE or isinstance(error, BrokenPipeError):
            return False
        raise OSError(error.errno, error.strerror, "standard output") from None
    return True


def padded(names: Sequence[str]) -> list[str]:
    """Returns the names escaped, and equally wide on a terminal unless they are very long."""
    texts = [printable(name) for name in names]
    widths = [
        sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
        for text in texts
    ]
    widest = min(max(widths, default=0), _WIDEST_COLUMN)
    return [text + " " * (widest - width) for text, width in zip(texts, widths, strict=True)]


def one_or_many(sources: Sequence[str]) -> Any:
    """Returns one source as it is, or a list, since the shell may have expanded a glob."""
    return sources[0] if len(sources) == 1 else list(sources)


def sources_and_output(paths: Sequence[str], name: str) -> tuple[Sequence[str], str]:
    """Splits off the last path, called `name`. Given one path, click would call the source
    missing."""
    if len(paths) < 2:
        raise click.UsageError(f"Missing argument {name if paths else 'SOURCE'!r}.")
    return paths[:-1], paths[-1]


class Sides(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A size or a shape, written as 224, 224x160 or 224,160,3."""

    name = "HxW"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not re.fullmatch(r"[0-9]+([xX,][0-9]+)*", str(value)):
            self.fail(
                f"{value!r} is no size; write 224, or 224x160 with the height first", param, ctx
            )
        sides = tuple(map(int, re.split("[xX,]", str(value))))
        return sides if len(sides) > 1 else sides[0]


sources_argument = click.argument("sources", metavar="SOURCE", nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
progress_option = click.option(
    "--progress/--no-progress", default=None, help="Show a bar; by default on a terminal."
)
split_option = click.option(
    "--split",
    metavar="NAME",
    multiple=True,
    callback=lambda context, option, names: one_or_many(names) if names else None,
    help="Which split of a folder. Repeat it for several.",
)
workers_option = click.option(
    "--workers", "-j", type=int, help="Threads.  [default: the usable CPUs]"
)
image_key_option = click.option("--image-key", metavar="KEY", help="The feature with the picture.")
label_key_option = click.option("--label-key", metavar="KEY", help="The feature with the label.")
shape_option = click.option(
    "--shape", type=Sides(), metavar="HxWxC", help="Of raw pixels that carry none."
)
