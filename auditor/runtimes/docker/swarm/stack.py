"""`docker stack`: it resolves a Compose project in its own way, and deploys stand-ins of the result."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from auditor.lab.processes import Finished
from auditor.model.result import AuditorError, Problem
from auditor.model.workload import ComposeProject
from auditor.runtimes.deployment import PathOptions
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths.compose_file import harmless_service
from auditor.runtimes.docker.paths.programs import Program, write_file
from auditor.runtimes.docker.swarm.specs import Spec
from auditor.sources.compose import discovery
from auditor.sources.compose.errors import refusal_problems
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.program import check_in_sight
from auditor.sources.documents import SourceFile, documents

_PROBE_SECONDS = 20
# Swarm has no `none` network, and a stack that names no network gets an overlay that spans the cluster.
_NETWORKS = {"bridge": {"external": True}}
_FORBIDDEN = "contains forbidden properties"
_UNSET_VARIABLE = re.compile(
    r'invalid interpolation format for (\S+) "(required variable \w+ is missing a value).*'
)
# Advice that holds only for Compose, which knows more keys.
_SPELLING_ADVICE = re.compile(r" Did you mean '\w+'\?")


def find_docker() -> str:
    """The first docker CLI on PATH that has `stack config`. An old one prints its general help here."""
    for docker in filter(None, (shutil.which("docker", path=folder) for folder in os.get_exec_path())):
        if _has_option(docker, "config", "--skip-interpolation"):
            return os.path.abspath(docker)  # noqa: PTH100 - a link may be what picks the program
    message = (
        "--path swarm reads Compose files with `docker stack config`, and no docker on PATH has it. "
        "Install a current docker CLI: see https://docs.docker.com/engine/install/."
    )
    raise AuditorError(Problem("tool", message))


def _has_option(docker: str, subcommand: str, option: str) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = [docker, "stack", subcommand, "--help"]
        done = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS)
        return option.encode() in done.stdout
    return False


class Stack:
    def __init__(self, lab: DockerLab, options: PathOptions, docker: str, name: str) -> None:
        self._lab = lab
        self._options = options
        self._docker = docker
        self._name = name
        # A later CLI is to wait by default, and would wait for ever for a task that cannot start.
        self._can_detach = lab.session.workers.submit(
            lambda: docker and _has_option(docker, "deploy", "--detach")
        )

    def resolve(self, project: ComposeProject) -> Mapping[str, Any] | None:
        """The project's services, with environment values in them. None if `docker stack` refuses it."""
        command = [self._docker, "stack", "config", *(f"--compose-file={_field(f)}" for f in _files(project))]
        piped = None
        if project.piped is not None:
            piped = write_file(self._lab, f"{self._name}-piped.yaml", project.piped)
        program = Program(self._lab, self._options, "`docker stack config`", {})
        finished = program.run(command, project.directory, piped)
        if finished.status == 0:
            printed = documents(SourceFile(program.name, finished.stdout.encode()))
            services: Mapping[str, Any] = (printed[0].data.get("services") if printed else None) or {}
            return services
        check_in_sight(self._docker, project)
        said = Finished(finished.status, "", _without_values(finished.stderr, project))
        if finished.status != 1:
            raise program.failure(said)
        program.show(said)
        return None

    def deploy(self, program: Program, specs: Sequence[Spec]) -> Finished:
        common = harmless_service(self._lab) | {"networks": list(_NETWORKS)}
        services = {spec.service.name: common | {"deploy": spec.stack_settings(self._lab)} for spec in specs}
        # What `config` printed is interpolated once more.
        text = msgspec.json.encode({"services": services, "networks": _NETWORKS}).replace(b"$", b"$$")
        file = write_file(self._lab, f"{self._name}.json", text)
        options = ["--resolve-image=never", "--compose-file=-"]
        if self._can_detach.result():
            options.append("--detach=true")
        return program.run([self._docker, "stack", "deploy", *options, self._name], file.parent, file)


def _files(project: ComposeProject) -> list[str]:
    """Those that the user named. Of a folder, what Compose reads but for the override file it adds itself."""
    if project.files:
        return list(project.files)
    files = discovery.project_files(Path(project.directory), project.env_files)
    unasked = files[1:] == [discovery.override_beside(files[0])] and not _lists_files(project)
    return [str(file) for file in (files[:1] if unasked else files)]


def _lists_files(project: ComposeProject) -> bool:
    assigned = discovery.assignments(discovery.env_paths(Path(project.directory), project.env_files))
    return bool((dict(assigned) | dict(os.environ)).get("COMPOSE_FILE"))


def _without_values(errors: str, project: ComposeProject) -> str:
    """It quotes the environment's values just as Compose does."""
    if _FORBIDDEN in errors:
        return f"The configuration {_FORBIDDEN}, such as mem_limit, cpu_quota, cpuset or volumes_from."
    errors = _UNSET_VARIABLE.sub(r"error while interpolating \1 \2", errors)
    problems = refusal_problems(errors, Layers(project)) if errors.strip() else ()
    text = "\n".join(problem.message.removeprefix("Compose refuses it: ") for problem in problems)
    return _SPELLING_ADVICE.sub("", text).replace("`docker compose config`", "`docker stack config`")


def _field(text: str) -> str:
    """The option's value is a row of CSV."""
    return '"{}"'.format(text.replace('"', '""'))
