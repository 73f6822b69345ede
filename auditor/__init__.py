"""Prove that the limits declared for a service are the limits that the kernel enforces."""

__version__ = "0.1.0"
