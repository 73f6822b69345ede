"""What orch requires of a decoded service spec."""

import re

from auditor.sources.orch.fields import Field, Notes
from auditor.units import orch
from auditor.units.errors import quoted

_LAST_PORT = 65535
_BAD_IMAGE = re.compile(r"""://|^-|["'\x00-\x20]""")
_HEALTH_PATH = re.compile(r"/(?!/)[^\x00-\x1f\x7f]*")
DEFAULTS = {"cpu": orch.DEFAULT_MILLICORES, "memory": orch.DEFAULT_MEMORY_BYTES}


def check_basics(spec: Field, notes: Notes) -> None:
    _required(spec["name"], notes)
    _required(spec["image"], notes)
    _within(spec["replicas"], 0, None, notes)
    for port in spec["ports"]:
        _within(port["container_port"], 1, _LAST_PORT, notes)
        _within(port["published_port"], 0, _LAST_PORT, notes)
        _one_of(port["protocol"], ("tcp", "udp"), notes)


def check_routes(routes: Field, notes: Notes) -> None:
    for route in routes:
        _required(route["host"], notes)
        _absolute(route["path_prefix"], notes)
        _within(route["port"], 1, _LAST_PORT, notes)


def check_json_only(spec: Field, notes: Notes) -> None:
    """The fields that a deploy file cannot spell."""
    if spec["healthcheck"]["type"].value in ("http", "tcp"):
        _within(spec["healthcheck"]["port"], 1, _LAST_PORT, notes)
    _within(spec["restart_policy"]["max_attempts"], 0, None, notes)
    for reference in spec["secret_refs"]:
        _required(reference["name"], notes)
    for claim in spec["volume_claims"]:
        _required(claim["claim"], notes)
        _absolute(claim["target"], notes)


def check_domain(spec: Field, notes: Notes) -> None:
    image = spec["image"]
    if _BAD_IMAGE.search(orch.trim(image.value)):
        # A URL may hold a password.
        text = "a URL" if "://" in image.value else quoted(image.value)
        notes.refuse("value", image.path, f"must be an image reference such as nginx:1.27, not {text}")
    _check_requests(spec["resource_requirements"], notes)
    _check_security(spec["security_context"], notes)
    _check_autoscaling(spec["autoscaling"], notes)
    _check_health(spec["healthcheck"], notes)
    _one_of(spec["restart_policy"]["condition"], ("", "always", "never", "on_failure"), notes)
    for constraint in spec["placement_constraints"]:
        _required(constraint["key"], notes)
        _one_of(constraint["operator"], ("equals", "not_equals"), notes)


def _check_requests(requirements: Field, notes: Notes) -> None:
    for resource, unit in (("cpu", "m"), ("memory", " bytes")):
        sides = requirements["requests"][resource], requirements["limits"][resource]
        request, limit = (side.value or DEFAULTS[resource] for side in sides)
        if request > limit and not any(notes.is_refused(side.path) for side in sides):
            asked, allowed = (
                f"{side.value or DEFAULTS[resource]}{unit}{'' if side.value else ' by default'}"
                for side in sides
            )
            notes.refuse_with(
                "request-over-limit",
                sides[0].path if sides[0].value else sides[1].path,
                f"The {resource} request, {asked}, is above its limit, {allowed}.",
            )


def _check_security(context: Field, notes: Notes) -> None:
    if re.search("[\0\r\n]", orch.trim(context["user"].value)):
        notes.refuse("value", context["user"].path, "must be on one line")
    for capability in (*context["cap_add"], *context["cap_drop"]):
        if not re.fullmatch("[A-Z0-9_]+", orch.trim(capability.value).upper()):
            complaint = f"must be a capability such as NET_RAW, not {quoted(capability.value)}"
            notes.refuse("value", capability.path, complaint)
    for mount in context["host_path_mounts"]:
        for path in (mount["host_path"], mount["container_path"]):
            _absolute(path, notes)
            if ".." in path.value or "\0" in path.value:
                notes.refuse("value", path.path, f"may not hold `..` or NUL, as {quoted(path.value)} does")


def _check_autoscaling(scaling: Field, notes: Notes) -> None:
    least, most, target = scaling["min_replicas"], scaling["max_replicas"], scaling["target_cpu_utilization"]
    _within(most, 0, None, notes)
    _within(least, 0, most.value if most.value > 0 else None, notes)
    _within(target, 0, 1000, notes)
    _not_negative((scaling["cooldown"], scaling["stabilization_window"]), notes)
    for needed in (most, target):
        if scaling["enabled"].value and not needed.value:
            notes.refuse("required", needed.path, "must be above 0 when autoscaling is enabled")


def _check_health(health: Field, notes: Notes) -> None:
    kind, scheme, path = health["type"], health["scheme"], health["path"]
    _one_of(kind, ("", "http", "tcp", "none"), notes)
    if kind.value == "http":
        if orch.trim(scheme.value).lower() not in ("", "http", "https"):
            notes.refuse("value", scheme.path, f"must be http or https, not {quoted(scheme.value)}")
        _required(path, notes)
        if "://" in path.value or not _HEALTH_PATH.fullmatch(orch.trim(path.value)):
            notes.refuse("value", path.path, "must start with one / and hold no URL or control character")
    elif kind.value == "tcp":
        for unused in (scheme, path):
            if orch.trim(unused.value):
                notes.refuse("value", unused.path, "has no place in a tcp check")
    if kind.value in ("http", "tcp"):
        _not_negative((health["interval"], health["timeout"]), notes)


def _required(field: Field, notes: Notes) -> None:
    if not orch.trim(field.value):
        notes.refuse("required", field.path, "is required")


def _absolute(field: Field, notes: Notes) -> None:
    _required(field, notes)
    if not orch.trim(field.value).startswith("/"):
        notes.refuse("value", field.path, f"must start with /, and {quoted(field.value)} does not")


def _not_negative(durations: tuple[Field, ...], notes: Notes) -> None:
    for duration in durations:
        if duration.value < 0:
            notes.refuse("range", duration.path, "may not be negative")


def _within(field: Field, least: int, most: int | None, notes: Notes) -> None:
    if field.value < least or (most is not None and field.value > most):
        wanted = f"{least} or more" if most is None else f"from {least} to {most}"
        found = f"not {field.value}" if field.present else "and is missing"
        notes.refuse("range", field.path, f"must be {wanted}, {found}")


def _one_of(field: Field, choices: tuple[str, ...], notes: Notes) -> None:
    if field.value not in choices:
        found = f"not {quoted(field.value)}" if field.present else "and is missing"
        notes.refuse("value", field.path, f"must be one of {', '.join(filter(None, choices))}, {found}")
