"""Development tools that are not installed: test hosts, fault injection and benchmarks."""
