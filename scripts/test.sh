#!/bin/sh
# Sets up, and runs the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
sh scripts/setup.sh
PATH="${VENV:-$PWD/.venv}/bin:$PATH"
exec python -m pytest "$@"
