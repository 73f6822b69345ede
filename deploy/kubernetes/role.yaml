# All that `auditor scan --kube` needs inside a cluster. It has no `nodes/proxy`, which would allow exec.
apiVersion: v1
kind: Namespace
metadata:
  name: auditor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: auditor, namespace: auditor}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: auditor}
rules:
  - apiGroups: [""]
    resources: [nodes/metrics, nodes/configz]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods, nodes, replicationcontrollers, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: auditor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: auditor}
subjects:
  - {kind: ServiceAccount, name: auditor, namespace: auditor}
