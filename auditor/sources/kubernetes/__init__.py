"""Kubernetes manifests and `kubectl get` output, as kubectl and the API server read them."""
