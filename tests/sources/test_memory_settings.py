"""`validate` warns where a file alone shows a setting above its limit."""

import json

import pytest
import yaml


def found(outcome):
    return {
        (each.get("container") or each["workload"], each["severity"])
        for each in outcome.json["findings"]
        if each["code"] == "setting-above-limit"
    }


@pytest.mark.system
def test_compose(auditor, tmp_path):
    heap = {"JAVA_TOOL_OPTIONS": "-Xmx1g -Dpassword=hunter2"}
    services = {
        "command": {"command": "java -Xmx1g -jar app.jar"},
        "variable": {"entrypoint": ["java"], "command": ["-jar", "app.jar"], "environment": heap},
        "shm": {"shm_size": "1g"},
        "tmpfs": {"tmpfs": "/tmp:size=1g"},
        "volume": {"volumes": [{"type": "tmpfs", "target": "/tmp", "tmpfs": {"size": "1g"}}]},
        "unknown": {"environment": heap},
        "other": {"command": "sleep 5", "environment": heap | {"UNSET": None}},
        "fits": {"command": "java -Xmx192m -jar app.jar", "environment": heap, "shm_size": "64m"},
        "swaps": {"command": "java -Xmx1g -jar app.jar", "memswap_limit": "2g"},
    }
    project = {name: {"image": "app", "mem_limit": "256m"} | each for name, each in services.items()}
    (tmp_path / "compose.yaml").write_text(json.dumps({"services": project}))

    outcome = auditor("validate", "compose.yaml", "--format=json")

    assert outcome.status == 0
    assert found(outcome) == {(name, "warning") for name in list(services)[:5]} | {("unknown", "info")}
    assert "hunter2" not in outcome.stdout


def test_kubernetes_and_the_fix_that_it_prints(auditor, tmp_path):
    def validated(heap, *options):
        secret = {"name": "_JAVA_OPTIONS", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}
        java = {"command": ["java"], "args": [f"-Xmx{heap}", "Main"]}
        containers = {"app": java | {"env": None}, "hidden": java | {"env": [secret]}}
        limited = {"image": "app", "resources": {"limits": {"memory": "256Mi"}}}
        spec = {"containers": [{"name": name} | limited | each for name, each in containers.items()]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "shop"}, "spec": spec}
        (tmp_path / "pod.yaml").write_text(yaml.safe_dump(pod))
        return auditor("validate", "pod.yaml", *options)

    assert found(validated("256m", "--format=json")) == {("app", "warning")}
    table = validated("1g").stdout
    assert table.startswith("WARNING: ")
    assert "down to 192Mi" in table
    assert validated("192m").stdout.startswith("OK: ")
