import json
import shutil

import pytest

from auditor.runtimes.docker.identity import describe
from auditor.runtimes.docker.swarm import api as swarm
from harness.engines import disposable_engine
from harness.swarm import disposable_swarm, wait_until

pytestmark = pytest.mark.system

SWARM = ("--path", "swarm")


def limited(reservations=None, constraints=(), deploy=None, **limits):
    resources = {"limits": limits, "reservations": reservations or {}}
    return {"deploy": {"resources": resources, "placement": {"constraints": constraints}, **(deploy or {})}}


@pytest.fixture(scope="module")
def one_node():
    with disposable_engine(network=True) as engine:
        swarm.become_manager(engine.client)
        yield engine


@pytest.fixture
def manager(one_node, monkeypatch, clean_environment):
    """A user's own Swarm, in which no run may leave anything."""
    monkeypatch.setenv("DOCKER_HOST", one_node.url)
    yield one_node
    assert (swarm.services(one_node.client), one_node.container_ids()) == ([], set())


def test_the_shop_holds_through_compose_and_loses_two_limits_through_swarm(run, examples):
    ran = run(examples / "shop", "--path", "compose", *SWARM, "--private-engine")

    assert (ran.status, ran.record["cleanup"]["verified"]) == (2, True)
    assert ran.outcomes("compose") == {(resource, "enforced", None) for resource in ("cpu", "memory", "pids")}
    assert ran.outcomes("swarm") == {
        ("cpu", "enforced", None),
        ("memory", "missing", "resolved"),
        ("pids", "missing", "resolved"),
    }
    assert list(ran.values("swarm", "cpu")) == ["declared", "resolved", "service", "task", "engine", "kernel"]
    placements = [row["placement"] for row in ran.rows("swarm")]
    node = ran.record["engines"][0]["name"]
    assert [(each["strategy"], each["node"], each["assumed"]) for each in placements] == [
        ("swarm", node, False)
    ] * 2


def test_the_shop_holds_once_the_variable_is_exported_and_both_files_are_named(
    run, manager, examples, tmp_path
):
    folder = shutil.copytree(examples / "shop", tmp_path / 'shop, "é"')

    ran = run(folder / "compose.yaml", folder / "compose.override.yaml", *SWARM, WEB_MEMORY="96M")

    assert (ran.status, len(ran.outcomes("swarm")), ran.verdicts("swarm")) == (0, 3, {"enforced"})
    assert ran.values("swarm", "memory")["kernel"] == 96 << 20


def test_an_old_api_version_loses_the_pids_limit_or_is_refused(run, manager, project):
    file = project(web=limited(pids=20, memory="64M")) / "compose.yaml"

    ran = run("-", *SWARM, stdin=file.read_text(), DOCKER_API_VERSION="1.40")

    if manager.client.api.get("/version", dict)["MinAPIVersion"] > "1.40":
        assert (ran.status, ran.errors[0][0]) == (3, "deployer")
        assert "1.40 is too old" in ran.stderr
        return
    assert ran.status == 2
    assert ran.outcomes("swarm") == {("pids", "missing", "service"), ("memory", "enforced", None)}


def test_a_cli_that_waits_by_default_is_told_not_to(run, manager, project, wrap):
    wrap("docker", "deploy", 'case "$*" in *--detach* | *--help*) ;; *) set -- "$@" --detach=false ;; esac')
    folder = project(web=limited(memory="64M", constraints=["node.labels.zone==none"]))

    ran = run(folder, *SWARM, "--deploy-timeout=30")

    assert (ran.status, ran.verdicts("swarm")) == (2, {"not-running"})


def test_rounding_raises_no_false_alarm(run, manager, project):
    folder = project(float=limited(cpus="1.05", memory="100000000"), third=limited(cpus="0.333333333"))

    ran = run(folder, *SWARM)

    assert (ran.status, ran.verdicts("swarm")) == (0, {"enforced"})


def test_what_swarm_will_not_run_has_its_reason_and_hides_nothing_else(run, manager, project):
    folder = project(
        refused=limited(memory="1M"),
        rejected=limited(memory="5M"),
        pending=limited(memory="64M", reservations={"cpus": "4096"}),
        elsewhere=limited(memory="64M", constraints=["node.role == worker"]),
        nowhere=limited(memory="64M", constraints=["node.labels.price == $$5"], deploy={"mode": "global"}),
        huge=limited(cpus="4096"),
        sound=limited(memory="64M", constraints=["node.role == manager"], deploy={"mode": "global"}),
        scaled=limited(memory="64M"),
    )
    override = {"scaled": {"deploy": {"replicas": 2}}, "added": {"image": "x", **limited(memory="64M")}}
    (folder / "compose.override.yaml").write_text(json.dumps({"services": override}))

    ran = run(folder, *SWARM)

    assert (ran.status, ran.errors) == (2, [])
    for name, words in {
        "refused": "at least 4MiB",
        "rejected": "rejected: Minimum memory limit",
        "pending": "pending: no suitable node (insufficient resources",
        "elsewhere": "constraints not satisfied",
        "nowhere": "no node meets",
        "added": "no such service",
    }.items():
        assert ran.verdicts("swarm", name) == {"not-running"}
        assert words in ran.reason("swarm", name)
    assert ran.rows("swarm", "pending")[0]["placement"]["node"] is None
    assert ran.verdicts("swarm", "huge") == {"unchecked"}
    assert ran.verdicts("swarm", "sound") == {"enforced"}
    assert ran.rows("swarm", "sound")[0]["placement"]["assumed"] is False
    assert [row["observation"]["state"] for row in ran.rows("swarm", "scaled")] == ["running", "not-running"]


def test_a_variable_that_only_compose_finds_is_named(run, manager, project):
    folder = project(
        web={"environment": {"TOKEN": "${TOKEN:?}"}, "deploy": {"resources": {"limits": {"pids": 9}}}}
    )
    (folder / ".env").write_text("TOKEN=abc\n")

    ran = run(folder, *SWARM)

    assert (ran.status, ran.verdicts("swarm")) == (2, {"not-running"})
    assert "required variable TOKEN is missing a value" in ran.stderr


def test_files_that_a_stack_refuses_are_not_running(run, manager, project):
    ran = run(project(web={"mem_limit": "64m"}), *SWARM, "--path", "direct")

    assert (ran.status, ran.verdicts("swarm"), ran.verdicts("direct")) == (2, {"not-running"}, {"enforced"})
    assert "forbidden properties" in ran.stderr
    assert "forbidden properties" not in ran.text


def test_orch_and_kubernetes_go_through_the_api_with_their_labels_assumed(run, examples, tmp_path):
    containers = [
        {"name": name, "image": "x", "resources": {"limits": {"cpu": "100m", "memory": memory}}}
        for name, memory in (("app", "64Mi"), ("proxy", "32Mi"))
    ]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": {"containers": containers}}
    (tmp_path / "pod.json").write_text(json.dumps(pod))

    ran = run(examples / "atlas.yaml", "pod.json", *SWARM, "--private-engine")

    assert (ran.status, ran.verdicts("swarm")) == (0, {"enforced"})
    assert [row["placement"]["assumed"] for row in ran.rows("swarm")] == [True] * 3 + [False] * 2
    assert [row["host_config"]["Memory"] for row in ran.rows("swarm", "pod")] == [64 << 20, 32 << 20]
    booked = [row["placement"]["reserved"]["nano_cpus"] for row in ran.rows("swarm", "atlas-api")]
    assert booked == [None, 250_000_000, 500_000_000]


def test_a_stack_deploy_that_hangs_is_ended_and_its_services_are_removed(
    run, manager, project, wrap, is_alive, tmp_path
):
    real = shutil.which("docker")
    wrap("docker", "deploy", f'echo $$ > {tmp_path}/pid; {real} "$@"; exec sleep 600')

    ran = run(project(web=limited(memory="64M")), *SWARM, "--deploy-timeout", "2")

    assert (ran.status, ran.record["cleanup"]["verified"]) == (3, True)
    assert "did not finish within 2 s" in ran.errors[0][1]
    assert not is_alive(tmp_path / "pid")


def test_a_users_engine_is_never_made_a_swarm(run, engine, orch_file):
    ran = run(orch_file(), *SWARM)

    assert (ran.status, ran.errors[0][0]) == (3, "guard")
    assert describe(engine.client.api).swarm_node_id is None


def test_a_task_on_another_node_is_placed_for_real_and_never_enforced(run, orch_file):
    with disposable_swarm(2) as cluster:
        ran = run(orch_file(replicas=2), *SWARM, "--shared-host", DOCKER_HOST=cluster.manager.url)

        assert [node.client.containers() for node in cluster.nodes] == [[], []]
        wait_until(
            lambda: not cluster.nodes[1].container_ids(), "the worker has removed its stopped container"
        )
    verdicts = {row["placement"]["node"]: row["checks"][0]["verdict"] for row in ran.rows("swarm")}
    assert (ran.status, verdicts) == (3, {"node1": "enforced", "node2": "configured"})


def test_ports_are_not_published(run, orch_file):
    ran = run(orch_file(), *SWARM, "--private-engine", "--publish")

    assert (ran.status, ran.errors[0][0]) == (1, "usage")
