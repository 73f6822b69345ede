# One limit of each kind that a probe can test. The memory is not a whole number of pages.
name: hosts
services:
  api:
    image: nginx:1.27
    cpus: 0.25
    mem_limit: 50000000
    pids_limit: 32
    cpu_shares: 256
