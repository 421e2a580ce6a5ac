"""Builds the peers that cannot share an environment with fasttfr's own packages."""

from __future__ import annotations

import os
import platform
import subprocess
import sys

from inputs import BUILD, ROOT

RELEASE_1 = "963b04699c2611d8f108beab369891e6cfeacad8"
RELEASE_2 = "6cd9f5c49cb038040764f5bd99bcb9e50c46bf67"


def _installed(name: str, *requirements: str, **variables: str) -> str | None:
    """The folder, which is kept for later runs. None if they cannot be installed."""
    folder = BUILD / "peers" / name
    if not folder.exists():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*command, str(folder), *requirements], env=os.environ | variables)
    return str(folder) if folder.exists() else None


def release_1() -> str | None:
    """From the repository's history, with the resizer that it used."""
    return _installed("release-1", f"git+{ROOT.as_uri()}@{RELEASE_1}", "cykooz.resizer")


def release_2() -> str | None:
    return _installed("release-2", f"git+{ROOT.as_uri()}@{RELEASE_2}")


def pillow_simd() -> str | None:
    """It builds only on x86, and needs libjpeg's and zlib's headers."""
    if platform.machine() != "x86_64":
        return None
    return _installed("pillow-simd", "pillow-simd", CC="cc -mavx2")
