#!/usr/bin/env bash
# Runs the tests on Python 3.10 with the oldest dependencies that pyproject.toml allows, and on
# Python 3.15 with the newest. Tests that need TensorFlow, Dask or S3 skip, as do slow ones.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

find_python() {
    for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/"$1".*/bin/python; do
        "$candidate" -c 'import ensurepip' 2>/dev/null && echo "$candidate" && return
    done
    if ! command -v micromamba >/dev/null; then
        echo "install Python $1, or micromamba to fetch it" >&2
        return 1
    fi
    micromamba create --quiet --yes --prefix "$scratch/python$1" \
        --override-channels --channel conda-forge "python=$1" >&2
    echo "$scratch/python$1/bin/python"
}

check() {
    local version=$1 python env="$scratch/env$1"
    shift
    python=$(find_python "$version")
    "$checkout/scripts/copy_source.sh" "$scratch/source"
    "$python" -m venv "$env"
    "$env/bin/python" -m pip install --quiet "pip>=25.1"
    "$env/bin/python" -m pip install --quiet --group "$checkout/pyproject.toml:light-test" \
        "$scratch/source" "$@"
    "$env/bin/python" -m pip list --format freeze | grep -iE '^(numpy|pillow|protobuf)='
    # From elsewhere, so that the installed package is the one imported.
    (cd "$scratch" && "$env/bin/pytest" --quiet -p no:cacheprovider "$checkout/tests" \
        -m "not slow" --ignore "$checkout/tests/torch" \
        -o filterwarnings=$'error::FutureWarning:fasttfr\nerror::DeprecationWarning:fasttfr')
}

mapfile -t oldest < <("$checkout/scripts/requirements.sh" 3.10 | sed 's/>=/==/')
check 3.10 "${oldest[@]}"
check 3.15
