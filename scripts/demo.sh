#!/bin/sh
# Sets up, and runs the whole job on the built-in corpus, into $1 (runs/demo unless given).
set -eu
cd "$(dirname "$0")/.."
sh scripts/setup.sh
PATH="${VENV:-$PWD/.venv}/bin:$PATH"
if [ -n "${JAVA_HOME:-}" ] || java -version 2>/dev/null; then
    korean=komoran
else
    korean=kiwi
fi
exec "${VENV:-$PWD/.venv}/bin/jaxnmt" run --out "${1:-runs/demo}" segmentation.tokenizers.ko=$korean
