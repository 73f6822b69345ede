import json
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from harness.engines import disposable_engine
from harness.memory_runtime import registered
from harness.proxy import FaultProxy

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    """Keep every test away from the developer's engine, Docker settings and journals."""
    for name in list(os.environ):
        if name.startswith(("DOCKER_", "COMPOSE_", "NOMAD_")) or name in (
            "NO_COLOR",
            "FORCE_COLOR",
            "COLUMNS",
        ):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{home}/no-engine.sock")
    monkeypatch.setenv("NOMAD_ADDR", f"unix://{home}/no-nomad.sock")
    monkeypatch.setenv("DOCKER_CONFIG", str(home / "docker"))
    # The tests know the Compose in .tools. This plug-in fails, and hides any other that the machine has.
    (home / "docker/cli-plugins").mkdir(parents=True)
    (home / "docker/cli-plugins/docker-compose").symlink_to(shutil.which("false"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    # `make matrix` has put it there already, behind the programs of its leg.
    if str(ROOT / ".tools/bin") not in os.get_exec_path():
        monkeypatch.setenv("PATH", str(ROOT / ".tools/bin"), prepend=os.pathsep)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def auditor(tmp_path):
    """Run the command in a process of its own, in the test's folder."""

    def run(*arguments, stdin=None, cwd=tmp_path, timeout=180, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "auditor", *map(str, arguments)],
            input=stdin or "",
            cwd=cwd,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert ": internal: " not in done.stderr, done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def shared_engine():
    with disposable_engine() as engine:
        yield engine


@pytest.fixture
def engine(shared_engine, monkeypatch, clean_environment):
    """A real engine with a cached busybox and no container or volume, named by DOCKER_HOST."""
    monkeypatch.setenv("DOCKER_HOST", shared_engine.url)
    yield shared_engine
    shared_engine.remove_containers()
    for volume in shared_engine.volume_names():
        shared_engine.owner.remove("volume", volume)


@pytest.fixture
def context_with_tls(tmp_path):
    @contextmanager
    def make(socket):
        """A Docker context for the engine behind a listener that asks for a client certificate."""
        certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
        )
        names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run([*request.split(), *names], check=True, capture_output=True)
        server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
        server.load_cert_chain(certificate, key)
        server.verify_mode = ssl.CERT_REQUIRED
        with FaultProxy(socket, tcp=True, tls=server) as proxy:
            address = f"host={proxy.url},ca={certificate},cert={certificate},key={key}"
            subprocess.run(
                ["docker", "context", "create", "secure", "--docker", address],
                check=True,
                capture_output=True,
            )
            yield "secure"

    return make


@pytest.fixture
def world():
    """The in-memory runtime, with nothing in it."""
    with registered() as empty:
        yield empty


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return write
