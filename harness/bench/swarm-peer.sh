#!/bin/sh
# The swarm path by hand. It polls, since `--detach=false` waits five seconds for each service.
# Usage: swarm-peer.sh FILE CONTAINERS
set -eu
ours=label=com.docker.stack.namespace=peer
docker stack deploy --detach=true --resolve-image=never -c "$1" peer
until ids=$(docker ps -q -f $ours) && [ "$(echo "$ids" | wc -w)" -eq "$2" ]; do sleep 0.05; done
# shellcheck disable=SC2086
sh "${0%/*}/read-limits.sh" $ids
docker stack rm peer
while [ -n "$(docker ps -aq -f $ours)" ]; do sleep 0.05; done
