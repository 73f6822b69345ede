#!/bin/sh
# What a user would write instead of `auditor scan`: one `docker inspect`, and one `cat` for each container.
# Usage: scan-peer.sh [CGROUP_PARENT], for an engine with the cgroupfs driver.
set -eu
parent=${1:-docker}
root=/sys/fs/cgroup
format='{{.Id}} {{.HostConfig.NanoCpus}} {{.HostConfig.Memory}} {{.HostConfig.PidsLimit}}'

# shellcheck disable=SC2046
docker inspect --format "$format" $(docker ps --quiet) | while read -r id configured; do
    echo "$id $configured"
    own=$parent/$id
    if [ -e $root/cgroup.controllers ]; then
        cat "$root/$own/cpu.max" "$root/$own/memory.max" "$root/$own/pids.max"
    else
        cat "$root/cpu/$own/cpu.cfs_quota_us" "$root/memory/$own/memory.limit_in_bytes" "$root/pids/$own/pids.max"
    fi
done
