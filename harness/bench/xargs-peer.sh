#!/bin/sh
# run-peer.sh as a skilled user would write it: side by side, and with no `exec`.
set -eu
limits="--cpus 0.25 -m 128m"
ids=$(printf '%s busybox sleep 600\n' "" "" "" "$limits" "$limits" "$limits" |
    xargs -P6 -L1 docker run -d --network none)
# shellcheck disable=SC2086
sh "${0%/*}/read-limits.sh" $ids
# shellcheck disable=SC2086
docker rm -f $ids
