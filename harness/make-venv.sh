#!/bin/sh
# Make .venv. Debian and Ubuntu ship Python without its venv module, or without Python at all.
set -eu
if ! "$PYTHON" -c 'import ensurepip' 2>/dev/null; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Install Python 3.11 or later with its venv module (Debian and Ubuntu: python3-venv)." >&2
        exit 1
    fi
    echo "Installing with apt-get: python3-venv"
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends python3-venv >/dev/null
fi
"$PYTHON" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later: make PYTHON=...")'
"$PYTHON" -m venv .venv
