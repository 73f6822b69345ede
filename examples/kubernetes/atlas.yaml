# Each pod requests 450m and 160Mi: the migration and the sidecar before it need more than the running pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: atlas
spec:
  replicas: 5
  selector:
    matchLabels: {app: atlas}
  template:
    metadata:
      labels: {app: atlas}
    spec:
      initContainers:
        - name: proxy
          image: example.com/proxy:1
          restartPolicy: Always
          resources:
            limits: {cpu: 50m, memory: 32Mi}
        - name: migrate
          image: example.com/atlas:1
          resources:
            limits: {cpu: 400m, memory: 128Mi}
      containers:
        - name: app
          image: example.com/atlas:1
          resources:
            requests: {cpu: 250m, memory: 64Mi}
            limits: {cpu: 500m, memory: 128Mi}
