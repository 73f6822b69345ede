# A quota and its defaults as they stand in git, with no status. Four of the five replicas get in:
#   auditor quota ../kubernetes/atlas.yaml --state namespace.yaml
apiVersion: v1
kind: ResourceQuota
metadata:
  name: compute
spec:
  hard:
    pods: 10
    requests.cpu: 2
    limits.memory: 4Gi
---
apiVersion: v1
kind: LimitRange
metadata:
  name: defaults
spec:
  limits:
    - type: Container
      default: {cpu: 500m, memory: 256Mi}
