"""A real agent with ACLs on. Each fix that is printed is applied."""

import json
import sys

import pytest

from auditor.lab import cgroups
from harness.nomad import CAN_BE_FENCED, IMAGE, disposable_nomad, wait_for

pytestmark = pytest.mark.system

JOB = """
job "web" {
  group "app" {
    update { max_parallel = 0 }
    task "server" {
      driver      = "docker"
      kill_signal = "SIGKILL"
      env { PASSWORD = "hunter2" }
      config {
        image        = "%(image)s"
        command      = "sleep"
        args         = ["3600"]
        network_mode = "none"
        pids_limit   = 64
        %(config)s
      }
      resources {
        %(cpu)s
        memory     = 128
        memory_max = 256
      }
    }
  }
}
"""
READ_ONLY = 'namespace "%s" { capabilities = ["read-job"] }\nnode { policy = "read" }'


@pytest.mark.skipif(not CAN_BE_FENCED, reason="On cgroup v2, Nomad would change the host's own cgroups.")
def test_losses_are_caught_and_each_fix_mends_one():
    with disposable_nomad() as nomad:
        file, engine = nomad.folder / "web.nomad.hcl", nomad.engine
        token, narrow = nomad.token("all", READ_ONLY % "*"), nomad.token("team", READ_ONLY % "team")

        def auditor(*arguments, token=token):
            done = nomad.inside(sys.executable, "-m", "auditor", *map(str, arguments), NOMAD_TOKEN=token)
            assert "Traceback" not in done.stderr
            for secret in filter(None, (token, "hunter2")):
                assert secret not in done.stdout + done.stderr
            return done

        def scan(*arguments, **options):
            record = json.loads(auditor("scan", "--nomad", "--format=json", *arguments, **options).stdout)
            checks = (check for replica in record["replicas"] for check in replica["checks"])
            lost = {
                each["resource"]: (each["verdict"], each["lost_at"]) for each in checks if each["lost_at"]
            }
            return record, lost, {each["code"]: each for each in record["findings"]}

        def deploy(command):
            def settled():
                running = [each.id for each in engine.client.containers(stopped_too=False)]
                wanted = [each for each in nomad.get("/v1/allocations") if each["ClientStatus"] != "complete"]
                is_up = [each["ClientStatus"] for each in wanted] == ["running"]
                return running[0] if is_up and len(running) == 1 and running[0] not in before else None

            before = engine.container_ids()
            done = nomad.inside("sh", "-c", command)
            assert done.returncode == 0, done.stdout + done.stderr
            return wait_for("the new container", settled)

        file.write_text(JOB % {"image": IMAGE, "config": 'cpuset_cpus = "0"', "cpu": "cpu = 500"})
        deploy(f"nomad job run -detach {file}")
        for files in ([], [file]):
            record, lost, found = scan("--require=cpu", *files)
            assert record["exit_status"] == 2
            assert lost == {"memory": ("different", "allocation"), "cpuset": ("missing", "engine")}
        assert "cpu_hard_limit = true" in found["limit-required"]["fix"]
        assert "resources.cores" in found["limit-missing"]["fix"]
        assert found["limit-different"]["line"] == 20
        deploy(found["limit-different"]["command"])

        file.write_text(JOB % {"image": IMAGE, "config": "cpu_hard_limit = true", "cpu": "cores = 1"})
        _, lost, found = scan(file)
        assert "memory" not in lost
        assert lost["cpu"] == lost["cpuset"] == ("missing", "job")
        container = deploy(found["limit-missing"]["command"])

        engine.client.api.send(
            "POST", f"/containers/{container}/update", body={"Memory": 1 << 29, "MemorySwap": 1 << 29}
        )
        plain = auditor("scan")
        assert (plain.returncode, "nomad-not-asked" in plain.stdout) == (0, True)
        _, lost, found = scan()
        assert lost == {"memory": ("different", "engine")}
        deploy(found["limit-different"]["command"])

        record, lost, found = scan(file, "--require=cpu,memory,pids", "--evidence=kept")
        assert (record["exit_status"], lost) == (0, {}), found
        verdicts = {each["resource"]: each["verdict"] for each in record["replicas"][0]["checks"]}
        assert verdicts == dict.fromkeys(("cpu", "memory", "pids", "cpuset"), "enforced") | {
            "cpu_shares": "soft"
        }
        assert list(record["replicas"][0]["checks"][1]["values"]) == [
            "declared",
            "job",
            "allocation",
            "engine",
            "kernel",
        ]
        (kept,) = (nomad.folder / "kept").rglob("*.json")
        assert auditor("verify", kept).returncode == 0

        record, _, found = scan(token=narrow)
        assert (record["exit_status"], {"cluster-unread", "replica-unchecked"} <= found.keys()) == (3, True)
        rules = 'namespace "vault" { policy = "deny" }\nnamespace "pay-*" { capabilities = ["list-jobs"] }'
        record, _, found = scan(token=nomad.token("most", f"{READ_ONLY % '*'}\n{rules}"))
        assert (record["exit_status"], "pay-*" in found["cluster-unread"]["message"]) == (3, True)
        assert "vault" in found["cluster-unread"]["message"]
        assert scan(token=nomad.environment["NOMAD_TOKEN"])[0]["exit_status"] == 0
        record, *_ = scan(token="")
        assert (record["exit_status"], "NOMAD_TOKEN" in record["errors"][0]["message"]) == (3, True)

    assert nomad.process.returncode is not None
    assert not cgroups.trees(engine.daemon.cgroup)
    assert not nomad.folder.exists()
