import json
import os
import re
import shutil
from pathlib import Path

import pytest

from auditor.model.resources import Limits, Requests, Resources
from auditor.model.result import AuditorError, InputError, Status
from auditor.model.workload import ComposeProject, Constraint, Origin, PlacementRules, Port
from auditor.sources import ReadOptions, load
from auditor.sources.compose.config import resolve
from auditor.sources.compose.errors import refusal_problems
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.program import find_compose
from auditor.sources.compose.resources import service_resources

pytestmark = pytest.mark.system

ROWS = list(
    map(json.loads, (Path(__file__).parents[2] / "data/compose/cases.jsonl").read_text().splitlines())
)
WEB = "services:\n  web:\n    image: bb:1\n"
# Compose prints a negative limit, and the engine then refuses it.
STRICTER = ("mem-minus-one", "cpus-negative")
# The rows hold Compose's spelling. A workload has one number for a quota, and None for no limit.
NORMALISED = {"cpu-quota-only": {"nano_cpus": 500_000_000}, "pids-minus-one": {"pids": None}}
FINDINGS = {
    "compose-file-var-skips-override": [("overlay-not-counted", "info", None)],
    "profile-inactive": [("service-left-out", "info", 7)],
    "mem-string-0.5": [("limit-erased", "error", 4)],
    "merge-key-shallow-loses-limits": [("limit-erased", "error", 11)] * 2,
    "mem-below-engine-minimum": [("below-docker-minimum", "warning", 4)],
    "cpus-0.001": [("below-docker-minimum", "warning", 4)],
    "mem-leading-zero-int": [("number-misread", "warning", 4)],
    "default-zero-means-unlimited": [("limit-removed", "warning", 8), ("limit-removed", "warning", 7)],
    "override-zero-removes-limit": [("limit-removed", "warning", 4)],
    "reset-scalar": [("limit-removed", "warning", 4)],
    "reset-deploy": [("limit-removed", "warning", 7)],
    "override-tag-drops-siblings": [("limit-removed", "warning", 7)],
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(files, *arguments, **options):
        for name, text in ({"compose.yaml": files} if isinstance(files, str) else files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return load(arguments or ["."], ReadOptions(**options))

    return read


def gist(message):
    """Without what differs between releases of Compose."""
    return re.sub(r"[':]| is(?= not)", "", message).lower().replace("properties", "property")


def findings(declared):
    return [(finding.code, finding.severity, finding.line) for finding in declared.findings]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_agrees_with_compose(row, read):
    if not row["ok"] or row["name"] in STRICTER:
        with pytest.raises(InputError) as raised:
            read(row["files"])
        (problem,) = raised.value.problems
        assert (problem.file, problem.line in (4, 7)) == ("compose.yaml", True)
        error = row.get("error", "negative").removeprefix("validating $DIR/compose.yaml: ")
        assert gist(error) in gist(problem.message)
        return
    declared = read(row["files"])
    assert {
        workload.name: {
            "replicas": workload.replicas,
            "memory_bytes": workload.limits.memory_bytes,
            "nano_cpus": workload.limits.nano_cpus,
            "memory_reservation_bytes": workload.containers[0].resources.memory_reservation_bytes,
            "pids": workload.limits.pids,
        }
        for workload in declared.workloads
    } == {name: service | NORMALISED.get(row["name"], {}) for name, service in row["services"].items()}
    assert findings(declared) == FINDINGS.get(row["name"], [])


def test_options_reach_compose_and_the_project_resolves_again(read, tmp_path):
    files = {
        "base.yaml": WEB + "    mem_limit: 64m\n  tools: {image: bb:1, profiles: [debug]}\n",
        "prod.yaml": "services:\n  web:\n    mem_limit: ${MEM}\n",
        "prod.env": "MEM=256m\n",
    }
    declared = read(
        files, "base.yaml", "prod.yaml", env_files=["prod.env"], profiles=["debug"], project_name="shop"
    )
    web, tools = declared.workloads
    assert (web.limits.memory_bytes, tools.name, web.project.name) == (256 << 20, "tools", "shop")
    assert (web.origin, web.containers[0].origins) == (
        Origin("base.yaml", 2),
        (("memory", Origin("prod.yaml", 3)),),
    )
    assert [source.file for source in declared.inputs] == ["base.yaml", "prod.yaml"]
    os.chdir("/")
    assert service_resources(resolve(web.project)["services"]["web"]) == web.containers[0].resources


def test_a_named_file_leaves_the_override_out_and_says_so(read):
    files = {
        "compose.yaml": WEB + "    mem_limit: 64m\n",
        "compose.override.yaml": WEB + "    mem_limit: 1g\n",
    }
    named, folder = read(files, "compose.yaml"), read(files)
    assert (named.workloads[0].limits.memory_bytes, folder.workloads[0].limits.memory_bytes) == (
        1 << 26,
        1 << 30,
    )
    assert (findings(named), findings(folder)) == ([("override-not-read", "warning", None)], [])


def test_standard_input(auditor, tmp_path):
    (tmp_path / ".env").write_text("MEM=32m\n")
    outcome = auditor("validate", "-", "--format", "json", stdin=WEB + "    mem_limit: ${MEM}\n")
    assert (outcome.status, outcome.json["workloads"][0]["limits"]["memory_bytes"]) == (0, 32 << 20)


def test_every_resource_setting(read):
    settings = "cpu_quota: 25000, cpu_shares: 512, cpuset: 0-1, mem_limit: 64m, memswap_limit: -1"
    (web,) = read(f"services:\n  web: {{image: a, cgroup_parent: /p, {settings}}}\n").workloads
    assert web.containers[0].resources == Resources(250_000_000, 64 << 20, None, -1, "0-1", 512, None, 25000)
    assert web.containers[0].not_tried == ("cgroup_parent",)


def test_ports_bind_the_host_unless_the_file_is_for_swarm(read):
    ports = (
        '    ports: ["80", "8000-8010:81", "127.0.0.1:53:53/udp", {target: 1, published: 2, mode: host}]\n'
    )
    assert read(WEB + ports).workloads[0].ports == (
        Port("tcp", 80, 0),
        Port("tcp", 81, 8000, 8010),
        Port("udp", 53, 53, host_ip="127.0.0.1"),
        Port("tcp", 1, 2),
    )
    stack = read(WEB + ports + "    deploy: {mode: global}\n").workloads[0]
    assert [port.ingress for port in stack.ports] == [True, True, True, False]


def test_placement_and_reservations(read):
    deploy = """\
    deploy:
      resources: {reservations: {cpus: '0.1', memory: 64M}}
      placement:
        constraints: [node.role == manager, node.labels.zone!=a, node.ip==10.0.0.1]
        preferences: [{spread: node.labels.zone}]
        max_replicas_per_node: 2
"""
    (web,) = read(WEB + deploy).workloads
    assert (web.requests, web.limits) == (Requests(100_000_000, 64 << 20), Limits())
    assert web.placement == PlacementRules(
        (Constraint("node.role", "in", ("manager",)), Constraint("zone", "not-in", ("a",))),
        max_per_node=2,
        not_modelled=("deploy.placement.constraints[2]", "deploy.placement.preferences"),
    )


def test_reserved_devices_are_named_as_not_modelled(read):
    (web,) = read(
        WEB + "    deploy: {resources: {reservations: {devices: [{capabilities: [gpu]}]}}}\n"
    ).workloads
    assert web.placement.not_modelled == ("deploy.resources.reservations.devices",)


BASE = "x-base: &base\n  deploy: {resources: {limits: {memory: 64M}}}\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (WEB + "    cpu_shares: 256\n", [("shares-without-cap", "warning", 4)]),
        (WEB + "    cpu_shares: 256\n    cpus: 1\n", []),
        (WEB + "    cpu_count: 2\n", [("cpu-setting-ignored", "warning", 4)]),
        (WEB + "    cpus: 0.000001\n", [("limit-erased", "error", 4)]),
        (WEB + "    cpu_quota: 500\n", [("below-docker-minimum", "warning", 4)]),
        (WEB + "    mem_limit: 1e8\n", [("limit-erased", "error", 4)]),
        (WEB + "    mem_limit: 0m\n    cpus: '0.0'\n", []),
        (WEB + "    cpus: 1\n    cpu_quota: 50000\n", [("settings-conflict", "warning", 5)]),
        (WEB + "    mem_limit: 64m\n    memswap_limit: 32m\n", [("settings-conflict", "warning", 5)]),
        ({"compose.yaml": WEB + "    mem_limit: ${M}\n", ".env": "M=0.5\n"}, [("limit-erased", "error", 4)]),
        (
            BASE + "x-mid: &mid\n  <<: *base\n  deploy: {replicas: 2}\n" + WEB + "    <<: *mid\n",
            [("limit-erased", "error", 5)],
        ),
        (BASE + WEB + "    <<: *base\n    deploy: {resources: {limits: {memory: 1G}}}\n", []),
        (BASE + WEB + "    <<: *base\n    deploy: {replicas: 2}\n    mem_limit: 1g\n", []),
        (
            {
                "compose.yaml": "include: [db/c.yaml]\n",
                "db/c.yaml": "services:\n  db:\n    extends: {file: base.yaml, service: web}\n",
                "db/base.yaml": WEB + "\n    mem_limit: '0.5'\n",
            },
            [("limit-erased", "error", 5)],
        ),
    ],
)
def test_findings(read, files, expected):
    assert findings(read(files)) == expected


@pytest.mark.parametrize(
    ("setting", "dotenv"),
    [
        ("cpus: ${S}", "S=hunter2"),
        ("cpus: ${S}", 'S="hun\\"ter2 x"'),
        ("cpus: ${FROM_SHELL}", ""),
        ("mem_limit: ${S}", "S=12Hun"),
        ("ports: ['${S}']", "S=hunter2:80"),
        ("networks: ['${S}']", "S=hunter2"),
        ("environment: {A: 'hunter2${'}", ""),
        ("cpus: 1", 'S="hunter2'),
        ("cpus: 1", "S !=hunter2"),
    ],
)
def test_environment_values_are_never_quoted(read, monkeypatch, setting, dotenv):
    monkeypatch.setenv("FROM_SHELL", "hunter2")
    with pytest.raises(InputError) as raised:
        read({"compose.yaml": f"{WEB}    {setting}\n", ".env": dotenv})
    assert "hun" not in str(raised.value).lower()
    assert "ter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("networks: ['${S}']", "zq"),
        ("volumes: ['${S}']", "zq::::"),
        ("env_file: ${S}", "zq"),
        ("env_file: ${S}\n    hostname: zq", "zq"),
        pytest.param("environment: ['zq =1']", "", marks=pytest.mark.new_compose),
    ],
)
def test_short_and_unquoted_values_are_hidden_too(read, setting, value):
    with pytest.raises(InputError, match="<hidden>") as raised:
        read({"compose.yaml": f"{WEB}    {setting}\n", ".env": f"S={value}"})
    assert "zq" not in repr(raised.value.problems)


def test_what_the_file_itself_says_is_shown(read):
    with pytest.raises(InputError, match='service "web" refers to undefined network back: invalid'):
        read(f"{WEB}    networks: [back]\n")


@pytest.mark.parametrize(("top", "shared"), [("", True), ("name: printed-by-config\n", False)])
def test_a_written_ingress_mode_marks_a_stack(read, top, shared):
    (web,) = read(f"{top}{WEB}    ports: [{{target: 80, published: 8080, mode: ingress}}]\n").workloads
    assert (web.ports[0].ingress, web.as_stack().ports[0].ingress) == (shared, True)


@pytest.mark.parametrize("options", [{}, {"profiles": ["caf\udce9"]}, {"env_files": ["caf\udce9"]}])
def test_names_that_are_not_utf8_are_refused(read, options):
    folder = "shop" if options else "caf\udce9"
    with pytest.raises(InputError, match="not UTF-8"):
        read({f"{folder}/compose.yaml": WEB}, folder, **options)


@pytest.mark.parametrize(
    ("setting", "category", "line"),
    [
        pytest.param("ports:\n    - '80'\n    - 70000:80", "range", 6, marks=pytest.mark.new_compose),
        ("ports: [{target: 70000}]", "range", 4),
        ("mem_limit: 128Mi", "quantity", 4),
        ("mem_limits: 1g", "unknown-field", 4),
        ("mem_limit: null", "type", 4),
        ("mem_limit: ${M:?}", "required", 4),
        ("extends: web", "value", None),
    ],
)
def test_refusals_have_a_category_and_a_line(read, setting, category, line):
    with pytest.raises(InputError) as raised:
        read(f"{WEB}    {setting}\n")
    assert [(problem.category, problem.line) for problem in raised.value.problems] == [(category, line)]


def test_docker_stack_config_spellings():
    limits = {"cpus": "0.333333333", "memory": "1073741824", "pids": 4}
    assert service_resources({"deploy": {"resources": {"limits": limits}}}) == Resources(
        333_333_333, 1 << 30, 4
    )


def script(folder, text):
    folder.mkdir()
    (folder / "docker-compose").write_text(f"#!/bin/sh\n{text}\n")
    (folder / "docker-compose").chmod(0o755)
    return str(folder)


def test_an_old_compose_is_passed_over_or_named(tmp_path, monkeypatch):
    old = script(tmp_path / "old", "echo 'Usage: config --no-interpolate'")
    current = find_compose()
    monkeypatch.setenv("PATH", old + os.pathsep + os.environ["PATH"])
    assert find_compose() == current
    monkeypatch.setenv("PATH", old)
    with pytest.raises(AuditorError, match=r"too old.*Install") as raised:
        find_compose()
    assert raised.value.status == Status.COULD_NOT_CHECK


def test_a_compose_that_answers_is_run_once_and_an_old_one_is_passed_over(read, tmp_path, monkeypatch):
    counted = script(
        tmp_path / "new", f'echo "$@" >> {tmp_path}/calls; exec {shutil.which("docker-compose")} "$@"'
    )
    old = script(tmp_path / "old", "echo 'Usage: config --no-interpolate'")

    for path, calls in ((counted, 1), (old + os.pathsep + counted, 3)):
        monkeypatch.setenv("PATH", path)
        assert read(f"{WEB}    mem_limit: 64m\n").workloads[0].limits.memory_bytes == 64 << 20
        assert len((tmp_path / "calls").read_text().splitlines()) == calls


def test_config_has_a_deadline(tmp_path):
    os.mkfifo(tmp_path / "never.yaml")
    with pytest.raises(AuditorError, match=r"no answer in 0\.3 s"):
        resolve(ComposeProject("p", str(tmp_path), (str(tmp_path / "never.yaml"),)), timeout=0.3)


@pytest.mark.parametrize(("written", "shown"), [("zq.env", True), ("${S}", False)])
def test_a_bad_env_file_is_named_unless_a_variable_names_it(read, monkeypatch, written, shown):
    monkeypatch.setenv("S", "zq.env")
    with pytest.raises(InputError, match="cannot read this env file") as raised:
        read({"compose.yaml": f"{WEB}    env_file: {written}\n", "zq.env": 'A="open'})
    assert ("zq" in repr(raised.value.problems)) == shown


def test_the_docker_plug_in_comes_before_a_standalone_compose(read):
    plug_in = Path(os.environ["DOCKER_CONFIG"]) / "cli-plugins/docker-compose"
    plug_in.unlink()
    plug_in.symlink_to(shutil.which("docker-compose"))

    assert read(f"{WEB}    mem_limit: 64m\n").workloads[0].limits.memory_bytes == 64 << 20
    assert find_compose()[1:] == ["compose"]


@pytest.mark.parametrize(
    ("said", "category", "shown"),
    [
        ("* error decoding 'services[web].mem_limit': invalid size: ''", "quantity", "error decoding"),
        ("services.web Additional property mem_limit is not allowed", "unknown-field", "Additional property"),
        ('line 3: unterminated quoted value "hunter2', "syntax", "line 3 of a service's env_file"),
    ],
)
def test_errors_as_compose_2_26_words_them(read, said, category, shown):
    (workload,) = read(f"{WEB}    mem_limit: 64m\n").workloads
    (problem,) = refusal_problems(said, Layers(workload.project))

    assert problem.category == category
    assert shown in problem.message
    assert "hidden" not in problem.message
    assert "hunter2" not in problem.message
