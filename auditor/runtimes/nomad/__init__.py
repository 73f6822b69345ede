"""Nomad, with the docker driver."""
