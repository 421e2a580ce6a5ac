"""What errors and warnings say: a code and fields, made into a sentence for whoever reads it.

Advice names arguments, which Python and the command spell differently: `overwrite=True` is
`--overwrite`. So a message keeps its parts, and code asks for those and never reads the text.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterable
from typing import Any, NamedTuple

_PLACEHOLDERS = {"classes": "[...]", "shape": "(height, width, channels)"}
_SECRETS = (
    (r"""(https?://[^?'"\n]*)\?[^\s'"]+""", r"\1"),
    (r"(https?://)[^/\s]*@", r"\1"),
    (r"(://[^/\s:]*):[^/\s]*@", r"\1@"),
)


def without_secrets(text: str) -> str:
    """Takes the passwords out of any URLs, and the queries and users out of those of the web."""
    if "://" in text:
        for pattern, kept in _SECRETS:
            text = re.sub(pattern, kept, text)
    return text


def printable(text: str) -> str:
    """Escapes what could move a terminal's cursor, and bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else _escaped(letter) for letter in text)


def _escaped(letter: str) -> str:
    undecodable = 0xDC80 <= ord(letter) <= 0xDCFF
    return f"\\x{ord(letter) - 0xDC00:02x}" if undecodable else ascii(letter)[1:-1]


class Spelling:
    """How Python code writes arguments. The command line has a subclass."""

    def name(self, name: str) -> str:
        return name

    def value(self, value: object) -> str:
        return repr(value)

    def argument(self, name: str, value: object) -> str:
        """A value of `...` stands for one that the user chooses."""
        return f"{name}={_PLACEHOLDERS.get(name, '') if value is ... else repr(value)}"

    def choose(self, either: Either) -> object:
        return either.python


PYTHON = Spelling()


class Either(NamedTuple):
    """A field for words that differ between Python and the command beyond an argument's name."""

    python: object
    command: object


class Name(NamedTuple):
    """A field for the name of an argument."""

    name: str


class Argument(NamedTuple):
    """A field for an argument with its value, or without a `name` for the value alone."""

    name: str
    value: object


_PLAIN = (str, int, float, tuple, type(None))


class Message(str):
    """A code and its fields. As a string, it is their sentence in Python's spelling.

    The template is one for str.format, and holds nothing of the user's: data goes in fields.
    `{path!p}` makes a field printable. Arguments are written with `@`:

        {@resize}                  resize               --resize
        {@overwrite=True}          overwrite=True       --overwrite
        {@split=first}             split='train'        --split train     (from the field `first`)
        {@classes=...}             classes=[...]        --classes A,B,C
        {@=None}                   None                 none
    """

    code: str
    template: str
    fields: dict[str, Any]

    def __new__(cls, code: str, template: str, /, **fields: Any) -> Message:
        message = super().__new__(cls, _Formatter(PYTHON).vformat(template, (), fields))
        message.code, message.template, message.fields = code, template, fields
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        # A field may be any object of the user's, or a location with its credentials.
        fields = {k: v if isinstance(v, _PLAIN) else str(v) for k, v in self.fields.items()}
        return _with_text, (str(self),), vars(self) | {"fields": fields}

    def with_fields(self, **fields: Any) -> Message:
        return Message(self.code, self.template, **self.fields | fields)


def _with_text(text: str) -> Message:
    return str.__new__(Message, text)


class _Formatter(string.Formatter):
    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
        if not field_name.startswith("@"):
            return spelled(kwargs[field_name], self._spelling), field_name
        name, equals, value = field_name[1:].partition("=")
        field: Name | Argument = Name(name)
        if equals:
            from ast import literal_eval  # here, to keep the package's import quick

            field = Argument(name, kwargs[value] if value in kwargs else literal_eval(value))
        return spelled(field, self._spelling), field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        return without_secrets(super().format_field(value, format_spec))

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "p":
            return printable(str(value))
        return super().convert_field(value, conversion)


def spelled(item: Any, spelling: Spelling) -> Any:
    """The words for a message or for one of its fields. Anything else stays as it is."""
    if isinstance(item, Message):
        if spelling is PYTHON:
            return item
        return _Formatter(spelling).vformat(item.template, (), item.fields)
    if isinstance(item, Either):
        return spelled(spelling.choose(item), spelling)
    if isinstance(item, Name):
        return spelling.name(item.name)
    if isinstance(item, Argument):
        return spelling.argument(item.name, item.value) if item.name else spelling.value(item.value)
    return item


def joined(separator: str, parts: Iterable[object]) -> Message:
    fields = {f"part_{number}": part for number, part in enumerate(parts)}
    return Message("list", separator.join(f"{{{name}}}" for name in fields), **fields)


def message_of(error: BaseException) -> Message:
    """Exceptions that were raised with plain text have the code "other"."""
    if len(error.args) == 1 and isinstance(error.args[0], Message):
        return error.args[0]
    return Message("other", "{problem}", problem=str(error))


def located(place: object, message: Message, separator: str = ": ") -> Message:
    """Puts a place in front. The code stays, and the field `problem` is the message so far."""
    return Message(
        message.code, "{place!p}" + separator + "{problem}", place=place, problem=message
    )
