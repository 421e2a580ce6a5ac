#!/usr/bin/env bash
# Installs the sdist, a wheel built from it, and the git repository, each into a clean
# environment outside the checkout, and runs the main job there.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
if tar -tzf dist/*.tar.gz | grep -E 'core\.c$|\.so$'; then
    echo "the sdist holds build products" >&2
    exit 1
fi

for package in dist/*.tar.gz dist/*.whl "git+file://$checkout"; do
    echo "== $package"
    "$python" -m venv --clear env
    env/bin/python -m pip install --quiet --no-cache-dir "$package"
    env/bin/python "$checkout/examples/sample_pictures.py" photos
    rm -rf out small
    env/bin/fasttfr images 'photos/*/*.jpg' out --workers 16
    env/bin/fasttfr images photos small --resize 64 --compression gzip
    env/bin/fasttfr verify small --images
    test "$(env/bin/fasttfr count out)" = "$(find photos -name '*.jpg' | wc -l)"
    ls env/lib/*/site-packages/fasttfr/{py.typed,_native/core.pyi} >/dev/null
done
