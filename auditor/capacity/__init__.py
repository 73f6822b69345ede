"""Placement, host ports and quota. Pure."""
