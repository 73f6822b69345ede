import pytest


@pytest.mark.system
def test_a_healthy_engine_on_this_machine(auditor, engine):
    outcome = auditor("doctor", "--format", "json")
    assert outcome.status == 0
    assert {"cpu", "memory", "pids"} <= set(outcome.json["machine"]["controllers"])
    assert all(ability["enforceable"] for ability in outcome.json["abilities"][:3])
    assert "can enforce CPU, memory and pids" in auditor("doctor").stdout
    assert engine.container_ids() == set()


def test_no_engine_is_no_pass(auditor):
    outcome = auditor("doctor", "--format", "json")
    assert outcome.status == 3
    assert "No engine answers" in outcome.json["errors"][0]["message"]
