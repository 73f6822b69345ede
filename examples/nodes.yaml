# CPU and memory are in orch's units. docs/capacity.md lists every field.
nodes:
  - name: w1
    cpu: 2
    memory: 4Gi
    labels:
      role: worker
