"""Kubernetes: its API, its kubelets and a private cluster."""
