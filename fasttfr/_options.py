"""Checks of users' options."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NoReturn, TypeVar, cast

from ._messages import arg, safe_text

T = TypeVar("T")

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def bad_argument(name: str, rule: str, value: object) -> str:
    """Words the refusal of a value. `name` is an argument, or a phrase for a part of one."""
    return safe_text(f"{arg(name)} must be {rule}, got {value!r}")


def refuse(message: str) -> NoReturn:
    """Raises ValueError, for arguments that do not fit each other."""
    raise ValueError(safe_text(message))


def choice(name: str, value: T, allowed: Collection[Any]) -> T:
    """Gives the `allowed` option equal to the value. A NumPy value does, but not True for 1."""
    for option in allowed:
        kind = numbers.Integral if type(option) is int else type(option)
        same_kind = isinstance(value, kind) and isinstance(value, bool) == isinstance(option, bool)
        if same_kind and value == option:
            return cast(T, option)
    options = ", ".join(map(repr, allowed))
    raise ValueError(bad_argument(name, f"one of {options}", value))


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise TypeError(bad_argument(name, "True or False", value))
    return bool(value)


def optional_flag(name: str, value: object) -> bool | None:
    if value not in (True, False, None):
        raise TypeError(bad_argument(name, "True, False or None", value))
    return None if value is None else bool(value)


def checked_int(name: str, value: object, least: int = 1, most: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(bad_argument(name, "an integer", value))
    number = int(value)
    if number < least:
        raise ValueError(bad_argument(name, f"at least {least}", number))
    if number > most:
        raise ValueError(bad_argument(name, f"at most {most}", number))
    return number


def distinct_names(option: str, value: object) -> list[str]:
    unordered = isinstance(value, set | frozenset | Mapping)
    if isinstance(value, str | bytes | os.PathLike) or unordered or not isinstance(value, Iterable):
        raise TypeError(bad_argument(option, "a list of names, in order", value))
    names = [str(name) if isinstance(name, str | numbers.Integral) else "" for name in value]
    if not names or "" in names or len(set(names)) < len(names):
        raise ValueError(bad_argument(option, "distinct names, at least one", value))
    return names


def require_pyarrow(subject: str) -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(f"{subject} need pyarrow: pip install pyarrow") from error
    return pyarrow


def seed_of(value: object) -> int:
    return checked_int("seed", value, 0, 2**64 - 1)


def byte_size(name: str, value: object, most: int = 2**63 - 1) -> int:
    """Takes bytes, or text such as "150MB" (powers of 1000) or "2GiB" (of 1024)."""
    if isinstance(value, str):
        match = _SIZE.fullmatch(value)
        if not match:
            raise ValueError(bad_argument(name, "bytes or text such as '150MB'", value))
        number, prefix, binary = match.groups()
        power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
        value = round(float(number) * (1024 if binary else 1000) ** power)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    return checked_int(name, value, 1, most)


def height_and_width(name: str, value: object) -> tuple[int, int]:
    sides = value if isinstance(value, tuple | list) else (value, value)
    if len(sides) != 2:
        raise ValueError(bad_argument(name, "one integer or (height, width)", value))
    return checked_int(name, sides[0], 1, 65500), checked_int(name, sides[1], 1, 65500)
