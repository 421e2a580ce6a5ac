"""Builds the extension. Everything else is in pyproject.toml."""

from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

core = Extension(
    "fasttfr._native.core",
    ["fasttfr/_native/core.pyx", *sorted(glob("csrc/*/*.c"))],
    depends=sorted(glob("csrc/*/*.h")),
    include_dirs=["csrc", numpy.get_include()],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    libraries=["m"],
    # Hidden symbols make calls between the C files direct.
    extra_compile_args=["-O3", "-g1", "-fvisibility=hidden"],
)

# Forced, because Cython does not notice a change in csrc.pxd alone.
setup(ext_modules=cythonize([core], build_dir="build/cython", force=True))
