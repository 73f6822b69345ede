import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.engines import IMAGE

IDLE = {"image": IMAGE, "command": ["/bin/sleep", "600"], "network_mode": "none", "stop_signal": "SIGKILL"}


class User:
    """Somebody at a shell, who deploys things and does what a scan tells them to."""

    def run(self, *words, **variables):
        done = subprocess.run(
            list(map(str, words)), env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, name, **services):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(json.dumps({"services": {key: IDLE | each for key, each in services.items()}}))
        return name

    def up(self, *options, **variables):
        self.run("docker-compose", *options, "up", "-d", **variables)

    def findings(self, result, *severities):
        return [each for each in result.record["findings"] if each["severity"] in (severities or ("error",))]

    def obey(self, result):
        """Run each command that the scan printed, from another folder."""
        commands = dict.fromkeys(each["command"] for each in result.record["findings"] if each["command"])
        assert commands
        for command in commands:
            # The line itself must say which engine it means.
            self.run("sh", "-c", f"cd / && {command}", DOCKER_HOST="unix:///nowhere")

    def is_clean(self, result):
        bad = self.findings(result, "error", "unchecked", "warning")
        assert [each for each in bad if each["code"] not in ("swap-open", "cpu-throttled")] == []
        return result.status == 0

    def busy_host(self, engine):
        """Four projects and three other containers. Then a file is edited, and two limits are updated."""
        self.write("shop/compose.yaml", web={"mem_limit": "32m", "scale": 2}, db={"cpus": 0.5})
        self.write("blog/compose.yaml", db={"mem_limit": "${MEM}"}, debug={"profiles": ["debug"]})
        Path("blog/prod.env").write_text("MEM=40m\n")
        self.write("it's a wiki/compose.yaml", app={"pids_limit": 10})
        self.write("it's a wiki/compose.override.yaml", app={"pids_limit": 20})
        self.write("jobs/stack.yml", queue={"pids_limit": 30, "profiles": ["on"]}, cron={"cpus": "${CPU:-1}"})
        self.up("--project-directory", "shop")
        self.up("-f", "blog/compose.yaml", "--env-file", "blog/prod.env")
        self.up("--project-directory", "it's a wiki", "-p", "wiki")
        self.up("-f", "jobs/stack.yml", "--profile", "on", CPU="0.25")
        engine.run("proxy", Memory=32 << 20)
        engine.run("backup", PidsLimit=10)
        engine.run("bare")
        self.write("shop/compose.yaml", web={"mem_limit": "32m", "scale": 2}, db={"cpus": 0.25})
        self.run("docker", "update", "--memory=48m", "blog-db-1")
        self.run("docker", "update", "--pids-limit=99", "wiki-app-1")


@pytest.fixture
def user(scan, monkeypatch):
    # podman-compose is installed beside this Python.
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}")
    return User()
