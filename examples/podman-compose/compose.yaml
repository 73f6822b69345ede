# podman-compose 1.6 starts this with no word, and passes on neither cpu_quota nor memswap_limit.
services:
  worker:
    image: docker.io/library/busybox:latest
    command: [/bin/sleep, "600"]
    network_mode: none
    stop_signal: SIGKILL
    cpu_quota: 25000
    mem_limit: 64m
    memswap_limit: 64m
