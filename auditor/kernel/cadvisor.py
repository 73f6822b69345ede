"""Reduce a kubelet's /metrics/cadvisor page to a table of cgroups, without the pods' sandboxes.

A limit is a number, "max" where the page shows that there is none, or None where it does not tell.
"""

import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Literal

from msgspec import Struct

from auditor.model.observation import KernelReading

Limit = int | Literal["max"] | None
# None for a value that is no count or amount.
_Samples = Mapping[bytes, int | None]

_OF_CGROUP = (
    rb"spec_cpu_(?:period|quota|shares)|spec_memory_(?:swap_|reservation_)?limit_bytes"
    rb"|cpu_(?:cfs_(?:throttled_)?periods|usage_seconds)_total|memory_(?:working_set|max_usage)_bytes"
    rb"|memory_(?:rss|cache|failures_total|total_(?:in)?active_file_bytes)"
    rb"|oom_events_total|threads(?:_max)?|start_time_seconds"
)
_OF_NODE = rb"container_scrape_error|machine_(?:memory|swap)_bytes"
_UNREAD_METRIC = re.compile(rb"# TYPE (?!(?:container_(?:%b)|%b) )(\w+) " % (_OF_CGROUP, _OF_NODE))
# A general parser takes a second for a full node's page. Of the failures, only major faults are read.
_SAMPLE = re.compile(
    rb"\n(?:container_(%b)" % _OF_CGROUP
    + rb'(?:(?<!failures_total)|(?=(?>.*\})(?<="hierarchy"\}) [1-9])(?=.*"pgmajfault"))'
    + rb"|(%b))(?:\{(.*)\})? (\S+)(?=.*\n)" % _OF_NODE
)
_LABEL = re.compile(r'(?:^|,)(\w+)="([^"\\]*(?:\\.[^"\\]*)*)"')
_MEMORY_STAT = {
    "rss": b"memory_rss",
    "cache": b"memory_cache",
    "active_file": b"memory_total_active_file_bytes",
    "inactive_file": b"memory_total_inactive_file_bytes",
    "pgmajfault": b"memory_failures_total",
}
_ESCAPE = re.compile(r"\\(.)")
# containerd puts the ID in `name`. Under CRI-O and Docker, only the path has it.
_ID_IN_PATH = re.compile(r"[-/:]([0-9a-f]{64})(?:\.scope)?$")
_LONGEST_ID_END = 1 + 64 + len(".scope")
# What CRI-O and Docker call a sandbox. A real container's name has no capitals.
_SANDBOX = "POD"
_SCRAPE_ERROR = b"container_scrape_error"
_FIRST_SAMPLES_SECONDS = 60


class Cgroup(Struct, frozen=True, gc=False):
    """The limits are read at each request. `threads_max` and the counters may be 15 s old."""

    path: str
    # `group` is above the pods, or is no part of Kubernetes.
    kind: Literal["container", "pod", "group"]
    namespace: str
    pod: str
    container: str
    container_id: str
    cpu_quota: Limit
    cpu_period: int | None
    # On cgroup v2 it is converted back from the weight, and so is not exact.
    cpu_shares: int | None
    memory: Limit
    # Memory plus swap on cgroup v1, and swap alone on v2. The page shows no swap and endless swap alike.
    swap: int | None
    memory_reservation: int | None
    threads_max: Limit
    periods: int | None
    throttled_periods: int | None
    cpu_seconds: float | None
    # Of this container only: it is 0 again after a restart.
    oom_events: int | None
    working_set: int | None
    max_usage: int | None
    # By the names in `memory.stat`. Older kubelets do not tell active files from inactive ones.
    memory_stat: dict[str, int]
    threads: int | None
    # Seconds since the epoch.
    start_time: int | None


class NodeCgroups(Struct, frozen=True):
    by_path: dict[str, Cgroup]
    by_container_id: dict[str, Cgroup]
    machine_memory: int | None
    machine_swap: int | None
    # None if the page does not say, as when it is not cAdvisor's.
    scrape_error: bool | None
    counts_threads: bool

    def container(self, container_id: str) -> Cgroup | None:
        """By its bare ID, or as a pod's status spells it."""
        return self.by_container_id.get(container_id.rpartition("://")[2])

    def ancestors(self, cgroup: Cgroup) -> list[Cgroup]:
        """Those that the page lists, nearest first. It leaves out the folders of a custom cgroup root."""
        path, found = cgroup.path.rstrip("/"), []
        while "/" in path:
            path = path.rpartition("/")[0]
            if above := self.by_path.get(path or "/"):
                found.append(above)
        return found

    def pod_of(self, cgroup: Cgroup) -> Cgroup | None:
        return next((each for each in self.ancestors(cgroup) if each.kind == "pod"), None)


def parse(page: bytes) -> NodeCgroups:
    node: dict[bytes, float] = {}
    # A cgroup's lines repeat the same labels, which are then parsed once.
    by_labels: defaultdict[bytes, dict[bytes, float]] = defaultdict(dict)
    for metric, of_node, label_text, text in chain.from_iterable(_samples(page)):
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if of_node:
            node[of_node] = value
        else:
            by_labels[label_text][metric] = value
    scrape_error = node[_SCRAPE_ERROR] != 0 if _SCRAPE_ERROR in node else None
    machine = _whole(node)
    memory, swap = machine.get(b"machine_memory_bytes"), machine.get(b"machine_swap_bytes")
    cgroups = {
        path: _cgroup(labels, samples, memory, whole_page=scrape_error is False)
        for path, (labels, samples) in _by_path(by_labels).items()
        if not _is_sandbox(labels)
    }
    containers = {each.container_id: each for each in cgroups.values() if each.kind == "container"}
    counts_threads = any(each.threads for each in cgroups.values())
    return NodeCgroups(cgroups, containers, memory, swap, scrape_error, counts_threads)


def _samples(page: bytes) -> Iterator[list[tuple[bytes, bytes, bytes, bytes]]]:
    """The format keeps a metric's lines together after its comments, so most of a page needs no search."""
    page, start = page if page[:1] == b"#" else b"\n" + page, 0
    while start < len(page):
        end = page.find(b"#", start + 1)
        while end > 0 and page[end - 1 : end] != b"\n":
            end = page.find(b"#", end + 1)
        end = end if end > 0 else len(page)
        unread = _UNREAD_METRIC.match(page, start)
        last_line = page.rfind(b"\n", start, end - 1) + 1
        if not (unread and page.startswith(unread[1] + b"{", last_line)):
            yield _SAMPLE.findall(page, start, end)
        start = end


def _by_path(
    by_labels: Mapping[bytes, dict[bytes, float]],
) -> dict[str, tuple[dict[str, str], dict[bytes, float]]]:
    table: dict[str, tuple[dict[str, str], dict[bytes, float]]] = {}
    for label_text, samples in by_labels.items():
        labels = _labels(label_text.decode(errors="replace"))
        if path := labels.get("id"):
            merged = table.setdefault(path, (labels, samples))[1]
            if merged is samples:
                continue
            for metric, value in samples.items():
                # CPU time may come as a line for each core.
                merged[metric] = value + (merged.get(metric, 0) if "cpu" in labels else 0)
    return table


def _labels(text: str) -> dict[str, str]:
    if "\\" in text:
        return {name: _ESCAPE.sub(_unescaped, value) for name, value in _LABEL.findall(text)}
    parts = iter(text.split('"'))
    return {name.strip(",="): value for name, value in zip(parts, parts, strict=False)}


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]


def _is_sandbox(labels: Mapping[str, str]) -> bool:
    return bool(labels.get("pod") and labels.get("name")) and labels.get("container", "") in ("", _SANDBOX)


def _cgroup(
    labels: Mapping[str, str], exact: Mapping[bytes, float], machine_memory: int | None, *, whole_page: bool
) -> Cgroup:
    path, name, container = labels["id"], labels.get("name", ""), labels.get("container", "")
    kind: Literal["container", "pod", "group"] = "group"
    if labels.get("pod"):
        kind = "pod" if container in ("", _SANDBOX) else "container"
    in_path = _ID_IN_PATH.search(path, len(path) - _LONGEST_ID_END) if name else None
    samples, seconds = _whole(exact), exact.get(b"cpu_usage_seconds_total", math.nan)
    return Cgroup(
        path=path,
        kind=kind,
        namespace=labels.get("namespace", ""),
        pod=labels.get("pod", ""),
        container=container if kind == "container" else "",
        container_id=in_path[1] if in_path else name,
        cpu_quota=_quota(samples, whole_page=whole_page),
        cpu_period=samples.get(b"spec_cpu_period") or None,
        cpu_shares=samples.get(b"spec_cpu_shares"),
        memory=_memory(path, samples, machine_memory),
        swap=samples.get(b"spec_memory_swap_limit_bytes") or None,
        memory_reservation=samples.get(b"spec_memory_reservation_limit_bytes"),
        threads_max=_limit(samples, b"threads_max"),
        periods=samples.get(b"cpu_cfs_periods_total"),
        throttled_periods=samples.get(b"cpu_cfs_throttled_periods_total"),
        cpu_seconds=seconds if math.isfinite(seconds) else None,
        oom_events=samples.get(b"oom_events_total"),
        working_set=samples.get(b"memory_working_set_bytes"),
        max_usage=samples.get(b"memory_max_usage_bytes"),
        memory_stat={
            key: n for key, metric in _MEMORY_STAT.items() if (n := samples.get(metric)) is not None
        },
        threads=samples.get(b"threads"),
        start_time=samples.get(b"start_time_seconds"),
    )


def _whole(samples: Mapping[bytes, float]) -> _Samples:
    return {metric: int(value) if 0 <= value < math.inf else None for metric, value in samples.items()}


def _limit(samples: _Samples, metric: bytes) -> Limit:
    value = samples.get(metric)
    return "max" if value == 0 else value


def _quota(samples: _Samples, *, whole_page: bool) -> Limit:
    if b"spec_cpu_quota" in samples:
        return _limit(samples, b"spec_cpu_quota")
    # No quota is shown by no line. That counts only between the lines that come before and after it.
    was_read = samples.get(b"spec_cpu_period") and b"spec_cpu_shares" in samples
    return "max" if whole_page and was_read else None


def _memory(path: str, samples: _Samples, machine_memory: int | None) -> Limit:
    """cAdvisor gives the machine's memory for the root, and for a limit of 0, under which nothing fits."""
    limit = _limit(samples, b"spec_memory_limit_bytes")
    if limit is not None and path == "/":
        return "max"
    return None if limit == machine_memory and not samples.get(b"memory_working_set_bytes") else limit


def reading_of(page: NodeCgroups, own: Cgroup, architecture: str, *, swap_alone: bool) -> KernelReading:
    """What the page tells of a cgroup, under the names of the files that would tell the same."""
    files = dict(_limit_files(own.cpu_quota, own.cpu_period, own.memory, own.threads_max))
    if own.swap:
        is_alone = swap_alone or (isinstance(own.memory, int) and own.swap < own.memory)
        files["memory.swap.max" if is_alone else "memory.memsw.limit_in_bytes"] = str(own.swap)
    usage = None if own.cpu_seconds is None else round(own.cpu_seconds * 1e6)
    cpu = (("usage_usec", usage), ("nr_periods", own.periods), ("nr_throttled", own.throttled_periods))
    # An old one in which nothing ever ran is as empty as one that was left.
    is_new = not usage and time.time() - (own.start_time or 0) < _FIRST_SAMPLES_SECONDS
    # A pod's cgroup is made, and sampled, well before its containers. Their own counts speak for it.
    may_be_empty = page.counts_threads and own.kind == "container" and not is_new
    stat = {"inactive_file": 0} | own.memory_stat
    counters = {
        "cpu.stat": "".join(f"{name} {value}\n" for name, value in cpu if value is not None) or None,
        # The working set is the first of these, less the inactive files of the second.
        "memory.current": None if own.working_set is None else own.working_set + stat["inactive_file"],
        "memory.stat": None
        if own.working_set is None
        else "".join(f"{key} {n}\n" for key, n in stat.items()),
        "memory.peak": own.max_usage or None,
        "memory.events": None if own.oom_events is None else f"oom_kill {own.oom_events}\n",
        # With no pids controller, every cgroup shows none. So does a new one, sampled before anything ran.
        "pids.current": own.threads if own.threads or may_be_empty else None,
    }
    return KernelReading(
        cgroup=own.path,
        files=files | {name: str(value) for name, value in counters.items() if value is not None},
        ancestors={
            each.path: caps
            for each in page.ancestors(own)
            if (caps := _caps(each.cpu_quota, each.cpu_period, each.memory, each.threads_max))
        },
        page_size=_page_size(own, architecture),
        # Without a figure, the page cannot tell no swap from endless swap, and a kubelet allows none.
        host_swap_bytes=(own.swap if page.machine_swap is None else page.machine_swap) if own.swap else 0,
        sampled=True,
    )


# A large cluster has few distinct limits, so its readings share these.
@lru_cache(maxsize=1024)
def _limit_files(quota: Limit, period: int | None, memory: Limit, pids: Limit) -> dict[str, str]:
    limits = (("cpu.max", quota and f"{quota} {period or ''}"), ("memory.max", memory), ("pids.max", pids))
    return {name: str(value) for name, value in limits if value is not None}


@lru_cache(maxsize=1024)
def _caps(quota: Limit, period: int | None, memory: Limit, pids: Limit) -> dict[str, str]:
    files = _limit_files(quota, period, memory, pids)
    return {name: text for name, text in files.items() if not text.startswith("max")}


def _page_size(own: Cgroup, architecture: str) -> int:
    """The page does not give it. Where it can vary, the limit shows what it was rounded to."""
    if architecture in ("amd64", "s390x") or not isinstance(own.memory, int):
        return 4096
    return next((size for size in (65_536, 16_384) if own.memory % size == 0), 4096)
