import json
from pathlib import Path

import pytest

from harness.bench import plan_inputs

DATA = Path(__file__).parent.parent / "data/nodes"
TWO_WORKERS = "nodes:\n" + "".join(
    f"  - {{name: {name}, cpu: 2, memory: 4Gi, labels: {{role: worker}}}}\n" for name in ("w1", "w2")
)
STRATEGIES = pytest.mark.parametrize("strategy", ["planner", "round-robin"])


@pytest.fixture
def plan(auditor):
    return lambda *arguments, **options: auditor("plan", *arguments, "--format", "json", **options)


def places(outcome):
    return [(replica["workload"], replica["node"]) for replica in outcome.json["replicas"]]


def codes(outcome):
    return {finding["code"]: finding["severity"] for finding in outcome.json["findings"]}


def test_the_planner_leaves_the_second_replica_on_a_port_unplaced(plan, examples):
    outcome = plan(examples / "port-clash.yaml", "--nodes", examples / "nodes.yaml")

    port = {"protocol": "tcp", "container": 80, "public": 8088}
    reason = "w1: host port TCP 8088 is taken"
    assert outcome.status == 2
    assert outcome.json["replicas"] == [
        {"workload": "port-clash", "replica": 1, "node": "w1", "ports": [port], "reason": None},
        {"workload": "port-clash", "replica": 2, "node": None, "ports": [], "reason": reason},
    ]


def test_round_robin_assigns_both_and_is_flagged(plan, examples):
    outcome = plan(
        examples / "port-clash.yaml", "--nodes", examples / "nodes.yaml", "--strategy", "round-robin"
    )

    assert (outcome.status, places(outcome)) == (2, [("port-clash", "w1")] * 2)
    assert codes(outcome) == {"round-robin-port-clash": "error"}


@STRATEGIES
def test_a_second_worker_clears_the_clash(plan, examples, strategy):
    outcome = plan(examples / "port-clash.yaml", "--nodes", "-", "--strategy", strategy, stdin=TWO_WORKERS)

    assert (outcome.status, codes(outcome)) == (0, {})
    assert places(outcome) == [("port-clash", "w1"), ("port-clash", "w2")]


@STRATEGIES
@pytest.mark.parametrize(("protocol", "status"), [("tcp", 2), ("udp", 0)])
def test_udp_for_one_of_two_services_clears_the_clash(plan, examples, tmp_path, strategy, protocol, status):
    for name, used in (("a", "tcp"), ("b", protocol)):
        ports = [{"protocol": used, "container_port": 80, "published_port": 8088}]
        spec = {"name": name, "image": "nginx:1.27", "replicas": 1, "ports": ports}
        (tmp_path / f"{name}.json").write_text(json.dumps({"spec": spec}))

    assert (
        plan("a.json", "b.json", "--nodes", examples / "nodes.yaml", "--strategy", strategy).status == status
    )


def test_the_default_warns_where_only_round_robin_goes_wrong(plan, examples):
    arguments = (examples / "atlas.yaml", "--nodes", "-")
    nodes = TWO_WORKERS.replace("worker", "storage", 1)

    outcome = plan(*arguments, stdin=nodes)

    assert (outcome.status, places(outcome)) == (0, [("atlas-api", "w2")] * 3)
    assert codes(outcome) == {"round-robin-ignores-labels": "warning"}
    assert plan(*arguments, "--fail-on", "warning", stdin=nodes).status == 2


def test_the_table_shows_each_node_with_bars(auditor, examples):
    state = [
        part for name in ("nodes", "tasks", "services") for part in ("--nodes", DATA / f"orch-{name}.json")
    ]

    outcome = auditor("plan", examples / "port-clash.yaml", *state, COLUMNS="200")

    assert "w1: host port TCP 8088 is taken" in outcome.stdout
    assert "w3: not ready (draining)" in outcome.stdout
    cpu_row = next(line for line in outcome.stdout.splitlines() if line.startswith("w1 "))
    assert [word for word in cpu_row.split() if word.isascii()] == [
        *("w1", "2", "CPU", "1500m", "500m", "3", "CPU", "1.50x")
    ]
    assert "█" in cpu_row
    assert "ports that other processes hold" in outcome.stdout


def test_kubernetes_workloads(plan):
    manifests = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  template:
    spec:
      containers: [{name: agent, image: busybox}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  template:
    spec:
      nodeSelector: {disk: ssd}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]
      containers: [{name: web, image: nginx, resources: {requests: {cpu: 930m}}}]
"""

    outcome = plan("-", "--nodes", DATA / "kubernetes.yaml", stdin=manifests)

    assert places(outcome) == [("agent", "cordoned"), ("agent", "worker"), ("web", "worker"), ("web", None)]
    assert codes(outcome).items() >= {"replica-unplaced": "error", "rule-not-modelled": "warning"}.items()
    assert "podAntiAffinity" in outcome.stdout


@pytest.mark.system
def test_a_stack_on_swarm_nodes(plan, tmp_path):
    (tmp_path / "stack.yaml").write_text("""
services:
  mesh:
    image: nginx
    ports: ["8080:80"]
    deploy:
      replicas: 2
      placement: {constraints: [node.labels.disk == ssd, node.role == Manager]}
  host:
    image: nginx
    ports: [{target: 80, published: 8088, mode: host}]
    deploy: {replicas: 2}
  agent:
    image: nginx
    deploy: {mode: global}
""")

    outcome = plan("stack.yaml", "--nodes", DATA / "swarm-nodes.json")

    assert places(outcome) == [
        ("mesh", "vm"),
        ("mesh", "vm"),
        ("host", "vm"),
        ("host", None),
        ("agent", "vm"),
    ]


@pytest.mark.system
def test_a_plain_compose_file_has_ingress_ports_only_on_swarm_nodes(plan, examples):
    compose = "services:\n  web: {image: nginx, ports: ['8088:80'], deploy: {replicas: 2}}\n"

    assert plan("-", "--nodes", examples / "nodes.yaml", stdin=compose).status == 2
    assert plan("-", "--nodes", DATA / "swarm-nodes.json", stdin=compose).status == 0


def test_standard_input_cannot_be_both(plan):
    outcome = plan("-", "--nodes", "-")

    assert (outcome.status, outcome.json["errors"][0]["category"]) == (1, "usage")


def test_a_large_plan_is_folded_in_the_table_and_whole_in_json(auditor, tmp_path):
    arguments = plan_inputs.write(tmp_path, replicas=400, nodes=20)

    table, whole = auditor(*arguments), auditor(*arguments, "--format", "json").json

    assert (table.status, len(whole["replicas"])) == (2, 400)
    assert table.stdout.count("\nbig ") == 1
    shortfall = whole["unplaced"][-1]
    assert (shortfall["workload"], shortfall["replicas"]) == ("with-one-port", 80)
    assert sum(len(refusal["nodes"]) for refusal in shortfall["refusals"]) == 20
