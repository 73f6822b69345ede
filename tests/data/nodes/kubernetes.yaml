apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: control}
    spec:
      taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
    status: &ready
      capacity: {cpu: "2", memory: 4Gi, pods: "110"}
      allocatable: {cpu: 1930m, memory: 3145728Ki, pods: "110"}
      conditions:
        - {type: MemoryPressure, status: "False"}
        - {type: Ready, status: "True"}
  - apiVersion: v1
    kind: Node
    metadata: {name: cordoned}
    spec: {unschedulable: true}
    status: *ready
  - apiVersion: v1
    kind: Node
    metadata: {name: down}
    status:
      allocatable: {cpu: "2", memory: 4Gi}
      conditions: [{type: Ready, status: "False"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: worker, labels: {disk: ssd}}
    status: *ready
  - apiVersion: v1
    kind: Pod
    metadata:
      name: shop-5d9c7b6f4-x2k8q
      ownerReferences: [{kind: ReplicaSet, name: shop-5d9c7b6f4}]
    spec: &pod
      nodeName: worker
      initContainers:
        - {name: migrate, resources: {requests: {cpu: "1"}}}
      containers:
        - name: shop
          resources: {requests: {cpu: 250m}, limits: {memory: 1Gi}}
          ports: [{containerPort: 80, hostPort: 8088}]
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {name: finished}
    spec: *pod
    status: {phase: Succeeded}
