# A home-made deploy script. It finds all that it needs in the AUDITOR_* variables.
name: a docker run script
deploy: [./docker-run.sh, up]
teardown: [./docker-run.sh, down]
# It keeps no state of its own, and names each container after AUDITOR_NAME.
parallel: true
