"""Files to workloads, with one reader for each dialect."""

from auditor.sources.loading import load
from auditor.sources.options import ReadOptions

__all__ = ["ReadOptions", "load"]
