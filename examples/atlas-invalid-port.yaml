name: atlas-api
image: nginx:1.27
replicas: 3
ports:
  - container: 70000
    public: 0
resources:
  cpu: 250m
  memory: 128Mi
placement:
  labels:
    role: worker
