"""The script in docs/ci.md, against a real engine."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser import JUnitXml

pytestmark = pytest.mark.system


@pytest.mark.parametrize(
    ("file", "status", "word"), [("atlas.yaml", 2, "FAIL"), ("absent.yaml", 1, "BAD INPUT")]
)
def test_the_script_keeps_the_status_and_leaves_its_reports(engine, examples, tmp_path, file, status, word):
    page = (examples.parent / "docs/ci.md").read_text(encoding="utf-8")
    script = re.search(r"#!/bin/sh.*?(?=```)", page, re.DOTALL)[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", script, "audit.sh", examples / file],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr
    report = JUnitXml.fromfile(str(tmp_path / "audit/junit.xml"))
    assert report.failures + report.errors > 0
    assert f"{word}: " in (tmp_path / "audit/summary.md").read_text(encoding="utf-8")
    assert f"<title>{word}: " in (tmp_path / "audit/review.html").read_text(encoding="utf-8")
    assert status == 1 or max(map(len, done.stdout.splitlines())) <= 80
