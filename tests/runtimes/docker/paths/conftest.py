import json
import os
import shutil

import psutil
import pytest


class Ran:
    """A run's outcome and its record."""

    def __init__(self, outcome):
        self.status, self.stderr, self.text = outcome.status, outcome.stderr, outcome.stdout
        self.record = outcome.json

    def rows(self, path, workload=None):
        replicas = self.record["replicas"]
        return [row for row in replicas if row["path"] == path and workload in (None, row["workload"])]

    def outcomes(self, path, workload=None):
        """Of the declared limits."""
        return {
            (check["resource"], check["verdict"], check["lost_at"])
            for row in self.rows(path, workload)
            for check in row["checks"]
            if check["values"]["declared"] is not None
        }

    def verdicts(self, path, workload=None):
        return {verdict for _, verdict, _ in self.outcomes(path, workload)}

    def values(self, path, resource, workload=None):
        checks = self.rows(path, workload)[0]["checks"]
        return next(check["values"] for check in checks if check["resource"] == resource)

    def reason(self, path, workload):
        return self.rows(path, workload)[-1]["observation"]["reason"]

    @property
    def errors(self):
        return [(error["category"], error["message"]) for error in self.record["errors"]]


@pytest.fixture
def run(auditor):
    def invoke(*arguments, **options):
        return Ran(auditor("run", *arguments, "--format", "json", **options))

    return invoke


@pytest.fixture
def project(tmp_path):
    """Write a Compose project whose images exist nowhere, and give its folder."""

    def write(**services):
        folder = tmp_path / "project"
        folder.mkdir(exist_ok=True)
        services = {name: {"image": "absent.invalid/app", **service} for name, service in services.items()}
        (folder / "compose.yaml").write_text(json.dumps({"services": services}))
        return folder

    return write


@pytest.fixture
def orch_file(tmp_path):
    def write(**fields):
        service = {"name": "web", "image": "x", "replicas": 1, "resources": {"cpu": "250m", "memory": "64Mi"}}
        (tmp_path / "service.yaml").write_text(json.dumps(service | fields))
        return tmp_path / "service.yaml"

    return write


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Run `script` ahead of the real program, whenever that is given the argument `word`."""

    def install(program, word, script):
        real, folder = shutil.which(program), tmp_path / "bin"
        folder.mkdir(exist_ok=True)
        (folder / program).write_text(
            f'#!/bin/sh\ncase " $* " in *" {word} "*)\n{script}\n;; esac\nexec {real} "$@"\n'
        )
        (folder / program).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.fixture(scope="session")
def is_alive():
    def check(pid_file):
        try:
            return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return check
