"""Kubernetes' objects, and the API server's defaults and validation for them."""
