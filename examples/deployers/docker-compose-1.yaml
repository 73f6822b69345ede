# Compose 1.29, as Debian and Ubuntu package it. The manifest has the run's label, and the project has
# the deployment's name, so nothing need be printed.
name: docker-compose 1.29
manifest: compose
deploy: [/usr/bin/docker-compose, --project-name, "{name}", --file, "{manifest}", up, --detach]
# Not with the manifest: if `up` refused it, so would `down`.
teardown: [/usr/bin/docker-compose, --project-name, "{name}", --file, no-services.yaml, down, --remove-orphans]
