"""The names of splits and shards."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable
from dataclasses import dataclass

from .._messages import arg
from .._system import fsencode

DEFAULT_TEMPLATE = "{split}-{index}-of-{total}.tfrecord"

_SINGLE_FILE = re.compile(r".*\.(tfrecords?|tfrec|record)(\.gz)?", re.IGNORECASE | re.DOTALL)
_SPLIT_NAME = re.compile(r"\w[\w.+-]{0,99}")
_LONGEST_NAME = 200  # leaves room for a longer split, .gz and .idx
_NUMBERS = ("index", "total", "count")


def names_one_file(name: str) -> bool:
    return _SINGLE_FILE.fullmatch(name) is not None


def split_name(name: object) -> str:
    if not isinstance(name, str) or not _SPLIT_NAME.fullmatch(name) or names_one_file(name):
        raise ValueError(
            f"a split's name becomes part of file names, so use letters, digits, '_' and '-', "
            f"as in 'train'; got {name!r}"
        )
    return name


def literal(name: str) -> str:
    """Returns the template that gives just this name."""
    return name.replace("{", "{{").replace("}", "}}")


def template_fields(template: str) -> set[str]:
    return {field for _, field, _, _ in string.Formatter().parse(template) if field is not None}


def check_template(template: object) -> str:
    try:
        if not isinstance(template, str) or not template_fields(template) <= {"split", *_NUMBERS}:
            raise ValueError
        names = ShardNames(template, "train")
        example = names.name(0, 1, 1)
        if "/" in example or "\0" in example or example.startswith(".") or not example:
            raise ValueError
        if not names.matches(example) or not names.matches(names.name(1234, 5678, 9012)):
            raise ValueError
    except (ValueError, KeyError, IndexError):
        raise ValueError(
            f"{arg('name')} must be a visible file name without '/', and may hold {{split}}, "
            f"{{index}}, {{total}} and {{count}}, as in {DEFAULT_TEMPLATE!r}; got {template!r}"
        ) from None
    if len(fsencode(example)) > _LONGEST_NAME:
        raise ValueError(
            f"{arg('name')} must give file names of at most {_LONGEST_NAME} bytes; shorten it"
        )
    return template


def with_compression(template: str, compression: str | None) -> str:
    gzip = compression == "gzip" and not template.lower().endswith(".gz")
    return template + ".gz" if gzip else template


class _Padded(int):
    def __format__(self, spec: str) -> str:
        return int.__format__(self, spec or "05d")


@dataclass(frozen=True)
class ShardNames:
    """The file names that a template gives the shards of one split."""

    template: str
    split: str

    def name(self, index: int, total: int, count: int) -> str:
        return self.template.format(
            split=self.split, index=_Padded(index), total=_Padded(total), count=count
        )

    def matches(self, name: str) -> bool:
        """Whether the template could give this name, for any numbers."""
        return re.fullmatch(self.pattern(), name) is not None

    @property
    def start(self) -> str:
        """What all the names begin with."""
        text, field, spec, _ = next(iter(string.Formatter().parse(self.template)), ("",) * 4)
        return text + (self.split if field == "split" and not spec else "")

    def among(self, names: Iterable[str]) -> list[str]:
        """Returns those of the names that the template could give."""
        # Most templates differ in their start, and then no pattern has to be compiled.
        start = self.start
        names = [name for name in names if name.startswith(start)]
        return list(filter(re.compile(self.pattern()).fullmatch, names)) if names else []

    def pattern(self) -> str:
        parts = []
        for text, field, spec, _ in string.Formatter().parse(self.template):
            parts.append(re.escape(text))
            if field == "split":
                parts.append(re.escape(format(self.split, spec or "")))
            elif field:
                parts.append(r"\d{5,}" if field != "count" and not spec else r" *\d+")
        return "".join(parts)


def named_by(templates: Iterable[str], split: str, names: Iterable[str]) -> set[str]:
    """Returns those of the names that one of the templates could give.

    Thousands of the templates may be plain names, which need no pattern.
    """
    names, found = set(names), set[str]()
    for template in templates:
        if template_fields(template):
            found.update(ShardNames(template, split).among(names))
        else:
            found |= names & {template.format()}
    return found
