# Often set to end CPU throttling. Every pod on the node then reports a CPU limit that nothing enforces.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuCFSQuota: false
