"""Put limits under load, in owned containers only."""

from auditor.observe.probes.schedule import probed

__all__ = ["probed"]
