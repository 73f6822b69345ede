# Two replicas ask for the same host port, so each needs a node of its own.
name: port-clash
image: nginx:1.27
replicas: 2
ports:
  - container: 80
    public: 8088
resources:
  cpu: 250m
  memory: 128Mi
placement:
  labels:
    role: worker
