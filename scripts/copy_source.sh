#!/bin/sh
# Copies what a build needs into a new folder, so that several builds can run at once.
set -eu
rm -rf "$1"
mkdir "$1"
target=$(realpath "$1")
cd "$(dirname "$0")/.."
cp -r setup.py pyproject.toml README.md LICENSE csrc fasttfr "$target"
