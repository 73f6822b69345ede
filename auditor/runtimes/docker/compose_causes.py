"""Why a Compose container's HostConfig is not what its file says: an edit, an update, or its deployer."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from auditor.model.instance import Instance
from auditor.model.observation import Cause
from auditor.model.resources import RESOURCES, Resource, Resources
from auditor.model.workload import ComposeProject, Workload
from auditor.naming import listed
from auditor.runtimes.docker import commands
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.labels import COMPOSE, CONFIG_HASH, PODMAN_COMPOSE, project_of
from auditor.sources.compose.layers import Layers, texts
from auditor.sources.compose.program import find_compose
from auditor.sources.compose.provenance import Provenance
from auditor.sources.compose.untrusted import FoundProject
from auditor.sources.compose.variables import Use
from auditor.sources.files import absolute

_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?:\.\d{1,4})?")
# The last podman-compose that was seen to drop `cpu_quota` and `memswap_limit`.
_PODMAN_COMPOSE_SEEN = (1, 6)
# Before this, Compose left `deploy` to Swarm.
_READS_DEPLOY = (1, 27)
_CURRENT_COMPOSE = "Deploy it with a current Compose."
_RECREATE = "Create the container again from its file."


class ComposeCauses:
    def __init__(
        self, members: Sequence[Member], found: Mapping[str | None, FoundProject], timeout: float
    ) -> None:
        self._members = members
        self._found = found
        self._timeout = timeout
        self._named: dict[ComposeProject, Provenance] = {}

    def of(self, instance: Instance, resources: tuple[Resource, ...]) -> Iterator[Cause]:
        assert instance.declaration is not None
        workload = instance.declaration.workload
        assert workload.project is not None
        if (found := self._found.get(instance.id)) is None and workload.project not in self._named:
            self._named[workload.project] = Provenance(Layers(workload.project), self._timeout)
        files = found.provenance if found else self._named[workload.project]
        case = _Case(instance, workload, files, self._members[instance.engine], found)
        for resource in resources:
            if cause := case.dropped(resource):
                yield cause
        yield replace(case.changed(resources), resources=resources)


class _Case:
    def __init__(
        self,
        instance: Instance,
        workload: Workload,
        files: Provenance,
        member: Member,
        found: FoundProject | None,
    ) -> None:
        self._instance, self._workload, self._files = instance, workload, files
        self._member, self._found = member, found
        self._service = workload.service
        self._by_podman = f"{PODMAN_COMPOSE}project" in instance.labels
        label = instance.labels.get(f"{PODMAN_COMPOSE if self._by_podman else COMPOSE}version", "")
        version = _VERSION.match(label)
        self._version = (int(version[1]), int(version[2])) if version else ()
        self._deployer = ("podman-compose" if self._by_podman else "Compose") + (
            f" {version[0]}" if version else ""
        )
        self._is_first_compose = not self._by_podman and self._version[:1] == (1,)
        self._hash = None if self._by_podman or self._is_first_compose else instance.labels.get(CONFIG_HASH)
        self._is_unchanged = files.is_unchanged(self._service, self._hash)
        self._edited = files.is_edited(instance.created)

    def dropped(self, resource: Resource) -> Cause | None:
        """Where the same deployer would only lose it again."""
        key, declared = self._files.key_of(self._service, resource), self._instance.declared
        if key is None or declared is None or declared.amount(resource) is None:
            return None
        text = f"{self._deployer} made the container, and does not pass on `{key}`"
        amount = commands.amount(declared, resource)
        absent = self._instance.observation.hops["engine"].amount(resource) is None
        podman_drops = self._by_podman and (self._version <= _PODMAN_COMPOSE_SEEN or not self._edited)
        if podman_drops and key == "cpu_quota" and absent:
            fix = f"Write `cpus: {amount}` in place of `cpu_quota` and `cpu_period`, and deploy it again."
            cause = Cause("engine", text, fix)
        elif podman_drops and key == "memswap_limit":
            option = f"--podman-run-args=--memory-swap={amount}"
            fix = f"Give podman-compose `{option}` whenever it creates this service, or use Docker Compose."
            cause = self._up(text, fix, extra=(option,))
        elif (
            self._is_first_compose and self._version < _READS_DEPLOY and absent and key.startswith("deploy.")
        ):
            cause = self._up(text, _CURRENT_COMPOSE)
        else:
            return None
        return replace(cause, resources=(resource,))

    def changed(self, resources: tuple[Resource, ...]) -> Cause:
        has, files = self._instance.observation.hops["engine"], self._files
        # `docker update` cannot take these away.
        never_sent = all(each in ("cpu", "memory") and has.amount(each) is None for each in resources)
        if self._is_unchanged:
            if never_sent:
                return self._never_sent()
            text = "the config hash shows the file unchanged, so `docker update` or the like changed it"
            return self._up(text, f"{_RECREATE} A plain `up -d` would leave it as it is.")
        sure = self._hash is not None and files.hash_tells_an_edit(self._service)
        if others := self._other_files():
            return self._up(f"it was made from {listed(others)}", _RECREATE, force=not sure)
        names = [name for each in resources for name in files.variables_of(self._service, each)]
        if names and not files.is_set_by_newer_env_file(names, self._instance.created):
            text = f"the file takes it from {listed(names)}, which may have had another value then"
            return Cause("engine", text, "Scan with the variables that deployed it, or deploy it with these.")
        if self._edited:
            text = "the file is newer than the container" + (", as its config hash shows" if sure else "")
            return self._up(text, f"{_RECREATE} A restart does not read the file.", force=not sure)
        if never_sent and not (sure and self._deployer == "Compose"):
            return self._never_sent()
        if sure:
            text = f"{self._deployer} made it with another config hash than the file has now"
            return self._up(text, _RECREATE, force=False)
        text = f"the file is older than the container, so {self._deployer} or `docker update` changed it"
        return self._up(text, _RECREATE)

    def _never_sent(self) -> Cause:
        text = f"{self._deployer} made the container, and did not pass it on"
        if self._by_podman or self._is_unchanged:
            fix = "Upgrade that deployer, look for a proxy that rewrites its requests, and deploy it again."
            return Cause("engine", text, fix)
        return self._up(text, _CURRENT_COMPOSE)

    def _own_files(self) -> list[str]:
        return list(dict.fromkeys(str(absolute(each.file)) for each in self._files.layers.documents))

    def _other_files(self) -> list[str]:
        """Those that it was made from, where the user has named others."""
        deployed = None if self._found else project_of(self._instance)
        if deployed is None or list(deployed.files) == self._own_files():
            return []
        return [name for name in deployed.files if name.startswith("/")]

    def _up(self, text: str, fix: str, *, force: bool = True, extra: tuple[str, ...] = ()) -> Cause:
        """There is no command where it would deploy the service without settings that it was given."""
        project, deployed = self._files.layers.project, project_of(self._instance)
        up = ["up", "-d", "--no-deps", *(["--force-recreate"] if force else [])]
        by_hand = f"{fix} Run `{' '.join(up)}` for {self._service}"
        if project.piped or (deployed and deployed.directory not in ("", project.directory)):
            return Cause("engine", text, f"{by_hand} where it was deployed, with these files.")
        uses = self._files.unsettled(self._service)
        needed, optional = self._shell_variables([use for use in uses if use.name not in ("HOME", "PWD")])
        if needed:
            return Cause("engine", text, f"{by_hand} in a shell that sets {listed(needed)}, as before.")
        if optional:
            fix += f" If it was deployed with {listed(optional)} set, export the same first."
        # Or `up` would undo a `--scale`.
        live = (each for each in self._member.instances if each.phase == "live")
        running = sum(each.service == self._instance.service for each in live)
        if self._found and running != self._workload.replicas:
            up += ["--scale", f"{self._service}={running}"]
        folder = ["env", f"PWD={project.directory}"] if any(use.name == "PWD" for use in uses) else []
        words = [*folder, *self._program(project), *extra, *up, *commands.operands(self._service)]
        return Cause("engine", text, fix, command=commands.line(*words))

    def _shell_variables(self, uses: list[Use]) -> tuple[list[str], list[str]]:
        """Those that the service seems to have been deployed with, and those that it may have been."""
        if self._found is None:
            needed = [use.name for use in uses if not use.has_default and use.name not in os.environ]
            return needed, [use.name for use in uses]
        if self._is_unchanged:
            return list(self._found.lacking), []
        in_file, held_to = self._workload.containers[0].resources, self._instance.declared or Resources()
        needed = [*self._found.lacking, *(use.name for use in uses if not use.has_default)]
        for resource in RESOURCES:
            if in_file.amount(resource) != held_to.amount(resource):
                needed += self._files.variables_of(self._service, resource)
        return needed, [use.name for use in uses]

    def _program(self, project: ComposeProject) -> list[str]:
        endpoint = self._member.host.endpoint
        written = self._files.layers.written(self._service, "profiles")[-1:]
        profiles = (
            [name for each in written for name in texts(each.node)] if self._found else project.profiles
        )
        options = [
            f"--project-name={project.name}",
            *(f"--file={file}" for file in self._own_files()),
            *(f"--env-file={file}" for file in project.env_files),
            *(f"--profile={profile}" for profile in profiles),
        ]
        if self._by_podman:
            # It looks for .env, and for Podman, where it is run.
            return [
                "env",
                "-C",
                project.directory,
                f"CONTAINER_HOST={endpoint.url}",
                "podman-compose",
                *options,
            ]
        if Path(self._own_files()[0]).parent != Path(project.directory):
            options.append(f"--project-directory={project.directory}")
        program, *plugin = find_compose()
        # The first Compose has the same name, and may come first on PATH.
        name = Path(program).name
        return [
            name if shutil.which(name) == program else program,
            *commands.engine_options(endpoint),
            *plugin,
            *options,
        ]
