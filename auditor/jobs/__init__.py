"""The jobs, each a short sequence of the other packages."""
