"""Spells out the call that mends a dataset's leaks."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .._catalog.find import Source, SplitChoice, is_list_of_sources
from .._catalog.shards import Catalog
from .._dataset.manifest import cut_of
from .._messages import in_command, listed, safe_text
from .._storage.location import path_text
from .findings import Duplicates
from .picture_table import KeyArguments


class AuditArguments(NamedTuple):
    """The arguments that the audit was called with."""

    source: Source
    split: SplitChoice
    keys: KeyArguments
    has_storage_options: bool


def _is_cut_from_pictures(catalog: Catalog) -> bool:
    """Whether `write_images` made the split, with fractions."""
    options = catalog.manifest.record_options if catalog.manifest else {}
    return "writer" not in options and cut_of(options) is not None


def _fractions(counts: Mapping[str, int]) -> dict[str, float]:
    """Returns the splits' present shares, with as few digits as keep each above zero."""
    total, largest = sum(counts.values()), max(counts, key=counts.__getitem__)
    digits = max(len(str(total // min(counts.values()))) + 1, 2)
    shares = {name: round(count / total, digits) for name, count in counts.items()}
    shares[largest] = round(shares[largest] + 1 - sum(shares.values()), digits)
    return shares


def _free(name: str) -> str:
    """Returns a name for a new folder, with a number after it if the name is taken."""
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if not os.path.lexists(each))


def _spelled(name: str, *values: object, **named: str | None) -> str:
    """Returns the source text of a call. The `named` arguments are source text already."""
    pairs = [f"{key}={text}" for key, text in named.items() if text is not None]
    return f"fasttfr.{name}({', '.join([*map(repr, values), *pairs])})"


def _lines(call: AuditArguments, counts: Mapping[str, int], chosen: SplitChoice) -> Iterator[str]:
    """Yields the lines of Python that cut the chosen splits again, or all if none is chosen."""
    given: Any = call.source
    is_list = is_list_of_sources(call.source)
    paths = list(map(path_text, given if is_list else [given]))
    source = paths if is_list else paths[0]
    options = "storage_options" if call.has_storage_options else None
    if in_command():
        arguments = {"split": call.split, **call.keys._asdict()}
        named = {name: repr(value) for name, value in arguments.items() if value is not None}
        yield f"import fasttfr; found = {_spelled('audit', source, **named)}"
    if chosen is not None:  # A cut takes every split of its source.
        paths = [_free("chosen")]
        yield _spelled("rewrite", source, paths[0], split=repr(chosen), storage_options=options)
        options = None
    cut = repr(_fractions({name.replace("/", "-"): count for name, count in counts.items()}))
    # Only a list lets rewrite mix the splits of a folder.
    yield _spelled(
        "rewrite",
        paths,
        _free("clean"),
        split=cut,
        group_by="found.groups",
        storage_options=options,
    )


def advice(
    call: AuditArguments,
    catalogs: Iterable[Catalog],
    counts: Mapping[str, int],
    leaks: list[Duplicates],
    unlabelled: list[str],
) -> list[str]:
    """Returns the lines that tell how to mend the leaks.

    `counts` has each split's number of pictures. The `unlabelled` splits are left out of the new
    cut, which would mix them with the others.
    """
    lines, leaking = [], [{member.split for member in group} for group in leaks]
    if apart := [name for name in unlabelled if any(name in each for each in leaking)]:
        lines.append(
            f"No cut can mend the leaks into {listed(apart)}, for lack of labels there; remove the "
            "copies that found.leaks lists in the other splits."
        )
    if any(len(each.difference(unlabelled)) > 1 for each in leaking):
        kept = {name: count for name, count in counts.items() if count and name not in unlabelled}
        if all(map(_is_cut_from_pictures, catalogs)):
            lines += [
                "To mend the leaks, repeat write_images on all the pictures with overwrite=True "
                "and group_by=found.groups, where found is the result of fasttfr.audit.",
                "Without the pictures' files, cut the records again with the copies kept together:",
            ]
        else:
            lines.append("To mend the leaks, cut again with the copies kept together:")
        lines += [
            f"  {line}" for line in _lines(call, kept, list(kept) if unlabelled else call.split)
        ]
    return list(map(safe_text, lines))
