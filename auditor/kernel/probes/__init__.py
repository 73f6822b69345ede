"""Put limits under load, in owned containers only."""

from auditor.kernel.probes.schedule import probed

__all__ = ["probed"]
