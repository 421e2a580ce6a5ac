"""Finds and reads the files that go with images one by one, such as their labels or masks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._errors import DatasetError
from .._labels.matching import NONE, Matcher
from .._skips import Skip
from .._sources.options import SourceOptions
from .._storage.files import DOWNLOADS_AT_ONCE, Files
from .._storage.find import SourceKind, form_of
from .._storage.location import Location
from .._text import decoded_text
from .._threads import map_ahead
from .attachments import LARGEST_FILE


def text_in(file: Location) -> str:
    """Reads a whole text file, in UTF-8, -16 or -32."""
    with file.open() as opened:
        return decoded_text(str(file), opened.read())


def is_collection(location: Location) -> bool:
    return form_of(location) in (SourceKind.FOLDER, SourceKind.PATTERN)


def files_in(location: Location, endings: tuple[bytes, ...], options: SourceOptions) -> Files:
    """Lists a folder at any depth, or a glob. A file that links reach twice is listed twice."""
    return options.find(location, endings, once=False).files.ending_with(endings)


def ids_by_stem(files: Files, stated_names: Sequence[str], matcher: Matcher) -> list[str]:
    """A file describes the image of its own stem or, if there is none, the one that it names."""
    ids = files.stems()
    (found, is_cut), folders = matcher.images_of(ids), [id_.rpartition("/")[0] for id_ in ids]
    is_cut &= any(image != NONE for image in found)
    # Only beside files that fit by their stems, or test/1.xml would describe train/1.jpg.
    own = {folder for folder, image in zip(folders, found, strict=True) if image != NONE}
    lost = [n for n, image in enumerate(found) if image == NONE and (not own or folders[n] in own)]
    named = matcher.exact_images_of([stated_names[n] for n in lost])
    for number, image in zip(lost, named, strict=True):
        if image != NONE:  # If the other ids fit only without their folders, so must this one.
            ids[number] = (f"{folders[number]}/" if is_cut else "") + stated_names[number]
    return ids


def each_file(files: Files) -> Iterator[tuple[str, bytes]]:
    """Yields each file's place and bytes."""

    def read(index: int) -> tuple[str, bytes]:
        data = files.contents(index, LARGEST_FILE)
        if isinstance(data, Skip):
            raise DatasetError(f"{files.place(index)}: {data.message()}")
        return files.place(index), data

    if not files.is_remote:
        return map(read, range(len(files)))
    return map_ahead(read, range(len(files)), DOWNLOADS_AT_ONCE, 4 * DOWNLOADS_AT_ONCE)
