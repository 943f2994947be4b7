#!/bin/sh
# On a TPU VM, in a clone: sh scripts/cluster/tpu-vm.sh my.yaml --out gs://bucket/run
# It installs jaxnmt with TPU support, and gives its arguments to `jaxnmt run`. After a
# preemption, the same command on a new machine goes on.
set -eu
project=$(dirname "$0")/../..
sh "$project/scripts/setup.sh"
"$project/.venv/bin/pip" install --quiet --constraint "$project/constraints.txt" --editable "$project[tpu]"
exec "$project/.venv/bin/jaxnmt" run "$@"
