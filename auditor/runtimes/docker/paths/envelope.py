"""A model of a service pipeline around a real engine: server, task envelope, agent, adapter.

Nothing here drops a limit. One is lost only where the contract has no field to carry it.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from auditor.model.instance import Instance
from auditor.model.record import Deployer
from auditor.model.resources import Resources
from auditor.model.result import InputError, Problem
from auditor.model.workload import Input, Port, Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths import Deployment
from auditor.runtimes.docker.paths.adapter import launch
from auditor.sources.documents import convert, documents
from auditor.sources.files import read_files

_BUILT_IN = {"orch": Path(__file__).with_name("orch-contract.yaml")}

_ResourceField = Literal["resources", "resources.cpu", "resources.memory", "resources.pids"]
_EnvelopeField = Literal["task", "healthcheck", "ports", "security_context", "env", "image_pull_auth"]
_AgentField = Literal[
    "name",
    "image",
    "service_id",
    "task_id",
    "node_id",
    "version",
    "env",
    "ports",
    "security",
    "command",
    "volumes",
    "healthcheck",
    "labels",
]

_RESOURCE_PARTS = {
    "resources.cpu": ("nano_cpus", "cpu_quota", "cpu_period", "cpu_shares", "cpuset"),
    "resources.memory": ("memory_bytes", "memory_swap_bytes", "memory_reservation_bytes"),
    "resources.pids": ("pids",),
}


class Contract(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which fields the envelope carries, and which the agent copies into its container spec."""

    name: str
    envelope: list[Literal[_EnvelopeField, _ResourceField]]
    agent: list[Literal[_AgentField, _ResourceField]]


class _Payload(msgspec.Struct):
    """The fields of an envelope or a spec that a stand-in can show."""

    ports: tuple[Port, ...] = ()
    resources: Resources = Resources()


def prepare(workloads: list[Workload], options: PathOptions) -> Deployment:
    name = options.contract or "orch"
    files = read_files([str(_BUILT_IN.get(name, name))])
    found = [document for file in files for document in documents(file)]
    if len(found) != 1:
        raise InputError(Problem("required", f"A contract is one YAML document, not {len(found)}.", name))
    contract = convert(found[0], Contract)

    def deploy(lab: DockerLab, planned: list[PlannedContainer]) -> Iterable[Instance]:
        return lab.session.workers.map(lambda one: _deliver(lab, one, contract), planned)

    inputs = () if name in _BUILT_IN else (Input(files[0].name, files[0].sha256),)
    return Deployment(Deployer("envelope", contract.name, model=True), deploy, inputs=inputs)


def _deliver(lab: DockerLab, one: PlannedContainer, contract: Contract) -> Instance:
    instance = one.instance
    known_to_server = {
        "task": {"service": instance.workload, "replica": instance.number, "node": instance.placement.node},
        "ports": one.ports,
        "resources": msgspec.to_builtins(one.resources),
    }
    wire = msgspec.json.encode(_carried(known_to_server, contract.envelope))
    # From here on we are the agent, which knows only what came over the wire.
    arrived = msgspec.json.decode(wire)
    spec = msgspec.convert(_carried(arrived, contract.agent), _Payload)
    hops = {"envelope": msgspec.convert(arrived, _Payload).resources, "agent": spec.resources}
    return launch(lab, one, spec.resources, spec.ports, hops)


def _carried(fields: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    carried = {name: value for name, value in fields.items() if name in names}
    parts = {key for part, keys in _RESOURCE_PARTS.items() if part in names for key in keys}
    if parts and "resources" not in carried:
        carried["resources"] = {
            key: value for key, value in fields.get("resources", {}).items() if key in parts
        }
    return carried
