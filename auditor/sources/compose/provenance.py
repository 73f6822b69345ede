"""What a project's files tell of a container that was made from them, some time ago and in another shell."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from auditor.model.resources import Resource
from auditor.model.result import AuditorError
from auditor.sources.compose import variables
from auditor.sources.compose.config import run_config
from auditor.sources.compose.layers import Layers
from auditor.sources.compose.resources import SPELLINGS

# `up` fills these in before it hashes a service, and `config --hash` does not, or did not until lately.
_FILLED_IN_BY_UP = ("env_file", "label_file", "volumes_from", "links", "platform", "build")
_MAY_NAME_A_SERVICE = ("network_mode", "ipc", "pid")


class Provenance:
    def __init__(
        self,
        layers: Layers,
        timeout: float,
        environment: Mapping[str, str] | None = None,
        options: tuple[str, ...] = (),
    ) -> None:
        """`environment` and `options` are those with which Compose read it. By default, ours and none."""
        self.layers = layers
        self._timeout = timeout
        self._environment = environment
        self._options = options
        self._hashes: dict[str, str] | None = None

    @property
    def hashes(self) -> dict[str, str]:
        """By service. It costs a run of Compose, so it is asked for only where a limit differs."""
        # Before Python 3.12, `cached_property` would let only one project be asked at a time.
        if self._hashes is None:
            self._hashes = self._ask_for_hashes()
        return self._hashes

    def _ask_for_hashes(self) -> dict[str, str]:
        with suppress(AuditorError, OSError):
            options = ["--hash=*", *self._options]
            status, output, _ = run_config(self.layers.project, options, self._timeout, self._environment)
            lines = output.decode(errors="replace").splitlines() if status == 0 else []
            return {name: digest for name, _, digest in (line.partition(" ") for line in lines)}
        return {}

    def is_unchanged(self, service: str, config_hash: str | None) -> bool:
        return bool(config_hash) and config_hash == self.hashes.get(service)

    def hash_tells_an_edit(self, service: str) -> bool:
        """An equal hash always shows that nothing changed. Another one does not always show the reverse."""
        shared = (each for key in _MAY_NAME_A_SERVICE for each in self.layers.written(service, key))
        return (
            service in self.hashes
            and not any(self.layers.written(service, key) for key in _FILLED_IN_BY_UP)
            and not any(str(each.node.value).startswith("service:") for each in shared)
        )

    def key_of(self, service: str, resource: Resource) -> str | None:
        return next((".".join(at) for at in SPELLINGS[resource] if self.layers.written(service, *at)), None)

    def variables_of(self, service: str, resource: Resource) -> list[str]:
        paths = (*SPELLINGS[resource], *([("cpu_period",)] if resource == "cpu" else ()))
        last = (each for path in paths for each in self.layers.written(service, *path)[-1:])
        return list(dict.fromkeys(use.name for each in last for use in variables.uses_in(each.node)))

    def unsettled(self, service: str) -> list[variables.Use]:
        """The variables that the service would take from the shell that deploys it."""
        uses = [use for each in self.layers.definitions(service) for use in variables.uses_in(each.node)]
        for each in self.layers.written(service, "environment"):
            uses += variables.passed_through(each.node)
        return [use for use in uses if use.name not in (*self._settled, "COMPOSE_PROJECT_NAME")]

    def may_be_the_shells(
        self, service: str, names: list[str], config_hash: str | None, since: float
    ) -> bool:
        """An env file's value stands, unless the hash differs and nothing but the shell explains that."""
        if self.is_unchanged(service, config_hash):
            return False
        if not all(name in self._settled for name in names):
            return True
        is_told = bool(config_hash) and self.hash_tells_an_edit(service) and not self.is_edited(since)
        return is_told and all(use.has_default or use.name == "PWD" for use in self.unsettled(service))

    def is_set_by_newer_env_file(self, names: list[str], since: float) -> bool:
        """A shell's variable beats an env file's, so only an edit since then shows that the file is meant."""
        files = [self._settled[name] for name in names if name in self._settled]
        return len(files) == len(names) and _any_newer(files, since)

    def is_edited(self, since: float) -> bool:
        files = (Path(each.file) for each in self.layers.all_documents)
        return _any_newer([*files, *self.layers.env_files], since)

    @cached_property
    def _settled(self) -> dict[str, Path]:
        return variables.settled_by(self.layers.env_files)


def _any_newer(files: Iterable[Path], since: float) -> bool:
    for file in files:
        with suppress(OSError):
            if file.stat().st_mtime > since:
                return True
    return False
