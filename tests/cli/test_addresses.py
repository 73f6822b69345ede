"""Addresses as they are mistyped: no password gets out, and no engine is guessed."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from auditor.cli.arguments import without_passwords
from auditor.cli.main import run
from auditor.model.result import UsageError
from auditor.privacy import masked, without_credentials
from auditor.runtimes.docker.endpoint import named_endpoint

MARK = "s3cret"
punctuation = st.text("/:@#?%=,;[]\\'\" \n&!é1", max_size=2)
passwords = st.lists(punctuation, min_size=2, max_size=4).map(MARK.join)
schemes = st.sampled_from(
    ["", "tcp://", "ssh://", "unix://", "https://", "TCP://", "tcp:/", "tcp//", "tcp:///"]
)
addresses = st.builds(
    "{}me:{}@{}".format, schemes, passwords, st.sampled_from(["h", "h:2375", "[::1]:1", ""])
)
# None of these gets as far as an engine.
COMMANDS = (
    "{}",
    "validate {}",
    "validate -H{}",
    "validate --host={}",
    "validate x --format {}",
    "doctor {}",
    "doctor --context {}",
    "doctor --timeout={}",
    "report {}",
    "run x --expect {}",
    "scan --require={}",
    "scan {}",
)


@given(addresses, st.sampled_from(COMMANDS))
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_no_password_in_any_argument_is_printed(capfd, address, command):
    assert run([*(word.format(address) for word in command.split()), "--format=json"]) == 1
    assert MARK not in "".join(capfd.readouterr())


@given(addresses)
@settings(max_examples=500)
def test_no_password_reaches_an_endpoint_its_refusal_or_a_recorded_command(address):
    try:
        shown = repr(named_endpoint(address))
    except UsageError as error:
        shown = str(error)

    assert MARK not in shown + masked(address) + masked(f"--host={address}")


@pytest.mark.parametrize(
    "arguments",
    [
        f"--host tcp://me:{MARK}/x@127.0.0.1:1",
        f"--host me:{MARK}@127.0.0.1:1",
        f"--host tcp://me:{MARK}",
        f"tcp://me:{MARK}@127.0.0.1:1",
        f"--label db=postgres://me:{MARK}@db",
        f"--match me:{MARK}@db",
    ],
)
def test_a_scan_keeps_no_password(auditor, engine, tmp_path, arguments):
    outcome = auditor("scan", *arguments.split(), "--format=json", "--evidence=kept")

    kept = [file.read_text() for file in tmp_path.glob("kept/*")]
    assert outcome.status in (1, 3)
    assert MARK not in "".join([outcome.stdout, outcome.stderr, *kept])


def test_a_password_in_the_environment_is_not_printed(auditor):
    outcome = auditor("doctor", DOCKER_HOST=f"tcp://me:{MARK}/x@127.0.0.1:1")

    assert outcome.status == 1
    assert "tcp://***/***@127.0.0.1:1 is not an address" in outcome.stderr


def test_a_well_formed_address_still_leads_to_its_host():
    assert named_endpoint(masked("tcp://me:pw@h:2375")).url == "tcp://h:2375"
    assert named_endpoint(masked("ssh://me:pw@h:22")).url == "ssh://me@h:22"


def test_what_is_no_password_stays_as_typed(tmp_path):
    (tmp_path / "10:00@web").touch()
    arguments = [
        *("--host", "ssh://ops@web:22", "--host=tcp://[::1]:2375", "unix:///run/user@1000/docker.sock"),
        *("--image", "registry:5000/busybox:1@sha256:0a1b", "--label", "owner=mailto:ops@example.org"),
        *("--output=10:00@web.json", str(tmp_path / "10:00@web")),
    ]

    assert without_passwords(arguments) == arguments


def test_prose_loses_a_password_and_keeps_a_digest():
    assert without_credentials("at tcp://me:a/b@h, then") == "at tcp://h, then"
    assert without_credentials("https://r:5000/x@sha256:0a") == "https://r:5000/x@sha256:0a"


@pytest.mark.parametrize("command", ["run {}/atlas.yaml", "doctor", "cleanup", "verify x"])
@pytest.mark.parametrize(
    "engines", ["--host=unix:///a --context=b", "--host=unix:///a --host=unix:///b", "--host="]
)
def test_a_command_for_one_engine_does_not_pick_one(capfd, examples, tmp_path, monkeypatch, command, engines):
    monkeypatch.chdir(tmp_path)

    assert run([*command.format(examples).split(), *engines.split()]) == 1
    assert "usage: " in (error := capfd.readouterr().err)
    assert "--context" in error
    assert not list(tmp_path.iterdir())
