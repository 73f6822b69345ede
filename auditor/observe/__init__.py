"""Read what the engine and the kernel hold. `observe_owned`, which also creates and execs, is in `owned`."""

from auditor.observe.containers import observe

__all__ = ["observe"]
