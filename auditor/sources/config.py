"""`.auditor.yaml`: a team's policy. The types here are also its JSON Schema."""

import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from auditor.model.record import Acceptance, Policy, WantedLimits
from auditor.model.resources import Limits, Resource
from auditor.model.result import InputError, Problem
from auditor.sources.documents import Document, Item, documents, read_files
from auditor.sources.files import is_folder
from auditor.units import orch
from auditor.units.errors import INT64_MAX, QuantityError, quoted

MAX_ENTRIES = 1_000

_Text = Annotated[str, Meta(pattern=r"\S")]
_DOCKER_SIZE = re.compile(r"([0-9]+) ?([kmg])b?", re.IGNORECASE)


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    """An accepted finding. It stays in the output as information, and changes no status."""

    code: Annotated[_Text, Meta(description="The finding's code, such as limit-required.")]
    workload: Annotated[_Text, Meta(description="A glob on a workload's or a container's name.")]
    reason: Annotated[_Text, Meta(description="Why it is accepted. The output shows this.")]
    resource: Annotated[Resource | None, Meta(description="Accept it for this resource alone.")] = None
    until: Annotated[date | None, Meta(description="The last day, in UTC, on which it applies.")] = None


class Amounts(Struct, frozen=True, forbid_unknown_fields=True):
    """The limits that a container should have."""

    cpu: Annotated[str | float | None, Meta(description="Cores or millicores: 0.5 or 500m.")] = None
    memory: Annotated[str | int | None, Meta(description="Such as 96Mi or 1Gi.")] = None
    pids: Annotated[str | int | None, Meta(description="The most processes and threads.")] = None


class Configuration(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    """The policy of auditor. Options on the command line beat it."""

    require: Annotated[
        list[Literal["cpu", "memory", "pids"]] | None, Meta(description="Fail where these have no limit.")
    ] = None
    fail_on: Annotated[
        Literal["error", "warning"] | None, Meta(description="The least severity that gives status 2.")
    ] = None
    accept: Annotated[list[Entry] | None, Meta(description="Known findings that do not fail.")] = None
    limits: Annotated[
        dict[str, Amounts] | None, Meta(description="For scan: wanted limits, by a glob on a name.")
    ] = None
    exclude: Annotated[
        list[_Text] | None, Meta(description="Globs on paths that validate leaves out of a folder.")
    ] = None


def read_config(file: str) -> Policy:
    if file == "-" or is_folder(file):
        raise InputError(Problem("file", "The configuration must be a file.", file))
    found = documents(read_files([file])[0])
    if not found:
        return Policy(config=file)
    if len(found) > 1:
        raise InputError(found[1].problem("syntax", "The configuration is one document. Remove the `---`."))
    document, data = found[0], found[0].node.as_written()
    wanted: dict[str, Any] = {}
    if isinstance(data, dict):
        # As in Compose, `x-` keys are there to hold anchors.
        data = {key: value for key, value in data.items() if not key.startswith("x-")}
        # One by one, since msgspec does not say which entry of a mapping it refuses.
        wanted = data.pop("limits") if isinstance(data.get("limits"), dict) else {}
    written = Item(document, (), data).decode(Configuration)
    if len(written.accept or ()) + len(wanted) > MAX_ENTRIES:
        raise InputError(document.problem("limit", f"It has over the limit of {MAX_ENTRIES:,} entries."))
    return Policy(
        config=file,
        require=tuple(sorted(set(written.require or ()))),
        fail_on_warning=written.fail_on == "warning",
        accept=tuple(
            _acceptance(entry, document.line("accept", index))
            for index, entry in enumerate(written.accept or ())
        ),
        limits=tuple(_wanted(document, pattern, amounts) for pattern, amounts in wanted.items()),
        exclude=tuple(str(Path(pattern)) for pattern in written.exclude or ()),
    )


def _acceptance(entry: Entry, line: int) -> Acceptance:
    reason = " ".join(entry.reason.split())
    return Acceptance(entry.code.strip(), entry.workload.strip(), reason, entry.resource, entry.until, line)


def _wanted(document: Document, pattern: str, data: Any) -> WantedLimits:
    data = data if isinstance(data, dict) else {}
    item = Item(document, ("limits", pattern), data)
    written = item.decode(Amounts)
    parsers: dict[Resource, Callable[[str], int]] = {"cpu": _cpu, "memory": _memory, "pids": _pids}
    amounts = {
        resource: item.parse(parser, str(text), resource)
        for resource, parser in parsers.items()
        if (text := getattr(written, resource)) is not None
    }
    # A blank amount would quietly check nothing.
    if not data or amounts.keys() != data.keys():
        raise item.error("required", f"{quoted(pattern)} lacks an amount. Write it as in `memory: 96Mi`.")
    limits = Limits(*map(amounts.get, parsers))
    return WantedLimits(pattern, limits, item.line(), {each: item.line(each) for each in amounts})


def _cpu(text: str) -> int:
    if not (millicores := orch.parse_cpu(text)):
        raise QuantityError(f"{quoted(text)} is no CPU limit. Write it as in 500m.")
    # orch's own arithmetic makes 2009m of 2.01, which no engine would hold.
    if re.fullmatch(r"[0-9]*\.[0-9]+", text.strip()):
        return round(float(text) * 1000 * orch.NANO_CPUS_PER_MILLICORE)
    return millicores * orch.NANO_CPUS_PER_MILLICORE


def _memory(text: str) -> int:
    size = _DOCKER_SIZE.fullmatch(text.strip())
    if size and text.strip() != f"{size[1]}{size[2].upper()}":
        raise QuantityError(f"{quoted(text)} is Docker's spelling. Write {size[1]}{size[2].upper()}i.")
    if not (amount := orch.parse_memory(text)):
        raise QuantityError(f"{quoted(text)} is no memory limit. Write it as in 96Mi.")
    return amount


def _pids(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text.strip()) or not 0 < int(text) <= INT64_MAX:
        raise QuantityError(f"{quoted(text)} is no pids limit. Write a whole number above zero.")
    return int(text)
