#!/bin/sh
# What the engine and the kernel hold for the containers whose IDs are given: one inspect, and one cat.
set -eu
format='{{.State.Pid}} {{.HostConfig.NanoCpus}} {{.HostConfig.Memory}}'
inspected=$(docker inspect --type container --format "$format" "$@")
echo "$inspected"
echo "$inspected" | while read -r pid _; do
    for file in $CGROUP_FILES; do echo "/proc/$pid/root$file"; done
done | xargs cat
