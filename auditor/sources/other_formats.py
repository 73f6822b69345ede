"""Files that may well hold limits, in a format that is not read."""

import re
from pathlib import PurePath

from auditor.model.result import Problem
from auditor.sources.files import SourceFile, start_of

# What each is, the suffixes that say so, and the text that does.
_FORMATS = (
    ("a shell script", (".sh", ".bash"), rb"\A#!.*sh\b|^(sudo )?(docker|podman) (run|create) "),
    ("an ECS task definition", (), rb"""(?i)\bcontainerDefinitions["']?\s*:"""),
    ("a Podman Quadlet", (".container", ".pod", ".kube"), rb"^\[(Container|Pod|Kube)\]\s*$"),
    ("a systemd unit", (".service", ".slice"), rb"^\[(Unit|Service|Slice)\]\s*$"),
    ("a Terraform file", (".tf",), rb'^resource "\w+" "'),
)
_ADVICE = (
    "State its containers' limits under `limits:` in .auditor.yaml, and `auditor scan` checks them where"
    " they run."
)


def as_other_format(source: SourceFile) -> Problem | None:
    """For a file that could not be read as a declaration. A broken manifest may hold a script or a unit."""
    suffix, text = PurePath(source.name).suffix.lower(), start_of(source.data)
    if re.search(rb"""^["']?(apiVersion|services)["']?\s*:""", text, re.MULTILINE) and text[:2] != b"#!":
        return None
    for what, suffixes, mark in _FORMATS:
        if suffix in suffixes or re.search(mark, text, re.MULTILINE):
            return Problem("format", f"This is {what}, which auditor does not read. {_ADVICE}", source.name)
    return None
