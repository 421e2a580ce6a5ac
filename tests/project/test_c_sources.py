"""What differs between compilers and systems stays in the files that are there for it."""

import re
from pathlib import Path

import pytest

SOURCES = sorted((Path(__file__).parents[2] / "csrc").glob("*/*"))


@pytest.mark.parametrize(
    ("pattern", "homes"),
    [
        (r"__attribute__|__builtin|__atomic|__asm|__declspec|#pragma|__GNUC__", {"compiler.h"}),
        (r"<(unistd|fcntl|dirent|windows)\.h>|_WIN32", {"os.h", "posix.c", "windows.c"}),
    ],
)
def test_only_their_homes_use_them(pattern, homes):
    assert {file.name for file in SOURCES if re.search(pattern, file.read_text("utf-8"))} == homes
