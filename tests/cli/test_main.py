import subprocess
import sys

import pytest

from auditor import __version__
from auditor.cli.main import COMMANDS, run


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_examples(command, capsys):
    assert run([command, "--help"]) == 0
    assert f"auditor {command}" in capsys.readouterr().out.partition("Examples:")[2]


def test_version(auditor):
    assert auditor("--version").stdout == f"auditor {__version__}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        ("audit",),
        ("validate",),
        ("verify", "a", "b"),
        ("doctor", "--timeout=nan"),
        ("doctor", "--timeout=soon"),
        ("scan", "--\udce9", "--format=json"),
    ],
)
def test_bad_usage_is_status_1(arguments):
    assert run(list(arguments)) == 1


@pytest.mark.parametrize(
    ("words", "completed"), [("auditor ve", "verify"), ("auditor run --private-e", "--private-engine")]
)
def test_the_shell_completes_commands_and_options(auditor, words, completed):
    result = auditor(_AUDITOR_COMPLETE="complete_bash", COMP_WORDS=words, COMP_CWORD=str(words.count(" ")))

    assert result.stdout.split() == [completed]


def test_an_offline_command_imports_nothing_heavy(examples):
    command = [sys.executable, "-X", "importtime", "-m", "auditor", "validate", examples / "atlas.yaml"]
    log = subprocess.run([*command, "--format=json"], capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}

    assert "yaml" in imported
    assert imported.isdisjoint({"docker", "urllib3", "rich", "jinja2", "pydantic", "psutil"})
