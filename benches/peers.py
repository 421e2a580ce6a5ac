"""Builds the peers that cannot share an environment with fasttfr's own packages."""

from __future__ import annotations

import os
import platform
import subprocess
import sys

from inputs import BUILD


def _installed(name: str, *requirements: str, **variables: str) -> str | None:
    """The folder, which is kept for later runs. None if they cannot be installed."""
    folder = BUILD / "peers" / name
    if not folder.exists():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*command, str(folder), *requirements], env=os.environ | variables)
    return str(folder) if folder.exists() else None


def pillow_simd() -> str | None:
    """It builds only on x86, and needs libjpeg's and zlib's headers."""
    if platform.machine() != "x86_64":
        return None
    return _installed("pillow-simd", "pillow-simd", CC="cc -mavx2")
