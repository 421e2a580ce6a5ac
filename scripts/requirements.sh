#!/bin/sh
# Prints the packages that pyproject.toml requires on every system, one a line. pip would read the
# markers for the Python that runs it, and not for the one that it installs for.
#
# Usage: requirements.sh PYTHON_VERSION
set -eu
sed -n '/^dependencies = /,/^]/s/^ *"\([^"]*\)",.*/\1/p' "$(dirname "$0")/../pyproject.toml" |
    awk -F "; python_version < '3[.]" -v minor="${1#3.}" \
        '$1 !~ /;/ && (NF == 1 || minor + 0 < $2 + 0) { print $1 }'
