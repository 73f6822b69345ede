"""A run on an engine: the user's, or a private one."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module

from auditor.lab.errors import EngineError, NoEngineError
from auditor.lab.guard import GuardError
from auditor.lab.session import Session
from auditor.meanwhile import importing
from auditor.model.host import Host
from auditor.model.instance import Instance
from auditor.model.record import PlannedObject
from auditor.model.resources import Resource
from auditor.model.result import UsageError
from auditor.model.workload import Workload
from auditor.runtimes.deployment import PathOptions, PlannedContainer, Testbed
from auditor.runtimes.docker import blame, image, private_engine
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.endpoint import DEFAULT_ENDPOINT, named_endpoint
from auditor.runtimes.docker.guard import check_unshared
from auditor.runtimes.docker.lab import DockerLab
from auditor.runtimes.docker.paths import Deployment
from auditor.runtimes.interface import Runtime


def prepare(by_path: Mapping[str, list[Workload]], options: PathOptions) -> Testbed:
    for option, given, path in (
        ("--contract", options.contract, "envelope"),
        ("--deployer", options.deployer, "command"),
    ):
        if given and by_path and path not in by_path:
            raise UsageError(
                f"{option} is for the {path} path, which this run does not take. Add --path {path}."
            )
    deployments = {
        path: import_module(f"auditor.runtimes.docker.paths.{path}").prepare(workloads, options)
        for path, workloads in by_path.items()
    }
    return DockerTestbed(deployments, options)


class DockerTestbed(Testbed):
    lab: DockerLab

    def __init__(self, deployments: dict[str, Deployment], options: PathOptions) -> None:
        self.deployers = [each.deployer for each in deployments.values()]
        self.inputs = [file for each in deployments.values() for file in each.inputs]
        self._deployments = deployments
        self._options = options
        # Unset where a private one is to be started.
        self._engine: Engine | None = None
        self._can_start = cache(lambda: blame.starts_without_settings(self.lab))

    def find(self) -> Host:
        options, problem = self._options, ""
        if not options.private_engine:
            named = named_endpoint(options.host, options.context)
            try:
                with importing("auditor.runtimes.docker.runtime"):
                    self._engine = Engine(named or DEFAULT_ENDPOINT, options.timeout)
                return self._engine.host
            except NoEngineError as error:
                if named is not None:
                    raise
                problem = f"{error} "
        if reason := private_engine.obstacle():
            raise EngineError(problem + reason)
        if problem:
            options.announce(
                f"No engine answers at {DEFAULT_ENDPOINT.url}, so this run uses a private, throwaway one."
            )
        return private_engine.expected_host()

    def pass_guard(self) -> None:
        options, engine = self._options, self._engine
        if engine is not None:
            if options.publish:
                raise GuardError("Host ports are published only on a throwaway engine. Add --private-engine.")
            if not options.shared_host:
                check_unshared(engine)
            for deployment in self._deployments.values():
                if deployment.check_engine is not None:
                    deployment.check_engine(engine.host)
        self._image = image.choose_image(engine, options.image, pull=options.pull)

    def would_make(self, planned: Mapping[str, Sequence[PlannedContainer]]) -> list[PlannedObject]:
        objects = (
            [] if self._engine else [PlannedObject("engine", "a private dockerd, in a temporary folder")]
        )
        if isinstance(choice := self._image, image.Import):
            objects.append(PlannedObject("image", f"a stand-in image, imported from {choice.busybox}"))
        elif isinstance(choice, image.Pull):
            objects.append(
                PlannedObject("image", f"{choice.reference}, pulled and left in the engine's cache")
            )
        for path, containers in planned.items():
            objects += self._deployments[path].also_makes
            objects += [
                PlannedObject("container", f"a stand-in for {one.workload.name}", path) for one in containers
            ]
        if self._engine and self._engine.host.endpoint.is_remote:
            objects.append(PlannedObject("container", "a read-only reader of the engine's cgroups"))
        return objects

    def open(self, session: Session) -> Runtime:
        from auditor.runtimes.docker.runtime import Docker

        if self._engine is None:
            self._options.progress("Starting a private engine")
            network = self._options.publish or any(each.needs_network for each in self._deployments.values())
            self._engine = private_engine.Daemon(session, network=network).start()
        self.lab = DockerLab(session, self._engine)
        runtime = Docker.of_lab(self.lab)
        runtime.image = image.provide_image(self.lab, self._image)
        return runtime

    def deploy(self, path: str, planned: list[PlannedContainer]) -> Iterable[Instance]:
        return self._deployments[path].deploy(self.lab, planned)

    def excuse(self, instance: Instance) -> str | None:
        return blame.excuse(self.lab, instance, self._can_start)

    def owns(self, instance: Instance) -> bool:
        return self.lab.owns(instance.id or "")

    def host_of(self, instance: Instance) -> Host:
        return self.lab.engine.host

    def probe_obstacle(self, instance: Instance, resource: Resource) -> str | None:
        hangs = resource == "memory" and instance.host_config.get("OomKillDisable")
        return "the OOM killer is off, so the load would hang" if hangs else None

    def execute(self, instance: Instance, command: list[str], seconds: float) -> str:
        return self.lab.engine.execute(instance.id or "", command, seconds + self._options.timeout).output

    def close(self) -> None:
        if self._engine is not None:
            self._engine.api.close()
