"""Ask an engine, and the machine under it, what they can enforce."""

from auditor.judge.host import abilities_of, gaps_of
from auditor.judge.policy import status_of
from auditor.kernel.machine import machine_of
from auditor.model.diagnosis import Diagnosis
from auditor.model.host import Endpoint
from auditor.runtimes.docker.client import Engine


def doctor(endpoint: Endpoint, timeout: float, *, fail_on_warning: bool) -> Diagnosis:
    with Engine(endpoint, timeout) as engine:
        host = engine.host
    machine = machine_of(host)
    abilities = abilities_of(host, machine)
    findings = tuple(gaps_of(host, machine, abilities))
    return Diagnosis(
        exit_status=status_of(findings, fail_on_warning=fail_on_warning),
        findings=findings,
        engine=host,
        machine=machine,
        abilities=abilities,
    )
