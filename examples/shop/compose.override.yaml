# `docker compose` lays this file over compose.yaml by itself. `docker stack deploy` does not.
services:
  web:
    deploy:
      resources:
        limits:
          pids: 64
