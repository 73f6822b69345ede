# To Docker, 128m is 128 MiB. To Kubernetes it is 0.128 bytes.
apiVersion: v1
kind: Pod
metadata:
  name: millibytes
spec:
  containers:
    - name: app
      image: example.com/app:1
      resources:
        limits: {cpu: 250m, memory: 128m}
