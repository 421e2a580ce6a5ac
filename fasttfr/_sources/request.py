"""The earlier names of the types in options.py."""

from .options import SourceImages, SourceOptions

Found = SourceImages
Request = SourceOptions
