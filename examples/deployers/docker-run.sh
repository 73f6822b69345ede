#!/bin/sh
# Put your own deploy step in place of `docker run`.
set -eu

case $1 in
up)
    cpus=$((AUDITOR_NANO_CPUS / 1000000000)).$(printf %09d $((AUDITOR_NANO_CPUS % 1000000000)))
    for number in $(seq "$AUDITOR_REPLICAS"); do
        docker run --detach --name "$AUDITOR_NAME-$number" --label "$AUDITOR_LABEL" --network none \
            --cpus "$cpus" --memory "$AUDITOR_MEMORY_BYTES" --pids-limit "$AUDITOR_PIDS" \
            "$AUDITOR_IMAGE" sh -c "$AUDITOR_SCRIPT"
    done
    ;;
down)
    # A teardown must succeed when there is nothing to remove.
    docker ps --all --quiet --filter "label=$AUDITOR_LABEL" --filter "name=$AUDITOR_NAME-" |
        xargs -r docker rm --force --volumes
    ;;
esac
