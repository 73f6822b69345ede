apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  initContainers:
    - name: proxy
      image: example.com/proxy:1
      restartPolicy: Always
      resources:
        requests: {cpu: 10m}
        limits: {cpu: 200m, memory: 32Mi}
  containers:
    - name: app
      image: example.com/web:1
      resources:
        requests: {cpu: 10m}
        limits: {cpu: 250m, memory: 48Mi}
