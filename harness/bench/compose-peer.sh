#!/bin/sh
# The compose path by hand. Usage: compose-peer.sh FILE
set -eu
docker-compose --progress quiet -p peer -f "$1" up -d
# shellcheck disable=SC2046
sh "${0%/*}/read-limits.sh" $(docker ps -q -f label=com.docker.compose.project=peer)
docker-compose --progress quiet -p peer -f "$1" down --timeout 0
