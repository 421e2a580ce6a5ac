#!/usr/bin/env bash
# Installs the Debian packages that are given, unless all of them are there.
set -euo pipefail
dpkg --status "$@" >/dev/null 2>&1 && exit
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root apt-get update --quiet
$as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet --yes --no-install-recommends "$@"
