#!/bin/sh
# Prints the packages that pyproject.toml requires on every system, one a line.
sed -n '/^dependencies = /,/^]/s/^ *"\([^;]*\)",.*/\1/p' "$(dirname "$0")/../pyproject.toml"
