# Compose accepts this file, and neither service gets its memory limit.
x-limited: &limited
  deploy:
    resources:
      limits:
        memory: 64M

services:
  web:
    <<: *limited
    image: nginx:1.27
    deploy:
      replicas: 2
  worker:
    image: busybox:1.36
    mem_limit: "0.5"
