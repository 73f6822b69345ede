"""What Nomad refuses, and what it accepts and does not do."""

from collections.abc import Iterator

from auditor.judge.catalogue import Rule
from auditor.judge.catalogue.declarations import (
    CPU_SETTING_IGNORED,
    FIELD_IGNORED,
    KEY_REPEATED,
    LIMIT_ERASED,
    NOMAD_CANNOT_START,
    SETTING_NOT_CHECKED,
    SETTINGS_CONFLICT,
    SHARES_WITHOUT_CAP,
)
from auditor.model.resources import Resource
from auditor.model.result import Finding, Problem, Severity
from auditor.sources.nomad.document import JobDocument
from auditor.sources.nomad.job import CONTAINER_DRIVERS, Group, Job, Task, TaskResources
from auditor.sources.nomad.sizing import NO_CEILING, RESOURCE_OF
from auditor.sources.problems import FieldPath, closest, field_name

_LEAST_MEMORY = 10
_OTHER_RESOURCES = ("diskmb", "networks", "devices", "numa", "iops")
# As HCL and Docker spell them.
_RESOURCE_ALIASES = {"memory": "MemoryMB", "memory_max": "MemoryMaxMB", "secrets": "SecretsMB"}
_SIZING_KEYS = {Job: ("Namespace", "Type"), Group: ("Count", "Scaling"), Task: ("Resources", "Config")}
USE_CORES = "Remove `config.cpuset_cpus`, and reserve whole CPUs with `resources.cores` in place of `cpu`."
REMOVE_NO_CEILING = "Remove `memory_max = -1`, or give `resources.memory_max` the ceiling."


def refusals(document: JobDocument, task: Task, path: FieldPath) -> Iterator[Problem]:
    """As its servers refuse a job when it is submitted."""
    asked, memory = task.resources or TaskResources(), task.sizing.memory

    def refusal(category: str, why: str, key: str) -> Problem:
        return document.problem(
            category, f"Nomad refuses the task {task.name}: {why}.", *path, "Resources", key
        )

    if asked.cpu and asked.cores:
        yield refusal("value", "it asks for `cpu` and for `cores`. Keep one", "Cores")
    if asked.cpu == 0 and not asked.cores:
        yield refusal("range", "`cpu` must be 1 or more", "CPU")
    if asked.memory is not None and asked.memory < _LEAST_MEMORY:
        yield refusal("range", f"`memory` is in MiB, and must be {_LEAST_MEMORY} or more", "MemoryMB")
    if 0 < (asked.memory_max or 0) < memory:
        yield refusal(
            "range", f"`memory_max` ({asked.memory_max}) is under `memory` ({memory})", "MemoryMaxMB"
        )


def dropped_keys(document: JobDocument, workloads: list[str]) -> Iterator[Finding]:
    """JSON's unknown keys are dropped without a word. Away from `Resources`, a newer Nomad may know them."""
    amounts = TaskResources.__struct_encode_fields__
    for path, shape in document.others:
        key, meant = str(path[-1]), None
        if shape is TaskResources:
            if key.lower() in _OTHER_RESOURCES:
                continue
            meant = _RESOURCE_ALIASES.get(key.lower()) or closest(key, amounts)
            meant = meant or ((in_config := closest(key, RESOURCE_OF, 0.8)) and f"Config.{in_config}")
        elif shape is Task and (amount := closest(key, amounts, 1)):
            meant = f"Resources.{amount}"
        elif key.lower() == "logconfig" or not (meant := closest(key, _SIZING_KEYS.get(shape, ()), 0.8)):
            continue
        yield FIELD_IGNORED(
            f"Nomad drops {field_name(path)} without a word, and uses its default.",
            f"Write {meant}." if meant else f"The amounts here are {', '.join(amounts)}.",
            document.file,
            document.line(*path),
            workloads[int(path[1])] if len(path) > 2 else None,
            severity="error" if meant and shape in (Task, TaskResources) else "warning",
        )
    written = document.written
    for key, line in (
        written.json_lines.repeated_keys() if written.text and written.repeats_json_keys() else ()
    ):
        yield KEY_REPEATED(
            f"The key {key!r} is repeated, and the last counts.", "Keep one.", document.file, line
        )


class TaskLint:
    def __init__(self, document: JobDocument, task: Task, path: FieldPath, workload: str) -> None:
        self._document = document
        self._task = task
        self._sizing = task.sizing
        self._path = path
        self._workload = workload

    def findings(self) -> Iterator[Finding]:
        if self._task.driver in CONTAINER_DRIVERS:
            yield from self._cpu()
        if self._task.driver == "docker":
            yield from self._config()
            yield from self._memory()
        else:
            message = f"its driver is {self._task.driver}, and only the docker driver's limits can be checked"
            yield self._finding(SETTING_NOT_CHECKED, message, "Check them by other means.", "Driver")

    def _finding(
        self,
        rule: Rule,
        message: str,
        fix: str,
        *key: str,
        resource: Resource | None = None,
        severity: Severity | None = None,
    ) -> Finding:
        name, document = self._task.name, self._document
        place = document.file, document.line(*self._path, *key), self._workload, None, resource
        return rule(f"{self._workload}/{name}: {message}.", fix, *place, severity=severity, container=name)

    def _cpu(self) -> Iterator[Finding]:
        sizing, fix = self._sizing, "Set `cpu_hard_limit = true` in its `config`."
        if sizing.cpuset_cpus and sizing.driver == "docker":
            message = "the docker driver ignores `cpuset_cpus`"
            yield self._finding(
                CPU_SETTING_IGNORED, message, USE_CORES, "Config", "cpuset_cpus", resource="cpuset"
            )
        if sizing.cpu_hard_limit:
            message = "its CPU limit is a share of its node's MHz, so the amounts leave it out"
            shown = "`auditor scan --nomad` shows the amount."
            yield self._finding(
                SETTING_NOT_CHECKED, message, shown, "Config", "cpu_hard_limit", resource="cpu"
            )
        if sizing.cpu_hard_limit or "cpu_hard_limit" in sizing.unread:
            return
        if sizing.cpu_cfs_period:
            message = "`cpu_cfs_period` does nothing without `cpu_hard_limit`"
            yield self._finding(CPU_SETTING_IGNORED, message, fix, "Config", "cpu_cfs_period", resource="cpu")
        if self._task.resources and self._task.resources.cpu:
            message = f"`cpu = {sizing.cpu}` is a weight, and caps nothing without `cpu_hard_limit`"
            yield self._finding(SHARES_WITHOUT_CAP, message, fix, "Resources", "CPU", resource="cpu")

    def _config(self) -> Iterator[Finding]:
        written = self._document.data
        for step in self._path:
            written = written[step]
        config = written.get("Config", {})
        for key in config:
            if key not in RESOURCE_OF and (meant := closest(key, RESOURCE_OF, 0.8)):
                message = f"the docker driver has no `{key}`, so the task will not start"
                yield self._finding(NOMAD_CANNOT_START, message, f"Write `{meant}`.", "Config", key)
        for key in self._sizing.unread:
            if "${" in str(config[key]):
                message, fix = (
                    f"`{key}` is known only on its node",
                    "Give it a plain value to have it checked.",
                )
                yield self._finding(
                    SETTING_NOT_CHECKED, message, fix, "Config", key, resource=RESOURCE_OF[key]
                )
            else:
                forms = {"cpu_hard_limit": "true or false", "cpuset_cpus": "a list such as 0-3"}
                message = f"the docker driver cannot read `{key}`, so the task will not start"
                fix = f"Write {forms.get(key, 'a whole number, with no unit')}."
                yield self._finding(
                    NOMAD_CANNOT_START, message, fix, "Config", key, resource=RESOURCE_OF[key]
                )

    def _memory(self) -> Iterator[Finding]:
        sizing = self._sizing
        hard, maximum = sizing.memory_hard_limit, sizing.memory_max

        def finding(
            rule: Rule, message: str, fix: str, *key: str, severity: Severity | None = None
        ) -> Finding:
            key = key or ("Config", "memory_hard_limit")
            return self._finding(rule, message, fix, *key, resource="memory", severity=severity)

        if 0 < hard < sizing.memory and maximum <= 0:
            message = (
                f"`memory_hard_limit` ({hard}) is under `memory` ({sizing.memory}), so it will not start"
            )
            yield finding(NOMAD_CANNOT_START, message, "Lower `resources.memory`, or raise the hard limit.")
        elif hard and maximum == NO_CEILING:
            message = "where oversubscription is on, `memory_max = -1` cancels `memory_hard_limit`"
            yield finding(LIMIT_ERASED, message, REMOVE_NO_CEILING)
        elif hard and maximum and hard != maximum:
            message = f"`memory_max` ({maximum}) and `memory_hard_limit` ({hard}) differ, and the larger wins"
            yield finding(SETTINGS_CONFLICT, message, "Keep one of them.")
        if sizing.secrets and maximum <= 0 and not hard:
            message = "where oversubscription is on, `secrets` with no `memory_max` keeps it from starting"
            fix = "Set `resources.memory_max` to `memory` or more."
            yield finding(NOMAD_CANNOT_START, message, fix, "Resources", "SecretsMB", severity="warning")
        if maximum:
            message = "Nomad drops `memory_max` unless the cluster has memory oversubscription on"
            fix = "`auditor scan --nomad` shows whether it arrives."
            yield finding(SETTING_NOT_CHECKED, message, fix, "Resources", "MemoryMaxMB")
