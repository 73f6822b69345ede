# Too big for what tenant-a.json has left:
#   auditor quota big2.yaml --state tenant-a.json
apiVersion: v1
kind: Pod
metadata:
  name: big2
spec:
  containers:
    - name: app
      image: example.com/app:1
      resources:
        requests: {cpu: 1, memory: 1Gi}
        limits: {cpu: 1, memory: 1Gi}
