"""Splits a cell that lists several numbers or names."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Collection

SEPARATORS = "|;,"

_BRACKETS = str.maketrans("[](){}", "      ")
_BETWEEN_NUMBERS = re.compile(r"\s*[,;|]\s*|\s+")
_BRACKETED = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|\{[^{}]*\}")
_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_QUOTED_LIST = re.compile(rf"[\[({{]\s*(?:{_QUOTED}[\s,]*)+[\])}}]")


def parse_numbers(text: str) -> list[str]:
    """Gives the texts of the listed numbers. All brackets are dropped, since a feature is flat."""
    inside = text.translate(_BRACKETS).strip().removesuffix(",").rstrip()
    return _BETWEEN_NUMBERS.split(inside) if inside else []


def is_bracketed(text: str) -> bool:
    return bool(_BRACKETED.fullmatch(text) or _QUOTED_LIST.fullmatch(text))


def separator_of(texts: Collection[str]) -> str | None:
    """What divides the names in a column: one separator for all its cells, None for spaces."""
    everything = "".join(texts)
    return next((separator for separator in SEPARATORS if separator in everything), None)


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item))
    except ValueError:
        return str(ast.literal_eval(item))


def parse_names(text: str, separator: str | None) -> list[str]:
    """Gives the listed names. It also reads lists as Python, NumPy and JSON print them."""
    text = text.strip()
    if _QUOTED_LIST.fullmatch(text):
        try:
            return [_unquoted(item) for item in re.findall(_QUOTED, text)]
        except SyntaxError:  # a backslash that starts no escape stands for itself
            return [item[1:-1] for item in re.findall(_QUOTED, text)]
    inside = text[1:-1] if _BRACKETED.fullmatch(text) else text
    return list(filter(None, map(str.strip, inside.split(separator))))
