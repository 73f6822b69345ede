"""Exact quantities, with one grammar for each dialect."""
