#!/bin/sh
# Sets up, and runs the whole job on the built-in corpus, into $1 (runs/demo unless given).
. "$(dirname "$0")/setup.sh"
korean=$(has_java && echo komoran || echo kiwi)
exec "$VENV/bin/jaxnmt" run --out "${1:-runs/demo}" "segmentation.tokenizers.ko=$korean"
