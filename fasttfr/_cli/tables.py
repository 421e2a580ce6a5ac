"""fasttfr rewrite, table and export"""

from __future__ import annotations

import os
from typing import Any

import click

from .._catalog.find import SplitChoice
from .._convert.option_table import REWRITE, TABLE
from .._messages import counted, printable
from .common import (
    emit,
    json_option,
    one_or_many,
    progress_option,
    sources_and_output,
    split_option,
)
from .sharding import JobCommand, names, run_job


def _schema(text: str) -> dict[str, Any]:
    from .._declarations import parse_declaration

    specs = dict(map(parse_declaration, names(text)))
    if None in specs.values():
        example = "'id:string,age:int64,box:float32[4],tags:string[]'"
        raise click.BadParameter(f"give each column a type, as in {example}", param_hint="--schema")
    return specs


def _refuse_source_as_out(out: str, last_source: str) -> None:
    """Refuses a forgotten OUT, for which the last match of an unquoted glob would be taken."""
    if os.path.isfile(out) and os.path.splitext(out)[1] == os.path.splitext(last_source)[1]:
        raise click.UsageError(
            f"OUT may be missing: the last argument, {out!r}, is a file like the sources; name a "
            "folder or a new file"
        )


@click.command(
    cls=JobCommand,
    call="rewrite",
    options=REWRITE,
    epilog="Example: fasttfr rewrite 'out/*.tfrecord' new --shuffle --shards 8",
)
@click.argument("paths", metavar="SOURCE OUT", nargs=-1)
def rewrite(paths: tuple[str, ...], **given: Any) -> None:
    """Reshard, shuffle, merge or recompress records.

    Several sources are merged. OUT is a folder, which with --overwrite may be the source's own, or
    one file if it ends in .tfrecord. After an interruption, the same command finishes the job.
    """
    sources, out = sources_and_output(paths, "OUT")
    if len(sources) > 1 and given["overwrite"] and out not in sources:
        _refuse_source_as_out(out, sources[-1])
    run_job("rewrite", sources, out, given, {})


@click.command(
    cls=JobCommand,
    call="write_table",
    options=TABLE,
    epilog="Example: fasttfr table trips.csv out --schema 'zip:string'",
)
@click.argument("paths", metavar="SOURCE OUT", nargs=-1)
def table(paths: tuple[str, ...], **given: Any) -> None:
    """Convert a table to shards, a record for each row.

    SOURCE is CSV, TSV, JSON Lines or Parquet: a file, a folder or a quoted glob.
    """
    sources, out = sources_and_output(paths, "OUT")
    _refuse_source_as_out(out, sources[-1])
    parsers = {"schema": _schema, "columns": names}
    run_job("write_table", sources, out, given, parsers)


@click.command(epilog="Example: fasttfr export out rows.parquet")
@click.argument("paths", metavar="SOURCE OUT", nargs=-1)
@split_option
@click.option("--columns", metavar="A,B", help="Only these columns, in this order.")
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
@progress_option
@json_option
def export(
    paths: tuple[str, ...],
    split: SplitChoice,
    columns: str | None,
    overwrite: bool,
    progress: bool | None,
    as_json: bool,
) -> None:
    """Save records as a .parquet, .csv or .jsonl file."""
    from .._options import require_pyarrow

    require_pyarrow("exports")
    from .._tables.export import export_table

    sources, out = sources_and_output(paths, "OUT")
    chosen = None if columns is None else names(columns)
    rows = export_table(one_or_many(sources), out, split, chosen, overwrite, progress)
    emit(printable(f"Wrote {counted(rows, 'row')} to {out}"), {"rows": rows, "out": out}, as_json)
