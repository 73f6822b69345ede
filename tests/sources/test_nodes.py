import json
from pathlib import Path

import pytest

from auditor.model.placement import Node, Occupant, Taint
from auditor.model.resources import Limits, Requests
from auditor.model.result import InputError
from auditor.model.workload import Port
from auditor.runtimes import read_node_item
from auditor.sources import load
from auditor.sources.nodes import load_nodes

DATA = Path(__file__).parent.parent / "data/nodes"
MILLI, MI, GI = 10**6, 1 << 20, 1 << 30
W1 = "nodes:\n  - name: w1\n    cpu: 2\n    memory: 4Gi\n"


def recorded(*names, workloads=()):
    return load_nodes([str(DATA / name) for name in names], workloads, read_node_item)


@pytest.fixture
def written(tmp_path):
    def read(text):
        (tmp_path / "nodes").write_text(text if isinstance(text, str) else json.dumps(text))
        return load_nodes([str(tmp_path / "nodes")], (), read_node_item)

    return read


def test_our_own_file(written):
    cluster = written(
        "x-size: &size {cpu: 1500m, memory: 4G}\n"
        "nodes:\n"
        "  - {<<: *size, name: 007, id: a1, status: draining, labels: {version: 1.10, gpu: true, bare: },\n"
        "     taints: ['gpu=yes:NoExecute'], taken_ports: [22, 53-54/UDP]}\n"
    )

    assert cluster.nodes == (
        Node(
            name="007",
            id="a1",
            nano_cpus=1500 * MILLI,
            memory_bytes=4 * 10**9,
            status="draining",
            labels={"version": "1.10", "gpu": "true", "bare": ""},
            taints=(Taint("gpu", "yes", "NoExecute"),),
            taken_ports=(Port("tcp", 22, 22), Port("udp", 53, 53), Port("udp", 54, 54)),
        ),
    )


def test_a_bare_number_is_cores_even_in_json_and_a_huge_one_is_queried(written):
    cluster = written({"nodes": [{"name": "w1", "cpu": 2000, "memory": "4Gi"}]})

    assert cluster.nodes[0].nano_cpus == 2000 * 10**9
    assert [finding.code for finding in cluster.findings] == ["cpu-read-as-cores"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "empty"),
        ("nodes: []", None, "lists a node"),
        ("name: api\nimage: nginx\n", 1, "Expected a nodes file"),
        ("NAME STATUS\nw1 Ready\n", 1, "Expected a nodes file"),
        (W1.replace("4Gi", "4GB"), 4, "not a memory amount"),
        (W1.replace("    cpu: 2\n", ""), 2, "cpu is required"),
        (W1 + "    label: {a: b}\n", 5, "Did you mean 'labels'"),
        (W1 + "    taken_ports: [70000]\n", 5, "not a port"),
        (W1 + "    taints: [gpu]\n", 5, "not a taint"),
        (W1 + f"    taken_ports: [{'1-65535, ' * 50}]\n", 2, "ports are marked as taken"),
        (W1 + W1.removeprefix("nodes:\n"), 5, "listed twice"),
        ('[\n{"id": "a", "hostname": "w1", "status": "ready",\n"allocatable": {"cpu": -1}}]', 3, "cpu"),
        ('[{"id": "a", "hostname": "a", "status": "ready", "allocatable": {"cpu": "2000"}}]', 1, "`int`"),
        ("apiVersion: v1\nkind: node\nstatus: {allocatable: {}}\n", 2, "Did you mean 'Node'"),
        ('{"Hostname": "w1", "Availability": "Active"}', 1, "docker node inspect"),
        ("apiVersion: v1\nkind: Node\nmetadata: {name: a}\nstatus:\n  allocatable: {cpu: x}\n", 5, "cpu"),
    ],
)
def test_a_mistake_is_named_with_its_line(written, text, line, words):
    with pytest.raises(InputError) as raised:
        written(text)

    (problem,) = raised.value.problems
    assert (problem.line, Path(problem.file).name) == (line, "nodes")
    assert words in problem.message


def test_only_active_orch_tasks_count_and_each_only_once(tmp_path):
    again = tmp_path / "again.json"
    again.write_text(json.dumps({"tasks": json.loads((DATA / "orch-tasks.json").read_text())}))

    cluster = recorded("orch-tasks.json", again, "orch-nodes.json", "orch-services.json")

    w1, w2, w3 = cluster.nodes
    assert (w1.id, w1.nano_cpus, w1.memory_bytes, w3.status) == ("b2", 2000 * MILLI, 4 * GI, "draining")
    assert w1.occupants == (
        Occupant(
            "billing", Requests(1500 * MILLI, GI), Limits(3000 * MILLI, 2 * GI), (Port("tcp", 80, 8088),)
        ),
    )
    assert [job.requests for job in w2.occupants] == [Requests(300 * MILLI, MI)]
    assert w2.taken_ports == (Port("tcp", 80, 9003),)
    assert (cluster.findings, len(cluster.inputs)) == ((), 4)


def test_a_task_of_unknown_size_is_not_passed_over():
    files = ("orch-nodes.json", "orch-tasks.json")
    declared = load([str(DATA / "orch-services.json")]).workloads

    assert [(each.code, each.severity) for each in recorded(*files).findings] == [
        ("running-requests-unknown", "unchecked")
    ]
    assert recorded(*files, workloads=declared).findings == ()


def test_tasks_on_nodes_that_are_not_listed_are_reported(examples):
    cluster = recorded(examples / "nodes.yaml", "orch-tasks.json")

    assert [finding.code for finding in cluster.findings] == ["running-on-unknown-node"]


def test_kubernetes_nodes_and_pods():
    control, cordoned, down, worker = recorded("kubernetes.yaml").nodes

    assert control.taints == (Taint("node-role.kubernetes.io/control-plane"),)
    assert cordoned.taints == (Taint("node.kubernetes.io/unschedulable"),)
    assert (down.status, worker.status) == ("NotReady", "ready")
    assert (worker.nano_cpus, worker.memory_bytes, worker.max_replicas) == (1930 * MILLI, 3 * GI, 110)
    assert worker.occupants == (
        Occupant("shop", Requests(1000 * MILLI, GI), Limits(None, GI), (Port("tcp", 80, 8088),)),
    )


def test_swarm_nodes_tasks_and_services():
    (node,) = recorded("swarm-nodes.json", "swarm-tasks.json", "swarm-services.json").nodes

    assert (node.name, node.nano_cpus, node.status) == ("vm", 2000 * MILLI, "ready")
    assert node.labels.items() >= {"disk": "SSD", "node.role": "manager", "node.platform.os": "linux"}.items()
    assert node.taken_ports == (Port("tcp", 80, 9090, ingress=True),)
    (task,) = node.occupants
    assert (task.workload, task.requests) == ("shop_web", Requests(500 * MILLI, 64 * MI))
    assert set(task.ports) == {Port("tcp", 80, 8088)}


def test_a_machine_that_joined_a_swarm_twice_is_two_nodes(written):
    (node,) = json.loads((DATA / "swarm-nodes.json").read_text())

    cluster = written(
        [
            node | {"ID": "old", "Status": {"State": "down"}},
            node | {"ID": "new", "Spec": {"Availability": "drain"}},
        ]
    )

    assert [(each.name, each.status) for each in cluster.nodes] == [
        ("vm (old)", "down"),
        ("vm (new)", "drain"),
    ]
