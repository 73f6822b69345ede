"""orch's deploy file and service JSON. Each is decoded to one form, which one set of rules checks."""
