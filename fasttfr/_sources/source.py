"""The earlier names of what _storage/files.py has."""

from .._storage.files import (
    DOWNLOADS_AT_ONCE,
    Files,
    Indexes,
    NativeFiles,
    PythonFiles,
    Stamps,
    spread,
)

__all__ = ["DOWNLOADS_AT_ONCE", "Indexes", "Stamps", "spread"]
__all__ += ["ImageReader", "ImageSource", "NativeImages"]
ImageSource = Files
NativeImages = NativeFiles
ImageReader = PythonFiles
