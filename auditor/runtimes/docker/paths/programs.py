"""Run a real deployer against the lab's engine."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from auditor.lab.cleanup import end_programs
from auditor.lab.processes import Finished, run_program
from auditor.model.host import TlsFiles
from auditor.runtimes.deployment import DeployerError, PathOptions
from auditor.runtimes.docker.lab import DockerLab

_PAUSE = 0.05
_FROM_FILE = 'exec "$@" < "$0"'


def _engine_environment(lab: DockerLab) -> dict[str, str | None]:
    """The variables that send a client to this engine, whatever the user's shell and context say."""
    host = lab.engine.host
    url, tls = host.endpoint.url, host.endpoint.tls
    return {
        "DOCKER_HOST": url,
        "DOCKER_CONTEXT": None,
        "DOCKER_TLS": "1" if tls else None,
        "DOCKER_TLS_VERIFY": "1" if tls and tls.verify else None,
        "DOCKER_CERT_PATH": str(_certificates(lab, tls)) if tls else None,
        # It would have a client look for another build of the stand-in image.
        "DOCKER_DEFAULT_PLATFORM": None,
        **({"CONTAINER_HOST": url} if host.product == "podman" else {}),
    }


def _certificates(lab: DockerLab, tls: TlsFiles) -> Path:
    """A context may have no CA, but the docker CLI wants one in DOCKER_CERT_PATH even to verify nothing."""
    if tls.ca:
        # The three files always lie together, under the names that the CLI expects.
        return Path(tls.ca).absolute().parent
    import ssl

    import certifi

    # Python's own installer for macOS leaves OpenSSL with no bundle.
    roots = ssl.get_default_verify_paths().cafile or certifi.where()
    folder = lab.session.folder / lab.unique_name("tls")
    with _local_failures(f"Cannot write {folder}"):
        folder.mkdir()
        for name, file in (("ca", roots), ("cert", tls.certificate), ("key", tls.key)):
            if file:
                (folder / f"{name}.pem").symlink_to(Path(file).absolute())
    return folder


def write_file(lab: DockerLab, name: str, content: bytes) -> Path:
    """Put a file in the run's own folder, which only its user can enter."""
    path = lab.session.folder / name
    with _local_failures(f"Cannot write {path}"):
        path.write_bytes(content)
    return path


class Program:
    """One deployer's calls, which share one deadline."""

    def __init__(
        self, lab: DockerLab, options: PathOptions, name: str, environment: Mapping[str, str | None]
    ) -> None:
        self.name = name
        self.environment = {**_engine_environment(lab), **environment}
        self.deadline = time.monotonic() + options.deploy_timeout
        self._lab = lab
        self._options = options

    def run(self, command: Sequence[str], directory: str | Path, stdin: Path | None = None) -> Finished:
        """Give a file of the run's as `stdin`: a snap has a /tmp of its own, and could not open it."""
        if stdin is not None:
            command = ["/bin/sh", "-c", _FROM_FILE, str(stdin), *command]
        with _local_failures(f"Cannot run {self.name}"):
            return run_program(
                self._lab.session.journal,
                command,
                directory=str(directory),
                environment=self.environment,
                timeout=max(self.deadline - time.monotonic(), 0.01),
            )

    def show(self, finished: Finished) -> None:
        self._options.announce(finished.quoted(self.name))

    def failure(self, finished: Finished) -> DeployerError:
        """Show what it said, and give the error to raise."""
        self.show(finished)
        if finished.status is None:
            return DeployerError(
                f"{self.name} did not finish within {self._options.deploy_timeout:g} s, and was ended. "
                "Check it, or raise --deploy-timeout."
            )
        return DeployerError(f"{self.name} {finished.ending}. Its own message is on standard error.")


def run_together(lab: DockerLab, calls: Sequence[Callable[[], Finished]]) -> list[Finished]:
    """However this ends, none of them is still running, or yet to start, when the clean-up begins."""
    if len(calls) == 1:
        return [calls[0]()]
    pool = ThreadPoolExecutor(len(calls))
    try:
        return list(pool.map(lambda call: call(), calls))
    finally:
        # It also waits for a call whose submission was interrupted.
        closing = threading.Thread(target=pool.shutdown, kwargs={"cancel_futures": True})
        closing.start()
        while closing.is_alive():
            end_programs(lab.session.journal)
            closing.join(_PAUSE)


@contextmanager
def _local_failures(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeployerError(f"{what}: {error.strerror}.") from error
