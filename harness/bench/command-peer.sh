#!/bin/sh
# The command path by hand. Usage: command-peer.sh DEPLOY_SCRIPT WORKLOADS AT_ONCE
set -eu
export AUDITOR_LABEL=peer=1 AUDITOR_IMAGE=busybox AUDITOR_SCRIPT='sleep 600' AUDITOR_REPLICAS=1
export AUDITOR_NANO_CPUS=500000000 AUDITOR_MEMORY_BYTES=67108864 AUDITOR_PIDS=0
ids=$(seq "$2" | xargs -P"$3" -I{} env AUDITOR_NAME=peer-{} "$1" up)
# shellcheck disable=SC2086
sh "${0%/*}/read-limits.sh" $ids
seq "$2" | xargs -P"$3" -I{} env AUDITOR_NAME=peer-{} "$1" down
