"""A stand-in that finds no node, on a shared cluster."""

from types import SimpleNamespace

import msgspec
import pytest

from auditor.runtimes.kubernetes import deploying
from auditor.runtimes.kubernetes.lab import MadePod, Progress

POD = MadePod("shop", "auditor-web", "uid")


@pytest.mark.parametrize(
    ("reason", "words", "excused"),
    [
        ("Unschedulable", "no room", False),
        ("SchedulingGated", "did not start", True),
        (None, "did not start", True),
    ],
)
def test_a_pending_stand_in_is_never_taken_to_run(reason, words, excused):
    conditions = [{"type": "PodScheduled", "reason": reason, "message": "no room"}] if reason else []
    stored = {"metadata": POD._asdict(), "status": {"phase": "Pending", "conditions": conditions}}
    lab = SimpleNamespace(
        owner=SimpleNamespace(host=SimpleNamespace(private=False)),
        create_pod=lambda *_: POD,
        watch=lambda *_: [{POD: msgspec.convert(stored, Progress)}],
        last_warning=lambda _: None,
        without_names=str,
    )
    order = SimpleNamespace(namespace="shop", workload=SimpleNamespace(name="web"), spec={})

    (outcome,) = deploying.deploy(lab, [order], 1, lambda _: None)

    assert words in outcome.reason
    assert outcome.excused == excused
