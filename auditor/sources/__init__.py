"""Files to workloads, with one reader for each dialect."""
