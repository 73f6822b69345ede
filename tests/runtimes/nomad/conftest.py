"""A mock of Nomad's API, and an engine that replays what was recorded."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from msgspec.structs import replace

from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading
from auditor.model.placement import Placement
from auditor.runtimes import limits_in
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.hops import HOPS
from auditor.runtimes.docker.labels import NOMAD_ALLOCATION, instance_of
from auditor.runtimes.docker.runtime import Docker

HOST = Host(
    endpoint=Endpoint("unix:///recorded"),
    name="one",
    cpus=2,
    memory_bytes=24 << 30,
    cgroup_version=1,
    hops=HOPS,
)


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.jobs, self.allocations, self.evaluations, self.deployments = {}, [], [], []
        self.containers, self.requests = {}, []
        # Paths that start so get this status.
        self.refused = {}
        # Those that the token may read, if not all.
        self.namespaces = None
        # Whether it may read each namespace that its policy names.
        self.named = {}

    def job(self, resources=None, config=None, *, name="web", count=1, driver="docker", beside=(), **more):
        task = {"Name": "server", "Driver": driver, "Config": config or {}, "Env": {"PASSWORD": "hunter2"}}
        task["Resources"] = {"MemoryMB": 128} if resources is None else resources
        groups = [{"Name": "app", "Count": count, "Tasks": [task, *beside]}]
        return {
            "ID": name,
            "Namespace": "default",
            "Type": "service",
            "Version": 0,
            "TaskGroups": groups,
        } | more

    def file(self, job):
        path = self.folder / f"{job['ID']}.json"
        path.write_text(json.dumps({"Job": job}, indent=1))
        return path

    def register(self, job):
        self.jobs[job["Namespace"], job["ID"]] = job
        return job

    def place(self, job, *, index=0, node="one", granted=None, state=None, **more):
        self.register(job)
        memory = job["TaskGroups"][0]["Tasks"][0]["Resources"].get("MemoryMB")
        granted = granted or {"Cpu": {"CpuShares": 100}, "Memory": {"MemoryMB": memory}}
        allocation = {
            "ID": str(uuid.UUID(int=len(self.allocations) + 1)),
            "Name": f"{job['ID']}.app[{index}]",
            "Namespace": job["Namespace"],
            "JobID": job["ID"],
            "JobVersion": job["Version"],
            "Job": job,
            "JobType": job["Type"],
            "TaskGroup": "app",
            "NodeID": node,
            "NodeName": node,
            "DesiredStatus": "run",
            "ClientStatus": "running",
            "AllocatedResources": {"Tasks": {"server": granted}},
            "TaskStates": {"server": state or {"State": "running"}},
        } | more
        self.allocations.append(allocation)
        return allocation

    def start(self, allocation, mebibytes=128, *, host_config=None, kernel=None):
        memory = mebibytes << 20
        host_config = host_config or {"Memory": memory, "MemorySwap": memory, "CpuShares": 100}
        kernel = kernel or {
            "memory.limit_in_bytes": str(memory),
            "cpu.shares": "100",
            "cpu.cfs_quota_us": "-1",
        }
        self.containers[f"server-{allocation['ID']}"] = allocation["ID"], host_config, kernel

    def answer(self, path, query):
        kind, _, name = map(unquote, path.removeprefix("/v1/").partition("/"))
        namespace, readable = query.get("namespace", "*"), self.namespaces
        if status := next((code for start, code in self.refused.items() if path.startswith(start)), None):
            return status, None, None
        if readable and namespace not in ("*", *readable):
            return 403, None, None
        if name == "policies":
            return 200, [{"Name": "own"}], None
        if kind == "acl":
            return 200, {"RulesJSON": {"Namespaces": [{"Name": each} for each in ("*", *self.named)]}}, None
        if not self.named.get(namespace, True):
            return 403, None, None
        if kind == "node":
            return (
                200,
                {"Attributes": {"cpu.usablecompute": "4890", "cpu.numcores": "2", "unique.hostname": name}},
                None,
            )
        if kind == "job":
            return (200, job, None) if (job := self.jobs.get((namespace, name))) else (404, None, None)
        if kind == "allocation":
            return 200, next(each for each in self.allocations if each["ID"] == name), None
        wanted = readable if namespace == "*" else [namespace]
        items = [each for each in getattr(self, kind) if not wanted or each["Namespace"] in wanted]
        items = [each for each in items if self.named.get(each["Namespace"], True)]
        # One to a page.
        at = int(query.get("next_token", 0))
        return 200, items[at : at + 1], at + 1 if at + 1 < len(items) else None


@pytest.fixture
def site(monkeypatch, tmp_path, clean_environment):
    site = Site(tmp_path)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            site.requests.append((self.path, dict(self.headers)))
            status, body, page = site.answer(url.path, dict(parse_qsl(url.query)))
            self.send_response(status)
            if page:
                self.send_header("X-Nomad-NextToken", str(page))
            self.end_headers()
            self.wfile.write(json.dumps(body if status == 200 else dict(self.headers)).encode())

        def log_message(self, *arguments):
            pass

    def listed(runtime, *, stopped_too):
        placement = Placement(strategy="observed", node="one")
        instances = [
            instance_of(name, {NOMAD_ALLOCATION: allocation}, name, placement, "live")
            for name, (allocation, *_) in site.containers.items()
        ]
        runtime._members = runtime._members or [Member(HOST, None, instances)]
        return runtime._members

    def inspected(instance):
        if instance.id is None:
            return instance
        _, host_config, files = site.containers[instance.id]
        kernel = KernelReading(cgroup="/docker/x", files=files, page_size=4096, host_swap_bytes=0)
        seen = instance.seen(
            state="running", hops={"engine": limits_in(host_config)}, kernel=kernel, host_size=HOST.size
        )
        return replace(seen, host_config=host_config)

    monkeypatch.setattr(Docker, "_list", listed)
    monkeypatch.setattr(Docker, "inspect", lambda runtime, some: list(map(inspected, some)))
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.server = server
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("NOMAD_ADDR", f"http://127.0.0.1:{server.server_port}")
        yield site
        server.shutdown()
