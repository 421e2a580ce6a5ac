"""The earlier names of calls of find_files."""

from .._file_names import PICTURE_ENDINGS
from .._storage.files import Files
from .._storage.find import find_files
from .._storage.location import Location
from .options import SourceOptions

EXTENSIONS = PICTURE_ENDINGS


def with_endings(folder: Location, endings: tuple[bytes, ...], workers: int) -> Files:
    return find_files(folder, endings, workers=workers).files


def listed(paths: list[str], options: SourceOptions) -> Files:
    return options.find(paths).files
