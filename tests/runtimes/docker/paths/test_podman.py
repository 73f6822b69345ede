import pytest

from harness.podman import disposable_podman

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def service():
    with disposable_podman() as podman:
        yield podman


@pytest.fixture
def podman(service, monkeypatch, clean_environment):
    monkeypatch.setenv("DOCKER_HOST", service.url)
    yield service
    service.remove_containers()


def test_run_through_compose_a_script_and_directly(run, podman, project, examples):
    folder = project(web={"cpus": 0.333333333, "mem_limit": 100_000_000, "pids_limit": 20})
    paths = ("compose", "command", "direct")

    ran = run(folder, *(f"--path={path}" for path in paths), "--deployer", examples / "deployers/script.yaml")

    assert (ran.status, ran.record["engines"][0]["product"]) == (0, "podman")
    assert [ran.verdicts(path) for path in paths] == [{"enforced"}] * 3
    assert podman.container_ids() == set()


def test_a_setting_that_it_refuses_is_not_running(run, podman, project):
    ran = run(
        project(swap={"mem_limit": "64m", "memswap_limit": "32m"}, tiny={"cpus": 0.005}), "--path=direct"
    )

    assert (ran.status, ran.verdicts("direct")) == (2, {"not-running"})


def test_scan(auditor, podman):
    podman.run("capped", Memory=64 << 20, NanoCpus=500_000_000, PidsLimit=20)
    podman.run("open", Memory=64 << 20)

    scanned = auditor("scan", "--require", "cpu", "--format", "json")

    cpu = {row["workload"]: row["checks"][0]["verdict"] for row in scanned.json["replicas"]}
    assert (scanned.status, cpu) == (2, {"capped": "enforced", "open": "unlimited"})


def test_cleanup_removes_only_the_run_that_is_named(auditor, podman):
    podman.run("left", {"auditor.run": "dead"})
    foreign = podman.run("foreign")

    found, removed = auditor("cleanup"), auditor("cleanup", "--run", "dead")

    assert (found.status, removed.status) == (4, 0)
    assert podman.container_ids() == {foreign}
