"""Large records, whose verdicts, findings and suggestions are the product's own."""

from datetime import UTC, datetime
from random import Random

from msgspec.structs import replace

from auditor.judge.findings import findings_of
from auditor.judge.policy import judged_record
from auditor.judge.suggestions import with_suggestions
from auditor.judge.verdicts import checks_of
from auditor.model.observation import KernelReading, Observation
from auditor.model.placement import Placement
from auditor.model.resources import Resources
from auditor.model.usage import Life
from auditor.model.workload import Origin
from tests.reports.records import CPU, HOST, MI, record, replica

NOW = 1_798_884_000
LARGE = replace(HOST, identity="one", cpus=64, memory_bytes=128 << 30)


def container(
    name, number=1, *, memory=128, kernel=None, used=0.6, throttled=0, host=LARGE, hour=0, **changes
):
    """`memory` and `kernel` are limits in Mi, of which 0 is none. `used` is a share."""
    resources = Resources(CPU, memory * MI) if memory else Resources()
    held = memory if kernel is None else kernel
    current = int(used * (memory or 128) * MI)
    files = {
        "cpu.max": f"{25000 if memory else 'max'} 100000",
        "cpu.stat": f"usage_usec {int(used * 3e10)}\nnr_periods 1728000\nnr_throttled {throttled}",
        "memory.max": str(held * MI or "max"),
        "memory.current": str(current),
        "memory.peak": str(int(current * 1.05)),
        "memory.stat": "inactive_file 0\nactive_file 0\nslab_reclaimable 0",
        "pids.max": "max",
        "pids.current": "7",
    }
    identity = Random(f"{name} {number} {changes.get('path')}").randbytes(32).hex()
    seen = Observation(
        declared=resources,
        hops={"engine": resources},
        state="running",
        kernel=KernelReading(cgroup=f"/docker/{identity}", files=files, page_size=4096, host_swap_bytes=0),
        host_size=host.size,
        life=None if "path" in changes else Life(seen_at=NOW + 3600 * hour, started_at=NOW - 172_800),
    )
    return replica(
        *checks_of(seen, host),
        **{"path": "scan", "placement": Placement(strategy="observed", node=host.name)} | changes,
        workload=name,
        number=number,
        full_name=name,
        dialect="compose",
        origin=Origin(f"/srv/{name.partition('/')[0]}/compose.yaml", 3),
        container_id=identity,
        container_name=f"{name.replace('/', '-')}-{number}",
        observation=seen,
    )


def audited(*replicas, hosts=(LARGE,), **changes):
    made = record(*with_suggestions(replicas, ()), engines=hosts, **changes)
    return judged_record(replace(made, findings=findings_of(made)))


def three_problems(count=200, projects=20):
    healthy = (container(f"team-{n % projects}/app-{n}", memory=128 * bool(n % 9)) for n in range(count - 3))
    return audited(
        *healthy,
        container("shop/web", kernel=0),
        container("shop/db", used=0.94),
        container("batch/worker", throttled=900_000),
    )


def green_run(services=12):
    paths = ("compose", "direct")
    return audited(*(container(f"shop/app-{n}", path=path) for path in paths for n in range(services)))


def cluster(count=15_000, nodes=150):
    random = Random(1)
    hosts = tuple(
        replace(LARGE, name=f"node-{n}", identity=str(n), cpus=32, memory_bytes=(16 if n < 4 else 64) << 30)
        for n in range(nodes)
    )
    replicas = (
        container(
            f"team-{n % 60}/app-{n}",
            memory=random.choice((0, 64, 128, 256, 512)),
            kernel=32 if n % 997 == 1 else None,
            used=0.94 if n % 499 == 2 else random.uniform(0.1, 0.8),
            host=hosts[n % nodes],
            engine=n % nodes,
            namespace=f"team-{n % 60}",
        )
        for n in range(count)
    )
    return audited(*replicas, hosts=hosts)


def series(scans=24):
    """One container leaks, and one stays level."""
    host = replace(HOST, identity="one", memory_bytes=1024 * MI)
    return [
        audited(
            container("shop/web", memory=512, used=0.2 + 0.74 * hour / (scans - 1), hour=hour, host=host),
            container("shop/db", memory=256, hour=hour, host=host),
            hosts=(host,),
            run_id=f"scan-{hour}",
            started_at=datetime.fromtimestamp(NOW + 3600 * hour, UTC).isoformat(),
        )
        for hour in range(scans)
    ]
