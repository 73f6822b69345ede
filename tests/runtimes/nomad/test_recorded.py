import json

import pytest

import auditor
from auditor.model.result import InputError
from harness.tools import ROOT

CASES = list(map(json.loads, (ROOT / "tests/data/nomad/cases.jsonl").read_text().splitlines()))
KEYS = {
    "cpu": "CPU",
    "cores": "Cores",
    "memory": "MemoryMB",
    "memory_max": "MemoryMaxMB",
    "secrets": "SecretsMB",
}
REASONS = {
    "hard-cpu-tiny": ("quota can not be less than 1ms", "resources.cpu"),
    "misspelt-config": ('"pid_limit"', "`config`"),
    "plugin-pids-exceeded": ("pids_limit: 100", "config.pids_limit"),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_a_recorded_job_has_its_verdicts_with_its_file_and_without(site, case):
    written = {KEYS[key]: value for key, value in case.get("resources", {}).items()}
    file, expected = site.file(site.job(written, case["config"])), case["expected"]
    if expected.get("input") == "invalid":
        with pytest.raises(InputError, match="Nomad refuses the task"):
            auditor.scan(file, nomad=True)
        return
    failed = {"State": "dead", "Failed": True, "Events": case["events"]} if "replica" in expected else None
    job = site.job(case["job_resources"], case["config"])
    allocation = site.place(job, granted=case["allocated"], state=failed, ClientStatus=case["client_status"])
    if not failed:
        site.start(allocation, host_config=case["host_config"], kernel=case["kernel"])

    for record in (auditor.scan(file, nomad=True), auditor.scan(nomad=True)):
        (replica,) = record.replicas
        checks = {check.resource: check for check in replica.checks}
        if failed:
            (finding,) = (each for each in record.findings if each.code == "replica-not-running")
            reason, fix = REASONS.get(case["case"], ("Minimum memory limit", "memory_max"))
            assert {check.verdict for check in checks.values()} == {"not-running"}
            assert reason in finding.message
            assert fix in finding.fix
            continue
        assert checks.pop("cpu_shares").lost_at is None
        assert {name: (c.verdict, c.values["declared"], c.lost_at) for name, c in checks.items()} == {
            name: (each["verdict"], each.get("declared"), each.get("lost_at"))
            for name, each in expected.items()
        }
        verdicts = {each["verdict"] for each in expected.values()}
        assert (record.exit_status == 2) == bool(verdicts & {"missing", "different"})
