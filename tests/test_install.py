"""The wheel and a git URL each give a working program, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from harness.tools import ROOT

pytestmark = pytest.mark.system


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    call(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_audits_atlas(source, engine, examples, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source(tmp_path))
    shutil.copy(examples / "atlas.yaml", tmp_path)
    expect = ("--expect=envelope=missing", "--expect=direct=enforced")
    outside = {
        "cwd": tmp_path,
        "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    }

    page = call(python.with_name("auditor"), "run", "atlas.yaml", *expect, "--format=html", **outside)

    assert "lost in the task envelope" in page
    assert list((tmp_path / "venv").glob("lib/*/site-packages/auditor/py.typed"))
