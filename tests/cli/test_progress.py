import os
import pty
import select
import subprocess
import sys

from auditor.cli.progress import progress

# Works until its input closes.
JOB = """
import sys
from auditor.cli.progress import progress
with progress() as tell:
    tell("Starting \\x1b[2J")
    sys.stdin.read()
"""


def first_output(reader, writer):
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-c", JOB], stdin=subprocess.PIPE, stderr=writer, env=environment):
        assert select.select([reader], [], [], 60)[0]
    seen = os.read(reader, 65536).decode()
    os.close(reader)
    os.close(writer)
    return seen


def test_quick_work_shows_nothing(capfd):
    with progress() as tell:
        tell("Starting")
    assert capfd.readouterr() == ("", "")


def test_a_log_gets_plain_lines():
    seen = first_output(*os.pipe())
    assert seen.startswith(r"Starting \x1b[2J (")
    assert "\x1b" not in seen


def test_a_terminal_gets_one_line_that_is_erased():
    seen = first_output(*pty.openpty())
    assert r"Starting \x1b[2J" in seen
    assert "\n" not in seen
    assert seen.endswith("\r\x1b[K")
