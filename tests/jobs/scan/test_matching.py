"""Matching, counting and filtering, against one set of real containers."""

import json

import pytest

from harness.engines import disposable_engine

pytestmark = pytest.mark.system

MIB = 1 << 20
WEB = {"pids_limit": 10, "scale": 2}
SERVICE_ID = "0b5c8f0e-6f0a-4c52-9d55-3a1f6a0f9c11"
POD = """
apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  containers:
    - {name: app, image: app, resources: {limits: {memory: 64Mi}}}
    - {name: proxy, image: proxy, resources: {limits: {memory: 32Mi}}}
"""


def composed(project, **more):
    return {f"com.docker.compose.{k}": v for k, v in {"project": project, "service": "web", **more}.items()}


@pytest.fixture(scope="module")
def populated():
    with disposable_engine() as engine:
        for number in ("3", "1"):
            engine.run(f"shop-web-{number}", composed("shop", **{"container-number": number}), PidsLimit=10)
        engine.run("shop-web-run", composed("shop", oneoff="True"))
        engine.run("from-its-image", composed("shop", version="2.35.1"))
        engine.run("other-web-1", composed("other", **{"container-number": "1"}), PidsLimit=99)
        engine.run("web", {"app": "a=b"}, PidsLimit=10)
        engine.run("orch-task", {"orch.service_id": SERVICE_ID})
        for name, memory in (("app", 64), ("proxy", 48), ("POD", 0)):
            engine.run(
                f"k8s_{name}", {"pod": "api", "io.kubernetes.container.name": name}, Memory=memory * MIB
            )
        yield engine


@pytest.fixture(autouse=True)
def _named(populated, clean_environment, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", populated.url)


def containers_of(result, workload):
    return {n: each["container_name"] for (name, n), each in result.replicas.items() if name == workload}


def test_only_the_projects_own_replicas_match_and_keep_their_numbers(scan, compose_file):
    result = scan(compose_file(web=WEB), "--name", "*")

    assert containers_of(result, "web") == {1: "shop-web-1", 3: "shop-web-3"}
    assert containers_of(result, "other/web") == {1: "other-web-1"}
    assert containers_of(result, "web (unmatched)") == {1: "web"}
    assert len(result.messages("container-unmatched")) == 8
    assert result.status == 0


def test_missing_and_extra_replicas(scan, compose_file):
    short = scan(compose_file(web=WEB | {"scale": 4}))
    surplus = scan(compose_file(web=WEB | {"scale": 1}))

    assert containers_of(short, "web") == {1: "shop-web-1", 2: None, 3: "shop-web-3", 4: None}
    assert (short.status, short.verdict("web", "pids", 2)) == (2, ("not-running", None))
    assert "2 replicas run" in surplus.messages("replicas-extra")[0]


def test_a_project_that_runs_under_another_name_is_pointed_out(scan, compose_file):
    result = scan(compose_file(web=WEB), "--project-name", "typo")

    assert result.status == 2
    assert "--project-name" in result.messages("replica-not-running")[0]


def test_match_replaces_the_deployers_labels(scan, compose_file):
    result = scan(compose_file(web=WEB | {"scale": 1}), "--match", "web=app=a=b")

    assert containers_of(result, "web") == {1: "web"}


def test_orch_matches_by_the_stored_services_id(scan, examples, tmp_path):
    service = json.loads((examples / "atlas-service.json").read_text())
    stored = {"id": SERVICE_ID, "spec": service["spec"] | {"replicas": 1}}
    (tmp_path / "services.json").write_text(json.dumps(stored))
    name = stored["spec"]["name"]

    result = scan("services.json")

    assert containers_of(result, name) == {1: "orch-task"}
    assert result.verdict(name, "memory") == ("missing", "engine")


def test_a_file_that_names_no_label_is_unchecked_and_not_missing(scan, examples):
    result = scan(examples / "atlas.yaml")

    assert result.status == 3
    assert len(result.messages("workload-unmatchable")) == 1


def test_a_pods_containers_are_told_apart(scan, tmp_path):
    (tmp_path / "pod.yaml").write_text(POD)

    result = scan("pod.yaml", "--match", "api=pod=api", "--name", "api")

    assert {each["container"]: each["checks"][1]["verdict"] for each in result.record["replicas"]} == {
        "app": "enforced",
        "proxy": "different",
    }


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("--name shop-web-? --name web", {"shop-web-1", "shop-web-3", "web"}),
        ("--name other/web", {"other-web-1"}),
        ("--label app", {"web"}),
        ("--label pod=api --label io.kubernetes.container.name=app", {"k8s_app"}),
        ("--label pod --exclude *POD --exclude-label io.kubernetes.container.name=app", {"k8s_proxy"}),
    ],
)
def test_filters(scan, arguments, names):
    assert {each["container_name"] for each in scan(*arguments.split()).record["replicas"]} == names


def test_a_filter_does_not_make_replicas_go_missing_or_hide_those_that_are(scan, compose_file):
    files = compose_file(web=WEB | {"scale": 3}, db={"pids_limit": 5})

    assert set(scan(files, "--name", "shop-web-3").replicas) == {("web", 3)}
    assert set(scan(files, "--name", "db").replicas) == {("db", 1)}
    assert containers_of(scan(files, "--exclude", "shop-web-1"), "web") == {2: None, 3: "shop-web-3"}
    assert containers_of(scan(files, "--exclude", "db"), "db") == {}


@pytest.mark.parametrize("arguments", ["--name nothing", "--name web --name typo", "--label absent"])
def test_a_filter_that_matches_nothing_is_no_pass(scan, arguments):
    assert scan(*arguments.split()).status == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("compose.yaml --match web=app", "WORKLOAD=LABEL=VALUE"),
        ("compose.yaml --match wbe=app=a", "They declare db, web"),
        ("compose.yaml --match web=pod=api --match db=pod=api", "both web and db"),
        ("--label =x", "KEY=VALUE"),
        ("--pull", "Add --agent"),
        ("--project-name shop", "none is named"),
        ("--host=", "one is empty"),
    ],
)
def test_bad_usage(scan, compose_file, arguments, words):
    compose_file(web=WEB, db={})

    result = scan(*arguments.split())

    assert result.status == 1
    assert words in result.record["errors"][0]["message"]
