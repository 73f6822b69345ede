"""What the stats API tells of a container's cgroup."""

from msgspec import Struct

from auditor.kernel.cgroup import number
from auditor.kernel.layout import kept_stats
from auditor.model.observation import StatsReading
from auditor.runtimes.docker.api import Api

# A container with no running process gets an empty answer, read in the year 1.
_NEVER = "0001-"


class _Limited(Struct, frozen=True):
    limit: int | None = None
    current: int = 0
    usage: int | None = None
    max_usage: int | None = None
    stats: dict[str, int] | None = None


class _Throttling(Struct, frozen=True):
    periods: int = 0
    throttled_periods: int = 0


class _CpuTime(Struct, frozen=True):
    total_usage: int = 0


class _Cpu(Struct, frozen=True):
    cpu_usage: _CpuTime = _CpuTime()
    throttling_data: _Throttling = _Throttling()


class Stats(Struct, frozen=True):
    read: str = _NEVER
    memory_stats: _Limited = _Limited()
    pids_stats: _Limited = _Limited()
    cpu_stats: _Cpu = _Cpu()

    def reading(self, *, counts_pids: bool) -> StatsReading | None:
        if self.read.startswith(_NEVER):
            return None
        return StatsReading(
            memory_limit=self.memory_stats.limit or None,
            hierarchical_memory_limit=(self.memory_stats.stats or {}).get("hierarchical_memory_limit"),
            pids_limit=number(str(self.pids_stats.limit)) or None,
            periods=self.cpu_stats.throttling_data.periods,
            throttled_periods=self.cpu_stats.throttling_data.throttled_periods,
            counters=self._counters(),
            processes=self.pids_stats.current if counts_pids else None,
        )

    def _counters(self) -> dict[str, str]:
        memory, throttling = self.memory_stats, self.cpu_stats.throttling_data
        files = {
            "memory.current": memory.usage,
            "memory.peak": memory.max_usage,
            "memory.stat": kept_stats("".join(f"{key} {n}\n" for key, n in (memory.stats or {}).items())),
            "pids.current": self.pids_stats.current,
            "cpuacct.usage": self.cpu_stats.cpu_usage.total_usage,
            "cpu.stat": f"nr_periods {throttling.periods}\nnr_throttled {throttling.throttled_periods}\n",
        }
        return {name: str(text) for name, text in files.items() if text}


def stats_of(api: Api, container_id: str) -> Stats:
    return api.get(f"/containers/{container_id}/stats", Stats, {"stream": "false", "one-shot": "true"})
