"""Each file in a folder is read or named, and projects stay apart."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from auditor.model.result import InputError
from auditor.sources import ReadOptions, folders, load

with_compose = pytest.mark.system


def pod(name, cpu="1"):
    container = {"name": "c", "image": "a", "resources": {"limits": {"cpu": cpu}}}
    head = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}
    return json.dumps(head | {"spec": {"containers": [container]}})


def compose(name="db", top="", **settings):
    return f"{top}services:\n  {name}: {json.dumps({'image': 'a'} | settings)}\n"


def overlay(**settings):
    return f"services:\n  db: {json.dumps(settings)}\n"


def names(declared):
    return sorted(workload.name for workload in declared.workloads)


def pids(declared):
    return {workload.name: workload.limits.pids for workload in declared.workloads}


def findings(declared):
    return sorted((finding.code, finding.severity, finding.file) for finding in declared.findings)


@with_compose
@pytest.mark.parametrize("place", ["k8s/deep/bad.yaml", "bad.yaml", "BAD.YAML"])
def test_a_failing_manifest_fails_wherever_it_lies(write, auditor, place):
    write({"compose.yaml": compose(), place: pod("bad", cpu="bananas")})
    outcome = auditor("validate", ".", "--format", "json")
    assert (outcome.status, [error["file"] for error in outcome.json["errors"]]) == (1, [place])


def test_hidden_and_git_ignored_folders_are_left_out_unless_named(write):
    places = ("app", "app/out", ".cache", "vendor/lib", "vendor/lib/tmp", "forced")
    write({f"{place}/pod.yaml": pod(Path(place).name.strip(".")) for place in places})
    write({".gitignore": "out/\nforced/\n*.local.yaml\n", "vendor/lib/.gitignore": "tmp\n"})
    write({"my.local.yaml": pod("local"), "app/out/deeper/pod.yaml": pod("deeper")})
    for command in ("init -q .", "init -q vendor/lib", "add -f forced"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)

    assert names(load(["."])) == ["app", "forced", "lib"]
    assert findings(load(["."])) == [("file-skipped", "info", "my.local.yaml")]
    assert names(load(["app"])) == ["app"]
    assert names(load(["app/out", ".cache"])) == ["cache", "deeper", "out"]
    assert names(load(["app/out/deeper"])) == ["deeper"]


def test_without_git_everything_is_read(write, monkeypatch):
    write({".gitignore": "out/\n", "out/pod.yaml": pod("out")})
    monkeypatch.setenv("PATH", "")
    assert names(load(["."])) == ["out"]


def test_links_are_followed_once_and_never_upwards(write):
    write({"top/real/a.yaml": pod("a"), "shared/b.yaml": pod("b"), "other/c.yaml": pod("c")})
    for link, target in {
        "alias": "real",
        "real/up": "..",
        "out": "..",
        "loop": "loop",
        "b": "../shared",
    }.items():
        Path("top", link).symlink_to(target)
    assert [each.origin.file for each in load(["top"]).workloads] == ["top/b/b.yaml", "top/real/a.yaml"]


def test_a_pipe_in_a_folder_is_refused_and_not_waited_for(write):
    os.mkfifo("pipe.yaml")
    with pytest.raises(InputError, match="not a regular file"):
        load(["."])


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_ENTRIES"])
def test_a_folder_has_a_limit(write, monkeypatch, limit):
    write({f"{n}/pod.yaml": pod(f"p{n}") for n in range(5)})
    monkeypatch.setattr(folders, limit, 3)
    with pytest.raises(InputError, match="over the limit"):
        load(["."])


def test_other_tools_files_are_named_and_fail_nothing(write):
    others = {
        "package.json": '{"name": "shop", "version": "1.0.0"}',
        "tsconfig.json": '{"include": ["src"]}',
        "web/tsconfig.json": '{\n// a comment\n"include": ["src"]}',
        "environment.yml": "name: lab\nchannels: []\ndependencies: []\n",
        "bitbucket-pipelines.yml": "image: node\npipelines: {}\n",
        "config/services.yaml": "services:\n  _defaults: {autowire: true}\n",
        "data/thing.json": '{"kind": "fruit"}',
    }
    write(others | {"pod.yaml": pod("a")})
    assert findings(load(["."])) == [("file-skipped", "info", name) for name in sorted(others)]


def test_many_other_files_are_named_by_folder(write):
    write({f"locales/{n}.json": "{}" for n in range(30)} | {"pod.yaml": pod("a")})
    (finding,) = load(["."]).findings
    assert (finding.file, finding.message.count(".json")) == ("locales", 30)


def test_what_needs_rendering_is_named(write):
    patch = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c}]}}"
    write(
        {
            "base/pod.yaml": pod("a"),
            "prod/kustomization.yaml": "patches: [{path: p.yaml}]",
            "prod/p.yaml": patch,
        }
    )
    write(
        {
            "chart/Chart.yaml": "apiVersion: v2\nname: c\n",
            "chart/templates/a.yaml": "kind: {{ .Kind }}\n{{- end }}",
        }
    )
    declared = load(["."])
    warned = [file for _, severity, file in findings(declared) if severity == "warning"]
    assert (names(declared), warned) == (["a"], ["chart/templates", "prod/p.yaml"])


@pytest.mark.parametrize("text", [pod("web"), "name: web\nimage: a\nreplicas: 1\n"])
def test_folders_that_declare_one_name_are_separate_deployments(write, text):
    write({"envs/prod/web.yaml": text, "envs/test/web.yaml": text, "job.yaml": pod("job")})
    assert names(load(["."])) == ["envs/prod/web", "envs/test/web", "job"]


@with_compose
@pytest.mark.parametrize("arguments", [".", "a b", "a/compose.yaml b/compose.yaml"])
def test_two_projects_keep_their_own_db(write, arguments):
    write({"a/compose.yaml": compose(pids_limit=1), "b/compose.yaml": compose(pids_limit=2, cpu_shares=2)})
    declared = load(arguments.split())
    assert pids(declared) == {"a/db": 1, "b/db": 2}
    assert [finding.workload for finding in declared.findings] == ["b/db"]


@with_compose
def test_projects_of_one_name_are_told_apart_by_their_folders(write):
    write({"a/deploy/compose.yaml": compose(pids_limit=1), "b/deploy/compose.yaml": compose(pids_limit=2)})
    assert pids(load(["."])) == {"a/deploy/db": 1, "b/deploy/db": 2}


@with_compose
@pytest.mark.parametrize(
    ("second", "text", "options", "expected"),
    [
        ("a/prod.yaml", compose(pids_limit=2), {}, {"db": 2}),
        ("a/envs/prod.yaml", compose(pids_limit=2), {}, {"db": 2}),
        ("b/compose.yaml", overlay(pids_limit=2), {}, {"db": 2}),
        ("b/compose.yaml", compose(top="name: one\n", pids_limit=2), {}, {"db": 2}),
        ("b/compose.yaml", compose(pids_limit=2), {"project_name": "p"}, {"db": 2}),
        ("a/compose.prod.yaml", compose(top="name: two\n", pids_limit=2), {}, {"db": 2}),
        ("a/blog.yaml", compose(top="name: two\n", pids_limit=2), {}, {"one/db": 1, "two/db": 2}),
        ("a/b/compose.yaml", compose(pids_limit=2), {}, {"one/db": 1, "b/db": 2}),
    ],
)
def test_only_overlays_merge(write, second, text, options, expected):
    write({"a/compose.yaml": compose(top="name: one\n", pids_limit=1), second: text})
    assert pids(load(["a/compose.yaml", second], ReadOptions(**options))) == expected


@with_compose
def test_complete_files_that_merge_say_so_and_their_folder_keeps_them_apart(write):
    write({"shop.yaml": compose(pids_limit=1), "blog.yaml": compose(pids_limit=2)})
    assert findings(load(["shop.yaml", "blog.yaml"])) == [("files-merged", "info", "blog.yaml")]
    assert pids(load(["."])) == {"shop.yaml/db": 1, "blog.yaml/db": 2}


@with_compose
def test_the_parts_of_a_project_count_once(write):
    write(
        {
            "compose.yaml": "include: [db/compose.yaml]\n"
            "services:\n  web: {extends: {file: base.yaml, service: b}}",
            "compose.override.yaml": "services:\n  web: {pids_limit: 3}",
            "base.yaml": compose("b"),
            "db/compose.yaml": compose(pids_limit=1),
        }
    )
    for declared in (load(["."]), load(["."], as_deployed=True)):
        assert (pids(declared), declared.findings) == ({"web": 3, "db": 1}, ())


@with_compose
def test_projects_that_include_each_other_are_not_passed_over(write):
    write(
        {"a/compose.yaml": "include: [../b/compose.yaml]", "b/compose.yaml": "include: [../a/compose.yaml]"}
    )
    write({"c/compose.yaml": compose()})
    with pytest.raises(InputError, match="Compose refuses it"):
        load(["."])


@with_compose
def test_an_optional_overlay_is_checked_on_its_base(write):
    write({"compose.yaml": compose(pids_limit=1), "compose.prod.yaml": overlay(mem_limit="0.5")})
    write({"compose.ci.yaml": overlay(mem_limit="${UNSET:?}")})
    declared = load(["."])
    assert pids(declared) == {"db": 1}
    assert findings(declared) == [
        ("file-skipped", "warning", "compose.ci.yaml"),
        ("limit-erased", "error", "compose.prod.yaml"),
        ("overlay-not-counted", "info", "compose.prod.yaml"),
    ]


@with_compose
def test_a_folder_taken_as_one_project_names_the_rest(write):
    write({"compose.yaml": compose(), "k8s/pod.yaml": pod("a"), "b/compose.yaml": compose(), "x.json": "{"})
    declared = load(["."], as_deployed=True)
    assert names(declared) == ["db"]
    assert findings(declared) == [
        ("file-skipped", "info", "x.json"),
        ("file-skipped", "warning", "b/compose.yaml"),
        ("file-skipped", "warning", "k8s/pod.yaml"),
    ]
    assert names(load([".", "k8s", "b"], as_deployed=True)).count("b/db") == 1


@with_compose
@pytest.mark.parametrize(
    ("settings", "code", "word"),
    [
        ({"ulimits": {"nproc": 9}}, "setting-not-checked", "ulimits"),
        ({"pre_start": [{"command": "true"}], "cpus": 1}, "setting-not-checked", "pre_start"),
        ({"build": ".", "cpus": 1}, "setting-not-checked", "build steps"),
        ({"profiles": ["debug"]}, "service-left-out", "profiles"),
    ],
)
def test_what_no_command_checks_is_named(write, settings, code, word):
    write({"compose.yaml": compose(**settings)})
    (finding,) = load(["."]).findings
    assert (finding.code, finding.workload, word in finding.message) == (code, "db", True)
