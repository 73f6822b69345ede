"""Nomad's job files, as JSON or HCL."""
