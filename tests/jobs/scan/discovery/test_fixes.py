"""Each fix is applied as it is printed, and the next scan is clean."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness.podman import disposable_podman
from harness.swarm import disposable_swarm, wait_until

pytestmark = pytest.mark.system

MANIFEST = """
apiVersion: v1
kind: Pod
metadata: {name: api, annotations: {io.podman.annotations.init.container.type: always}}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 0
  initContainers:
  - name: setup
    image: &image docker.io/library/busybox:latest
    imagePullPolicy: Never
    command: [/bin/sleep, "0"]
  containers:
  - name: app
    image: *image
    imagePullPolicy: Never
    command: [/bin/sh, -c, "trap exit TERM; /bin/sleep 600 & wait"]
    resources: {limits: {memory: 32Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers:
      - name: app
        image: docker.io/library/busybox:latest
        imagePullPolicy: Never
        command: [/bin/sh, -c, "trap exit TERM; /bin/sleep 600 & wait"]
        resources: {limits: {memory: 40Mi}}
"""


def set_key(file, service, key, value):
    project = json.loads(Path(file).read_text())
    *parents, last = key.split(".")
    place = project["services"][service]
    for parent in parents:
        place = place.setdefault(parent, {})
    place[last] = value
    Path(file).write_text(json.dumps(project))


def test_a_required_limit_is_asked_for_in_the_services_own_style(engine, scan, user):
    long = {"deploy": {"resources": {"limits": {"memory": "32m"}}}}
    file = user.write("p/compose.yaml", a={"mem_limit": "32m"}, b=long, c={})
    user.up("-f", file)

    fixes = {each["workload"]: each["fix"] for each in user.findings(scan("--require", "cpu"))}
    unread = user.findings(scan("--require", "cpu", "--no-discover"))[0]["fix"]
    for name, fix in fixes.items():
        set_key(file, name.removeprefix("p/"), re.fullmatch("Set `(.*)`.", fix)[1], "0.5")
    user.obey(scan("--require", "cpu"))

    assert list(fixes.values()) == ["Set `cpus`.", "Set `deploy.resources.limits.cpus`.", "Set `cpus`."]
    assert unread.startswith("Set `cpus` (or `deploy")
    assert user.is_clean(scan("--require", "cpu"))


def test_named_files_get_the_same_cures(engine, scan, user):
    user.up("-f", user.write("p/compose.yaml", a={"pids_limit": 10}, b={"pids_limit": 10}))
    files = "p/compose.yaml", user.write("p/prod.yaml", a={"pids_limit": 5})
    user.run("docker", "update", "--pids-limit=20", "p-b-1")
    shutil.copytree("p", "checkout/p")

    elsewhere, result = scan("checkout/p"), scan(*files)
    user.obey(result)

    # To deploy from another checkout would move its bind mounts.
    assert [each["command"] for each in user.findings(elsewhere)] == [None]
    assert "it was made from /" in user.findings(result)[0]["message"]
    assert user.is_clean(scan(*files))


def test_an_old_compose_is_named_and_replaced(engine, scan, user, compose_labels):
    file = user.write("shop/compose.yaml", web={"deploy": {"resources": {"limits": {"memory": "32m"}}}})
    old = {"com.docker.compose.version": "1.11.2", "com.docker.compose.config-hash": "0" * 64}
    engine.run("shop_web_1", compose_labels("web") | old)

    result = scan(file)
    user.obey(result)

    assert "Compose 1.11.2 made the container, and does not pass on" in result.messages("limit-missing")[0]
    assert user.is_clean(scan(file))


def test_the_first_composes_relative_paths_are_found(engine, scan, user):
    user.run("/usr/bin/docker-compose", "-f", user.write("a/p/x.yml", web={"pids_limit": 10}), "up", "-d")
    user.run("docker", "update", "--pids-limit=20", "p_web_1")

    result = scan()
    user.obey(result)

    assert "Compose 1.29" in result.messages("limit-different")[0]
    assert user.is_clean(scan())


def test_plain_containers_are_updated_or_restarted(engine, scan, user, write_cgroup):
    Path(".auditor.yaml").write_text("limits: {legacy-*: {cpu: 250m, memory: 96Mi, pids: 20}}")
    engine.run("legacy-bare")
    engine.run("legacy-quota", CpuQuota=25_000, CpuPeriod=50_000, Memory=32 << 20, MemorySwap=32 << 20)
    write_cgroup(engine, engine.run("rewritten", PidsLimit=10), "pids", 99)

    result = scan()
    user.obey(result)
    mended = scan()

    assert all(each["command"] for each in user.findings(result))
    assert user.is_clean(mended)
    assert mended.replicas["legacy-quota", 1]["host_config"]["MemorySwap"] == 96 << 20


def test_with_no_file_each_deployer_is_asked_in_its_own_words(engine, scan, user):
    engine.run("by-hand")
    engine.run("job", {"com.hashicorp.nomad.alloc_id": "1"})

    fixes = [each["fix"] for each in user.findings(scan("--require", "memory"))]

    assert fixes == ["Set `docker run --memory`.", "Set `resources.memory`."]


def test_a_stack_is_mended_at_the_hop_that_lost_the_limit(scan, user):
    with disposable_swarm(1) as formed:
        url = formed.manager.url

        def service(**limits):
            command = ["/bin/sh", "-c", "trap exit TERM; /bin/sleep 600 & wait"]
            deploy = {"resources": {"limits": limits}, "update_config": {"monitor": "1ms"}}
            return {"image": formed.image_id, "command": command, "deploy": deploy, "networks": ["host"]}

        def settled():
            return len(formed.manager.client.containers(stopped_too=False)) == 2

        services = {"a": service(memory="${MEM:-0}", pids=10), "b": service(pids=10)}
        Path("s").mkdir()
        Path("s/compose.yaml").write_text(
            json.dumps({"services": services, "networks": {"host": {"external": True}}})
        )
        Path("s/.env").write_text("MEM=32m")
        deploy = ["stack", "deploy", "--detach", "--resolve-image=never", "-c", "s/compose.yaml", "s"]
        user.run("docker", "-H", url, *deploy)
        wait_until(settled, "the tasks to start")
        task = user.run("docker", "-H", url, "ps", "-q", "--filter=name=s_b").strip()
        user.run("docker", "-H", url, "update", "--pids-limit=99", task)

        result = scan("s", "--host", url)
        required = scan("--host", url, "--require", "cpu", "--name", "s_a")
        user.obey(result)
        wait_until(settled, "the new tasks to start")

        lost, updated = user.findings(result)
        assert "reads no .env" in lost["message"]
        assert lost["command"].endswith("service update --limit-memory=32m s_a")
        assert updated["command"].endswith("service update --force s_b")
        assert user.findings(required)[0]["fix"] == "Set `deploy.resources.limits.cpus`."
        assert user.is_clean(scan("s", "--host", url))


@pytest.fixture(scope="module")
def podman():
    with disposable_podman() as service:
        yield service


def test_podman_compose_is_named_for_what_it_drops(podman, scan, user, examples):
    shutil.copytree(examples / "podman-compose", "demo")
    file = Path("demo/compose.yaml")
    user.run("podman-compose", "--in-pod=false", "-f", file, "up", "-d", CONTAINER_HOST=podman.url)

    result = scan("--host", podman.url)
    cpu, swap = user.findings(result)
    file.write_text(file.read_text().replace("cpu_quota: 25000", re.search("`(cpus: .*?)`", cpu["fix"])[1]))
    user.obey(result)

    assert re.search(r"podman-compose 1\.6\.\d+ made .* does not pass on `cpu_quota`", cpu["message"])
    assert "does not pass on `memswap_limit`" in swap["message"]
    assert user.is_clean(scan("--host", podman.url, "--name", "demo/*"))
    user.run("podman-compose", "-f", file, "down", CONTAINER_HOST=podman.url)


def test_played_pods_match_their_manifest(podman, scan, user):
    # Podman insists on the file where the variable is set.
    Path(os.environ["DOCKER_CONFIG"], "config.json").write_text("{}")
    manifest = Path("pods.yaml")
    manifest.write_text(MANIFEST)
    user.run("podman", "--url", podman.url, "kube", "play", manifest)

    named, plain = scan(manifest, "--host", podman.url, "--exclude", "demo/*"), scan("--host", podman.url)
    manifest.write_text(MANIFEST.replace("40Mi", "48Mi"))
    edited = scan(manifest, "--host", podman.url)
    user.obey(edited)

    assert (user.is_clean(named), named.verdict("api", "memory")) == (True, ("enforced", None))
    assert [name for name, _ in plain.replicas if "infra" in name] == []
    assert edited.verdict("web", "memory") == ("different", "engine")
    assert user.is_clean(scan(manifest, "--host", podman.url, "--exclude", "demo/*"))
