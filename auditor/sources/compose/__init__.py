"""Compose projects. The user's own Compose supplies every value; the YAML supplies lines and findings."""
