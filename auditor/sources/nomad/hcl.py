"""HCL is resolved by the user's own Nomad, which needs no agent for that."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from auditor.model.result import AuditorError, InputError, Problem
from auditor.sources.files import SourceFile

_SECONDS = 60
_DIAGNOSTIC = re.compile(r"^(?:stdin:(\d+),[\d,-]+|<nil>): ([^;\n]+)(?:; (.*))?", re.MULTILINE)
_MORE = re.compile(r", and \d+ other diagnostic\(s\)$")
# Any other detail may quote a value, and so a secret.
_ONLY_NAMES = ("Unsupported argument", "Unsupported block type", "Missing required argument")
_UNSET = re.compile(r'Unset variable "(.*)"')


def text_of(source: SourceFile) -> str:
    return source.data.decode(json.detect_encoding(source.data), errors="replace")


def resolve(source: SourceFile) -> Any:
    """What `nomad job run -output` prints. It holds environment values, so it must never be shown or kept."""
    done = _output(source, None)
    if b"no file exists at" in done.stderr:
        # `file()` starts from the working folder, and most jobs are run from their own.
        done = _output(source, Path(source.name).parent)
    if done.returncode != 0:
        raise InputError(*_problems(done.stderr.decode(errors="replace"), source.name))
    try:
        return json.loads(done.stdout)
    except ValueError as error:
        raise AuditorError(
            Problem("tool", "`nomad job run -output` did not print JSON.", source.name)
        ) from error


def _output(source: SourceFile, folder: Path | None) -> subprocess.CompletedProcess[bytes]:
    program = shutil.which("nomad")
    if program is None:
        message = (
            "A job in HCL is read by Nomad, and no `nomad` is on PATH. Install it, or give the JSON that"
            " `nomad job run -output` prints."
        )
        raise AuditorError(Problem("tool", message, source.name))
    try:
        # Given a name, Nomad would take some for URLs, and fetch them.
        return subprocess.run(
            [Path(program).absolute(), "job", "run", "-no-color", "-output", "-"],
            input=text_of(source).encode(),
            cwd=folder,
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        message = f"`nomad job run -output` did not finish within {_SECONDS} s."
        raise AuditorError(Problem("tool", message, source.name)) from error
    except OSError as error:
        raise AuditorError(
            Problem("tool", f"Cannot run {program}: {error.strerror}.", source.name)
        ) from error


def _problems(said: str, file: str) -> list[Problem]:
    problems = []
    for line, summary, detail in _DIAGNOSTIC.findall(said):
        category, message = "syntax", f"Nomad refuses it: {summary}."
        if unset := _UNSET.fullmatch(summary):
            category = "variable"
            message = (
                f"The variable {unset[1]} has no value. Set NOMAD_VAR_{unset[1]}, or pipe in"
                " `nomad job run -output -var-file=... FILE`, with - as FILE."
            )
        elif summary in _ONLY_NAMES:
            message = f"Nomad refuses it: {_MORE.sub('', detail)}"
        else:
            message += " `nomad job run -output` says more."
        problems.append(Problem(category, message, file, int(line) if line else None))
    return problems or [Problem("syntax", "Nomad refuses it. `nomad job run -output` says why.", file)]
