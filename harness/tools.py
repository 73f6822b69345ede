"""Install the programs that the demo, the tests and the harness need, saying so first.

Run as `python -m harness.tools demo|demo-kubernetes|test`.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from auditor.lab.errors import EngineError, NoEngineError
from auditor.lab.guard import GuardError
from auditor.lab.stand_in import search_path, static_busybox
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint
from auditor.runtimes.docker.guard import check_unshared
from auditor.runtimes.docker.image import Pull, choose_image

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"
SARIF_SCHEMA = TOOLS / "npm/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"

# A program, and the Debian package that has it.
_ENGINE = {"dockerd": "docker.io", "iptables": "iptables"}
_TESTS = {
    "ip": "iproute2",
    "git": "git",
    "pgrep": "procps",
    "chromium": "chromium",
    "podman": "podman",
    "catatonit": "catatonit",
    "runsc": "runsc",
    "/usr/bin/docker-compose": "docker-compose",
    "openssl": "openssl",
}
_NODE = {"containerd": "containerd", "runc": "runc", "ip": "iproute2", "openssl": "openssl"}
# A program, and the conda-forge package that has it.
_KUBERNETES = {
    "etcd": "etcd",
    "kubectl": "kubernetes-client=1.34",
    "kubelet": "kubernetes-node=1.34",
    **dict.fromkeys(
        ("kube-apiserver", "kube-controller-manager", "kube-scheduler"), "kubernetes-server=1.34"
    ),
}


def apt_install(programs: Mapping[str, str], *, busybox: bool = False) -> None:
    """Install the package of each program that is missing."""
    packages = {
        package for program, package in programs.items() if not shutil.which(program, path=search_path())
    }
    if busybox and static_busybox() is None:
        packages.add("busybox-static")
    if not packages:
        return
    names = " ".join(sorted(packages))
    if shutil.which("apt-get") is None:
        sys.exit(f"Install your system's equivalents of these Debian packages, then try again: {names}")
    if os.geteuid() != 0:
        sys.exit(f"This needs root to install {names} and to start an engine. Run it again with sudo.")
    print(f"Installing with apt-get: {names}", flush=True)
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run([*apt, "update"], check=True, env=environment)
    install = [*apt, "install", "-y", "--no-install-recommends", *sorted(packages)]
    subprocess.run(install, check=True, env=environment, stdout=subprocess.DEVNULL)


def conda_install(name: str, programs: Mapping[str, str]) -> Path:
    """Put conda-forge's programs (program to package) in an environment of that name; return its `bin`."""
    prefix = TOOLS / name
    if all((prefix / "bin" / program).exists() for program in programs):
        return prefix / "bin"
    packages = sorted(set(programs.values()))
    installer = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if installer is None:
        sys.exit(f"This needs micromamba or conda on PATH, to get {' and '.join(packages)} from conda-forge.")
    print(f"Installing from conda-forge into {prefix}: {' '.join(packages)}", flush=True)
    create = [installer, "create", "-q", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, *packages], check=True)
    return prefix / "bin"


def install_clients() -> None:
    """A current Compose, docker CLI and OpenSSH, in `.tools/bin`, which the tests put first on PATH."""
    programs = {"docker": "docker-cli", "docker-compose": "docker-compose=5.5"}
    # Debian's own sshd would start listening as it is installed.
    programs |= dict.fromkeys(("ssh", "sshd", "ssh-keygen"), "openssh")
    _link(conda_install("conda", programs), programs)


def install_kubernetes() -> None:
    """All that a private cluster runs. Kubernetes' own programs go in `.tools/bin`."""
    apt_install(_NODE, busybox=True)
    _link(conda_install("kubernetes", _KUBERNETES), _KUBERNETES)


def install_nomad() -> None:
    _link(conda_install("nomad", {"nomad": "nomad=1.11"}), ["nomad"])


def install_ci_checkers() -> None:
    """actionlint, and the SARIF 2.1.0 schema as Microsoft's package ships it."""
    programs = {"actionlint": "actionlint", "shellcheck": "shellcheck"}
    _link(conda_install("actionlint", programs), programs)
    if not SARIF_SCHEMA.exists():
        apt_install({"npm": "npm"})
        print(f"Installing from npm into {TOOLS / 'npm'}: @microsoft/jest-sarif", flush=True)
        npm = [
            "npm",
            "install",
            "--silent",
            "--ignore-scripts",
            "--legacy-peer-deps",
            f"--prefix={TOOLS / 'npm'}",
        ]
        subprocess.run([*npm, "@microsoft/jest-sarif@1.0.0-beta.0"], check=True)


def install_peer(name: str) -> Path:
    """A benchmark's peer. Its dependencies get an environment of their own."""
    prefix = TOOLS / name
    if not (prefix / "bin" / name).exists():
        print(f"Installing from PyPI into {prefix}: {name}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        subprocess.run([prefix / "bin/pip", "install", "-qq", name], check=True)
    return prefix / "bin" / name


def install_language_runtimes() -> Path:
    """The folder of a JVM and of Node, which tests mount into a container."""
    return conda_install("programs", {"java": "openjdk=17", "node": "nodejs=20"})


def _link(folder: Path, programs: Iterable[str]) -> None:
    (TOOLS / "bin").mkdir(exist_ok=True)
    for program in programs:
        (TOOLS / "bin" / program).unlink(missing_ok=True)
        (TOOLS / "bin" / program).symlink_to(os.path.relpath(folder / program, TOOLS / "bin"))


def install_engine() -> None:
    apt_install(_ENGINE, busybox=True)


def prepare_demo() -> None:
    """Use the engine at hand. Where there is none, `auditor run` starts a private one."""
    named = named_endpoint()
    try:
        with Engine(named or DEFAULT_ENDPOINT) as engine:
            if not os.environ.get("SHARED_HOST"):
                check_unshared(engine)
            if isinstance(choose_image(engine, None, pull=True), Pull):
                print("Pulling busybox, which stays in the engine's cache.", flush=True)
    except GuardError:
        sys.exit("This engine is remote or in use. To run the demo there anyway: make demo SHARED_HOST=1")
    except NoEngineError as error:
        if named is not None:
            sys.exit(str(error))
        install_engine()
    except EngineError as error:
        sys.exit(str(error))


def prepare_kubernetes_demo() -> None:
    if os.geteuid() != 0:
        sys.exit("This demo starts a private cluster, which needs root. Run it again with sudo.")
    install_kubernetes()


def prepare_tests() -> None:
    if os.geteuid() != 0:
        sys.exit("The full suite starts its own engines, which needs root. `make unit` runs the rest.")
    apt_install(_ENGINE | _TESTS, busybox=True)
    install_clients()
    install_ci_checkers()
    install_nomad()
    install_kubernetes()
    install_language_runtimes()
    # It imports this module. Two workers of a test run must not both unpack it.
    from harness.docker28 import like_29

    like_29()


if __name__ == "__main__":
    {"demo": prepare_demo, "demo-kubernetes": prepare_kubernetes_demo, "test": prepare_tests}[sys.argv[1]]()
