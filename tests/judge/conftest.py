import pytest
from msgspec.structs import replace

from auditor.judge.findings import findings_of
from auditor.judge.policy import status_of
from auditor.judge.verdicts import checks_of
from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading, Observation
from auditor.model.placement import Placement
from auditor.model.record import Policy, Record, Replica
from auditor.model.resources import Resources
from auditor.runtimes.docker.hops import HOPS


class Bench:
    """Builds observations of a cgroup v2 host, and judges them as a run does."""

    host = Host(
        endpoint=Endpoint("unix:///run/docker.sock"),
        name="worker",
        architecture="x86_64",
        cpus=4,
        memory_bytes=8 << 30,
        cgroup_version=2,
        cgroup_driver="cgroupfs",
        hops=HOPS,
    )

    def with_host(self, **changes):
        self.host = replace(self.host, **changes)

    def observation(self, declared, files, *, hops=None, parent=None, swap=0, page_size=4096, **fields):
        """`files` is None for an unread kernel. The engine has what was declared, unless `hops` says."""
        kernel = None
        if files is not None:
            ancestors = {"/team.slice": parent} if parent else {}
            kernel = KernelReading(
                cgroup="/team.slice/c",
                files=files,
                ancestors=ancestors,
                page_size=page_size,
                host_swap_bytes=swap,
            )
        hops = dict(hops or {})
        hops.setdefault("engine", declared or Resources())
        return Observation(declared=declared, hops=hops, kernel=kernel, **{"state": "running"} | fields)

    def checks(self, *arguments, **options):
        return {
            check.resource: check for check in checks_of(self.observation(*arguments, **options), self.host)
        }

    def replica(self, observation, path="direct", replica=1, **fields):
        return Replica(
            **{"workload": "api"} | fields,
            path=path,
            replica=replica,
            placement=Placement(strategy="planner", node="worker"),
            observation=observation,
            checks=checks_of(observation, self.host),
        )

    def judge(self, *replicas, kind="run", **policy):
        """The exit status and the findings."""
        record = Record(
            format=1,
            kind=kind,
            run_id="1",
            status="complete",
            tool_version="0",
            command=(),
            started_at="",
            policy=Policy(**policy),
            engines=(self.host,),
            replicas=replicas,
        )
        findings = findings_of(record)
        return status_of(findings), findings


@pytest.fixture
def bench():
    return Bench()
