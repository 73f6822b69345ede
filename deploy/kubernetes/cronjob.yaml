# Scans the cluster every hour. The Job fails unless the scan passes, and its log is the report.
apiVersion: batch/v1
kind: CronJob
metadata: {name: auditor, namespace: auditor}
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        spec:
          serviceAccountName: auditor
          restartPolicy: Never
          nodeSelector: {kubernetes.io/os: linux}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: auditor
              # Build it from the Containerfile, push it, and name it here.
              image: localhost/auditor:latest
              # Add --insecure-kubelets only if your kubelets sign their own certificates.
              args: [scan, --kube]
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {cpu: 900m, memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
