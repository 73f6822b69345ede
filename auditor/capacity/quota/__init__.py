"""Would a quota admit it? A model of the admission checks of the Kubernetes API server, and of orch."""
