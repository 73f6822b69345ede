"""Real pods that suffer under limits which hold, each beside a healthy one that looks like it."""

import json
from contextlib import suppress

import pytest

from auditor.judge.catalogue.usage import HURTING
from harness.clusters import pod, wait_for
from harness.workloads import hog

pytestmark = pytest.mark.system

MIB = 1 << 20
REST = "exec sleep 600"


def running(name, script, limits, *, env=(), volume=None, **spec):
    made = pod(name, limits, nodeName="n1", **spec)
    container = made["spec"]["containers"][0]
    container |= {"command": ["sh", "-c", script], "env": list(env), "securityContext": {"runAsUser": 0}}
    container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    made["spec"]["volumes"] = [{"name": "data", "emptyDir": volume or {}}]
    return made


def test_each_cause_is_named_and_its_look_alike_is_not(cluster, auditor, tmp_path):
    small, roomy, in_memory = {"memory": "32Mi"}, {"memory": "64Mi"}, {"medium": "Memory"}
    once = f"[ -e /data/ran ] && {REST}; touch /data/ran; sleep 1"
    write = "dd if=/dev/zero of=/data/f bs=1M conv=fsync"
    heap = [{"name": "JAVA_TOOL_OPTIONS", "value": "-Dpassword=hunter2 -Xmx1g"}]
    # No JVM is in the image. The pod's spec is all that is read.
    java = f"java {{}} -jar app.jar hunter2; {REST}"
    pods = [
        running("restarted", f"{once}; exec {hog(64)}", small),
        running("crashed", f"{once}; exit 137", small),
        running("stopped", f"sleep 1; exec {hog(64)}", small, restartPolicy="Never"),
        running("parent", f"sleep 3; {hog(64)}; {REST}", small),
        running("above", f"while {hog(48)}; do sleep 2; done; {REST}", roomy),
        running("full", f"{write} count=60; {REST}", roomy, volume=in_memory),
        running("cache", f"{write} count=61; cat /data/f /data/f /data/f >/dev/null; {REST}", roomy),
        running("spinning", "while :; do :; done", {"cpu": "50m"}),
        running("idle", REST, {"cpu": "500m"}),
        running("heap", java.format(""), roomy, env=heap),
        running("overruled", java.format("-Xmx32m"), roomy, env=heap),
        running("volume", REST, roomy, volume=in_memory | {"sizeLimit": "1Gi"}),
    ]
    due = {
        ("restarted", "out-of-memory"),
        ("stopped", "out-of-memory"),
        ("parent", "out-of-memory"),
        ("above", "killed-from-above"),
        ("full", "near-limit"),
        ("spinning", "cpu-throttled"),
        ("heap", "setting-above-limit"),
        ("volume", "setting-above-limit"),
    }
    cluster.kubectl("create", "namespace", "usage")
    cluster.apply(*pods, namespace="usage")
    (above,) = cluster.wait_for_pods("app=above", namespace="usage")

    def squeezed():
        """The kernel refuses a limit below what is in use."""
        with suppress(OSError):
            cluster.set_limits(above, memory=32 * MIB)
            return True

    wait_for("a tighter limit on the pod", squeezed)

    def scanned():
        """The kubelet's counters may be 15 s old."""
        record = auditor("scan", "--kube", "--namespace=usage", "--format=json").json
        memory = {
            each["pod"]: check["usage"]
            for each in record["replicas"]
            for check in each["checks"]
            if check["resource"] == "memory" and check["usage"]
        }
        found = {
            (each["workload"].removeprefix("usage/"), each["code"]): each
            for each in record["findings"]
            if each["code"] in HURTING and each["severity"] == "warning"
        }
        print(sorted(found), memory)
        is_settled = len(memory) == len(pods) - 1 and memory["cache"]["peak"] > 58 * MIB
        return (record, found, memory) if is_settled and found.keys() >= due else None

    try:
        record, found, memory = wait_for("the counters", scanned, 120)
    finally:
        cluster.kubectl("delete", "namespace", "usage", "--wait=false")

    assert found.keys() == due
    assert "has restarted 1 time" in found["restarted", "out-of-memory"]["message"]
    assert "`resources.limits.memory`" in found["restarted", "out-of-memory"]["fix"]
    assert "tmpfs" in found["full", "near-limit"]["message"]
    assert 60 * MIB <= memory["full"]["current"] <= memory["full"]["peak"] <= 64 * MIB
    assert "hunter2" not in json.dumps(record)
    (tmp_path / "scan.json").write_text(json.dumps(record))
    assert auditor("verify", "scan.json").status == 0
