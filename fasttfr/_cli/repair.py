"""fasttfr repair"""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from typing import cast

import click

from .._catalog.find import SplitChoice, find_together
from .._errors import DatasetError
from .._messages import arg, counted, printable
from .._records.reader import Reader
from .._records.scan import LostRange
from .._records.writer import Writer
from .._storage.location import Location, locate
from .common import emit, json_option, split_option


def _check_output(out: Location, files: list[Location], overwrite: bool) -> None:
    if os.path.realpath(out.absolute) in {os.path.realpath(file.absolute) for file in files}:
        raise click.UsageError(
            "OUT is the damaged file itself, which repair never changes; choose another name"
        )
    if out.is_folder():
        raise click.UsageError(f"OUT is one new file, but {str(out)!r} is a folder")
    if out.exists() and not overwrite:
        raise FileExistsError(
            f"{out} exists already; choose another name, or pass {arg('overwrite', True)}"
        )


def _salvage(files: list[Location], out: str) -> tuple[int, list[LostRange]]:
    saved, lost = 0, []
    with Writer(out) as writer:
        for file in files:
            with file.open() as stream:  # not by name: what a manifest says no longer matters
                reader = Reader(stream, on_corrupt="skip")
                for record in reader.records():
                    writer.write(record)
                    saved += 1
            lost += [replace(each, path=str(file)) for each in reader.skipped]
        if lost and not saved:
            first = lost[0]
            raise DatasetError(f"found no good record, so nothing was written. {first}")
    return saved, lost


@click.command(epilog="Example: fasttfr repair damaged.tfrecord saved.tfrecord")
@click.argument("source")
@click.argument("out")
@split_option
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
@json_option
def repair(source: str, out: str, split: SplitChoice, overwrite: bool, as_json: bool) -> None:
    """Copy the good records into a new file, and say what was lost."""
    catalog = find_together(source, split, None)
    files = [cast(Location, shard.source) for shard in catalog.shards]
    _check_output(locate(out), files, overwrite)
    warnings.simplefilter("ignore", UserWarning)  # the result lists every loss
    saved, lost = _salvage(files, out)
    # A missing shard, or one cut between two records, leaves no damaged bytes to list.
    problems = [f"{each.path} {each.reason}" for each in catalog.problems]
    verdict = f"Saved {counted(saved, 'record')} to {out}"
    lines = [*problems, *(f"lost {each}" for each in lost)]
    lines.append(verdict if lines else f"{verdict}; none was lost")
    data = {"records": saved, "out": out, "lost": lost, "problems": problems}
    emit("\n".join(map(printable, lines)), data, as_json)
