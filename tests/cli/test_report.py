import os
import pty
import stat
import subprocess
import sys
from contextlib import suppress

import msgspec
import pytest

from auditor.model.result import Status
from tests.reports.records import atlas, clean, named, scan

REPORT = [sys.executable, "-m", "auditor", "report"]


@pytest.fixture
def save(tmp_path):
    def saved(record, name="run.json"):
        (tmp_path / name).write_bytes(msgspec.json.encode(record))
        return tmp_path / name

    return saved


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm"} | environment
    with subprocess.Popen([*REPORT, *arguments], stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        seen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                seen += chunk
    os.close(ours)
    return seen.decode()


def test_a_rendered_failure_exits_0_and_prints_as_it_is(auditor, save):
    outcome = auditor("report", save(atlas()), save(atlas(), "copy.json"), "--format", "json")
    assert outcome.status == 0
    assert outcome.json == msgspec.json.decode(msgspec.json.encode(atlas()))


def test_several_records_are_one_object(auditor, save):
    merged = auditor("report", save(atlas()), save(scan(), "scan.json"), "--format", "json").json
    assert (merged["exit_status"], merged["errors"], len(merged["findings"])) == (Status.FINDING, [], 2)
    assert [record["kind"] for record in merged["records"]] == ["run", "scan"]


def test_every_unreadable_record_is_named(auditor, save, tmp_path):
    (tmp_path / "cut.json").write_text('{"format": 1, "kind"')
    outcome = auditor("report", save(clean()), "cut.json", "absent.json")
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "cut.json" in outcome.stderr
    assert "absent.json" in outcome.stderr


def test_a_failure_replaces_an_earlier_pass(auditor, save, tmp_path):
    options = "--format", "prometheus", "--output", "audit.prom"
    auditor("report", save(clean()), *options)
    assert "auditor_ok 1" in (tmp_path / "audit.prom").read_text()
    assert auditor("report", "absent.json", *options).status == 1
    assert "auditor_ok 0" in (tmp_path / "audit.prom").read_text()


def test_output_never_replaces_the_record(auditor, save):
    file = save(clean())
    before = file.read_bytes()
    assert auditor("report", file, "--output", "run.json").status == 1
    assert file.read_bytes() == before


def test_output_is_replaced_whole_through_a_link_and_keeps_its_mode(auditor, save, tmp_path):
    target, link = tmp_path / "target.txt", tmp_path / "link.txt"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with target.open() as earlier_reader:
        auditor("report", save(clean()), "--output", link)
        assert earlier_reader.read() == "old"
    assert link.is_symlink()
    assert target.read_text().startswith("OK")
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert not list(tmp_path.glob(".*"))


def test_dev_stdout_appends_where_the_shell_does(save, tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as file:
        subprocess.run([*REPORT, save(clean()), "--output", "/dev/stdout"], stdout=file, check=True)
    assert log.read_text().startswith("before\nOK")


def test_a_named_pipe_is_written_into(auditor, save, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    auditor("report", save(clean()), "--output", "pipe")
    assert os.read(reader, 2) == b"OK"
    os.close(reader)


def test_an_output_that_cannot_be_written_is_status_3(auditor, save):
    outcome = auditor("report", save(clean()), "--output", "absent/out.txt")
    assert outcome.status == 3
    assert "cannot write absent/out.txt" in outcome.stderr


def test_a_closed_pipe_is_quiet(save):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*REPORT, save(clean())], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_errors_and_json_carry_no_escapes(auditor, save):
    outcome = auditor("report", save(named("\x1b[2J\x9b2J")), "--format", "json")
    assert r"\x1b[2J\x9b2J" in outcome.stderr
    assert not {"\x1b", "\x9b"} & set(outcome.stdout + outcome.stderr)


def test_colour_is_for_terminals_that_want_it(auditor, save):
    file = save(atlas())
    assert "\x1b[31m" in on_terminal(file)
    assert "\x1b" not in on_terminal(file, NO_COLOR="1")
    assert "\x1b" not in on_terminal(file, TERM="dumb")
    assert "\x1b" not in auditor("report", file).stdout


@pytest.mark.parametrize(
    ("command", "format_name", "status", "shown"),
    [
        ("validate atlas.yaml", "csv", 0, "402653184"),
        ("validate atlas.yaml", "markdown", 0, "| 384Mi |"),
        ("plan port-clash.yaml --nodes nodes.yaml", "html", 2, "<code>replica-unplaced</code>"),
        ("plan port-clash.yaml --nodes nodes.yaml", "junit", 2, '<failure type="replica-unplaced"'),
        ("quota quota/big2.yaml --state quota/tenant-a.json", "csv", 2, ",exceeds"),
    ],
)
def test_offline_commands_offer_the_review_formats(auditor, examples, command, format_name, status, shown):
    outcome = auditor(*command.split(), "--format", format_name, cwd=examples)
    assert outcome.status == status
    assert shown in outcome.stdout
