#!/bin/sh
# What a user would write instead of `auditor run examples/atlas.yaml`: three containers without limits and
# three with, one inspect, a cgroup read in each, and one removal.
set -eu
ids=
for limits in "" "" "" "--cpus 0.25 -m 128m" "--cpus 0.25 -m 128m" "--cpus 0.25 -m 128m"; do
    # shellcheck disable=SC2086
    ids="$ids $(docker run -d --network none $limits busybox sleep 600)"
done
# shellcheck disable=SC2086
docker inspect --format '{{.HostConfig.NanoCpus}} {{.HostConfig.Memory}}' $ids
for id in $ids; do
    # shellcheck disable=SC2086
    docker exec "$id" cat $CGROUP_FILES
done
# shellcheck disable=SC2086
docker rm -f $ids
