# A home-made deploy script. It finds all that it needs in the AUDITOR_* variables.
name: a docker run script
deploy: [./docker-run.sh, up]
teardown: [./docker-run.sh, down]
