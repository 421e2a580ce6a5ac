"""Rewords the library's advice, which names keyword arguments, in terms of flags.

Messages also hold users' paths and data, which must stay as they are. So a keyword counts only
outside quotes, outside what the user typed, as a whole word, and after words that lead to advice.
"""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Sequence

import click

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_VALUE = rf"{_QUOTED}|\([\w, ]+\)|\[\.\.\.\]|True|None|\d+(?:\.\d+)?|"
_LEAD = (
    r"\b(?:[Pp]ass|[Cc]heck|use|as in|as|with|for|or|and|same|perhaps|higher|raise|give) "
    r"|; |\((?=on_error=)"
)
_END = r"(?=[,.;:)]*(?:\s|$))"
_CALL = rf"fasttfr\.write_images\((?P<source>{_QUOTED}), (?P<out>{_QUOTED}), (?P<rest>[^)]*)\)"
_SAME_CALL = rf"call write_images\(\.\.\., {_QUOTED}, (?P<added>[^)]*)\)"
_PHRASES = {
    " or features=": "",
    "as in {'train': 0.9, 'validation': 0.1}": "as in train=0.9,validation=0.1",
    "'folder' or None": "folder or none",
    "or None to mix them": "or --labels none to mix them",
    ", not None": ", not none",
    "with shuffle=True, not False": "with --shuffle, not --no-shuffle",
    "with shuffle=False, not True": "with --no-shuffle, not --shuffle",
    "but labels is None": "but --labels is none",
}
_VALUES = {"None": "none", "[...]": "A,B,C", "(height, width, channels)": "HxWxC"}


def _shell_word(literal: str) -> str:
    if re.fullmatch(_QUOTED, literal):
        return shlex.quote(ast.literal_eval(literal))
    return _VALUES.get(literal, literal.strip("()").replace(", ", "x"))


def in_flags(
    message: str, command: click.Command, typed: Sequence[str] = (), about_options: bool = False
) -> str:
    """`about_options` says that all data is quoted, so that a keyword may stand anywhere."""
    flags = {
        option.name: option.opts[0]
        for option in command.params
        if isinstance(option, click.Option) and option.name and option.opts[0].startswith("--")
    }
    names = "|".join(flags) or "(?!)"
    lead = rf"^|\s|{_LEAD}" if about_options else _LEAD
    # Without an underscore or a value, a keyword is mostly an ordinary word.
    clear = r"(?=\w+=|\w+_|\w+ too\b)"
    start = r"^(?=\w+(?:'s|:| must| names| and| needs| cannot))|" if about_options else ""
    keyword = (
        rf"(?P<lead>{start}(?:{lead}){clear})(?P<name>{names})"
        rf"(?:=(?P<value>{_VALUE}))?(?:{_END}|(?='s ))"
    )
    own = [re.escape(word) for word in typed if re.search(rf"\s(?:{names})\b", word)]
    phrases = "|".join(map(re.escape, _PHRASES))
    pattern = "|".join([*own, _CALL, _SAME_CALL, phrases, keyword, rf"(?<!\w){_QUOTED}(?!\w)"])

    def reworded(match: re.Match[str]) -> str:
        if match["source"]:
            paths = f"{_shell_word(match['source'])} {_shell_word(match['out'])}"
            return f"fasttfr images {paths} {in_flags(match['rest'], command, (), True)}"
        if match["added"]:
            return f"pass {in_flags(match['added'], command, (), True)}"
        if match["name"]:
            value = match["value"]
            word = "" if value in (None, "", "True") else f" {_shell_word(value)}"
            return match["lead"] + flags[match["name"]] + word
        return _PHRASES.get(match[0], match[0])

    return re.sub(pattern, reworded, message)
