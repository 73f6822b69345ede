"""A real Swarm of three nodes, scanned from its manager."""

import pytest

from auditor.runtimes.docker.swarm import api
from auditor.runtimes.docker.swarm.objects import STACK_LABEL
from harness.proxy import FaultProxy
from harness.swarm import disposable_swarm, wait_until

pytestmark = pytest.mark.system

MIB = 1 << 20
STACK = {STACK_LABEL: "shop"}
WEB = {"deploy": {"replicas": 3, "resources": {"limits": {"cpus": "0.5", "memory": "64m", "pids": 20}}}}


@pytest.fixture(scope="module")
def swarm():
    with disposable_swarm() as formed:
        container = {
            "Image": formed.image_id,
            "Command": ["sleep", "600"],
            "Labels": STACK,
            "StopSignal": "KILL",
        }
        limits = {"NanoCPUs": 500_000_000, "MemoryBytes": 64 * MIB, "Pids": 20}
        spec = {
            "Name": "shop_web",
            "Labels": STACK,
            "Mode": {"Replicated": {"Replicas": 3}},
            "TaskTemplate": {
                "ContainerSpec": container,
                "Resources": {"Limits": limits},
                "Placement": {"MaxReplicas": 1},
            },
        }
        formed.running_tasks(api.create_service(formed.manager.client, spec), 3)
        yield formed


def task_on(swarm, node):
    return next(t for t in api.tasks(swarm.manager.client) if t.node_id == node.client.host.swarm_node_id)


def test_a_cgroup_changed_on_a_worker_is_found_from_the_manager(
    swarm, scan, compose_file, write_cgroup, auditor
):
    worker = swarm.nodes[2]
    task = task_on(swarm, worker)
    before = [node.container_ids() for node in swarm.nodes]
    write_cgroup(worker, task.container_id, "cpu", None)
    try:
        with FaultProxy(swarm.manager.socket, tcp=True) as proxy:
            result = scan(compose_file(web=WEB), "--host", proxy.url, "--agent")
            verified = auditor("verify", result.path, "--host", proxy.url)
    finally:
        write_cgroup(worker, task.container_id, "cpu", 50_000)

    assert result.status == 2
    lost = [
        (
            each["placement"]["node"],
            each["replica"],
            check["verdict"],
            check["lost_at"],
            list(check["values"]),
        )
        for each in result.record["replicas"]
        for check in each["checks"]
        if check["verdict"] != "enforced"
    ]
    assert lost == [("node3", task.slot, "missing", "kernel", ["declared", "service", "task", "kernel"])]
    assert [call.path for call in proxy.calls if call.method == "POST"] == ["/services/create"]
    cleanup = result.record["cleanup"]
    assert cleanup["verified"]
    assert sorted(each["kind"] for each in cleanup["objects"] if each["kind"] != "container") == [
        "service",
        *["task"] * 3,
    ]
    assert verified.status == 0
    wait_until(
        lambda: [node.container_ids() for node in swarm.nodes] == before, "the workers have cleaned up"
    )


def test_without_the_agent_other_nodes_are_configured_and_only_gets_are_sent(swarm, scan):
    with FaultProxy(swarm.manager.socket) as proxy:
        result = scan("--host", proxy.url)

    assert result.status == 3
    assert {call.method for call in proxy.calls} == {"GET"}
    assert {r["placement"]["node"]: r["checks"][0]["verdict"] for r in result.record["replicas"]} == {
        "node1": "enforced",
        "node2": "configured",
        "node3": "configured",
    }
    assert [host["cpus"] for host in result.record["engines"]] == [swarm.manager.client.host.cpus] * 3


def test_a_limit_that_the_service_lacks_is_found_without_the_agent(swarm, scan, compose_file):
    declared = {"deploy": {"replicas": 4, "resources": {"limits": {"memory": "32m"}}}}

    result = scan(compose_file(web=declared), "--host", swarm.manager.url)

    assert [result.verdict("web", "memory", slot) for slot in (1, 2, 3, 4)] == [
        *[("different", "service")] * 3,
        ("not-running", None),
    ]


def test_naming_every_node_counts_each_task_once(swarm, scan, compose_file):
    result = scan(compose_file(web=WEB), *(f"--host={node.url}" for node in reversed(swarm.nodes)))

    assert result.status == 0
    assert [list(each["checks"][0]["values"]) for each in result.record["replicas"]] == [
        ["declared", "service", "task", "engine", "kernel"]
    ] * 3


def test_a_worker_alone_cannot_count_replicas(swarm, scan, compose_file):
    result = scan(compose_file(web=WEB), "--host", swarm.nodes[1].url)

    assert result.status == 3
    assert "only a manager" in result.messages("replica-unchecked")[0]


def test_a_node_that_lacks_the_image_is_unverified_and_the_rest_are_read(swarm, scan):
    manager = swarm.manager.client
    container_id = task_on(swarm, swarm.manager).container_id
    manager.api.send("POST", "/commit", {"container": container_id, "repo": "private", "pause": 0}, {})
    swarm.nodes[1].client.api.send(
        "POST", "/images/load", body=manager.api.send("GET", "/images/private/get")
    )

    result = scan("--host", swarm.manager.url, "--agent", "--image", "private")

    assert result.status == 3
    (message,) = result.messages("kernel-unread")
    assert "node3" in message
    assert "--pull" in message
    assert result.record["cleanup"]["verified"]


def test_a_task_that_cannot_be_placed_says_why(swarm, scan, compose_file):
    manager = swarm.manager.client
    container = {"Image": swarm.image_id, "Labels": STACK}
    template = {"ContainerSpec": container, "Placement": {"Constraints": ["node.labels.none==such"]}}
    service_id = api.create_service(manager, {"Name": "shop_db", "TaskTemplate": template})
    try:
        wait_until(lambda: any(task.status.err for task in api.tasks(manager, [service_id])), "it is pending")
        result = scan(compose_file(db={"pids_limit": 5}), "--host", swarm.manager.url, "--name", "db")
    finally:
        manager.api.send("DELETE", f"/services/{service_id}")

    assert result.status == 2
    assert "no suitable node" in result.messages("replica-not-running")[0]


def test_with_no_file_a_stuck_update_is_a_loss_at_the_task(swarm, scan):
    manager = swarm.manager.client
    container = {"Image": swarm.image_id, "Command": ["sleep", "600"], "StopSignal": "KILL"}
    template = {"ContainerSpec": container, "Placement": {"Constraints": ["node.role==manager"]}}
    spec = {"Name": "stuck", "TaskTemplate": template, "UpdateConfig": {"Order": "start-first"}}
    service_id = api.create_service(manager, spec)
    try:
        swarm.running_tasks(service_id, 1)
        template["Resources"] = {"Limits": {"MemoryBytes": 96 * MIB}, "Reservations": {"NanoCPUs": 10**12}}
        version = manager.api.get(f"/services/{service_id}", dict)["Version"]["Index"]
        manager.api.send("POST", f"/services/{service_id}/update", {"version": version}, spec)
        wait_until(lambda: any(task.status.err for task in api.tasks(manager, [service_id])), "it is pending")
        result = scan("--host", swarm.manager.url, "--name", "stuck")
    finally:
        manager.api.send("DELETE", f"/services/{service_id}")

    assert (result.status, result.verdict("stuck", "memory")) == (2, ("missing", "task"))
    assert "insufficient resources" in result.messages("limit-missing")[0]
