"""Random clusters, with the pods that Kubernetes 1.34's own scheduler and controllers put on each node.

Each workload fills every node that will have it, so the counts do not depend on how ties are broken.
"""

import json
from collections import Counter
from pathlib import Path

import pytest

from auditor.capacity.placement import place
from auditor.runtimes import read_node_item
from auditor.sources import load
from auditor.sources.nodes import load_nodes

RECORDING = Path(__file__).parent.parent / "data/nodes/kube-scheduler.jsonl"
CASES = [json.loads(line) for line in RECORDING.read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["workload"]["metadata"]["name"])
def test_agrees_with_kube_scheduler(case, tmp_path):
    workload, state = tmp_path / "workload.json", tmp_path / "state.json"
    workload.write_text(json.dumps(case["workload"]))
    state.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": case["state"]}))

    placed = place(
        load([str(workload)]).workloads, load_nodes([str(state)], (), read_node_item).nodes, "planner"
    )

    assert Counter(each.placement.node or "pending" for each in placed.assignments) == case["pods"]
