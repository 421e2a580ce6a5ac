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
_ITEM = r"(?:0|[1-9][0-9]*)"
_WITH_SPACES = re.compile(rf"[+-]?[1-9][0-9]*(?: {_ITEM})+(?:\.[0-9]+)?")
_WITH_COMMAS = re.compile(rf"(?!-0,)[+-]?{_ITEM}(?:,{_ITEM})+|0[0-9]+,[0-9]+")


def split_numbers(text: str) -> list[str]:
    """Brackets are dropped at any depth, since a feature is flat."""
    inside = text.translate(_BRACKETS).strip().removesuffix(",").rstrip()
    return _BETWEEN_NUMBERS.split(inside) if inside else []


def number_or_list(numbers: Collection[str], delimiter: str) -> str | None:
    """One of a column's numbers that can be read as a list too.

    1 000 and 2,05 are no lists, and nor is 4,5 where semicolons mark the comma as the decimal one.
    """
    divided = [text for text in numbers if " " in text or "," in text]
    if delimiter == ";" and not any(" " in text or text.count(",") > 1 for text in divided):
        return None
    lists = (
        text for text in divided if _WITH_SPACES.fullmatch(text) or _WITH_COMMAS.fullmatch(text)
    )
    return max(lists, key=lambda text: (len(text), text), default=None)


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


def split_names(text: str, separator: str | None) -> list[str]:
    """Also reads lists as Python, NumPy and JSON print them."""
    text = text.strip()
    if _QUOTED_LIST.fullmatch(text):
        try:
            return [_unquoted(item) for item in re.findall(_QUOTED, text)]
        except SyntaxError:  # a backslash that starts no escape stands for itself
            return [item[1:-1] for item in re.findall(_QUOTED, text)]
    inside = text[1:-1] if _BRACKETED.fullmatch(text) else text
    return list(filter(None, map(str.strip, inside.split(separator))))
