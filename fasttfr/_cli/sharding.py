"""The flags of the commands that write shards, and how their values are read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from .common import Command, emit, json_option, workers_option

if TYPE_CHECKING:
    from .._convert.report import Report


def named_values(option: str, texts: Sequence[str], example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    distinct = {name.strip() for name, equals, _ in pairs if name.strip() and equals}
    if len(distinct) < len(pairs):
        raise click.BadParameter(f"write it as in {example}, each name once", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in pairs}


def number_in(option: str, text: str) -> int | float:
    try:
        if text.endswith("%"):
            return float(f"{text[:-1]}e-2")
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is no number", param_hint=option) from None


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _split(text: str) -> str | dict[str, float]:
    if "=" not in text and not re.fullmatch(r"0?\.\d+", text):
        return text
    pairs = named_values("--split", text.split(","), "train=0.9,validation=0.1")
    return {name: number_in("--split", share) for name, share in pairs.items()}


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match:
        raise click.BadParameter("write it as in 0/4, the first of four", param_hint="--part")
    return int(match[1]), int(match[2])


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
    with Client(address) as client:
        yield client


def one_of(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _together(*options: Any) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def shard_options(split: str, shuffles: bool) -> Callable[[Command], Command]:
    """`split` is the help for that flag, without its fractions."""
    return _together(
        workers_option,
        click.option(
            "--split", metavar="NAME", help=f"{split}, or fractions: train=0.9,validation=0.1."
        ),
        click.option("--shards", type=int, help="The number of shards, instead of --shard-size."),
        click.option("--shard-size", metavar="SIZE", help="The size to aim at.  [default: 150MB]"),
        click.option(
            "--shuffle/--no-shuffle",
            default=shuffles,
            help=f"Shuffle across all shards.  [default: {'on' if shuffles else 'off'}]",
        ),
        click.option("--seed", type=int, help="Fixes the shuffle and the split.  [default: 0]"),
        click.option(
            "--compression", type=one_of("gzip", "zlib"), help="Saves little on JPEG or PNG."
        ),
        click.option(
            "--name", metavar="TEMPLATE", help="Shard names, with {split} {index} {total} {count}."
        ),
    )


progress_option = click.option(
    "--progress/--no-progress", default=None, help="Show a bar.  [default: on a terminal]"
)
job_options = _together(
    click.option(
        "--overwrite", is_flag=True, help="Replace a split written from other files or options."
    ),
    click.option(
        "--scratch", metavar="FOLDER", help="For a copy of what can only be read in order."
    ),
    click.option(
        "--fsync/--no-fsync",
        default=None,
        help="Survive a power cut.  [default: if stored data is replaced]",
    ),
    progress_option,
    click.option("--scheduler", metavar="ADDRESS", help="Write the shards on this Dask cluster."),
    click.option(
        "--part", metavar="I/N", help="Write every N-th shard from the I-th, counting from 0."
    ),
    json_option,
)


def run_job(
    job: Callable[..., Report], given: dict[str, Any], parsers: Mapping[str, Callable[[Any], Any]]
) -> None:
    """Calls the job with the flags that were given, and prints its report."""
    scheduler, as_json = given.pop("scheduler"), given.pop("as_json")
    parsers = {"split": _split, "part": _part, **parsers}
    options = {
        name: parsers[name](value) if name in parsers else value
        for name, value in given.items()
        if value not in (None, ())
    }
    with _cluster(scheduler) as executor:
        report = job(executor=executor, **options)
    fields = {name: value for name, value in vars(report).items() if not name.startswith("_")}
    data = fields | {
        "skipped": [each._asdict() for each in report.skipped],
        "dropped": [each._asdict() for each in report.dropped],
    }
    emit(report, data, as_json)
