#!/usr/bin/env bash
# Checks that every required package has a wheel for each system and each Python version given, so
# that an install needs no compiler but that for C.
#
# Usage: check_wheels.sh PYTHON VERSION...
set -euo pipefail
python=$1
shift

check() {
    "$python" -m pip install --quiet --dry-run --ignore-installed --only-binary=:all: \
        --python-version "$version" "$@" "${required[@]}"
    echo "wheels for Python $version on ${1#*=}"
}

for version in "$@"; do
    mapfile -t required < <("$(dirname "$0")/requirements.sh" "$version")
    check --platform=manylinux{_2_28,_2_27,_2_17,2014}_x86_64
    check --platform=manylinux{_2_28,_2_27,_2_17,2014}_aarch64
    check --platform=macosx_14_0_arm64
    check --platform=macosx_14_0_x86_64
    check --platform=win_amd64
done
