"""fasttfr's audit, and imagehash, which only hashes."""

from __future__ import annotations

import glob
from collections.abc import Callable


def audit(source: str) -> Callable[[], int]:
    import fasttfr

    return lambda: len(fasttfr.audit(source, progress=False).groups)


def phash(pattern: str, share: slice, draft: bool = False) -> Callable[[], int]:
    """With `draft`, Pillow decodes only the brightness, at the smallest size that will do."""
    import imagehash
    from PIL import Image

    files = sorted(glob.glob(pattern))[share]

    def hash_of(file: str) -> object:
        with Image.open(file) as image:
            if draft:
                image.draft("L", (32, 32))
            return imagehash.phash(image)

    return lambda: len([hash_of(file) for file in files])
