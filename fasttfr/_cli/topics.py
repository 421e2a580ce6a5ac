"""Help that lists a command's flags under headings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import click

_OTHERS = "Other options"


class TopicCommand(click.Command):
    """`topics` has the names of the parameters under each heading, in the order to show them."""

    def __init__(self, *arguments: Any, topics: Mapping[str, Sequence[str]], **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._topics = topics

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {
            each.name: row
            for each in self.get_params(ctx)
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx))
        }
        sections = {title: list(map(rows.pop, names)) for title, names in self._topics.items()}
        for title, section in (sections | {_OTHERS: list(rows.values())}).items():
            with formatter.section(title):
                formatter.write_dl(section)
