"""Asking Compose what a project resolves to."""

import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from auditor.model.result import AuditorError, InputError, Problem
from auditor.model.workload import ComposeProject
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.program import Answer, Program, ask_for_json, check_in_sight, find_compose

CONFIG_SECONDS = 60.0


def project_arguments(project: ComposeProject) -> list[str]:
    """The options, before Compose's subcommand, that select `project`."""
    first = project.files[0] if project.files else "-"
    # Compose would look for .env, and for what the files name, beside the first of them.
    is_apart = first != "-" and Path(first).parent != Path(project.directory)
    return [
        *([f"--project-directory={project.directory}"] if is_apart else []),
        *([f"--project-name={project.name}"] if project.name else []),
        *(f"--file={file}" for file in project.files),
        *(f"--env-file={file}" for file in project.env_files),
        *(f"--profile={profile}" for profile in project.profiles),
    ]


class RefusedError(InputError):
    def __init__(self, words: str, layers: Layers) -> None:
        from auditor.sources.compose.errors import refusal_problems

        super().__init__(*refusal_problems(words, layers))
        # As Compose said them. They may hold environment values, so they must never be shown.
        self.words = words


def resolve(
    project: ComposeProject,
    timeout: float = CONFIG_SECONDS,
    layers: Layers | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    options: Sequence[str] = (),
) -> Any:
    """What `config --format json` prints. It holds environment values, so it must never be shown or kept.

    Compose's own refusal is an `InputError`, with those values hidden. `layers` saves a second reading.
    """
    environment = {**os.environ, **variables} if variables else None
    status, output, errors = config_as_json(project, options, timeout, environment)
    if status != 0:
        check_in_sight(find_compose()[0], project)
        raise RefusedError(errors.decode(errors="replace"), layers or Layers(project))
    try:
        return json.loads(output)
    except ValueError as error:
        raise AuditorError(Problem("tool", "`compose config --format json` did not print JSON.")) from error


def config_as_json(
    project: ComposeProject, options: Sequence[str], timeout: float, environment: Mapping[str, str] | None
) -> Answer:
    return ask_for_json(partial(run_config, project, ["--format", "json", *options], timeout, environment))


def run_config(
    project: ComposeProject,
    options: Sequence[str],
    timeout: float,
    environment: Mapping[str, str] | None,
    program: Program = (),
) -> Answer:
    """Both texts may hold secrets."""
    arguments = [*(program or find_compose()), *project_arguments(project), "config", *options]
    pipe = subprocess.PIPE
    # In a group of its own, so that a deadline also ends the plug-in that the docker CLI starts.
    with subprocess.Popen(
        arguments,
        cwd=project.directory,
        env=environment,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        process_group=0,
    ) as process:
        try:
            output, errors = process.communicate(project.piped, timeout)
        except BaseException as error:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if isinstance(error, subprocess.TimeoutExpired):
                message = f"`compose config` gave no answer in {timeout:g} s. Try it by hand."
                raise AuditorError(Problem("timeout", message)) from None
            raise
    return process.returncode, output, errors
