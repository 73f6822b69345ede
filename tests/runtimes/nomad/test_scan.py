import base64
import ssl
import subprocess
import time

import msgspec
import pytest

import auditor
from auditor.model.result import InputError


def scan(*files, **options):
    return auditor.scan(files or None, nomad=True, **options)


def memory(record):
    found = ((each.workload, check) for each in record.replicas for check in each.checks)
    return [(name, check.verdict, check.lost_at) for name, check in found if check.resource == "memory"]


def said(record, code):
    (finding,) = (each for each in record.findings if each.code == code)
    return f"{finding.message} {finding.fix}"


@pytest.fixture
def healthy(site):
    """So that no status comes merely from having nothing to check."""
    job = site.job(name="fine")
    site.start(site.place(job))
    return site.file(job)


@pytest.fixture
def canary(site):
    old, new = site.job(count=2), site.job({"MemoryMB": 256}, count=2, Version=1)
    for index in range(2):
        site.start(site.place(old, index=index))
    site.start(site.place(new), 256)
    return site.file(new)


def test_each_allocation_is_held_to_its_own_version_during_a_deployment(site, canary):
    site.deployments.append({"Namespace": "default", "JobID": "web", "Status": "running"})

    for record in (scan(), scan(canary)):
        assert memory(record) == [("web.app", "enforced", None)] * 3
        assert record.exit_status == 0


def test_an_old_allocation_that_nothing_is_replacing_differs_from_the_file(site, canary):
    site.deployments.append({"Namespace": "default", "JobID": "web", "Status": "failed"})
    record = scan(canary)

    assert sorted(each[1:] for each in memory(record)) == [*[("different", "job")] * 2, ("enforced", None)]
    assert "of version 0, the job is at 1" in said(record, "limit-different")


def test_jobs_of_one_name_in_two_namespaces_stay_apart(site, monkeypatch):
    site.start(site.place(site.job()))
    site.start(site.place(site.job(Namespace="team")), 512)
    file = site.file(site.job(Namespace=None))

    assert memory(scan()) == [("team/web.app", "different", "engine"), ("web.app", "enforced", None)]
    assert [scan(file).exit_status, scan(file, namespace="team").exit_status] == [0, 2]
    assert [scan(namespace=name).exit_status for name in ("default", ["default", "taem"])] == [0, 3]
    monkeypatch.setenv("NOMAD_NAMESPACE", "team")
    assert scan(file).exit_status == 2


@pytest.mark.parametrize(
    ("job", "allocation", "words"),
    [
        ({}, {"node": "two"}, "on two, whose engine was not scanned"),
        ({}, {}, "has no such container"),
        ({"driver": "exec"}, {}, "its driver is exec"),
        ({}, {"state": {"State": "pending"}, "ClientStatus": "pending"}, "still starting"),
        ({}, {"node": "two", "ClientStatus": "unknown"}, "not scanned"),
    ],
)
def test_a_task_that_was_not_read_is_never_a_pass(site, healthy, job, allocation, words):
    site.place(job := site.job(**job), **allocation)

    for record in (scan(), scan(healthy, site.file(job))):
        assert record.exit_status == 3
        assert words in said(record, "replica-unchecked")
    assert scan(exclude="web.app").exit_status == 0


def test_a_filter_can_take_one_node(site, healthy):
    site.place(site.job(), node="two")

    assert scan(label="com.hashicorp.nomad.node_name=one").exit_status == 0


@pytest.mark.parametrize("node", ["one", "two"])
def test_a_list_that_a_narrow_token_shortened_is_never_a_pass(site, healthy, node):
    hidden = site.place(site.job(Namespace="team"), node=node)
    if node == "one":
        site.start(hidden)
    site.namespaces = ["default"]
    record = scan()

    assert record.exit_status == 3
    assert "--namespace" in said(record, "cluster-unread")
    assert [each[1] for each in memory(record)].count("unchecked") == (node == "one")
    assert [scan(namespace=name).exit_status for name in ("default", "team")] == [0, 3]


def test_a_namespace_that_a_policy_denies_by_name_is_never_a_pass(site, healthy):
    site.place(site.job(Namespace="team"), node="two")
    site.named = {"team": False, "empty": True}
    record = scan()

    assert record.exit_status == 3
    assert "hides the namespace team, so" in said(record, "cluster-unread")
    assert [scan(namespace="default").exit_status, scan(healthy).exit_status] == [0, 0]


@pytest.mark.parametrize(("answer", "status"), [(400, 0), (403, 3), (500, 3)])
def test_policies_must_be_read_unless_acls_are_off(site, healthy, answer, status):
    site.refused["/v1/acl"] = answer

    assert scan().exit_status == status


@pytest.mark.parametrize("path", ["/v1/allocations", "/v1/allocation/", "/v1/job/", "/v1/node/", "/v1/dep"])
def test_a_refused_call_is_never_a_pass_and_quotes_no_secret(site, canary, monkeypatch, path):
    site.start(site.place(site.job(config={"cpu_hard_limit": True}, name="capped")))
    site.refused[path] = 500
    monkeypatch.setenv("NOMAD_TOKEN", "token-of-mine")
    record = scan()

    assert record.exit_status in (2, 3)
    assert scan(exclude="capped.app").exit_status == (0 if "node" in path else 3)
    assert b"HTTP 500" in (text := msgspec.json.encode(record))
    assert b"token-of-mine" not in text
    assert b"hunter2" not in text


@pytest.mark.parametrize(
    ("registered", "words"),
    [
        (None, "has no job web"),
        ({"Stop": True}, "is stopped"),
        ({"count": 0}, "a count of 0"),
        ({"Type": "system"}, "no node runs it"),
        (
            {"TaskGroups": [{"Name": "other", "Count": 0, "Tasks": [{"Name": "t", "Driver": "docker"}]}]},
            "not have it",
        ),
    ],
)
def test_a_declared_task_that_does_not_run_fails(site, healthy, registered, words):
    if registered:
        site.register(site.job(**registered))
    record = scan(healthy, site.file(site.job()))

    assert record.exit_status == 2
    assert words in said(record, "replica-not-running")


def test_an_autoscaled_job_may_have_any_count_but_must_exist(site, healthy):
    job = site.job(count=3)
    job["TaskGroups"][0]["Scaling"] = {"Min": 1, "Max": 5}
    file = site.file(job)

    assert scan(healthy, file).exit_status == 2
    site.start(site.place(site.job()))
    assert scan(healthy, file).exit_status == 0


def test_a_job_that_found_no_node_fails(site, healthy):
    site.register(site.job(count=2))
    site.evaluations.append({"Namespace": "default", "JobID": "web", "Status": "blocked"})

    assert memory(scan()).count(("web.app", "not-running", None)) == 2


def test_a_failure_that_was_replaced_and_tasks_that_have_finished_are_no_finding(site):
    job = site.job(beside=[{"Name": "init", "Driver": "docker", "Lifecycle": {"Hook": "prestart"}}])
    site.place(job, ClientStatus="failed")
    site.start(site.place(job, TaskStates={"server": {"State": "running"}, "init": {"State": "dead"}}))
    site.place(batch := site.job(name="report", Type="batch"), ClientStatus="complete")
    record = scan(site.file(job), site.file(batch))

    assert memory(record) == memory(scan()) == [("web.app", "enforced", None)]
    assert [each.code for each in record.findings] == ["service-not-up"] * 2


def test_a_kill_that_only_nomad_remembers_is_reported(site):
    kill = {"Type": "Terminated", "Time": time.time_ns(), "Details": {"oom_killed": "true"}}
    site.start(site.place(site.job(), state={"State": "running", "Events": [kill]}))

    assert "resources.memory" in said(scan(), "out-of-memory")


def test_a_periodic_run_belongs_to_its_parent(site):
    parent = site.register(site.job(Type="batch"))
    site.start(site.place(site.job(name="web/periodic-1", Type="batch", ParentID="web")), 64)

    assert memory(scan(site.file(parent))) == [("web.app", "different", "engine")]


@pytest.mark.parametrize(
    ("resources", "config", "resource"),
    [({"MemoryMB": 128}, {"cpu_hard_limit": True}, "cpu"), ({"MemoryMB": 128, "Cores": 1}, {}, "cpuset")],
)
def test_a_cap_that_only_the_file_has_is_lost_at_the_job(site, resources, config, resource):
    site.start(site.place(site.job()))
    (replica,) = scan(site.file(site.job(resources, config))).replicas

    assert [(c.verdict, c.lost_at) for c in replica.checks if c.resource == resource] == [("missing", "job")]


def test_a_limit_that_only_the_node_knows_is_unchecked(site, healthy):
    site.start(site.place(site.job(config={"pids_limit": "${meta.pids}"})))

    assert "`pids_limit` has no plain value" in said(scan(), "replica-unchecked")


def test_the_configuration_s_limits_are_held_against_the_job(site, healthy, tmp_path):
    (tmp_path / ".auditor.yaml").write_text("limits:\n  fine.app: {memory: 64Mi}\n")
    record = scan()

    assert memory(record) == [("fine.app", "different", "job")]
    assert "Set `resources.memory` in the job" in said(record, "limit-different")


def test_a_plain_scan_groups_tasks_and_names_the_option(site, canary):
    record = auditor.scan(require="cpu")

    assert [(each.workload, each.replica) for each in record.replicas] == [
        ("nomad/server", n) for n in (1, 2, 3)
    ]
    assert "--nomad" in said(record, "nomad-not-asked")
    assert "cpu_hard_limit = true" in said(record, "limit-required")
    assert "--nomad" in said(auditor.scan(canary), "workload-unmatchable")
    assert site.requests == []


def test_nomad_s_variables_are_used_and_kept_out_of_the_record(site, healthy, monkeypatch, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=DNS:server.global.nomad", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    site.server.socket = context.wrap_socket(site.server.socket, server_side=True)
    site.place(site.job(), node="two")
    address = f"https://me:pass-of-mine@127.0.0.1:{site.server.server_port}/"
    variables = {"ADDR": address, "CACERT": certificate, "CLIENT_CERT": certificate, "CLIENT_KEY": key}
    for name, value in (variables | {"TOKEN": "token-of-mine\n", "REGION": "west"}).items():
        monkeypatch.setenv(f"NOMAD_{name}", str(value))

    assert "certificate verify failed" in scan().errors[0].message
    monkeypatch.setenv("NOMAD_TLS_SERVER_NAME", "server.global.nomad")
    record = scan()
    path, headers = site.requests[-1]
    assert len(record.replicas) == 2
    assert "region=west" in path
    assert headers["X-Nomad-Token"] == "token-of-mine"
    assert base64.b64decode(headers["authorization"].split()[1]) == b"me:pass-of-mine"
    assert b"of-mine" not in msgspec.json.encode(record)


@pytest.mark.parametrize(
    "address", ["127.0.0.1:1", "http://", "http://me:of/mine@127.0.0.1:1", "ftp://127.0.0.1"]
)
def test_a_bad_address_is_refused_unquoted(site, monkeypatch, address):
    monkeypatch.setenv("NOMAD_ADDR", address)

    with pytest.raises(InputError, match=r"^NOMAD_ADDR is not an address such as \S+$"):
        scan()


def test_an_absent_nomad_is_not_a_pass(site, healthy, monkeypatch, tmp_path):
    monkeypatch.setenv("NOMAD_ADDR", f"unix://{tmp_path}/none.sock")
    record = scan()

    assert record.exit_status == 3
    assert "Check NOMAD_ADDR" in record.errors[0].message
