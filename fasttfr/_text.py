"""Users' text: decoding a file, and bringing names into one form."""

from __future__ import annotations

import io
import json
import unicodedata
from typing import IO, Any

from ._errors import DatasetError

END_MARKS = "\x1a\0"  # Old programs put these after the last line.
MISSING_MARKS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-"})


def open_text(stream: IO[bytes], head: bytes) -> io.TextIOWrapper:
    """Reads UTF-8, -16 or -32, with or without a byte order mark. `head` is the first 4 bytes."""
    return io.TextIOWrapper(stream, json.detect_encoding(head), newline="")


def decoded(data: bytes) -> str:
    return open_text(io.BytesIO(data), data[:4]).read()


def not_text(place: object, error: UnicodeDecodeError, advice: str, lines: int = 0) -> DatasetError:
    """Makes the refusal of undecodable text. `lines` come before the bytes that the error holds."""
    line = lines + error.object.count(b"\n", 0, error.start) + 1
    return DatasetError(f"{place}, line {line}: the text is not UTF-8 or UTF-16; {advice}")


def decoded_text(place: str, data: bytes) -> str:
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        raise not_text(place, error, "save it as UTF-8") from None


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def text_of(cell: Any) -> str:
    """Gives a value as an id or a name. A blank is empty."""
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else tidy(str(cell))
