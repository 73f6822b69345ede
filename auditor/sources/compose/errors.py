"""Compose's own errors, with a category and a line."""

import os
import re
from itertools import takewhile

from auditor.model.result import Problem
from auditor.model.workload import Origin
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.redaction import HIDDEN, Redactor
from auditor.sources.compose.resources import SPELLINGS
from auditor.sources.documents import Node
from auditor.sources.problems import FieldPath, closest, field_name

_NOISE = re.compile(r'time="[^"]*" level=(warn|info)|WARN|decoding failed due to|\d+ error\(s\) decoding')
_ENV_FILE = re.compile(
    r"failed to (?:read|load) (.+?): (?:line (\d+): )?(?:unterminated|unexpected|key |[Ii]nvalid)"
)
# Compose 2 does not say which.
_UNNAMED_ENV_FILE = re.compile(r"line (\d+): (?:unterminated|unexpected|key )")
_ENV_ADVICE = "Write NAME=value on each line, and close every quote."
_BAD_TEMPLATE = re.compile(r"invalid interpolation format for (\S+?)\.?(?:\s|$)")
_UNKNOWN = re.compile(r"additional propert(?:y|ies) '?([\w.-]+)", re.IGNORECASE)
_CATEGORIES = (
    ("unknown-field", f"(?i){_UNKNOWN.pattern}"),
    ("required", "required variable|is required|missing propert|has neither"),
    ("quantity", "invalid suffix|invalid size|ParseFloat"),
    ("range", r"[Ii]nvalid (container|host) ?[Pp]ort|must be (greater|less)|out of range|minimum|maximum"),
    ("type", "must be an? |failed to cast"),
    ("syntax", "yaml: "),
)


def refusal_problems(errors: str, layers: Layers) -> list[Problem]:
    # An indented line carries on from the one before.
    lines = re.sub(r"\n[ \t]+", " ", errors).splitlines()
    lines = [line.strip().removeprefix("* ") for line in lines if not _NOISE.match(line)]
    text = "\n".join(filter(None, lines))
    redactor = Redactor(layers)
    # These go on to quote a whole line, or a whole value.
    if match := _ENV_FILE.search(text):
        message = f"Compose cannot read this env file. {_ENV_ADVICE}"
        # A service's `env_file` may be named by a variable.
        known = match[1] in map(str, layers.env_files) or HIDDEN not in redactor.redact(match[1])
        return [
            Problem("syntax", message, match[1] if known else HIDDEN, int(match[2]) if match[2] else None)
        ]
    if match := _UNNAMED_ENV_FILE.match(text):
        message = f"Compose cannot read line {match[1]} of a service's env_file. {_ENV_ADVICE}"
        return [Problem("syntax", message, layers.first_file)]
    if match := _BAD_TEMPLATE.search(text):
        text = f"invalid interpolation format for {match[1]}: write $$ for a literal $"
    return [
        _problem(line, redactor, layers) for line in text.splitlines() or ["it failed, and did not say why"]
    ]


def _problem(text: str, redactor: Redactor, layers: Layers) -> Problem:
    origin = Origin(layers.first_file)
    if validating := re.match(r"validating (.+?): ", text):
        named = (
            source.name for source in layers.sources if validating[1].endswith(os.path.normpath(source.name))
        )
        origin, text = Origin(next(named, origin.file)), text[validating.end() :].lstrip()
    category = next((name for name, pattern in _CATEGORIES if re.search(pattern, text)), "value")
    service, path = _place(text, layers)
    path = tuple(takewhile(lambda step: isinstance(step, int) or redactor.is_written(step), path))
    advice = ""
    if (unknown := _UNKNOWN.search(text)) and redactor.is_written(unknown[1]):
        known = [spelling[-1] for group in SPELLINGS.values() for spelling in group if spelling[:-1] == path]
        meant = closest(unknown[1], known) if service else None
        advice = f" Did you mean {meant!r}?" if meant else ""
        path = (*path, unknown[1])
    if service is not None:
        origin = layers.origin(service, *path)
        written = layers.written(service, *path)
        if (
            category == "quantity"
            and written
            and isinstance(written[-1].node.value, str)
            and "environment" not in path
        ):
            advice = f" The file has {written[-1].node.value[:60]!r}."
        path = ("services", service, *path)
    elif path and layers.documents:
        origin = (
            Origin(origin.file, layers.documents[0].line(*path))
            if origin.file == layers.first_file
            else origin
        )
    shown = redactor.redact(text)
    if HIDDEN in shown:
        advice += " `docker compose config` shows what is hidden."
    message = f"Compose refuses it: {shown.rstrip('.')}.{advice}"
    return Problem(category, message, origin.file, origin.line, field_name(path) or None)


def _place(text: str, layers: Layers) -> tuple[str | None, FieldPath]:
    if port := re.match(r"invalid (?:container|host) ?port: (\S+)", text, re.IGNORECASE):
        # Compose names neither the service nor the field.
        for name in layers.service_names:
            for _, ports in layers.written(name, "ports"):
                for index, item in enumerate(ports.value):
                    if isinstance(item, Node) and port[1] in re.split("[:/]", str(item.value)):
                        return name, ("ports", index)
    for name in sorted(layers.service_names, key=len, reverse=True):
        if name not in text:
            continue
        pattern = (
            rf'services[.\[]{re.escape(name)}\]?((?:\.[\w-]+|\[\d+\])*)(?![\w-])|service "{re.escape(name)}"'
        )
        if match := re.search(pattern, text):
            conflict = re.search(r"distinct values on '([\w.]+)'", text)
            steps = re.findall(r"[\w-]+", conflict[1] if conflict else match[1] or "")
            return name, tuple(int(step) if step.isdigit() else step for step in steps)
    return None, ()
