"""Spells the arguments that messages name as the flags of a command."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

import click

from .._messages import PYTHON, Spelling


def _word(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "none" if value is None else str(value)


def _declarations(columns: Mapping[str, object]) -> list[str]:
    """Spells columns as name:type, from specs or from their types as a manifest stores them."""
    from .._declarations import type_text
    from .._specs import Spec

    types = {
        key: type_text(each) if isinstance(each, Spec) else each for key, each in columns.items()
    }
    return [f"{key}:{each}" if each else key for key, each in types.items()]


class Flags(Spelling):
    """Spells arguments as one command's flags. Those without a flag keep Python's spelling."""

    def __init__(self, command: click.Command) -> None:
        self._options = {
            option.name: option for option in command.params if isinstance(option, click.Option)
        }

    def name(self, name: str) -> str:
        return self._options[name].opts[0] if name in self._options else name

    def value(self, value: object) -> str:
        return shlex.quote(_word(value))

    def argument(self, name: str, value: object) -> str:
        option = self._options.get(name)
        if option is None:
            return PYTHON.argument(name, value)
        if name in ("columns", "schema") and isinstance(value, Mapping):
            value = _declarations(value)
        if value is ...:
            return f"{option.opts[0]} {option.metavar or ''}".rstrip()
        if option.is_flag:
            return (
                option.opts[0] if value else (option.secondary_opts or [f"no {option.opts[0]}"])[0]
            )
        return f"{option.opts[0]} {self.value(value)}"
