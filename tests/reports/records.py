"""Records built from the model's types, for what a real run does not readily give."""

from msgspec.structs import replace

from auditor.model.host import Endpoint, Host
from auditor.model.observation import Check, Observation, SharedCap
from auditor.model.placement import Placement
from auditor.model.record import Cleanup, Deployer, OwnedObject, Record, Replica
from auditor.model.resources import Requests, Resources
from auditor.model.result import Finding, Problem, Status
from auditor.model.workload import Port
from auditor.runtimes.docker.hops import HOPS

MI = 1 << 20
CPU = 250_000_000
HOST = Host(
    endpoint=Endpoint("unix:///run/docker.sock"),
    name="w1",
    hops=HOPS,
    version="26.1.5",
    cpus=2,
    memory_bytes=4096 * MI,
    cgroup_version=2,
    cgroup_driver="systemd",
)


def check(resource, verdict, lost_at=None, probe=None, shared_cap=None, **values):
    return Check(
        resource=resource, verdict=verdict, lost_at=lost_at, values=values, probe=probe, shared_cap=shared_cap
    )


def enforced(resource, amount, **more):
    return check(resource, "enforced", declared=amount, engine=amount, kernel=amount, **more)


def unlimited(resource):
    return check(resource, "unlimited", declared=None, engine=None, kernel=None)


def lost(resource, amount, **more):
    hops = dict.fromkeys(("envelope", "agent", "engine", "kernel"))
    return check(resource, "missing", "envelope", declared=amount, **hops, **more)


def replica(*checks, workload="atlas-api", path="direct", number=1, **changes):
    engine = {each.resource: each.values.get("engine") or 0 for each in checks}
    scanned = path == "scan"
    made = Replica(
        workload=workload,
        path=path,
        replica=number,
        requests=Requests() if scanned else Requests(CPU, 128 * MI),
        placement=Placement(strategy="observed", node="w1")
        if scanned
        else Placement(strategy="planner", node="w1", assumed=True, ports=(Port("tcp", 80, 29999 + number),)),
        container_id=f"{number:064x}",
        host_config={"NanoCpus": engine.get("cpu", 0), "Memory": engine.get("memory", 0)},
        checks=checks,
        observation=Observation(declared=None if scanned else Resources(), state="running"),
    )
    return replace(made, **changes)


def record(*replicas, **changes):
    paths = dict.fromkeys(each.path for each in replicas)
    scanned = "scan" in paths
    made = Record(
        format=2,
        kind="scan" if scanned else "run",
        run_id="a1b2c3",
        status="complete",
        tool_version="0.1.0",
        command=("auditor", "run"),
        started_at="2027-01-02T10:00:00Z",
        finished_at="2027-01-02T10:00:02Z",
        engines=(HOST,),
        deployers=tuple(
            Deployer(path, "orch v0.3.0", model=True) if path == "envelope" else Deployer(path, path)
            for path in paths
            if not scanned
        ),
        replicas=replicas,
        cleanup=Cleanup(True, () if scanned else (OwnedObject("container", "c" * 64, True),)),
    )
    return replace(made, **changes)


def clean(**changes):
    checks = enforced("cpu", CPU), enforced("memory", 128 * MI)
    return record(*(replica(*checks, number=number) for number in (1, 2, 3)), **changes)


def atlas(**changes):
    checks = lost("cpu", CPU), lost("memory", 128 * MI)
    through_envelope = (replica(*checks, path="envelope", number=number) for number in (1, 2, 3))
    findings = tuple(
        Finding("limit-missing", "error", f"The {name} limit was lost.", "Carry it.", "atlas.yaml", 8)
        for name in ("cpu", "memory")
    )
    defaults = {"exit_status": Status.FINDING, "findings": findings}
    return record(*clean().replicas, *through_envelope, **defaults | changes)


def scan(count=4, **changes):
    """Every second container has no limits."""
    limited = enforced("cpu", 8 * CPU), enforced("memory", 512 * MI), unlimited("pids")
    bare = unlimited("cpu"), unlimited("memory"), unlimited("pids")
    return record(
        *(replica(*(bare if n % 2 else limited), workload=f"app-{n}", path="scan") for n in range(count)),
        **changes,
    )


def named(text):
    """A record with `text` in every place that a user or an engine can fill."""
    cap = SharedCap(MI, text)
    odd = check("memory", "missing", text, shared_cap=cap, declared=MI, **{text: None})
    return record(
        replica(
            odd,
            workload=text,
            path="command",
            container_name=text,
            placement=Placement(strategy="swarm", node=text),
            observation=Observation(declared=Resources(), state="paused", reason=text),
        ),
        exit_status=Status.FINDING,
        errors=(Problem("engine", text, text),),
        findings=(Finding("limit-missing", "error", text, text, text, workload=text),),
        engines=(replace(HOST, name=text, version=text),),
        deployers=(Deployer("command", text),),
        cleanup=Cleanup(False, (OwnedObject("container", text, False, text, detail=text),)),
    )
