from pathlib import Path

import pytest

from auditor.sources import load

COMPOSE = {
    "compose.yaml": """\
services:
  web:
    extends: {file: base.yaml, service: base}
    cpus: 0.5
    mem_limit: 64m
""",
    "base.yaml": "services:\n  base:\n    image: web\n    pids_limit: 50\n",
    "compose.override.yaml": "services:\n  web:\n    mem_limit: 96m\n",
}
DEPLOY = {
    "compose.yaml": """\
x-limits: &limits
  cpus: "0.5"
  memory: 64m
  pids: 50
services:
  web:
    image: web
    deploy: {resources: {limits: *limits}}
""",
    "compose.override.yaml": "services:\n  web:\n    deploy:\n      resources: {limits: {pids: 60}}\n",
}
POD = """\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - name: web
    image: web
    resources:
      limits:
        cpu: 500m
        memory: 64Mi
"""
ORCH = "name: web\nimage: web\nreplicas: 1\nresources:\n  cpu: 500m\n  memory: 64Mi\n"


@pytest.mark.parametrize(
    ("files", "places"),
    [
        (COMPOSE, {"cpu": "compose.yaml:4", "memory": "compose.override.yaml:3", "pids": "base.yaml:4"}),
        (DEPLOY, {"cpu": "compose.yaml:2", "memory": "compose.yaml:3", "pids": "compose.override.yaml:4"}),
        ({"pod.yaml": POD}, {"cpu": "pod.yaml:10", "memory": "pod.yaml:11"}),
        ({"web.yaml": ORCH}, {"cpu": "web.yaml:5", "memory": "web.yaml:6"}),
    ],
    ids=["compose", "compose deploy", "kubernetes", "orch"],
)
def test_each_limit_knows_the_line_that_sets_it(tmp_path, files, places):
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    (workload,) = load([str(tmp_path)]).workloads

    origins = workload.containers[0].origins
    assert {resource: f"{Path(at.file).name}:{at.line}" for resource, at in origins} == places
