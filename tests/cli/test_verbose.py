import json
import os
import subprocess
import sys

import pytest

from auditor.cli.main import COMMANDS, run


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_it(command, capsys):
    run([command, "--help"])

    assert "--verbose" in capsys.readouterr().out


def test_a_crash_shows_its_traceback_and_not_its_text(monkeypatch, capsys, examples):
    def crash(*arguments, **options):
        raise KeyError(os.environ["TOKEN"])

    monkeypatch.setenv("TOKEN", "hunter2")
    monkeypatch.setattr("auditor.jobs.validate.validate", crash)
    arguments = ["validate", str(examples / "atlas.yaml")]

    assert run([*arguments, "--verbose"]) == 3
    said = capsys.readouterr().err
    assert "Traceback" in said
    assert "in crash" in said
    assert "hunter2" not in said
    run(arguments)
    assert "Traceback" not in capsys.readouterr().err


def test_logging_is_not_imported_unless_it_is_asked_for(examples):
    command = [sys.executable, "-X", "importtime", "-m", "auditor", "validate", examples / "atlas.yaml"]
    log = subprocess.run([*command, "--format=json"], capture_output=True, text=True, check=True).stderr

    assert "logging" not in {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.system
def test_calls_and_programs_are_shown_without_secrets(auditor, engine, tmp_path):
    service = {"image": "busybox", "mem_limit": "64m", "environment": {"KEY": "${TOKEN}"}}
    (tmp_path / "compose.yaml").write_text(json.dumps({"name": "shop", "services": {"web": service}}))
    result = auditor(
        "run", "compose.yaml", "--verbose", "--format=json", "--expect=direct=enforced", TOKEN="hunter2"
    )

    assert result.json["exit_status"] == 0
    assert f"POST /containers/create at {engine.url}\n" in result.stderr
    assert "compose config\n" in result.stderr
    assert "compose up\n" in result.stderr
    assert "hunter2" not in result.stderr


def test_a_deployers_arguments_are_left_out(caplog):
    from auditor import log

    command = ["/bin/sh", "-c", 'exec "$@"', "auditor", "/opt/ship", "deploy", "--token", "hunter2"]
    with caplog.at_level("DEBUG", "auditor"):
        log.program("subprocess.Popen", (command[0], command, None, {"KEY": "hunter2"}))

    assert caplog.messages == ["run ship deploy"]
