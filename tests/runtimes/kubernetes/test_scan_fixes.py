"""The edits and the rarer commands that a scan of a cluster prints, each applied and scanned again."""

import json
import re

import pytest

from harness.clusters import deployment, wait_for
from tests.runtimes.kubernetes.test_scan import HELD, USUAL, alarms, space, verdicts  # noqa: F401

pytestmark = pytest.mark.system


def container_of(item):
    return item["spec"]["template"]["spec"]["containers"][0]


def test_a_required_limit_goes_where_the_fix_says(space):  # noqa: F811
    web = deployment("web", {"cpu": "250m"}, nodeName="n1")
    space.start(web)
    file = space.file(web)

    (required,) = alarms(space.scan(file, "--require=memory"))
    block, group, name = re.fullmatch("Set `(.*)`.", required["fix"])[1].split(".")
    container_of(web)[block][group][name] = "64Mi"
    space.mend(space.scan(space.file(web), "--require=memory"), "web")

    assert space.scan(file, "--require=memory")["exit_status"] == 0


def test_a_patch_lowers_a_request_and_removes_a_limit(space):  # noqa: F811
    web = deployment("web", USUAL, nodeName="n1")
    container_of(web)["resources"]["requests"] = {"cpu": "1m", "memory": "128Mi"}
    space.start(web)
    file = space.file(deployment("web", {"memory": "64Mi"}))

    space.mend(space.scan(file), "web")

    assert verdicts(space.scan(file)) == ["unlimited enforced"]


def test_a_pod_that_was_resized_in_place_is_made_again(space):  # noqa: F811
    (pod,) = space.start(deployment("web", USUAL, nodeName="n1"))
    patch = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "500m"}}}]}}
    space.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=resize", "-p", json.dumps(patch))

    # The kernel holds the declared limit until the kubelet acts, and then the pod is in transit.
    record = wait_for("the resize", lambda: (found := space.scan())["exit_status"] == 2 and found)
    space.mend(record, "web")

    assert "resize in place" in alarms(record)[0]["message"]
    assert verdicts(space.scan()) == [HELD]
