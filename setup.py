"""Builds the extension. Everything else is in pyproject.toml."""

import sysconfig
from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FOR_WINDOWS = sysconfig.get_platform().startswith("win")

MSVC_FLAGS = ["/O2", "/std:c11", "/fp:precise"]
# Hidden symbols make calls between the C files direct. A fused multiply-add rounds once instead
# of twice, and the same input must give the same bytes on CPUs with and without it.
GNU_FLAGS = ["-O3", "-g1", "-fvisibility=hidden", "-ffp-contract=off"]
# On Windows, GCC spills AVX registers to a stack that it has not aligned (its bug 54412).
MINGW_FLAGS = ["-Wa,-muse-unaligned-vector-move", "-DMS_WIN64"]


class BuildCore(build_ext):
    def build_extension(self, extension):
        gnu_flags = GNU_FLAGS + MINGW_FLAGS * FOR_WINDOWS
        is_msvc = self.compiler.compiler_type == "msvc"
        extension.extra_compile_args = MSVC_FLAGS if is_msvc else gnu_flags
        super().build_extension(extension)


core = Extension(
    "fasttfr._native.core",
    ["fasttfr/_native/core.pyx", *sorted(glob("csrc/*/*.c"))],
    depends=sorted(glob("csrc/*/*.h")),
    include_dirs=["csrc", numpy.get_include()],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    libraries=["ntdll" if FOR_WINDOWS else "m"],
)

# Forced, because Cython does not notice a change in csrc.pxd alone.
setup(
    ext_modules=cythonize([core], build_dir="build/cython", force=True),
    cmdclass={"build_ext": BuildCore},
)
