"""The commands that write shards. Their flags come from the table of options."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

import fasttfr

from .._convert.option_table import Integer, OneOf, Option, OptionTable, OrNone
from .._options import flag
from .common import Sides, emit, json_option, one_or_many

Parsers = Mapping[str, Callable[[Any], Any]]

_SWITCHES = ("shuffle", "fsync", "progress")  # which can be turned off too
_PECULIAR: dict[str, dict[str, Any]] = {
    "extra_images": {"multiple": True},
    "keys": {"multiple": True},
    "masks": {"is_flag": False, "flag_value": "true"},
    "resize": {"type": Sides()},
}
_SPELLINGS = {"keys": ["--key"], "workers": ["--workers", "-j"]}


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


def _flag_of(option: Option) -> click.Option:
    """Returns an option's flag. One that is not given is None or False, so the call's default
    holds."""
    word, more = option.name.replace("_", "-"), dict(_PECULIAR.get(option.name, {}))
    spellings = _SPELLINGS.get(option.name, [f"--{word}"])
    check = option.check.check if isinstance(option.check, OrNone) else option.check
    if option.name in _SWITCHES:
        spellings, more = [f"--{word}/--no-{word}"], {"default": None}
    elif check is flag:
        more["is_flag"] = True
    elif isinstance(check, Integer):
        more["type"] = int
    elif isinstance(check, OneOf):
        words = [str(value) for value in check.values if value is not None]
        more["type"] = click.Choice(words, case_sensitive=False)
    return click.Option([*spellings, option.name], metavar=option.metavar, help=option.help, **more)


class JobCommand(click.Command):
    """A command for the public function named `call`, with the flags of its `options`."""

    def __init__(self, *arguments: Any, call: str, options: OptionTable, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._call = call
        self._topics = {
            topic: [_flag_of(each) for each in rows if each.help] for topic, rows in options.items()
        }
        cluster = click.Option(
            ["--scheduler"], metavar="ADDRESS", help="Write on this Dask cluster."
        )
        self._topics["Running"].append(cluster)
        self.params += [each for flags in self._topics.values() for each in flags]
        json_option(self)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        parameters = inspect.signature(getattr(fasttfr, self._call)).parameters
        listed = {each for flags in self._topics.values() for each in flags}
        others = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        topics = self._topics | {"Other options": [each for each in others if each not in listed]}
        for topic, flags in topics.items():
            rows = []
            for each in flags:
                spelling, text = each.get_help_record(ctx) or ("", "")
                default = getattr(parameters.get(each.name or ""), "default", None)
                if default is not None and (each.secondary_opts or not each.is_flag):
                    shown = {True: "on", False: "off"}[default] if each.is_flag else default
                    text += f"  [default: {shown}]"
                rows.append((spelling, text))
            with formatter.section(topic):
                formatter.write_dl(rows)


def run_job(
    call: str, sources: Sequence[str], out: str, given: dict[str, Any], parsers: Parsers
) -> None:
    """Calls that public function with the flags that were given, and prints its report."""
    scheduler, as_json = given.pop("scheduler"), given.pop("as_json")
    parsers = {"split": _split, "part": _part, **parsers}
    options = {
        name: parsers[name](value) if name in parsers else value
        for name, value in given.items()
        if value not in (None, ())
    }
    with _cluster(scheduler) as executor:
        report = getattr(fasttfr, call)(one_or_many(sources), out, executor=executor, **options)
    fields = {name: value for name, value in vars(report).items() if not name.startswith("_")}
    data = fields | {
        "skipped": [each._asdict() for each in report.skipped],
        "dropped": [each._asdict() for each in report.dropped],
    }
    emit(report, data, as_json)
