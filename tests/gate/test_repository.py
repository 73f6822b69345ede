"""`validate` as the gate of a whole repository."""

import json
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest

import auditor as library
from auditor.model.result import InputError
from auditor.sources.combining import read_side_by_side

with_compose = pytest.mark.system

SHOP = """\
services:
  db:
    image: db:${TAG:?}
    env_file: [secrets.env]
    environment: {PASSWORD: "${PASSWORD:?set it}"}
    ports: ["${PORT:?}:5432"]
    volumes: ["${DATA}:/data"]
    mem_limit: 64m
  web:
    image: web
    mem_limit: 32m
"""
OTHERS = {
    ".github/workflows/ci.yml": "on: push\njobs: {}\n",
    "mkdocs.yml": "site_name: a\nextensions:\n  - emoji: {index: !!python/name:material.twemoji ''}\n",
    "site/_config.yml": "name: Our site\nimage: /logo.png\nurl: https://example.org\n",
    "site/data.yml": "{% for a in b %}\n- a\n{% endfor %}\n",
    "charts/my app/Chart.yaml": "apiVersion: v2\nname: app\n",
    "charts/my app/values.yaml": "name: app\nimage: app\nresources: {limits: {memory: 1Gi}}\n",
    "charts/my app/templates/a.yaml": "kind: {{ .Kind }}\n{{- end }}",
    "k8s/prod/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
    "resources: [api.yaml]\n",
}
POLICY = "require: [memory]\nfail-on: warning\n"


def failing(result):
    return [(each.code, each.file, each.line) for each in result.findings if each.severity != "info"]


@pytest.fixture
def repository(write, deployment):
    write(OTHERS | {f"k8s/{place}/api.yaml": deployment() for place in ("prod", "test")})
    write({"shop/compose.yaml": SHOP, "blog/compose.yaml": "services:\n  web: {image: a, mem_limit: 8m}\n"})
    write({".auditor.yaml": POLICY})


@with_compose
def test_it_passes_fails_is_accepted_and_expires(repository, write, auditor):
    def gate():
        outcome = auditor("validate", "--format", "github")
        return outcome.status, [
            line for line in outcome.stdout.splitlines() if not line.startswith("::notice")
        ]

    def accept(until):
        entry = f"{{code: limit-required, workload: shop/web, reason: being measured, until: {until}}}"
        write({".auditor.yaml": f"{POLICY}accept:\n  - {entry}\n"})

    assert gate() == (0, [])
    assert "`helm template './charts/my app' | auditor validate -`" in str(library.load().findings).replace(
        "\\", ""
    )
    write({"shop/compose.yaml": SHOP.replace("    mem_limit: 32m\n", "")})
    status, (error,) = gate()
    assert (status, error.split("::")[1]) == (2, "error file=shop/compose.yaml,line=9,title=limit-required")
    accept("2999-01-01")
    assert gate() == (0, [])
    accept("2001-01-01")
    status, (again, warning) = gate()
    assert (status, again) == (2, error)
    assert warning.startswith("::warning file=.auditor.yaml,line=4,title=entry-expired::")


@with_compose
@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": SHOP.replace("64m", "${PASSWORD:-64m}")},
        {"compose.yaml": SHOP.replace("64m", "${MEMORY}"), ".env": "MEMORY=${PASSWORD:-64m}\n"},
        {"compose.yaml": SHOP + "    scale: ${PORT:-1}\n"},
    ],
)
def test_a_variable_that_an_amount_depends_on_gets_no_stand_in(write, files):
    write(files)
    with pytest.raises(InputError, match="required variable"):
        library.load()


@with_compose
@pytest.mark.parametrize("removal", ["mem_limit: !reset null", "mem_limit: 0"])
def test_an_overlay_that_removes_a_limit_fails_on_its_own_line(repository, write, removal):
    write({"blog/compose.prod.yaml": f"services:\n  web:\n    restart: always\n    {removal}\n"})
    result = library.load(fail_on="error")
    (error,) = (each for each in result.findings if each.severity == "error")
    assert (error.workload, error.file, error.line) == ("blog/web", "blog/compose.prod.yaml", 4)
    assert "`mem_limit`" in error.fix


@with_compose
def test_an_override_may_take_a_service_away_and_put_it_back(write):
    write({"compose.yaml": "services:\n  web: {image: a}\n  db: {image: a}\n"})
    write(
        {"compose.override.yaml": "services:\n  web: !reset null\n", "b.yaml": "services: {web: {image: b}}"}
    )
    assert (
        library.load(["compose.yaml", "compose.override.yaml", "b.yaml"], require="memory").exit_status == 2
    )


@with_compose
def test_only_what_changed_is_checked(repository, write, deployment):
    write({"k8s/test/api.yaml": deployment(memory="ephemeral-storage: 1Gi"), "blog/.env": "M=0\n"})
    write({"blog/compose.yaml": "include: [../parts/web.yaml]\n"})
    write({"parts/web.yaml": "services:\n  web:\n    image: a\n    mem_limit: ${M:-8m}\n"})

    def files_at_fault(*changed):
        return {file for _, file, _ in failing(library.load(changed, changed=True))}

    assert files_at_fault("mkdocs.yml", ".github/workflows/ci.yml") == set()
    assert files_at_fault("shop/compose.yaml", "k8s/prod/api.yaml") == set()
    assert files_at_fault("blog/.env") == files_at_fault("parts/web.yaml") == {"parts/web.yaml"}
    assert files_at_fault("k8s/test/api.yaml") == {"k8s/test/api.yaml"}
    with pytest.raises(InputError, match="in the working folder"):
        files_at_fault("k8s/tset/api.yaml")
    assert files_at_fault(".auditor.yaml") == files_at_fault() == {"k8s/test/api.yaml", "parts/web.yaml"}


def test_an_entry_for_one_folder_holds_when_that_alone_is_read(write, deployment):
    write({f"k8s/{place}/a.yaml": deployment(memory="") for place in ("prod", "test")})
    accept = [{"code": "limit-required", "workload": "k8s/test/api", "reason": "a"}]
    write({".auditor.yaml": json.dumps({"require": ["memory"], "accept": accept})})
    assert failing(library.load()) == [("limit-required", "k8s/prod/a.yaml", 11)]
    assert (
        library.load("k8s/test").exit_status == library.load("k8s/test/a.yaml", changed=True).exit_status == 0
    )


@pytest.mark.system
def test_the_line_for_a_kustomization_finds_the_limit_that_it_removes(write, deployment):
    patch = [{"op": "remove", "path": "/spec/template/spec/containers/0/resources/limits/memory"}]
    patches = [{"target": {"name": "api"}, "patch": json.dumps(patch)}]
    write({"my app/kustomization.yaml": json.dumps({"resources": ["a.yaml"], "patches": patches})})
    write({"my app/a.yaml": deployment(), ".auditor.yaml": POLICY})
    (finding,) = library.load().findings
    line = f"PATH={Path(sys.executable).parent}:$PATH; {finding.fix.split('`')[1]}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.returncode, "limit-required" in done.stdout) == (2, True), done.stderr


@pytest.mark.parametrize(("hook", "status"), [("test", 0), ("test-success", 0), ("'test,pre-install'", 2)])
def test_only_a_test_hook_is_spared(write, deployment, hook, status):
    write({"a.yaml": deployment(memory="", metadata=f", annotations: {{helm.sh/hook: {hook}}}")})
    result = library.load(require="memory")
    assert (result.exit_status, failing(result)) == (
        status,
        [("limit-required", "a.yaml", 11)] * bool(status),
    )


@pytest.mark.parametrize(("amount", "status"), [("1Gi", 0), ("0", 2)])
def test_a_limit_on_the_whole_pod_counts(write, deployment, amount, status):
    write({"a.yaml": f"{deployment(memory='')}      resources: {{limits: {{memory: {amount}}}}}\n"})
    assert library.load(require="memory").exit_status == status


@pytest.mark.parametrize(
    ("patch", "status"),
    [
        ("[{op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 1Gi}]", 0),
        ("[{op: remove, path: /spec/template/spec/containers/0/resources/limits/memory}]", 3),
        ("[{op: replace, path: /spec/template/spec/containers/0/resources, value: {}}]", 3),
        ("spec: {template: {spec: {containers: [{name: app, resources: {limits: null}}]}}}", 3),
        ("[{op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: '0'}]", 3),
        ("[{op: replace, path: /spec/template/spec/containers/0, value: {name: app, image: b}}]", 3),
        ("[{op: move, from: /spec/template/spec/containers/0/resources/limits/cpu, path: /a}]", 3),
        ("[{op: remove, path: /spec/template/spec/containers/0/resources/requests}]", 0),
        ("spec: {template: {spec: {containers: [{name: app, image: b}, {$patch: replace}]}}}", 3),
        ("spec:\n  containers:\n    - name: app\n      resources:\n        limits:\n", 3),
        ("spec: {containers: [{name: app, resources: {requests: null, limits: {cpu: 0.5}}}]}", 0),
    ],
)
def test_a_patch_that_may_remove_a_limit_is_no_pass(write, deployment, patch, status):
    write(
        {
            "base/a.yaml": deployment(),
            "prod/kustomization.yaml": "patches: [{path: p.yml}]",
            "prod/p.yml": patch,
        }
    )
    assert library.load().exit_status == status
    assert library.load("prod/p.yml", changed=True).exit_status == status
    write({".auditor.yaml": "exclude: [./prod/]"})
    assert library.load().exit_status == 0


@pytest.mark.parametrize(
    ("patch", "status"),
    [
        ("[{op: add, path: /spec/template/spec/containers/-, value: {name: b, image: b}}]", 3),
        ("[{op: add, path: /spec/containers/-, value: {name: b, resources: {limits: {memory: 1Gi}}}}]", 0),
        ("spec: {template: {spec: {initContainers: [{name: b, image: b}]}}}", 3),
        ("spec: {template: {spec: {containers: [{name: app, image: b}, {name: b, $patch: delete}]}}}", 0),
    ],
)
def test_a_patch_that_adds_a_container_needs_its_limits(write, deployment, patch, status):
    write({"base/a.yaml": deployment(), "prod/kustomization.yaml": "patches: [{path: p.patch}]"})
    write({"prod/p.patch": patch})
    assert (library.load().exit_status, library.load(require="memory").exit_status) == (0, status)


@with_compose
def test_a_service_in_a_profile_needs_its_limits(write):
    services = "services:\n  web: {image: a, mem_limit: 8m}\n  job: {image: a, profiles: [prod]%s}\n"
    write({"compose.yaml": services % ""})
    result = library.load(require="memory")
    assert (failing(result), len(result.workloads)) == ([("limit-required", "compose.yaml", 3)], 1)
    write({"compose.yaml": services % ", mem_limit: 8m"})
    assert failing(library.load(require="memory")) == []


@with_compose
@pytest.mark.parametrize(("change", "status"), [("mem_limit: !reset null", 3), ("restart: always", 0)])
def test_an_overlay_that_compose_refuses_passes_only_if_it_leaves_limits_alone(write, change, status):
    write({"compose.yaml": "services:\n  web: {image: a, mem_limit: 8m}\n"})
    write({"compose.prod.yaml": f"services:\n  web:\n    networks: [elsewhere]\n    {change}\n"})
    assert library.load(require="memory").exit_status == status


def test_a_template_is_named_and_a_broken_manifest_still_fails(write, deployment):
    write({"a.yaml": deployment(), "b.yaml": deployment("b", "{{- toYaml .limits }}")})
    assert failing(library.load()) == [("file-skipped", "b.yaml", None)]
    Path("b.yaml").write_text("# {{ .rule }}\n" + deployment("b", "memory: [1Gi"))
    with pytest.raises(InputError):
        library.load()


def test_readings_run_at_the_same_time_and_keep_their_order():
    both = threading.Barrier(2, timeout=30)

    def reading(number):
        both.wait()
        return number

    assert read_side_by_side([partial(reading, 1), partial(reading, 2)]) == [1, 2]
