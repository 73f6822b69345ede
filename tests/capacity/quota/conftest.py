import json

import pytest

from auditor.jobs.quota import review_quota


@pytest.fixture
def review(tmp_path):
    """Review Kubernetes objects, saved as `kubectl get -o json` would save them."""

    def run(candidates, state, **options):
        for name, items in (("candidates.json", candidates), ("state.json", state)):
            (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        return review_quota([str(tmp_path / "candidates.json")], [str(tmp_path / "state.json")], **options)

    return run
