"""Options and output that the commands share."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from .._options import printable
from .._shards.location import Location, locate

Command = TypeVar("Command", bound=Callable[..., Any])

_FLAGS = (
    "channels|check|classes|columns|compression|encoding|fit|id_column|image_key|label_key|"
    "label_offset|labels|max_skipped|on_error|orientation|overwrite|preset|resize|shape|split"
)
_KEYWORD = re.compile(rf"\b({_FLAGS})=('[^']*'|\([^)]*\)|\[\.\.\.\]|[\w.]*\w|)")
_BARE_KEYWORD = re.compile(
    r"\b(id_column|label_offset|max_file_size|max_pixels|max_skipped|shard_size|split_column)\b"
)
_CALL = re.compile(r"(?:fasttfr\.)?write_images\((\.\.\.|'[^']*'), ('[^']*'), ([^)]*)\)")


def _flag(match: re.Match[str]) -> str:
    name, value = "--" + match[1].replace("_", "-"), match[2]
    if value in ("True", ""):
        return name
    if value.startswith("'"):
        return f"{name} {shlex.quote(value[1:-1])}"
    return f"{name} " + {"None": "none", "[...]": "a,b,c"}.get(
        value, value.strip("()").replace(", ", ",")
    )


def for_the_shell(message: str) -> str:
    """Rewrites the library's advice, which names keyword arguments, in terms of flags."""
    message = _KEYWORD.sub(_flag, _CALL.sub(r"fasttfr images \1 \2 \3", message))
    return _BARE_KEYWORD.sub(lambda match: "--" + match[1].replace("_", "-"), message)


def tell(message: str) -> None:
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {key: item for key, item in vars(value).items() if not key.startswith("_")}
    raise TypeError(f"{type(value).__name__} has no JSON form")


def emit(text: object, data: object, as_json: bool) -> None:
    """Prints a result. When the reader has had enough, as `head -1` has, ends quietly."""
    try:
        print(json.dumps(data, default=_plain) if as_json else text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(0) from None


def one_or_many(sources: Sequence[str]) -> Any:
    """The shell may have expanded a glob into many arguments."""
    return sources[0] if len(sources) == 1 else list(sources)


def new_output(path: str, overwrite: bool) -> Location:
    location = locate(path)
    if location.exists() and not overwrite:
        raise FileExistsError(
            f"{location} exists already; choose another name, or pass --overwrite"
        )
    return location


class Sides(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """224, 224x160 or 224,160,3."""

    name = "HxW"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not re.fullmatch(r"[0-9]+([x,][0-9]+)*", str(value)):
            self.fail(
                f"{value!r} is no size; write 224, or 224x160 with the height first", param, ctx
            )
        sides = tuple(map(int, re.split("[x,]", str(value))))
        return sides if len(sides) > 1 else sides[0]


sources_argument = click.argument("sources", metavar="SOURCE", nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
split_option = click.option("--split", metavar="NAME", help="Which split of a folder.")
workers_option = click.option(
    "--workers", "-j", type=int, help="Threads.  [default: the usable CPUs]"
)
image_key_option = click.option("--image-key", metavar="KEY", help="The feature with the picture.")
label_key_option = click.option("--label-key", metavar="KEY", help="The feature with the label.")
shape_option = click.option(
    "--shape", type=Sides(), metavar="HxWxC", help="Of raw pixels that carry none."
)
