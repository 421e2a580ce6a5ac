#!/usr/bin/env bash
# Sets up a Python of another system in FOLDER, with fasttfr cross-built and installed as a wheel.
# FOLDER/python then runs it: under qemu for `arm`, and under Wine for `windows`.
#
# Usage: foreign_python.sh arm|windows FOLDER HOST_PYTHON
set -euo pipefail
system=$1
folder=$(realpath --canonicalize-missing "$2")
host=$(realpath --no-symlinks "$3")
checkout=$(cd "$(dirname "$0")/.." && pwd)
version=$("$host" -c 'import sysconfig; print(sysconfig.get_python_version())')
prefix=$folder/prefix

case $system in
arm)
    conda_platform=linux-aarch64 platform=linux_aarch64
    wheel_platforms=(--platform=manylinux_2_{17,27,28}_aarch64 --platform=$platform)
    site=$prefix/lib/python$version/site-packages headers=$prefix/include/python$version
    compiler=aarch64-linux-gnu-gcc libraries=
    suffix=.cpython-${version/./}-aarch64-linux-gnu.so
    # -0 makes this wrapper sys.executable, so that child processes are emulated too.
    runner="exec qemu-aarch64 -L /usr/aarch64-linux-gnu -0 '$prefix/bin/emulated' \
'$prefix/bin/python$version' \"\$@\""
    ;;
windows)
    conda_platform=win-64 platform=win_amd64
    wheel_platforms=(--platform=$platform)
    site=$prefix/Lib/site-packages headers=$prefix/include
    compiler=x86_64-w64-mingw32-gcc libraries="-static-libgcc -L$prefix -lpython${version/./}"
    suffix=.cp${version/./}-win_amd64.pyd
    # NumPy needs Microsoft's ucrtbase, which comes with this Python. Wine must fetch nothing.
    wine="WINEPREFIX='$folder/wine' WINEDEBUG=-all LC_ALL=C.UTF-8 \
WINEDLLOVERRIDES='mscoree,mshtml=;ucrtbase=n,b;winedbg.exe=d'"
    runner="$wine exec wine '$prefix/python.exe' \"\$@\""
    ;;
*)
    echo "unknown system $system" >&2
    exit 2
    ;;
esac

install() {
    "$host" -m pip install --quiet --upgrade --only-binary=:all: --root-user-action=ignore \
        --no-warn-conflicts --target "$site" "${wheel_platforms[@]}" "$@"
}

if [ ! -x "$folder/python" ]; then
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$prefix" --platform $conda_platform \
        --channel conda-forge "python=$version" >/dev/null
    # pip reads markers for the system that it runs on, and so leaves out colorama.
    mapfile -t required < <("$checkout/scripts/requirements.sh" "$version")
    install --group "$checkout/pyproject.toml:light-test" "${required[@]}" colorama
    if [ "$system" = windows ]; then
        rm -rf "${prefix:?}/lib" # which Wine would confuse with Lib
        sh -c "$wine wine winecfg -v win10" >"$folder/wine.log" 2>&1
    fi
    printf '#!/bin/sh\n%s\n' "$runner" >"$prefix/bin/emulated"
    chmod +x "$prefix/bin/emulated"
    ln -s "$prefix/bin/emulated" "$folder/python"
fi

rm -f "$folder"/*.whl
"$checkout/scripts/copy_source.sh" "$folder/source"
_PYTHON_HOST_PLATFORM=$platform SETUPTOOLS_EXT_SUFFIX=$suffix CC=$compiler \
    CFLAGS="-DNDEBUG -fwrapv -I$headers -I$site/numpy/_core/include" \
    LDSHARED="$compiler -shared" LDFLAGS=$libraries \
    "$host" -m pip wheel --quiet --no-deps --no-build-isolation -w "$folder" "$folder/source"
install --no-deps "$folder"/fasttfr-*-$platform.whl
