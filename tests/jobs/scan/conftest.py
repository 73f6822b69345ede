import json
from pathlib import Path

import pytest

from auditor.cli.main import run


class Scanned:
    def __init__(self, status, path):
        self.status = status
        self.path = path
        self.record = json.loads(path.read_text())
        assert not [error for error in self.record["errors"] if error["category"] == "internal"]

    @property
    def replicas(self):
        return {(each["workload"], each["replica"]): each for each in self.record["replicas"]}

    def check(self, workload, resource, replica=1):
        return next(c for c in self.replicas[workload, replica]["checks"] if c["resource"] == resource)

    def verdict(self, workload, resource, replica=1):
        check = self.check(workload, resource, replica)
        return check["verdict"], check["lost_at"]

    def messages(self, code):
        return [finding["message"] for finding in self.record["findings"] if finding["code"] == code]


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Run `auditor scan` in this process, which saves a start-up each time."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        path = tmp_path / f"scan-{len(list(tmp_path.glob('scan-*')))}.json"
        return Scanned(run(["scan", *map(str, arguments), "--format", "json", "--output", str(path)]), path)

    return invoke


@pytest.fixture
def compose_file(tmp_path):
    def write(**services):
        project = {"name": "shop", "services": {n: {"image": "busybox", **s} for n, s in services.items()}}
        (tmp_path / "compose.yaml").write_text(json.dumps(project))
        return "compose.yaml"

    return write


@pytest.fixture(scope="session")
def compose_labels():
    def labels(service, number=1, project="shop"):
        own = {"project": project, "service": service, "container-number": str(number), "oneoff": "False"}
        return {f"com.docker.compose.{key}": value for key, value in own.items()}

    return labels


@pytest.fixture
def write_cgroup():
    """Change a test engine's cgroup behind its back: a container's own, or a parent inside the engine's."""

    def write(engine, cgroup, resource, amount):
        unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
        v1 = {"cpu": "cpu.cfs_quota_us", "memory": "memory.limit_in_bytes", "cpuset": "cpuset.cpus"}
        name = f"{resource}.max" if resource != "cpuset" else "cpuset.cpus"
        name = name if unified else v1.get(resource, name)
        text = amount if amount is not None else -1 if name in v1.values() else "max"
        tree = Path("/sys/fs/cgroup", "" if unified else resource)
        (tree / engine.daemon.cgroup / cgroup / name).write_text(str(text))

    return write
