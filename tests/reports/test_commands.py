"""A finding's command reaches the reader whole, and as text."""

import csv
import html
import io

import pytest
from markdown_it import MarkdownIt

from auditor.model.result import Finding, Status
from auditor.reports import Screen, render
from tests.reports.records import CPU, lost, record, replica

COMMAND = f"docker compose '--file=/srv/<b> *a* & `c`/{'long ' * 30}.yaml' up -d web"
READERS = {
    "table": lambda text: text,
    "github": lambda text: text,
    "sarif": lambda text: text,
    "junit": html.unescape,
    "html": lambda text: html.unescape(text) if "<b> *a*" not in text else "",
    "markdown": lambda text: "".join(t.content for t in MarkdownIt().parse(text) if t.type == "code_block"),
    "csv": lambda text: next(csv.DictReader(io.StringIO(text)))["command"],
}


@pytest.mark.parametrize("name", READERS)
def test_each_format_shows_the_command_on_one_line(name):
    web = replica(lost("cpu", CPU), workload="web", path="scan")
    about = {"workload": "web", "resource": "cpu", "containers": (web.container_id,), "file": "compose.yaml"}
    finding = Finding("limit-missing", "error", "Lost.", "Make it again.", command=COMMAND, **about)

    shown = render(record(web, findings=(finding,), exit_status=Status.FINDING), name, Screen())

    assert COMMAND in READERS[name](shown)
