"""Benchmarks: whole processes of the installed wheel, beside their peers."""
