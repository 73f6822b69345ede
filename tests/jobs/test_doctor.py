import pytest

from auditor import reports
from auditor.judge.host import abilities_of, gaps_of
from auditor.judge.policy import status_of
from auditor.model.diagnosis import Diagnosis
from auditor.model.host import Endpoint, Host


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


def test_a_remote_raspberry_pi_is_shown_with_its_fix():
    host = Host(
        endpoint=Endpoint("ssh://pi"),
        name="pi",
        kernel_version="6.6.31+rpt-rpi-v8",
        cannot_limit=("memory", "swap", "memory_reservation"),
    )
    abilities = abilities_of(host, None)
    findings = tuple(gaps_of(host, None, abilities))
    diagnosis = Diagnosis(
        exit_status=status_of(findings), findings=findings, engine=host, machine=None, abilities=abilities
    )
    text = reports.render(diagnosis, "table", reports.Screen(200))
    assert diagnosis.exit_status == 2
    assert "pi cannot enforce memory limits." in text
    assert "/boot/firmware/cmdline.txt" in text
    assert "not known from here" in text
