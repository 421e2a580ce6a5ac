"""The earlier names of Files and walk."""

from .files import Files
from .location import Location
from .walk import walk

FileList = Files


def search(root: Location, parts: list[str]) -> Files:
    return walk(root, parts).files
