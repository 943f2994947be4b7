#!/bin/sh
# From your own machine: sh scripts/cluster/tpu-pod.sh NAME ZONE gs://bucket/my.yaml gs://bucket/run
# It copies this clone's last commit to every worker of a TPU pod, and runs the experiment on all
# of them. The config must name its data by addresses.
set -eu
[ $# = 4 ] || { echo "Give the pod's name and zone, and addresses for the config and --out." >&2; exit 2; }
quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
archive=$(mktemp)
trap 'rm "$archive"' EXIT
git -C "$(dirname "$0")/../.." archive --prefix=jaxnmt/ HEAD >"$archive"
gcloud compute tpus tpu-vm scp "$archive" "$1:jaxnmt.tar" --zone="$2" --worker=all
gcloud compute tpus tpu-vm ssh "$1" --zone="$2" --worker=all --command="tar -xf jaxnmt.tar &&
    sh jaxnmt/scripts/cluster/tpu-vm.sh $(quoted "$3") --out $(quoted "$4") --distributed"
